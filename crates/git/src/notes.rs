//! What only a clone's own `.git` knows: the agent's commits, the ignored files that it added or took out, and the
//! submodules that it changed.
//!
//! Reading that `.git` runs whatever the agent has set in it, so a script does so inside the session's sandbox
//! and leaves files. Fleet trusts those no more than it trusts the agent.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fleet_core::hash::CommitId;
use fleet_core::text::headline;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, BufReader};

use crate::{Error, Repository, Scrutiny};

const LONGEST_LIST: u64 = 16 << 20;
const LONGEST_HEADER: u64 = 128 << 10;

#[derive(Debug)]
pub struct Notes {
    forced: PathBuf,
    history: PathBuf,
    submodules: PathBuf,
    untracked: PathBuf,
    /// Fleet writes this one itself.
    withheld: PathBuf,
}

/// Where the agent's index differs from what the files and the ignore rules alone would give.
#[derive(Default)]
pub(crate) struct Overrides {
    /// Ignored files and new submodules.
    pub(crate) forced: Vec<PathBuf>,
    pub(crate) untracked: BTreeSet<PathBuf>,
    pub(crate) withheld: Withheld,
}

/// The files that hold secrets. In a commit they stay as they were, whatever the agent did.
#[derive(Default)]
pub struct Withheld {
    pub paths: Vec<PathBuf>,
    /// By these they are known wherever they have been moved or copied to.
    pub contents: Vec<Vec<u8>>,
}

impl Withheld {
    pub fn covers(&self, tree: &Path, path: &Path) -> bool {
        let is_copy = |file: PathBuf| {
            let facts = file.symlink_metadata().ok().filter(Metadata::is_file);
            let mut alike =
                self.contents.iter().filter(|it| facts.as_ref().map(Metadata::len) == Some(it.len() as u64));
            alike.any(|secret| std::fs::read(&file).is_ok_and(|contents| contents == *secret))
        };
        self.paths.iter().any(|it| it == path) || (!self.contents.is_empty() && is_copy(tree.join(path)))
    }
}

/// The end of a line of commits that the agent made.
pub(crate) struct Tip {
    pub(crate) commit: CommitId,
    pub(crate) is_checked_out: bool,
}

impl Notes {
    /// The session must be able to write the [files](Self::create) but not `folder`.
    pub fn in_folder(folder: &Path) -> Self {
        let [forced, history, submodules, untracked] =
            ["forced", "history.bundle", "submodules", "untracked"].map(|it| folder.join(it));
        Self { forced, history, submodules, untracked, withheld: folder.join("withheld") }
    }

    pub fn create(&self) -> io::Result<[PathBuf; 4]> {
        let files = self.files();
        files.iter().try_for_each(|file| fs_err::write(file, ""))?;
        Ok(files)
    }

    /// The arguments with which `sh` takes the notes of a clone that began at `start`.
    pub fn script(&self, start: CommitId) -> Vec<String> {
        let command = ["-c".into(), include_str!("notes.sh").into(), "notes".into(), start.to_string()];
        command.into_iter().chain(self.files().map(|file| file.display().to_string())).collect()
    }

    fn files(&self) -> [PathBuf; 4] {
        [&self.forced, &self.history, &self.submodules, &self.untracked].map(PathBuf::clone)
    }

    /// Names files that hold secrets, and so must never be in a commit.
    pub async fn withhold(&self, paths: &[impl AsRef<OsStr>]) -> io::Result<()> {
        let names: Vec<_> =
            paths.iter().flat_map(|path| [path.as_ref().as_bytes(), b"\0"].concat()).collect();
        let mut list = fs_err::OpenOptions::new().create(true).append(true).open(&self.withheld)?;
        tokio::task::spawn_blocking(move || list.write_all(&names).and_then(|()| list.sync_all())).await?
    }

    pub async fn withheld(&self) -> io::Result<Vec<PathBuf>> {
        Ok(paths(&read_list(&self.withheld).await?).collect())
    }

    /// One that has changes which are nowhere else.
    pub(crate) async fn changed_submodule(&self) -> io::Result<Option<String>> {
        let list = read_list(&self.submodules).await?;
        Ok(String::from_utf8_lossy(&list).lines().next().map(headline))
    }

    pub(crate) async fn overrides(&self, tree: &Path) -> io::Result<Overrides> {
        let can_be_added = |name: &PathBuf| {
            tree.join(name)
                .symlink_metadata()
                .is_ok_and(|found| !found.is_dir() || tree.join(name).join(".git").exists())
        };
        let forced = paths(&read_list(&self.forced).await?).filter(can_be_added).collect();
        let untracked = paths(&read_list(&self.untracked).await?).collect();
        Ok(Overrides {
            forced,
            untracked,
            withheld: Withheld { paths: self.withheld().await?, contents: Vec::new() },
        })
    }

    pub(crate) async fn import_history(
        &self,
        mirror: &Repository,
        start: CommitId,
    ) -> Result<Vec<Tip>, Error> {
        let Ok(file) = tokio::fs::File::open(&self.history).await else { return Ok(Vec::new()) };
        let (mut bundle, mut tips) = (BufReader::new(file), Vec::new());

        let mut header = (&mut bundle).take(LONGEST_HEADER).lines();
        while let Some(line) = header.next_line().await?.filter(|line| !line.is_empty()) {
            let (commit, name) = line.split_once(' ').unwrap_or_default();
            tips.extend(commit.parse().map(|commit| Tip { commit, is_checked_out: name == "HEAD" }));
        }
        if tips.is_empty() {
            return Ok(tips);
        }

        bundle.rewind().await?;
        mirror.unbundle(bundle, Scrutiny::Strict).await?;
        let known = mirror.known(&tips.iter().map(|tip| tip.commit).collect::<Vec<_>>()).await?;
        tips.retain(|tip| known.contains(&tip.commit));

        let withheld = self.withheld().await?;
        if !withheld.is_empty() && !tips.is_empty() {
            let search = mirror.git("rev-list").args(["-1", "--full-history", &format!("^{start}")]);
            let search = search.args(tips.iter().map(|tip| tip.commit.to_string())).arg("--").args(withheld);
            if !search.bytes().await?.is_empty() {
                tips.clear();
            }
        }
        Ok(tips)
    }
}

async fn read_list(path: &Path) -> io::Result<Vec<u8>> {
    let mut list = Vec::new();
    if let Ok(file) = tokio::fs::File::open(path).await {
        file.take(LONGEST_LIST).read_to_end(&mut list).await?;
    }
    Ok(list)
}

/// Each ends in a NUL.
pub(crate) fn paths(list: &[u8]) -> impl Iterator<Item = PathBuf> {
    list.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(|name| OsStr::from_bytes(name).into())
}
