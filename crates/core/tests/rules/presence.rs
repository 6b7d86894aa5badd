//! Silence, grace and the starts of a node.

use fleet_core::attempt::{Outcome, Purpose};
use fleet_core::event::EventKind;
use fleet_core::input::Input;
use fleet_core::member::Incarnation;
use fleet_core::protocol::{FromNode, Holding, Order, Report, Stamp, ToNode, VERSION};
use fleet_core::task::Status;
use jiff::SignedDuration;

use crate::sim::{Packet, Sim, done, profile};

/// The controller's first answer to a hello from the machine `a`.
fn greet(sim: &mut Sim, incarnation: Incarnation, version: u32) -> Order {
    greet_after(sim, incarnation, version, None).order
}

fn greet_after(sim: &mut Sim, incarnation: Incarnation, version: u32, heard: Option<Stamp>) -> ToNode {
    let report = Report::Hello { version, profile: profile().into(), holding: Holding::default(), heard };
    let from = sim.machine("a").id;
    sim.deliver(Packet::Up(from, FromNode { incarnation, seq: 1000, report }));
    let Some(Packet::Down(_, answer)) = sim.bus.in_flight.pop_front() else { panic!("no answer came") };
    answer
}

#[test]
fn worker_is_offline_after_six_seconds_and_gets_no_work() {
    let mut sim = Sim::with_workers(["a"]);
    sim.cut("a");
    sim.pass(5);
    assert!(sim.is_online("a"));

    sim.pass(1);
    let task = sim.submit();
    assert_eq!((sim.is_online("a"), sim.status(task)), (false, Status::Ready));

    sim.reconnect("a");
    assert_eq!((sim.worker(task), sim.count(EventKind::WorkerOffline)), ("a", 1));
}

#[test]
fn controller_that_is_behind_takes_nobody_for_silent_until_it_has_caught_up() {
    let mut sim = Sim::with_workers(["a"]);
    sim.cut("a");
    for _ in 0..30 {
        sim.now += fleet_core::limits::HEARTBEAT;
        sim.accept(Input::BusyTick);
    }
    assert!(sim.is_online("a"));

    sim.accept(Input::Tick);
    assert!(!sim.is_online("a"));
}

#[test]
fn work_moves_after_reassign_after_and_costs_no_retry() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let task = sim.submit();
    sim.cut("a");
    sim.pass(59);
    assert_eq!(sim.worker(task), "a");

    sim.pass(1);
    assert_eq!((sim.worker(task), sim.task(task).spent.retries), ("b", 0));
}

#[test]
fn work_stays_with_a_silent_worker_until_another_has_room() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let (task, other) = (sim.submit(), sim.submit());
    sim.cut("a");
    sim.pass(600);
    assert_eq!(sim.worker(task), "a");

    sim.finish(other);
    assert_eq!(sim.worker(task), "b");
}

#[test]
fn check_moves_from_a_silent_worker_with_the_same_tree() {
    let mut sim = Sim::with_workers(["a", "b"]).checked();
    let task = sim.submit();
    sim.finish(task);
    let candidate = sim.checkout(task);
    sim.cut("a");
    sim.pass(60);
    assert_eq!((sim.worker(task), sim.assignment(task).job.purpose()), ("b", Purpose::Check));

    sim.end(task, done());
    assert_eq!(sim.hub.trunk, [candidate]);
}

#[test]
fn late_result_of_a_superseded_attempt_is_recorded_and_nothing_more() {
    let mut sim = Sim::with_workers(["a", "b"]).with_phone("b");
    let task = sim.submit_build();
    let (first, late) = (sim.attempt(task), sim.work(&["app.apk"]));
    sim.cut("a");
    sim.pass(60);
    sim.end_attempt(first, late.clone());
    sim.reconnect("a");

    assert_eq!(sim.outcome(first), Some((Outcome::Lost, late.work)));
    assert_eq!((sim.landed(), sim.deliveries()), (vec![], vec![]));
    assert_eq!((sim.worker(task), sim.task(task).work), ("b", None));
}

#[test]
fn returning_worker_stops_what_has_moved() {
    let mut sim = Sim::with_workers(["a", "b"]);
    sim.submit();
    sim.cut("a");
    sim.pass(60);
    assert_eq!(sim.machine("a").running().count(), 1);

    sim.reconnect("a");
    assert!(sim.machine("a").disk.is_empty());
}

