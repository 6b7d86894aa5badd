//! Which task goes to which worker.
//!
//! Ready tasks are grouped by what they demand of a worker. A group that fits nowhere costs one look, however
//! long it is, and never holds up another.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Fleet, Node};
use crate::attempt::Purpose;
use crate::id::{MemberId, TaskId};
use crate::task::{Engine, Placement, Task, TaskState};

/// What an attempt demands of a worker.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Demand {
    pub(super) engine: Engine,
    pub(super) placement: Placement,
}

impl Demand {
    pub(super) fn of(task: &Task, purpose: Purpose) -> Self {
        let engine = match purpose {
            Purpose::Work => task.spec.engine,
            Purpose::Check => Engine::Shell,
        };
        Self { engine, placement: task.spec.placement.clone() }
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

/// Work that has been started goes before new work, and then the oldest goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_new: bool,
    seq: u64,
    task: TaskId,
}

impl Rank {
    fn of(task: &Task) -> Self {
        Self { is_new: task.attempts == 0, seq: task.seq, task: task.id }
    }
}

#[derive(Debug, Default)]
pub(super) struct ReadyQueue(BTreeMap<Demand, BTreeSet<Rank>>);

impl ReadyQueue {
    pub(super) fn insert(&mut self, task: &Task) {
        if task.state == TaskState::Ready {
            self.0.entry(Demand::of(task, Purpose::Work)).or_default().insert(Rank::of(task));
        }
    }

    pub(super) fn remove(&mut self, task: &Task) {
        let demand = Demand::of(task, Purpose::Work);
        if let Some(group) = self.0.get_mut(&demand)
            && group.remove(&Rank::of(task))
            && group.is_empty()
        {
            self.0.remove(&demand);
        }
    }

    /// Each distinct demand, with its first task and the number that share it.
    pub(super) fn groups(&self) -> impl Iterator<Item = (&Demand, TaskId, usize)> {
        self.0.iter().filter_map(|(demand, group)| Some((demand, group.first()?.task, group.len())))
    }
}

impl Fleet {
    pub(super) fn start_ready_tasks(&mut self) {
        while let Some((task, node)) = self.next_placement() {
            self.start_attempt(task, node, Purpose::Work);
        }
    }

    fn next_placement(&self) -> Option<(TaskId, MemberId)> {
        let placeable = self
            .ready
            .0
            .iter()
            .filter_map(|(demand, group)| Some((group.first()?, self.free_node(demand, Purpose::Work)?)));
        placeable.min().map(|(rank, node)| (rank.task, node))
    }

    /// The online node with the most room for such an attempt.
    pub(super) fn free_node(&self, demand: &Demand, purpose: Purpose) -> Option<MemberId> {
        let free = self.nodes.values().filter(|node| node.is_online() && node.free_slots(purpose) > 0);
        let suitable = free.filter(|node| demand.suits(node));
        suitable.min_by_key(|node| Reverse(node.free_slots(Purpose::Work))).map(|node| node.id)
    }

    /// Whether some online node could take it, now or when a slot frees.
    pub(super) fn can_place(&self, demand: &Demand) -> bool {
        self.nodes.values().any(|node| node.is_online() && demand.suits(node))
    }
}
