//! A whole fleet in memory, with one repository named `app`.
//!
//! Every method runs the fleet until the bus and the hub have nothing left to do. Time passes only when asked.

mod board;
mod hub;
mod machine;
mod machines;
pub mod phones;
mod requests;
mod store;
mod tasks;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::str::FromStr;

use fleet_core::actor::Actor;
use fleet_core::attempt::{Artifact, Ending};
use fleet_core::decision::{Change, Decision};
use fleet_core::delivery::InstallOutcome;
use fleet_core::device::Contact;
use fleet_core::engine::Engine;
use fleet_core::event::{Event, EventKind};
use fleet_core::hash::Digest;
use fleet_core::id::{Id, MemberId, RepoId, TaskId};
use fleet_core::input::{Command, Input};
use fleet_core::member::{Profile, Sandbox};
use fleet_core::node::NodeInput;
use fleet_core::plan::Applied;
use fleet_core::protocol::{FromNode, ToNode};
use fleet_core::rejection::Rejection;
use fleet_core::repo::{Repo, Target};
use fleet_core::spec::TaskSpec;
use fleet_core::{Fleet, Settings, limits};
use jiff::Timestamp;

pub use self::board::{draft, goal, plan, question, role};
pub use self::hub::zone;
pub use self::requests::{answer, as_request, sketch, verdict};
use self::{hub::Hub, machine::Machine, store::Store};

#[derive(Debug, Clone)]
pub enum Packet {
    Up(MemberId, FromNode),
    Down(MemberId, ToNode),
}

#[derive(Default)]
pub struct Bus {
    pub in_flight: VecDeque<Packet>,
    /// All that was ever sent, for replays.
    pub history: Vec<Packet>,
    /// Packets stay in flight.
    pub is_held: bool,
    pub loses: Option<fn(&Packet) -> bool>,
}

impl Bus {
    fn send(&mut self, packets: impl IntoIterator<Item = Packet>) {
        for packet in packets {
            self.history.push(packet.clone());
            if !self.loses.is_some_and(|loses| loses(&packet)) {
                self.in_flight.push_back(packet);
            }
        }
    }
}

/// The controller dies at the commit that has `after` others before it.
#[derive(Debug, Clone, Copy)]
pub struct Crash {
    pub after: usize,
    pub at: Boundary,
}

/// The last thing that a dying controller does with a decision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Boundary {
    Decided,
    Committed,
    OrdersSent,
    /// The hub does what it was asked, and its answer is lost.
    EffectsStarted,
}

pub struct Sim {
    pub fleet: Fleet,
    pub settings: Settings,
    pub now: Timestamp,
    pub store: Store,
    pub hub: Hub,
    pub bus: Bus,
    pub machines: BTreeMap<&'static str, Machine>,
    pub events: Vec<Event>,
    /// The name of each file that a phone has taken.
    pub installed: Vec<String>,
    /// How many decisions have had something to save or to do.
    pub commits: usize,
    pub crashes: Vec<Crash>,
    ticks: u128,
    serial: u64,
}

impl Sim {
    /// Each worker has one slot and every engine.
    pub fn with_workers<const N: usize>(names: [&'static str; N]) -> Self {
        let (mut store, settings, now) = (Store::default(), Settings::default(), parse("2030-01-01T00:00Z"));
        let mut sim = Self {
            fleet: Fleet::restore(store.start_term(), settings, 0, now, &store),
            settings,
            now,
            store,
            hub: Hub::default(),
            bus: Bus::default(),
            machines: BTreeMap::new(),
            events: Vec::new(),
            installed: Vec::new(),
            commits: 0,
            crashes: Vec::new(),
            ticks: 0,
            serial: 0,
        };

        let tip = sim.hub.commit();
        let Target { repo: id, branch: trunk } = trunk();
        sim.accept(Input::AddRepo { repo: Repo::new(id, parse("app"), trunk), tip });
        names.into_iter().for_each(|name| sim.join(name, |_| {}));
        sim
    }

    /// Gives the repository the check `make test`.
    pub fn checked(mut self) -> Self {
        self.accept(Input::SetCheck { repo: parse("app"), check: Some("make test".into()) });
        self
    }

    /// Adds the device `phone`, which is online.
    pub fn with_phone(mut self, via: &str) -> Self {
        self.accept(phones::add_device("phone", via));
        self
    }
}

/// The controller, the bus and the clock.
impl Sim {
    /// As the operator `desk`.
    pub fn decide(&mut self, input: Input) -> Result<(), Rejection> {
        self.decide_as(desk(), input).map(drop)
    }

