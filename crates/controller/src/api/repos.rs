//! Adding repositories, and people's pulls and pushes.

use std::time::Duration;

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::autonomy::Autonomy;
use fleet_core::hash::CommitId;
use fleet_core::input::Input;
use fleet_core::rejection::Rejection;
use fleet_core::repo::{Repo, Target};
use fleet_core::wiki;
use fleet_git::{Scrutiny, without_login};
use fleet_link::crypto::random_id;
use fleet_proto as pb;
use tonic::Streaming;

use super::intake::{parse_check, parse_one};
use super::streams::open_upload;
use super::{Api, view};
use crate::Error;

const ASK_TIMEOUT: Duration = Duration::from_secs(60);
const CLONE_TIMEOUT: Duration = Duration::from_hours(1);

impl Api {
    pub(super) async fn add_repo(
        &self,
        by: Actor,
        parts: Streaming<pb::AddRepoPart>,
    ) -> Result<pb::Repo, Error> {
        let (header, bundle) = open_upload(parts, |part| (part.header, part.data)).await?;
        let repo = Repo::new(random_id(), header.name.parse()?, header.trunk.parse()?);
        let repo = Repo {
            check: parse_check(header.check),
            origin: header.origin,
            has_upstream: header.has_upstream,
            autonomy: parse_one(&header.autonomy)?.unwrap_or_default(),
            ..repo
        };
        let tip = parse_one(&Some(header.tip).filter(|tip| !tip.is_empty()))?;

        let fill = async {
            let Some(tip) = tip else { return Ok((repo.clone(), None)) };
            self.hub.import(repo.id, bundle, Scrutiny::Lenient).await?.verify_complete(tip, None).await?;
            Ok((repo.clone(), Some(tip)))
        };
        self.found_repo(by, repo.clone(), fill).await
    }

    pub(super) async fn clone_repo(
        &self,
        by: Actor,
        request: pb::CloneRepoRequest,
    ) -> Result<pb::Repo, Error> {
        let pb::CloneRepoRequest { name, url, check, autonomy } = request;
        check_url(&url)?;
        let repo = Repo::new(random_id(), name.parse()?, "main".parse()?);
        let repo = Repo {
            check: parse_check(check),
            origin: Some(url.clone()),
            follows_origin: true,
            autonomy: parse_one(&autonomy)?.unwrap_or_default(),
            ..repo
        };

        let fill = async {
            let (repository, remote) = (self.hub.repository(repo.id), self.keyring.remote(&url));
            let unreachable =
                |error| Error::BadRequest(format!("the controller could not fetch it: {error}"));
            let Some(trunk) = repository.default_branch(&remote, ASK_TIMEOUT).await.map_err(unreachable)?
            else {
                return Ok((repo.clone(), None));
            };
            let tip = repository.fetch(&remote, &trunk, CLONE_TIMEOUT).await.map_err(unreachable)?;
            Ok((Repo { trunk, ..repo.clone() }, Some(tip)))
        };
        self.found_repo(by, repo.clone(), fill).await
    }

    /// `fill` brings the commits, and gives the repository as it turns out to be, with its tip if it has one.
    async fn found_repo(
        &self,
        by: Actor,
        wanted: Repo,
        fill: impl Future<Output = Result<(Repo, Option<CommitId>), Error>>,
    ) -> Result<pb::Repo, Error> {
        let (repository, name) = (self.hub.repository(wanted.id), wanted.name.to_string());
        self.require_forge(wanted.autonomy, wanted.upstream())?;
        self.state.read(move |fleet| fleet.validate_repo(&wanted)).await??;

        let add = async {
            repository.create().await?;
            let (repo, tip) = fill.await?;
            let tip = if let Some(tip) = tip { tip } else { repository.begin().await? };
            self.hub.check_rules(repo.id, None, tip).await?;
            let repo = Repo { rules: self.hub.rules(repo.id, tip).await?, ..repo };
            self.hub.move_branch(&repo.trunk_target(), tip).await?;
            self.state.decide(by, Input::AddRepo { repo, tip }).await
        };
        let added = add.await;
        // If the controller is stopping, the repository may have been committed all the same.
        if added.as_ref().is_err_and(|error| !matches!(error, Error::Stopping)) {
            fleet_git::wipe(repository.path()).await?;
        }
        added?;
        self.get_repo(pb::NameRequest { name }).await
    }

    pub(super) async fn get_repo(&self, request: pb::NameRequest) -> Result<pb::Repo, Error> {
        let describe =
            move |fleet: &Fleet| fleet.repo_named(&request.name).map(|repo| view::repo(fleet, repo));
        Ok(self.state.read(describe).await??)
    }

