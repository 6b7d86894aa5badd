//! `fleet list`

use clap::builder::{PossibleValuesParser, TypedValueParser};
use fleet_core::task::Status;
use fleet_core::text::clip;
use fleet_link::client::Client;
use fleet_proto::{ListRequest, TaskState, TaskSummary, from_timestamp};
use futures_util::TryStreamExt;
use strum::VariantArray;
use tonic::Status as CallError;

use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, age, note, print_as, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Every task, and not only the unfinished and the 20 newest finished ones
    #[arg(long)]
    all: bool,
    /// Every task in this state
    #[arg(long, value_name = "S", value_parser = states())]
    state: Option<TaskState>,
}

fn states() -> impl TypedValueParser<Value = TaskState> {
    PossibleValuesParser::new(Status::VARIANTS.iter().map(<&str>::from)).try_map(|word| word.parse())
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let request = ListRequest { all: args.all, state: args.state.map(Into::into) };
    let tasks = fetch(&operator::connect().await?, request).await?;
    if tasks.is_empty() && !json {
        note("No tasks.");
    }
    Ok(print_as(json, &tasks, |tasks| rows(tasks))?)
}

pub(super) async fn fetch(client: &Client, request: ListRequest) -> Result<Vec<TaskSummary>, CallError> {
    client.fleet().list(request).await?.into_inner().map_ok(|page| page.tasks).try_concat().await
}

pub(super) fn rows(tasks: &[TaskSummary]) -> String {
    indented("", tasks)
}

pub(super) fn indented(indent: &str, tasks: &[TaskSummary]) -> String {
    let rows = tasks.iter().map(|task| {
        [
            Cell::new(DIM, &task.id),
            Cell::new(BOLD, clip(task.label(), 40)),
            Cell::state(task.state()),
            Cell::new(DIM, age(from_timestamp(task.since))),
            Cell::plain(&task.reason),
        ]
    });
    table(indent, rows)
}

pub(super) fn row(task: &TaskSummary) -> String {
    rows(std::slice::from_ref(task))
}
