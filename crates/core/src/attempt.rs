//! One leased run of a task on one worker.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::apk::Apk;
use crate::engine::Engine;
use crate::hash::{CommitId, Digest};
use crate::id::{AttemptId, MemberId, TaskId};
use crate::member::Incarnation;
use crate::name::Name;
use crate::proposal::Proposal;
use crate::repo::Checkout;
use crate::role::RoleId;
use crate::steering::Steer;
use crate::usage::Usage;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub id: AttemptId,
    pub task: TaskId,
    /// Counts a task's attempts from 1, for display only.
    pub number: u32,
    pub purpose: Purpose,
    pub engine: Engine,
    pub role: Option<RoleId>,
    pub node: MemberId,
    pub worker: Name,
    /// The only start of its node that may begin it. Later ones may adopt it.
    pub incarnation: Incarnation,
    pub checkout: Option<Checkout>,
    /// The attempt on the same node whose conversation it carries on.
    pub resumes: Option<AttemptId>,
    /// The last commit of its files that the hub got while it ran.
    pub checkpoint: Option<CommitId>,
    pub usage: Usage,
    /// What people have told it, in order.
    pub steers: Vec<Steer>,
    /// The secrets that its node may fetch for it.
    pub secrets: Vec<Name>,
    pub debug_key: Option<Digest>,
    /// The phones that it may use.
    pub devices: Vec<Name>,
    /// What it has handed in while it ran, the APKs that it last did, and how many files it has sent in all.
    pub published: Vec<Artifact>,
    pub delivered: Vec<Apk>,
    pub publications: usize,
    /// The plan that it has handed in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<Proposal>>,
    /// How many tools it called.
    pub turns: u32,
    pub started: Timestamp,
    pub state: AttemptState,
}

impl Attempt {
    pub fn artifacts(&self) -> &[Artifact] {
        if let AttemptState::Ended { artifacts, .. } = &self.state { artifacts } else { &self.published }
    }

    /// A file takes the place of any of the same name.
    pub(crate) fn publish(&mut self, files: Vec<Artifact>) {
        self.published.retain(|old| files.iter().all(|new| new.name != old.name));
        self.published.extend(files);
    }

    /// Whether it has ended with work that its node handed in.
    pub fn has_handed_in(&self) -> bool {
        matches!(self.state, AttemptState::Ended { work, .. } if work.is_some() && work != self.checkpoint)
    }

    /// What it left, or until its node has handed that in, its last checkpoint.
    pub fn work(&self) -> Option<CommitId> {
        if let AttemptState::Ended { work, .. } = self.state { work } else { self.checkpoint }
    }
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
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    #[default]
    Work,
    Check,
    Review,
    Plan,
}

impl Purpose {
    /// Whose slots and caches it uses.
    pub fn slot(self) -> Self {
        if self == Self::Check { self } else { Self::Work }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptState {
    Current,
    /// Its task has moved on, and its node has yet to confirm that it stopped. It keeps its slot till then.
    Superseded {
        outcome: Outcome,
        detail: String,
    },
    Ended {
        at: Timestamp,
        outcome: Outcome,
        detail: String,
        work: Option<CommitId>,
        artifacts: Vec<Artifact>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Failed,
    Lost,
    Cancelled,
    /// It asked a question, or a person blocked its task.
    Blocked,
    /// It gave up its slot to wait for a subtask.
    Yielded,
    HandedOff,
    /// Its provider refused it, for its quota or its login.
    Refused,
    OverBudget,
}

/// A node's last word on an attempt. It is sent only once the hub has everything that it names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AttemptResult {
    pub ending: Ending,
    /// A commit of all that the session left, if it changed anything.
    pub work: Option<CommitId>,
    pub artifacts: Vec<Artifact>,
    /// Those among them that are for phones.
    pub apks: Vec<Apk>,
    pub usage: Usage,
    pub turns: u32,
}

impl From<Ending> for AttemptResult {
    fn from(ending: Ending) -> Self {
        Self {
            ending,
            work: None,
            artifacts: Vec::new(),
            apks: Vec::new(),
            usage: Usage::default(),
            turns: 0,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    Done {
        summary: Option<String>,
        metadata: Option<String>,
    },
    /// A reviewer's.
    Verdict {
        passes: bool,
        text: String,
    },
    Blocked {
        question: String,
    },
    /// It is to go on once the subtasks that it waits for have ended.
    Yielded,
    /// The engine or the check failed. The first line says how, and any others are evidence.
    Failed {
        reason: String,
    },
    /// The same for a check, where it is known which of its commands failed.
    Unmet {
        command: usize,
        reason: String,
        /// That command could not be started, or was killed.
        is_unrun: bool,
    },
    /// The machine failed it, through no fault of the work.
    Lost {
        reason: String,
    },
    /// A fresh conversation is to carry on from the note, which is Fleet's own if the agent wrote none.
    HandedOff {
        why: String,
        note: String,
    },
    Refused {
        refusal: Refusal,
        reason: String,
    },
    /// It has used its allowance.
    OverBudget,
    /// It was told to stop.
    Stopped,
}

impl Ending {
    /// Whether the task is to go on as though the session had only paused.
    pub fn is_interlude(&self) -> bool {
        !matches!(self, Self::Done { .. } | Self::Verdict { .. }) && !self.is_failure()
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Unmet { .. } | Self::Lost { .. })
    }
}

/// Why a model's provider won't serve an engine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Quota { until: Option<Timestamp> },
    Login,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    /// Its path in the workspace, or for an attachment its file name.
    pub name: String,
    pub digest: Digest,
    pub size: u64,
}

impl Artifact {
    /// The archive of the folder of a task with no repository. No file in that folder has such a path.
    pub const WORKSPACE: &str = "./workspace.tar";

    pub fn is_workspace(&self) -> bool {
        self.name == Self::WORKSPACE
    }

    pub fn is_apk(&self) -> bool {
        self.name.to_ascii_lowercase().ends_with(".apk")
    }
}

/// Where the hub keeps an attempt's work, whatever became of the attempt.
pub fn work_ref(attempt: AttemptId) -> String {
    format!("refs/fleet/attempts/{attempt}")
}

pub fn checkpoint_ref(attempt: AttemptId) -> String {
    format!("refs/fleet/checkpoints/{attempt}")
}
