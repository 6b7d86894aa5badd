//! What goes wrong: the bus, machines, the controller, the clock, the hub and the phone.

use fleet_core::attempt::{AttemptResult, Purpose};
use fleet_core::input::Input;
use fleet_core::limits;
use fleet_core::merge::Merge;
use fleet_core::node::NodeInput;
use jiff::SignedDuration;
use strum::VariantArray;

use super::History;
use crate::sim::{Boundary, Crash, lost, offline, online};

type Fault = fn(&mut History, &'static str);

const FAULTS: &[(&str, Fault)] = &[
    ("the controller restarts", |it, _| it.sim.restart_controller()),
    ("the controller is to crash at a commit", |it, _| {
        let (after, at) = (it.sim.commits + it.rng.usize(..8), it.pick(Boundary::VARIANTS).copied());
        it.sim.crashes.extend(at.map(|at| Crash { after, at }));
    }),
    ("a node restarts", |it, worker| it.sim.restart(worker)),
    ("a node is to crash between two actions", |it, worker| {
        it.sim.machine(worker).actions_left = Some(it.rng.usize(..6));
    }),
    ("a machine loses power", History::cut_power),
    ("a machine loses its disk", |it, worker| it.sim.wipe(worker)),
    ("a machine is cut off", |it, worker| it.sim.cut(worker)),
    ("a machine's sessions are slow to stop", |it, worker| it.sim.machine(worker).ignores_stops = true),
    ("a machine's disk fills", |it, worker| it.sim.tell(worker, NodeInput::Disk(Some(0)))),
    ("the phone drops off", |it, _| it.sim.see_phone("a", offline())),
    ("the hub is slow", |it, _| {
        (it.sim.hub.holds_merges, it.sim.hub.holds_moves) = (it.rng.bool(), it.rng.bool())
    }),
    ("a merge is to go badly", History::spoil_merge),
    ("the clock jumps", |it, _| it.sim.now += SignedDuration::from_secs(it.rng.i64(-100_000..100_000))),
    ("the clock slips", |it, _| it.sim.now += SignedDuration::from_millis(it.rng.i64(-3000..3000))),
    ("a long wait", |it, _| it.pass(70)),
];

impl History {
    /// A third of the time, it mends something instead.
    pub(super) fn strike(&mut self) {
        let (worker, (name, fault)) = (self.any_worker(), FAULTS[self.rng.usize(..FAULTS.len())]);
        if self.one_in(3) {
            return self.mend(worker);
        }
        self.faults.push((self.sim.events.len(), name));
        fault(self, worker);
    }

    pub(super) fn mend(&mut self, worker: &'static str) {
        (self.sim.hub.holds_merges, self.sim.hub.holds_moves) = (false, false);
        let machine = self.sim.machine(worker);
        (machine.is_cut, machine.ignores_stops, machine.actions_left) = (false, false, None);
        if machine.quit.is_some() {
            self.sim.restart(worker);
        }
        self.sim.tell(worker, NodeInput::Disk(None));
        self.sim.see_phone(worker, online());
    }

    /// Its sessions die, and what they had done is collected when it starts again.
    fn cut_power(&mut self, worker: &'static str) {
        let running: Vec<_> =
            self.sim.machine(worker).running().map(|it| (it.attempt, it.job.purpose())).collect();
        for (attempt, purpose) in running {
            let result = AttemptResult {
                work: (purpose == Purpose::Work).then(|| self.sim.hub.commit()),
                ..lost().into()
            };
            self.sim.machine(worker).disk.insert(attempt, Some(result));
        }
        self.sim.restart(worker);
    }

    fn spoil_merge(&mut self, _: &'static str) {
        let (paths, merged) = (vec!["file".to_owned()], self.sim.hub.commit());
        self.sim.hub.next_merge = self.pick([
            Merge::Conflict { paths: paths.clone(), merged },
            Merge::Markers { paths: paths.clone() },
            Merge::Trespass { paths },
            Merge::Failed { reason: "the disk is full".into() },
        ]);
    }

    pub(super) fn pass(&mut self, seconds: u64) {
        for _ in 0..seconds / limits::HEARTBEAT.as_secs() {
            self.sim.now += limits::HEARTBEAT;
            self.sim.accept(Input::Tick);
            self.sim.beat();
            self.carry();
        }
    }

    /// Moves most of what is in flight, and leaves the rest to arrive late. Some is lost, some overtakes, and some of all that
    /// was ever sent comes again.
    pub(super) fn carry(&mut self) {
        while !self.sim.bus.in_flight.is_empty() && !self.one_in(30) {
            let place = if self.one_in(6) { self.rng.usize(..self.sim.bus.in_flight.len()) } else { 0 };
            let packet = match self.rng.u8(..100) {
                draw if draw < self.fault_rate / 2 => self.sim.bus.in_flight.remove(place).and(None),
                draw if draw < self.fault_rate => self.rng.choice(&self.sim.bus.history).cloned(),
                _ => self.sim.bus.in_flight.remove(place),
            };
            packet.into_iter().for_each(|packet| self.sim.deliver(packet));
            self.check();
            self.sim.settle();
            self.check();
        }
    }
}
