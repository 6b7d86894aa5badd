//! Why the core refused an input. A refused input changes nothing.

use crate::engine::Engine;
use crate::id::TaskId;
use crate::member::MemberRole;
use crate::name::{self, Name};
use crate::repo::BranchName;
use crate::task::Status;
use crate::wiki::PageName;
use crate::{Malformed, limits, protocol, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Task,
    Worker,
    Operator,
    Observer,
    Repository,
    Device,
    Engine,
    Role,
    Skill,
    Lens,
    Secret,
    Channel,
    Option,
    Fact,
    Page,
    Proposal,
    Schedule,
    Forge,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("no {kind} is named {name:?}")]
    Unknown { kind: Kind, name: String, closest: Option<String> },
    #[error("another {kind} is already named \"{name}\"")]
    NameTaken { kind: Kind, name: Name },
    #[error("{what} is over the limit of {}", text::size(*limit))]
    TooLarge { what: &'static str, limit: u64 },
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("{0} is empty")]
    Empty(&'static str),
    #[error("{0:?} starts the ids of several tasks")]
    Ambiguous(String),
    /// Any other rejection, and where it arose: in which of a plan's tasks, and under which key.
    #[error("{cause}")]
    InPlan { task: usize, key: &'static str, cause: Box<Self> },
    #[error("a plan has from 1 to {} tasks, and this has {count}", limits::PLAN_TASKS)]
    PlanSize { count: usize },
    #[error("two {what} {name:?}")]
    Duplicate { what: &'static str, name: String },
    /// Each waits for the next, and the last for the first.
    #[error("tasks would wait for each other for ever: {}", circle(.0))]
    Cycle(Vec<String>),
    #[error("the task has already ended")]
    Finished,
    #[error("the task can't be {verb}, as its state is {status}")]
    WrongState { verb: &'static str, status: Status },
    #[error("the {option} of {task} can't change while its state is {status}")]
    UnderWay { task: String, option: &'static str, status: Status },
    #[error("{0} is not one of the task's parents")]
    NotAParent(String),
    #[error("the key of {0} can't change, as it is already on the board")]
    KeyChanged(String),
    #[error("this plan was applied to the repository {0}, and now has none")]
    AppliedElsewhere(Name),
    #[error("the task has a newer result than that")]
    NewerResult,
    #[error("the task has moved on since then, and its state is now {0}")]
    MovedOn(Status),
    #[error("it has the control character {0:?}, behind which something could hide from whoever approves it")]
    Hidden(char),
    #[error("only a person may {0}")]
    NotForGuests(&'static str),
    #[error("that link has been used, or has expired")]
    LinkVoid,
    #[error("the task's thread is full")]
    ThreadFull,
    #[error("this session has ended, or has been told to stop")]
    SessionOver,
    #[error("a session may {0}")]
    NotAllowed(&'static str),
    #[error(
        "this tree of subtasks has reached its bound, and grows no further unless a person approves {held}"
    )]
    TreeFull { held: TaskId },
    #[error("the role \"{0}\" is a script, which only the shell engine can run")]
    ScriptRole(Name),
    #[error(
        "{0} can't be a variable: that takes text, and a name like DEPLOY_TOKEN which isn't one of Fleet's own"
    )]
    NoVariable(String),
    #[error("no agent of the task is running")]
    NoAgent,
    #[error("a session takes up to {} messages", limits::STEERS)]
    SteeredEnough,
    #[error("{0} doesn't say what it costs while it works, so a budget in money alone would not stop it")]
    Unmetered(Engine),
    #[error("{0} can't be held to the role's tools")]
    ToolsUnlimited(Engine),
    #[error("{0} has no upstream to push to")]
    NoUpstream(Name),
    #[error("issues become requests only if the autonomy of {0} is pr")]
    BacklogWithoutPulls(Name),
    #[error("there is nothing to make a pull request of: {0}")]
    NothingToPull(&'static str),
    #[error("a branch needs a repository to be in")]
    BranchWithoutRepo,
    #[error("git can't have a branch {0} beside the branch {1}")]
    BranchClash(BranchName, BranchName),
    #[error("a check needs a repository to run in")]
    CheckWithoutRepo,
    #[error("{0} needs a repository")]
    NeedsRepo(&'static str),
    #[error("neither the task nor its repository has a check that would run the tests")]
    TestsWithoutCheck,
    #[error("a request changes nothing itself, so it takes no {0}")]
    NotForRequests(&'static str),
    #[error("only a person may set {0}")]
    NotForPlanners(&'static str),
    #[error("a planner's plan has from 1 to {} tasks, and this has {count}", limits::PLANNED_TASKS)]
    SketchSize { count: usize },
    #[error("no finding holds the task back")]
    NothingToAllow,
    #[error("the skill \"{0}\" has another hash than that")]
    OtherSkill(Name),
    #[error("there is nothing to install")]
    InstallWithoutArtifact,
    #[error("there is nothing to launch")]
    LaunchWithoutInstall,
    #[error("that is the phone {0}")]
    SamePhone(Name),
    #[error("this session has several phones")]
    WhichPhone,
    #[error("{device} can't be used just now: {trouble}")]
    PhoneAway { device: Name, trouble: String },
    #[error("{0} is offline")]
    NodeAway(Name),
    #[error(
        "the fleet already has another debug key, and phones refuse to update an app that was signed with that"
    )]
    HasDebugKey,
    #[error(
        "this session has published or installed {} files, which is the limit",
        limits::ARTIFACTS_PER_ATTEMPT
    )]
    PublishedEnough,
    #[error("there may be only {limit} {what}")]
    TooMany { what: &'static str, limit: usize },
    #[error("{page} has changed in the same place, and is now at version {version}")]
    PageConflict { page: PageName, version: u32 },
    #[error("{page} exists, at version {version}, and the edit names no version that it began from")]
    PageExists { page: PageName, version: u32 },
    #[error("{page} has no version {version}")]
    NoVersion { page: PageName, version: u32 },
    #[error("{0} has been removed")]
    PageRemoved(PageName),
    #[error("{0} and {1} would be one file on some systems")]
    PageClash(PageName, PageName),
    #[error("a page of shared rules may have {} lines, and this would have {lines}", limits::RULES_LINES)]
    RulesTooLong { lines: usize },
    #[error("only a person may write shared rules, as {0} has or would have")]
    NeedsProposal(PageName),
    #[error("{0} has no shared rules, so it needs no proposal")]
    NeedsNoProposal(PageName),
    #[error("the proposal's thread is full")]
    DiscussionFull,
    #[error("another run of the schedule {schedule} is open, with the task {task}")]
    RunOpen { schedule: Name, task: TaskId },
    #[error("{0} is only the short name of a page")]
    ShortName(PageName, PageName),
    #[error("no time to come fits that cron expression")]
    NeverDue,
    #[error("this fleet did not issue that invitation")]
    InvitationUnknown,
    #[error("that invitation has expired")]
    InvitationExpired,
    #[error("that invitation has already been used")]
    InvitationSpent,
    #[error("that invitation is for the {0} role")]
    InvitationForOtherRole(MemberRole),
    #[error("\"{0}\" is the controller's own machine")]
    RemovingFounder(Name),
    #[error("this machine is already named \"{from}\", so it can't be \"{to}\"")]
    Renaming { from: Name, to: Name },
    #[error(
        "this machine speaks protocol {theirs} and the controller {}; upgrade Fleet on {}",
        protocol::VERSION,
        if *theirs < protocol::VERSION { "this machine" } else { "the controller" }
    )]
    Version { theirs: u32 },
    /// Passes by itself, so the shell waits for the next commit and asks again.
    #[error("a landing is under way")]
    Landing,
    #[error("the branch has commits that the push lacks")]
    Behind,
}

impl Rejection {
    pub fn unknown<'a>(kind: Kind, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Unknown { kind, name: name.into(), closest: name::closest(name, known) }
    }

    /// Refuses a goal or a comment that says nothing, or is over the limit.
    pub fn check_text(what: &'static str, text: &str) -> Result<(), Self> {
        if text.len() as u64 > limits::TEXT_BYTES {
            return Err(Self::TooLarge { what, limit: limits::TEXT_BYTES });
        }
        if text.trim().is_empty() { Err(Self::Empty(what)) } else { Ok(()) }
    }

    /// Refuses what an agent hands in if it is too long to keep whole.
    pub fn check_note(what: &'static str, text: &str) -> Result<(), Self> {
        Self::check_size(what, text, limits::NOTE_BYTES)
    }

    pub fn check_size(what: &'static str, text: &str, limit: usize) -> Result<(), Self> {
        if text.len() > limit { Err(Self::TooLarge { what, limit: limit as u64 }) } else { Ok(()) }
    }

    /// Refuses a planner's text unless all of it can be seen.
    pub fn check_visible(text: &str) -> Result<(), Self> {
        text.lines().flat_map(str::chars).find(|c| text::hides(*c)).map_or(Ok(()), |c| Err(Self::Hidden(c)))
    }

    pub fn check_sketch_size(count: usize) -> Result<(), Self> {
        if (1..=limits::PLANNED_TASKS).contains(&count) { Ok(()) } else { Err(Self::SketchSize { count }) }
    }

    pub fn at(self, task: usize, key: &'static str) -> Self {
        Self::InPlan { task, key, cause: Box::new(self) }
    }

    /// The rejection itself, wherever it arose.
    pub fn cause(&self) -> &Self {
        if let Self::InPlan { cause, .. } = self { cause } else { self }
    }

    /// What to do next.
    pub fn hint(&self) -> String {
        match self {
            Self::Unknown { kind, closest: Some(name), .. } => {
                format!("did you mean {name:?}? {}", listing(*kind))
            }
            Self::Unknown { kind, closest: None, .. } => listing(*kind).into(),
            Self::NameTaken { kind, .. } => format!("choose another name. {}", listing(*kind)),
            Self::TooLarge { .. } => "make it smaller, or commit the bulk to the repository".into(),
            Self::Malformed(_) => "change it, and try again".into(),
            Self::Empty(_) => "write it in quotes, as one argument".into(),
            Self::Ambiguous(_) => "type more of the id".into(),
            Self::InPlan { cause, .. } => cause.hint(),
            Self::PlanSize { count: 0 } | Self::SketchSize { count: 0 } => {
                "start each with a line that says [[task]]".into()
            }
            Self::PlanSize { .. } => "split it; a task can come after one from an earlier plan".into(),
            Self::Duplicate { .. } => "rename one of them".into(),
            Self::Cycle(_) => "drop one of those waits".into(),
            Self::Finished | Self::WrongState { .. } | Self::NothingToAllow => {
                "`fleet why TASK` says what would move it".into()
            }
            Self::UnderWay { status: Status::Review, .. } => "approve or reject it first".into(),
            Self::UnderWay { .. } => "stop it first with `fleet block`".into(),
            Self::NotAParent(_) => "`fleet show TASK` lists them".into(),
            Self::KeyChanged(_) => "put the key back as it was, or cancel the task first".into(),
            Self::AppliedElsewhere(repo) => format!("pass --repo {repo}, or --again to make new tasks"),
            Self::NewerResult => "look at it again with `fleet checkout`".into(),
            Self::MovedOn(_) => "look at it again".into(),
            Self::Hidden(_) => "take it out, or write it as an escape".into(),
            Self::NotForGuests(_) => "ask one to do it".into(),
            Self::LinkVoid => "get a new one with `fleet web`".into(),
            Self::ThreadFull => "commit the bulk to the repository, or start a new task".into(),
            Self::SessionOver => "end your turn".into(),
            Self::NotAllowed(_) => "leave a comment, or ask a person with `block`".into(),
            Self::TreeFull { .. } => "do the rest yourself, or say what is left in your summary".into(),
            Self::ScriptRole(_) => "drop the engine, or name another role".into(),
            Self::NoVariable(_) => "to make it a file in the workspace, add --as PATH".into(),
            Self::NoAgent => "`fleet why TASK` says what it is doing".into(),
            Self::SteeredEnough => {
                "use `fleet comment`, or start a fresh session with `fleet block` and `unblock`".into()
            }
            Self::Unmetered(_) => "add tokens, as in --budget 5usd,2M".into(),
            Self::ToolsUnlimited(_) => "use claude, or drop `tools` from the role".into(),
            Self::NoUpstream(name) => {
                format!("once it is added, name one with `fleet repo set {name} --upstream URL`")
            }
            Self::BacklogWithoutPulls(_) => "add --autonomy pr".into(),
            Self::NothingToPull(_) => "`fleet show TASK` says how far it has come".into(),
            Self::BranchWithoutRepo => "name one with --repo, or drop --branch".into(),
            Self::BranchClash(..) => "choose another name".into(),
            Self::CheckWithoutRepo => "name one with --repo, or drop --check".into(),
            Self::NeedsRepo(_) => "name one with --repo".into(),
            Self::TestsWithoutCheck => "give it a check".into(),
            Self::NotForRequests(_) => "say it in the request, or set it on one of the plan's tasks".into(),
            Self::NotForPlanners(_) => "leave it out".into(),
            Self::SketchSize { .. } => "plan fewer, larger ones, or ask a person with `block`".into(),
            Self::OtherSkill(name) => format!("read it again with `fleet skill show {name}`"),
            Self::LaunchWithoutInstall => "name a phone with --install-on".into(),
            Self::SamePhone(name) => format!("use that name, or first run `fleet device remove {name}`"),
            Self::WhichPhone => "say which, with `device`".into(),
            Self::PhoneAway { .. } => "try again when it is back; an install would wait for it".into(),
            Self::NodeAway(_) => "start Fleet there, or name another machine with --via".into(),
            Self::HasDebugKey => "add --replace if no app that matters was signed with it".into(),
            Self::PublishedEnough => "finish, or hand off to a fresh session".into(),
            Self::InstallWithoutArtifact => "say which file to install, as in --artifact '**/*.apk'".into(),
            Self::InvitationUnknown | Self::InvitationExpired | Self::InvitationSpent => {
                "get a new one with `fleet invite` on the controller".into()
            }
            Self::InvitationForOtherRole(MemberRole::Operator) => "use it with `fleet login`".into(),
            Self::InvitationForOtherRole(_) => {
                "use it with `fleet join`, or get one for `fleet login` with `fleet invite --operator`".into()
            }
            Self::RemovingFounder(_) => {
                "it can't be shut out. To run no agents there, restart it with `fleet up --slots 0`".into()
            }
            Self::Renaming { .. } => "drop --name: tasks and devices refer to a machine by its name".into(),
            Self::Version { .. } => "then start it again; running sessions and their results are kept".into(),
            Self::TooMany { .. } => "drop some first".into(),
            Self::PageConflict { version, .. } | Self::PageExists { version, .. } => {
                format!("make your edit to its current text, and name version {version} with `if-version`")
            }
            Self::NoVersion { .. } => "`fleet wiki log PAGE` lists them".into(),
            Self::PageRemoved(_) => "to bring it back, write it as a new page".into(),
            Self::PageClash(..) => "rename one of them".into(),
            Self::RulesTooLong { .. } => {
                "every brief has all of it, so cut a rule for each that you add".into()
            }
            Self::NeedsProposal(_) => "propose the change, and a person decides".into(),
            Self::NeedsNoProposal(_) => "write the page".into(),
            Self::DiscussionFull => "a person must resolve it now".into(),
            Self::RunOpen { .. } => "wait for that to end, or cancel it".into(),
            Self::ShortName(_, page) => {
                format!("to change that, write its whole name: {page}. A new page takes a whole text")
            }
            Self::NeverDue => "check its day and its month".into(),
            Self::Landing => "try again in a moment".into(),
            Self::Behind => "pull from the `fleet` remote, then push again".into(),
        }
    }
}

