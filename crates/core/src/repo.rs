//! Repositories on the hub, and the branches that work lands on.

use std::fmt;
use std::str::FromStr;

use crate::actor::Actor;
use crate::autonomy::{Autonomy, Unsent};
use crate::path::RepoPath;
use crate::pull::{Footing, Pull};
use crate::rejection::Rejection;
use crate::rules::Rules;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Malformed;
use crate::hash::CommitId;
use crate::id::{RepoId, TaskId};
use crate::name::Name;

/// The folder of a repository that Fleet reads its rules from.
pub const RULES: &str = ".fleet";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Repo {
    pub id: RepoId,
    pub name: Name,
    pub trunk: BranchName,
    /// The check that an operator has set.
    pub check: Option<String>,
    /// As trunk has them.
    pub rules: Rules,
    /// The URL that it came from, which submodules and LFS files are found by.
    pub origin: Option<String>,
    /// What is new at its origin is merged into trunk before new work starts.
    pub follows_origin: bool,
    /// Its origin is a remote, and not just the checkout that it was added from.
    pub has_upstream: bool,
    pub autonomy: Autonomy,
    /// The label that makes an issue upstream a request, while its autonomy is `pr`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backlog: Option<String>,
    /// Why its pull requests or its backlog can't be followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forge_trouble: Option<String>,
}

impl Repo {
    pub fn new(id: RepoId, name: Name, trunk: BranchName) -> Self {
        Self {
            id,
            name,
            trunk,
            check: None,
            rules: Rules::default(),
            origin: None,
            follows_origin: false,
            has_upstream: false,
            autonomy: Autonomy::default(),
            backlog: None,
            forge_trouble: None,
        }
    }

    /// The command that every change must pass.
    pub fn check(&self) -> Option<&String> {
        self.check.as_ref().or(self.rules.check.as_ref())
    }

    pub fn upstream(&self) -> Option<&String> {
        self.origin.as_ref().filter(|_| self.has_upstream || self.follows_origin)
    }

    /// Its upstream, if new work is to start from that.
    pub(crate) fn followed(&self) -> Option<&String> {
        self.upstream().filter(|_| self.follows_origin || self.autonomy.sends())
    }

    pub(crate) fn check_autonomy(&self) -> Result<(), Rejection> {
        let is_stranded = self.autonomy.sends() && self.upstream().is_none();
        if is_stranded { Err(Rejection::NoUpstream(self.name.clone())) } else { Ok(()) }
    }

    pub fn open_backlog(&self) -> Option<&String> {
        self.backlog.as_ref().filter(|_| self.autonomy == Autonomy::Pr)
    }

    /// Whether anything of that pull request may leave the fleet.
    pub(crate) fn lets_out(&self, pull: &Pull) -> bool {
        self.autonomy == Autonomy::Pr || pull.is_asked
    }

    pub fn trunk_target(&self) -> Target {
        Target { repo: self.id, branch: self.trunk.clone() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target {
    pub repo: RepoId,
    pub branch: BranchName,
}

/// Where a target stands. The hub's ref follows this record, never the other way round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub target: Target,
    pub tip: CommitId,
    pub intent: Option<Intent>,
    pub breakage: Option<Breakage>,
    /// The highest number that a spec for it has been given, landed or not.
    pub last_spec: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsent: Option<Unsent>,
    /// The last commit that upstream took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<CommitId>,
    /// The last such commit that a person was told upstream no longer has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull: Option<Box<Pull>>,
}

impl Branch {
    pub fn has_ref(&self) -> bool {
        self.pull.as_ref().is_none_or(|pull| pull.footing == Footing::Own)
    }

    /// Whether its forge has a pull request of it, or is to open one now.
    pub fn is_on_forge(&self) -> bool {
        // One that is opened anew waits until upstream is known to have its branch still.
        let is_reopening = |pull: &Pull| pull.ended > 0 && pull.page.is_none() && self.unsent.is_some();
        let is_due = |pull: &Pull| !pull.has_ended() && !is_reopening(pull);
        self.sent.is_some() && self.pull.as_deref().is_some_and(is_due)
    }

    pub(crate) fn is_known_rewritten(&self) -> bool {
        self.sent.is_some() && self.lost == self.sent
    }

    pub(crate) fn new(target: Target, tip: CommitId) -> Self {
        Self {
            target,
            tip,
            intent: None,
            breakage: None,
            last_spec: 0,
            unsent: None,
            sent: None,
            lost: None,
            pull: None,
        }
    }
}

/// A commit of a branch that failed the repository's check by itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Breakage {
    pub commit: CommitId,
    pub check: String,
}

/// A committed promise to move a branch from its tip to `new`. Nothing else may move it until that is done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub new: CommitId,
    /// The tasks that this lands, each with its commit if it changes anything.
    pub landings: Vec<(TaskId, Option<CommitId>)>,
    /// The rules may be others at `new`.
    pub changes_rules: bool,
}

