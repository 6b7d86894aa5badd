//! Fetching from a URL and pushing to one, with a forge's token or else the credentials of whoever runs Fleet.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fleet_core::autonomy::Rebuff;
use fleet_core::hash::CommitId;
use fleet_core::repo::BranchName;
use fleet_core::scrub;

use crate::run::Run;
use crate::{Error, Repository};

/// What git and ssh say, in lower case, when a login is missing, wrong or not enough.
const LOGIN_TROUBLES: &[&str] = &[
    "authentication failed",
    "could not read username",
    "could not read password",
    "permission denied (",
    "returned error: 403",
];

pub struct Remote {
    pub url: String,
    pub token: Option<Token>,
}

/// Git gives it only to `site`, even after a redirect.
pub struct Token {
    pub site: String,
    pub user: String,
    pub secret: String,
}

impl Repository {
    /// The branch that a clone of it would start on, unless it has no commits.
    pub async fn default_branch(
        &self,
        remote: &Remote,
        patience: Duration,
    ) -> Result<Option<BranchName>, Error> {
        let asking =
            Run::remote(self.path(), "ls-remote", remote).args(["--symref", "--", &remote.url, "HEAD"]);
        let listing = within(patience, asking).await?;
        let head = listing.lines().find_map(|line| line.strip_circumfix("ref: refs/heads/", "\tHEAD"));
        Ok(head.map(str::parse).transpose()?)
    }

    /// The commit stays under a ref of its own, until the next such fetch.
    pub async fn fetch(
        &self,
        remote: &Remote,
        branch: &BranchName,
        patience: Duration,
    ) -> Result<CommitId, Error> {
        self.fetch_as(remote, branch, &format!("refs/fleet/upstream/{branch}"), patience).await
    }

    /// It leaves no ref, and any number may run at once.
    pub async fn glimpse(
        &self,
        remote: &Remote,
        branch: &BranchName,
        patience: Duration,
    ) -> Result<CommitId, Error> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!("refs/fleet/passing/{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let commit = self.fetch_as(remote, branch, &name, patience).await?;
        self.update_refs(&[(name, None)]).await.map(|()| commit)
    }

    async fn fetch_as(
        &self,
        remote: &Remote,
        branch: &BranchName,
        name: &str,
        patience: Duration,
    ) -> Result<CommitId, Error> {
        let _ = std::fs::remove_file(self.path().join(format!("{name}.lock")));
        let options =
            ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--", &remote.url];
        let fetching = Run::remote(self.path(), "fetch", remote)
            .args(options)
            .arg(format!("+{}:{name}", branch.full_ref()));
        within(patience, fetching).await?;
        self.sync(["objects/pack"]).await?;
        Ok(self.git("rev-parse").arg(name).text().await?.parse()?)
    }

    /// Moves a branch there forward to `commit`, unless it has that already or has lost `after`. Nothing else is sent,
    /// whatever the user's settings.
    pub async fn send(
        &self,
        remote: &Remote,
        branch: &BranchName,
        (after, commit): (Option<CommitId>, CommitId),
        patience: Duration,
    ) -> Result<(), Rebuff> {
        let has = async |commit| {
            let theirs = self.glimpse(remote, branch, patience).await.map_err(rebuff)?;
            self.is_ancestor(commit, theirs).await.map_err(rebuff)
        };
        if let Some(after) = after
            && !has(after).await?
        {
            return Err(Rebuff::Rewritten);
        }

        let options = ["--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", &remote.url];
        let pushing = Run::remote(self.path(), "push", remote)
            .args(options)
            .arg(format!("{commit}:{}", branch.full_ref()));
        match within(patience, pushing).await.map(drop).map_err(rebuff) {
            Err(Rebuff::Diverged) if has(commit).await? => Ok(()),
            result => result,
        }
    }
}

fn rebuff(error: Error) -> Rebuff {
    let words =
        scrub::urls(&if let Error::Failed { message, .. } = error { message } else { error.to_string() });
    if words.contains("! [remote rejected]") {
        let said = words
            .lines()
            .filter_map(|line| line.strip_prefix("remote:").or(line.split("[remote rejected]").nth(1)));
        Rebuff::Declined(said.collect::<Vec<_>>().join(" "))
    } else if words.contains("! [rejected]") {
        Rebuff::Diverged
    } else if words.contains("couldn't find remote ref") {
        Rebuff::Rewritten
    } else if LOGIN_TROUBLES.iter().any(|sign| words.to_lowercase().contains(sign)) {
        // That one is about Fleet's own way to keep git from asking.
        Rebuff::Login(words.lines().filter(|line| !line.contains("askpass")).collect::<Vec<_>>().join("\n"))
    } else {
        Rebuff::Unreachable(words)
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
