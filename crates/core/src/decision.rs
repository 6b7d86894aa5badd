//! What the core asks of its shell. Changes and events are committed first; only then does the rest happen.

use std::sync::Arc;

use crate::Controls;
use crate::attempt::Attempt;
use crate::delivery::Delivery;
use crate::device::DeviceRecord;
use crate::event::Event;
use crate::hash::{CommitId, Digest};
use crate::id::{FactId, MemberId, ProposalId, TaskId};
use crate::member::{Invitation, Member, Registration};
use crate::memory::Fact;
use crate::merge::{Fetch, MergeRequest};
use crate::name::Name;
use crate::plan::{Applied, PlanRecord};
use crate::protocol::ToNode;
use crate::repo::{Branch, Landed, Repo, Target};
use crate::role::Role;
use crate::schedule::Schedule;
use crate::skill::Skill;
use crate::task::{Task, Tree};
use crate::thread::Message;
use crate::usage::Expense;
use crate::wiki::Proposal;

#[derive(Debug, Default)]
pub struct Decision {
    pub changes: Vec<Change>,
    pub events: Vec<Event>,
    pub orders: Vec<(MemberId, ToNode)>,
    pub effects: Vec<Effect>,
    /// Each is answered by [`Input::Prepared`](crate::input::Input::Prepared). A restarted core asks again.
    pub due: Vec<Schedule>,
    /// The answer to a submission: what became of each task, in the order given.
    pub applied: Vec<Applied>,
    /// A session or a transfer has got further. That is not stored, but those who watch will want to see it.
    pub has_progress: bool,
}

/// A record to write whole, or to delete.
#[derive(Debug, Clone)]
pub enum Change {
    Task(Box<Task>),
    /// Whom a task comes after, and who made it, so that the graph can be walked from either end. `LinksRemoved`
    /// goes first if it had any.
    Links {
        task: TaskId,
        from: Vec<TaskId>,
    },
    LinksRemoved(TaskId),
    Message(Message),
    Tree(Tree),
    Plan(PlanRecord),
    Role(Arc<Role>),
    RoleRemoved(Name),
    Skill(Skill),
    SkillRemoved(Name),
    Controls(Controls),
    Attempt(Box<Attempt>),
    Member(Member),
    MemberRemoved(MemberId),
    Registration(Registration),
    Invitation(Invitation),
    InvitationRemoved(Digest),
    Repo(Repo),
    Branch(Branch),
    BranchRemoved(Target),
    Landed(Landed),
    /// Added to any earlier one of the same day, task and engine.
    Expense(Expense),
    Device(DeviceRecord),
    DeviceRemoved(Name),
    Delivery(Box<Delivery>),
    Fact(Box<Fact>),
    FactRemoved(FactId),
    Proposal(Box<Proposal>),
    ProposalRemoved(ProposalId),
    Schedule(Box<Schedule>),
    ScheduleRemoved(Name),
}

impl Change {
    pub(crate) fn links(task: &Task) -> Self {
        Self::Links { task: task.id, from: task.after.iter().copied().chain(task.creator()).collect() }
    }
}

/// Slow work, which is safe to repeat. A restarted core asks again for any whose answer it never got.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Answered by [`Input::Merged`](crate::input::Input::Merged).
    Merge { target: Target, onto: CommitId, requests: Vec<MergeRequest> },
    /// Answered by [`Input::Fetched`](crate::input::Input::Fetched).
    Fetch(Fetch),
    /// Answered by [`Input::Sent`](crate::input::Input::Sent).
    Send { target: Target, url: String, commit: CommitId, after: Option<CommitId> },
    /// Answered by [`Input::CaughtUp`](crate::input::Input::CaughtUp).
    CatchUp { task: TaskId, target: Target, onto: CommitId, work: CommitId },
    /// Answered by [`Input::Moved`](crate::input::Input::Moved).
    Move { target: Target, new: CommitId, reads_rules: bool },
}
