//! Fetching from a URL, with the credentials of whoever runs Fleet.

use std::path::Path;
use std::time::Duration;

use fleet_core::hash::CommitId;
use fleet_core::repo::BranchName;

use crate::run::Run;
use crate::{Error, Repository};

impl Repository {
    /// The branch that a clone of `url` would start on, unless it has no commits.
    pub async fn default_branch(&self, url: &str, patience: Duration) -> Result<Option<BranchName>, Error> {
        let asking = Run::remote(self.path(), "ls-remote").args(["--symref", "--", url, "HEAD"]);
        let listing = within(patience, asking).await?;
        let head =
            listing.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        Ok(head.map(str::parse).transpose()?)
    }

    /// Moves no branch. Fetches for different branches may run at once.
    pub async fn fetch(
        &self,
        url: &str,
        branch: &BranchName,
        for_branch: &BranchName,
        patience: Duration,
    ) -> Result<CommitId, Error> {
        let name = format!("refs/fleet/upstream/{for_branch}");
        let _ = std::fs::remove_file(self.path().join(format!("{name}.lock")));
        let options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--", url];
        let fetching =
            Run::remote(self.path(), "fetch").args(options).arg(format!("+{}:{name}", branch.full_ref()));
        within(patience, fetching).await?;
        self.sync(["objects/pack"]).await?;
        Ok(self.git("rev-parse").arg(name).text().await?.parse()?)
    }
}

/// Puts the files of the newest commit at `url` in a new folder.
pub async fn clone_tip(url: &str, folder: &Path) -> Result<CommitId, Error> {
    let options = ["--quiet", "--depth=1", "--config=core.autocrlf=false", "--", url];
    Run::personal(Path::new("."), "clone").args(options).arg(folder).bytes().await?;
    Ok(Run::personal(folder, "rev-parse").arg("HEAD").text().await?.parse()?)
}

pub(crate) async fn within(patience: Duration, run: Run) -> Result<String, Error> {
    let command = run.name.into();
    let late = |_| Error::Failed { command, message: format!("no end after {patience:?}") };
    tokio::time::timeout(patience, run.text()).await.map_err(late)?
}
