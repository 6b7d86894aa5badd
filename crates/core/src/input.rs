//! Everything that can happen to a fleet.

use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::Chore;

use crate::apk::{Apk, Build};
use crate::attempt::Artifact;
use crate::autonomy::{Autonomy, Rebuff};
use crate::delivery::Launch;
use crate::device::Device;
use crate::errand::{Action, Errand};
use crate::event::EventKind;
use crate::forge::Sighting;
use crate::guest::Guest;
use crate::hash::{CommitId, Digest};
use crate::id::{AttemptId, DeliveryId, MemberId, ProposalId, RepoId, TaskId};
use crate::lens::Lens;
use crate::member::{Member, MemberRole};
use crate::memory::{Fact, Scope};
use crate::merge::{CaughtUp, Fetch, Stack, Upstream};
use crate::name::Name;
use crate::plan::{Draft, Plan};
use crate::proposal::Sketch;
use crate::protocol::FromNode;
use crate::protocol::Sweep;
use crate::repo::{Repo, Target};
use crate::role::Role;
use crate::rules::Rules;
use crate::schedule::{Prepared, Run, Schedule};
use crate::skill::Skill;
use crate::spec::{Field, Goal, Options};
use crate::wiki::Proposal;

#[derive(Debug, Clone)]
pub enum Input {
    Submit(Box<Draft>),
    Apply(Plan),
    /// From a session. With `wait`, its task doesn't run again until the subtask has ended.
    Subtask {
        goal: Goal,
        options: Box<Options>,
        after: Vec<TaskId>,
        wait: bool,
    },
    /// From a session that plans.
    Plan(Sketch),
    Edit {
        task: TaskId,
        edit: Box<Edit>,
    },
    /// `words` are what its sender says with it, which may be nothing.
    Command {
        task: TaskId,
        command: Command,
        words: String,
        /// When the task entered the state that its sender was looking at. If it has left that, nothing is done.
        seen: Option<Timestamp>,
    },

    /// In place of any role of the same name.
    AddRole(Arc<Role>),
    RemoveRole {
        name: Name,
    },
    /// In place of any skill of the same name. The blob is there already.
    AddSkill(Skill),
    /// `seen` is the start of its hash.
    TrustSkill {
        name: Name,
        seen: String,
    },
    RemoveSkill {
        name: Name,
    },
    /// Without a blob, the built-in one comes back.
    SetLens {
        lens: Lens,
        text: Option<Digest>,
    },
    /// Only for the record: the core never holds a value.
    Secret {
        name: Name,
        is_set: bool,
    },
    /// Stops or restarts dispatch, to one worker or to all.
    Hold {
        worker: Option<Name>,
        is_held: bool,
        reason: String,
    },

    /// The core sets its author.
    Retain(Box<Fact>),
    /// The words of a command that [corrects](Command::corrects), without any secret.
    Correction {
        task: TaskId,
        words: String,
    },
    /// `fact` is an id, or what its author called it in `scope`.
    Forget {
        fact: String,
        scope: Scope,
    },
    /// The hub already has `tip`.
    WikiMoved {
        tip: CommitId,
        pages: String,
    },
    Propose(Box<Proposal>),
    Discuss {
        proposal: String,
        text: String,
    },
    /// The wiki already has the decision.
    CloseProposal {
        id: ProposalId,
        is_accepted: bool,
    },

    /// In place of any schedule of the same name. Its blobs are there already.
    AddSchedule {
        schedule: Box<Schedule>,
        zone: TimeZone,
        sample: Run,
    },
    RunSchedule(Name),
    RemoveSchedule(Name),
    Prepared(Box<Prepared>),
    Briefing(String),

    Invite {
        secret: Digest,
        role: MemberRole,
        ttl: SignedDuration,
        guest: Option<Guest>,
    },
    /// `rename` lets a taken name give way to a numbered one.
    Enrol {
        secret: Digest,
        member: Member,
        rename: bool,
    },
    /// Admits a member from the controller's own folder, in place of any other of its role.
    Found {
        member: Member,
    },
    RemoveWorker {
        name: Name,
    },
    RemoveOperator {
        name: Name,
    },
    AddObserver {
        id: MemberId,
        name: Name,
    },
    RemoveObserver {
        name: Name,
    },

    OfferLink(Digest),
    SignIn {
        link: Digest,
        browser: Digest,
    },
    /// One browser, or else all.
    SignOut(Option<Digest>),
    /// Only for the record: a channel for notices has secrets, so the core holds none.
    Channel {
        name: Name,
        news: ChannelNews,
    },

