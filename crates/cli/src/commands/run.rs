//! `fleet run`

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_git::Checkout;
use fleet_link::disk;
use fleet_proto::{NameRequest, SubmitRequest, WaitRequest};

use super::{logs, repo, wait};
use crate::failure::{Exit, Failure};
use crate::output::{note, print_as, warn};
use crate::{operator, parse};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fleet run \"Add a dark theme\" --artifact 'app/build/**/*.apk' --install-on pixel"
)]
pub(crate) struct Args {
    /// What is to be done; `-` reads it from standard input
    #[arg(required_unless_present = "goal_file", conflicts_with = "goal_file")]
    goal: Option<String>,
    /// Read the goal from a file
    #[arg(long, value_name = "F")]
    goal_file: Option<PathBuf>,
    /// A name to refer to the task by
    #[arg(long)]
    name: Option<String>,
    /// The repository to work on [default: the one that this command runs in]
    #[arg(long, value_name = "R")]
    repo: Option<String>,
    /// Work in an empty folder instead
    #[arg(long, conflicts_with = "repo")]
    no_repo: bool,
    /// claude, or shell to run the goal as a script [default: claude]
    #[arg(long, value_name = "E")]
    engine: Option<String>,
    /// The model for the engine to use
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// A command that the work must pass, besides the repository's check
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Run it only on this worker
    #[arg(long, value_name = "WORKER")]
    on: Option<String>,
    /// Run it only on a worker with this label, given as KEY or KEY=VALUE
    #[arg(long, value_name = "LABEL")]
    needs: Vec<String>,
    /// Keep the files that match
    #[arg(long = "artifact", value_name = "GLOB")]
    artifacts: Vec<String>,
    /// Install the APKs among the artifacts on this phone
    #[arg(long, value_name = "DEVICE")]
    install_on: Vec<String>,
    /// How long each attempt may take [default: 2h]
    #[arg(long, value_name = "D", value_parser = parse::seconds)]
    timeout: Option<u32>,
    /// How often to try again after the engine fails [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// How often to send work back for a failed check or a conflict before asking you [default: 2]
    #[arg(long, value_name = "N")]
    fix_rounds: Option<u32>,
    /// Wait for it, and exit as `fleet wait` does
    #[arg(long)]
    wait: bool,
    /// Print its log while waiting for it
    #[arg(long)]
    follow: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<Exit, Failure> {
    let client = operator::connect()?;
    let goal = goal(&args)?;
    let here = if args.no_repo { None } else { checkout_here().await? };
    let repo = if args.no_repo { None } else { repo_name(args.repo, here.as_ref())? };

    let request = SubmitRequest {
        goal,
        name: args.name,
        repo: repo.clone(),
        engine: args.engine,
        model: args.model,
        check: args.check,
        on: args.on,
        needs: args.needs,
        artifacts: args.artifacts,
        install_on: args.install_on,
        timeout_seconds: args.timeout,
        retries: args.retries,
        fix_rounds: args.fix_rounds,
    };
    let reply = client.fleet().submit(request).await?.into_inner();
    print_as(json, &reply, |reply| format!("{}\n", reply.id))?;
    reply.warning.iter().for_each(warn);

    // The task is in, so failing to give advice must not look like failing to submit.
    if let Some(Here { checkout, name: Some(name) }) = here.filter(|here| here.name == repo)
        && let Ok(repo) = client.fleet().get_repo(NameRequest { name }).await
    {
        let _ = repo::warn_of_unshared_changes(&checkout, repo.get_ref()).await;
    }

    if args.follow {
        logs::print_logs(&client, &reply.id, true, json).await?;
    }
    if !(args.wait || args.follow) {
        return Ok(Exit::Success);
    }
    let outcome = wait::wait(&client, WaitRequest { tasks: vec![reply.id], ..Default::default() }).await?;
    note(wait::describe(&outcome).trim_end());
    Ok(wait::exit(&outcome, false))
}

fn goal(args: &Args) -> Result<String, Failure> {
    let goal = match (&args.goal_file, args.goal.as_deref()) {
        (Some(file), _) if file != Path::new("-") => read(file, fs_err::File::open(file)?)?,
        (Some(_), _) | (None, Some("-") | None) => read(Path::new("standard input"), io::stdin())?,
        (None, Some(goal)) => goal.into(),
    };
    Rejection::check_goal(&goal)?;
    Ok(goal)
}

/// Reads no more than could make a goal that is within the limit.
fn read(name: &Path, source: impl Read) -> Result<String, Failure> {
    let (mut bytes, most) = (Vec::new(), 2 * limits::GOAL_BYTES + 4);
    if source.take(most).read_to_end(&mut bytes)? as u64 == most {
        return Err(Rejection::TooLarge { what: "the goal", limit: limits::GOAL_BYTES }.into());
    }
    Ok(disk::decode(name, &bytes)?)
}

/// The checkout that the command runs in, and its name on the hub.
struct Here {
    checkout: Checkout,
    name: Option<String>,
}

async fn checkout_here() -> Result<Option<Here>, Failure> {
    match Checkout::containing(Path::new(".")).await {
        Ok(checkout) => Ok(Some(Here { name: checkout.hub_name().await?, checkout })),
        Err(fleet_git::Error::NotARepository(_) | fleet_git::Error::Missing) => Ok(None),
        Err(other) => Err(other.into()),
    }
}

fn repo_name(named: Option<String>, here: Option<&Here>) -> Result<Option<String>, Failure> {
    match (named, here) {
        (Some(name), _) => Ok(Some(name)),
        (None, Some(Here { name: Some(name), .. })) => Ok(Some(name.clone())),
        (None, Some(Here { checkout, .. })) => {
            let message =
                format!("{} has not been added to the fleet", checkout.repository().path().display());
            Err(Failure::new(message)
                .hint("add it with `fleet repo add .`, or pass --repo or --no-repo")
                .exit(Exit::Usage))
        }
        (None, None) => {
            warn(
                "this is not a repository, so the task gets an empty folder and lands nothing (see --repo, --no-repo)",
            );
            Ok(None)
        }
    }
}
