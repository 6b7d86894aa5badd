//! `fleet ask`

use std::path::Path;

use fleet_core::rejection::Rejection;
use fleet_link::trace;
use fleet_proto::{AskRequest, SubmitRequest, TaskRequest, WaitRequest};
use tracing::info_span;

use super::{run, show, wait};
use crate::failure::{Exit, Failure};
use crate::here::Here;
use crate::options::Uploads;
use crate::output::note;
use crate::telemetry::Telemetry;
use crate::{operator, read};

#[derive(clap::Args)]
#[command(after_help = "The roles `planner`, `implementer` and `reviewer` are used where they exist.")]
pub(crate) struct Args {
    /// What you want done, or a question about the code; `-` reads it from standard input
    request: String,
    /// The repository [default: the one that this command runs in]
    #[arg(long, value_name = "R")]
    repo: Option<String>,
    /// Plan for this branch and land on it; it is made from trunk if it is new
    #[arg(long, value_name = "B")]
    branch: Option<String>,
    /// Carry out the plan without waiting for your approval
    #[arg(long)]
    yes: bool,
    /// A name to refer to the request by
    #[arg(long)]
    name: Option<String>,
    /// Ask only once: with a key that has been used, this gives the first request
    #[arg(long, value_name = "K")]
    key: Option<String>,
    /// Follow up an earlier request or task, which its planner is told of
    #[arg(long = "continue", value_name = "TASK")]
    continues: Option<String>,
    /// The role that plans it
    #[arg(long, value_name = "R")]
    role: Option<String>,
    /// The engine that plans it, and that works and reviews wherever no role names another [default: claude]
    #[arg(long, value_name = "E")]
    engine: Option<String>,
    /// The model for that engine to use
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// The role that reviews its tasks
    #[arg(long, value_name = "ROLE")]
    review_by: Option<String>,
    /// How often to send work back before asking you [default: 2]
    #[arg(long, value_name = "N")]
    fix_rounds: Option<u32>,
    /// Stop at this much for all of its sessions together, as in 20usd or 10M (tokens)
    #[arg(long, value_name = "B")]
    budget: Option<String>,
    /// Hold the result of each of its tasks until you approve it
    #[arg(long)]
    gate: bool,
    /// A file from this machine to give its sessions
    #[arg(long, value_name = "FILE")]
    attach: Vec<String>,
    /// A secret that its plan may give to a task
    #[arg(long, value_name = "NAME")]
    secret: Vec<String>,
    /// Wait until it needs you or has ended, show it, and exit as `fleet wait` does
    #[arg(long)]
    wait: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<Exit, Failure> {
    let (place, span) = Telemetry::for_command(|| info_span!("fleet ask", otel.kind = "client"));
    let (client, goal) = (operator::connect().await?, read::argument(args.request, "the request")?);
    Rejection::check_text("the request", &goal)?;
    let (here, mut uploads) = (Here::find().await?, Uploads::default());
    let repo = if args.repo.is_some() { args.repo } else { here.default_repo()? };

    let task = SubmitRequest {
        goal,
        repo: repo.clone(),
        attachments: uploads.add_all(&args.attach, Path::new(""))?,
        branch: args.branch,
        name: args.name,
        key: args.key,
        continues: args.continues,
        role: args.role,
        engine: args.engine,
        model: args.model,
        review_by: args.review_by,
        fix_rounds: args.fix_rounds,
        budget: args.budget,
        gate: args.gate,
        secrets: args.secret,
        ..Default::default()
    };
    uploads.send(&client).await?;
    if here.name == repo {
        here.share(&client).await?;
    }

    let request = trace::request(AskRequest { task: Some(task), yes: args.yes }, place);
    let reply = client.fleet().ask(request).await?.into_inner();
    drop(span);
    run::print_receipt(&reply, json)?;
    if !args.wait {
        note(format_args!(
            "`fleet wait {0}` returns when it needs you or has ended, and `fleet show {0}` shows it.",
            reply.id
        ));
        return Ok(Exit::Success);
    }

    let outcome =
        wait::wait(&client, WaitRequest { tasks: vec![reply.id.clone()], ..Default::default() }).await?;
    note(show::describe(client.fleet().show(TaskRequest { task: reply.id }).await?.get_ref()).trim_end());
    Ok(wait::exit(&outcome, false))
}
