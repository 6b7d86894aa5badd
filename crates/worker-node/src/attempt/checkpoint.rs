//! Sends a running session's files to the hub now and then, so that another machine can carry on from them.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Stdio;

use fleet_core::attempt::Purpose;
use fleet_core::hash::CommitId;

use fleet_git::{Repository, Withheld, Workspace};
use fleet_link::child;
use rustix::process::Signal;

use super::Attempt;
use crate::slots::Slot;
use crate::{Error, sandbox, secrets};

impl Attempt {
    /// Each checkpoint is made on the last that the hub got, so only what is new is sent.
    pub(super) async fn checkpoint_regularly(&self, slot: &Slot) -> ! {
        let Some(checkout) =
            self.assignment.checkout.as_ref().filter(|_| self.assignment.job.purpose() == Purpose::Work)
        else {
            std::future::pending().await
        };
        let (mut parent, mut has_warned) = (checkout.commit, false);
        loop {
            tokio::time::sleep(self.worker.checkpoint_every).await;
            match self.checkpoint(slot, parent).await {
                Ok(sent) => parent = sent.unwrap_or(parent),
                Err(error) if error.is_outage() || std::mem::replace(&mut has_warned, true) => {}
                Err(error) => tracing::warn!(%error, task = %self.assignment.task, "a checkpoint failed"),
            }
        }
    }

    async fn checkpoint(&self, slot: &Slot, parent: CommitId) -> Result<Option<CommitId>, Error> {
        let Some(checkout) = self.assignment.checkout.as_ref().filter(|_| !self.session.unready().exists())
        else {
            return Ok(None);
        };
        let (mirror, tree) =
            (self.worker.mirrors.of(checkout.target.repo).path().to_owned(), self.folder(slot));
        let (store, bundle) = (self.session.checkpoints(), self.session.checkpoint_bundle());
        fs_err::create_dir_all(&store)?;

        let policy = self.worker.launcher.policy(
            [mirror.clone(), Workspace::index_of(&tree), tree.clone(), self.session.secrets()],
            [store.clone()],
        );
        let mut command = sandbox::command(&self.worker.program, policy.as_ref(), None)?;
        command
            .args(["internal", "snapshot"])
            .args([&mirror, &tree, &store, &self.session.secrets()])
            .arg(parent.to_string());
        command.arg("--").args(self.session.notes().withheld().await?);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir("/");
        command
            .stdin(Stdio::null())
            .stdout(fs_err::File::create(&bundle)?.into_file())
            .stderr(Stdio::piped());
        child::end_with_parent(&mut command, Signal::KILL);

        let output =
            tokio::process::Command::from(command).kill_on_drop(true).spawn()?.wait_with_output().await?;
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(io::Error::other(said.trim().to_owned()).into());
        }
        let Ok(commit) = said.trim().parse() else { return Ok(None) };
        self.send_work(commit, &bundle, true).await.map(|()| Some(commit))
    }
}

/// The confined process's own `main`. Unless nothing has changed, it writes a bundle to standard output and the id of
/// its commit to standard error.
pub async fn snapshot(
    [mirror, tree, store, secrets]: [PathBuf; 4],
    parent: CommitId,
    withheld: Vec<PathBuf>,
) -> Result<(), Error> {
    let (store, withheld) =
        (Repository::own(store), Withheld { paths: withheld, contents: secrets::files(&secrets) });
    if let Some(commit) =
        Workspace::new(Repository::own(mirror), tree).snapshot(&store, parent, withheld).await?
    {
        let mut out = std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
        store.bundle(&[commit], &[parent], &mut out).await?;
        eprintln!("{commit}");
    }
    Ok(())
}
