//! Which task goes to which worker.
//!
//! Ready tasks are grouped by what they demand of a worker. A group costs one look, however long it is, and
//! never holds up another. One that fits nowhere isn't looked at again until the workers change.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::Bound::{Excluded, Unbounded};

use super::{Fleet, Node};
use crate::attempt::{Attempt, AttemptState, Outcome, Purpose};
use crate::engine::Engine;
use crate::id::{MemberId, TaskId};
use crate::name::Name;
use crate::path::RepoPath;
use crate::repo::Target;
use crate::role::RoleId;
use crate::spec::{Placement, TaskSpec};
use crate::stage::{Cast, Stage};
use crate::task::{Task, TaskState};

/// What an attempt demands of a worker, and of the fleet.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Demand {
    pub(super) purpose: Purpose,
    pub(super) engine: Engine,
    pub(super) fallback: Vec<Engine>,
    pub(super) placement: Placement,
    /// Its role, if that limits how many may run at once.
    pub(super) quota: Option<(RoleId, NonZeroU32)>,
    pub(super) turf: Option<(Target, Vec<RepoPath>)>,
    pub(super) devices: Vec<Name>,
}

impl Demand {
    /// For its check, or else for its next session, whatever that is for.
    pub(super) fn of(task: &Task, purpose: Purpose) -> Self {
        let spec = &task.spec;
        match (purpose, &task.stage) {
            (Purpose::Check, _) => {
                let cast = Cast { engine: Engine::Shell, ..spec.author() };
                Self { purpose, quota: None, ..Self::for_cast(spec, cast) }
            }
            (_, Stage::Work) => {
                let target = task.target.as_ref().filter(|_| !spec.turf.is_empty());
                Self { turf: target.map(|it| (it.clone(), spec.turf.clone())), ..Self::for_work(spec) }
            }
            _ => Self::for_cast(spec, task.cast()),
        }
    }

    pub(super) fn for_work(spec: &TaskSpec) -> Self {
        Self { devices: spec.devices().into(), ..Self::for_cast(spec, spec.author()) }
    }

    pub(super) fn for_cast(spec: &TaskSpec, cast: Cast) -> Self {
        let mut placement = spec.placement.clone();
        placement.needs.extend(cast.role.iter().flat_map(|role| role.needs.clone()));
        placement.needs.sort();
        placement.needs.dedup();
        Self {
            purpose: Purpose::Work,
            quota: cast.role.as_ref().and_then(|role| Some((role.id.clone(), role.parallel?))),
            fallback: cast.engines().skip(1).cloned().collect(),
            engine: cast.engine,
            placement,
            turf: None,
            devices: Vec::new(),
        }
    }

    /// Whether the node could ever take it, online or not, busy or not.
    pub(super) fn suits(&self, node: &Node) -> bool {
        node.profile().is_some_and(|profile| {
            profile.takes_work()
                && profile.engines.contains(&self.engine)
                && self.placement.on.as_ref().is_none_or(|name| *name == node.name)
                && self.placement.needs.iter().all(|need| profile.has(need))
        })
    }
}

/// A node with room, and the engine that it is to run.
pub(super) type Place = (MemberId, Engine);

/// The highest priority goes first, then work that has been started, and then the oldest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Every second refusal sends a task to the back, or it would be its account's only probe.
    setbacks: u32,
    priority: Reverse<i32>,
    is_new: bool,
    seq: u64,
    task: TaskId,
}

