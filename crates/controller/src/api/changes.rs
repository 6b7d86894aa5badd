//! What a task changes, and what has landed.

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::attempt::Purpose;
use fleet_core::repo::Landed;
use fleet_core::task::TaskState;
use fleet_proto::{self as pb, from_timestamp, to_timestamp};

use super::Api;
use super::streams::Replies;
use super::transfers::download;
use crate::Error;
use crate::store::History;

const LONGEST_TIMELINE: usize = 10_000;

impl Api {
    pub(super) async fn diff(&self, request: pb::DiffRequest) -> Result<Replies<pb::Chunk>, Error> {
        let task = self.find(request.task).await?;
        let (id, mut patch) = (task.id, self.hub.scratch_file()?);
        let target =
            task.target.clone().ok_or_else(|| Error::BadRequest("the task has no repository".into()))?;
        let attempts = self.archive.read(move |history| history.attempts_of(id)).await?;

        if let Some(work) = task.work_among(&attempts) {
            let repository = self.hub.repository(target.repo);
            // What has been merged is one commit, which may stand on others that have yet to land.
            let base = match (&task.state, self.state.read(move |fleet| fleet.tip(&target)).await?) {
                (TaskState::Checking { candidate, .. }, _) => Some(candidate.onto),
                (TaskState::Done { .. }, _) | (_, None) => None,
                (_, Some(tip)) => repository.merge_base(tip, work).await?,
            };
            repository.diff(base, work, request.stat, &mut patch).await?;
        }
        Ok(download(tokio::fs::File::from_std(patch)))
    }

    pub(super) async fn timeline(&self, request: pb::TimelineRequest) -> Result<pb::Landings, Error> {
        let pb::TimelineRequest { repo, since, limit } = request;
        let named =
            move |fleet: &Fleet| repo.map(|name| fleet.repo_named(&name).map(|repo| repo.id)).transpose();
        let (repo, since) = (self.state.read(named).await??, from_timestamp(since));
        let limit = if limit == 0 { LONGEST_TIMELINE } else { LONGEST_TIMELINE.min(limit as usize) };

        let read = move |history: History| {
            let landings =
                history.landings(repo, limit)?.into_iter().filter(|it| Some(it.time) >= since).rev();
            landings.map(|it| Ok((it.target.repo, describe(history, it)?))).collect::<Result<Vec<_>, Error>>()
        };
        let landings = self.archive.read(read).await?;
        let name = move |fleet: &Fleet| {
            let name = |repo| fleet.repo(repo).map_or_default(|repo| repo.name.to_string());
            landings.into_iter().map(|(repo, landing)| pb::Landing { repo: name(repo), ..landing }).collect()
        };
        Ok(pb::Landings { landings: self.state.read(name).await? })
    }
}

fn describe(history: History, landed: Landed) -> Result<pb::Landing, Error> {
    let landing = pb::Landing {
        time: Some(to_timestamp(landed.time)),
        branch: landed.target.branch.to_string(),
        commit: landed.commit.to_string(),
        by: if landed.by == Actor::Fleet { "upstream".into() } else { landed.by.to_string() },
        ..Default::default()
    };
    let Some(task) = history.tasks(landed.task.as_slice())?.pop() else { return Ok(landing) };
    let last_work =
        history.attempts_of(task.id)?.into_iter().rfind(|attempt| attempt.purpose == Purpose::Work);

    Ok(pb::Landing {
        by: format!("agent:{}", task.id),
        task: Some(task.id.to_string()),
        name: task.spec.name.map(|name| name.to_string()),
        goal: Some(task.spec.title),
        summary: task.summary,
        role: task.spec.role.map(|role| role.id.name.to_string()),
        engine: Some(task.spec.engine.to_string()),
        worker: last_work.map(|attempt| attempt.worker.to_string()),
        ..landing
    })
}
