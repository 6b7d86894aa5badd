//! `fleet graph`

mod mermaid;
mod tree;

use fleet_proto::{GraphRequest, TaskSummary};

pub(super) use self::tree::tree;
use crate::failure::Failure;
use crate::operator;
use crate::output::{Cell, DIM, note, print_as};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show all that is connected to these [default: to the tasks that `fleet list` shows]
    #[arg(value_name = "TASK")]
    tasks: Vec<String>,
    /// Print a Mermaid flowchart
    #[arg(long)]
    mermaid: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let tasks = operator::connect()
        .await?
        .fleet()
        .graph(GraphRequest { tasks: args.tasks, most: None })
        .await?
        .into_inner()
        .tasks;
    if tasks.is_empty() && !json {
        note("No tasks.");
    }
    let draw = |tasks: &Vec<TaskSummary>| match args.mermaid {
        true => mermaid::flowchart(tasks),
        false => tree(&tasks.iter().collect::<Vec<_>>(), |place| facts(&tasks[place])),
    };
    Ok(print_as(json, &tasks, draw)?)
}

pub(super) fn facts(task: &TaskSummary) -> [Cell; 3] {
    [Cell::state(task.state()), Cell::new(DIM, &task.id), Cell::plain(&task.reason)]
}
