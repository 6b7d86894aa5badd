//! `fleet run`

use std::path::Path;

use fleet_core::rejection::Rejection;
use fleet_link::client::Client;
use fleet_link::trace;
use fleet_proto::{SubmitReply, SubmitRequest};
use tracing::info_span;

use super::{logs, wait};
use crate::failure::{Exit, Failure};
use crate::here::Here;
use crate::options::{Identity, Options, Uploads};
use crate::output::{note, print_as, warn};
use crate::telemetry::Telemetry;
use crate::{operator, read};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What is to be done; `-` reads it from standard input
    #[arg(required_unless_present = "goal_file", conflicts_with = "goal_file")]
    goal: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    identity: Identity,
    /// Follow up in the conversation of an earlier task, once that is done
    #[arg(long = "continue", value_name = "TASK")]
    continues: Option<String>,
    /// Wait for it, and exit as `fleet wait` does
    #[arg(long)]
    wait: bool,
    /// Print its log while waiting for it
    #[arg(long)]
    follow: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<Exit, Failure> {
    let (place, span) = Telemetry::for_command(|| info_span!("fleet run", otel.kind = "client"));
    let client = operator::connect().await?;
    let (request, here) = prepare(&client, args.goal, args.options, args.identity).await?;
    let request = SubmitRequest { continues: args.continues, ..request };

    let reply = client.fleet().submit(trace::request(request, place)).await?.into_inner();
    drop(span);
    print_receipt(&reply, json)?;
    if !reply.existed {
        here.advise(&client).await;
    }

    if args.follow {
        logs::print_logs(&client, &reply.id, true, json).await?;
    }
    if args.wait || args.follow {
        wait::after_submitting(&client, vec![reply.id]).await
    } else {
        Ok(Exit::Success)
    }
}

/// Sends all that the task needs but itself. The checkout has a name only if it is the task's repository.
pub(super) async fn prepare(
    client: &Client,
    goal: Option<String>,
    options: Options,
    Identity { repo, no_repo, branch, key }: Identity,
) -> Result<(SubmitRequest, Here), Failure> {
    let goal = match options.goal_from_file(Path::new(""))? {
        Some(goal) => goal,
        None => read::argument(goal.unwrap_or_default(), "the goal")?,
    };
    Rejection::check_text("the goal", &goal)?;

    let mut here = if no_repo { Here::default() } else { Here::find().await? };
    let repo = if no_repo || repo.is_some() { repo } else { here.default_repo()? };
    here.name.take_if(|name| repo.as_ref() != Some(name));

    let mut uploads = Uploads::default();
    let request =
        SubmitRequest { repo, branch, key, ..options.into_request(goal, Path::new(""), &mut uploads)? };
    uploads.send(client).await?;
    here.share(client).await.map(|()| (request, here))
}

pub(super) fn print_receipt(reply: &SubmitReply, json: bool) -> Result<(), Failure> {
    print_as(json, reply, |reply| format!("{}\n", reply.id))?;
    reply.warning.iter().for_each(warn);
    if reply.existed {
        note("That key has been used, so this is the earlier task.");
    }
    Ok(())
}
