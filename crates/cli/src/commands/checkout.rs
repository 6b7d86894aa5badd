//! `fleet checkout`

use std::path::{Path, PathBuf};

use fleet_core::hash::CommitId;
use fleet_git::{Checkout, REMOTE, Scrutiny};
use fleet_link::client::Client;
use fleet_link::home::Home;
use fleet_link::{disk, transfer};
use fleet_proto::{FetchRequest, NameRequest, Repo, TaskRequest, TaskState};
use serde_json::json;

use super::repo;
use crate::failure::Failure;
use crate::operator;
use crate::output::{note, print_json, safe};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or a name
    task: String,
    /// A folder that is new or empty
    dir: PathBuf,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let home = Home::from_env()?;
    let client = operator::connect_from(&home).await?;
    let detail = client.fleet().show(TaskRequest { task: args.task }).await?.into_inner();
    let (Some(name), Some(work)) = (detail.repo, detail.work) else {
        let hint = "`fleet show TASK` says how far it has come";
        return Err(Failure::new("the hub has no change of that task").hint(hint));
    };
    let (repo, work) = (client.fleet().get_repo(NameRequest { name }).await?.into_inner(), work.parse()?);

    let branch = detail.branch.unwrap_or_default();

    into_new(&args.dir, fill(&client, &home, &args.dir, &repo, (&branch, work))).await?;

    let change = if detail.commit.is_some() { "show".into() } else { format!("diff {REMOTE}/{branch}...") };
    let dir = args.dir.display();
    note(safe(&format!(
        "{dir} has the task's work, as commit {work:.8}. To see the change: git -C {dir} {change}"
    )));
    if let (Some(task), Some(last)) =
        (detail.task.filter(|it| it.state() == TaskState::Review), detail.attempts.last())
    {
        note(format_args!("To land just this result: fleet approve {} --attempt {}", task.id, last.number));
    }
    json.then(|| print_json(&json!({ "path": args.dir, "commit": work }))).transpose()?;
    Ok(())
}

/// Makes a checkout in a folder that is new or empty, and leaves nothing of one that fails.
pub(super) async fn into_new(
    folder: &Path,
    fill: impl Future<Output = Result<(), Failure>>,
) -> Result<(), Failure> {
    let earlier = disk::if_exists(fs_err::read_dir(folder))?.map(|mut entries| entries.next().is_some());
    if earlier == Some(true) {
        return Err(Failure::new(format!("{} is not empty", folder.display())).hint("name a new folder"));
    }
    fs_err::create_dir_all(folder)?;
    let filled = fill.await;
    if filled.is_err() {
        fleet_git::wipe(&if earlier.is_some() { folder.join(".git") } else { folder.into() }).await?;
    }
    filled
}

async fn fill(
    client: &Client,
    home: &Home,
    folder: &Path,
    repo: &Repo,
    (branch, work): (&str, CommitId),
) -> Result<(), Failure> {
    let refs = client.fleet().list_refs(NameRequest { name: repo.name.clone() }).await?.into_inner().refs;
    let tip = refs.get(&format!("refs/heads/{branch}")).unwrap_or(&repo.tip);
    let checkout = Checkout::create(folder).await?;
    let request = FetchRequest {
        repo_id: repo.id.clone(),
        wants: vec![work.to_string(), tip.clone()],
        haves: Vec::new(),
    };
    checkout.repository().unbundle(transfer::bundle(client, request).await?, Scrutiny::Lenient).await?;

    checkout.repository().set_ref(&format!("refs/remotes/{REMOTE}/{branch}"), tip.parse()?).await?;
    repo::link(&checkout, &repo.name, home).await?;
    Ok(checkout.fill(work).await?)
}
