//! A small repository made from scratch, for the demo. None of the machine's git settings apply to it.

use std::path::PathBuf;

use crate::Error;
use crate::checkout::REMOTE;
use crate::run::Run;

pub struct Sample(PathBuf);

impl Sample {
    pub const BRANCH: &str = "main";

    pub async fn create(folder: PathBuf, files: &[(&str, &str)], message: &str) -> Result<Self, Error> {
        fs_err::create_dir_all(&folder)?;
        files.iter().try_for_each(|(name, text)| fs_err::write(folder.join(name), text))?;

        let sample = Self(folder);
        sample.git("init").args(["--template=", "--initial-branch", Self::BRANCH]).bytes().await?;
        sample.git("add").arg("--all").bytes().await?;
        sample.git("commit").args(["--message", message]).bytes().await?;
        Ok(sample)
    }

    fn git(&self, command: &'static str) -> Run {
        let git_dir = self.0.join(".git");
        Run::own(&git_dir, command).work_tree(&self.0, &git_dir.join("index"))
    }

    /// Pulls from the hub, and returns the history with a line for each commit.
    pub async fn pull(&self) -> Result<String, Error> {
        self.git("pull").args(["--ff-only", REMOTE, Self::BRANCH]).bytes().await?;
        self.git("log").arg("--format=%h  %<(24)%s %(trailers:key=Fleet-Worker,separator=%x2C)").text().await
    }
}
