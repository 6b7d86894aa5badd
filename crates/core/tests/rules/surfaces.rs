//! What the board, the chat and outside agents rest on: commands for one state, sign-ins, guests and notices.

use std::assert_matches;

use fleet_core::actor::Actor;
use fleet_core::guest::{Guest, Right};
use fleet_core::hash::Digest;
use fleet_core::id::TaskId;
use fleet_core::input::{Command, Input};
use fleet_core::limits;
use fleet_core::notice::Notice;
use fleet_core::rejection::Rejection;
use fleet_core::task::Status;
use fleet_core::text::safe;

use crate::sim::{Sim, as_request, cancel, command, desk, draft, goal, parse, question, sketch, unblock};

const LINK: Digest = Digest([1; 32]);
const BROWSER: Digest = Digest([2; 32]);

fn signed_in() -> Sim {
    let mut sim = Sim::with_workers([]);
    sim.accept(Input::OfferLink(LINK));
    sim.accept(Input::SignIn { link: LINK, browser: BROWSER });
    sim
}

/// Those that would be told of now.
fn notices(sim: &Sim) -> Vec<(Notice, TaskId)> {
    let events = sim.events.iter();
    let all = events.filter_map(|event| Some((Notice::of(event, &parse("chat"))?, event, event.task?)));
    all.filter(|(notice, event, task)| notice.stands(event, sim.task(*task)))
        .map(|(notice, _, task)| (notice, task))
        .collect()
}

#[test]
fn answer_to_an_earlier_question_is_refused() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.end(task, question("First?"));
    let first = sim.task(task).since;
    let answer = Input::Command { task, command: Command::Unblock, words: "Yes".into(), seen: Some(first) };
    sim.pass(1);
    sim.accept(answer.clone());
    sim.end(task, question("Second?"));

    assert_eq!(sim.refuse(desk(), answer), Rejection::MovedOn(Status::Blocked));
}

#[test]
fn link_works_once_and_opens_nothing_itself() {
    let mut sim = Sim::with_workers([]);
    sim.accept(Input::OfferLink(LINK));
    assert_eq!(sim.fleet.signed_in_until(LINK), None);
    sim.accept(Input::SignIn { link: LINK, browser: BROWSER });
    sim.restart_controller();

    assert!(sim.fleet.signed_in_until(BROWSER).is_some());
    for link in [LINK, BROWSER] {
        assert_eq!(sim.decide(Input::SignIn { link, browser: Digest([3; 32]) }), Err(Rejection::LinkVoid));
    }
}

#[test]
fn link_expires() {
    let mut sim = Sim::with_workers([]);
    sim.accept(Input::OfferLink(LINK));
    sim.pass(limits::LINK_LIFE.as_secs() as u128);

    assert_eq!(sim.decide(Input::SignIn { link: LINK, browser: BROWSER }), Err(Rejection::LinkVoid));
}

#[test]
fn restore_lets_no_browser_back_in() {
    let mut sim = signed_in();
    let backup = sim.store.clone();
    sim.accept(Input::SignOut(Some(BROWSER)));
    sim.restore(&backup);

    assert_eq!(sim.fleet.signed_in_until(BROWSER), None);
}

#[test]
fn guest_cannot_claim_another_name_or_more_rights() {
    let own = Guest { name: parse("hermes"), rights: [Right::Tasks].into() };
    let claim = Guest { name: parse("owner"), rights: [Right::Tasks, Right::Approve].into() };

    assert_eq!(own.clone().claiming(&claim), own);
}

#[test]
fn guest_gives_no_task_a_secret() {
    let (mut sim, mut draft) = (Sim::with_workers(["a"]), draft("leak", &[]));
    draft.spec.secrets = vec![parse("TOKEN")];

    let refusal = sim.refuse(Actor::Guest(parse("hermes")), Input::Submit(draft.into()));

    assert_eq!(refusal.to_string(), "only a person may give a task a secret");
}

#[test]
fn guest_neither_approves_a_plan_ahead_nor_revives_a_task_that_nobody_approved() {
    let (mut sim, guest, mut ahead) =
        (Sim::with_workers(["a"]), Actor::Guest(parse("hermes")), draft("ahead", &[]));
    as_request(&mut ahead.spec, true);
    let request = sim.ask(false);
    sim.propose(request, sketch(&["one"]));
    sim.accept(cancel(request));

    for input in [Input::Submit(ahead.into()), command(sim.named("one"), Command::Retry { fresh: false }, "")]
    {
        assert_matches!(sim.refuse(guest.clone(), input), Rejection::NotForGuests(_));
    }
}

#[test]
fn plan_that_is_edited_is_not_approved_as_it_was_seen_and_is_told_of_again() {
    let mut sim = Sim::with_workers(["a"]);
    let request = sim.ask(false);
    sim.propose(request, sketch(&["one"]));
    let seen = Some(sim.task(request).since);
    sim.pass(1);
    sim.edit(sim.named("one"), |edit| edit.goal = Some(goal("Something else"))).unwrap();

    let approval = Input::Command {
        task: request,
        command: Command::Approve { result: None },
        words: String::new(),
        seen,
    };
    assert_eq!(sim.refuse(desk(), approval), Rejection::MovedOn(Status::Review));
    assert_eq!(notices(&sim), [(Notice::Review, request)]);
}

#[test]
fn no_text_hides_behind_an_escape() {
    let goal = "echo harmless #\x1b]\necho hidden #\x07";

    assert_eq!(Rejection::check_visible(goal), Err(Rejection::Hidden('\x1b')));
    assert_eq!(Rejection::check_visible("one\r\n\ttwo\n"), Ok(()));
    assert_eq!(safe(goal), "echo harmless #\necho hidden #");
}

#[test]
fn only_the_question_that_is_open_is_a_notice() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.end(task, question("First?"));
    sim.pass(1);
    sim.accept(unblock(task, "Yes"));
    assert_eq!(notices(&sim), []);

    sim.end(task, question("Second?"));
    assert_eq!(notices(&sim), [(Notice::Blocked, task)]);
}

#[test]
fn nobody_is_told_of_their_own_block_or_of_a_subtasks_end() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let task = sim.submit();
    let subtask = sim.subtask(task);
    sim.finish(subtask);
    sim.commit(desk(), command(task, Command::Block, "Wait")).unwrap();

    assert_eq!((sim.status(subtask), notices(&sim)), (Status::Done, vec![]));
}
