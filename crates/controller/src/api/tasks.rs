//! Finding, showing and explaining one task.

use fleet_core::Fleet;

use fleet_core::id::TaskId;
use fleet_core::name::Name;
use fleet_core::task::{Task, TaskState};

use fleet_core::usage::Usage;
use fleet_link::transfer;
use fleet_proto as pb;

use super::requests::report_on;
use super::{Api, view};
use crate::Error;
use crate::store::{History, Scope};

const WAITS_SHOWN: usize = 20;

impl Api {
    pub(super) async fn find(&self, typed: String) -> Result<Task, Error> {
        self.archive.read(move |history| history.find(&typed, Scope::Fleet)).await
    }

    pub(super) async fn identify(&self, typed: Vec<String>, scope: Scope) -> Result<Vec<TaskId>, Error> {
        let identify = move |history: History| {
            typed.iter().map(|typed| Ok(history.identify(typed, scope)??)).collect::<Result<_, Error>>()
        };
        self.archive.read(identify).await
    }

    pub(super) async fn summarise(&self, tasks: Vec<Task>) -> Result<Vec<pb::TaskSummary>, Error> {
        self.state.read(move |fleet| view::tasks(fleet, &tasks)).await
    }

    pub(super) async fn summaries(&self, ids: Vec<TaskId>) -> Result<Vec<pb::TaskSummary>, Error> {
        self.summarise(self.archive.read(move |history| history.tasks(&ids)).await?).await
    }

    pub(super) async fn summary(&self, id: TaskId) -> Result<pb::TaskSummary, Error> {
        Ok(self.summaries(vec![id]).await?.pop().unwrap_or_default())
    }

    pub(super) async fn repo_name(&self, task: &Task) -> Result<Option<Name>, Error> {
        let repo = task.repo();
        self.state.read(move |fleet| Some(fleet.repo(repo?)?.name.clone())).await
    }

    pub(super) async fn show(&self, request: pb::TaskRequest) -> Result<pb::TaskDetail, Error> {
        let read = move |history: History| {
            let task = history.find(&request.task, Scope::Fleet)?;
            let kin = (history.tasks(&task.after)?, history.tasks_following(task.id)?);
            let story =
                (history.attempts_of(task.id)?, history.deliveries_of(task.id)?, history.thread(task.id)?);
            Ok::<_, Error>((report_on(history, &task)?, task, kin, story))
        };
        let (report, task, (parents, children), (attempts, deliveries, thread)) =
            self.archive.read(read).await?;
        let (goal, plan) = (self.blobs.get_text(&task.spec.goal).await?, self.proposed(&task).await?);
        let own = attempts.iter().map(|it| it.usage).fold(Usage::default(), Usage::plus);
        let usage = Some(view::usage(if task.spec.is_request() { task.used } else { own }));
        let thread = thread.into_iter().map(view::message).collect();

        let describe = move |fleet: &Fleet| pb::TaskDetail {
            goal,
            thread,
            parents: view::tasks(fleet, &parents),
            children: view::tasks(fleet, &children),
            attempts: attempts.iter().map(view::attempt).collect(),
            installs: deliveries.iter().map(|delivery| view::delivery(fleet, delivery)).collect(),
            had_secrets: attempts.iter().any(|attempt| !attempt.secrets.is_empty()),
            usage,
            plan,
            report,
            work: task.work_among(&attempts).map(|it| it.to_string()),
            ..detail(fleet, task)
        };
        let mut detail = self.state.read(describe).await?;
        for file in detail.attempts.iter_mut().flat_map(|attempt| &mut attempt.artifacts) {
            file.deleted = self.blobs.require(file.sha256.parse()?).is_err();
        }
        Ok(detail)
    }

    pub(super) async fn why(&self, request: pb::TaskRequest) -> Result<pb::Explanation, Error> {
        let stored = self.find(request.task).await?;
        let explain = move |fleet: &Fleet| {
            let task = fleet.task(stored.id).unwrap_or(&stored);
            pb::Explanation {
                task: Some(view::task_in_full(fleet, task)),
                next: fleet.remedies(task),
                waits_for: fleet.unmet(task.id).take(WAITS_SHOWN).map(|it| view::task(fleet, it)).collect(),
                obstacle: fleet.obstacle(task.id).map(|it| view::task(fleet, it)),
                workers: fleet
                    .verdicts(task)
                    .into_iter()
                    .map(|(name, why)| (name.to_string(), why))
                    .collect(),
                ahead: fleet.ahead_of(task) as u32,
            }
        };
        self.state.read(explain).await
    }
}

/// The part of it that the task's own record has.
fn detail(fleet: &Fleet, task: Task) -> pb::TaskDetail {
    pb::TaskDetail {
        task: Some(view::task_in_full(fleet, &task)),
        next: fleet.remedies(&task),
        pull: fleet.pull_of(&task).and_then(|branch| view::pull(fleet, branch)),
        repo: task.repo().and_then(|repo| Some(fleet.repo(repo)?.name.to_string())),
        reviewer: task
            .spec
            .reviewer()
            .map(|it| it.role.map_or(it.engine.to_string(), |role| role.id.name.to_string())),
        tests: view::words(&task.spec.tests),
        branch: task.target.map(|target| target.branch.to_string()),
        commit: if let TaskState::Done { commit } = task.state {
            commit.map(|it| it.to_string())
        } else {
            None
        },
        summary: task.summary,
        metadata: task.metadata,
        key: task.key,
        engine: task.spec.engine.to_string(),
        model: task.spec.model,
        check: task.spec.check,
        on: task.spec.placement.on.map(|name| name.to_string()),
        needs: task.spec.placement.needs,
        gate: task.spec.gate,
        budget: Some(task.spec.budget.to_string()).filter(|budget| !budget.is_empty()),
        secrets: view::words(&task.spec.secrets),
        handoff: task.handoff,
        turf: view::words(&task.spec.turf),
        attachments: task.spec.attachments.iter().map(transfer::describe).collect(),
        ..Default::default()
    }
}