    pub(super) async fn set_check(&self, by: Actor, request: pb::SetCheckRequest) -> Result<pb::Repo, Error> {
        let check = parse_check(request.check);
        self.state.decide(by, Input::SetCheck { repo: request.repo.parse()?, check }).await?;
        self.get_repo(pb::NameRequest { name: request.repo }).await
    }

    pub(super) async fn set_autonomy(
        &self,
        by: Actor,
        request: pb::SetAutonomyRequest,
    ) -> Result<pb::Repo, Error> {
        let pb::SetAutonomyRequest { repo: name, level, upstream, backlog } = request;
        upstream.as_deref().into_iter().try_for_each(check_url)?;
        let (level, before) =
            (parse_one(&level)?, self.get_repo(pb::NameRequest { name: name.clone() }).await?);
        self.require_forge(
            level.unwrap_or(before.autonomy.parse()?),
            upstream.as_ref().or(before.upstream.as_ref()),
        )?;

        if level.is_some() || upstream.is_some() {
            self.state
                .decide(by.clone(), Input::SetAutonomy { repo: name.parse()?, level, upstream })
                .await?;
        }
        if let Some(label) = backlog {
            let label = Some(label.trim().to_owned()).filter(|label| !label.is_empty());
            self.state.decide(by, Input::SetBacklog { repo: name.parse()?, label }).await?;
        }
        self.get_repo(pb::NameRequest { name }).await
    }

    fn require_forge(&self, level: Autonomy, upstream: Option<&String>) -> Result<(), Error> {
        upstream.filter(|_| level == Autonomy::Pr).map_or(Ok(()), |url| self.keyring.login_for(url).map(drop))
    }

    pub(super) async fn list_refs(&self, request: pb::NameRequest) -> Result<pb::Refs, Error> {
        if request.name == wiki::REPO_NAME {
            return self.wiki_refs().await;
        }
        let repo = self.get_repo(request).await?;
        let refs = self.hub.repository(repo.id.parse()?).refs(&[]).await?;
        let refs = refs.into_iter().map(|(name, commit)| (name, commit.to_string())).collect();
        Ok(pb::Refs { repo: Some(repo), refs })
    }

    pub(super) async fn push(
        &self,
        by: Actor,
        parts: Streaming<pb::PushPart>,
    ) -> Result<pb::PushReply, Error> {
        let (header, bundle) = open_upload(parts, |part| (part.header, part.data)).await?;
        if header.repo == wiki::REPO_NAME {
            return self.push_to_wiki(by, (&header.branch, header.tip.parse()?), bundle).await;
        }
        let repo = self.get_repo(pb::NameRequest { name: header.repo }).await?;
        let (target, theirs) =
            (Target { repo: repo.id.parse()?, branch: header.branch.parse()? }, header.tip.parse()?);
        let repository = self.hub.import(target.repo, bundle, Scrutiny::Lenient).await?;
        repository.verify_complete(theirs, Some(repo.tip.parse()?)).await?;

        loop {
            let old = self.tip(target.clone()).await?;
            let new = self.next_tip(&target, old, theirs, header.merge.then_some(&by)).await?;
            let push = Input::Push { target: target.clone(), old, new };
            match self.state.decide_between_landings(by.clone(), push, |_, _| ()).await {
                // Something landed meanwhile.
                Err(Error::Rejected(Rejection::Behind)) if header.merge => continue,
                pushed => pushed?,
            }
            self.state.until(move |fleet| !fleet.is_moving_to(&target, new)).await?;
            return Ok(pb::PushReply { commits: repository.count(old, theirs).await? });
        }
    }

    async fn tip(&self, target: Target) -> Result<Option<CommitId>, Error> {
        self.state.read(move |fleet| fleet.tip(&target)).await
    }

    async fn next_tip(
        &self,
        target: &Target,
        old: Option<CommitId>,
        theirs: CommitId,
        merger: Option<&Actor>,
    ) -> Result<CommitId, Error> {
        match (old, merger) {
            (Some(old), Some(by)) => return self.hub.take_in(target, old, theirs, &by.to_string()).await,
            (Some(old), None) if !self.hub.repository(target.repo).is_ancestor(old, theirs).await? => {
                return Err(Rejection::Behind.into());
            }
            _ => {}
        }
        self.hub.check_rules(target.repo, old, theirs).await.map(|()| theirs)
    }
}

fn check_url(url: &str) -> Result<(), Error> {
    let advice = "a URL is shown and sent to workers, so put its login in a git credential helper";
    if without_login(url) == url { Ok(()) } else { Err(Error::BadRequest(advice.into())) }
}
