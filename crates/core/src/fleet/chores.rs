//! What the controller does by the calendar. Nobody watches that, so a failure stays in view until it is mended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Fleet;
use crate::decision::Change;
use crate::event::EventKind;
use crate::limits;
use crate::text::clip;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Chore {
    Backup,
    Export,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ChoreRecord {
    /// When it last succeeded.
    pub done: Option<Timestamp>,
    /// Why it has failed since.
    pub trouble: Option<String>,
}

impl Fleet {
    pub fn chore(&self, chore: Chore) -> ChoreRecord {
        self.controls.chores.get(&chore).cloned().unwrap_or_default()
    }

    pub(super) fn note_chore(&mut self, chore: Chore, result: Result<(), String>) {
        let before = self.chore(chore);
        let record = match result {
            Ok(()) => ChoreRecord { done: Some(self.now), trouble: None },
            Err(trouble) => ChoreRecord {
                trouble: Some(clip(&trouble, limits::NOTE_BYTES).into_owned()),
                done: before.done,
            },
        };
        match (&before.trouble, &record.trouble) {
            (_, None) => self.record_event(EventKind::ChoreDone, None, None, chore.to_string()),
            (None, Some(why)) => {
                self.record_event(EventKind::ChoreFailed, None, None, format!("{chore}: {why}"))
            }
            (Some(_), Some(_)) => {}
        }
        self.controls.chores.insert(chore, record);
        self.save(Change::Controls(self.controls.clone()));
    }

    /// Its owner has turned it off, so it can't be failing.
    pub(super) fn drop_chore(&mut self, chore: Chore) {
        if self.controls.chores.remove(&chore).is_some() {
            self.save(Change::Controls(self.controls.clone()));
        }
    }

    pub(super) fn failed_chores(&self) -> impl Iterator<Item = String> {
        let chores = self.controls.chores.iter();
        chores.filter_map(|(chore, it)| Some(format!("the regular {chore} failed: {}", it.trouble.as_ref()?)))
    }
}
