//! Whole histories of a fleet, each drawn from a seed: people, agents and faults act at random, and the invariants are checked
//! after every step. Then the faults stop, and all work must end or wait for a stated reason.
//!
//! `cargo xtask sim` runs more of them, or tells the story of one.

mod agents;
mod faults;
mod invariants;
mod people;
mod recovery;

use std::collections::BTreeMap;
use std::ops::Range;
use std::{env, thread};

use fastrand::Rng;
use fleet_core::event::EventKind;
use strum::VariantArray;

use self::invariants::Witness;
use crate::sim::{Boundary, Crash, Sim, parse};

const WORKERS: [&str; 3] = ["a", "b", "c"];
const STEPS: usize = 120;

#[test]
fn random_histories_keep_the_invariants_and_end() {
    let seeds = env::var("FLEET_SIM_SEEDS").unwrap_or("0..150".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds: Range<u64> = parse(first)..parse(end);
    let threads = thread::available_parallelism().unwrap().get();

    let mut seen = BTreeMap::<String, usize>::new();
    thread::scope(|scope| {
        let share = |thread| seeds.clone().skip(thread).step_by(threads);
        let shares: Vec<_> = (0..threads).map(share).map(|seeds| scope.spawn(|| tally(seeds))).collect();
        for (what, count) in shares.into_iter().flat_map(|share| share.join().unwrap()) {
            *seen.entry(what).or_default() += count;
        }
    });

    println!("{} histories kept the invariants. In them:", seeds.end - seeds.start);
    seen.iter().for_each(|(what, count)| println!("{count:>12} {what}"));
    if seeds.end - seeds.start >= 100 {
        use EventKind::*;
        let kinds = [AppCrashed, AttemptSuperseded, InstallDone, PlanProposed, ReviewFailed, ReviewPassed];
        for kind in kinds.into_iter().chain([TaskLanding, TaskRejected, TaskSentBack]) {
            assert!(seen.contains_key(&kind.to_string()), "no history has {kind}");
        }
    }
}

#[test]
fn controller_may_crash_at_every_boundary_of_every_commit() {
    let commits = History::new(0).lived(80).sim.commits;
    assert!(commits > 60, "only {commits} commits");

    for after in 0..commits {
        for &at in Boundary::VARIANTS {
            let mut history = History::new(0);
            history.sim.crashes.push(Crash { after, at });
            history.lived(80).recover();
        }
    }
}

#[test]
fn seed_always_gives_the_same_history() {
    for seed in 0..10 {
        let [one, other] = [seed; 2].map(|seed| History::new(seed).lived(STEPS).story());
        assert_eq!(one, other);
    }
}

fn tally(seeds: impl Iterator<Item = u64>) -> BTreeMap<String, usize> {
    let mut seen = BTreeMap::new();
    for seed in seeds {
        let mut history = History::new(seed).lived(STEPS);
        history.recover();

        let events = history.sim.events.iter().map(|event| event.kind.to_string());
        let faults = history.faults.iter().map(|(_, fault)| format!("fault: {fault}"));
        events.chain(faults).for_each(|what| *seen.entry(what).or_default() += 1);
    }
    seen
}

struct History {
    seed: u64,
    sim: Sim,
    rng: Rng,
    witness: Witness,
    /// Each with the number of events before it.
    faults: Vec<(usize, &'static str)>,
    /// In a hundred steps. Histories differ in it, since some faults show only where much else goes well.
    fault_rate: u8,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut sim = Sim::with_workers([]).checked();
        WORKERS.into_iter().for_each(|name| sim.join(name, |profile| profile.slots = 2));
        let (mut sim, mut rng) = (sim.with_phone("a"), Rng::with_seed(seed));
        sim.bus.is_held = true;
        Self { seed, sim, fault_rate: rng.u8(3..30), rng, witness: Witness::default(), faults: Vec::new() }
    }

    fn lived(mut self, steps: usize) -> Self {
        for _ in 0..steps {
            match self.rng.u8(..100) {
                draw if draw < self.fault_rate => self.strike(),
                draw if draw % 8 < 2 => self.command(),
                draw if draw % 8 < 7 => self.work(),
                _ => self.pass(2),
            }
            self.check();
            self.carry();
        }
        self
    }

    fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(choices.into_iter().collect::<Vec<_>>())
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    fn any_worker(&mut self) -> &'static str {
        WORKERS[self.rng.usize(..WORKERS.len())]
    }

    fn story(&self) -> String {
        let events = self.sim.events.iter().enumerate().map(|(place, event)| {
            let subject =
                event.task.map(|task| task.to_string()).or(event.name.as_ref().map(|it| it.to_string()));
            (
                place,
                format!("{} {} {} {}\n", event.time, event.kind, subject.unwrap_or_default(), event.detail),
            )
        });
        let faults = self.faults.iter().map(|(place, fault)| (*place, format!("! {fault}\n")));
        let mut lines: Vec<_> = faults.chain(events).collect();
        lines.sort_by_key(|(place, _)| *place);
        lines.into_iter().map(|(_, line)| line).collect()
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if env::var_os("FLEET_SIM_STORY").is_some() {
            print!("{}", self.story());
        }
        if thread::panicking() {
            eprintln!("To replay this history: cargo xtask sim --seed {}", self.seed);
        }
    }
}
