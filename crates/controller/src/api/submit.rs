//! Submitting tasks, applying plans and editing.

use fleet_core::actor::Actor;
use fleet_core::input::{Edit, Input};
use fleet_core::plan::{Applied, Draft, Fate, Fingerprint, Plan};
use fleet_core::rejection::{Kind, Rejection};
use fleet_core::spec::Field;
use fleet_core::trace::Trace;
use fleet_core::{Fleet, limits};
use fleet_link::crypto::{Hasher, sha256};
use fleet_link::trace::descend;
use fleet_proto as pb;
use prost::Message;
use strum::VariantNames;
use tracing::info_span;

use super::intake::Intake;
use super::{Api, view};
use crate::Error;
use crate::store::Scope;

impl Api {
    pub(super) async fn submit(
        &self,
        by: Actor,
        mut trace: Option<Trace>,
        request: pb::SubmitRequest,
    ) -> Result<pb::SubmitReply, Error> {
        let _span = descend(&mut trace, info_span!("submit", otel.kind = "server"));
        let mut intake = Intake::new(self);
        let draft = intake.draft(request, trace).await?;
        self.submit_draft(by, draft, intake).await
    }

    pub(super) async fn submit_draft(
        &self,
        by: Actor,
        draft: Draft,
        intake: Intake<'_>,
    ) -> Result<pb::SubmitReply, Error> {
        intake.store().await?;
        self.state.decide_then(by, Input::Submit(Box::new(draft)), |_, applied| receipt(applied)).await
    }

    pub(super) async fn apply(
        &self,
        by: Actor,
        mut trace: Option<Trace>,
        request: pb::ApplyRequest,
    ) -> Result<pb::ApplyReply, Error> {
        let _span = descend(&mut trace, info_span!("apply", otel.kind = "server"));
        let (mut intake, dry_run) = (Intake::new(self), request.dry_run);
        let plan = take_in(request, trace, &mut intake).await?;
        let sketches: Vec<_> =
            plan.tasks.iter().filter(|_| dry_run).map(|(draft, _)| view::draft(draft)).collect();
        if !dry_run {
            intake.store().await?;
        }

        let describe = |fleet: &Fleet, applied: Vec<Applied>| {
            let describe = |it: Applied| (fleet.task(it.id).map(|task| view::task(fleet, task)), it);
            applied.into_iter().map(describe).collect::<Vec<_>>()
        };
        let applied = self.state.decide_between_landings(by, Input::Apply(plan), describe).await?;

        let ended =
            applied.iter().filter(|(held, it)| held.is_none() && !(dry_run && it.fate == Fate::Created));
        let mut ended = self.summaries(ended.map(|(_, it)| it.id).collect()).await?.into_iter();
        let mut sketches = sketches.into_iter();
        let tasks = applied.into_iter().map(|(held, it)| {
            let task = match (sketches.next(), it.fate) {
                (Some(sketch), Fate::Created | Fate::Changed) => Some(view::sketched(sketch, &it)),
                _ => held.or_else(|| ended.next()),
            };
            pb::Applied {
                task,
                fate: view::fate(it.fate).into(),
                changes: view::words(it.changes),
                overlaps: it.overlaps,
                warning: it.warning,
            }
        });
        Ok(pb::ApplyReply { tasks: tasks.collect() })
    }

    pub(super) async fn edit(&self, by: Actor, request: pb::EditRequest) -> Result<pb::TaskSummary, Error> {
        let task = self.find(request.task).await?;
        let mut options = request.options.unwrap_or_default();
        if options.repo.is_some()
            || options.branch.is_some()
            || options.key.is_some()
            || options.continues.is_some()
        {
            return Err(Error::BadRequest(
                "a task's repository, branch, key and conversation can't change".into(),
            ));
        }

        let (mut intake, repo) = (Intake::new(self), self.repo_name(&task).await?);
        let goal = Some(std::mem::take(&mut options.goal)).filter(|goal| !goal.is_empty());
        let edit = Edit {
            goal: goal.map(|goal| intake.goal(goal)).transpose()?,
            options: intake.options(&options, repo.as_ref()).await?,
            clear: request.clear.iter().map(|option| field(option)).collect::<Result<_, _>>()?,
            after: self.identify(options.after, Scope::Fleet).await?,
            not_after: self.identify(request.not_after, Scope::Fleet).await?,
        };
        intake.store().await?;

        let input = Input::Edit { task: task.id, edit: Box::new(edit) };
        self.state.decide_between_landings(by, input, |_, _| ()).await?;
        self.summary(task.id).await
    }
}

/// The answer to the submission of one task.
pub(super) fn receipt(applied: Vec<Applied>) -> pb::SubmitReply {
    let describe = |Applied { id, fate, warning, .. }| pb::SubmitReply {
        id: id.to_string(),
        warning,
        existed: fate == Fate::Unchanged,
    };
    applied.into_iter().next().map_or_default(describe)
}

pub(super) async fn take_in(
    request: pb::ApplyRequest,
    trace: Option<Trace>,
    intake: &mut Intake<'_>,
) -> Result<Plan, Error> {
    let pb::ApplyRequest { tasks: requests, spec, source, again, dry_run } = request;
    if requests.len() > limits::PLAN_TASKS {
        return Err(Rejection::PlanSize { count: requests.len() }.into());
    }
    let spec = spec.filter(|spec| !spec.trim().is_empty());
    spec.iter().try_for_each(|spec| Rejection::check_text("the plan's spec", spec))?;
    let purpose = spec.map(|spec| intake.text(spec));

    let (mut tasks, mut whole) = (Vec::new(), Hasher::default());
    for (place, request) in requests.into_iter().enumerate() {
        let print = fingerprint(&request);
        let mut draft = intake.draft(request, trace.clone()).await.map_err(|error| error.at(place))?;
        draft.spec.purpose.clone_from(&purpose);
        whole.update(&print.whole.0);
        tasks.push((draft, print));
    }
    Ok(Plan { tasks, digest: whole.finish(), source, again, dry_run })
}

fn fingerprint(request: &pb::SubmitRequest) -> Fingerprint {
    let substance = pb::SubmitRequest {
        on: None,
        needs: Vec::new(),
        priority: None,
        timeout_seconds: None,
        retries: None,
        fix_rounds: None,
        gate: false,
        at_most_once: false,
        budget: None,
        max_turns: None,
        turf: Vec::new(),
        ..request.clone()
    };
    Fingerprint { whole: sha256(&request.encode_to_vec()), substance: sha256(&substance.encode_to_vec()) }
}

fn field(option: &str) -> Result<Field, Rejection> {
    let unknown = |_| Rejection::unknown(Kind::Option, option, Field::VARIANTS.iter().copied());
    option.replace('_', "-").parse().map_err(unknown)
}
