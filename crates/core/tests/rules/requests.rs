//! Requests: answers, plans, approvals, splits, and the review of the whole.

use fleet_core::attempt::{AttemptResult, Ending, Purpose};
use fleet_core::event::EventKind;
use fleet_core::id::TaskId;
use fleet_core::input::{Command, Input};
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_core::report::report;
use fleet_core::spec::Options;
use fleet_core::stage::Reviewer;
use fleet_core::task::Status;

use crate::sim::{Sim, answer, as_request, command, desk, done, failed, parse, role, sketch, verdict};

/// A request whose plan is accepted, and whose spec has landed.
fn under_way(tasks: &[&str]) -> (Sim, TaskId) {
    let mut sim = Sim::with_workers(["a", "b"]);
    let request = sim.ask(true);
    sim.propose(request, sketch(tasks));
    sim.finish(sim.named("spec"));
    (sim, request)
}

#[test]
fn question_gets_an_answer_and_whatever_its_planner_changed_is_dropped() {
    let mut sim = Sim::with_workers(["a"]);
    let request = sim.ask(false);

    sim.leave(sim.attempt(request), answer("It is in src/auth"));

    assert_eq!(
        (sim.reason(request).as_str(), sim.task(request).summary.as_deref()),
        ("answered", Some("It is in src/auth"))
    );
    assert_eq!((sim.landed(), sim.store.tasks.len()), (vec![], 1));
}

#[test]
fn plan_waits_for_approval_and_its_spec_lands_first_and_the_whole_is_reviewed_last() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let request = sim.ask(false);
    sim.propose(request, sketch(&["api db", "db"]));
    let [spec, db, api] = ["spec", "db", "api"].map(|name| sim.named(name));
    assert_eq!([request, spec].map(|it| sim.status(it)), [Status::Review, Status::Todo]);

    sim.approve(request);
    sim.finish(spec);
    assert!(sim.brief(db).contains("docs/prd/0001-fix-the-login-page.md"));
    sim.see_through(db);
    sim.see_through(api);
    assert_eq!((sim.purpose(request), sim.checkout(request)), (Purpose::Review, sim.tip()));
    sim.end(request, verdict(true, "It holds together"));

    assert_eq!((sim.status(request), sim.landed()), (Status::Done, vec![spec, db, api]));
    let tasks = [spec, db, api].map(|id| sim.task(id).clone());
    let report = report(sim.task(request), &tasks, &sim.store.messages).unwrap();
    assert!(report.contains(" api: ") && report.contains("the whole: It holds together"), "{report}");
}

#[test]
fn rejected_plan_goes_back_to_its_conversation_and_keeps_its_number() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let (request, other) = (sim.ask(false), sim.ask(false));
    let planner = sim.attempt(request);
    sim.propose(request, sketch(&["big"]));
    sim.propose(other, sketch(&["else"]));

    sim.order(request, Command::Reject, "Make it smaller");
    assert_eq!((sim.status(sim.named("big")), sim.resumes(request)), (Status::Cancelled, Some(planner)));
    assert!(sim.brief(request).contains("Make it smaller"));
    sim.propose(request, sketch(&["small"]));

    assert_eq!([request, other].map(|it| sim.task(it).lead.number), [Some(1), Some(2)]);
    let stale = command(request, Command::Approve { result: Some(planner) }, "");
    assert_eq!(sim.refuse(desk(), stale), Rejection::NewerResult);
}

#[test]
fn invalid_plan_is_refused_while_its_planner_can_mend_it() {
    let mut sim = Sim::with_workers(["a"]);
    let request = sim.ask(true);
    let cases: [(&[_], _); 4] = [
        (&["a b", "b a"], "for ever"),
        (&["a", "a"], "two tasks"),
        (&["a nobody"], "no task is named"),
        (&[], "has 0"),
    ];
    for (tasks, complaint) in cases {
        assert!(sim.refuse(sim.agent(request), Input::Plan(sketch(tasks))).to_string().contains(complaint));
    }

    sim.hand_in(request, sketch(&["a"])).unwrap();
    sim.end(request, failed("it crashed"));
    assert_eq!((sim.store.tasks.len(), sim.purpose(request)), (1, Purpose::Plan));
}

