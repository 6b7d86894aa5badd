//! Making a few files the whole of a remote's branch, as one more commit on it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use fleet_core::hash::CommitId;
use fleet_core::repo::BranchName;

use crate::remote::within;
use crate::run::Run;
use crate::{Error, Remote, Repository};

pub struct Publication<'a> {
    pub url: &'a str,
    pub branch: &'a BranchName,
    /// The text of each, by its path.
    pub files: &'a BTreeMap<String, String>,
}

impl Publication<'_> {
    /// Returns the new commit, unless the branch was like that already. `scratch` is an empty folder.
    pub async fn push(
        &self,
        scratch: &Path,
        message: &str,
        patience: Duration,
    ) -> Result<Option<CommitId>, Error> {
        let (repository, branch) = (Repository::own(scratch.join("git")), self.branch.full_ref());
        repository.init().await?;
        let tree = self.write_tree(&repository, scratch).await?;

        let remote = Remote { url: self.url.into(), token: None };
        let listing = Run::remote(repository.path(), "ls-remote", &remote).args(["--", self.url, &branch]);
        let mut tip = None;
        if !within(patience, listing).await?.is_empty() {
            let theirs = repository.fetch(&remote, self.branch, patience).await?;
            if repository.tree_of(theirs).await? == tree {
                return Ok(None);
            }
            tip = Some(theirs);
        }

        let commit = repository.commit(&tree, tip.as_slice(), message).await?;
        let push = Run::remote(repository.path(), "push", &remote).args(["--quiet", "--", self.url]);
        within(patience, push.arg(format!("{commit}:{branch}"))).await.map(|_| Some(commit))
    }

    async fn write_tree(&self, repository: &Repository, scratch: &Path) -> Result<String, Error> {
        let (folder, index) = (scratch.join("files"), scratch.join("index"));
        for (name, text) in self.files {
            fs_err::create_dir_all(folder.join(name).with_file_name(""))?;
            fs_err::write(folder.join(name), text)?;
        }
        repository.git("add").work_tree(&folder, &index).arg("--all").bytes().await?;
        repository.git("write-tree").work_tree(&folder, &index).text().await
    }
}
