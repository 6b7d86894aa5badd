//! Submitting, showing, listing, cancelling and unblocking tasks.

use std::str::FromStr;
use std::sync::Arc;

use fleet_core::attempt::Purpose;
use fleet_core::id::TaskId;
use fleet_core::input::Input;
use fleet_core::rejection::Rejection;
use fleet_core::task::{Engine, Placement, Status, Task, TaskSpec, TaskState};
use fleet_core::text::headline;
use fleet_core::{Fleet, Malformed, Waiting, limits};
use fleet_link::crypto::random_id;
use fleet_proto as pb;
use jiff::SignedDuration;
use strum::VariantArray;

use super::streams::Outlet;
use super::{Api, view};
use crate::Error;

const PAGE: usize = 1000;
const FINISHED_SHOWN: usize = 20;

impl Api {
    pub(super) async fn submit(&self, request: pb::SubmitRequest) -> Result<pb::SubmitReply, Error> {
        let (id, repo) = (random_id(), request.repo.as_deref().map(str::parse).transpose()?);
        let spec = Box::new(self.spec(request).await?);

        let warn = move |fleet: &Fleet| {
            let task = fleet.task(id).filter(|task| task.state == TaskState::Ready)?;
            match fleet.waiting(task, Purpose::Work) {
                Waiting::ForWorker(reason) => Some(reason),
                Waiting::ForSlot => None,
            }
        };
        let warning = self.state.decide_then(Input::Submit { id, repo, spec }, warn).await?;
        Ok(pb::SubmitReply { id: id.to_string(), warning })
    }

    async fn spec(&self, request: pb::SubmitRequest) -> Result<TaskSpec, Error> {
        Rejection::check_goal(&request.goal)?;
        let timeout = request.timeout_seconds.map(|seconds| SignedDuration::from_secs(seconds.into()));
        let engine = request.engine.as_deref().map(Engine::named).transpose()?.unwrap_or_default();
        Ok(TaskSpec {
            name: request.name.as_deref().map(str::parse).transpose()?,
            title: headline(&request.goal),
            engine,
            model: request.model,
            placement: Placement {
                on: request.on.as_deref().map(str::parse).transpose()?,
                needs: request.needs,
            },
            check: parse_check(request.check),
            artifacts: parse_all(&request.artifacts)?,
            install_on: parse_all(&request.install_on)?,
            timeout: timeout.unwrap_or(limits::ATTEMPT_TIMEOUT),
            retries: request.retries.unwrap_or(limits::RETRIES),
            fix_rounds: request.fix_rounds.unwrap_or(limits::FIX_ROUNDS),
            goal: self.blobs.put_text(engine.readable(request.goal)).await?,
        })
    }

    pub(super) async fn find(&self, typed: String) -> Result<Task, Error> {
        self.archive.read(move |history| history.find(&typed)).await
    }

    pub(super) async fn summarise(&self, tasks: Vec<Task>) -> Result<Vec<pb::TaskSummary>, Error> {
        self.state.read(move |fleet| tasks.iter().map(|task| view::task(fleet, task)).collect()).await
    }

    async fn summary(&self, id: TaskId) -> Result<pb::TaskSummary, Error> {
        let task = self.find(id.to_string()).await?;
        self.state.read(move |fleet| view::task(fleet, &task)).await
    }

    pub(super) async fn show(&self, request: pb::TaskRequest) -> Result<pb::TaskDetail, Error> {
        let (task, attempts, deliveries) = self
            .archive
            .read(move |history| {
                let task = history.find(&request.task)?;
                let (attempts, deliveries) = (history.attempts_of(task.id)?, history.deliveries_of(task.id)?);
                Ok::<_, Error>((task, attempts, deliveries))
            })
            .await?;
        let goal = self.blobs.get_text(&task.spec.goal).await?;

        let describe = move |fleet: &Fleet| pb::TaskDetail {
            task: Some(pb::TaskSummary { reason: fleet.reason(&task), ..view::task(fleet, &task) }),
            goal,
            engine: task.spec.engine.to_string(),
            repo: task.target.as_ref().and_then(|target| Some(fleet.repo(target.repo)?.name.to_string())),
            branch: task.target.as_ref().map(|target| target.branch.to_string()),
            commit: if let TaskState::Done { commit } = task.state {
                commit.map(|it| it.to_string())
            } else {
                None
            },
            summary: task.summary,
            attempts: attempts.iter().map(view::attempt).collect(),
            installs: deliveries.iter().map(|delivery| view::delivery(fleet, delivery)).collect(),
        };
        self.state.read(describe).await
    }

    pub(super) async fn list(
        self: Arc<Self>,
        request: pb::ListRequest,
        out: Outlet<pb::TaskPage>,
    ) -> Result<(), Error> {
        let status = Status::VARIANTS
            .iter()
            .copied()
            .find(|status| request.state == Some(view::state(*status).into()));
        if request.state.is_some() && status.is_none() {
            return Err(Error::BadRequest("no task can be in that state".into()));
        }
        if !request.all && status.is_none() {
            return self.list_current(out).await;
        }

        let mut after = 0;
        loop {
            let tasks = self.archive.read(move |history| history.tasks_after(after, status, PAGE)).await?;
            let Some(last) = tasks.last() else { return Ok(()) };
            after = last.seq;
            out.send(pb::TaskPage { tasks: self.summarise(tasks).await? }).await?;
        }
    }

    async fn list_current(&self, out: Outlet<pb::TaskPage>) -> Result<(), Error> {
        let mut tasks = self
            .archive
            .read(|history| {
                let (mut open, mut finished) = (Vec::new(), Vec::new());
                for &status in Status::VARIANTS {
                    match status.is_finished() {
                        true => finished.extend(history.newest_tasks(status, FINISHED_SHOWN)?),
                        false => open.extend(history.newest_tasks(status, u32::MAX as usize)?),
                    }
                }
                finished.sort_by_key(|task| task.seq);
                open.extend(finished.into_iter().rev().take(FINISHED_SHOWN));
                Ok::<_, Error>(open)
            })
            .await?;

        tasks.sort_by_key(|task| task.seq);
        while !tasks.is_empty() {
            let page = tasks.drain(..PAGE.min(tasks.len())).collect();
            out.send(pb::TaskPage { tasks: self.summarise(page).await? }).await?;
        }
        Ok(())
    }

    pub(super) async fn cancel(&self, request: pb::TaskRequest) -> Result<pb::TaskSummary, Error> {
        let task = self.find(request.task).await?;
        if task.state != TaskState::Cancelled {
            self.state.decide_between_landings(Input::Cancel { task: task.id }).await?;
        }
        self.summary(task.id).await
    }

    pub(super) async fn unblock(&self, request: pb::UnblockRequest) -> Result<pb::TaskSummary, Error> {
        let task = self.find(request.task).await?.id;
        self.state.decide(Input::Unblock { task, answer: request.answer }).await?;
        self.summary(task).await
    }
}

/// A blank command is no check.
pub(super) fn parse_check(command: Option<String>) -> Option<String> {
    command.filter(|command| !command.trim().is_empty())
}

/// In order, and each once.
pub(super) fn parse_all<T: FromStr<Err = Malformed>>(texts: &[String]) -> Result<Vec<T>, Malformed> {
    let mut seen = std::collections::HashSet::new();
    texts.iter().filter(|text| seen.insert(*text)).map(|text| text.parse()).collect()
}
