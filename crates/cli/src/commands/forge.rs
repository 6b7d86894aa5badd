//! `fleet forge` and `fleet pr`

use fleet_proto::{Forge, ForgeLogin, Pull, TaskRequest};

use crate::failure::Failure;
use crate::output::{BOLD, Cell, DIM, note, print_as, print_json, safe, table};
use crate::{operator, read};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Keep a token from standard input on the controller, for the repositories whose upstream is on that host
    Login {
        /// Such as github.com, or a URL such as http://nas:3000
        host: String,
        /// Its API [default: github for github.com, and otherwise gitea]
        #[arg(long, value_parser = ["github", "gitea", "forgejo"])]
        kind: Option<String>,
    },
    /// List the forges, without their tokens
    List,
    /// Forget a forge's token
    Logout { host: String },
}

#[derive(clap::Args)]
#[command(
    after_help = "For a pull request that exists, it renews the fix rounds and tries again whatever has failed."
)]
pub(crate) struct PullArgs {
    /// An id, the start of one, or a name
    task: String,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let mut forges = operator::connect().await?.forges();
    match command {
        Command::Login { host, kind } => {
            let forge = forges
                .log_in(ForgeLogin { host, kind, token: read::secret("the token")? })
                .await?
                .into_inner();
            note(safe(&format!(
                "Logged in to {} as {}. To get pull requests there, run `fleet repo set NAME --autonomy pr`.",
                forge.host, forge.user
            )));
            json.then(|| print_json(&forge)).transpose()?;
        }
        Command::List => {
            let row =
                |it: &Forge| [Cell::new(BOLD, &it.host), Cell::new(DIM, &it.kind), Cell::plain(&it.user)];
            print_as(json, &forges.list_forges(()).await?.into_inner().forges, |all| {
                table("", all.iter().map(row))
            })?;
        }
        Command::Logout { host } => {
            forges.log_out(Forge { host, ..Default::default() }).await?;
            note("The token is forgotten. It stays valid until you revoke it on the forge.");
        }
    }
    Ok(())
}

pub(crate) async fn open_pull(args: PullArgs, json: bool) -> Result<(), Failure> {
    let pull =
        operator::connect().await?.forges().open_pull(TaskRequest { task: args.task }).await?.into_inner();
    Ok(print_as(json, &pull, |pull| format!("{}\n", pull.url()))?)
}

pub(super) fn list(indent: &str, pulls: &[Pull]) -> String {
    table(
        indent,
        pulls.iter().map(|it| {
            [
                Cell::new(DIM, &it.task),
                Cell::new(BOLD, &it.branch),
                Cell::plain(it.url()),
                Cell::plain(&it.reason),
            ]
        }),
    )
}
