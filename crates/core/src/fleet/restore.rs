//! Coming back from a backup, since which anything may have happened.

use jiff::Timestamp;

use super::{Chore, Fleet};
use crate::decision::Change;
use crate::event::EventKind;
use crate::member::Incarnation;
use crate::rejection::Rejection;
use crate::task::Status;

const MAY_HAVE_RUN: &str = "it may run only once, and may have run since the backup";

impl Fleet {
    pub(super) fn come_back(&mut self, taken: Timestamp) -> Result<(), Rejection> {
        self.record_event(EventKind::FleetRestored, None, None, format!("from a backup of {taken:.0}"));
        self.hold(None, true, "it was restored")?;
        self.void_invitations();
        // The earlier backups may have stayed on the old machine.
        self.drop_chore(Chore::Backup);

        // A node may have run an attempt and forgotten it, so no start that the backup knows is sent one again.
        for registration in self.nodes.values_mut().filter_map(|node| node.registration.as_mut()) {
            registration.incarnation = Incarnation::NONE;
            self.decision.changes.push(Change::Registration(registration.clone()));
        }

        let waiting = self.tasks().filter(|task| matches!(task.state.status(), Status::Todo | Status::Ready));
        let mut unsure: Vec<_> = waiting.filter(|task| task.spec.at_most_once).cloned().collect();
        unsure.sort_by_key(|task| task.seq);
        unsure.iter().for_each(|task| self.hold_back(task, MAY_HAVE_RUN));
        Ok(())
    }
}
