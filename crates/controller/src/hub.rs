//! The hub: a bare repository for each of the fleet's repositories, whose branches only the core moves.

mod effects;
mod rules;
mod squash;
mod upstream;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use fleet_core::Fleet;
use fleet_core::hash::CommitId;
use fleet_core::id::RepoId;
use fleet_core::repo::Target;
use fleet_git::{Repository, Scrutiny};
use tokio::io::{AsyncBufRead, AsyncWrite};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::JoinSet;
use tokio_util::io::StreamReader;

use crate::Error;
use crate::keyring::Keyring;
use crate::room;
use crate::vault::Vault;

#[derive(Clone)]
pub(crate) struct Hub {
    folder: PathBuf,
    vault: Vault,
    keyring: Keyring,
    /// At most one, for which nothing but pruning and backups wait.
    compacting: Arc<Mutex<JoinSet<()>>>,
}

impl Hub {
    pub(crate) fn open(folder: PathBuf, vault: Vault, keyring: Keyring) -> Result<Self, Error> {
        fs_err::create_dir_all(&folder)?;
        Ok(Self { folder, vault, keyring, compacting: Arc::default() })
    }

    pub(crate) fn repository(&self, id: RepoId) -> Repository {
        Repository::own(self.folder.join(format!("{id}.git")))
    }

    pub(crate) async fn import(
        &self,
        id: RepoId,
        bundle: impl AsyncBufRead + Unpin,
        scrutiny: Scrutiny,
    ) -> Result<Repository, Error> {
        let repository = self.repository(id);
        let bundle = pin!(StreamReader::new(room::chunks(&self.folder, bundle)));
        let result = repository.unbundle(bundle, scrutiny).await;
        result.map_err(|error| match error {
            fleet_git::Error::Failed { message, .. } if message.contains("No space left") => {
                room::full().into()
            }
            fleet_git::Error::Failed { message, .. } => {
                Error::BadRequest(format!("the hub refused it: {message}"))
            }
            other => other.into(),
        })?;

        self.compact(repository.clone());
        Ok(repository)
    }

    fn compact(&self, repository: Repository) {
        let Ok(mut compacting) = self.compacting.try_lock() else { return };
        compacting.try_join_next();
        if compacting.is_empty() {
            compacting.spawn(async move {
                if let Err(error) = repository.compact().await {
                    tracing::warn!(%error, "the hub could not be compacted");
                }
            });
        }
    }

    /// It has no name, and so can't be left behind.
    pub(crate) fn scratch_file(&self) -> std::io::Result<std::fs::File> {
        tempfile::tempfile_in(&self.folder)
    }

    pub(crate) async fn export(
        &self,
        id: RepoId,
        (wants, haves): (Vec<CommitId>, Vec<CommitId>),
        out: impl AsyncWrite + Unpin,
    ) -> Result<(), Error> {
        let repository = self.repository(id);
        let haves = if haves.is_empty() { haves } else { repository.known(&haves).await? };
        Ok(repository.send_bundle(&wants, &haves, out).await?)
    }

    /// While it is held, nobody else repacks or prunes.
    pub(crate) async fn pause_upkeep(&self) -> OwnedMutexGuard<JoinSet<()>> {
        let mut compacting = self.compacting.clone().lock_owned().await;
        compacting.join_next().await;
        compacting
    }

    /// A backup's branches may be ahead of its store. They go back, and what was ahead is kept under a ref of its own.
    pub(crate) async fn rewind_to(&self, fleet: &Fleet) -> Result<(), Error> {
        for repo in fleet.repos() {
            let (repository, mut tips) = (self.repository(repo.id), BTreeMap::new());
            for branch in fleet.branches().filter(|branch| branch.target.repo == repo.id && branch.has_ref())
            {
                repository.verify_complete(branch.tip, None).await?;
                tips.insert(branch.target.branch.full_ref(), Some(branch.tip));
            }
            for (name, commit) in repository.refs(&["refs/heads"]).await? {
                if *tips.entry(name).or_default() != Some(commit) {
                    tips.insert(format!("refs/fleet/restored/{commit}"), Some(commit));
                }
            }
            repository.update_refs(&Vec::from_iter(tips)).await?;
        }
        Ok(())
    }

    /// Sets or deletes refs, and then drops what none reaches.
    pub(crate) async fn prune(&self, id: RepoId, refs: &[(String, Option<CommitId>)]) -> Result<(), Error> {
        let (repository, _turn) = (self.repository(id), self.pause_upkeep().await);
        repository.update_refs(refs).await?;
        Ok(repository.prune().await?)
    }

    pub(crate) async fn move_branch(&self, target: &Target, new: CommitId) -> Result<(), Error> {
        Ok(self.repository(target.repo).set_ref(&target.branch.full_ref(), new).await?)
    }
}
