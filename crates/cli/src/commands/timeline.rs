//! `fleet timeline`

use std::time::Duration;

use fleet_core::text::headline;
use fleet_proto::{Landing, TimelineRequest, from_timestamp, to_timestamp};
use jiff::Timestamp;

use crate::failure::Failure;
use crate::output::{BOLD, Cell, DIM, local, note, print_as, safe, table};
use crate::{operator, parse};

pub(super) const SHOWN: u32 = 50;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this repository's
    #[arg(long, value_name = "R")]
    repo: Option<String>,
    /// Only what landed within this long
    #[arg(long, value_name = "D", value_parser = parse::duration)]
    since: Option<Duration>,
    /// Only the newest this many [default: 50, or with --since all]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Print Markdown, with each task's goal and summary
    #[arg(long)]
    markdown: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let since = args.since.and_then(|since| Timestamp::now().checked_sub(since).ok()).map(to_timestamp);
    let limit = args.limit.unwrap_or(if args.since.is_some() { 0 } else { SHOWN });
    let landings = operator::connect()
        .await?
        .fleet()
        .timeline(TimelineRequest { repo: args.repo, since, limit })
        .await?;
    let landings = landings.into_inner().landings;
    if landings.is_empty() && !json {
        note("Nothing has landed.");
    }
    Ok(print_as(json, &landings, |it| describe(it, args.markdown))?)
}

pub(super) fn describe(landings: &[Landing], as_markdown: bool) -> String {
    if as_markdown { markdown(landings) } else { rows(landings) }
}

fn when(landing: &Landing, format: &str) -> String {
    local(from_timestamp(landing.time), format)
}

fn who(landing: &Landing) -> String {
    let Some(task) = &landing.task else { return landing.by.replace(':', " ") };
    let (name, agent) =
        (landing.name.as_ref().unwrap_or(task), landing.role.as_deref().unwrap_or(landing.engine()));
    format!("{name}, by {agent} on {}", landing.worker())
}

fn rows(landings: &[Landing]) -> String {
    let rows = landings.iter().map(|it| {
        [
            Cell::new(DIM, when(it, "%F %R")),
            Cell::plain(format_args!("{}/{}", it.repo, it.branch)),
            Cell::new(DIM, format_args!("{:.8}", it.commit)),
            Cell::new(BOLD, it.what()),
            Cell::plain(who(it)),
        ]
    });
    table("", rows)
}

fn markdown(landings: &[Landing]) -> String {
    let days = landings.chunk_by(|one, other| when(one, "%F") == when(other, "%F"));
    let days =
        days.map(|day| format!("## {}\n\n{}", when(&day[0], "%F"), day.iter().map(item).collect::<String>()));
    days.collect::<Vec<_>>().join("\n")
}

fn item(landing: &Landing) -> String {
    let place = escape(&format!("{}/{}", landing.repo, landing.branch));
    let (what, who) = (escape(&landing.what()), escape(&who(landing)));
    let lead = format!("- {} **{what}** (`{:.8}` on {place}; {who})\n", when(landing, "%R"), landing.commit);

    let goal = landing.goal.iter().filter(|_| landing.summary.is_some()).map(|goal| format!("Goal: {goal}"));
    let body = landing.summary().split_whitespace().collect::<Vec<_>>().join(" ");
    let rest = body.strip_prefix(&headline(landing.summary())).unwrap_or(&body).trim();
    let details = goal.chain((!rest.is_empty()).then(|| rest.to_owned()));
    lead + &details.map(|line| format!("  - {}\n", escape(&line))).collect::<String>()
}

/// Agents' text stays text.
fn escape(text: &str) -> String {
    let is_syntax = |c: char| r"\`*_[]<>#|&~!$@".contains(c);
    safe(text).chars().flat_map(|c| is_syntax(c).then_some('\\').into_iter().chain([c])).collect()
}
