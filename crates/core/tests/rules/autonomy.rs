//! What each level of autonomy lets land, and lets leave.

use fleet_core::autonomy::{Autonomy, Rebuff};
use fleet_core::event::EventKind;
use fleet_core::input::Input;
use fleet_core::merge::Upstream;
use fleet_core::plan::Draft;
use fleet_core::rejection::Rejection;
use fleet_core::task::Status;
use strum::VariantArray;

use crate::sim::{Boundary, Crash, Sim, done, draft, parse};

fn setting(level: Autonomy) -> Input {
    Input::SetAutonomy { repo: parse("app"), level: Some(level), upstream: Some("forge:app".into()) }
}

fn at(level: Autonomy) -> Sim {
    let mut sim = Sim::with_workers(["a", "b"]);
    sim.accept(setting(level));
    sim.pass(1);
    sim.hub.offered.clear();
    sim
}

fn land(sim: &mut Sim) {
    let task = sim.submit();
    sim.finish(task);
    sim.pass(1);
}

#[test]
fn gated_repository_holds_each_change_for_a_person_and_no_answer() {
    let mut sim = at(Autonomy::Gated);
    let (change, answer) = (sim.submit(), sim.submit());

    sim.finish(change);
    sim.end(answer, done());

    assert_eq!([change, answer].map(|task| sim.status(task)), [Status::Review, Status::Done]);
    sim.approve(change);
    assert_eq!(sim.landed(), [change]);
}

#[test]
fn gate_holds_a_result_that_was_already_being_checked() {
    let mut sim = at(Autonomy::Land).checked();
    let task = sim.submit();
    sim.finish(task);

    sim.accept(setting(Autonomy::Gated));
    sim.end(task, done());

    assert_eq!(sim.status(task), Status::Review);
}

#[test]
fn only_push_sends_anything_and_then_only_trunk() {
    for level in [Autonomy::Gated, Autonomy::Land, Autonomy::Push] {
        let mut sim = at(level);
        let aside =
            sim.submit_draft(Draft { branch: Some(parse("aside")), ..draft("aside", &[]) }).unwrap().id;
        sim.finish(aside);
        land(&mut sim);
        let landed = sim.tip();
        let pushed = sim.push().unwrap();
        sim.pass(1);

        assert_eq!(
            sim.hub.offered,
            if level == Autonomy::Push { vec![landed, pushed] } else { Vec::new() },
            "{level}"
        );
    }
}

#[test]
fn merge_of_upstream_goes_back_only_under_work_that_has_landed() {
    let mut sim = at(Autonomy::Push);
    sim.hub.next_fetch = Some(Upstream::Merged { commit: sim.hub.commit(), lacks: [].into() });
    let task = sim.submit();
    sim.pass(5);
    assert_eq!((sim.count(EventKind::UpstreamMerged), sim.hub.offered.len()), (1, 0));

    sim.finish(task);
    sim.pass(1);

    assert_eq!(sim.hub.offered, [sim.tip()]);
}

#[test]
fn push_that_fails_is_told_once_is_tried_ever_less_often_and_holds_up_no_landing() {
    let mut sim = at(Autonomy::Push);
    sim.hub.rebuff = Some(Rebuff::Declined("protected".into()));
    land(&mut sim);

    sim.pass(8 * 60);
    assert_eq!(sim.hub.offered.len(), 4);
    land(&mut sim);
    assert_eq!((sim.landed().len(), sim.count(EventKind::PushFailed), sim.fleet.concerns().len()), (2, 1, 1));

    sim.hub.rebuff = None;
    sim.accept(setting(Autonomy::Push));
    sim.pass(1);
    assert_eq!((sim.hub.offered.last(), sim.fleet.concerns().len()), (Some(&sim.tip()), 0));
}

#[test]
fn setting_push_again_puts_back_what_was_purged_only_after_a_warning_of_that() {
    let mut sim = at(Autonomy::Push);
    sim.hub.purged = Some(sim.tip());
    sim.accept(setting(Autonomy::Land));
    land(&mut sim);

    sim.accept(setting(Autonomy::Push));
    sim.pass(1);
    assert_eq!((sim.hub.offered.len(), sim.count(EventKind::PushFailed)), (0, 1));

    sim.accept(setting(Autonomy::Push));
    sim.pass(1);
    assert_eq!(sim.hub.offered, [sim.tip()]);
}

#[test]
fn lower_level_sends_nothing_that_was_owed_and_strands_no_task() {
    let mut sim = at(Autonomy::Push);
    sim.hub.rebuff = Some(Rebuff::Diverged);
    land(&mut sim);
    sim.hub.holds_merges = true;
    let tasks = [sim.submit(), sim.submit()];

    sim.accept(setting(Autonomy::Land));
    sim.release();
    sim.pass(120);

    assert_eq!((sim.hub.offered.len(), sim.fleet.concerns().len()), (1, 0));
    assert_eq!(tasks.map(|task| sim.status(task)), [Status::Running; 2]);
}

#[test]
fn crash_at_any_step_loses_no_push() {
    for (step, &at_boundary) in (0..2).flat_map(|step| Boundary::VARIANTS.iter().map(move |at| (step, at))) {
        let mut sim = at(Autonomy::Push);
        let commit = sim.push().unwrap();
        sim.crashes.push(Crash { after: sim.commits + step, at: at_boundary });

        sim.pass(3);

        assert_eq!(
            (sim.hub.offered.last(), sim.store.term),
            (Some(&commit), 2),
            "at {at_boundary:?} of step {step}"
        );
    }
}

#[test]
fn push_needs_an_upstream() {
    let mut sim = Sim::with_workers([]);

    let refusal =
        sim.decide(Input::SetAutonomy { repo: parse("app"), level: Some(Autonomy::Push), upstream: None });

    assert_eq!(refusal, Err(Rejection::NoUpstream(parse("app"))));
}

#[test]
fn try_that_a_person_asks_for_sends_no_unchecked_merge() {
    let mut sim = at(Autonomy::Push);
    sim.hub.rebuff = Some(Rebuff::Diverged);
    land(&mut sim);
    let landed = sim.tip();
    sim.hub.next_fetch = Some(Upstream::Merged { commit: sim.hub.commit(), lacks: [].into() });
    sim.submit();

    sim.accept(setting(Autonomy::Push));
    sim.pass(1);

    assert!(sim.tip() != landed && sim.hub.offered == [landed; 2]);
}
