//! What no guest may do by a call that its rights allow: grant a secret, or get round an approval.

use super::Fleet;
use crate::actor::Actor;
use crate::input::Command;
use crate::rejection::Rejection;
use crate::spec::TaskSpec;
use crate::stage::Kind;
use crate::task::{Task, TaskState};

impl Fleet {
    pub(super) fn check_guests_task(&self, spec: &TaskSpec) -> Result<(), Rejection> {
        self.bar_guest(!spec.secrets.is_empty(), "give a task a secret")?;
        self.bar_guest(spec.kind == Kind::Request { is_approved_ahead: true }, "approve a plan ahead")
    }

    /// Such a task may have been cancelled before anyone approved it, or instead of that.
    pub(super) fn check_guests_command(&self, task: &Task, command: Command) -> Result<(), Rejection> {
        let is_revival = matches!(command, Command::Retry { .. }) && task.state == TaskState::Cancelled;
        self.bar_guest(
            is_revival && task.origin.is_some(),
            "bring back a planned task or a subtask that was cancelled",
        )
    }

    fn bar_guest(&self, does_it: bool, what: &'static str) -> Result<(), Rejection> {
        if does_it && matches!(self.actor, Actor::Guest(_)) {
            Err(Rejection::NotForGuests(what))
        } else {
            Ok(())
        }
    }
}