#[test]
fn start_reconnect_sleep_or_clock_jump_gives_a_fresh_grace_period() {
    let upsets: [fn(&mut Sim); 4] = [
        Sim::restart_controller,
        |sim| sim.accept(Input::BusConnected),
        |sim| sim.now += SignedDuration::from_hours(8),
        |sim| sim.now -= SignedDuration::from_hours(8),
    ];
    for upset in upsets {
        let mut sim = Sim::with_workers(["a", "b"]);
        let task = sim.submit();
        sim.cut("a");
        sim.pass(50);
        upset(&mut sim);
        sim.pass(59);
        assert_eq!((sim.worker(task), sim.count(EventKind::WorkerOffline)), ("a", 1));

        sim.pass(2);
        assert_eq!(sim.worker(task), "b");
    }
}

#[test]
fn short_reassign_after_does_not_cut_the_grace_after_a_start() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let task = sim.submit();
    sim.settings.reassign_after = SignedDuration::from_secs(1);
    sim.cut("a");
    sim.restart_controller();
    sim.pass(5);
    assert_eq!(sim.worker(task), "a");

    sim.pass(1);
    assert_eq!(sim.worker(task), "b");
}

#[test]
fn restarted_worker_adopts_its_session() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.restart("a");
    sim.finish(task);

    assert_eq!((sim.runs(), sim.landed()), (1, vec![task]));
}

#[test]
fn attempt_that_a_restart_lost_is_replaced_and_never_sent_again() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    let first = sim.attempt(task);
    sim.wipe("a");

    assert_eq!(sim.outcome(first), Some((Outcome::Lost, None)));
    assert_eq!(sim.assignment(task).number, 2);
}

#[test]
fn earlier_start_is_refused_without_harm_to_the_later() {
    let mut sim = Sim::with_workers(["a"]);
    let earlier = sim.machine("a").incarnation;
    sim.restart("a");
    let task = sim.submit();
    assert!(matches!(greet(&mut sim, earlier, VERSION), Order::Refuse { .. }));

    sim.replay();
    sim.finish(task);
    assert_eq!((sim.runs(), sim.landed()), (1, vec![task]));
}

#[test]
fn copy_of_a_folder_is_admitted_only_once_the_original_is_silent() {
    let mut sim = Sim::with_workers(["a"]);
    let copy = Incarnation { nonce: 7, ..sim.machine("a").incarnation };
    assert!(matches!(greet(&mut sim, copy, VERSION), Order::Refuse { .. }));

    sim.cut("a");
    sim.pass(6);
    sim.machine("a").is_cut = false;
    let challenge = greet_after(&mut sim, copy, VERSION, None);
    assert_eq!(challenge.order, Order::Identify);
    assert_eq!(greet_after(&mut sim, copy, VERSION, Some(challenge.stamp)).order, Order::Welcome);
}

#[test]
fn late_hello_of_a_dead_start_costs_a_silent_worker_nothing() {
    let mut sim = Sim::with_workers(["a"]);
    let dead = sim.machine("a").incarnation;
    sim.restart("a");
    let task = sim.submit();
    sim.cut("a");
    sim.pass(7);

    sim.machine("a").is_cut = false;
    greet(&mut sim, dead, VERSION);
    sim.finish(task);

    assert_eq!((sim.runs(), sim.landed()), (1, vec![task]));
}

#[test]
fn start_whose_hello_was_lost_is_asked_for_another() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit();
    sim.cut("a");
    sim.restart("a");
    sim.machine("a").is_cut = false;
    sim.finish(task);

    assert_eq!(sim.landed(), [task]);
}

#[test]
fn other_protocol_version_is_refused_with_the_side_to_upgrade() {
    for (version, older) in [(VERSION - 1, "this machine"), (VERSION + 1, "the controller")] {
        let answer = greet(&mut Sim::with_workers(["a"]), Incarnation { number: 2, nonce: 0 }, version);

        assert!(matches!(answer, Order::Refuse { reason } if reason.ends_with(older)));
    }
}

#[test]
fn upgraded_controller_refuses_an_admitted_start_that_speaks_the_old_protocol() {
    let mut sim = Sim::with_workers(["a"]);
    let admitted = sim.machine("a").incarnation;
    sim.kill_and_start_controller();

    assert!(matches!(greet(&mut sim, admitted, VERSION - 1), Order::Refuse { .. }));
    assert!(!sim.is_online("a"));
}
