//! Requests, the plans that their sessions hand in, and what a person is shown of both.

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::id::TaskId;
use fleet_core::input::Input;
use fleet_core::plan::{Applied, Draft};
use fleet_core::proposal::{Document, SPECS, Sketch, spec_number};
use fleet_core::rejection::Rejection;
use fleet_core::report::report;
use fleet_core::stage::Kind;
use fleet_core::task::{Task, TaskState};
use fleet_core::text::headline;
use fleet_core::trace::Trace;
use fleet_link::trace::descend;
use fleet_proto as pb;
use tracing::info_span;

use super::briefs::tip_of;
use super::intake::{Intake, parse_one};
use super::sessions::Session;
use super::{Api, view};
use crate::Error;
use crate::store::{History, Scope};

impl Api {
    pub(super) async fn ask(
        &self,
        by: Actor,
        mut trace: Option<Trace>,
        request: pb::AskRequest,
    ) -> Result<pb::SubmitReply, Error> {
        let _span = descend(&mut trace, info_span!("ask", otel.kind = "server"));
        let mut intake = Intake::new(self);
        let draft = self.draft_request(request, trace, &mut intake).await?;
        self.submit_draft(by, draft, intake).await
    }

    pub(super) async fn draft_request(
        &self,
        request: pb::AskRequest,
        trace: Option<Trace>,
        intake: &mut Intake<'_>,
    ) -> Result<Draft, Error> {
        let mut task = request.task.unwrap_or_default();
        task.review = true;
        if task.role.is_none() {
            let planner = intake.usual_role(parse_one(&task.repo)?.as_ref(), "planner").await?;
            task.role = planner.map(|role| role.id.name.to_string());
        }

        let follows = self.identify(task.continues.take().into_iter().collect(), Scope::Fleet).await?.pop();
        let has_turf = !task.turf.is_empty();
        let mut draft = intake.draft(task, trace).await?;
        draft.spec.kind = Kind::Request { is_approved_ahead: request.yes };
        draft.spec.follows = follows;
        // That of its planner's role bounds only what that role writes.
        draft.spec.turf.retain(|_| has_turf);
        Ok(draft)
    }

    pub(super) async fn plan(
        &self,
        session: Session,
        request: pb::PlanRequest,
    ) -> Result<pb::PlanReply, Error> {
        let mut intake = Intake::new(self);
        Rejection::check_sketch_size(request.tasks.len())?;
        let usual = intake.usual_role(session.repo.as_ref(), "implementer").await?;
        let usual = usual.map(|role| role.id.name.to_string());

        let mut tasks = Vec::new();
        for (place, mut task) in request.tasks.into_iter().enumerate() {
            if let Some(key) = reserved_key(&task) {
                return Err(Rejection::NotForPlanners(key).at(place, key).into());
            }
            for (key, text) in [("goal", task.goal.as_str()), ("check", task.check())] {
                Rejection::check_visible(text).map_err(|hidden| hidden.at(place, key))?;
            }
            task.role = task.role.or(usual.clone().filter(|_| task.engine.is_none()));
            let goal = intake.goal(std::mem::take(&mut task.goal)).map_err(|error| error.at(place))?;
            let options =
                intake.options(&task, session.repo.as_ref()).await.map_err(|error| error.at(place))?;
            tasks.push((goal, options, task.after));
        }
        let spec = request.spec.filter(|spec| !spec.trim().is_empty());
        spec.iter().try_for_each(|spec| {
            Rejection::check_text("the spec", spec).and(Rejection::check_visible(spec))
        })?;
        let spec = spec.map(|text| Document {
            title: headline(text.trim_start().trim_start_matches('#')),
            text: intake.text(format!("{}\n", text.trim())),
        });
        intake.store().await?;

        let sketch = Sketch { spec, tasks, last_spec: self.last_spec(session.task).await? };
        let warnings = |_: &Fleet, applied: Vec<Applied>| {
            applied.into_iter().map(|it| it.warning.unwrap_or_default()).collect()
        };
        Ok(pb::PlanReply {
            warnings: self.state.decide_then(session.actor, Input::Plan(sketch), warnings).await?,
        })
    }

    async fn last_spec(&self, task: TaskId) -> Result<u32, Error> {
        let place = move |fleet: &Fleet| tip_of(fleet, fleet.task(task)?);
        let Some((repo, tip)) = self.state.read(place).await? else { return Ok(0) };
        let files = self.hub.repository(repo).files(tip, SPECS).await?;
        Ok(files.iter().filter_map(|file| spec_number(file.name())).max().unwrap_or_default())
    }

    /// The tasks that wait for a person to approve them.
    pub(super) async fn proposed(&self, owner: &Task) -> Result<Vec<pb::ProposedTask>, Error> {
        let TaskState::Proposed { tasks, .. } = owner.state.clone() else { return Ok(Vec::new()) };
        let mut tasks = self.archive.read(move |history| history.tasks(&tasks)).await?;
        tasks.retain(Task::may_yet_be_done);
        let mut proposed = Vec::new();
        for (task, summary) in tasks.iter().zip(self.summarise(tasks.clone()).await?) {
            let spec = &task.spec;
            proposed.push(pb::ProposedTask {
                task: Some(summary),
                goal: self.blobs.get_text(&spec.goal).await?,
                is_spec: task.lands_spec(),
                engine: spec.engine.to_string(),
                turf: view::words(&spec.turf),
                check: spec.check.clone(),
                tests: view::words(&spec.tests),
                timeout_seconds: spec.timeout.and_then(|it| it.as_secs().try_into().ok()),
                grants: view::words(spec.grants()),
            });
        }
        Ok(proposed)
    }
}

/// What only a person may choose for a task.
fn reserved_key(task: &pb::SubmitRequest) -> Option<&'static str> {
    let keys = [
        ("repo", task.repo.is_some()),
        ("branch", task.branch.is_some()),
        ("key", task.key.is_some()),
        ("continue", task.continues.is_some()),
        ("attach", !task.attachments.is_empty()),
        ("review_by", task.review_by.is_some()),
    ];
    keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
}

/// Those that a request has planned, and their pieces. For any other task, its subtasks.
pub(super) fn offspring(history: History, task: &Task) -> Result<Vec<Task>, Error> {
    let mut tasks = history.subtasks_of(task.id)?;
    let split: Vec<_> =
        tasks.iter().filter(|it| it.was_split && task.spec.is_request()).map(|it| it.id).collect();
    for id in split {
        tasks.extend(history.subtasks_of(id)?);
    }
    Ok(tasks)
}

pub(super) fn report_on(history: History, request: &Task) -> Result<Option<String>, Error> {
    if !request.spec.is_request() || !request.status().is_finished() {
        return Ok(None);
    }
    let (tasks, mut thread) = (offspring(history, request)?, Vec::new());
    for task in tasks.iter().chain([request]) {
        thread.extend(history.thread(task.id)?);
    }
    Ok(report(request, &tasks, &thread))
}
