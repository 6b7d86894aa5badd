//! Each attempt's log, as its node sends it.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use fleet_core::attempt::Attempt;
use fleet_core::id::AttemptId;
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_link::{disk, transfer};
use tokio::sync::broadcast;

use crate::Error;
use crate::error::blocking;
use crate::room;

pub(crate) struct Logs {
    folder: PathBuf,
    growth: broadcast::Sender<AttemptId>,
}

/// Tells of the logs that have grown since it was taken.
pub(crate) struct Growth(broadcast::Receiver<AttemptId>);

impl Growth {
    /// Returns when the log of one of these has grown, or may have.
    pub(crate) async fn of(&mut self, attempts: &[Attempt]) {
        while self.0.recv().await.is_ok_and(|grown| attempts.iter().all(|it| it.id != grown)) {}
        // The reader is about to look, which covers all that is still queued.
        self.0 = self.0.resubscribe();
    }
}

impl Logs {
    pub(crate) fn open(folder: PathBuf) -> Result<Self, Error> {
        fs_err::create_dir_all(&folder)?;
        Ok(Self { folder, growth: broadcast::Sender::new(256) })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn path(&self, attempt: AttemptId) -> PathBuf {
        self.folder.join(format!("{attempt}.log"))
    }

    pub(crate) fn growth(&self) -> Growth {
        Growth(self.growth.subscribe())
    }

    pub(crate) fn length(&self, attempt: AttemptId) -> u64 {
        disk::usage(&self.path(attempt))
    }

    /// Writes `data` unless that would leave a gap, and returns the log's length. Repeats change nothing.
    pub(crate) async fn append(
        &self,
        attempt: AttemptId,
        offset: u64,
        data: Bytes,
        last: bool,
    ) -> Result<u64, Error> {
        if offset.saturating_add(data.len() as u64) > limits::LOG_BYTES {
            return Err(Rejection::TooLarge { what: "the log", limit: limits::LOG_BYTES }.into());
        }
        room::require(&self.folder, 0)?;
        let path = self.path(attempt);
        let length = blocking(move || {
            let file = fs_err::OpenOptions::new().create(true).write(true).open(&path)?;
            if offset <= file.metadata()?.len() {
                file.file().write_all_at(&data, offset)?;
            }
            if last {
                file.sync_all()?;
            }
            Ok(file.metadata()?.len())
        });
        length.await.inspect(|_| _ = self.growth.send(attempt))
    }

    /// The next piece of a log, which is empty at its present end.
    pub(crate) async fn read(&self, attempt: AttemptId, offset: u64) -> Result<Bytes, Error> {
        let path = self.path(attempt);
        blocking(move || {
            let Some(file) = disk::if_exists(fs_err::File::open(path))? else { return Ok(Bytes::new()) };
            let mut piece = vec![0; transfer::CHUNK_BYTES];
            let read = file.file().read_at(&mut piece, offset)?;
            piece.truncate(read);
            Ok(piece.into())
        })
        .await
    }
}
