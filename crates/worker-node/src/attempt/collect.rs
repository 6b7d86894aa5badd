//! Takes what a session left out of its slot and into its own folder, however the session ended.

use std::path::Path;

use fleet_core::attempt::{AttemptResult, Ending};
use fleet_core::hash::CommitId;
use fleet_core::protocol::Job;

use super::{Attempt, artifacts};
use crate::Error;
use crate::journal::Record;
use crate::slots::Slot;

impl Attempt {
    pub(super) async fn collect(&self, slot: &Slot, ending: Ending) -> AttemptResult {
        let result = self.try_collect(slot, ending).await.unwrap_or_else(|error| {
            let reason = format!("its work could not be collected: {error}{}", self.keep(&self.folder(slot)));
            Ending::Failed { reason }.into()
        });
        if let Err(error) = self.record(Record::Collected(result.clone())).await {
            tracing::warn!("the result of {} could not be journalled: {error}", self.assignment.attempt);
        }
        result
    }

    async fn try_collect(&self, slot: &Slot, ending: Ending) -> Result<AttemptResult, Error> {
        let mut result = AttemptResult { ending, work: self.bundle_work(slot).await?, artifacts: Vec::new() };
        if matches!(result.ending, Ending::Done { .. }) {
            match artifacts::gather(&self.folder(slot), self.patterns(), &self.session).await {
                Ok(artifacts) => result.artifacts = artifacts,
                Err(problem) => result.ending = Ending::Failed { reason: problem.to_string() },
            }
        }
        Ok(result)
    }

    async fn bundle_work(&self, slot: &Slot) -> Result<Option<CommitId>, Error> {
        let assignment = &self.assignment;
        let (Job::Work(_), Some(checkout), Some(workspace)) =
            (&assignment.job, &assignment.checkout, self.workspace(slot))
        else {
            return Ok(None);
        };
        let message =
            format!("Attempt {} of task {}, on {}", assignment.number, assignment.task, assignment.worker);
        let Some(commit) = workspace.collect(checkout.commit, &message).await? else { return Ok(None) };

        let mut file = fs_err::File::create(self.session.bundle())?.into_file();
        self.worker.mirrors.of(checkout.target.repo).bundle(&[commit], &[checkout.commit], &mut file).await?;
        tokio::fs::File::from_std(file).sync_all().await?;
        Ok(Some(commit))
    }

    /// Moves work that the hub won't get to where nothing deletes it, and says where that is.
    pub(super) fn keep(&self, path: &Path) -> String {
        let place = self.worker.kept.join(self.assignment.attempt.to_string());
        match fs_err::create_dir_all(&self.worker.kept).and_then(|()| fs_err::rename(path, &place)) {
            Ok(()) => format!("\nIt is kept on {} in {}", self.assignment.worker, place.display()),
            Err(error) => format!("\nNor could it be set aside: {error}"),
        }
    }
}