fn circle(tasks: &[String]) -> String {
    let (shown, rest) = tasks.split_at(tasks.len().min(8));
    let gap = (!rest.is_empty()).then(|| format!("({} more)", rest.len()));
    shown.iter().chain(&gap).chain(tasks.first()).cloned().collect::<Vec<_>>().join(" after ")
}

fn listing(kind: Kind) -> &'static str {
    match kind {
        Kind::Task => "List tasks with `fleet list --all`.",
        Kind::Worker => "List workers with `fleet worker list`.",
        Kind::Operator => "List operators with `fleet operator list`.",
        Kind::Observer => "List observers with `fleet observer list`.",
        Kind::Repository => "List repositories with `fleet repo list`.",
        Kind::Device => "List devices with `fleet device list`.",
        Kind::Role => "List roles with `fleet role list`.",
        Kind::Skill => "List skills with `fleet skill list`.",
        Kind::Lens => "List lenses with `fleet lens list`.",
        Kind::Secret => "Add it with `fleet secret set`.",
        Kind::Channel => "List channels with `fleet notify list`.",
        Kind::Fact => "List facts with `fleet memory list`. One in another scope takes its id, or `--scope`.",
        Kind::Page => "List pages with `fleet wiki list`.",
        Kind::Proposal => "List the open ones with `fleet wiki proposals`.",
        Kind::Schedule => "List schedules with `fleet schedule list`.",
        Kind::Forge => "List forges with `fleet forge list`.",
        Kind::Option => "`fleet edit --help` lists those that can be cleared.",
        Kind::Engine => "`fleet worker list` shows each machine's engines.",
    }
}
