//! A goal on the board, and how far it has come.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::apk::Apk;
use crate::attempt::{Artifact, Attempt, Purpose};
use crate::delivery::Source;
use crate::engine::Engine;
use crate::hash::{CommitId, Digest};
use crate::id::{AttemptId, MemberId, RepoId, TaskId};
use crate::limits;
use crate::name::Name;
use crate::path::RepoPath;
use crate::proposal::Lead;
use crate::repo::{Candidate, Target};
use crate::spec::TaskSpec;
use crate::stage::{Aspect, Kind, Objection, Stage};
use crate::text::clip;
use crate::trace::Trace;
use crate::usage::Usage;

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
    pub stage: Stage,
    /// When it entered `state`.
    pub since: Timestamp,
    /// How many attempts it has had, of any purpose.
    pub attempts: u32,
    pub spent: Spent,
    /// The work so far, which the next attempt carries on from.
    pub work: Option<CommitId>,
    /// The same for a task with no repository: an archive of its folder, from when it last stopped to wait.
    pub files: Option<Artifact>,
    /// What the next attempt is told about the last one.
    pub feedback: Option<String>,
    /// The note that its last hand-off left.
    pub handoff: Option<String>,
    pub used: Usage,
    pub summary: Option<String>,
    /// JSON that its agent handed in for its children.
    pub metadata: Option<String>,
    /// A submission with the same key returns this task.
    pub key: Option<String>,
    /// Its parents, which must be done before it starts.
    pub after: Vec<TaskId>,
    /// The subtasks that its latest session asked to wait for. They need only end.
    pub awaits: Vec<TaskId>,
    /// Set on a subtask.
    pub origin: Option<Origin>,
    /// It has come to wait for other tasks since `work` was begun, so that lacks what they land.
    pub is_behind: bool,
    /// Upstream has been fetched since it was ready.
    pub has_upstream: bool,
    /// Its latest work attempt, whose node may still have the agent's conversation.
    pub session: Option<Session>,
    /// An attempt that a person stopped. No other starts until that has ended.
    pub stopped: Option<AttemptId>,
    /// It is to start afresh, so whatever `stopped` hands in is set aside too.
    pub(crate) starts_afresh: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    /// Only a request's has anything in it.
    pub lead: Lead,
    pub objection: Option<Objection>,
    /// The fingerprints of what looks like a secret, and may land even so.
    pub allowed: BTreeSet<Digest>,
    /// It has gone back to its planner.
    pub was_split: bool,
}

impl Task {
    /// Its name, or else its id.
    pub fn label(&self) -> String {
        self.spec.name.as_ref().map_or_else(|| self.id.to_string(), Name::to_string)
    }

    /// To people, an agent's review is one of a result's checks.
    pub fn status(&self) -> Status {
        match (self.state.status(), &self.stage) {
            (Status::Ready | Status::Running, Stage::Review { .. }) => Status::Checking,
            (status, _) => status,
        }
    }

    /// Whether it is the one that writes its request's spec.
    pub fn lands_spec(&self) -> bool {
        matches!(&self.spec.kind, Kind::Planned { spec_file, planner: None, .. } if self.spec.turf == [spec_file.clone()])
    }

    pub fn repo(&self) -> Option<RepoId> {
        self.target.as_ref().map(|target| target.repo)
    }

    /// Whether it is done, or will be without a retry.
    pub fn may_yet_be_done(&self) -> bool {
        !matches!(self.state, TaskState::Failed { .. } | TaskState::Cancelled)
    }

    pub fn creator(&self) -> Option<TaskId> {
        self.origin.map(|origin| origin.creator)
    }

    /// That of a task which it makes or plans.
    pub(crate) fn origin_below(&self) -> Origin {
        let (root, depth) = self.origin.map_or((self.id, 1), |origin| (origin.root, origin.depth + 1));
        Origin { creator: self.id, root, depth }
    }

    /// All that it waits for, or has waited for.
    pub fn dependencies(&self) -> impl Iterator<Item = TaskId> {
        self.after.iter().chain(&self.awaits).copied()
    }

    /// The commit that holds its work as it stands: landed, merged for landing, or as it was left.
    pub fn latest_work(&self) -> Option<CommitId> {
        match &self.state {
            TaskState::Done { commit } => *commit,
            TaskState::Checking { candidate, .. } => Some(candidate.commit),
            TaskState::Review { result } => result.passed.as_ref().map(|pass| pass.candidate.commit),
            _ if let Stage::Review { result, .. } = &self.stage => result.merged().or(self.work),
            _ => self.work,
        }
    }

    /// The same, counting what only its attempts have: a checkpoint of one that runs, or what a stopped one left.
    pub fn work_among(&self, attempts: &[Attempt]) -> Option<CommitId> {
        let of = |id: Option<AttemptId>| attempts.iter().find(|attempt| Some(attempt.id) == id)?.work();
        let unadopted = of(self.state.attempt().or(self.stopped));
        unadopted.or(self.latest_work()).or_else(|| {
            attempts.iter().rev().find_map(Attempt::work).filter(|_| self.state.status() != Status::Done)
        })
    }

    /// The attempt that a person stopped has ended, and has left this work.
    pub(crate) fn take_back(&mut self, purpose: Purpose, work: Option<CommitId>, files: &[Artifact]) {
        self.stopped = None;
        match &self.target {
            _ if purpose != Purpose::Work || self.starts_afresh => {}
            Some(_) => self.work = work.or(self.work),
            None => self.files = files.iter().find(|file| file.is_workspace()).cloned().or(self.files.take()),
        }
    }

