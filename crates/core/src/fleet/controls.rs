//! Pausing the fleet and draining workers. Neither touches what is already running.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::budgets::Day;
use super::quotas::Pause;
use super::sign_ins::SignIn;
use super::{Chore, ChoreRecord, Fleet, Node};
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::{CommitId, Digest};
use crate::id::MemberId;
use crate::lens::Lens;
use crate::name::Name;
use crate::rejection::Rejection;
use crate::text::headline;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Controls {
    is_paused: bool,
    draining: BTreeSet<MemberId>,
    pub(super) pauses: Vec<Pause>,
    pub(super) day: Day,
    pub(super) debug_key: Option<Digest>,
    pub(super) chores: BTreeMap<Chore, ChoreRecord>,
    pub(super) lenses: BTreeMap<Lens, Digest>,
    pub(super) sign_ins: BTreeMap<Digest, SignIn>,
    /// The wiki's tip, once it has had a page.
    pub(super) wiki: Option<CommitId>,
}

impl Fleet {
    pub fn is_paused(&self) -> bool {
        self.controls.is_paused
    }

    pub fn is_draining(&self, node: &Node) -> bool {
        self.controls.draining.contains(&node.id)
    }

    pub(super) fn hold(
        &mut self,
        worker: Option<Name>,
        is_held: bool,
        reason: &str,
    ) -> Result<(), Rejection> {
        let mut controls = self.controls.clone();
        let kind = match (worker.as_ref().map(|name| self.node_named(name)).transpose()?, is_held) {
            (None, _) => {
                controls.is_paused = is_held;
                controls.pauses.retain(|_| is_held);
                if is_held { EventKind::FleetPaused } else { EventKind::FleetResumed }
            }
            (Some(node), true) => {
                controls.draining.insert(node.id);
                EventKind::WorkerDraining
            }
            (Some(node), false) => {
                controls.draining.remove(&node.id);
                controls.pauses.retain(|pause| !pause.is_for(node.id));
                EventKind::WorkerResumed
            }
        };

        if controls != self.controls {
            self.record_event(kind, None, worker, headline(reason));
            self.save(Change::Controls(controls.clone()));
            self.controls = controls;
            self.ready.reconsider();
        }
        Ok(())
    }
}