impl Rank {
    fn of(task: &Task) -> Self {
        Self {
            setbacks: task.spent.refusals / 2,
            priority: Reverse(task.spec.priority),
            is_new: task.attempts == 0,
            seq: task.seq,
            task: task.id,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct ReadyQueue {
    groups: BTreeMap<Demand, BTreeSet<Rank>>,
    /// The first task of each group that some worker may be able to take.
    hopeful: BTreeSet<Rank>,
}

impl ReadyQueue {
    pub(super) fn insert(&mut self, task: &Task) {
        if task.state == TaskState::Ready {
            let group = self.groups.entry(Demand::of(task, Purpose::Work)).or_default();
            group.first().into_iter().for_each(|first| _ = self.hopeful.remove(first));
            group.insert(Rank::of(task));
            self.hopeful.extend(group.first());
        }
    }

    pub(super) fn remove(&mut self, task: &Task) {
        if task.state != TaskState::Ready {
            return;
        }

        let (demand, rank) = (Demand::of(task, Purpose::Work), Rank::of(task));
        let Some(group) = self.groups.get_mut(&demand) else { return };
        group.remove(&rank);
        if self.hopeful.remove(&rank) {
            self.hopeful.extend(group.first());
        }
        if group.is_empty() {
            self.groups.remove(&demand);
        }
    }

    /// A worker has come, changed or been resumed.
    pub(super) fn reconsider(&mut self) {
        self.hopeful = self.groups.values().filter_map(BTreeSet::first).copied().collect();
    }

    /// Each distinct demand, with its first task and the number that share it.
    pub(super) fn groups(&self) -> impl Iterator<Item = (&Demand, TaskId, usize)> {
        self.groups.iter().filter_map(|(demand, group)| Some((demand, group.first()?.task, group.len())))
    }

    /// How many with the same demand go before this task.
    pub(super) fn ahead_of(&self, task: &Task) -> usize {
        self.groups
            .get(&Demand::of(task, Purpose::Work))
            .map_or(0, |group| group.range(..Rank::of(task)).count())
    }
}

impl Fleet {
    /// One pass will do, since to start a task frees nothing for those before it.
    pub(super) fn start_ready_tasks(&mut self) {
        let (mut has_room, mut passed) = (!self.is_paused() && self.has_free_slot(), Unbounded);
        while has_room && let Some(&rank) = self.ready.hopeful.range((passed, Unbounded)).next() {
            passed = Excluded(rank);
            let Some(task) = self.tasks.get(&rank.task) else { continue };
            let demand = Demand::of(task, Purpose::Work);
            if !self.can_place(&demand) {
                self.ready.hopeful.remove(&rank);
            } else if let Some(place) = self.place_for(task, &demand) {
                self.start_attempt(rank.task, place, Purpose::Work);
                has_room = self.has_free_slot();
            }
        }
    }

    fn has_free_slot(&self) -> bool {
        self.nodes().any(|node| node.is_online() && node.free_slots(Purpose::Work) > 0)
    }

    fn place_for(&self, task: &Task, demand: &Demand) -> Option<Place> {
        let is_held_back = self.is_over_quota(demand)
            || self.occupant(demand).is_some()
            || self.phone_holder(&demand.devices).is_some();
        if is_held_back { None } else { self.free_node(task, demand) }
    }

    /// The best node with room for such an attempt: the one with the task's conversation, or else one with a warm
    /// clone to spare, or else the least busy.
    pub(super) fn free_node(&self, task: &Task, demand: &Demand) -> Option<Place> {
        if self.is_paused() || self.budget_obstacle(&demand.engine).is_some() {
            return None;
        }
        let demand = &self.with_open_account(demand)?;
        let merit = |node: &&Node| {
            let has_conversation = task.session.is_some_and(|session| session.node == node.id);
            let is_warm = task.repo().is_some_and(|repo| node.has_warm_slot(repo));
            Reverse((has_conversation, is_warm, node.free_slots(Purpose::Work)))
        };
        let is_fit = |node: &Node| {
            self.doubt_about(node, task).is_none()
                || self.open_takers(demand).all(|other| self.doubt_about(other, task).is_some())
        };
        let free =
            self.open_takers(demand).filter(|node| node.free_slots(demand.purpose) > 0 && is_fit(node));
        free.min_by_key(merit).map(|node| (node.id, demand.engine.clone()))
    }

    /// The demand itself, unless its engine is paused on every worker that has it. Then it is that for the first of its
    /// fallbacks which isn't.
    pub(super) fn with_open_account<'a>(&self, demand: &'a Demand) -> Option<Cow<'a, Demand>> {
        let others = demand
            .fallback
            .iter()
            .filter(|engine| self.can_place(demand) && self.budget_obstacle(engine).is_none());
        let others = others.map(|engine| Cow::Owned(Demand { engine: engine.clone(), ..demand.clone() }));
        [Cow::Borrowed(demand)]
            .into_iter()
            .chain(others)
            .find(|demand| self.open_takers(demand).next().is_some())
    }

    fn open_takers<'a>(&'a self, demand: &'a Demand) -> impl Iterator<Item = &'a Node> {
        self.takers(demand).filter(|node| self.pause_of(node, &demand.engine).is_none())
    }

    /// Whether some online node could take it, now or when a slot frees.
    pub(super) fn can_place(&self, demand: &Demand) -> bool {
        self.takers(demand).next().is_some()
    }

    /// A draining node takes only the checks that no other could, so that the work which it finishes can land.
    pub(super) fn takers<'a>(&'a self, demand: &Demand) -> impl Iterator<Item = &'a Node> {
        let able = move || {
            self.nodes
                .values()
                .filter(move |node| node.is_online() && node.short_of_disk.is_none() && demand.suits(node))
        };
        let is_last_resort = demand.purpose == Purpose::Check && able().all(|node| self.is_draining(node));
        able().filter(move |node| is_last_resort || !self.is_draining(node))
    }

    /// A session that is being stopped still counts. One that was lost with its machine doesn't.
    pub(super) fn is_over_quota(&self, demand: &Demand) -> bool {
        let Some((role, most)) = &demand.quota else { return false };
        let is_lost = |attempt: &Attempt| match attempt.state {
            AttemptState::Superseded { outcome: Outcome::Lost, .. } => true,
            AttemptState::Superseded { .. } => {
                self.nodes.get(&attempt.node).is_none_or(|it| self.is_overdue(it))
            }
            _ => false,
        };
        let counts = |attempt: &&Attempt| attempt.role.as_ref() == Some(role) && !is_lost(attempt);
        self.attempts.values().filter(counts).count() >= most.get() as usize
    }
}
