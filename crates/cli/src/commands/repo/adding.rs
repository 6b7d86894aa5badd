//! Bringing a repository to the hub, from a checkout or a URL.

use fleet_core::autonomy::Autonomy;
use fleet_core::hash::CommitId;
use fleet_core::name::Name;
use fleet_git::{Checkout, REMOTE};
use fleet_link::client::Client;
use fleet_link::home::Home;
use fleet_link::transfer;
use fleet_proto::{AddRepoPart, CloneRepoRequest, NameRequest, Repo, add_repo_part};

use super::advice::{warn_of_no_check, what_leaves};
use super::{Settings, set};
use crate::failure::Failure;
use crate::output::{note, safe};

pub(super) async fn follow(
    client: &Client,
    url: &str,
    name: Option<Name>,
    settings: Settings,
) -> Result<Repo, Failure> {
    let last = url.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    let name = name.unwrap_or_else(|| Name::like(last.trim_end_matches(".git"))).to_string();
    let repo = client
        .fleet()
        .clone_repo(CloneRepoRequest {
            name,
            url: url.into(),
            autonomy: settings.level(),
            check: settings.check,
        })
        .await?
        .into_inner();

    let Repo { name, trunk, tip, .. } = &repo;
    note(safe(&format!(
        "The hub has {name}, with {trunk} at {tip:.8}, and merges what is new upstream before new work starts.\n\
         {} To bring work home, run `fleet repo add . --name {name}` in a clone.",
        what_leaves(&repo)
    )));
    warn_of_no_check(&repo, "CMD");
    Ok(repo)
}

/// If the hub already has this very repository, only the remote is added.
pub(in crate::commands) async fn add(
    client: &Client,
    home: &Home,
    checkout: &Checkout,
    name: Option<Name>,
    settings: Settings,
) -> Result<Repo, Failure> {
    let linked = checkout.hub_name().await?.and_then(|name| name.parse().ok());
    let folder = checkout.repository().path().file_name().unwrap_or_default().to_string_lossy();
    let name = name.or(linked).unwrap_or_else(|| Name::like(&folder));
    let (trunk, head) = starting_point(checkout).await?;

    let repo = match client.fleet().get_repo(NameRequest { name: name.to_string() }).await {
        Ok(repo) => relink(client, checkout, repo.into_inner(), settings).await?,
        Err(status) if status.code() == tonic::Code::NotFound => {
            let (name, tip) = (name.to_string(), head.map_or_default(|head| head.to_string()));
            let (origin, own) =
                (checkout.origin().await?, checkout.repository().path().display().to_string());
            let (has_upstream, origin, autonomy) =
                (checkout.upstream().await?.is_some(), origin.or(Some(own)), settings.level());
            let header = add_repo_part::Header {
                name,
                trunk,
                tip,
                check: settings.check,
                origin,
                has_upstream,
                autonomy,
            };
            let repo = upload(client, checkout, head, header).await?;
            if let Some(head) = head {
                checkout.repository().set_ref(&format!("refs/remotes/{REMOTE}/{}", repo.trunk), head).await?;
            }
            repo
        }
        Err(status) => return Err(status.into()),
    };

    link(checkout, name.as_str(), home).await?;
    Ok(repo)
}

/// Adds the remote `fleet`.
pub(in crate::commands) async fn link(checkout: &Checkout, name: &str, home: &Home) -> Result<(), Failure> {
    let program = std::env::current_exe()?;
    let helper = [&program.to_string_lossy(), "internal", "remote-helper", &home.path().to_string_lossy()];
    Ok(checkout.add_remote(name, &helper).await?)
}

async fn starting_point(checkout: &Checkout) -> Result<(String, Option<CommitId>), Failure> {
    let refuse = |problem: &str, hint| {
        Failure::new(format!("{} {problem}", checkout.repository().path().display())).hint(hint)
    };
    if checkout.is_sha256().await? {
        return Err(refuse(
            "names its objects by SHA-256",
            "Fleet takes only repositories in git's default format",
        ));
    }
    if checkout.is_shallow().await? {
        return Err(refuse("is a shallow clone", "complete it with `git fetch --unshallow`"));
    }
    let branch = checkout.branch().await?;
    let branch =
        branch.ok_or_else(|| refuse("is not on a branch", "switch to the one that work should land on"))?;
    Ok((branch, checkout.repository().resolve("HEAD").await?))
}

async fn upload(
    client: &Client,
    checkout: &Checkout,
    head: Option<CommitId>,
    header: add_repo_part::Header,
) -> Result<Repo, Failure> {
    let mut bundle = tempfile::tempfile()?;
    if let Some(head) = head {
        checkout.repository().bundle(&[head], &[], &mut bundle).await?;
    }
    let first = AddRepoPart { header: Some(header), ..Default::default() };
    let parts =
        transfer::upload(first, tokio::fs::File::from_std(bundle), |data| AddRepoPart { header: None, data });
    Ok(client.fleet().add_repo(parts).await?.into_inner())
}

async fn relink(
    client: &Client,
    checkout: &Checkout,
    repo: Repo,
    settings: Settings,
) -> Result<Repo, Failure> {
    let is_linked = checkout.hub_name().await?.as_ref() == Some(&repo.name);
    let is_clone = repo.upstream.is_some() && repo.upstream == checkout.origin().await?;
    if !is_linked && !is_clone && checkout.repository().resolve(&repo.tip).await?.is_none() {
        let message =
            format!("a repository is already named {:?}, and this one lacks its latest commit", repo.name);
        return Err(Failure::new(message).hint(format!(
            "choose another name with --name. If it is the same repository, say so first with \
             `git remote add {REMOTE} {REMOTE}::{}`",
            repo.name
        )));
    }
    let lacks_upstream = repo.upstream.is_none() && settings.autonomy.is_some_and(Autonomy::sends);
    set(client, repo, settings, checkout.upstream().await?.filter(|_| lacks_upstream), None).await
}