#[test]
fn implementer_can_neither_plan_nor_delegate() {
    let (mut sim, _) = under_way(&["a"]);
    let task = sim.named("a");

    assert!(matches!(sim.hand_in(task, sketch(&["b"])), Err(Rejection::NotAllowed(_))));
    assert!(matches!(sim.delegate(task, Default::default(), &[], false), Err(Rejection::NotAllowed(_))));
}

#[test]
fn plan_that_gives_out_a_secret_needs_a_person_even_with_yes() {
    let mut sim = Sim::with_workers(["a"]);
    let (request, mut plan) = (sim.ask(true), sketch(&["a"]));
    plan.tasks[0].1.secrets.push(parse("DEPLOY"));

    sim.propose(request, plan);

    assert!(sim.status(request) == Status::Review && sim.reason(request).contains("DEPLOY"));
}

#[test]
fn approval_that_would_close_a_circle_is_refused() {
    let mut sim = Sim::with_workers(["a"]);
    let request = sim.ask(false);
    sim.propose(request, sketch(&["a"]));
    let later = sim.add("later", &[&request.to_string()]);
    sim.edit(sim.named("a"), |edit| edit.after.push(later)).unwrap();

    assert!(matches!(
        sim.refuse(desk(), command(request, Command::Approve { result: None }, "")),
        Rejection::Cycle(_)
    ));
}

#[test]
fn review_of_the_whole_adds_tasks_until_its_rounds_are_used() {
    let (mut sim, request) = under_way(&["a"]);
    sim.see_through(sim.named("a"));

    for _ in 0..limits::FIX_ROUNDS {
        sim.hand_in(request, sketch(&["more"])).unwrap();
        sim.end(request, answer("Docs are missing"));
        sim.see_through(sim.named("more"));
    }
    sim.hand_in(request, sketch(&["more"])).unwrap();
    sim.end(request, answer("Docs are missing"));

    assert_eq!((sim.status(request), sim.landed().len()), (Status::Review, 4));
}

#[test]
fn finding_on_the_whole_goes_to_the_planner_and_in_the_end_to_a_person() {
    let (mut sim, request) = under_way(&["a"]);
    sim.see_through(sim.named("a"));

    for _ in 0..limits::FIX_ROUNDS {
        sim.end(request, verdict(false, "Nothing calls it"));
        assert!(sim.purpose(request) == Purpose::Plan && sim.brief(request).contains("Nothing calls it"));
        sim.end(request, answer("Main does"));
    }
    sim.end(request, verdict(false, "Nothing calls it"));

    assert_eq!(sim.status(request), Status::Blocked);
    sim.order(request, Command::Allow, "");
    assert_eq!(sim.status(request), Status::Done);
}

#[test]
fn task_that_runs_out_of_turns_is_split_once_and_its_children_wait_for_its_pieces() {
    let (mut sim, _) = under_way(&["big", "next big"]);
    let [big, next] = ["big", "next"].map(|name| sim.named(name));
    let worn_out = || AttemptResult { turns: 6, ..failed("the agent has used its 5 turns").into() };
    sim.edit(big, |edit| edit.options.max_turns = Some(5)).unwrap();

    sim.end(big, worn_out());
    assert!(sim.purpose(big) == Purpose::Plan && sim.brief(big).contains("its 5 turns"));
    let mut pieces = sketch(&["half"]);
    pieces.tasks[0].1.max_turns = Some(5);
    sim.propose(big, pieces);
    let half = sim.named("half");
    sim.end(half, worn_out());
    assert_eq!((sim.purpose(half), sim.status(next)), (Purpose::Work, Status::Todo));
    sim.see_through(half);

    assert_eq!([big, next].map(|it| sim.status(it)), [Status::Done, Status::Running]);
}

#[test]
fn task_that_runs_out_of_hand_offs_is_split() {
    let (mut sim, _) = under_way(&["big"]);
    let big = sim.named("big");

    for _ in 0..=limits::HANDOFFS {
        sim.end(big, Ending::HandedOff { why: "it is full".into(), note: "Go on".into() });
    }

    assert_eq!((sim.purpose(big), sim.count(EventKind::TaskSplit)), (Purpose::Plan, 1));
}

