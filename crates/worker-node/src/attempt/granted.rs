//! The secrets that an attempt was granted: fetched before its session, and gone after it.

use std::io;
use std::path::{Path, PathBuf};

use fleet_git::{Withheld, wipe};
use fleet_link::{disk, transfer};
use fleet_proto::{Secret, SecretsRequest};
use tokio::task::spawn_blocking;

use super::Attempt;
use crate::launch::Step;
use crate::{Error, secrets};

impl Attempt {
    pub(super) async fn fetch_secrets(&self) -> Result<Vec<Secret>, Error> {
        if self.assignment.secrets.is_empty() {
            return Ok(Vec::new());
        }
        let request = SecretsRequest { attempt: self.assignment.attempt.to_string() };
        let fetch = || async { Ok(self.worker.client.uploads().get_secrets(request.clone()).await?) };
        match transfer::persist(Error::is_outage, fetch).await {
            Err(Error::Link(fleet_link::Error::Call(status))) if status.code() == tonic::Code::NotFound => {
                Err(Error::NoSecret(status.message().into()))
            }
            reply => Ok(reply?.into_inner().secrets),
        }
    }

    /// The step that puts those which are files in the workspace. It is confined, since a commit may have links.
    pub(super) async fn stage_secrets(&self, secrets: &[Secret]) -> io::Result<Option<Step>> {
        let files: Vec<_> = secrets.iter().filter_map(|it| Some((it, it.path.as_deref()?))).collect();
        if files.is_empty() {
            return Ok(None);
        }
        self.session.notes().withhold(&files.iter().map(|(_, path)| *path).collect::<Vec<_>>()).await?;
        disk::create_private_dir(&self.session.secrets())?;

        let mut arguments = ["-c", include_str!("granted.sh"), "secrets"].map(String::from).to_vec();
        for (secret, path) in files {
            let staged = self.session.secrets().join(&secret.name);
            fs_err::write(&staged, &secret.value)?;
            arguments.extend([staged.display().to_string(), path.into()]);
        }
        Ok(Some(Step::needed("the placing of secrets", arguments)))
    }

    pub(super) async fn remove_secrets(&self, workspace: &Path) -> io::Result<()> {
        if self.assignment.secrets.is_empty() {
            return Ok(());
        }
        let (notes, contents) = (self.session.notes(), secrets::files(&self.session.secrets()));
        let root = disk::if_exists(workspace.canonicalize())?.unwrap_or(workspace.into());
        if !contents.is_empty() {
            let root = root.clone();
            notes.withhold(&spawn_blocking(move || copies(&root, contents)).await?).await?;
        }
        for path in notes.withheld().await?.iter().map(|path| root.join(path)) {
            if path.parent().and_then(|it| it.canonicalize().ok()).is_some_and(|it| it.starts_with(&root)) {
                wipe(&path).await?;
            }
        }
        wipe(&self.session.secrets()).await
    }
}

/// Relative to `root`, ignored or not.
fn copies(root: &Path, contents: Vec<Vec<u8>>) -> Vec<PathBuf> {
    let withheld = Withheld { paths: Vec::new(), contents };
    let paths = disk::walk(root)
        .into_iter()
        .flatten()
        .filter_map(|it| Some(it.path().strip_prefix(root).ok()?.to_owned()));
    paths.filter(|path| withheld.covers(root, path)).collect()
}
