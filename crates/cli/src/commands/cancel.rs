//! `fleet cancel`

use fleet_proto::TaskRequest;

use super::list;
use crate::failure::Failure;
use crate::operator;
use crate::output::print_as;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or a name
    task: String,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let task = operator::connect()?.fleet().cancel(TaskRequest { task: args.task }).await?.into_inner();
    Ok(print_as(json, &task, list::row)?)
}
