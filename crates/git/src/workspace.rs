//! A warm clone that an agent may do anything to.
//!
//! Fleet never reads the clone's own `.git`. It resets and collects through the mirror and an index of its
//! own, so no hook or setting that an agent plants is ever run, and no link is followed out of the clone.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fleet_core::hash::CommitId;
use fleet_core::repo::BranchName;

use crate::run::Run;
use crate::{Error, Repository};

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

    pub fn path(&self) -> &Path {
        &self.tree
    }

    fn git(&self, command: &'static str) -> Run {
        self.mirror.git(command).work_tree(&self.tree, &self.index)
    }

    /// Makes it a clean clone at `commit`. Ignored files stay, so that builds start warm.
    pub async fn reset(&self, commit: CommitId, branch: &BranchName) -> Result<(), Error> {
        if self.check_out(commit).await.is_err() {
            // The last session left something that git can't undo, so this one starts cold.
            for path in [&self.tree, &self.index, &self.index.with_added_extension("lock")] {
                wipe(path).await?;
            }
            self.check_out(commit).await?;
        }
        Ok(self.write_git_dir(commit, branch)?)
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

    /// Commits every file that isn't ignored on top of `start`, unless nothing differs from it.
    pub async fn collect(&self, start: CommitId, message: &str) -> Result<Option<CommitId>, Error> {
        // A killed worker may have been here before.
        wipe(&self.index.with_added_extension("lock")).await?;
        while self.dissolve_inner_repositories().await? {}
        self.git("add").arg("--all").bytes().await?;

        let tree = self.git("write-tree").text().await?;
        if tree == self.mirror.tree_of(start).await? {
            return Ok(None);
        }
        self.mirror.commit(&tree, &[start], message).await.map(Some)
    }

    /// Git would record a repository inside the clone as a bare pointer, losing its files, and would obey its
    /// settings. Returns whether there was one, as it may have hidden others.
    async fn dissolve_inner_repositories(&self) -> Result<bool, Error> {
        let listing = self.git("ls-files").args(["-z", "-t", "--stage", "--others", "--exclude-standard"]);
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

/// Removes whatever a session left at `path`, read-only folders included, following no link.
pub async fn wipe(path: &Path) -> io::Result<()> {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => std::fs::remove_dir_all(&path).or_else(|_| {
            unlock(&path)?;
            fs_err::remove_dir_all(&path)
        }),
        _ => fs_err::remove_file(&path),
    })
    .await?
}

fn unlock(root: &Path) -> io::Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        fs_err::set_permissions(&folder, std::fs::Permissions::from_mode(0o700))?;
        for entry in fs_err::read_dir(&folder)? {
            let entry = entry?;
            folders.extend(entry.file_type()?.is_dir().then(|| entry.path()));
        }
    }
    Ok(())
}
