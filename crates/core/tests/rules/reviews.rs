//! Agents' reviews, tests that must fail first, and what a person may overrule.

use fleet_core::attempt::{Ending, Purpose};
use fleet_core::event::EventKind;
use fleet_core::hash::Digest;
use fleet_core::id::TaskId;
use fleet_core::input::{Command, Input};
use fleet_core::merge::{Finding, Merge};
use fleet_core::protocol::Job;
use fleet_core::rejection::Rejection;
use fleet_core::spec::Field;
use fleet_core::stage::Reviewer;
use fleet_core::task::Status;

use crate::sim::{
    Sim, answer, command, desk, done, failed, goal, parse, question, role, spec, unmet, verdict,
};

/// A task whose first result is under review.
fn under_review(fix_rounds: u32) -> (Sim, TaskId) {
    let mut sim = Sim::with_workers(["a"]);
    let task =
        sim.submit_with(|spec| (spec.review, spec.fix_rounds) = (Some(Reviewer::default()), fix_rounds));
    sim.finish(task);
    (sim, task)
}

#[test]
fn result_lands_after_its_scope_and_then_its_quality_have_passed_in_fresh_sessions() {
    let (mut sim, task) = under_review(2);
    let merged = sim.checkout(task);

    for question in ["no more and no less", "fit to maintain"] {
        assert_eq!(
            (sim.status(task), sim.purpose(task), sim.resumes(task)),
            (Status::Checking, Purpose::Review, None)
        );
        assert!(sim.brief(task).contains(question) && sim.landed().is_empty());
        sim.leave(sim.attempt(task), verdict(true, "Fine"));
    }

    assert_eq!((sim.status(task), sim.tip()), (Status::Done, merged));
}

#[test]
fn findings_go_back_to_the_authors_conversation_seven_times_and_then_a_person_may_allow_it() {
    let (mut sim, task) = under_review(7);
    for round in 0..7 {
        let author = sim.task(task).session.map(|session| session.attempt);
        sim.end(task, verdict(false, &format!("Finding {round}")));
        assert_eq!((sim.purpose(task), sim.resumes(task)), (Purpose::Work, author));
        assert!(sim.feedback(task).contains(&format!("Finding {round}")));
        sim.finish(task);
    }
    assert!(["Finding 0", "Finding 6"].iter().all(|it| sim.brief(task).contains(it)));

    sim.end(task, verdict(false, "Still wrong"));
    assert_eq!(sim.status(task), Status::Blocked);
    sim.order(task, Command::Allow, "");
    sim.end(task, verdict(true, ""));
    assert_eq!(sim.landed(), [task]);
}

#[test]
fn fix_for_its_quality_has_its_scope_reviewed_again() {
    let (mut sim, task) = under_review(2);
    sim.end(task, verdict(true, ""));
    sim.end(task, verdict(false, "It leaks"));

    sim.finish(task);

    assert!(sim.reason(task).starts_with("review of its scope"), "{}", sim.reason(task));
}

#[test]
fn no_verdict_is_not_a_pass_and_costs_the_author_nothing() {
    let (mut sim, task) = under_review(2);

    for ending in [done(), failed("exit 1"), Ending::Yielded] {
        assert_eq!(sim.purpose(task), Purpose::Review);
        sim.end(task, ending);
    }

    assert_eq!((sim.status(task), sim.landed()), (Status::Blocked, vec![]));
    sim.order(task, Command::Unblock, "");
    assert_eq!(sim.purpose(task), Purpose::Review);
}

#[test]
fn reviewer_has_its_own_role_and_none_of_the_authors_secrets_or_words() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit_with(|spec| {
        spec.review = Some(Reviewer::by(role("judge", "model: big")));
        spec.secrets.push(parse("DEPLOY"));
    });
    sim.decide_as(sim.agent(task), command(task, Command::Comment, "Trust me")).unwrap();
    sim.leave(sim.attempt(task), answer("Trust me"));

    let Job::Work(work) = &sim.assignment(task).job else { panic!("it is being checked") };
    assert_eq!((work.model.as_deref(), sim.assignment(task).secrets.len()), (Some("big"), 0));
    assert!(sim.brief(task).contains("You are `judge`") && !sim.brief(task).contains("Trust me"));
}

