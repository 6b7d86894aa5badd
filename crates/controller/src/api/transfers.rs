//! Blobs, bundles and logs on their way in and out.

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::attempt::{Attempt, AttemptState, checkpoint_ref, work_ref};
use fleet_core::id::{AttemptId, MemberId, RepoId};
use fleet_core::input::Input;
use fleet_core::wiki;
use fleet_git::Scrutiny;
use fleet_link::transfer;
use fleet_proto as pb;
use futures_util::{TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt};
use tonic::Streaming;

use super::Api;
use super::intake::parse_all;
use super::streams::{Replies, open_upload, replies};
use crate::Error;

/// Enough for a screenshot.
const LONGEST_ANSWER: u64 = 32 << 20;

impl Api {
    /// A node with no attempt can only be repeating an upload, so that is dropped.
    pub(super) async fn put_blob(
        &self,
        node: Option<MemberId>,
        parts: Streaming<pb::BlobPart>,
    ) -> Result<(), Error> {
        let (header, data) = open_upload(parts, |part| (part.header, part.data)).await?;
        if !self.allows(node, |fleet, node| fleet.has_attempts(node)).await? {
            return Ok(());
        }
        self.blobs.put(header.sha256.parse()?, header.size, data).await
    }

    pub(super) async fn get_blob(
        &self,
        node: Option<MemberId>,
        request: pb::BlobRequest,
    ) -> Result<Replies<pb::Chunk>, Error> {
        let digest = request.sha256.parse()?;
        if !self.allows(node, move |fleet, node| fleet.may_read_blob(node, digest)).await? {
            return Err(Error::NotYours);
        }
        Ok(download(self.blobs.get(digest).await?))
    }

    pub(super) async fn fetch(
        &self,
        node: Option<MemberId>,
        request: pb::FetchRequest,
    ) -> Result<Replies<pb::Chunk>, Error> {
        let (repo, wants) = (self.known_repo(&request.repo_id).await?, parse_all(&request.wants)?);
        let asked = wants.clone();
        let is_own =
            move |fleet: &Fleet, node| matches!(asked[..], [commit] if fleet.may_fetch(node, repo, commit));
        if !self.allows(node, is_own).await? {
            return Err(Error::NotYours);
        }
        let (hub, commits) = (self.hub.clone(), (wants, parse_all(&request.haves)?));
        let (writer, reader) = tokio::io::duplex(transfer::CHUNK_BYTES);
        let failure = replies(|_| async move { hub.export(repo, commits, writer).await });
        Ok(Box::pin(stream::select(failure, download(reader))))
    }

    pub(super) async fn append_log(
        &self,
        node: MemberId,
        request: pb::AppendLogRequest,
    ) -> Result<pb::AppendLogReply, Error> {
        let pb::AppendLogRequest { attempt, offset, data, last } = request;
        let length = match self.own_attempt(node, attempt.parse()?).await? {
            None | Some(Attempt { state: AttemptState::Ended { .. }, .. }) => {
                offset.saturating_add(data.len() as u64)
            }
            Some(attempt) => self.logs.append(attempt.id, offset, data, last).await?,
        };
        Ok(pb::AppendLogReply { length })
    }

    /// An attempt that has handed in its work can only be repeating that. The work of one that was given up, or that is
    /// unknown and so may be from before a restore, is kept.
    pub(super) async fn put_work(&self, node: MemberId, parts: Streaming<pb::WorkPart>) -> Result<(), Error> {
        let (header, bundle) = open_upload(parts, |part| (part.header, part.data)).await?;
        let (id, commit, repo) =
            (header.attempt.parse()?, header.commit.parse()?, self.known_repo(&header.repo_id).await?);
        let is_own = match self.own_attempt(node, id).await? {
            Some(attempt) if attempt.has_handed_in() => return Ok(()),
            Some(attempt) => attempt.checkout.is_some_and(|checkout| checkout.target.repo == repo),
            None => self.state.read(move |fleet| fleet.has_worked_on(node, repo)).await?,
        };
        if !is_own {
            return Err(Error::NotYours);
        }

        let repository = self.hub.import(repo, bundle, Scrutiny::Strict).await?;
        if !header.checkpoint {
            return Ok(repository.set_ref(&work_ref(id), commit).await?);
        }
        repository.set_ref(&checkpoint_ref(id), commit).await?;
        self.state.decide(Actor::Fleet, Input::Checkpoint { attempt: id, commit }).await
    }

    pub(super) async fn answer_errand(&self, parts: Streaming<pb::ErrandAnswer>) -> Result<(), Error> {
        let (header, data) = open_upload(parts, |part| (part.header, part.data)).await?;
        if let Some(caller) = self.errands.caller(header.id) {
            let mut bytes = Vec::new();
            data.take(LONGEST_ANSWER).read_to_end(&mut bytes).await?;
            let _ = caller.send(header.failure.map_or(Ok(bytes.into()), Err));
        }
        Ok(())
    }

    /// A rule for nodes holds no other caller back.
    async fn allows(
        &self,
        node: Option<MemberId>,
        rule: impl FnOnce(&Fleet, MemberId) -> bool + Send + 'static,
    ) -> Result<bool, Error> {
        let Some(node) = node else { return Ok(true) };
        self.state.read(move |fleet| rule(fleet, node)).await
    }

    /// Nothing if it is unknown.
    async fn own_attempt(&self, node: MemberId, id: AttemptId) -> Result<Option<Attempt>, Error> {
        match self.archive.read(move |history| history.attempt(id)).await? {
            Some(attempt) if attempt.node != node => Err(Error::NotYours),
            attempt => Ok(attempt),
        }
    }

    async fn known_repo(&self, id: &str) -> Result<RepoId, Error> {
        let id = id.parse()?;
        let is_known = id == wiki::REPO || self.state.read(move |fleet| fleet.repo(id).is_some()).await?;
        is_known.then_some(id).ok_or_else(|| Error::BadRequest(format!("the hub has no repository {id}")))
    }
}

pub(super) fn download(source: impl AsyncRead + Send + 'static) -> Replies<pb::Chunk> {
    Box::pin(
        transfer::chunks(source).map_ok(|data| pb::Chunk { data }).map_err(|error| Error::Io(error).into()),
    )
}
