//! Gets all that a session starts from, waiting out any outage.

use std::io;
use std::path::PathBuf;

use fleet_core::attempt::Artifact;
use fleet_core::engine::Engine;
use fleet_core::hash::Digest;
use fleet_core::name::Name;
use fleet_core::protocol::{Job, Work};
use fleet_core::text::Text;
use fleet_core::wiki;
use fleet_link::transfer;
use fleet_proto::ContextRequest;

use super::{Attempt, scratch};
use crate::Error;

impl Attempt {
    /// Returns what the engine is given: an agent's brief, or a script. A check has its own.
    pub(super) async fn download(&self) -> Result<String, Error> {
        if let Some(checkout) = &self.assignment.checkout {
            self.worker.mirrors.provide(checkout.target.repo, checkout.commit).await?;
        }
        let Job::Work(work) = &self.assignment.job else { return Ok(String::new()) };
        if let Some(commit) = work.wiki
            && let Err(error) = self.worker.mirrors.provide(wiki::REPO, commit).await
        {
            tracing::warn!(%error, "the wiki could not be copied, so a session needs the controller to read it");
        }
        for file in &work.attachments {
            transfer::persist(Error::is_outage, || self.attach(file)).await?;
        }
        transfer::persist(Error::is_outage, || self.download_for(work)).await
    }

    async fn attach(&self, file: &Artifact) -> Result<(), Error> {
        fs_err::create_dir_all(self.session.attachments())?;
        let out = fs_err::tokio::File::create(self.session.attachments().join(&file.name)).await?;
        Ok(transfer::get_blob(&self.worker.client, file.digest, out).await?)
    }

    async fn download_for(&self, work: &Work) -> Result<String, Error> {
        if let Some(files) = &work.files {
            self.unpack(files.digest, self.session.scratch()).await?;
        }

        match (&work.engine, work.role.as_ref().and_then(|role| role.script())) {
            (Engine::Shell, None) => self.text(&work.goal).await,
            (Engine::Shell, Some(script)) => {
                fs_err::write(self.session.goal(), self.text(&work.goal).await?)?;
                self.text(script).await
            }
            _ => {
                let mut sessions =
                    self.worker.client.sessions(self.worker.tickets.issue(self.assignment.attempt));
                let brief = sessions.context(ContextRequest::default()).await?.into_inner();
                for skill in &brief.skills {
                    let Artifact { name, digest, .. } = transfer::parse(skill).map_err(io::Error::other)?;
                    let name: Name = name.parse().map_err(io::Error::other)?;
                    self.unpack(digest, self.session.skills().join(name.as_str())).await?;
                }
                Ok(brief.text)
            }
        }
    }

    async fn unpack(&self, blob: Digest, folder: PathBuf) -> Result<(), Error> {
        let archive = self.session.artifact(0);
        transfer::get_blob(&self.worker.client, blob, fs_err::tokio::File::create(&archive).await?).await?;
        Ok(scratch::unpack(archive, folder).await?)
    }

    async fn text(&self, text: &Text) -> Result<String, Error> {
        let mut bytes = Vec::new();
        match text {
            Text::Inline(text) => return Ok(text.clone()),
            Text::Blob(digest) => transfer::get_blob(&self.worker.client, *digest, &mut bytes).await?,
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
