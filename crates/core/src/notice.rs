//! Which events a person is told of when they are not watching.

use crate::actor::Actor;
use crate::event::{Event, EventKind};
use crate::name::Name;
use crate::task::{Status, Task};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notice {
    Done,
    Failed,
    Blocked,
    Review,
    Installed,
    /// A pull request is ready for a person.
    Pull,
    /// Something other than a task needs a person.
    Trouble,
    /// A proposal has been open for too long.
    Proposal,
    Briefing,
    Test,
}

impl Notice {
    /// What an event could be to `channel`, before its task has been looked at.
    pub fn of(event: &Event, channel: &Name) -> Option<Self> {
        Some(match event.kind {
            EventKind::TaskDone => Self::Done,
            EventKind::TaskFailed => Self::Failed,
            EventKind::TaskBlocked if !matches!(event.by, Actor::Operator(_)) => Self::Blocked,
            EventKind::TaskInReview => Self::Review,
            EventKind::PullReady => Self::Pull,
            EventKind::InstallDone => Self::Installed,
            EventKind::InstallFailed
            | EventKind::AppCrashed
            | EventKind::BudgetSpent
            | EventKind::LoginFailed
            | EventKind::PushFailed
            | EventKind::PullStuck
            | EventKind::ForgeFailed
            | EventKind::ScheduleFailed
            | EventKind::ChoreFailed => Self::Trouble,
            EventKind::ProposalOverdue => Self::Proposal,
            EventKind::BriefingSent => Self::Briefing,
            EventKind::ChannelTested if event.name.as_ref() == Some(channel) => Self::Test,
            _ => return None,
        })
    }

    /// Whether it is still news. A question that has been answered isn't, and a subtask's end is told by its creator's.
    pub fn stands(self, event: &Event, task: &Task) -> bool {
        let status = match self {
            Self::Done if task.origin.is_some() => return false,
            Self::Done if task.spec.scheduled.as_ref().is_some_and(|it| it.is_quiet) => return false,
            Self::Done => Status::Done,
            Self::Failed => Status::Failed,
            Self::Blocked => Status::Blocked,
            Self::Review => Status::Review,
            Self::Installed | Self::Pull | Self::Trouble | Self::Proposal | Self::Briefing | Self::Test => {
                return true;
            }
        };
        task.status() == status && task.since <= event.time
    }
}
