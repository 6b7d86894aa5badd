//! `fleet show`

mod plan;

use std::collections::HashSet;

use fleet_core::text::{clip, headline, roughly};
use fleet_git::REMOTE;
use fleet_proto::attempt::Outcome;
use fleet_proto::{Attempt, Message, TaskDetail, TaskRequest, TaskState, TaskSummary, from_timestamp};
use jiff::Timestamp;

use super::{artifact, install, list};
use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, age, indent, paint, print_as, safe, section, table};

/// `--json` has the rest.
const TEXT_SHOWN: usize = 2000;
const TASKS_SHOWN: usize = 20;
const MESSAGES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or a name
    task: String,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let detail = operator::connect().await?.fleet().show(TaskRequest { task: args.task }).await?.into_inner();
    Ok(print_as(json, &detail, describe)?)
}

pub(super) fn describe(detail: &TaskDetail) -> String {
    let task = detail.task.clone().unwrap_or_default();
    let (reason, evidence) = task.reason.split_once('\n').unwrap_or((&task.reason, ""));
    let target =
        detail.repo.iter().zip(&detail.branch).map(|(repo, branch)| format!(", for {branch} of {repo}"));
    let submitted = format!("{} ago{}", age(from_timestamp(task.submitted)), target.collect::<String>());
    let facts = [
        [Cell::new(DIM, &task.id), Cell::new(BOLD, task.label())],
        [Cell::state(task.state()), Cell::plain(reason)],
        [Cell::new(DIM, "submitted"), Cell::plain(submitted)],
    ];

    let proposed = detail.plan.iter().filter_map(|it| it.task.as_ref());
    let shown: HashSet<_> = proposed.chain(&detail.parents).map(|task| &task.id).collect();
    let children: Vec<_> =
        detail.children.iter().filter(|child| !shown.contains(&child.id)).cloned().collect();
    let [spec, graph, planned] = plan::sections(&detail.plan);
    let sections = [
        Some(table("", facts.into_iter().chain(settings(detail.settings())))),
        section("Evidence", &indent(evidence)),
        section("Goal", &indent(&clip(&detail.goal, TEXT_SHOWN))),
        section("Summary", &indent(detail.summary())),
        section("Report", &indent(detail.report())),
        spec,
        graph,
        planned,
        section("Hand-off note", &indent(&clip(detail.handoff(), TEXT_SHOWN))),
        section("Metadata", &indent(detail.metadata())),
        section("After", &kin(&detail.parents)),
        section("Children", &kin(&children)),
        section("Thread", &thread(&detail.thread)),
        section("Attempts", &table("  ", detail.attempts.iter().map(attempt))),
        section("Artifacts", &artifact::rows("  ", &detail.artifacts())),
        section("Installs", &install::rows("  ", &detail.installs)),
        section("Next", &indent(&next_steps(detail).join("\n"))),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn settings(settings: Vec<(&'static str, String)>) -> impl Iterator<Item = [Cell; 2]> {
    settings.into_iter().map(|(what, value)| [Cell::new(DIM, what), Cell::plain(value)])
}

fn kin(tasks: &[TaskSummary]) -> String {
    let (shown, rest) = tasks.split_at(tasks.len().min(TASKS_SHOWN));
    let gap = (!rest.is_empty()).then(|| format!("  and {} more; see `fleet graph`\n", rest.len()));
    list::indented("  ", shown) + &gap.unwrap_or_default()
}

fn thread(messages: &[Message]) -> String {
    let (earlier, latest) = messages.split_at(messages.len().saturating_sub(MESSAGES_SHOWN));
    let gap = (!earlier.is_empty())
        .then(|| format!("  ({} earlier; `fleet context --full` has all)\n", earlier.len()));
    let latest = latest.iter().map(|message| {
        let heading =
            format!("{} from {}, {} ago", message.kind, message.by, age(from_timestamp(message.time)));
        format!("  {}\n{}", paint(DIM, safe(&heading)), indent(&indent(&clip(&message.text, TEXT_SHOWN))))
    });
    gap.into_iter().chain(latest).collect()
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

fn next_steps(detail: &TaskDetail) -> Vec<String> {
    let mut steps = detail.next.clone();
    if let (Some(_), Some(branch)) = (&detail.commit, &detail.branch) {
        steps.push(format!("To bring it home: git pull {REMOTE} {branch}"));
    }

    // What succeeded is in the work of the attempts after it, or has landed.
    let is_in_review = detail.task.as_ref().is_some_and(|task| task.state() == TaskState::Review);
    let last_with_work = detail.attempts.iter().rfind(|it| it.work_ref.is_some()).map(|it| it.number);
    for attempt in &detail.attempts {
        let Attempt { number, worker, .. } = attempt;
        let is_set_aside = matches!(attempt.outcome(), Outcome::Lost | Outcome::Cancelled);
        let is_latest = detail.commit.is_none() && !is_in_review && Some(*number) == last_with_work;
        match &attempt.work_ref {
            Some(name) if is_set_aside || is_latest || attempt.outcome() == Outcome::Failed => {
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
