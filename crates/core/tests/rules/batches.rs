//! Results that wait together are checked together.

use fastrand::Rng;
use fleet_core::attempt::{Ending, Purpose};
use fleet_core::id::TaskId;
use fleet_core::protocol::Job;
use fleet_core::spec::TaskSpec;
use fleet_core::task::Status;

use crate::sim::{Sim, cancel, done, parse};

/// A fleet with these results in its queue, none of them merged yet.
fn queued(specs: &[&dyn Fn(&mut TaskSpec)]) -> (Sim, Vec<TaskId>) {
    let mut sim = Sim::with_workers(["a", "b"]).checked();
    sim.hub.holds_merges = true;
    let finish = |change: &&dyn Fn(&mut TaskSpec)| {
        let task = sim.submit_with(change);
        sim.finish(task);
        task
    };
    let tasks = specs.iter().map(finish).collect();
    // The first was sent to be merged alone, and a restart forgets that.
    sim.restart_controller();
    sim.release();
    (sim, tasks)
}

fn plain(count: usize) -> (Sim, Vec<TaskId>) {
    queued(&vec![&(|spec: &mut TaskSpec| spec.fix_rounds = 0) as _; count])
}

/// The task whose attempt is the check under way, and all whose work is in that tree.
fn under_check(sim: &Sim) -> Option<(TaskId, Vec<TaskId>)> {
    let task = sim.store.open_attempts().find(|attempt| attempt.purpose == Purpose::Check)?.task;
    let line = sim.hub.line_to(sim.checkout(task));
    Some((task, line.iter().map(|commit| sim.hub.merges[commit].request.task).collect()))
}

/// Runs checks until none is left, and returns how many that took.
fn check_all(sim: &mut Sim, mut fails: impl FnMut(&mut Sim, &[TaskId]) -> bool) -> usize {
    let mut runs = 0;
    while let Some((task, tree)) = under_check(sim) {
        let unmet = Ending::Unmet { command: 0, reason: "make test failed".into(), is_unrun: false };
        let ending = if fails(sim, &tree) { unmet } else { done() };
        sim.end(task, ending);
        runs += 1;
    }
    runs
}

#[test]
fn batch_runs_each_distinct_command_once_and_moves_trunk_once() {
    let own = |check: &'static str| move |spec: &mut TaskSpec| spec.check = Some(check.into());
    let (mut sim, tasks) = queued(&[&own("lint"), &own("docs"), &own("lint"), &own("make test")]);
    let commands = ["make test", "lint", "docs"].map(String::from).into();
    assert_eq!(sim.assignment(tasks[3]).job, Job::Check { commands });
    assert_eq!(sim.reason(tasks[0]), format!("being checked together with {}", tasks[3]));

    sim.end(tasks[3], done());
    assert_eq!((sim.landed(), sim.hub.trunk.len()), (tasks, 1));
}

#[test]
fn results_that_must_be_checked_elsewhere_or_seen_by_a_person_are_not_in_the_batch() {
    let on = |worker: &'static str| move |spec: &mut TaskSpec| spec.placement.on = Some(parse(worker));
    let gated = |spec: &mut TaskSpec| (spec.gate, spec.placement.on) = (true, Some(parse("a")));
    let (sim, tasks) = queued(&[&on("a"), &on("b"), &gated, &on("a")]);

    assert_eq!(under_check(&sim), Some((tasks[3], vec![tasks[0], tasks[3]])));
}

#[test]
fn one_culprit_among_sixteen_is_found_in_few_runs_wherever_it_is() {
    for place in 0..16 {
        let (mut sim, mut tasks) = plain(16);
        let culprit = tasks.remove(place);

        let runs = check_all(&mut sim, |_, tree| tree.contains(&culprit));

        assert_eq!((sim.status(culprit), sim.landed()), (Status::Blocked, tasks));
        assert!(runs <= 10, "{runs} runs with the culprit at {place}");
    }
}

#[test]
fn cancelled_result_does_not_land_under_those_that_were_merged_onto_it() {
    for place in 0..3 {
        let (mut sim, mut tasks) = plain(3);
        sim.accept(cancel(tasks.remove(place)));

        check_all(&mut sim, |_, _| false);

        assert_eq!(sim.landed(), tasks);
    }
}

#[test]
fn trunk_that_fails_by_itself_is_tried_once_and_costs_no_task_a_round() {
    let (mut sim, tasks) = plain(3);
    check_all(&mut sim, |_, _| true);
    let alone = sim.store.attempts.values().filter(|it| it.purpose == Purpose::Check);
    assert_eq!(alone.filter(|it| it.checkout.as_ref().is_some_and(|it| it.commit == sim.tip())).count(), 1);
    assert!(tasks.iter().all(|task| sim.reason(*task).starts_with("main fails its check without this task")));

    sim.push().unwrap();
    check_all(&mut sim, |_, _| false);
    assert_eq!(sim.landed(), tasks);
}

#[test]
fn whatever_fails_together_trunk_stays_green_through_restarts() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let (mut sim, tasks) = plain(rng.usize(2..20));
        let pairs: Vec<_> =
            (0..rng.usize(..4)).map(|_| [(); 2].map(|()| tasks[rng.usize(..tasks.len())])).collect();
        let is_red = |tree: &[TaskId]| pairs.iter().any(|pair| pair.iter().all(|task| tree.contains(task)));

        check_all(&mut sim, |sim, tree| {
            (rng.u8(..4) == 0).then(|| sim.restart_controller());
            is_red(tree)
        });

        let landed = sim.landed();
        assert!(!is_red(&landed), "seed {seed}");
        for task in tasks.iter().filter(|task| !landed.contains(task)) {
            assert!(is_red(&[&landed[..], &[*task]].concat()), "seed {seed} left out an innocent task");
            assert_eq!(sim.status(*task), Status::Blocked);
        }
    }
}
