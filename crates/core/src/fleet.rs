//! The controller's state and rules: an input and the time go in, and a [`Decision`] comes out.
//!
//! Only unfinished work is held. Each file below handles one family of inputs; after any of them,
//! whatever can now start is started, in the same decision.

mod attempts;
mod deliveries;
mod enrolment;
mod landing;
mod presence;
mod reasons;
mod repos;
mod schedule;
mod snapshot;
mod tasks;

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};

pub use self::presence::Node;
pub use self::reasons::{Concern, Subject, Waiting};
pub use self::snapshot::Snapshot;
use self::{deliveries::Phone, landing::Lane, schedule::ReadyQueue};
use crate::attempt::Attempt;
use crate::decision::{Change, Decision};
use crate::event::{Event, EventKind};
use crate::hash::Digest;
use crate::id::{AttemptId, Epoch, IdSource, MemberId, RepoId, TaskId};
use crate::input::Input;
use crate::limits;
use crate::member::{Incarnation, Invitation, Member};
use crate::name::Name;
use crate::protocol::{Order, Stamp, ToNode};
use crate::rejection::Rejection;
use crate::repo::{Repo, Target};
use crate::task::{Status, Task};

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// How long a worker may be silent before its tasks move to another.
    pub reassign_after: SignedDuration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { reassign_after: limits::REASSIGN_AFTER }
    }
}

#[derive(Debug)]
pub struct Fleet {
    settings: Settings,
    ids: IdSource,
    stamp: Stamp,
    /// The last place given to a task or a delivery.
    last_seq: u64,
    now: Timestamp,
    /// Silence before this moment may be the controller's own fault, so it isn't held against a node.
    listening_since: Timestamp,

    members: BTreeMap<MemberId, Member>,
    invitations: BTreeMap<Digest, Invitation>,
    nodes: BTreeMap<MemberId, Node>,
    repos: BTreeMap<RepoId, Repo>,
    lanes: BTreeMap<Target, Lane>,
    phones: BTreeMap<Name, Phone>,
    tasks: HashMap<TaskId, Task>,
    attempts: HashMap<AttemptId, Attempt>,
    ready: ReadyQueue,
    counts: BTreeMap<Status, u64>,

    decision: Decision,
}

impl Fleet {
    pub fn decide(&mut self, input: Input, now: Timestamp) -> Result<Decision, Rejection> {
        self.advance_clock(now);

        match input {
            Input::Submit { id, repo, spec } => self.submit(id, repo.as_ref(), *spec)?,
            Input::Cancel { task } => self.cancel(task)?,
            Input::Unblock { task, answer } => self.unblock(task, &answer)?,
            Input::Invite { secret, role, ttl } => self.invite(secret, role, ttl),
            Input::Enrol { secret, member, rename } => self.enrol(secret, member, rename)?,
            Input::Found { member } => self.found(member)?,
            Input::RemoveWorker { name } => self.remove_worker(&name)?,
            Input::AddRepo { repo, tip } => self.add_repo(repo, tip)?,
            Input::SetCheck { repo, check } => self.set_check(&repo, check)?,
            Input::Push { target, old, new } => self.push(&target, old, new)?,
            Input::AddDevice { name, address, via } => self.add_device(name, address, via)?,
            Input::RemoveDevice { name } => self.remove_device(&name)?,
            Input::Install { device, artifacts } => self.install(&device, artifacts)?,
            Input::Message { from, message } => self.receive(from, message),
            Input::Merged { task, result, onto, merge } => self.merged(task, result, onto, merge),
            Input::Moved { target, tip } => self.moved(&target, tip),
            Input::BusConnected => self.listening_since = now,
            Input::Tick => self.notice_silence(),
        }

        self.move_stranded_attempts();
        self.advance_lanes();
        self.start_ready_tasks();
        self.start_installs();
        Ok(std::mem::take(&mut self.decision))
    }

    pub fn epoch(&self) -> Epoch {
        self.stamp.epoch
    }

    /// Any task submitted from now on has a higher `seq`.
    pub fn last_seq(&self) -> u64 {
        self.last_seq
    }

    fn next_seq(&mut self) -> u64 {
        self.last_seq += 1;
        self.last_seq
    }

    fn save(&mut self, change: Change) {
        self.decision.changes.push(change);
    }

    fn record(&mut self, kind: EventKind, name: &Name, detail: impl Into<String>) {
        let name = Some(name.clone());
        self.decision.events.push(Event { time: self.now, kind, task: None, name, detail: detail.into() });
    }

    fn record_for(&mut self, task: TaskId, kind: EventKind, detail: impl Into<String>) {
        let name = self.tasks.get(&task).and_then(|task| task.spec.name.clone());
        self.decision.events.push(Event {
            time: self.now,
            kind,
            task: Some(task),
            name,
            detail: detail.into(),
        });
    }

    /// Sends an order to the node's admitted start.
    fn order(&mut self, node: MemberId, order: Order) {
        if let Some(incarnation) = self.nodes.get(&node).and_then(Node::incarnation) {
            self.order_start(node, incarnation, order);
        }
    }

    fn order_start(&mut self, node: MemberId, incarnation: Incarnation, order: Order) {
        self.stamp.seq += 1;
        self.decision.orders.push((node, ToNode { stamp: self.stamp, incarnation, order }));
    }
}