    /// The first input of a new epoch, whose state is from a backup.
    Restored {
        taken: Timestamp,
    },
    Chore {
        chore: Chore,
        result: Result<(), String>,
    },
    DropChore(Chore),

    /// The hub already has `tip`.
    AddRepo {
        repo: Repo,
        tip: CommitId,
    },
    SetCheck {
        repo: Name,
        check: Option<String>,
    },
    /// What is unset stays as it is.
    SetAutonomy {
        repo: Name,
        level: Option<Autonomy>,
        upstream: Option<String>,
    },
    SetBacklog {
        repo: Name,
        label: Option<String>,
    },
    /// Only for the record, and to have what failed tried again: the core never holds a token.
    Forge {
        host: Name,
        is_set: bool,
    },
    /// From `fleet pr`. Work that is on no pull request's branch needs a `copy`.
    AskForPull {
        task: TaskId,
        copy: Option<Copied>,
    },
    /// A request that an issue has made.
    TakeIssue {
        draft: Box<Draft>,
        number: u64,
    },
    /// The issue's comment has the last word on this branch.
    IssueTold(Target),
    /// `url` is the upstream that was asked.
    Sighted {
        target: Target,
        url: String,
        sighting: Box<Sighting>,
    },
    ForgeTrouble {
        repo: RepoId,
        trouble: Option<String>,
    },
    /// The hub already has `new`, which descends from `old`. A new branch has no `old`.
    Push {
        target: Target,
        old: Option<CommitId>,
        new: CommitId,
    },

    AddDevice(Device),
    RemoveDevice {
        name: Name,
    },
    Install {
        device: Name,
        builds: Vec<(DeliveryId, Build)>,
        launch: Launch,
    },
    /// From a session. `apks` are those among the files.
    Publish {
        files: Vec<Artifact>,
        apks: Vec<Apk>,
    },
    /// The node answers the caller itself, under `id`.
    Errand {
        id: u64,
        via: Name,
        errand: Errand,
    },
    UseDevice {
        id: u64,
        device: Name,
        action: Action,
    },
    /// The blob is there already.
    DebugKey {
        keystore: Digest,
        replace: bool,
    },

    Message {
        from: MemberId,
        message: FromNode,
    },
    /// The hub already has `commit`.
    Checkpoint {
        attempt: AttemptId,
        commit: CommitId,
    },
    /// Has every online node say what it keeps on disk, and free what it needn't.
    Sweep(Sweep),
    Merged {
        target: Target,
        stack: Stack,
    },
    Fetched {
        fetch: Fetch,
        upstream: Upstream,
    },
    Sent {
        target: Target,
        url: String,
        commit: CommitId,
        result: Result<(), Rebuff>,
    },
    CaughtUp {
        task: TaskId,
        onto: CommitId,
        work: CommitId,
        result: Result<CaughtUp, String>,
    },
    Moved {
        target: Target,
        tip: CommitId,
        /// Those at `tip`, if they were asked for.
        rules: Option<Rules>,
    },
    /// The controller can hear nodes, for the first time or again.
    BusConnected,
    Tick,
    /// A tick with many inputs waiting behind it, any of which may be from a node that seems silent.
    BusyTick,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Comment,
    Say,
    HandOff,
    Block,
    Unblock,
    /// `result` makes sure that it is the one which the person looked at.
    Approve {
        result: Option<AttemptId>,
    },
    Reject,
    /// Overrules a reviewer, or the scan for secrets.
    Allow,

    /// `fresh` sets its work and its conversation aside.
    Retry {
        fresh: bool,
    },
    Cancel,
}

impl Command {
    /// Whether what is said with it sets an agent right.
    pub fn corrects(self) -> bool {
        matches!(self, Self::Reject | Self::Say | Self::Retry { .. })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChannelNews {
    Added,
    Paired,
    Tested,
    Removed,
}

impl From<ChannelNews> for EventKind {
    fn from(news: ChannelNews) -> Self {
        match news {
            ChannelNews::Added => Self::ChannelAdded,
            ChannelNews::Paired => Self::ChannelPaired,
            ChannelNews::Tested => Self::ChannelTested,
            ChannelNews::Removed => Self::ChannelRemoved,
        }
    }
}

/// What is cleared is cleared first.
#[derive(Debug, Clone, Default)]
pub struct Edit {
    pub goal: Option<Goal>,
    pub options: Options,
    pub clear: Vec<Field>,
    pub after: Vec<TaskId>,
    pub not_after: Vec<TaskId>,
}

/// Work that has landed, made again on upstream's trunk. The hub already has `tip`.
#[derive(Debug, Clone)]
pub struct Copied {
    pub tip: CommitId,
    pub tasks: Vec<TaskId>,
}
