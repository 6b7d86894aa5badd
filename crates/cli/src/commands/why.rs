//! `fleet why`

use fleet_proto::{Explanation, TaskRequest};

use super::list;
use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, count, indent, print_as, section, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or a name
    task: String,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let explanation =
        operator::connect().await?.fleet().why(TaskRequest { task: args.task }).await?.into_inner();
    Ok(print_as(json, &explanation, describe)?)
}

fn describe(why: &Explanation) -> String {
    let mut task = why.task.clone().unwrap_or_default();
    let rest = task.reason.find('\n').map_or_default(|end| task.reason.split_off(end));
    let ahead = (why.ahead > 0).then(|| format!("It is behind {}.", count(why.ahead as usize, "task")));
    let further_up = why.obstacle.iter().filter(|obstacle| !why.waits_for.contains(obstacle)).cloned();
    let workers = why.workers.iter().map(|(name, verdict)| [Cell::new(BOLD, name), Cell::plain(verdict)]);

    let sections = [
        Some(list::row(&task) + &indent(rest.trim()) + &indent(&ahead.unwrap_or_default())),
        section("Waits for", &list::indented("  ", &why.waits_for)),
        section("Held up by", &list::indented("  ", &further_up.collect::<Vec<_>>())),
        section("Workers", &table("  ", workers)),
        section("To move it", &indent(&why.next.join("\n"))),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
}
