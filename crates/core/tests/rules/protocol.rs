//! One run and one landing, whatever the bus does to a goal or a done-event.

use fleet_core::id::TaskId;
use fleet_core::node::NodeInput;
use fleet_core::protocol::{FromNode, Order, Report, ToNode};
use fleet_core::task::Status;

use crate::sim::{Packet, Sim};

#[track_caller]
fn assert_ran_and_landed_once(sim: &Sim, task: TaskId) {
    assert_eq!((sim.runs(), sim.landed(), sim.status(task)), (1, vec![task], Status::Done));
    assert!(sim.machines.values().all(|machine| machine.disk.is_empty()));
}

#[test]
fn lost_goal_is_sent_again() {
    let mut sim = Sim::with_workers(["a"]);
    sim.bus.loses = Some(|packet| matches!(packet, Packet::Down(..)));
    let task = sim.submit();
    sim.pass(4);
    assert_eq!(sim.runs(), 0);

    sim.release();
    sim.pass(2);
    sim.finish(task);
    assert_ran_and_landed_once(&sim, task);
}

#[test]
fn goal_repeated_because_it_was_slow_starts_once() {
    let mut sim = Sim::with_workers(["a"]);
    sim.bus.is_held = true;
    sim.pass(4);
    let task = sim.submit();
    sim.release();
    sim.finish(task);

    let is_goal = |packet: &&Packet| matches!(packet, Packet::Down(_, ToNode { order: Order::Start(_), .. }));
    assert_eq!(sim.bus.history.iter().filter(is_goal).count(), 3);
    assert_ran_and_landed_once(&sim, task);
}

#[test]
fn replay_during_and_after_a_run_changes_nothing() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.replay();
    sim.finish(task);
    let events = sim.events.len();
    sim.replay();

    assert_eq!(sim.events.len(), events);
    assert_ran_and_landed_once(&sim, task);
}

#[test]
fn replay_to_a_restarted_controller_and_node_changes_nothing() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.kill_and_start_controller();
    sim.replay();
    sim.finish(task);
    sim.kill_and_start_controller();
    sim.replay();
    sim.restart("a");
    sim.replay();

    assert_ran_and_landed_once(&sim, task);
}

#[test]
fn lost_done_event_is_sent_again() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.bus.loses = Some(|it| matches!(it, Packet::Up(_, FromNode { report: Report::Finished { .. }, .. })));
    sim.finish(task);
    sim.pass(10);
    assert_eq!(sim.status(task), Status::Running);

    sim.release();
    sim.pass(2);
    assert_ran_and_landed_once(&sim, task);
}

#[test]
fn done_event_overtaken_by_a_heartbeat_is_sent_again() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.bus.is_held = true;
    sim.finish(task);
    sim.beat();
    sim.bus.in_flight.pop_back();
    sim.bus.in_flight.make_contiguous().reverse();
    sim.release();
    sim.pass(2);

    assert_ran_and_landed_once(&sim, task);
}

#[test]
fn result_is_kept_until_its_release_arrives() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.bus.loses = Some(|packet| matches!(packet, Packet::Down(..)));
    sim.finish(task);
    sim.pass(10);
    assert_eq!(sim.machine("a").disk.len(), 1);

    sim.release();
    sim.pass(2);
    assert_ran_and_landed_once(&sim, task);
}

#[test]
fn result_outlives_an_outage_and_a_restart_of_both_sides() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.cut("a");
    sim.finish(task);
    sim.restart("a");
    sim.restart_controller();
    sim.pass(300);
    sim.reconnect("a");

    assert_ran_and_landed_once(&sim, task);
}

#[test]
fn node_cannot_end_the_attempt_of_another() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let (task, result) = (sim.submit_on("a"), sim.work(&[]));
    sim.tell("b", NodeInput::Finished(sim.attempt(task), result));
    assert_eq!(sim.status(task), Status::Running);

    sim.finish(task);
    assert_ran_and_landed_once(&sim, task);
}