#[test]
fn last_piece_of_a_split_waits_for_the_others_and_has_the_check_and_tests_of_the_whole() {
    let (mut sim, _) = under_way(&["big"]);
    let big = sim.named("big");
    sim.order(big, Command::Block, "Wait");
    let options = Options {
        check: Some("make all".into()),
        tests: vec![parse("t")],
        max_turns: Some(1),
        ..Options::default()
    };
    sim.edit(big, |edit| edit.options = options).unwrap();
    sim.order(big, Command::Unblock, "");
    sim.end(big, AttemptResult { turns: 2, ..failed("no turns are left").into() });

    sim.propose(big, sketch(&["one", "two"]));

    let (first, last) = (sim.named("one"), sim.task(sim.named("two")));
    assert_eq!(
        (last.spec.check.as_deref(), &last.spec.tests, &last.after),
        (Some("make all"), &vec![parse("t")], &vec![first])
    );
}

#[test]
fn task_that_was_cancelled_before_approval_rejoins_its_request_when_it_is_retried() {
    let mut sim = Sim::with_workers(["a"]);
    let request = sim.ask(false);
    sim.propose(request, sketch(&["a", "b a", "c"]));
    let [spec, a, b, c] = ["spec", "a", "b", "c"].map(|name| sim.named(name));
    [a, c].into_iter().for_each(|task| sim.order(task, Command::Cancel, ""));
    sim.approve(request);

    sim.edit(b, |edit| edit.not_after.push(a)).unwrap();
    sim.retry(c);

    assert_eq!((&sim.task(request).after, &sim.task(c).after), (&vec![spec, b, c], &vec![spec]));
}

#[test]
fn request_and_not_its_planner_says_who_reviews() {
    let mut sim = Sim::with_workers(["a"]);
    let request = sim.submit_with(|spec| {
        as_request(spec, true);
        (spec.role, spec.model) = (Some(role("planner", "")), Some("big".into()));
    });
    let mut plan = sketch(&["a", "b"]);
    plan.tasks[0].1.model = Some("tiny".into());
    sim.propose(request, plan);
    let [a, b] = ["a", "b"].map(|name| sim.named(name));
    let model = |sim: &Sim| sim.task(a).spec.reviewer().and_then(|cast| cast.model);
    assert_eq!([model(&sim), sim.task(b).spec.model.clone()], [Some("big".into()), Some("big".into())]);

    sim.edit(request, |edit| edit.options.review = Some(Reviewer::by(role("judge", "model: wise")))).unwrap();

    assert_eq!(model(&sim).as_deref(), Some("wise"));
}

#[test]
fn budget_of_a_request_is_for_all_of_its_tasks() {
    let mut sim = Sim::with_workers(["a"]);
    let request = sim.submit_with(|spec| {
        as_request(spec, true);
        spec.budget = parse("1000");
    });
    sim.spend(request, 600);
    sim.propose(request, sketch(&["a"]));
    sim.finish(sim.named("spec"));

    let task = sim.named("a");
    sim.spend(task, 600);
    sim.accept(Input::Tick);

    assert!(sim.reason(task).contains("its request's budget"), "{}", sim.reason(task));
}

#[test]
fn cancelling_a_request_stops_its_tasks() {
    let (mut sim, request) = under_way(&["a", "b a"]);

    sim.order(request, Command::Cancel, "");

    assert_eq!(
        ["spec", "a", "b"].map(|name| sim.status(sim.named(name))),
        [Status::Done, Status::Cancelled, Status::Cancelled]
    );
}

#[test]
fn restart_at_each_stage_repeats_no_session() {
    let mut sim = Sim::with_workers(["a"]).checked();
    let request = sim.ask(false);
    let steps: [fn(&mut Sim, TaskId); 10] = [
        |sim, request| sim.hand_in(request, sketch(&["a"])).unwrap(),
        |sim, request| sim.end(request, done()),
        |sim, request| sim.approve(request),
        |sim, _| sim.finish(sim.named("spec")),
        |sim, _| sim.end(sim.named("spec"), done()),
        |sim, _| sim.finish(sim.named("a")),
        |sim, _| sim.end(sim.named("a"), done()),
        |sim, _| sim.end(sim.named("a"), verdict(true, "")),
        |sim, _| sim.end(sim.named("a"), verdict(true, "")),
        |sim, request| sim.end(request, verdict(true, "")),
    ];

    for step in steps {
        sim.restart_everything();
        step(&mut sim, request);
    }

    assert_eq!((sim.status(request), sim.runs(), sim.landed().len()), (Status::Done, 8, 2));
}
