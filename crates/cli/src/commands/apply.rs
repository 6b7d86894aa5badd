//! `fleet apply`

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use fleet_core::text::some_of;
use fleet_link::client::Client;
use fleet_link::enrol::host_name;
use fleet_link::trace;
use fleet_proto::applied::Fate;
use fleet_proto::{Applied, ApplyReply, ApplyRequest, SubmitRequest, TaskSummary};
use tracing::info_span;

use super::{graph, wait};
use crate::failure::{Exit, Failure};
use crate::here::Here;
use crate::operator;
use crate::output::{Cell, DIM, count, note, print_as, safe, warn};
use crate::plan::{Places, Plan, PlanFile, Planned};
use crate::telemetry::Telemetry;

const WARNINGS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A TOML file with a [[task]] table for each task, whose keys are the options of `fleet run`
    #[arg(value_name = "PLAN.toml")]
    plan: PathBuf,
    /// The repository of tasks that name none [default: the one that this command runs in]
    #[arg(long, value_name = "R")]
    repo: Option<String>,
    /// Give tasks that name no repository an empty folder instead
    #[arg(long, conflicts_with = "repo")]
    no_repo: bool,
    /// Check the plan and show what it would do, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Make new tasks even if the plan has been applied before
    #[arg(long)]
    again: bool,
    /// Wait for its tasks, and exit as `fleet wait` does
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<Exit, Failure> {
    let file = PlanFile::read(&args.plan)?;
    let (plan, client) = (file.parse()?, operator::connect().await?);
    let (request, places, here) = prepare(&client, plan, (args.repo, args.no_repo), args.dry_run).await?;
    let source = args.plan.canonicalize().ok().map(|path| format!("{}:{}", host_name(), path.display()));
    let request = ApplyRequest { source, again: args.again, ..request };
    let (place, span) = Telemetry::for_command(|| info_span!("fleet apply", otel.kind = "client"));
    let reply = client.fleet().apply(trace::request(request, place)).await;
    drop(span);
    let reply = reply.map_err(|status| file.explain(status, &places))?.into_inner();

    print_as(json, &reply, |reply| describe(reply, args.dry_run))?;
    name_overlaps(&reply);
    conclude(&reply, args.dry_run);
    here.advise(&client).await;
    if !args.wait {
        return Ok(Exit::Success);
    }
    wait::after_submitting(&client, planned(&reply).map(|(task, _)| task.id.clone()).collect()).await
}

/// Sends all that its tasks need but themselves. Those that name no repository get `repo`, or else this one.
pub(super) async fn prepare(
    client: &Client,
    Plan { spec, tasks, uploads, places }: Plan,
    (repo, no_repo): (Option<String>, bool),
    dry_run: bool,
) -> Result<(ApplyRequest, Places, Here), Failure> {
    let is_implied = repo.is_none() && !no_repo && tasks.iter().any(|task| task.needs_repo);
    let has_repo = repo.is_some() || tasks.iter().any(|task| task.request.repo.is_some());
    let mut here = if is_implied || has_repo { Here::find().await? } else { Here::default() };
    let repo = if is_implied { here.default_repo()? } else { repo };
    let complete = |Planned { request, needs_repo }| match needs_repo {
        true => SubmitRequest { repo: repo.clone(), ..request },
        false => request,
    };

    let tasks: Vec<_> = tasks.into_iter().map(complete).collect();
    here.name.take_if(|name| tasks.iter().all(|task| task.repo.as_ref() != Some(name)));
    if !dry_run {
        here.share(client).await?;
        uploads.send(client).await?;
    }
    Ok((ApplyRequest { tasks, spec, dry_run, ..Default::default() }, places, here))
}

fn planned(reply: &ApplyReply) -> impl Iterator<Item = (&TaskSummary, &Applied)> {
    let kept = reply.tasks.iter().filter(|it| it.fate() != Fate::Dropped);
    kept.filter_map(|applied| Some((applied.task.as_ref()?, applied)))
}

fn describe(reply: &ApplyReply, dry_run: bool) -> String {
    let (tasks, applied): (Vec<_>, Vec<_>) = planned(reply).unzip();
    graph::tree(&tasks, |place| match (applied[place].fate(), dry_run) {
        (Fate::Created, true) => [Cell::plain("new"), Cell::plain(""), Cell::plain("")],
        (Fate::Changed, true) => {
            [Cell::plain("changed"), Cell::new(DIM, &tasks[place].id), Cell::plain(changes(applied[place]))]
        }
        (Fate::Changed, false) => {
            let [state, id, _] = graph::facts(tasks[place]);
            [state, id, Cell::plain(changes(applied[place]))]
        }
        _ => graph::facts(tasks[place]),
    })
}

fn changes(applied: &Applied) -> String {
    format!("its {} changed", applied.changes.join(", "))
}

/// Each pair is named once.
fn name_overlaps(reply: &ApplyReply) {
    let (mut pairs, mut overlapping) = (HashSet::new(), Vec::new());
    for (task, applied) in planned(reply) {
        let task = task.label();
        let others = applied.overlaps.iter().map(String::as_str);
        let others: Vec<_> =
            others.filter(|&other| pairs.insert((task.min(other), task.max(other)))).collect();
        overlapping.extend((!others.is_empty()).then(|| (task, others.join(", "))));
    }
    for (task, others) in overlapping.iter().take(WARNINGS_SHOWN) {
        note(safe(&format!(
            "The turf of {task} overlaps with that of {others}, so they won't run together."
        )));
    }
    if overlapping.len() > WARNINGS_SHOWN {
        note(format_args!("So do those of {} more; --json lists them.", overlapping.len() - WARNINGS_SHOWN));
    }
}

fn conclude(reply: &ApplyReply, dry_run: bool) {
    let mut warnings: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for applied in &reply.tasks {
        let dropped = "the plan no longer has it, and it goes on unless you cancel it";
        let warning =
            if applied.fate() == Fate::Dropped { Some(dropped) } else { applied.warning.as_deref() };
        if let (Some(warning), Some(task)) = (warning, &applied.task) {
            warnings.entry(warning).or_default().push(task.label().into());
        }
    }
    for (warning, tasks) in warnings.iter().take(WARNINGS_SHOWN) {
        warn(format_args!("{}: {warning}", some_of(tasks.iter().cloned(), tasks.len())));
    }
    if warnings.len() > WARNINGS_SHOWN {
        warn(format_args!("and {} more; see `fleet status`", warnings.len() - WARNINGS_SHOWN));
    }

    let [created, changed, unchanged] = [Fate::Created, Fate::Changed, Fate::Unchanged]
        .map(|fate| reply.tasks.iter().filter(|applied| applied.fate() == fate).count());
    if created + changed == 0 {
        return note(
            "This plan is already applied, so nothing was created. `--again` runs tasks with no key anew.",
        );
    }
    let lead = if dry_run { "Dry run: would create" } else { "Created" };
    let others =
        [(changed, "changed"), (unchanged, "unchanged")].into_iter().filter(|(number, _)| *number > 0);
    let others: String = others.map(|(number, fate)| format!("; {number} {fate}")).collect();
    note(format_args!("{lead} {}{others}.", count(created, "task")));
}
