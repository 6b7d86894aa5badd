//! What the controller and a node say to each other over the bus.
//!
//! The bus may lose, repeat, delay and reorder. Each side numbers its messages and drops any that is not
//! newer than the last one it took, which leaves only loss; and each side repeats what matters until the
//! other has committed it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::apk::Build;
use crate::attempt::{Artifact, AttemptResult, Purpose};
use crate::delivery::{InstallOutcome, Transfer};
use crate::device::{Contact, Device};
use crate::engine::Engine;
use crate::errand::Errand;
use crate::hash::{CommitId, Digest};
use crate::id::{AttemptId, DeliveryId, Epoch, RepoId, TaskId};
use crate::limits;
use crate::member::{Incarnation, Profile};
use crate::name::Name;
use crate::pattern::Pattern;
use crate::rejection::Rejection;
use crate::repo::Checkout;
use crate::role::Role;
use crate::steering::{Bounds, Progress, Steer};
use crate::text::Text;
use crate::trace::Trace;

/// Of these messages and of the API. Raised by any change that an older peer would misread.
pub const VERSION: u32 = 9;

/// What a machine that the controller doesn't know is told.
pub const NO_MEMBER: &str = "this machine has been removed from the fleet";

/// The controller's verdict on the version that a peer states.
pub fn check_version(theirs: u32) -> Result<(), Rejection> {
    if theirs == VERSION { Ok(()) } else { Err(Rejection::Version { theirs }) }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FromNode {
    pub incarnation: Incarnation,
    pub seq: u64,
    pub report: Report,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// Takes the heartbeat's place from every connect until the controller answers [`Order::Welcome`].
    Hello {
        version: u32,
        profile: Box<Profile>,
        holding: Holding,
        /// The last order that this start took, which shows that the hello is no old one.
        heard: Option<Stamp>,
    },
    Heartbeat {
        holding: Holding,
    },
    /// Sent when it changes. Each heartbeat has it too.
    Progress {
        attempt: AttemptId,
        progress: Progress,
    },
    /// The done-event. Repeated until [`Order::Release`].
    Finished {
        attempt: AttemptId,
        result: AttemptResult,
    },
    /// The answer to [`Order::Sweep`]. It is sent once.
    Swept(Swept),
    /// It is sent once.
    Transferring {
        delivery: DeliveryId,
        transfer: Transfer,
    },
    /// Repeated until [`Order::Receipt`].
    Delivered {
        delivery: DeliveryId,
        outcome: InstallOutcome,
    },
}

impl Report {
    /// No node that runs Fleet ever sends one that isn't.
    pub(crate) fn is_within_limits(&self) -> bool {
        match self {
            Self::Hello { holding, .. } | Self::Heartbeat { holding } => {
                holding.attempts.len() <= 4 * limits::SLOTS as usize
            }
            Self::Finished { result, .. } => {
                result.artifacts.len().max(result.apks.len()) <= limits::ARTIFACTS_PER_ATTEMPT
            }
            _ => true,
        }
    }
}

/// All that a node has been given and has not been released from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub attempts: BTreeMap<AttemptId, Phase>,
    pub progress: BTreeMap<AttemptId, Progress>,
    pub deliveries: BTreeSet<DeliveryId>,
    pub devices: Vec<(Device, Contact)>,
    /// The bytes that are free on its disk, if they are too few for it to take work.
    pub short_of_disk: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sweep {
    /// Tells its answers from those of another.
    pub id: u32,
    /// How long a workspace must have been idle, if not as long as the node's owner has set.
    pub idle_for: Option<SignedDuration>,
    pub dry_run: bool,
}

/// In bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Swept {
    pub id: u32,
    pub used: u64,
    pub freed: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    /// Its session is over, and its result is on the node's disk.
    Uploading,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToNode {
    pub stamp: Stamp,
    /// Any other start of the node ignores it.
    pub incarnation: Incarnation,
    pub order: Order,
}

/// An order's place among all that a controller has sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub epoch: Epoch,
    /// Counts the controller's starts.
    pub term: u64,
    pub seq: u64,
}

impl Stamp {
    /// Of two in one epoch.
    pub fn follows(self, earlier: Self) -> bool {
        (self.term, self.seq) > (earlier.term, earlier.seq)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Welcome,
    /// The controller doesn't know this start of the node, and wants a hello.
    Identify,
    /// This start of the node won't be admitted, and must end.
    Refuse {
        reason: String,
    },
    /// The node is no member, though the bus still lets it in. It must end, and so must its sessions.
    Dismiss,
    Start(Box<Assignment>),
    Stop {
        attempt: AttemptId,
    },
    /// Repeated until the attempt's [`Progress`] counts it. `place` counts from 0.
    Steer {
        attempt: AttemptId,
        place: usize,
        steer: Steer,
    },
    /// The attempt's result is committed, so the node may delete it.
    Release {
        attempt: AttemptId,
    },
    /// All the phones that the node reaches.
    Watch {
        devices: Vec<Device>,
    },
    /// A hint that work will likely start from this commit. It is sent once.
    Prefetch {
        repo: RepoId,
        commit: CommitId,
    },
    Sweep(Sweep),
    Install(Install),
    /// It is sent once, and answered off the bus.
    Errand {
        id: u64,
        errand: Errand,
    },
    /// The delivery's outcome is committed.
    Receipt {
        delivery: DeliveryId,
    },
}

impl Order {
    /// The trace that it is part of, if it is of a kind that can be.
    pub fn trace(&mut self) -> Option<&mut Option<Trace>> {
        match self {
            Self::Start(assignment) => Some(&mut assignment.trace),
            Self::Install(install) => Some(&mut install.trace),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub attempt: AttemptId,
    pub number: u32,
    pub task: TaskId,
    pub worker: Name,
    pub checkout: Option<Checkout>,
    pub timeout: SignedDuration,
    pub secrets: Vec<Name>,
    /// The blob of the keystore for debug builds.
    pub debug_key: Option<Digest>,
    pub job: Job,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Work(Box<Work>),
    Check { commands: Vec<String> },
}

impl Job {
    pub fn engine(&self) -> &Engine {
        match self {
            Self::Work(work) => &work.engine,
            Self::Check { .. } => &Engine::Shell,
        }
    }

    pub fn purpose(&self) -> Purpose {
        match self {
            Self::Work(work) => work.purpose,
            Self::Check { .. } => Purpose::Check,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Nothing is kept of the files of one that reviews or plans.
    pub purpose: Purpose,
    pub engine: Engine,
    pub model: Option<String>,
    pub goal: Text,
    pub role: Option<Arc<Role>>,
    pub artifacts: Vec<Pattern>,
    pub attachments: Vec<Artifact>,
    /// What the folder of a task with no repository starts with.
    pub files: Option<Artifact>,
    /// The attempt whose conversation to carry on, if the node still has it.
    pub resumes: Option<AttemptId>,
    pub bounds: Bounds,
    /// Its APKs go to a phone.
    pub delivers: bool,
    /// The commit of the wiki that it can read while the controller is away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wiki: Option<CommitId>,
}

impl Work {
    /// The phones that it may use.
    pub fn devices(&self) -> &[Name] {
        self.role.as_ref().filter(|_| self.purpose == Purpose::Work).map_or(&[], |role| &role.devices)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Install {
    pub delivery: DeliveryId,
    pub device: Device,
    pub build: Build,
    pub launches: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
}