impl Intent {
    /// For a push, an upstream's commits or a new branch.
    pub(crate) fn from_outside(new: CommitId) -> Self {
        Self { new, landings: Vec::new(), changes_rules: true }
    }
}

/// The commit that a target would move to, and the tip that it was made on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    pub onto: CommitId,
    pub commit: CommitId,
    /// It changes [`RULES`], which only a person may approve.
    pub changes_rules: bool,
    /// A commit on the same tip with only its tests, if those have yet to be seen to fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests_only: Option<CommitId>,
}

impl Candidate {
    pub fn unchanged(tip: CommitId) -> Self {
        Self { onto: tip, commit: tip, changes_rules: false, tests_only: None }
    }

    pub fn changes_nothing(self) -> bool {
        self.commit == self.onto
    }
}

/// What a workspace holds when an attempt starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub target: Target,
    pub commit: CommitId,
    pub origin: Option<String>,
    pub setup: Option<Setup>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    pub command: String,
    /// It runs again when one of these changes, besides the usual lock files.
    pub inputs: Vec<RepoPath>,
}

/// A commit that came onto a target: a task's, a person's or upstream's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    pub time: Timestamp,
    pub target: Target,
    pub commit: CommitId,
    pub task: Option<TaskId>,
    pub by: Actor,
}

/// A branch's short name, by git's rules for one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct BranchName(String);

impl BranchName {
    const FLEETS: &str = "fleet/";

    /// One of Fleet's own. It takes only plain words, since a goal may have a secret in it.
    pub(crate) fn for_work(title: &str, mark: TaskId) -> Self {
        let is_plain =
            |word: &&str| (1..=12).contains(&word.len()) && word.bytes().all(|it| it.is_ascii_alphabetic());
        let words = title.split(|c: char| !c.is_alphanumeric()).filter(is_plain).take(4);
        let mark = mark.to_string();
        let slug = words.chain([&mark[2..10]]).collect::<Vec<_>>().join("-");
        Self(format!("{}{}", Self::FLEETS, slug.to_ascii_lowercase()))
    }

    /// One of Fleet's own, for the work of this one.
    pub(crate) fn carried(&self) -> Result<Self, Malformed> {
        format!("{}from/{self}", Self::FLEETS).parse()
    }

    pub(crate) fn is_fleets(&self) -> bool {
        self.0.starts_with(Self::FLEETS)
    }

    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        let is_below =
            |one: &str, other: &str| one.strip_prefix(other).is_some_and(|rest| rest.starts_with('/'));
        is_below(&self.0, &other.0) || is_below(&other.0, &self.0)
    }

    pub fn full_ref(&self) -> String {
        format!("refs/heads/{self}")
    }
}

impl FromStr for BranchName {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
        let is_bad = text.len() > 200
            || text.split('/').any(bad_part)
            || text.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
            || ["..", "@{"].iter().any(|pair| text.contains(pair))
            || matches!(text, "HEAD" | "@")
            || text.starts_with('-')
            || text.ends_with('.');
        if is_bad { Err(Malformed::new(text, "a branch name")) } else { Ok(Self(text.into())) }
    }
}

impl fmt::Display for BranchName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
