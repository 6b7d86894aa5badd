//! A warm clone that an agent may do anything to.
//!
//! Outside the sandbox, Fleet never reads the clone's own `.git`. It resets and collects through the mirror and
//! an index of its own, so no hook or setting that an agent plants is run, and no link is followed out.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use fleet_core::hash::CommitId;
use fleet_core::repo::BranchName;

use crate::run::Run;
use crate::wipe::{unlock, wipe};
use crate::{Error, Notes, Repository};

const CLONE_SETTINGS: &str = "\
[core]
\trepositoryformatversion = 0
\tbare = false
[user]
\tname = Fleet agent
\temail = agent@fleet.invalid
[commit]
\tgpgSign = false
";

/// All that a session left, as one commit.
#[derive(Debug, PartialEq)]
pub struct Collected {
    /// Its first parent is where the session started, and any others are the agent's own commits.
    pub commit: CommitId,
    /// A commit on another branch or in the stash, when the workspace's own files have not changed at all.
    pub stranded: Option<CommitId>,
}

#[derive(Debug)]
pub struct Workspace {
    mirror: Repository,
    tree: PathBuf,
    index: PathBuf,
}

impl Workspace {
    /// Its index is kept beside `tree`, where a session can't write.
    pub fn new(mirror: Repository, tree: PathBuf) -> Self {
        Self { mirror, index: tree.with_added_extension("index"), tree }
    }

    fn git(&self, command: &'static str) -> Run {
        self.mirror.git(command).work_tree(&self.tree, &self.index)
    }

    /// Makes it a clean clone at `commit`. Ignored files stay, so that builds start warm.
    pub async fn reset(&self, commit: CommitId, branch: &BranchName) -> Result<(), Error> {
        if self.check_out(commit).await.is_err() {
            // The last session left something that git can't undo, so this one starts cold.
            self.discard().await?;
            self.check_out(commit).await?;
        }
        Ok(self.write_git_dir(commit, branch)?)
    }

    /// Deletes it, ignored files and all.
    pub async fn discard(&self) -> Result<(), Error> {
        for path in [&self.index, &self.index.with_added_extension("lock"), &self.tree] {
            wipe(path).await?;
        }
        Ok(())
    }

    async fn check_out(&self, commit: CommitId) -> Result<(), Error> {
        fs_err::create_dir_all(&self.tree)?;
        wipe(&self.tree.join(".git")).await?;
        self.git("read-tree").args(["--reset", "-u"]).arg(commit.to_string()).bytes().await?;
        self.git("clean").arg("-ffdq").bytes().await.map(drop)
    }

    fn write_git_dir(&self, commit: CommitId, branch: &BranchName) -> io::Result<()> {
        let git_dir = self.tree.join(".git");
        let files = [
            ("HEAD".into(), format!("ref: {}\n", branch.full_ref())),
            ("config".into(), CLONE_SETTINGS.into()),
            ("objects/info/alternates".into(), format!("{}\n", self.mirror.path().join("objects").display())),
            (branch.full_ref(), format!("{commit}\n")),
        ];
        for (name, contents) in files {
            let path = git_dir.join(name);
            fs_err::create_dir_all(path.parent().unwrap_or(&git_dir))?;
            fs_err::write(path, contents)?;
        }
        fs_err::copy(&self.index, git_dir.join("index")).map(drop)
    }

    /// Commits every file that isn't ignored or that the agent added, unless the session left nothing.
    pub async fn collect(
        &self,
        start: CommitId,
        notes: &Notes,
        message: &str,
    ) -> Result<Option<Collected>, Error> {
        if self.stage(notes).await.is_err() {
            unlock(&self.tree).await?;
            self.stage(notes).await?;
        }
        let tree = self.git("write-tree").text().await?;
        // An agent that has mangled its history still has its files collected.
        let tips = notes.import_history(&self.mirror).await.unwrap_or_default();
        let is_unchanged = tree == self.mirror.tree_of(start).await?;
        if is_unchanged && tips.is_empty() {
            return Ok(None);
        }

        let parents: Vec<_> = [start].into_iter().chain(tips.iter().map(|tip| tip.commit)).collect();
        let stranded = tips.iter().find(|tip| is_unchanged && !tip.is_checked_out).map(|tip| tip.commit);
        Ok(Some(Collected { commit: self.mirror.commit(&tree, &parents, message).await?, stranded }))
    }

    async fn stage(&self, notes: &Notes) -> Result<(), Error> {
        // A killed worker may have been here before.
        wipe(&self.index.with_added_extension("lock")).await?;
        while self.dissolve_inner_repositories().await? {}
        self.git("add").arg("--all").bytes().await?;

        let forced = notes.forced(&self.tree).await?;
        if !forced.is_empty() {
            self.git("update-index").args(["--add", "--replace", "-z", "--stdin"]).feed(&forced[..]).await?;
        }
        Ok(())
    }

    /// Git would record a repository inside the clone as a bare pointer, losing its files, and would obey its
    /// settings. Returns whether there was one, as it may have hidden others.
    async fn dissolve_inner_repositories(&self) -> Result<bool, Error> {
        let listing = self.git("ls-files").args(["-z", "-t", "--stage", "--others", "--exclude-standard"]);
        // Git only warns of a folder that it can't read, and would leave its files out.
        let listing = listing.failing_on("Permission denied");
        let (listing, root) = (listing.bytes().await?, fs_err::canonicalize(&self.tree)?);

        let mut found = false;
        for folder in listing.split(|&byte| byte == 0).filter_map(inner_repository) {
            let Ok(folder) = root.join(folder).canonicalize() else { continue };
            if folder.starts_with(&root) && folder.join(".git").symlink_metadata().is_ok() {
                wipe(&folder.join(".git")).await?;
                found = true;
            }
        }
        Ok(found)
    }
}

/// The path in a line of `ls-files`, if it is an untracked repository or a submodule.
fn inner_repository(line: &[u8]) -> Option<&OsStr> {
    let path = match line.strip_prefix(b"? ") {
        Some(untracked) => untracked.strip_suffix(b"/")?,
        None => line.strip_prefix(b"H 160000 ")?.splitn(2, |&byte| byte == b'\t').nth(1)?,
    };
    Some(OsStr::from_bytes(path))
}
