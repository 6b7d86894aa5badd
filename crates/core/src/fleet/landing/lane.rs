//! A target, and the tasks that have to do with it just now. All but its branch follows from their states.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::decision::Effect;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::pull::Footing;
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
    /// Upstream has something new for it.
    pub(in crate::fleet) is_stale: bool,
    /// When to try again, and why.
    pub(in crate::fleet) failed_fetch: Option<(Timestamp, String)>,
    parked: BTreeSet<(u64, TaskId)>,
    /// Every unfinished task, if the branch is a pull request's.
    pub(in crate::fleet) open: BTreeSet<TaskId>,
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
            is_stale: false,
            failed_fetch: None,
            parked: BTreeSet::new(),
            open: BTreeSet::new(),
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
        if self.branch.pull.is_some() {
            self.open.insert(task.id);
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
        self.open.remove(&task.id);
        self.syncing.remove(&task.id);
        self.parked.remove(&(task.seq, task.id));
    }

    pub(in crate::fleet) fn queued(&self) -> impl Iterator<Item = TaskId> {
        self.queue.iter().map(|(.., id)| *id)
    }

    pub(in crate::fleet) fn parked(&self) -> Vec<TaskId> {
        self.parked.iter().map(|(_, id)| *id).collect()
    }

    pub(super) fn is_busy(&self) -> bool {
        self.is_stale || !(self.batch.is_empty() && self.queue.is_empty() && self.syncing.is_empty())
    }

    /// Whether it was for a pull request that nothing has come of.
    pub(super) fn is_spent(&self) -> bool {
        let is_idle = self.open.is_empty() && self.branch.intent.is_none() && self.fetching_for.is_none();
        is_idle
            && self
                .branch
                .pull
                .as_ref()
                .is_some_and(|pull| pull.footing != Footing::Own && pull.issue.is_none())
    }

    pub(in crate::fleet) fn can_fetch(&self, now: Timestamp) -> bool {
        let is_due = self.failed_fetch.as_ref().is_none_or(|(again, _)| *again <= now);
        is_due && self.fetching_for.is_none() && self.branch.intent.is_none()
    }

    /// Whether upstream has taken all of it.
    pub(in crate::fleet) fn is_sent(&self) -> bool {
        let Branch { intent, unsent, sent, tip, .. } = &self.branch;
        intent.is_none() && unsent.is_none() && *sent == Some(*tip)
    }

    /// Whether upstream's branch is at another commit, though it has taken all of this one.
    pub(in crate::fleet) fn differs_from(&self, head: CommitId) -> bool {
        self.is_sent() && head != self.branch.tip
    }

    pub(in crate::fleet) fn try_again(&mut self, now: Timestamp) {
        self.failed_fetch.iter_mut().for_each(|(again, _)| *again = now);
        self.branch.unsent.iter_mut().for_each(|unsent| unsent.not_before = now);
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
