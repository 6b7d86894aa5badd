//! What the core has saved and let go of, and sometimes needs again.

use crate::attempt::Attempt;
use crate::hash::Digest;
use crate::id::{AttemptId, TaskId};
use crate::memory::{Fact, Scope};
use crate::plan::PlanRecord;
use crate::rejection::Rejection;
use crate::task::{Task, Tree};
use crate::thread::ThreadSize;

/// Answers from the changes of every earlier decision, committed yet or not.
///
/// A shell whose store fails may answer anything, and must then drop the decision and stop.
pub trait Past {
    fn task(&self, id: TaskId) -> Option<Task>;
    /// The task that a person means by an id, the start of one, or a name.
    fn find(&self, typed: &str) -> Result<TaskId, Rejection>;
    fn keyed(&self, key: &str) -> Option<TaskId>;
    fn attempt(&self, id: AttemptId) -> Option<Attempt>;
    fn tree(&self, root: TaskId) -> Option<Tree>;
    /// The latest plan from this source, or else the latest that had this digest.
    fn plan(&self, digest: Digest, source: Option<&str>) -> Option<PlanRecord>;
    fn thread_size(&self, task: TaskId) -> ThreadSize;
    /// The fact that its author called so in this scope, or else that has this id in any.
    fn fact(&self, scope: &Scope, name: &str) -> Option<Fact>;
    fn facts_from(&self, task: TaskId) -> usize;
}
