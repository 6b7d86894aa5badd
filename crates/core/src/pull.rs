//! A branch of Fleet's own that goes upstream as a pull request.

mod description;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::description::{PROGRESS_MARK, Story, progress, revise};
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::limits;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    /// The task that it was made for, or the first of a plan's.
    pub owner: TaskId,
    pub footing: Footing,
    pub phase: Phase,
    pub page: Option<Page>,
    /// The number of the last pull request from this branch that has ended.
    pub ended: u64,
    /// A person has asked for it, so it is followed at any level of autonomy.
    pub is_asked: bool,
    pub issue: Option<Source>,
    /// The latest tasks whose commits it has.
    pub landed: Vec<TaskId>,
    /// Those that landed on its branch too late to be merged.
    pub missed: BTreeSet<TaskId>,
    /// Those that failed or were cancelled, and so keep it a draft.
    pub halted: BTreeSet<TaskId>,
    pub fixes: Vec<TaskId>,
    /// The fixes since a person last renewed its rounds.
    pub rounds: u32,
    /// The remarks that a fix has been given, and the commit whose failed checks one was.
    pub heard: BTreeSet<String>,
    pub blamed: Option<CommitId>,
}

/// What its branch's tip is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Footing {
    /// Nothing to start from, as upstream has yet to be fetched. The hub's trunk may have work that upstream lacks.
    Unknown,
    /// Upstream's trunk. It has no ref yet, and goes when its tasks have ended.
    Upstream,
    Own,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// Its branch has changed or is about to, and the forge has not been seen to have all of it.
    Working,
    /// It waits for the forge's checks.
    Checking {
        since: Timestamp,
    },
    /// The shell is to make it no longer a draft.
    Passed,
    Ready,
    /// No fix is made until a person acts.
    Stuck {
        reason: String,
    },
    Merged {
        commit: Option<CommitId>,
    },
    Closed,
}

/// Where a forge shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub number: u64,
    pub url: String,
}

/// The issue that asked for it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub number: u64,
    /// Its comment says how the work has ended.
    pub is_told: bool,
}

impl Pull {
    pub(crate) fn new(owner: TaskId) -> Self {
        Self {
            owner,
            footing: Footing::Unknown,
            phase: Phase::Working,
            page: None,
            ended: 0,
            is_asked: false,
            issue: None,
            landed: Vec::new(),
            missed: BTreeSet::new(),
            halted: BTreeSet::new(),
            fixes: Vec::new(),
            rounds: 0,
            heard: BTreeSet::new(),
            blamed: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Merged { .. } | Phase::Closed)
    }

    pub(crate) fn is_merged(&self) -> bool {
        matches!(self.phase, Phase::Merged { .. })
    }

    /// What the forge has said of it no longer counts.
    pub(crate) fn stir(&mut self) {
        if !self.has_ended() {
            self.phase = Phase::Working;
        }
    }

    pub(crate) fn retell(&mut self) {
        self.issue.iter_mut().for_each(|issue| issue.is_told = false);
    }

    pub(crate) fn add_landed(&mut self, tasks: impl IntoIterator<Item = TaskId>) {
        self.landed.extend(tasks);
        self.landed.drain(..self.landed.len().saturating_sub(limits::TASKS_DESCRIBED));
    }
}
