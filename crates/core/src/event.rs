//! The record of what happened, for `fleet watch`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::actor::Actor;
use crate::id::TaskId;
use crate::name::Name;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time: Timestamp,
    pub kind: EventKind,
    #[serde(default)]
    pub by: Actor,
    pub task: Option<TaskId>,
    /// The name of the task, worker, repository, role or device that it is about.
    pub name: Option<Name>,
    /// What changed, and why.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    TaskSubmitted,
    TaskEdited,
    TaskCommented,
    TaskWaiting,
    TaskReady,
    TaskChecking,
    TaskInReview,
    TaskApproved,
    TaskRejected,
    PlanProposed,
    TaskSplit,
    ReviewPassed,
    ReviewFailed,
    FindingAllowed,
    TaskLanding,
    TaskRetried,
    TaskHandedOff,
    HandoffAsked,
    AgentSteered,
    TaskSentBack,
    TaskBlocked,
    TaskUnblocked,
    TaskDone,
    TaskFailed,
    TaskCancelled,
    AttemptStarted,
    AttemptSuperseded,
    AttemptEnded,
    QuotaReached,
    LoginFailed,
    AccountResumed,
    BudgetSpent,
    SecretSet,
    SecretRemoved,
    FleetPaused,
    FleetResumed,
    FleetRestored,
    ChoreDone,
    ChoreFailed,
    MemberInvited,
    MemberJoined,
    WorkerOnline,
    WorkerOffline,
    WorkerShortOfDisk,
    WorkerHasDisk,
    WorkerSwept,
    WorkerDraining,
    WorkerResumed,
    WorkerRemoved,
    OperatorRemoved,
    ObserverRemoved,
    BrowserSignedIn,
    BrowserSignedOut,
    ChannelAdded,
    ChannelPaired,
    ChannelTested,
    ChannelRemoved,
    RoleAdded,
    RoleChanged,
    RoleRemoved,
    SkillAdded,
    SkillTrusted,
    SkillRemoved,
    LensChanged,
    RepoAdded,
    RepoChanged,
    BranchMade,
    BranchPushed,
    UpstreamMerged,
    UpstreamUnreachable,
    UpstreamPushed,
    PushFailed,
    DeviceAdded,
    DeviceOnline,
    DeviceOffline,
    DeviceUnauthorised,
    DeviceRemoved,
    InstallQueued,
    InstallStarted,
    InstallDone,
    InstallSuperseded,
    InstallFailed,
    AppCrashed,
    UninstallAsked,
    DebugKeySet,
    ArtifactPublished,
    FactRetained,
    FactForgotten,
    WikiChanged,
    ProposalOpened,
    ProposalCommented,
    ProposalOverdue,
    ProposalAccepted,
    ProposalRejected,
    ScheduleAdded,
    ScheduleWanted,
    ScheduleRan,
    ScheduleFailed,
    ScheduleRemoved,
    BriefingSent,
}

impl EventKind {
    pub fn ends_task(self) -> bool {
        matches!(self, Self::TaskDone | Self::TaskFailed | Self::TaskCancelled)
    }
}
