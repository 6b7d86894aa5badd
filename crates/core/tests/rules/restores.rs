//! Coming back from a backup, to nodes that have moved on since.

use fleet_core::attempt::Outcome;
use fleet_core::event::EventKind;
use fleet_core::input::Input;
use fleet_core::member::MemberRole;
use fleet_core::rejection::Rejection;
use fleet_core::task::Status;

use crate::sim::Sim;

#[test]
fn restored_fleet_starts_nothing_and_takes_no_earlier_invitation() {
    let mut sim = Sim::with_workers([]);
    let (secret, task, backup) = (sim.invite(MemberRole::Node), sim.submit(), sim.store.clone());

    sim.restore(&backup);

    let member = sim.member("late", MemberRole::Node);
    assert_eq!(sim.decide(Input::Enrol { secret, member, rename: false }), Err(Rejection::InvitationExpired));
    sim.join("a", |_| {});
    assert_eq!((sim.status(task), sim.count(EventKind::FleetRestored)), (Status::Ready, 1));
    sim.hold(None, false);
    assert_eq!(sim.status(task), Status::Running);
}

#[test]
fn attempt_that_its_node_has_finished_and_forgotten_is_not_sent_again() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    let (first, backup) = (sim.attempt(task), sim.store.clone());
    sim.finish(task);

    sim.restore(&backup);
    sim.beat();

    assert_eq!((sim.runs(), sim.outcome(first)), (1, Some((Outcome::Lost, None))));
    sim.hold(None, false);
    assert_ne!(sim.attempt(task), first);
}

#[test]
fn session_that_has_run_since_before_the_backup_carries_on() {
    let mut sim = Sim::with_workers(["a"]);
    let (task, backup) = (sim.submit(), sim.store.clone());

    sim.restore(&backup);
    sim.reconnect("a");
    sim.finish(task);

    assert_eq!((sim.runs(), sim.landed()), (1, vec![task]));
}

#[test]
fn result_is_taken_only_from_a_start_that_has_handed_it_to_this_controller() {
    let mut sim = Sim::with_workers(["a"]);
    let (task, backup, before) = (sim.submit(), sim.store.clone(), sim.machine("a").incarnation);
    sim.cut("a");
    sim.finish(task);

    sim.restore(&backup);
    sim.machine("a").is_cut = false;
    sim.bus.is_held = true;
    sim.reconnect("a");
    sim.bus.in_flight.clone().into_iter().for_each(|packet| sim.deliver(packet));
    assert_eq!(sim.status(task), Status::Running);

    sim.release();
    assert_eq!((sim.machine("a").incarnation.number, sim.landed()), (before.number + 1, vec![task]));
}

#[test]
fn session_of_a_task_that_the_backup_lacks_is_stopped() {
    let mut sim = Sim::with_workers(["a"]);
    let backup = sim.store.clone();
    sim.submit();

    sim.restore(&backup);
    sim.reconnect("a");

    assert!(sim.is_online("a") && sim.machine("a").disk.is_empty());
}

#[test]
fn task_that_may_run_only_once_waits_for_a_person() {
    let mut sim = Sim::with_workers(["a"]);
    let tasks = [(); 2].map(|()| sim.submit_with(|spec| spec.at_most_once = true));
    let backup = sim.store.clone();
    tasks.into_iter().for_each(|task| sim.finish(task));

    sim.restore(&backup);
    sim.hold(None, false);
    sim.reconnect("a");

    assert_eq!((tasks.map(|task| sim.status(task)), sim.runs()), ([Status::Blocked; 2], 2));
    assert!(sim.reason(tasks[1]).contains("since the backup"));
}
