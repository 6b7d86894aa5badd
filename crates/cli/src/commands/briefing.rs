//! `fleet briefing`

use std::time::Duration;

use fleet_proto::{BriefingRequest, to_timestamp};
use jiff::Timestamp;

use crate::failure::Failure;
use crate::output::{print_as, safe};
use crate::{operator, parse};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How far to look back [default: 24h]
    #[arg(long, value_name = "D", value_parser = parse::duration)]
    since: Option<Duration>,
    /// Also send it to every channel of `fleet notify`
    #[arg(long)]
    send: bool,
}

pub(crate) async fn run(Args { since, send }: Args, json: bool) -> Result<(), Failure> {
    let since = since.map(|since| to_timestamp(Timestamp::now().checked_sub(since).unwrap_or_default()));
    let client = operator::connect().await?;
    if send && client.fleet().list_channels(()).await?.get_ref().channels.is_empty() {
        return Err(Failure::new("there is no channel to send it to").hint("add one with `fleet notify add`"));
    }
    let briefing = client.schedules().get_briefing(BriefingRequest { since, send }).await?;
    Ok(print_as(json, briefing.get_ref(), |briefing| safe(&briefing.text) + "\n")?)
}
