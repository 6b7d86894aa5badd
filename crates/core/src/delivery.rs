//! One build on its way to one phone.

mod refusal;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::apk::Build;
use crate::hash::CommitId;
use crate::id::{AttemptId, DeliveryId, MemberId, TaskId};
use crate::member::Incarnation;
use crate::name::Name;
use crate::trace::Trace;

/// Once it is installed, this record is its receipt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub id: DeliveryId,
    /// A phone gets its deliveries one at a time in this order, so the newest build wins.
    pub seq: u64,
    pub device: Name,
    /// It is narrowed to the files that the phone needs when it is first sent.
    pub build: Build,
    /// Unset if a person supplied it.
    pub source: Option<Source>,
    pub launch: Launch,
    pub state: DeliveryState,
    pub since: Timestamp,
    /// Since it last got any further.
    pub interruptions: u32,
    /// Why it is no longer wanted, if that came while it was being sent.
    pub withdrawn: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
}

impl Delivery {
    pub fn task(&self) -> Option<TaskId> {
        self.source.map(|source| source.task)
    }

    pub fn attempt(&self) -> Option<AttemptId> {
        self.source.map(|source| source.attempt)
    }

    /// A task waits for the verdict on its build, however old that is.
    pub(crate) fn replaces(&self, other: &Self) -> bool {
        let is_same_app = other.device == self.device && other.build.package() == self.build.package();
        is_same_app && other.seq < self.seq && other.launch != Launch::Check
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub task: TaskId,
    pub attempt: AttemptId,
    /// The attempt's work, or for a build from mid-session the commit that it began at.
    pub commit: Option<CommitId>,
}

/// What follows an install.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Launch {
    #[default]
    Never,
    /// The app is started cold, and watched for a crash.
    Watch,
    /// The same, and its task's result waits for that as for a check.
    Check,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Pending,
    Installing { node: MemberId, incarnation: Incarnation },
    Installed(Installed),
    Superseded { reason: String },
    Failed { reason: String },
}

impl DeliveryState {
    pub fn is_finished(&self) -> bool {
        !matches!(self, Self::Pending | Self::Installing { .. })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installed {
    /// The bytes that its last try sent to the phone.
    pub sent: u64,
    /// Set if the app was to be launched, and that went wrong.
    pub mishap: Option<Mishap>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mishap {
    /// The phone's log of it.
    Crash(String),
    /// Why it is not known to have run, which may be no fault of the app.
    Unstarted(String),
}

/// How far an install has come, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    /// Of the build, whether sent or copied from the installed one.
    pub staged: u64,
    pub sent: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum InstallOutcome {
    Installed(Installed),
    /// The controller no longer wanted it when it was asked.
    Withdrawn,
    /// The phone said no, and would say so again.
    Refused {
        reason: String,
    },
    /// A later try may pass. If it `advanced`, that has less to send.
    Interrupted {
        reason: String,
        advanced: bool,
    },
}
