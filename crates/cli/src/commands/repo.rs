//! `fleet repo`

mod adding;
mod advice;

use std::path::{Path, PathBuf};

use clap::ArgGroup;
use fleet_core::autonomy::Autonomy;
use fleet_core::name::Name;
use fleet_git::Checkout;
use fleet_link::client::Client;
use fleet_link::home::Home;
use fleet_proto::{NameRequest, Repo, SetAutonomyRequest, SetCheckRequest};

use self::adding::follow;
pub(super) use self::adding::{add, link};
use self::advice::advise;
use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, WAITING, print_as, print_json, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Copy a checkout's current branch to the hub as trunk and add the git remote `fleet`, or follow a URL
    Add {
        #[arg(value_name = "PATH|URL")]
        path: PathBuf,
        /// What to call it [default: its folder's name]
        #[arg(long)]
        name: Option<Name>,
        #[command(flatten)]
        settings: Settings,
    },
    /// List the repositories on the hub
    List,
    /// Change a repository's check, autonomy, upstream or backlog
    #[command(group = ArgGroup::new("change").required(true).multiple(true).args(["check", "autonomy", "upstream", "backlog"]))]
    Set {
        name: String,
        #[command(flatten)]
        settings: Settings,
        /// Where the controller fetches it from and pushes it to
        #[arg(long, value_name = "URL")]
        upstream: Option<String>,
        /// With pr, make a request of each issue that a writer gives this label; an empty one ends that
        #[arg(long, value_name = "LABEL")]
        backlog: Option<String>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Settings {
    /// The command that every change must pass before it lands; an empty one removes it
    #[arg(long, value_name = "CMD")]
    pub(super) check: Option<String>,
    /// How far work goes by itself. gated: you approve each landing; land (a new repository's): work stays on the hub;
    /// pr: each piece of work becomes a pull request; push: trunk is pushed upstream
    #[arg(long, value_name = "LEVEL")]
    pub(super) autonomy: Option<Autonomy>,
}

impl Settings {
    fn level(&self) -> Option<String> {
        self.autonomy.map(|level| level.to_string())
    }
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let home = Home::from_env()?;
    let client = operator::connect_from(&home).await?;
    match command {
        Command::Add { path, name, settings } if is_url(&path) => {
            let repo = follow(&client, &path.to_string_lossy(), name, settings).await?;
            json.then(|| print_json(&repo)).transpose()?;
        }
        Command::Add { path, name, settings } => {
            let checkout = Checkout::containing(&path).await?;
            let repo = add(&client, &home, &checkout, name, settings).await?;
            advise(&repo, &checkout).await?;
            json.then(|| print_json(&repo)).transpose()?;
        }
        Command::List => print_as(json, &client.overview().await?.repos, |repos| list("", repos))?,
        Command::Set { name, settings, upstream, backlog } => {
            let upstream = upstream
                .map(|url| std::fs::canonicalize(&url).map_or(url, |path| path.display().to_string()));
            let repo = client.fleet().get_repo(NameRequest { name }).await?.into_inner();
            print_as(json, &set(&client, repo, settings, upstream, backlog).await?, |repo| {
                list("", std::slice::from_ref(repo))
            })?;
        }
    }
    Ok(())
}

async fn set(
    client: &Client,
    mut repo: Repo,
    settings: Settings,
    upstream: Option<String>,
    backlog: Option<String>,
) -> Result<Repo, Failure> {
    if settings.autonomy.is_some() || upstream.is_some() || backlog.is_some() {
        let request = SetAutonomyRequest { repo: repo.name, level: settings.level(), upstream, backlog };
        repo = client.fleet().set_autonomy(request).await?.into_inner();
    }
    if let check @ Some(_) = settings.check {
        repo = client.fleet().set_check(SetCheckRequest { repo: repo.name, check }).await?.into_inner();
    }
    Ok(repo)
}

fn is_url(path: &Path) -> bool {
    !path.exists() && path.to_string_lossy().contains(':')
}

pub(super) fn list(indent: &str, repos: &[Repo]) -> String {
    let rows = repos.iter().map(|repo| {
        let check = repo.check.as_ref().map(|check| Cell::plain(format_args!("check: {check}")));
        [
            Cell::new(BOLD, &repo.name),
            Cell::plain(&repo.trunk),
            Cell::new(DIM, format_args!("{:.8}", repo.tip)),
            Cell::plain(match repo.autonomy.parse() {
                Ok(Autonomy::Gated) => "gated".into(),
                Ok(Autonomy::Pr) => {
                    let backlog: String =
                        repo.backlog.iter().map(|label| format!(", and issues labelled {label}")).collect();
                    format!("pull requests to {}{backlog}", repo.upstream())
                }
                Ok(Autonomy::Push) => format!("pushed to {}", repo.upstream()),
                _ => String::new(),
            }),
            check.unwrap_or_else(|| Cell::new(WAITING, "no check: any change lands")),
        ]
    });
    table(indent, rows)
}
