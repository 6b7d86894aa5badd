//! Hands an attempt's log, work and artifacts to the controller, for as long as that takes.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use fleet_core::attempt::{AttemptResult, Ending};
use fleet_core::hash::CommitId;
use fleet_core::id::AttemptId;
use fleet_link::client::Client;
use fleet_link::{disk, transfer};
use fleet_proto::{AppendLogRequest, WorkPart, work_part};
use tokio::sync::Notify;
use tonic::Code;

use super::{Attempt, patiently};
use crate::Error;

impl Attempt {
    /// Returns the result to report, which names only what the controller has.
    pub(super) async fn upload(&self, result: AttemptResult, log: &mut LogUpload) -> AttemptResult {
        if let Err(error) = log.send(true).await {
            tracing::warn!(%error, task = %self.assignment.task, "a log could not be uploaded");
        }
        match self.send_result(&result).await {
            Ok(()) => result,
            Err(error) => {
                let reason =
                    format!("its work could not be uploaded: {error}{}", self.keep(self.session.path()));
                Ending::Failed { reason }.into()
            }
        }
    }

    /// A break costs only the file that was on its way.
    async fn send_result(&self, result: &AttemptResult) -> Result<(), Error> {
        let (is_passing, bundle) = (patiently("a result can't be uploaded", may_pass), self.session.bundle());
        if let Some(commit) = result.work {
            transfer::persist(&is_passing, || self.send_work(commit, &bundle, false)).await?;
        }
        for (index, artifact) in result.artifacts.iter().enumerate() {
            let file = self.session.artifact(index);
            let send = || async { Ok(transfer::put_blob(&self.worker.client, artifact, &file).await?) };
            transfer::persist(&is_passing, send).await?;
        }
        Ok(())
    }

    pub(super) async fn send_work(
        &self,
        commit: CommitId,
        bundle: &Path,
        checkpoint: bool,
    ) -> Result<(), Error> {
        let header = work_part::Header {
            attempt: self.assignment.attempt.to_string(),
            repo_id: self
                .assignment
                .checkout
                .iter()
                .map(|checkout| checkout.target.repo.to_string())
                .collect(),
            commit: commit.to_string(),
            checkpoint,
        };
        let first = WorkPart { header: Some(header), data: Bytes::new() };
        let bundle = fs_err::tokio::File::open(bundle).await?;
        let parts = transfer::upload(first, bundle, |data| WorkPart { header: None, data });
        self.worker.client.uploads().put_work(parts).await?;
        Ok(())
    }
}

/// An outage passes, and so may the controller's own trouble, such as a full disk.
fn may_pass(error: &Error) -> bool {
    error.is_outage()
        || matches!(error, Error::Link(fleet_link::Error::Call(status)) if status.code() == Code::Internal)
}

pub(super) struct LogUpload {
    client: Client,
    attempt: AttemptId,
    file: PathBuf,
    /// How much the controller is known to have.
    sent: u64,
}

impl LogUpload {
    pub(super) fn new(attempt: &Attempt) -> Self {
        let client = attempt.worker.client.clone();
        Self { client, attempt: attempt.assignment.attempt, file: attempt.session.log(), sent: 0 }
    }

    /// Safe to cancel, since a piece that is sent twice is stored once.
    pub(super) async fn follow(&mut self, output: &Notify) -> ! {
        loop {
            // Whatever goes wrong here goes wrong again at the end, and is reported then.
            let _ = self.send(false).await;
            output.notified().await;
        }
    }

    async fn send(&mut self, is_complete: bool) -> Result<(), Error> {
        let Some(file) = disk::if_exists(fs_err::File::open(&self.file))? else { return Ok(()) };
        loop {
            let length = file.metadata()?.len();
            let mut data =
                vec![0; length.saturating_sub(self.sent).min(transfer::CHUNK_BYTES as u64) as usize];
            if data.is_empty() && (!is_complete || length == 0) {
                return Ok(());
            }
            file.file().read_exact_at(&mut data, self.sent)?;

            let last = is_complete && self.sent + data.len() as u64 >= length;
            let request = AppendLogRequest {
                attempt: self.attempt.to_string(),
                offset: self.sent,
                data: data.into(),
                last,
            };
            let append = || async { Ok(self.client.uploads().append_log(request.clone()).await?) };
            self.sent = transfer::persist(Error::is_outage, append).await?.into_inner().length;
            if last && self.sent >= length {
                return Ok(());
            }
        }
    }
}
