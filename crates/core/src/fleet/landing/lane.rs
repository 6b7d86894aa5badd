//! A target, and the tasks that have to do with it just now. All but its branch follows from their states.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::decision::Effect;
use crate::id::TaskId;
use crate::repo::Branch;
use crate::task::{Task, TaskState};

#[derive(Debug)]
pub(in crate::fleet) struct Lane {
    pub(in crate::fleet) branch: Branch,
    queue: BTreeSet<(Timestamp, u64, TaskId)>,
    /// The results that are merged, by their places.
    pub(super) batch: BTreeMap<u32, TaskId>,
    pub(super) is_merging: bool,
    pub(in crate::fleet) is_sending: bool,
    /// The tasks that keep others off their turf.
    pub(in crate::fleet) holders: BTreeSet<TaskId>,
    /// The tasks that wait for upstream to be fetched, and those of them that the fetch under way is for.
    pub(in crate::fleet) syncing: BTreeSet<TaskId>,
    pub(in crate::fleet) fetching_for: Option<BTreeSet<TaskId>>,
    parked: BTreeSet<(u64, TaskId)>,
}

impl Lane {
    pub(in crate::fleet) fn new(branch: Branch) -> Self {
        Self {
            branch,
            queue: BTreeSet::new(),
            batch: BTreeMap::new(),
            is_merging: false,
            is_sending: false,
            holders: BTreeSet::new(),
            syncing: BTreeSet::new(),
            fetching_for: None,
            parked: BTreeSet::new(),
        }
    }

    pub(in crate::fleet) fn insert(&mut self, task: &Task) {
        match task.state {
            TaskState::Queued { .. } => _ = self.queue.insert((task.since, task.seq, task.id)),
            TaskState::Checking { place, .. } => _ = self.batch.insert(place, task.id),
            TaskState::Syncing => _ = self.syncing.insert(task.id),
            TaskState::Blocked { is_parked: true, .. } => _ = self.parked.insert((task.seq, task.id)),
            _ => {}
        }
        if task.holds_turf() {
            self.holders.insert(task.id);
        }
    }

    pub(in crate::fleet) fn remove(&mut self, task: &Task) {
        if let TaskState::Checking { place, .. } = &task.state {
            self.batch.remove(place);
        }
        self.queue.remove(&(task.since, task.seq, task.id));
        self.holders.remove(&task.id);
        self.syncing.remove(&task.id);
        self.parked.remove(&(task.seq, task.id));
    }

    pub(in crate::fleet) fn queued(&self) -> impl Iterator<Item = TaskId> {
        self.queue.iter().map(|(.., id)| *id)
    }

    pub(super) fn parked(&self) -> Vec<TaskId> {
        self.parked.iter().map(|(_, id)| *id).collect()
    }

    pub(super) fn is_busy(&self) -> bool {
        !(self.batch.is_empty() && self.queue.is_empty() && self.syncing.is_empty())
    }

    /// Whether no task has left the batch from under another, whose commit would still have its work.
    pub(super) fn is_batch_whole(&self) -> bool {
        self.batch.last_key_value().is_none_or(|(place, _)| *place as usize + 1 == self.batch.len())
    }

    pub(in crate::fleet) fn promised_move(&self) -> Option<Effect> {
        let intent = self.branch.intent.as_ref()?;
        Some(Effect::Move {
            target: self.branch.target.clone(),
            new: intent.new,
            reads_rules: intent.changes_rules,
        })
    }
}
