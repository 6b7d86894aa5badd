//! What the core asks the hub to merge, and what comes of it.

use std::collections::BTreeSet;

use crate::hash::{CommitId, Digest};
use crate::id::{AttemptId, TaskId};
use crate::path::RepoPath;
use crate::repo::{BranchName, Candidate, Target};
use crate::turf::Turf;

/// A result, to be made into one commit.
#[derive(Debug, Clone, PartialEq)]
pub struct MergeRequest {
    pub task: TaskId,
    pub result: AttemptId,
    pub work: CommitId,
    pub message: String,
    pub turf: Turf,
    /// Where its tests are, if they are to be run by themselves.
    pub tests: Vec<RepoPath>,
    /// The findings that a person has allowed.
    pub allowed: BTreeSet<Digest>,
}

/// What looks like a secret. Neither part gives its value away.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub words: String,
    pub fingerprint: Digest,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Merge {
    /// The commit to land, which is the one that it was made on if the result adds nothing to that.
    Clean(Candidate),
    /// `merged` has the target merged in, with markers in `paths`.
    Conflict {
        paths: Vec<String>,
        merged: CommitId,
    },
    /// The result merges, but would add conflict markers to `paths`.
    Markers {
        paths: Vec<String>,
    },
    /// The result merges, but would change `paths`, which are outside its turf.
    Trespass {
        paths: Vec<String>,
    },
    /// The result merges, but would add secrets.
    Leaky {
        findings: Vec<Finding>,
    },
    /// The result merges, but adds no test.
    Untested,
    /// The result merges, but would break the rules that it changes.
    Unfit {
        reason: String,
    },
    Failed {
        reason: String,
    },
}

/// Results as they are merged, each onto the last. One that it leaves out stays in the queue.
#[derive(Debug, Clone, PartialEq)]
pub struct Stack {
    pub(crate) base: CommitId,
    pub(crate) merges: Vec<(MergeRequest, Merge)>,
    last: Option<Candidate>,
}

impl Stack {
    pub fn on(base: CommitId) -> Self {
        Self { base, merges: Vec::new(), last: None }
    }

    /// What to merge the next result onto, unless no other may join.
    pub fn top(&self) -> Option<CommitId> {
        self.last.map_or(Some(self.base), |last| (!last.changes_rules).then_some(last.commit))
    }

    pub fn add(&mut self, request: MergeRequest, merge: Merge) {
        match merge {
            // A change to the rules is approved by itself, and a conflict may be with work that never lands.
            Merge::Clean(Candidate { changes_rules: true, .. }) | Merge::Conflict { .. }
                if self.last.is_some() =>
            {
                return;
            }
            Merge::Clean(candidate) => self.last = Some(candidate),
            _ => {}
        }
        self.merges.push((request, merge));
    }
}

/// One line of work with another merged in.
#[derive(Debug, Clone, PartialEq)]
pub struct CaughtUp {
    pub commit: CommitId,
    /// The files that have conflict markers for it.
    pub conflicts: Vec<String>,
}

/// One of upstream's branches, to be merged into a target.
#[derive(Debug, Clone, PartialEq)]
pub struct Fetch {
    pub target: Target,
    pub url: String,
    pub branch: BranchName,
    pub onto: CommitId,
    /// The target has no work of its own, and so becomes just what upstream has.
    pub replaces: bool,
    /// What that branch last took from the fleet, and so must still have.
    pub after: Option<CommitId>,
    /// The commits that its waiting tasks need.
    pub needs: BTreeSet<CommitId>,
}

/// What came of fetching a repository's upstream.
#[derive(Debug, Clone, PartialEq)]
pub enum Upstream {
    /// `commit` has both, and is the tip itself if upstream has nothing new. It `lacks` some of what was needed.
    Merged {
        commit: CommitId,
        lacks: BTreeSet<CommitId>,
    },
    /// It takes a person, for this reason.
    Refused(String),
    /// It is at this commit, which lacks what it last took. The hub keeps its own tip under a ref.
    Rewritten(CommitId),
    Unreachable(String),
}
