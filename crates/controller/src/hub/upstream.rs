//! Bringing in what upstream has, and making landed work again on top of that.

use std::collections::BTreeSet;
use std::time::Duration;

use fleet_core::hash::CommitId;
use fleet_core::merge::{Fetch, Upstream};
use fleet_core::repo::Repo;
use fleet_core::text::some_of;

use super::Hub;
use crate::Error;

/// How long new work waits for an upstream that doesn't answer.
const FETCH_TIMEOUT: Duration = Duration::from_secs(120);

impl Hub {
    pub(super) async fn follow(&self, fetch: &Fetch) -> Upstream {
        let (repository, remote) = (self.repository(fetch.target.repo), self.keyring.remote(&fetch.url));
        let theirs = match fetch.branch == fetch.target.branch {
            true => repository.fetch(&remote, &fetch.branch, FETCH_TIMEOUT).await,
            false => repository.glimpse(&remote, &fetch.branch, FETCH_TIMEOUT).await,
        };
        match theirs {
            Ok(theirs) => {
                self.merge(fetch, theirs).await.unwrap_or_else(|error| Upstream::Refused(error.to_string()))
            }
            Err(error) => Upstream::Unreachable(error.to_string()),
        }
    }

    async fn merge(&self, fetch: &Fetch, theirs: CommitId) -> Result<Upstream, Error> {
        let Fetch { target, onto, replaces, needs, .. } = fetch;
        if let Some(after) = fetch.after
            && !self.repository(target.repo).is_ancestor(after, theirs).await?
        {
            self.repository(target.repo).set_ref(&format!("refs/fleet/rewritten/{onto}"), *onto).await?;
            return Ok(Upstream::Rewritten(theirs));
        }
        let commit = if *replaces { theirs } else { self.take_in(target, *onto, theirs, "upstream").await? };

        let (repository, mut lacks) = (self.repository(target.repo), BTreeSet::new());
        for &need in needs {
            // Git fails on a commit that it has never seen.
            if !repository.is_ancestor(need, commit).await.unwrap_or(false) {
                lacks.insert(need);
            }
        }
        Ok(Upstream::Merged { commit, lacks })
    }

    /// The tip of a line on upstream's trunk that has these changes and no others, unless upstream has them all.
    pub(crate) async fn copy_onto_upstream(
        &self,
        repo: &Repo,
        url: &str,
        commits: &[CommitId],
    ) -> Result<Option<CommitId>, Error> {
        let (repository, remote) = (self.repository(repo.id), self.keyring.remote(url));
        let base = repository.glimpse(&remote, &repo.trunk, FETCH_TIMEOUT).await;
        let base = base.map_err(|error| Error::Forge(format!("upstream could not be fetched: {error}")))?;

        let mut tip = base;
        for &commit in commits {
            tip = repository.copy(commit, tip).await?.map_err(|paths| {
                let (paths, trunk) = (some_of(paths.iter().cloned(), paths.len()), &repo.trunk);
                Error::Forge(format!(
                    "{commit:.8} conflicts with upstream's {trunk} in {paths}, as it does if it builds on work that only the hub has"
                ))
            })?;
        }
        Ok(Some(tip).filter(|tip| *tip != base))
    }
}
