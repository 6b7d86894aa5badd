//! This node's copy of each repository. Workspaces borrow its objects, and sessions may only read it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_core::hash::CommitId;
use fleet_core::id::RepoId;
use fleet_core::wiki;
use fleet_git::{Repository, Scrutiny};
use fleet_link::client::Client;
use fleet_link::transfer;
use fleet_proto::FetchRequest;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::Error;

/// A file that names the last commit fetched, so that the next fetch can leave out its history. It is only a hint.
const FETCHED: &str = "fetched";

pub(crate) struct Mirrors {
    folder: PathBuf,
    client: Client,
    fetching: Mutex<HashMap<RepoId, Arc<Mutex<()>>>>,
}

impl Mirrors {
    pub(crate) fn new(folder: PathBuf, client: Client) -> Self {
        Self { folder, client, fetching: Mutex::default() }
    }

    pub(crate) fn of(&self, repo: RepoId) -> Repository {
        Repository::own(self.folder.join(format!("{repo}.git")))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whoever holds it is alone in fetching into the mirror, or deleting it.
    pub(crate) async fn turn(&self, repo: RepoId) -> OwnedMutexGuard<()> {
        let turn = self.fetching.lock().await.entry(repo).or_default().clone();
        turn.lock_owned().await
    }

    /// Gets a commit from the hub unless it is here, waiting out any outage.
    pub(crate) async fn provide(&self, repo: RepoId, commit: CommitId) -> Result<(), Error> {
        let (_turn, mirror) = (self.turn(repo).await, self.of(repo));
        // Every session needs the wiki, and seldom a new one.
        if repo == wiki::REPO && last_fetched(&mirror) == Some(commit) {
            return Ok(());
        }
        mirror.create().await?;
        if mirror.resolve(&commit.to_string()).await?.is_none() {
            transfer::persist(Error::is_outage, || self.fetch(repo, commit)).await?;
            fs_err::write(mirror.path().join(FETCHED), commit.to_string())?;
            mirror.compact().await?;
        }
        Ok(())
    }

    async fn fetch(&self, repo: RepoId, commit: CommitId) -> Result<(), Error> {
        let mirror = self.of(repo);
        let request = FetchRequest {
            repo_id: repo.to_string(),
            wants: vec![commit.to_string()],
            haves: last_fetched(&mirror).iter().map(ToString::to_string).collect(),
        };
        Ok(mirror.unbundle(transfer::bundle(&self.client, request).await?, Scrutiny::Lenient).await?)
    }
}

fn last_fetched(mirror: &Repository) -> Option<CommitId> {
    std::fs::read_to_string(mirror.path().join(FETCHED)).ok()?.parse().ok()
}