    pub fn decide_as(&mut self, by: Actor, input: Input) -> Result<Vec<Applied>, Rejection> {
        let applied = self.commit(by, input)?;
        self.settle();
        Ok(applied)
    }

    #[track_caller]
    pub fn accept(&mut self, input: Input) {
        self.decide(input).expect("the input is accepted");
    }

    /// Takes one decision, and leaves its orders and effects undone.
    pub fn commit(&mut self, by: Actor, input: Input) -> Result<Vec<Applied>, Rejection> {
        let decision = self.fleet.decide(input, by, self.now, &self.store)?;
        self.assert_every_move_has_an_event(&decision);
        let is_commit =
            !decision.changes.is_empty() || !decision.effects.is_empty() || !decision.due.is_empty();
        let crash =
            self.crashes.iter().find(|crash| is_commit && crash.after == self.commits).map(|crash| crash.at);
        let reaches = |boundary| crash.is_none_or(|last| boundary <= last);
        self.commits += usize::from(is_commit);

        if reaches(Boundary::Committed) {
            decision.changes.into_iter().for_each(|change| self.store.save(change));
            self.events.extend(decision.events);
        }
        if reaches(Boundary::OrdersSent) {
            self.bus.send(decision.orders.into_iter().map(|(to, message)| Packet::Down(to, message)));
        }
        if reaches(Boundary::EffectsStarted) {
            self.hub.effects.extend(decision.effects);
            self.hub.due.extend(decision.due);
        }
        if crash.is_some() {
            while crash == Some(Boundary::EffectsStarted) && self.hub.perform().is_some() {}
            self.kill_and_start_controller();
        }
        Ok(decision.applied)
    }

    fn assert_every_move_has_an_event(&self, decision: &Decision) {
        let told: HashSet<_> = decision.events.iter().filter_map(|event| event.task).collect();
        for change in &decision.changes {
            let Change::Task(task) = change else { continue };
            let before = self.store.tasks.get(&task.id).map(|it| it.state.status());
            assert!(before == Some(task.state.status()) || told.contains(&task.id), "no event for {task:?}");
        }
    }

    pub fn settle(&mut self) {
        for _ in 0..10_000 {
            if let Some(answer) = self.hub.perform() {
                self.commit(Actor::Fleet, answer).expect("the hub's answer is never refused");
            } else if let Some(packet) = self.bus.in_flight.pop_front_if(|_| !self.bus.is_held) {
                self.deliver(packet);
            } else {
                return;
            }
        }
        panic!("the fleet never comes to rest");
    }

    /// Hands one packet to its receiver, and leaves any answers in flight.
    pub fn deliver(&mut self, packet: Packet) {
        let (Packet::Up(id, _) | Packet::Down(id, _)) = packet;
        let Some(machine) = self.machines.values_mut().find(|it| it.id == id && !it.is_cut) else { return };
        match packet {
            Packet::Up(from, message) => {
                self.commit(Actor::Fleet, Input::Message { from, message })
                    .expect("a message is never refused");
            }
            Packet::Down(_, message) => {
                let sent = machine.handle(NodeInput::Message(message));
                self.bus.send(sent.into_iter().map(|message| Packet::Up(id, message)));
            }
        }
    }

    /// Delivers again everything that was ever sent.
    pub fn replay(&mut self) {
        self.bus.in_flight.extend(self.bus.history.clone());
        self.settle();
    }

    /// Lets go of all that the bus and the hub hold back, and stops losing packets.
    pub fn release(&mut self) {
        (self.bus.is_held, self.bus.loses) = (false, None);
        (self.hub.holds_merges, self.hub.holds_moves) = (false, false);
        self.settle();
    }

