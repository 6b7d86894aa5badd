//! `fleet wiki`

mod calls;
mod copy;
mod sync;
mod vault;
mod wording;

use std::path::{Path, PathBuf};

use fleet_core::wiki::{BRANCH, REPO_NAME};
use fleet_git::Checkout;
use fleet_link::client::Client;
use fleet_link::home::Home;
use fleet_proto::ResolveRequest;

pub(crate) use self::calls::WikiCall;
use super::{checkout, repo};
use crate::caller::Caller;
use crate::failure::{Exit, Failure};
use crate::output::{note, print_as, safe};
use crate::read;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Call(WikiCall),
    /// Decide a proposal: change its page if you accept it, and move its thread to the log
    Resolve(Resolve),
    /// Bring a folder of Markdown, such as an Obsidian vault, and the wiki into step
    Sync(sync::Args),
    /// Make a git clone of the wiki, to pull and push
    Clone {
        /// A folder that is new or empty
        dir: PathBuf,
    },
}

#[derive(clap::Args)]
pub(crate) struct Resolve {
    /// Its id, or the start of that
    proposal: String,
    #[arg(value_parser = ["accept", "reject"])]
    decision: String,
    /// Why, for the log
    #[arg(default_value = "")]
    note: String,
    /// Accept it in your own words: this file is the page as it is to be
    #[arg(long, value_name = "F")]
    file: Option<PathBuf>,
    /// The version that the file began from
    #[arg(long, value_name = "N", requires = "file")]
    if_version: Option<u32>,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<Exit, Failure> {
    let caller = Caller::operator().await?;
    match command {
        Command::Call(call) => call.with_files()?.make(&caller).await?.print(json)?,
        Command::Resolve(args) => resolve(&caller.client, args, json).await?,
        Command::Sync(args) => return sync::run(&caller.client, args, json).await,
        Command::Clone { dir } => clone(&dir).await?,
    }
    Ok(Exit::Success)
}

async fn resolve(client: &Client, args: Resolve, json: bool) -> Result<(), Failure> {
    let Resolve { proposal, decision, note, file, if_version } = args;
    let (accept, text) = (decision == "accept", file.as_deref().map(read::page).transpose()?);
    if text.is_some() && !accept {
        return Err(Failure::new("a rejected proposal changes no page")
            .hint("drop --file")
            .exit(Exit::Usage));
    }
    let request = ResolveRequest { proposal, accept, note, text, base: if_version.unwrap_or_default() };
    let revisions = client.wiki().resolve(request).await?.into_inner().revisions;
    Ok(print_as(json, &revisions, |revisions| {
        safe(&revisions.iter().map(wording::standing).collect::<String>())
    })?)
}

async fn clone(folder: &Path) -> Result<(), Failure> {
    let fill = async {
        let clone = Checkout::create(folder).await?;
        repo::link(&clone, REPO_NAME, &Home::from_env()?).await?;
        Ok(clone.track(BRANCH).await?)
    };
    checkout::into_new(folder, fill).await?;
    note(safe(&format!("{} has the wiki. `git pull` and `git push` work there.", folder.display())));
    Ok(())
}
