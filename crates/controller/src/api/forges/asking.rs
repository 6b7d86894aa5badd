//! Opening a pull request because a person asks for one.

use std::time::Duration;

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::id::TaskId;
use fleet_core::input::{Copied, Input};
use fleet_core::rejection::Rejection;
use fleet_core::repo::{Landed, Repo, Target};
use fleet_core::task::Task;
use fleet_proto as pb;
use tokio::time::timeout;

use crate::Error;
use crate::api::requests::offspring;
use crate::api::{Api, view};
use crate::store::History;

const PATIENCE: Duration = Duration::from_secs(60);

impl Api {
    pub(in crate::api) async fn open_pull(
        &self,
        by: Actor,
        request: pb::TaskRequest,
    ) -> Result<pb::Pull, Error> {
        let task = self.find(request.task).await?;
        let (id, looked_at) = (task.id, task.clone());
        let place = move |fleet: &Fleet| {
            let own = fleet.pull_of(&looked_at).map(|branch| Ok(branch.target.clone()));
            let target = own.unwrap_or_else(|| fleet.copy_target(&looked_at))?;
            let repo = fleet.repo(target.repo).cloned().ok_or(Rejection::NeedsRepo("a pull request"))?;
            Ok::<_, Rejection>((repo, fleet.pull(&target).is_some(), target))
        };
        let (repo, exists, target) = self.state.read(place).await??;
        let url = repo.upstream().ok_or_else(|| Rejection::NoUpstream(repo.name.clone()))?;
        self.keyring.login_for(url)?;

        let copy = if exists { None } else { self.copy(&repo, url, task).await? };
        self.state.decide(by, Input::AskForPull { task: id, copy }).await?;
        self.await_pull(target).await
    }

    /// It takes the task's own commits, or else all of its branch that trunk lacks.
    async fn copy(&self, repo: &Repo, url: &str, task: Task) -> Result<Option<Copied>, Error> {
        let (trunk, target) = (repo.trunk_target(), task.target.clone().unwrap_or(repo.trunk_target()));
        let looked_at = task.clone();
        let ends = move |fleet: &Fleet| {
            let target = looked_at.target.as_ref().filter(|_| fleet.copies_branch(&looked_at))?;
            fleet.tip(&trunk).zip(fleet.tip(target))
        };
        let ends = self.state.read(ends).await?;
        let landed = self
            .archive
            .read(move |history| landings(history, &target, ends.is_none().then_some(&task)))
            .await?;

        let commits = match ends {
            Some((trunk, tip)) => self.hub.repository(repo.id).line_since(trunk, tip).await?,
            None => landed.iter().map(|landed| landed.commit).collect(),
        };
        if commits.is_empty() {
            return Err(Rejection::NothingToPull("it has changed nothing").into());
        }
        let tasks = landed.into_iter().filter_map(|landed| landed.task).collect();
        Ok(self.hub.copy_onto_upstream(repo, url, &commits).await?.map(|tip| Copied { tip, tasks }))
    }

    async fn await_pull(&self, target: Target) -> Result<pb::Pull, Error> {
        let look = move |fleet: &Fleet| {
            let branch = fleet.branch(&target)?;
            let is_open =
                branch.sent.is_some() && branch.unsent.is_none() && branch.pull.as_ref()?.page.is_some();
            let is_refused = branch.unsent.as_ref().is_some_and(|unsent| unsent.trouble.is_some());
            let has_failed = is_refused || fleet.repo(target.repo)?.forge_trouble.is_some();
            Some((view::pull(fleet, branch)?, is_open, has_failed))
        };
        let has_news = {
            let look = look.clone();
            move |fleet: &Fleet| look(fleet).is_none_or(|(_, is_open, has_failed)| is_open || has_failed)
        };
        timeout(PATIENCE, self.state.until(has_news)).await.unwrap_or(Ok(()))?;

        match self.state.read(look).await?.unwrap_or_default() {
            (pull, true, _) => Ok(pull),
            (pull, ..) => Err(Error::Forge(format!(
                "the forge lacks it so far, and Fleet keeps trying: {}",
                pull.reason
            ))),
        }
    }
}

/// Oldest first. With `of`, only that task's own and those of the tasks that it made.
fn landings(history: History, target: &Target, of: Option<&Task>) -> Result<Vec<Landed>, Error> {
    let family = |task: &Task| {
        Ok::<Vec<TaskId>, Error>(offspring(history, task)?.iter().chain([task]).map(|it| it.id).collect())
    };
    let family = of.map(family).transpose()?;
    let is_wanted = |landed: &Landed| {
        landed.target == *target
            && family.as_ref().is_none_or(|family| landed.task.is_some_and(|task| family.contains(&task)))
    };
    Ok(history.landings(Some(target.repo), u32::MAX as usize)?.into_iter().rev().filter(is_wanted).collect())
}
