//! What only a clone's own `.git` knows: the agent's commits, and the ignored files that it added anyway.
//!
//! Reading that `.git` runs whatever the agent has set in it, so a script does so inside the session's sandbox
//! and leaves two files. Fleet trusts those no more than it trusts the agent.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fleet_core::hash::CommitId;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, BufReader};

use crate::{Error, Repository, Scrutiny};

const LONGEST_LIST: u64 = 16 << 20;
const LONGEST_HEADER: u64 = 128 << 10;

#[derive(Debug)]
pub struct Notes {
    forced: PathBuf,
    history: PathBuf,
}

/// The end of a line of commits that the agent made.
pub(crate) struct Tip {
    pub(crate) commit: CommitId,
    pub(crate) is_checked_out: bool,
}

impl Notes {
    /// The session must be able to write the [files](Self::create) but not `folder`.
    pub fn in_folder(folder: &Path) -> Self {
        Self { forced: folder.join("forced"), history: folder.join("history.bundle") }
    }

    pub fn create(&self) -> io::Result<[PathBuf; 2]> {
        let files = [self.forced.clone(), self.history.clone()];
        files.iter().try_for_each(|file| fs_err::write(file, ""))?;
        Ok(files)
    }

    /// The arguments with which `sh` takes the notes of a clone that began at `start`.
    pub fn script(&self, start: CommitId) -> Vec<String> {
        let (forced, history) = (self.forced.display().to_string(), self.history.display().to_string());
        vec!["-c".into(), include_str!("notes.sh").into(), "notes".into(), start.to_string(), forced, history]
    }

    /// The noted files that `tree` still has, each ending in a NUL.
    pub(crate) async fn forced(&self, tree: &Path) -> io::Result<Vec<u8>> {
        let mut list = Vec::new();
        if let Ok(file) = tokio::fs::File::open(&self.forced).await {
            file.take(LONGEST_LIST).read_to_end(&mut list).await?;
        }
        let is_there = |entry: &&[u8]| {
            let path = tree.join(OsStr::from_bytes(entry.strip_suffix(b"\0").unwrap_or_default()));
            path.symlink_metadata().is_ok_and(|found| !found.is_dir())
        };
        Ok(list.split_inclusive(|&byte| byte == 0).filter(is_there).flatten().copied().collect())
    }

    pub(crate) async fn import_history(&self, mirror: &Repository) -> Result<Vec<Tip>, Error> {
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
        Ok(tips)
    }
}
