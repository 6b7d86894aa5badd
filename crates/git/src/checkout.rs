//! A person's own checkout. Fleet reads it and adds a remote to it, and touches no file of one that it didn't make.

use std::path::{Path, PathBuf};

use fleet_core::hash::CommitId;
use fleet_core::wiki;

use crate::{Error, Repository};

/// The name of the remote, and of its transport.
pub const REMOTE: &str = "fleet";

#[derive(Debug)]
pub struct Checkout(Repository);

impl Checkout {
    /// The checkout that `folder` is in.
    pub async fn containing(folder: &Path) -> Result<Self, Error> {
        match Repository::personal(folder).git("rev-parse").arg("--show-toplevel").text().await {
            Ok(root) => Ok(Self(Repository::personal(PathBuf::from(root)))),
            Err(Error::Failed { message, .. }) if !message.contains("dubious ownership") => {
                Err(Error::NotARepository(std::path::absolute(folder)?))
            }
            Err(other) => Err(other),
        }
    }

    /// Makes an empty one. The folder must exist.
    pub async fn create(folder: &Path) -> Result<Self, Error> {
        let repository = Repository::personal(folder);
        repository.git("init").arg("--quiet").bytes().await?;
        Ok(Self(repository))
    }

    /// Fills a new checkout with a commit that may not have been looked at yet, so no hook is run.
    pub async fn fill(&self, commit: CommitId) -> Result<(), Error> {
        self.0.git("update-ref").args(["--no-deref", "HEAD"]).arg(commit.to_string()).bytes().await?;
        self.0.git("read-tree").args(["--reset", "-u", "HEAD"]).bytes().await.map(drop)
    }

    /// Fills a new checkout with a branch of the remote, whose files then keep their line ends, and which a pull merges.
    pub async fn track(&self, branch: &str) -> Result<(), Error> {
        for setting in ["core.autocrlf", "pull.rebase"] {
            self.0.git("config").args(["--local", setting, "false"]).bytes().await?;
        }
        self.0.git("fetch").args(["--quiet", REMOTE]).bytes().await?;
        let start = ["--quiet", "--track", "-B", branch, &format!("{REMOTE}/{branch}")];
        self.0.git("checkout").args(start).bytes().await.map(drop)
    }

    pub fn repository(&self) -> &Repository {
        &self.0
    }

    /// The current branch, unless the head is detached.
    pub async fn branch(&self) -> Result<Option<String>, Error> {
        let name = self.0.git("branch").arg("--show-current").text().await?;
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    pub async fn is_shallow(&self) -> Result<bool, Error> {
        Ok(self.0.git("rev-parse").arg("--is-shallow-repository").text().await? == "true")
    }

    pub async fn is_sha256(&self) -> Result<bool, Error> {
        Ok(self.0.git("rev-parse").arg("--show-object-format").text().await? == "sha256")
    }

    pub async fn has_uncommitted_changes(&self) -> Result<bool, Error> {
        let status = self.0.git("status").args(["--porcelain", "--untracked-files=normal"]);
        Ok(!status.bytes().await?.is_empty())
    }

    /// A folder that is ignored as a whole stands for all in it.
    pub async fn ignored(&self) -> Result<Vec<String>, Error> {
        let listing = self.0.git("status").args(["--porcelain", "-z", "--ignored=matching"]).text().await?;
        Ok(listing.split('\0').filter_map(|entry| entry.strip_prefix("!! ")).map(String::from).collect())
    }

    /// How many commits `head` has that the hub lacks, whose trunk is at `tip`.
    pub async fn commits_ahead_of(&self, head: CommitId, trunk: &str, tip: CommitId) -> Result<u64, Error> {
        let base = self.0.resolve(&tip.to_string()).await?;
        let base = base.map_or_else(|| format!("refs/remotes/{REMOTE}/{trunk}"), |tip| tip.to_string());
        let count = self.0.git("rev-list").args(["--count", "--ignore-missing", &head.to_string(), "--not"]);
        let count = count.arg(base).text().await?;
        Ok(count.parse().unwrap_or_default())
    }

    /// Its remote `origin`, without any password.
    pub async fn origin(&self) -> Result<Option<String>, Error> {
        let (is_set, url) = self.0.git("config").arg("remote.origin.url").ask().await?;
        let is_relative = url.starts_with('.');
        Ok(is_set.then(|| {
            if is_relative { self.0.path().join(url).display().to_string() } else { without_login(&url) }
        }))
    }

    /// The same, unless its owner has pushes go elsewhere, or nowhere.
    pub async fn upstream(&self) -> Result<Option<String>, Error> {
        let (has_other, other) = self.0.git("config").arg("remote.origin.pushurl").ask().await?;
        Ok(self.origin().await?.filter(|url| !has_other || *url == without_login(&other)))
    }

    /// The hub's name for this repository, if it has been added.
    pub async fn hub_name(&self) -> Result<Option<String>, Error> {
        let (_, url) = self.0.git("config").arg(format!("remote.{REMOTE}.url")).ask().await?;
        Ok(url.strip_prefix(&format!("{REMOTE}::")).filter(|name| *name != wiki::REPO_NAME).map(String::from))
    }

    /// Adds the remote. `helper` is the command that speaks git's remote-helper protocol; git finds it through
    /// an alias, so nothing need be on PATH.
    pub async fn add_remote(&self, name: &str, helper: &[&str]) -> Result<(), Error> {
        let helper = shlex::try_join(helper.iter().copied()).map_err(std::io::Error::other)?;
        let settings = [
            (format!("remote.{REMOTE}.url"), format!("{REMOTE}::{name}")),
            (format!("remote.{REMOTE}.fetch"), format!("+refs/heads/*:refs/remotes/{REMOTE}/*")),
            (format!("alias.remote-{REMOTE}"), format!("!{helper}")),
        ];
        for (key, value) in settings {
            self.0.git("config").args(["--local", "--replace-all", &key, &value]).bytes().await?;
        }
        Ok(())
    }
}

impl Repository {
    /// Commits here that the hub has too, whose trunk is at `tip`. What was fetched from it is only a last resort, since a restored
    /// hub lacks some of that.
    pub async fn known_to_hub(&self, tip: CommitId) -> Result<Vec<CommitId>, Error> {
        match self.resolve(&tip.to_string()).await? {
            Some(tip) => Ok(vec![tip]),
            None => Ok(self.refs(&[&format!("refs/remotes/{REMOTE}")]).await?.into_values().collect()),
        }
    }
}

/// A web address's user name is often a token. Any other kind of address keeps its own, and loses only a password.
pub fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let Some(at) = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@') else { return url.into() };
    match scheme.to_lowercase().as_str() {
        "http" | "https" => format!("{scheme}://{}", &rest[at + 1..]),
        _ => format!("{scheme}://{}{}", rest[..at].split(':').next().unwrap_or_default(), &rest[at..]),
    }
}
