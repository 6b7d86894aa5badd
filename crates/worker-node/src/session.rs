//! The folder of one attempt. It stays until the controller has committed the attempt's result.

use std::io;
use std::path::{Path, PathBuf};

use fleet_core::steering::Progress;
use fleet_git::Notes;
use fleet_link::disk;
use serde::{Deserialize, Serialize};

use crate::journal::Journal;

/// That leaves Chromium room for its socket.
const LONGEST_TMP: usize = 56;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SessionDir(PathBuf);

impl SessionDir {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn journal(&self) -> Journal {
        Journal::new(self.0.join("journal"))
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    /// `$FLEET_DONE`. The session may write the file but not its folder, so it can't be swapped for a link.
    pub(crate) fn done(&self) -> PathBuf {
        self.0.join("done")
    }

    /// What else the agent says of how it ends, kept in the same way.
    pub(crate) fn parting(&self) -> PathBuf {
        self.0.join("parting")
    }

    /// A script can be too long to be an argument.
    pub(crate) fn script(&self) -> PathBuf {
        self.0.join("script.sh")
    }

    /// `$FLEET_GOAL`, for a role that is a script.
    pub(crate) fn goal(&self) -> PathBuf {
        self.0.join("goal")
    }

    /// `$FLEET_ATTACHMENTS`.
    pub(crate) fn attachments(&self) -> PathBuf {
        self.0.join("attachments")
    }

    /// `$FLEET_SKILLS`.
    pub(crate) fn skills(&self) -> PathBuf {
        self.0.join("skills")
    }

    pub(crate) fn mcp_config(&self) -> PathBuf {
        self.0.join("mcp.json")
    }

    pub(crate) fn ticket(&self) -> PathBuf {
        self.0.join("ticket")
    }

    pub(crate) fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// `$TMPDIR`. Tools make sockets there, whose paths can't be long, so for a long one this is a link.
    pub(crate) fn short_tmp(&self) -> io::Result<PathBuf> {
        let Some(link) = self.tmp_link() else { return Ok(self.tmp()) };
        fs_err::os::unix::fs::symlink(self.tmp(), &link).map(|()| link)
    }

    fn tmp_link(&self) -> Option<PathBuf> {
        let name = self.0.file_name().filter(|_| self.tmp().as_os_str().len() > LONGEST_TMP)?;
        Some(format!("/tmp/fleet-{}", name.display()).into())
    }

    pub(crate) async fn delete(&self) -> io::Result<()> {
        if let Some(link) = self.tmp_link() {
            let _ = tokio::fs::remove_file(link).await;
        }
        fleet_git::wipe(&self.0).await
    }

    /// The granted secrets that are files.
    pub(crate) fn secrets(&self) -> PathBuf {
        self.0.join("secrets")
    }

    /// The engine's own id for its conversation, once it has ended.
    pub(crate) fn conversation(&self) -> PathBuf {
        self.0.join("conversation")
    }

    pub(crate) fn progress(&self) -> Option<Progress> {
        disk::read_json(&self.0.join("progress")).ok()?
    }

    pub(crate) fn write_progress(&self, progress: &Progress) -> io::Result<()> {
        let new = self.0.join("progress.new");
        fs_err::write(&new, serde_json::to_vec(progress)?)?;
        fs_err::rename(new, self.0.join("progress"))
    }

    /// The workspace of a task with no repository.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.0.join("work")
    }

    pub(crate) fn notes(&self) -> Notes {
        Notes::in_folder(&self.0)
    }

    /// It exists until all that must run before the engine has, and while it does the clone holds no work.
    pub(crate) fn unready(&self) -> PathBuf {
        self.0.join("unready")
    }

    /// The repository that checkpoints are made in.
    pub(crate) fn checkpoints(&self) -> PathBuf {
        self.0.join("checkpoints.git")
    }

    pub(crate) fn checkpoint_bundle(&self) -> PathBuf {
        self.0.join("checkpoint.bundle")
    }

    pub(crate) fn bundle(&self) -> PathBuf {
        self.0.join("work.bundle")
    }

    pub(crate) fn artifact(&self, index: usize) -> PathBuf {
        self.0.join(format!("artifact-{index}"))
    }
}
