//! Takes what a session left out of its slot and into its own folder, however the session ended.

use std::path::Path;

use fleet_core::apk::Apk;
use fleet_core::attempt::{Artifact, AttemptResult, Ending, Purpose};
use fleet_core::hash::CommitId;
use fleet_core::limits;
use fleet_core::protocol::{Assignment, Job};
use fleet_core::text::clip;
use fleet_git::{Collected, Workspace};
use fleet_link::transfer;

use super::{Attempt, artifacts, patiently, scratch};
use crate::Error;
use crate::journal::Record;
use crate::slots::Slot;

impl Attempt {
    pub(super) async fn collect(&self, slot: &mut Slot, ending: Ending) -> AttemptResult {
        let mut result = self.try_collect(slot, ending).await.unwrap_or_else(|error| {
            let reason = format!("its work could not be collected: {error}{}", self.keep(&self.folder(slot)));
            Ending::Failed { reason }.into()
        });
        let progress = self.agent().and_then(|_| self.session.progress()).unwrap_or_default();
        (result.usage, result.turns) = (progress.usage, progress.turns);
        // Until this is on disk, a restarted node would collect the slot again, whoever had it by then.
        let record = || self.record(Record::Collected(result.clone()));
        let _ = transfer::persist(patiently("a result can't be written to disk", |_| true), record).await;
        result
    }

    async fn try_collect(&self, slot: &mut Slot, ending: Ending) -> Result<AttemptResult, Error> {
        let is_done = matches!(ending, Ending::Done { .. });
        let may_resume = ending.is_interlude();
        self.remove_secrets(&self.folder(slot)).await?;
        let collected = match (self.assignment.job.purpose(), self.workspace(slot)) {
            (Purpose::Work, Some(_)) if self.session.unready().exists() => None,
            (Purpose::Work, Some(workspace)) => self.bundle_work(slot, &workspace).await?,
            // It ran code that won't land, so nothing that it built may sway a later check.
            (Purpose::Check, Some(workspace)) if !is_done => workspace.discard().await.map(|()| None)?,
            _ => None,
        };

        let mut result = AttemptResult { work: collected.as_ref().map(|it| it.commit), ..ending.into() };
        if let (Ending::HandedOff { note, .. }, Some(work)) = (&mut result.ending, result.work) {
            note.push_str(&self.changes(work).await?);
        }
        if is_done {
            match self.deliverables(slot, collected).await {
                Ok(gathered) => (result.artifacts, result.apks) = gathered,
                Err(reason) => result.ending = Ending::Failed { reason },
            }
        } else if may_resume && self.assignment.checkout.is_none() {
            result.artifacts.extend(scratch::pack(self.session.scratch(), self.session.artifact(0)).await?);
        }
        Ok(result)
    }

    async fn changes(&self, work: CommitId) -> Result<String, Error> {
        let Some(checkout) = &self.assignment.checkout else { return Ok(String::new()) };
        let paths = self
            .worker
            .mirrors
            .of(checkout.target.repo)
            .changed_paths(checkout.commit, &work.to_string())
            .await?;
        Ok(format!("\n\nThe files that it changed:\n{}", clip(&paths.join("\n"), limits::NOTE_BYTES / 2)))
    }

    /// The artifacts of a session that says it is done, or else why it isn't.
    async fn deliverables(
        &self,
        slot: &Slot,
        work: Option<Collected>,
    ) -> Result<(Vec<Artifact>, Vec<Apk>), String> {
        if let Some(commit) = work.and_then(|work| work.stranded) {
            return Err(format!(
                "it changed no file, but left commit {commit:.8} on another branch or in the stash\n\
                 Only the workspace's files land. If that commit is the work, bring it in with \
                 `git restore --source={commit} .`"
            ));
        }
        let gather = async {
            let files = artifacts::gather(&self.folder(slot), self.patterns(), &self.session).await?;
            let delivers = matches!(&self.assignment.job, Job::Work(work) if work.delivers);
            let apks = if delivers { artifacts::apks(&files, &self.session).await? } else { Vec::new() };
            Ok((files, apks))
        };
        gather.await.map_err(|problem: artifacts::Problem| problem.to_string())
    }

    async fn bundle_work(&self, slot: &mut Slot, workspace: &Workspace) -> Result<Option<Collected>, Error> {
        let Assignment { number, task, worker, checkout: Some(checkout), .. } = &*self.assignment else {
            return Ok(None);
        };
        let message = format!("Attempt {number} of task {task}, on {worker}");
        let (collected, settled) =
            workspace.collect(checkout.commit, &self.session.notes(), &message).await?;
        let Some(collected) = collected else {
            slot.settled = settled;
            return Ok(None);
        };

        self.doubt_setup(workspace, collected.commit).await?;
        let mut file = fs_err::File::create(self.session.bundle())?.into_file();
        self.worker
            .mirrors
            .of(checkout.target.repo)
            .bundle(&[collected.commit], &[checkout.commit], &mut file)
            .await?;
        tokio::fs::File::from_std(file).sync_all().await?;
        slot.settled = settled;
        Ok(Some(collected))
    }

    /// Moves work that the hub won't get to where nothing deletes it, and says where that is.
    pub(super) fn keep(&self, path: &Path) -> String {
        let place = self.worker.kept.join(self.assignment.attempt.to_string());
        match fs_err::create_dir_all(&self.worker.kept).and_then(|()| fs_err::rename(path, &place)) {
            Ok(()) => {
                tracing::warn!("work that the hub doesn't have is kept in {}", place.display());
                format!("\nIt is kept on {} in {}", self.assignment.worker, place.display())
            }
            Err(error) => format!("\nNor could it be set aside: {error}"),
        }
    }
}
