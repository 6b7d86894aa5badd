//! What the core asks of its shell. Changes and events are committed first; only then does the rest happen.

use crate::attempt::Attempt;
use crate::device::{Delivery, Device};
use crate::event::Event;
use crate::hash::{CommitId, Digest};
use crate::id::{AttemptId, MemberId, TaskId};
use crate::member::{Invitation, Member, Registration};
use crate::name::Name;
use crate::protocol::ToNode;
use crate::repo::{Branch, Repo, Target};
use crate::task::Task;

#[derive(Debug, Default)]
pub struct Decision {
    pub changes: Vec<Change>,
    pub events: Vec<Event>,
    pub orders: Vec<(MemberId, ToNode)>,
    pub effects: Vec<Effect>,
}

impl Decision {
    pub fn append(&mut self, mut later: Self) {
        self.changes.append(&mut later.changes);
        self.events.append(&mut later.events);
        self.orders.append(&mut later.orders);
        self.effects.append(&mut later.effects);
    }
}

/// A record to write whole, or to delete.
#[derive(Debug, Clone)]
pub enum Change {
    Task(Box<Task>),
    Attempt(Box<Attempt>),
    Member(Member),
    MemberRemoved(MemberId),
    Registration(Registration),
    Invitation(Invitation),
    InvitationRemoved(Digest),
    Repo(Repo),
    Branch(Branch),
    Device(Device),
    DeviceRemoved(Name),
    Delivery(Delivery),
}

/// Slow work, which is safe to repeat. A restarted core asks again for any whose answer it never got.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Answered by [`Input::Merged`](crate::input::Input::Merged).
    Merge(MergeRequest),
    /// Answered by [`Input::Moved`](crate::input::Input::Moved).
    Move { target: Target, new: CommitId },
}

#[derive(Debug, Clone, PartialEq)]
pub struct MergeRequest {
    pub task: TaskId,
    pub result: AttemptId,
    pub target: Target,
    pub onto: CommitId,
    pub work: CommitId,
    pub message: String,
}
