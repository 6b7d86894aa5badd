//! `fleet unblock`

use fleet_proto::UnblockRequest;

use super::list;
use crate::failure::Failure;
use crate::operator;
use crate::output::print_as;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or a name
    task: String,
    /// What its next attempt is told
    text: String,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let request = UnblockRequest { task: args.task, answer: args.text };
    let task = operator::connect()?.fleet().unblock(request).await?.into_inner();
    Ok(print_as(json, &task, list::row)?)
}