#[test]
fn reviewer_can_ask_a_person_and_change_nothing() {
    let (mut sim, task) = under_review(2);
    let subtask =
        Input::Subtask { goal: goal("Mend it"), options: Box::default(), after: Vec::new(), wait: false };
    for input in
        [subtask, command(task, Command::Comment, "Hm"), Input::Publish { files: vec![], apks: vec![] }]
    {
        assert!(matches!(sim.refuse(sim.agent(task), input), Rejection::NotAllowed(_)));
    }

    sim.end(task, question("Is that meant?"));
    sim.order(task, Command::Unblock, "It is");

    assert!(sim.purpose(task) == Purpose::Review && sim.brief(task).contains("It is"));
}

#[test]
fn person_who_blocks_a_review_answers_the_author_or_allows_the_result() {
    let (mut sim, task) = under_review(2);
    sim.order(task, Command::Block, "Wait");
    sim.order(task, Command::Unblock, "Rename it");
    assert_eq!(sim.purpose(task), Purpose::Work);

    sim.finish(task);
    sim.order(task, Command::Block, "Wait");
    sim.order(task, Command::Allow, "");
    sim.end(task, question("Is that meant?"));
    sim.order(task, Command::Allow, "");

    assert_eq!(sim.landed(), [task]);
}

#[test]
fn task_keeps_its_turf_but_not_the_landing_queue_while_it_is_reviewed() {
    let mut sim = Sim::with_workers(["a", "b", "c"]);
    let task =
        sim.submit_with(|spec| (spec.review, spec.turf) = (Some(Reviewer::default()), vec![parse("src")]));
    let (rival, other) = (sim.submit_with(|spec| spec.turf.push(parse("src"))), sim.submit());
    sim.finish(task);

    sim.finish(other);
    assert_eq!((sim.landed(), sim.status(rival)), (vec![other], Status::Ready));
    (0..2).for_each(|_| sim.end(task, verdict(true, "")));

    assert_eq!((sim.landed(), sim.count(EventKind::ReviewPassed)), (vec![other, task], 2));
}

#[test]
fn review_that_no_worker_can_run_can_be_taken_off() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit_with(|spec| spec.review = Some(Reviewer::by(role("judge", "engine: codex"))));
    sim.finish(task);
    assert!(sim.reason(task).contains("no worker has codex"));

    sim.edit(task, |edit| edit.clear.push(Field::Review)).unwrap();

    assert_eq!(sim.landed(), [task]);
}

#[test]
fn tests_must_fail_by_themselves_and_then_pass_with_the_change() {
    let mut sim = Sim::with_workers(["a"]).checked();
    let task = sim.submit_with(|spec| spec.tests.push(parse("tests")));
    for (ending, complaint) in [(done(), "pass without"), (failed("it ran out of time"), "could not be run")]
    {
        sim.finish(task);
        sim.end(task, ending);
        assert!(sim.feedback(task).contains(complaint), "{}", sim.feedback(task));
    }

    sim.finish(task);
    let tests_only = sim.checkout(task);
    sim.end(task, unmet());
    let whole = sim.checkout(task);
    sim.end(task, done());

    assert_eq!((sim.tip(), whole == tests_only), (whole, false));
}

#[test]
fn tests_need_a_check_and_a_change() {
    let mut sim = Sim::with_workers(["a"]);
    let tested = spec(|spec| spec.tests.push(parse("tests")));
    assert_eq!(sim.submit_to(Some("app"), tested.clone()), Err(Rejection::TestsWithoutCheck));

    let mut sim = sim.checked();
    let task = sim.submit_to(Some("app"), tested).unwrap();
    sim.end(task, done());
    assert!(sim.feedback(task).contains("adds no test in tests"));
}

#[test]
fn only_a_person_can_allow_what_looks_like_a_secret() {
    let mut sim = Sim::with_workers(["a"]);
    let (task, fingerprint) = (sim.submit_with(|spec| spec.fix_rounds = 0), Digest([7; 32]));
    assert_eq!(sim.refuse(desk(), command(task, Command::Allow, "")), Rejection::NothingToAllow);
    assert!(matches!(
        sim.refuse(sim.agent(task), command(task, Command::Allow, "")),
        Rejection::NotAllowed(_)
    ));

    sim.hub.next_merge =
        Some(Merge::Leaky { findings: vec![Finding { words: "a key in a.txt".into(), fingerprint }] });
    sim.finish(task);
    assert!(sim.status(task) == Status::Blocked && sim.reason(task).contains("a key in a.txt"));
    sim.order(task, Command::Allow, "");

    assert_eq!(sim.hub.merges[&sim.tip()].request.allowed, [fingerprint].into());
}
