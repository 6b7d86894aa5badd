//! When a task holds its turf.

use fleet_core::attempt::Ending;
use fleet_core::id::TaskId;
use fleet_core::spec::TaskSpec;
use fleet_core::task::Status;

use crate::sim::{Sim, done, failed, parse, question, unblock};

/// Two tasks that want `src/a`, on a fleet with room for more.
fn rivals(change: impl FnOnce(&mut TaskSpec)) -> (Sim, TaskId, TaskId) {
    let mut sim = Sim::with_workers(["a", "b", "c"]).checked();
    let first = sim.submit_with(|spec| {
        spec.turf.push(parse("src"));
        change(spec);
    });
    let second = sim.submit_with(|spec| spec.turf.push(parse("src/a")));
    (sim, first, second)
}

#[test]
fn turf_is_held_until_the_result_has_landed_even_across_a_restart() {
    let (mut sim, first, second) = rivals(|_| {});
    sim.finish(first);
    sim.restart_everything();
    assert_eq!(sim.status(second), Status::Ready);

    sim.end(first, done());
    assert_eq!(sim.checkout(second), sim.tip());
}

#[test]
fn turf_is_released_while_a_person_is_asked_and_must_then_be_waited_for() {
    let (mut sim, first, second) = rivals(|_| {});
    sim.end(first, question("Which?"));
    assert_eq!(sim.status(second), Status::Running);

    sim.accept(unblock(first, "That one"));
    assert_eq!(sim.reason(first), format!("waiting for {second}, whose turf also has src/a"));
}

#[test]
fn turf_is_released_in_review() {
    let (mut sim, first, second) = rivals(|spec| spec.gate = true);
    sim.finish(first);
    sim.end(first, done());

    assert_eq!([first, second].map(|task| sim.status(task)), [Status::Review, Status::Running]);
}

#[test]
fn turf_is_released_while_a_subtask_is_waited_for() {
    let (mut sim, first, second) = rivals(|_| {});
    sim.awaited_subtask(first);
    sim.end(first, Ending::Yielded);

    assert_eq!(sim.status(second), Status::Running);
}

#[test]
fn task_that_is_sent_back_keeps_its_place_before_new_work() {
    let (mut sim, first, second) = rivals(|_| {});
    sim.finish(first);
    sim.end(first, failed("make test failed"));

    assert_eq!([first, second].map(|task| sim.status(task)), [Status::Running, Status::Ready]);
}

#[test]
fn freed_slot_goes_to_the_highest_priority_whose_turf_is_free() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let wants = [("src", 0), ("docs", 0), ("low", 0), ("src/a", 9), ("high", 5), ("high/a", 5)];
    let tasks = wants.map(|(path, priority)| {
        sim.submit_with(|spec| (spec.turf, spec.priority) = (vec![parse(path)], priority))
    });

    sim.finish(tasks[1]);

    let running = tasks.into_iter().filter(|task| sim.status(*task) == Status::Running);
    assert_eq!(running.collect::<Vec<_>>(), [tasks[0], tasks[4]]);
}