    /// What it was asked to fix before is still to be fixed.
    pub(crate) fn add_feedback(&mut self, news: &str) {
        let all = self.feedback.take().map_or_else(|| news.into(), |earlier| format!("{news}\n\n{earlier}"));
        self.feedback = Some(clip(&all, 2 * limits::NOTE_BYTES).into_owned());
    }
}

/// Where a subtask stands in its tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub creator: TaskId,
    /// The task that a person submitted.
    pub root: TaskId,
    /// That of the root's own subtasks is 1.
    pub depth: u32,
}

/// How far a tree of subtasks has grown, and may grow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tree {
    pub root: TaskId,
    /// Its subtasks, finished ones included.
    pub size: u32,
    pub most: u32,
    pub deepest: u32,
    /// The subtask that went past a bound. The tree grows no further until a person approves it.
    pub held: Option<TaskId>,
}

impl Tree {
    pub(crate) fn new(root: TaskId) -> Self {
        Self { root, size: 0, most: limits::SUBTASKS, deepest: limits::SUBTASK_DEPTH, held: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub attempt: AttemptId,
    pub node: MemberId,
}

/// How much of each bounded loop a task has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spent {
    pub retries: u32,
    pub fix_rounds: u32,
    pub losses: u32,
    pub rejections: u32,
    pub handoffs: u32,
    pub refusals: u32,
    /// Reviews in a row that gave no verdict.
    pub reviews: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    /// A subtask past its tree's bounds, which waits for a person's approval.
    Held,
    /// It waits for parents or subtasks.
    Todo,
    /// It waits for the attempt that a person stopped to end.
    Stopping,
    /// It waits for its repository's upstream to be fetched.
    Syncing,
    /// Its target is being merged into its work.
    CatchingUp,
    Ready,
    Running {
        attempt: AttemptId,
    },
    /// Its result waits for its build to be launched on its phones.
    OnTrial {
        result: WorkResult,
    },
    /// The hub has its result, which waits for its turn to be merged.
    Queued {
        result: WorkResult,
    },
    /// Its result is merged, and that tree waits for a check or is being checked by `attempt`.
    Checking {
        result: WorkResult,
        candidate: Candidate,
        /// In its batch, from 0.
        place: u32,
        attempt: Option<AttemptId>,
        /// How it failed the repository's check, which is now to be tried on the target alone.
        failure: Option<String>,
    },
    /// Its result has passed its checks, and waits for a person's approval.
    Review {
        result: WorkResult,
    },
    /// `attempt` has planned `tasks`, which wait for a person's approval.
    Proposed {
        attempt: AttemptId,
        tasks: Vec<TaskId>,
        why: String,
    },
    /// The intent to move its target is committed.
    Landing,
    /// `result` is one that was on its way to land when the task was blocked.
    Blocked {
        reason: String,
        result: Option<WorkResult>,
        /// The fault is its target's, so it goes on by itself when that changes.
        is_parked: bool,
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
            Self::Todo => Status::Todo,
            Self::Stopping | Self::Syncing | Self::CatchingUp | Self::Ready => Status::Ready,
            Self::Held | Self::Review { .. } | Self::Proposed { .. } => Status::Review,
            Self::Running { .. } => Status::Running,
            Self::OnTrial { .. } | Self::Queued { .. } | Self::Checking { .. } => Status::Checking,
            Self::Landing => Status::Landing,
            Self::Blocked { .. } => Status::Blocked,
            Self::Done { .. } => Status::Done,
            Self::Failed { .. } => Status::Failed,
            Self::Cancelled => Status::Cancelled,
        }
    }

    /// The result that is on its way to land.
    pub fn result(&self) -> Option<&WorkResult> {
        match self {
            Self::OnTrial { result }
            | Self::Queued { result }
            | Self::Checking { result, .. }
            | Self::Review { result } => Some(result),
            _ => None,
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
    Todo,
    Ready,
    Running,
    Checking,
    Review,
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

    pub fn waits_for_person(self) -> bool {
        matches!(self, Self::Blocked | Self::Review)
    }

    /// Whether the task is in the fleet's hands: waiting neither for a person nor for another task.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Ready | Self::Running | Self::Checking | Self::Landing)
    }
}

/// The work that an attempt handed in as done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkResult {
    pub attempt: AttemptId,
    pub worker: Name,
    /// Set if it was not the task's own.
    pub fallback: Option<Engine>,
    /// Its tree, unless the task has changed nothing.
    pub commit: Option<CommitId>,
    /// Its build, until that has been launched without a crash.
    pub untried: Option<(Source, Vec<Apk>)>,
    pub passed: Option<Pass>,
    /// An approval belongs to the result, so a new result needs a new one.
    pub is_approved: bool,
    /// Set once it has been in a batch that failed.
    pub largest_batch: Option<u32>,
    /// The last review that it has passed.
    pub reviewed: Option<Aspect>,
    /// Its tests have failed without the rest of it.
    pub is_proven: bool,
}

impl WorkResult {
    /// The commit that passed its checks, unless that changes nothing.
    pub fn merged(&self) -> Option<CommitId> {
        Some(self.passed.as_ref()?.candidate).filter(|it| !it.changes_nothing()).map(|it| it.commit)
    }

    pub fn changes_rules(&self) -> bool {
        self.passed.as_ref().is_some_and(|pass| pass.candidate.changes_rules)
    }
}

/// A merged tree that has passed these checks, and so need not pass them again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub candidate: Candidate,
    pub checks: Vec<String>,
    pub turf: Vec<RepoPath>,
}
