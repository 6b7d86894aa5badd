//! What git runs for the remote `fleet`. It speaks the protocol of gitremote-helpers(7), over the gRPC API.

use std::io;
use std::path::PathBuf;

use fleet_core::hash::CommitId;
use fleet_core::wiki;
use fleet_git::{REMOTE, Repository, Scrutiny};
use fleet_link::client::Client;
use fleet_link::home::Home;
use fleet_link::transfer;
use fleet_proto::{FetchRequest, NameRequest, Refs};

use crate::failure::Failure;
use crate::operator;
use crate::output::print;
use crate::push::Push;

#[derive(clap::Args)]
pub(crate) struct Args {
    home: PathBuf,
    remote: String,
    /// The repository's name on the hub.
    name: String,
}

struct Helper {
    client: Client,
    local: Repository,
    hub: Refs,
}

pub(crate) async fn run(args: Args) -> Result<(), Failure> {
    let client = operator::connect_from(&Home::at(args.home)?).await?;
    let hub = client.fleet().list_refs(NameRequest { name: args.name }).await?.into_inner();
    let helper = Helper { client, local: Repository::personal("."), hub };

    while let Some(line) = next_line()? {
        let answer = match line.split(' ').next().unwrap_or_default() {
            "capabilities" => "fetch\npush\n".into(),
            "list" => helper.list(),
            "fetch" => helper.fetch(&batch(line)?).await?,
            "push" => helper.push_all(&batch(line)?).await,
            _ => return Err(Failure::new(format!("git asked for {line:?}, which the remote can't do"))),
        };
        print(answer + "\n")?;
    }
    Ok(())
}

/// Nothing at the blank line that ends a batch or the conversation.
fn next_line() -> io::Result<Option<String>> {
    Ok(io::stdin().lines().next().transpose()?.filter(|line| !line.is_empty()))
}

/// The first argument of each command in a batch.
fn batch(first: String) -> io::Result<Vec<String>> {
    let lines = [Ok(first)].into_iter().chain(std::iter::from_fn(|| next_line().transpose()));
    lines.map(|line| Ok(line?.split(' ').nth(1).unwrap_or_default().into())).collect()
}

impl Helper {
    fn list(&self) -> String {
        let refs = self.hub.refs.iter().map(|(name, commit)| format!("{commit} {name}\n"));
        refs.chain(self.hub.repo.iter().map(|repo| format!("@refs/heads/{} HEAD\n", repo.trunk))).collect()
    }

    async fn fetch(&self, wants: &[String]) -> Result<String, Failure> {
        let haves = self.local.refs(&["refs/heads", &format!("refs/remotes/{REMOTE}")]).await?;
        let request = FetchRequest {
            repo_id: self.hub.repo.iter().map(|repo| repo.id.as_str()).collect(),
            wants: wants.into(),
            haves: haves.values().map(CommitId::to_string).collect(),
        };
        self.local.unbundle(transfer::bundle(&self.client, request).await?, Scrutiny::Lenient).await?;
        Ok(String::new())
    }

    async fn push_all(&self, refspecs: &[String]) -> String {
        let mut answer = String::new();
        for refspec in refspecs {
            let (source, destination) = refspec.trim_start_matches('+').rsplit_once(':').unwrap_or_default();
            answer += &match self.push(source, destination).await {
                Ok(()) => format!("ok {destination}\n"),
                Err(failure) => format!("error {destination} {}\n", failure.message.replace('\n', " ")),
            };
        }
        answer
    }

    async fn push(&self, source: &str, destination: &str) -> Result<(), Failure> {
        let (Some(repo), Some(tip)) = (&self.hub.repo, self.local.resolve(source).await?) else {
            return Err(Failure::new("the hub's branches can't be deleted"));
        };
        let branch = destination
            .strip_prefix("refs/heads/")
            .ok_or_else(|| Failure::new("the hub takes only branches"))?;
        // The wiki merges what is behind.
        if let Some(theirs) = self.hub.refs.get(destination).filter(|_| repo.name != wiki::REPO_NAME) {
            self.local.resolve(theirs).await?.ok_or_else(|| Failure::new("fetch first"))?;
        }
        Push { local: &self.local, repo, branch, tip, merge: false }.send(&self.client).await.map(drop)
    }
}
