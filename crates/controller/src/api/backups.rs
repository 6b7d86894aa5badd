//! Taking a backup, for a caller or for the shelf.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use fleet_core::limits;
use fleet_link::transfer;
use fleet_proto as pb;
use futures_util::stream;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::runtime::Handle;

use super::Api;
use super::streams::{Replies, replies};
use super::transfers::download;
use crate::Error;
use crate::backup::{self, Shelf};
use crate::error::blocking;

const PATIENCE: Duration = Duration::from_secs(60);

impl Api {
    pub(super) fn backup(self: Arc<Self>) -> Replies<pb::Chunk> {
        let (writer, reader) = tokio::io::duplex(transfer::CHUNK_BYTES);
        let failure = replies(|_| async move { self.back_up(Impatient(writer)).await });
        Box::pin(stream::select(failure, download(reader)))
    }

    pub(super) async fn shelve_backup(&self) -> Result<(), Error> {
        let (home, config, fleet) = (self.home.clone(), self.config.clone(), self.authority.fingerprint);
        let keep = config.backup.keep.unwrap_or(limits::BACKUPS_KEPT);
        let (shelf, file) = blocking(move || {
            let shelf = Shelf::open(&home, config.backup.folder.as_deref(), fleet)?;
            let file = shelf.make_room(backup::size(&home), config.least_free())?;
            Ok((shelf, file))
        })
        .await?;

        self.back_up(file.reopen()?).await?;
        blocking(move || shelf.put(file, keep)).await
    }

    /// Nothing is deleted or repacked meanwhile, so all that the copy of the store names is still there to copy.
    async fn back_up(&self, out: impl Write + Send + 'static) -> Result<(), Error> {
        let pauses = (self.clean_up.clone().lock_owned().await, self.hub.pause_upkeep().await);
        let (home, scratch) = (self.home.clone(), self.blobs.scratch().to_owned());
        blocking(move || {
            let _pauses = pauses;
            backup::write(&home, &scratch, out)
        })
        .await
    }
}

/// Gives up on a caller that stops reading, since clean-up and other backups wait meanwhile.
struct Impatient(DuplexStream);

impl Write for Impatient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = async { tokio::time::timeout(PATIENCE, self.0.write(bytes)).await };
        let stalled = |_| io::Error::other("nobody read the backup for a minute, so it was given up");
        Handle::current().block_on(write).map_err(stalled)?
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
