//! `fleet agent plan`

use std::path::Path;

use fleet_proto::PlanRequest;
use fleet_worker_node::inside::Session;

use super::calls::reach;
use crate::answer::Answer;
use crate::failure::Failure;
use crate::output::count;
use crate::plan::{Plan, PlanFile};
use crate::read;

/// `plan` is a file's path, or else the plan itself.
pub(super) async fn hand_in(session: &Session, plan: &str) -> Result<Answer, Failure> {
    let is_file = plan == read::STDIN || !plan.contains('\n');
    let file = if is_file { PlanFile::read(Path::new(plan))? } else { PlanFile::built_in(plan) };
    let Plan { spec, tasks, places, .. } = file.parse()?;
    let mut tasks: Vec<_> = tasks.into_iter().map(|task| task.request).collect();
    for task in &mut tasks {
        (task.goal, task.check) =
            (session.mask(&task.goal), task.check.as_ref().map(|check| session.mask(check)));
    }
    let names: Vec<_> =
        (1..).zip(&tasks).map(|(n, task)| task.name.clone().unwrap_or(format!("task {n}"))).collect();

    let request = PlanRequest { spec: spec.map(|spec| session.mask(&spec)), tasks };
    let reply = reach(session).await?.plan(request).await.map_err(|status| file.explain(status, &places))?;
    session.planned(&format!("Plan {}: {}", count(names.len(), "task"), names.join(", ")))?;

    let warnings = names.iter().zip(reply.into_inner().warnings).filter(|(_, warning)| !warning.is_empty());
    let warnings = warnings
        .map(|(name, warning)| format!("{name}: {warning}"))
        .reduce(|all, one| format!("{all}\n{one}"));
    let warning =
        warnings.map(|all| format!("It is accepted, and another call would replace it. Note:\n{all}"));
    Ok(Answer { warning, ends_turn: true, ..Answer::default() })
}
