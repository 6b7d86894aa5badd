//! The regular backup and export. The store remembers when each was last done, so restarts neither skip nor repeat one.

use std::sync::Arc;
use std::time::Duration;

use fleet_core::actor::Actor;
use fleet_core::input::Input;
use fleet_core::{Chore, limits};
use jiff::{SignedDuration, Timestamp};

use super::Api;
use crate::Error;

/// It is also how long a start waits for its first, and a failure for the next try.
const LOOK_EVERY: Duration = Duration::from_mins(10);

impl Api {
    pub(crate) async fn repeat(self: Arc<Self>, chore: Chore) -> Result<(), Error> {
        let Some(period) = self.period(chore) else {
            return self.state.decide(Actor::Fleet, Input::DropChore(chore)).await;
        };
        loop {
            tokio::time::sleep(LOOK_EVERY.min(period.unsigned_abs())).await;
            let done = self.state.read(move |fleet| fleet.chore(chore).done).await?;
            if done.is_some_and(|done| Timestamp::now().duration_since(done).abs() < period) {
                continue;
            }

            let result = match chore {
                Chore::Backup => self.shelve_backup().await,
                Chore::Export => self.push_export().await.map(drop),
            };
            let result = result.inspect_err(|error| tracing::warn!(%error, "the regular {chore} failed"));
            let result = result.map_err(|error| error.to_string());
            self.state.decide(Actor::Fleet, Input::Chore { chore, result }).await?;
        }
    }

    fn period(&self, chore: Chore) -> Option<SignedDuration> {
        let every = match chore {
            Chore::Backup => (self.config.backup.keep != Some(0)).then_some(self.config.backup.every),
            Chore::Export => self.config.export.as_ref().map(|export| export.every),
        };
        every.map(|every| every.unwrap_or(limits::CHORES_EVERY))
    }
}
