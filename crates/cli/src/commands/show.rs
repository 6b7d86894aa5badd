//! `fleet show`

use fleet_core::text::{clip, headline, roughly, size};
use fleet_git::REMOTE;
use fleet_proto::attempt::Outcome;
use fleet_proto::{Attempt, TaskDetail, TaskRequest, TaskState, TaskSummary, from_timestamp};
use jiff::Timestamp;

use super::install;
use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, age, print_as, safe, section, table, title};

/// `--json` has the rest.
const GOAL_SHOWN: usize = 2000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or a name
    task: String,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let detail = operator::connect()?.fleet().show(TaskRequest { task: args.task }).await?.into_inner();
    Ok(print_as(json, &detail, describe)?)
}

fn describe(detail: &TaskDetail) -> String {
    let task = detail.task.clone().unwrap_or_default();
    let (reason, evidence) = task.reason.split_once('\n').unwrap_or((&task.reason, ""));
    let target =
        detail.repo.iter().zip(&detail.branch).map(|(repo, branch)| format!(", for {branch} of {repo}"));
    let submitted = format!("{} ago{}", age(from_timestamp(task.submitted)), target.collect::<String>());
    let facts = [
        [Cell::new(DIM, &task.id), Cell::new(BOLD, title(&task))],
        [Cell::state(task.state()), Cell::plain(reason)],
        [Cell::new(DIM, "submitted"), Cell::plain(submitted)],
    ];

    let artifacts =
        detail.attempts.iter().rev().map(|it| &it.artifacts).find(|it| !it.is_empty()).into_iter().flatten();
    let artifacts =
        artifacts.map(|it| [Cell::plain(&it.name), Cell::plain(size(it.size)), Cell::new(DIM, &it.sha256)]);
    let sections = [
        Some(table("", facts)),
        section("Evidence", &indent(evidence)),
        section("Goal", &indent(&clip(&detail.goal, GOAL_SHOWN))),
        section("Summary", &indent(detail.summary())),
        section("Attempts", &table("  ", detail.attempts.iter().map(attempt))),
        section("Artifacts", &table("  ", artifacts)),
        section("Installs", &install::rows("  ", &detail.installs)),
        section("Next", &indent(&next_steps(&task, detail).join("\n"))),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn indent(text: &str) -> String {
    safe(text).lines().map(|line| format!("  {line}\n")).collect()
}

fn attempt(attempt: &Attempt) -> [Cell; 5] {
    let ended = from_timestamp(attempt.ended).unwrap_or_else(Timestamp::now);
    let took = from_timestamp(attempt.started).map(|started| roughly(ended.duration_since(started)));
    [
        Cell::new(DIM, format_args!("#{}", attempt.number)),
        Cell::plain(format_args!("{} by {} on {}", attempt.purpose(), attempt.engine, attempt.worker)),
        Cell::state(attempt.outcome()),
        Cell::new(DIM, took.unwrap_or_default()),
        Cell::plain(headline(&attempt.detail)),
    ]
}

fn next_steps(task: &TaskSummary, detail: &TaskDetail) -> Vec<String> {
    let mut steps = Vec::new();
    if task.state() == TaskState::Blocked {
        steps.push(format!("To let it try again: fleet unblock {} \"ADVICE\"", task.id));
    }
    if let (Some(_), Some(branch)) = (&detail.commit, &detail.branch) {
        steps.push(format!("To bring it home: git pull {REMOTE} {branch}"));
    }

    // What succeeded is in the work of the attempts after it, or has landed.
    let last_with_work = detail.attempts.iter().rfind(|it| it.work_ref.is_some()).map(|it| it.number);
    for attempt in &detail.attempts {
        let Attempt { number, worker, .. } = attempt;
        let is_set_aside = matches!(attempt.outcome(), Outcome::Lost | Outcome::Cancelled);
        let is_latest = detail.commit.is_none() && Some(*number) == last_with_work;
        match &attempt.work_ref {
            Some(name) if is_set_aside || is_latest => {
                steps.push(format!(
                    "To see the work of #{number}: git fetch {REMOTE} {name} && git show FETCH_HEAD"
                ));
            }
            None if is_set_aside && attempt.ended.is_none() => {
                steps.push(format!(
                    "Any work of #{number} is still on {worker}, which uploads it when it can."
                ));
            }
            _ => {}
        }
    }
    steps
}
