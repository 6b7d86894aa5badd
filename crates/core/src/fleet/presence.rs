//! Which nodes are there, and bringing what each holds into line with what it should hold.
//!
//! Silence is not death: a silent node gets no new work, but keeps what it has until that has waited
//! `reassign_after` and another node can take it, or it is a check that other results wait behind.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::Fleet;
use super::schedule::Demand;
use super::setbacks::Setbacks;
use crate::actor::Actor;
use crate::attempt::{AttemptState, Ending, Outcome, Purpose};
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::{AttemptId, DeliveryId, MemberId, RepoId};
use crate::limits;
use crate::member::{Incarnation, Member, Profile, Registration};
use crate::name::Name;
use crate::past::Past;
use crate::protocol::{FromNode, Holding, Order, Phase, Report, Stamp, Swept, check_version};
use crate::rejection::{Kind, Rejection};
use crate::steering::Progress;
use crate::task::TaskState;

/// Inputs come every tick, so a longer gap means that the controller slept or its clock jumped.
const LONGEST_GAP: SignedDuration = SignedDuration::from_secs(3);

#[derive(Debug)]
pub struct Node {
    pub id: MemberId,
    pub name: Name,
    /// When it last spoke, if it has since the controller started.
    pub heard: Option<Timestamp>,
    /// Its answer to the last sweep.
    pub swept: Option<Swept>,
    pub(super) short_of_disk: Option<u64>,
    pub(super) registration: Option<Registration>,
    pub(super) leases: BTreeMap<AttemptId, Purpose>,
    pub(super) progress: BTreeMap<AttemptId, Progress>,
    pub(super) uploading: BTreeSet<AttemptId>,
    /// The deliveries that it last said it holds.
    pub(super) deliveries: BTreeSet<DeliveryId>,
    /// What it was last told to fetch ahead of need.
    pub(super) prefetch: Option<(RepoId, CommitId)>,
    pub(super) setbacks: Setbacks,
    online: bool,
    last_report: u64,
    /// How many orders had been sent when it last spoke.
    last_order: u64,
}

impl Node {
    pub(super) fn new(member: &Member) -> Self {
        Self {
            id: member.id,
            name: member.name.clone(),
            heard: None,
            swept: None,
            short_of_disk: None,
            registration: None,
            leases: BTreeMap::new(),
            progress: BTreeMap::new(),
            uploading: BTreeSet::new(),
            deliveries: BTreeSet::new(),
            prefetch: None,
            setbacks: Setbacks::default(),
            online: false,
            last_report: 0,
            last_order: 0,
        }
    }

    pub fn is_online(&self) -> bool {
        self.online
    }

    pub fn profile(&self) -> Option<&Profile> {
        self.registration.as_ref().map(|registration| &registration.profile)
    }

    pub fn attempts(&self) -> impl Iterator<Item = AttemptId> {
        self.leases.keys().copied()
    }

    pub(super) fn incarnation(&self) -> Option<Incarnation> {
        self.registration.as_ref().map(|registration| registration.incarnation)
    }

    pub(super) fn free_slots(&self, purpose: Purpose) -> usize {
        let slots = match purpose {
            Purpose::Check => 1,
            _ => self.profile().map_or(0, |profile| profile.slots as usize),
        };
        slots.saturating_sub(self.busy_slots(purpose))
    }

    pub fn busy_slots(&self, purpose: Purpose) -> usize {
        self.leases.values().filter(|held| held.slot() == purpose.slot()).count()
    }

    /// A node fills its slots from the first, so the ones that have worked on a repository are the first few.
    pub(super) fn has_warm_slot(&self, repo: RepoId) -> bool {
        let warm = self.registration.as_ref().and_then(|registration| registration.warm.get(&repo));
        warm.is_some_and(|warm| self.busy_slots(Purpose::Work) < *warm)
    }
}

