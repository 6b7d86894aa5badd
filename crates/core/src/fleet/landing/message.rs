//! The message of the commit that a task lands as.

use crate::task::{Task, WorkResult};
use crate::text::headline;

pub(super) fn commit_message(task: &Task, result: &WorkResult) -> String {
    let untold = task
        .spec
        .name
        .as_ref()
        .filter(|_| task.spec.runs_goal())
        .map_or(task.spec.title.as_str(), |name| name.as_str());
    let summary = task.summary.as_deref().filter(|summary| !headline(summary).is_empty());
    let told = summary.unwrap_or(untold).replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    // Only Fleet's own trailers start a line.
    let told = told.replace("\nFleet-", "\n Fleet-");

    let subject = headline(&told);
    let body = told.trim().strip_prefix(&subject).unwrap_or(&told).trim();
    let role: String = task.spec.role.iter().map(|role| format!("Fleet-Role: {}\n", role.id.name)).collect();
    let (id, engine, worker) =
        (task.id, result.fallback.as_ref().unwrap_or(&task.spec.engine), &result.worker);
    let trailers = format!("Fleet-Task: {id}\n{role}Fleet-Engine: {engine}\nFleet-Worker: {worker}\n");
    [subject.as_str(), body, &trailers]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}