    pub fn pass(&mut self, seconds: u128) {
        for _ in 0..seconds * 1000 / limits::TICK.as_millis() {
            self.now += limits::TICK;
            self.ticks += 1;
            self.accept(Input::Tick);
            if (self.ticks * limits::TICK.as_millis()).is_multiple_of(limits::HEARTBEAT.as_millis()) {
                self.beat();
            }
        }
    }

    /// Has every machine send its heartbeat now.
    pub fn beat(&mut self) {
        for name in self.names() {
            self.tell(name, NodeInput::Tick);
        }
    }

    /// Loses all that was not saved, unanswered effects included. No machine has been heard from yet.
    pub fn kill_and_start_controller(&mut self) {
        self.serial += 1;
        self.fleet =
            Fleet::restore(self.store.start_term(), self.settings, self.serial, self.now, &self.store);
        self.hub.effects.clear();
        self.hub.due.clear();
    }

    /// Restarts the controller and its bus, and has the machines reconnect.
    pub fn restart_controller(&mut self) {
        self.kill_and_start_controller();
        self.accept(Input::BusConnected);
        for name in self.names() {
            self.tell(name, NodeInput::Connected);
        }
    }

    /// Puts a copy of an earlier store in the place of the controller's. No machine has reconnected yet.
    pub fn restore(&mut self, backup: &Store) {
        self.store = backup.clone();
        (self.store.epoch, self.store.term) = (self.serial, 0);
        self.kill_and_start_controller();
        self.commit(Actor::Fleet, Input::Restored { taken: self.now }).expect("a restore is never refused");
        self.kill_and_start_controller();
    }

    /// Restarts the controller and every machine.
    pub fn restart_everything(&mut self) {
        self.kill_and_start_controller();
        self.accept(Input::BusConnected);
        self.names().into_iter().for_each(|name| self.restart(name));
    }

    pub fn id<const KIND: char>(&mut self) -> Id<KIND> {
        self.serial += 1;
        Id::from_random(self.serial << 8)
    }

    pub fn count(&self, kind: EventKind) -> usize {
        self.events.iter().filter(|event| event.kind == kind).count()
    }
}

#[track_caller]
pub fn parse<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().expect("the text is well formed")
}

pub fn desk() -> Actor {
    Actor::Operator(parse("desk"))
}

pub fn trunk() -> Target {
    Target { repo: RepoId::from_random(0), branch: parse("main") }
}

pub fn profile() -> Profile {
    let engines = [Engine::Shell, Engine::Claude].into();
    Profile { slots: 1, engines, sandbox: Sandbox::Landlock { abi: 4 }, ..Profile::default() }
}

pub fn spec(change: impl FnOnce(&mut TaskSpec)) -> TaskSpec {
    let mut spec = TaskSpec::new(goal("Fix the login page"));
    change(&mut spec);
    spec
}

pub fn command(task: TaskId, command: Command, words: &str) -> Input {
    Input::Command { task, command, words: words.into(), seen: None }
}

pub fn unmet() -> Ending {
    Ending::Unmet { command: 0, reason: "exit 1".into(), is_unrun: false }
}

pub fn cancel(task: TaskId) -> Input {
    command(task, Command::Cancel, "")
}

pub fn unblock(task: TaskId, answer: &str) -> Input {
    command(task, Command::Unblock, answer)
}

pub fn for_phone(spec: &mut TaskSpec) {
    spec.artifacts.push(parse("app.apk"));
    spec.install_on.push(parse("phone"));
}

pub fn artifact(name: &str) -> Artifact {
    Artifact { name: name.into(), digest: Digest([1; 32]), size: 1 }
}

pub fn done() -> Ending {
    Ending::Done { summary: None, metadata: None }
}

pub fn failed(reason: &str) -> Ending {
    Ending::Failed { reason: reason.into() }
}

pub fn lost() -> Ending {
    Ending::Lost { reason: "its disk is full".into() }
}

pub fn online() -> Contact {
    Contact::Online(phones::facts())
}

pub fn offline() -> Contact {
    Contact::Offline { reason: "no answer".into() }
}

pub fn interrupted() -> InstallOutcome {
    InstallOutcome::Interrupted { reason: "the link broke".into(), advanced: false }
}
