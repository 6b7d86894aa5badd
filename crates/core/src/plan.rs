//! Tasks on their way onto the board, singly or as a graph.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::hash::Digest;
use crate::id::TaskId;
use crate::name::Name;
use crate::repo::BranchName;
use crate::spec::TaskSpec;
use crate::trace::Trace;

#[derive(Debug, Clone)]
pub struct Draft {
    pub repo: Option<Name>,
    /// Unset for trunk.
    pub branch: Option<BranchName>,
    pub key: Option<String>,
    /// Its parents as they were typed. In a plan, a name is first looked for among the plan's own tasks.
    pub after: Vec<String>,
    pub spec: TaskSpec,
    pub trace: Option<Trace>,
}

#[derive(Debug, Clone)]
pub struct Plan {
    pub tasks: Vec<(Draft, Fingerprint)>,
    /// Of those fingerprints together. The same plan is known by it under any file name.
    pub digest: Digest,
    /// Its file. A changed plan is known by it.
    pub source: Option<String>,
    /// Submits it anew, even if it has been applied before.
    pub again: bool,
    pub dry_run: bool,
}

/// Digests of a task as it was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub whole: Digest,
    /// Without where, when and how often it may run, its turf and its gate.
    pub substance: Digest,
}

/// The tasks that a plan was last applied as.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanRecord {
    pub digest: Digest,
    pub source: Option<String>,
    /// By repository and name, or for a task with no name by its substance and a count.
    pub tasks: BTreeMap<String, Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub task: TaskId,
    pub repo: Option<Name>,
    pub print: Fingerprint,
}

/// What became of a draft.
#[derive(Debug, Clone, PartialEq)]
pub struct Applied {
    /// After a dry run, that of a new task names nothing.
    pub id: TaskId,
    pub fate: Fate,
    pub after: Vec<TaskId>,
    /// The options in which it was changed.
    pub changes: Vec<&'static str>,
    /// Some of the tasks that it will never run beside, as their turfs overlap.
    pub overlaps: Vec<String>,
    /// What its sender should know, such as why no online worker could take it.
    pub warning: Option<String>,
}

impl Applied {
    pub(crate) fn new(id: TaskId, fate: Fate, after: Vec<TaskId>) -> Self {
        Self { id, fate, after, changes: Vec::new(), overlaps: Vec::new(), warning: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Created,
    /// An unfinished task took on what the plan now says of it.
    Changed,
    /// It was on the board already.
    Unchanged,
    /// The plan no longer has it, and it is unfinished. It is left as it is.
    Dropped,
}
