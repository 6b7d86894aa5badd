//! A goal on the board, and how far it has come.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::hash::CommitId;
use crate::id::{AttemptId, TaskId};
use crate::name::Name;
use crate::pattern::Pattern;
use crate::rejection::{Kind, Rejection};
use crate::repo::{Candidate, Target};
use crate::text::Text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    /// Its place in the order of submission.
    pub seq: u64,
    pub submitted: Timestamp,
    pub spec: TaskSpec,
    /// Where its work lands. A task without a repository has none.
    pub target: Option<Target>,
    pub state: TaskState,
    /// When it entered `state`.
    pub since: Timestamp,
    /// How many attempts it has had, of any purpose.
    pub attempts: u32,
    pub spent: Spent,
    /// The work so far, which the next attempt carries on from.
    pub work: Option<CommitId>,
    /// What the next attempt is told about the last one.
    pub feedback: Option<String>,
    /// What a person has said when unblocking it, newest first. Every later attempt is told.
    pub advice: Option<String>,
    pub summary: Option<String>,
}

/// What was asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskSpec {
    pub name: Option<Name>,
    /// The goal's first line.
    pub title: String,
    pub goal: Text,
    pub engine: Engine,
    pub model: Option<String>,
    pub placement: Placement,
    pub check: Option<String>,
    pub artifacts: Vec<Pattern>,
    pub install_on: Vec<Name>,
    pub timeout: SignedDuration,
    pub retries: u32,
    pub fix_rounds: u32,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Engine {
    /// The goal is a `sh` script, and exit 0 means done.
    Shell,
    #[default]
    Claude,
}

impl Engine {
    /// The goal as this engine needs it. `sh` can't run a script that was saved with Windows' line ends, which
    /// shows in its first line. In any other script a carriage return is data.
    pub fn readable(self, goal: String) -> String {
        let is_from_windows = goal.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        if self == Self::Shell && is_from_windows { goal.replace("\r\n", "\n") } else { goal }
    }

    pub fn named(name: &str) -> Result<Self, Rejection> {
        let known = <Self as strum::VariantNames>::VARIANTS.iter().copied();
        name.parse().map_err(|_| Rejection::unknown(Kind::Engine, name, known))
    }
}

/// Which workers may run a task and its checks.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Placement {
    pub on: Option<Name>,
    /// Labels that the worker must have, each `KEY` or `KEY=VALUE`.
    pub needs: Vec<String>,
}

/// How much of each bounded loop a task has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spent {
    pub retries: u32,
    pub fix_rounds: u32,
    pub losses: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Ready,
    Running {
        attempt: AttemptId,
    },
    /// The hub has its result, which waits for its turn to be merged.
    Queued {
        result: WorkResult,
    },
    /// Its result is merged, and that tree waits for a check or is being checked by `attempt`.
    Checking {
        result: WorkResult,
        candidate: Candidate,
        attempt: Option<AttemptId>,
    },
    /// The intent to move its target is committed.
    Landing,
    Blocked {
        reason: String,
    },
    /// `commit` is the one that landed, if the task changed anything.
    Done {
        commit: Option<CommitId>,
    },
    Failed {
        reason: String,
    },
    Cancelled,
}

impl TaskState {
    pub fn status(&self) -> Status {
        match self {
            Self::Ready => Status::Ready,
            Self::Running { .. } => Status::Running,
            Self::Queued { .. } | Self::Checking { .. } => Status::Checking,
            Self::Landing => Status::Landing,
            Self::Blocked { .. } => Status::Blocked,
            Self::Done { .. } => Status::Done,
            Self::Failed { .. } => Status::Failed,
            Self::Cancelled => Status::Cancelled,
        }
    }

    /// The task's one current attempt.
    pub fn attempt(&self) -> Option<AttemptId> {
        match self {
            Self::Running { attempt } => Some(*attempt),
            Self::Checking { attempt, .. } => *attempt,
            _ => None,
        }
    }
}

/// A state as people see it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Ready,
    Running,
    Checking,
    Landing,
    Blocked,
    Done,
    Failed,
    Cancelled,
}

impl Status {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }

    /// Whether the task can move on without a person.
    pub fn is_moving(self) -> bool {
        !self.is_finished() && self != Self::Blocked
    }
}

/// The work that an attempt handed in as done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkResult {
    pub attempt: AttemptId,
    pub worker: Name,
    /// Its tree, unless the task has changed nothing.
    pub commit: Option<CommitId>,
}