impl Fleet {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values()
    }

    pub(super) fn node_named(&self, name: &Name) -> Result<&Node, Rejection> {
        let known = self.nodes().map(|node| node.name.as_str());
        let found = self.nodes().find(|node| node.name == *name);
        found.ok_or_else(|| Rejection::unknown(Kind::Worker, name.as_str(), known))
    }

    /// The node has just been given work on the repository.
    pub(super) fn note_warm_slot(&mut self, id: MemberId, repo: RepoId) {
        let Some(node) = self.nodes.get_mut(&id) else { return };
        let busy = node.busy_slots(Purpose::Work);
        if let Some(registration) = node.registration.as_mut().filter(|it| it.warm.get(&repo) < Some(&busy)) {
            registration.warm.insert(repo, busy);
            self.decision.changes.push(Change::Registration(registration.clone()));
        }
    }

    pub(super) fn advance_clock(&mut self, now: Timestamp) {
        if now.duration_since(self.now).abs() > LONGEST_GAP {
            self.listening_since = now;
            self.nodes.values_mut().for_each(|node| node.heard = node.heard.map(|heard| heard.min(now)));
        }
        self.now = now;
    }

    fn silence(&self, node: &Node) -> SignedDuration {
        self.now
            .duration_since(node.heard.map_or(self.listening_since, |heard| heard.max(self.listening_since)))
    }

    pub(super) fn notice_silence(&mut self) {
        let is_gone = |node: &&Node| node.online && self.silence(node) >= limits::OFFLINE_AFTER;
        for id in self.nodes().filter(is_gone).map(|node| node.id).collect::<Vec<_>>() {
            self.set_online(id, false);
        }
    }

    fn set_online(&mut self, id: MemberId, online: bool) {
        let Some(node) = self.nodes.get_mut(&id).filter(|node| node.online != online) else { return };
        node.online = online;
        self.ready.reconsider();
        let name = node.name.clone();
        self.record(if online { EventKind::WorkerOnline } else { EventKind::WorkerOffline }, &name, "");
    }

    /// Whether it has been silent for so long that nothing need wait for it.
    pub(super) fn is_overdue(&self, node: &Node) -> bool {
        // After a start no node is online yet, and each needs time for a heartbeat.
        let patience = self.settings.reassign_after.max(limits::OFFLINE_AFTER);
        !node.online && self.silence(node) >= patience
    }

    pub(super) fn move_stranded_attempts(&mut self) {
        let overdue = self.nodes().filter(|node| self.is_overdue(node));
        let stranded: Vec<_> = overdue.flat_map(Node::attempts).collect();

        stranded.into_iter().for_each(|attempt| self.give_up_on(attempt));
    }

    fn give_up_on(&mut self, id: AttemptId) {
        let Some(attempt) = self.attempts.get(&id) else { return };
        let Some(task) = self.tasks.get(&attempt.task) else { return };
        if task.state == TaskState::Stopping && task.stopped == Some(id) {
            if self.free_node(task, &Demand::of(task, Purpose::Work)).is_some() {
                let (task, detail) = (task.id, format!("{} went silent", attempt.worker));
                let (purpose, checkpoint) = (attempt.purpose, attempt.checkpoint);
                self.supersede(id, Outcome::Lost, &detail);
                self.release(task, |task| task.take_back(purpose, checkpoint, &[]));
            }
            return;
        }

        let taker = self.free_node(task, &Demand::of(task, attempt.purpose));
        if attempt.state != AttemptState::Current || (taker.is_none() && !self.holds_up_others(task)) {
            return;
        }
        let (task, purpose, reason) = (task.id, attempt.purpose, format!("{} went silent", attempt.worker));
        let checkpoint = attempt.checkpoint;
        self.tasks.entry(task).and_modify(|task| task.work = checkpoint.or(task.work));
        self.supersede(id, Outcome::Lost, &reason);
        self.recover(task, &reason);
        let state = self.tasks.get(&task).map(|task| &task.state);
        if let (Some(taker), Some(TaskState::Ready | TaskState::Checking { .. })) = (taker, state) {
            self.start_attempt(task, taker, purpose);
        }
    }

    pub(super) fn receive(&mut self, from: MemberId, message: FromNode, past: &dyn Past) {
        let FromNode { incarnation, seq, report } = message;
        if !report.is_within_limits() {
            return;
        }
        if let Err(answer) = self.admit_start(from, incarnation, &report) {
            return self.order_start(from, incarnation, *answer);
        }
        let Some(node) = self.nodes.get_mut(&from).filter(|node| seq > node.last_report) else { return };
        (node.last_report, node.last_order) = (seq, self.stamp.seq);
        node.heard = Some(self.now);
        self.actor = Actor::Worker(node.name.clone());
        self.set_online(from, true);

        match report {
            Report::Hello { holding, .. } => {
                self.order(from, Order::Welcome);
                self.reconcile(from, incarnation, holding, past);
            }
            Report::Heartbeat { holding } => self.reconcile(from, incarnation, holding, past),
            Report::Progress { attempt, progress } => self.note_progress(from, attempt, progress),
            Report::Finished { attempt, result } => self.finished(from, attempt, result, past),
            Report::Swept(swept) => self.swept(from, swept),
            Report::Transferring { delivery, transfer } => self.note_transfer(from, delivery, transfer),
            Report::Delivered { delivery, outcome } => self.delivered(from, delivery, outcome),
        }
    }

    /// Lets one start of a node speak at a time. A later start displaces an earlier one at once; any other
    /// (a copied or restored folder) must wait until the admitted one has gone silent, and then answer an order, which
    /// a late hello from a dead start can't.
    fn admit_start(
        &mut self,
        id: MemberId,
        incarnation: Incarnation,
        report: &Report,
    ) -> Result<(), Box<Order>> {
        let refuse = |reason: &str| Err(Box::new(Order::Refuse { reason: reason.into() }));
        let Some(node) = self.nodes.get(&id) else { return Err(Box::new(Order::Dismiss)) };
        if let Report::Hello { version, .. } = report
            && let Err(mismatch) = check_version(*version)
        {
            return refuse(&mismatch.to_string());
        }

        if matches!(report, Report::Hello { profile, .. } if profile.slots > limits::SLOTS) {
            return refuse(&format!("it has more than {} slots", limits::SLOTS));
        }

        // What it has handed in may have gone to the controller that this one was restored in place of.
        if matches!(report, Report::Hello { heard: Some(order), .. } if order.epoch != self.stamp.epoch) {
            return Err(Box::new(Order::Identify));
        }
        if node.incarnation() == Some(incarnation) {
            return Ok(());
        }
        let is_later = node.incarnation().is_none_or(|admitted| admitted.number < incarnation.number);
        if !is_later && self.silence(node) < limits::OFFLINE_AFTER {
            return refuse("another process is running with its identity");
        }

        let is_recent = |it: Stamp| {
            it.epoch == self.stamp.epoch && it.term == self.stamp.term && it.seq > node.last_order
        };
        let profile = match report {
            Report::Hello { profile, heard, .. } if is_later || heard.is_some_and(is_recent) => profile,
            _ => return Err(Box::new(Order::Identify)),
        };
        let warm = node.registration.as_ref().map_or_default(|earlier| earlier.warm.clone());
        let registration = Registration { node: id, incarnation, profile: (**profile).clone(), warm };
        self.save(Change::Registration(registration.clone()));
        self.ready.reconsider();
        if let Some(node) = self.nodes.get_mut(&id) {
            node.registration = Some(registration);
            (node.last_report, node.setbacks) = (0, Setbacks::default());
        }
        Ok(())
    }

    fn reconcile(&mut self, id: MemberId, incarnation: Incarnation, holding: Holding, past: &dyn Past) {
        let Some(node) = self.nodes.get_mut(&id) else { return };
        let uploading = holding.attempts.iter().filter(|(_, phase)| **phase == Phase::Uploading);
        node.uploading = uploading.map(|(attempt, _)| *attempt).collect();
        node.deliveries.clone_from(&holding.deliveries);

        let mut concerned: BTreeSet<_> = node.attempts().collect();
        concerned.extend(holding.attempts.keys());
        for (attempt, progress) in &holding.progress {
            self.note_progress(id, *attempt, progress.clone());
        }
        for attempt in concerned {
            self.reconcile_attempt(id, incarnation, attempt, holding.attempts.get(&attempt).copied(), past);
        }
        self.note_disk(id, holding.short_of_disk);
        self.reconcile_installs(id, incarnation, &holding.deliveries);
        self.reconcile_phones(id, &holding.devices);
    }

    fn reconcile_attempt(
        &mut self,
        node: MemberId,
        start: Incarnation,
        id: AttemptId,
        held: Option<Phase>,
        past: &dyn Past,
    ) {
        let leased = self.attempts.get(&id).filter(|attempt| attempt.node == node);
        let is_wanted = leased.is_some_and(|attempt| attempt.state == AttemptState::Current);

        match (leased, held) {
            // An earlier start may have begun it, so it is never sent again.
            (Some(attempt), None) if attempt.incarnation != start => {
                let reason = format!("{} restarted without it", attempt.worker);
                self.end_attempt(id, Ending::Lost { reason }.into(), past);
            }
            (_, None) if is_wanted => self.send_assignment(id),
            (_, None | Some(Phase::Running)) if !is_wanted => self.order(node, Order::Stop { attempt: id }),
            (_, Some(Phase::Running)) => self.send_steers(id),
            _ => {}
        }
    }
}
