//! The repository that a command runs in.

use std::path::Path;

use fleet_core::autonomy::Autonomy;
use fleet_git::{Checkout, REMOTE};
use fleet_link::client::Client;
use fleet_proto::{NameRequest, Repo};

use crate::failure::{Exit, Failure};
use crate::output::{count, note, safe, warn};
use crate::push::Push;

#[derive(Default)]
pub(crate) struct Here {
    checkout: Option<Checkout>,
    /// Its name on the hub, if it has been added.
    pub(crate) name: Option<String>,
}

impl Here {
    pub(crate) async fn find() -> Result<Self, Failure> {
        match Checkout::containing(Path::new(".")).await {
            Ok(checkout) => Ok(Self { name: checkout.hub_name().await?, checkout: Some(checkout) }),
            Err(fleet_git::Error::NotARepository(_) | fleet_git::Error::Missing) => Ok(Self::default()),
            Err(other) => Err(other.into()),
        }
    }

    /// The repository of a task that names none.
    pub(crate) fn default_repo(&self) -> Result<Option<String>, Failure> {
        if self.checkout.is_none() {
            warn(
                "this is not a repository, so the task gets an empty folder and lands nothing (see --repo, --no-repo)",
            );
        }
        self.added_name()
    }

    /// It is an error to be in a repository that the fleet doesn't have.
    pub(crate) fn added_name(&self) -> Result<Option<String>, Failure> {
        let (Some(checkout), None) = (&self.checkout, &self.name) else { return Ok(self.name.clone()) };
        let message = format!("{} has not been added to the fleet", checkout.repository().path().display());
        Err(Failure::new(message)
            .hint("add it with `fleet repo add .`, or pass --repo or --no-repo")
            .exit(Exit::Usage))
    }

    /// Has the hub merge the checkout's new commits on trunk, so that agents see them.
    pub(crate) async fn share(&self, client: &Client) -> Result<(), Failure> {
        let (Some(checkout), Some(name)) = (&self.checkout, self.name.clone()) else { return Ok(()) };
        let (repo, local) =
            (client.fleet().get_repo(NameRequest { name }).await?.into_inner(), checkout.repository());
        let Some(tip) = local.resolve(&format!("refs/heads/{}", repo.trunk)).await? else { return Ok(()) };
        if checkout.commits_ahead_of(tip, &repo.trunk, repo.tip.parse()?).await? == 0 {
            return Ok(());
        }

        let commits = Push { local, repo: &repo, branch: &repo.trunk, tip, merge: true }.send(client).await?;
        // The hub has it now, and the next command need not send it.
        local.set_ref(&format!("refs/remotes/{REMOTE}/{}", repo.trunk), tip).await?;
        if commits > 0 {
            note(safe(&format!(
                "Merged {} of {} into the hub.",
                count(commits as usize, "new commit"),
                repo.trunk
            )));
        }
        Ok(())
    }

    /// For after a submission to this repository, when failing to give advice must not look like failing to submit.
    pub(crate) async fn advise(&self, client: &Client) {
        if let (Some(checkout), Some(name)) = (&self.checkout, self.name.clone())
            && let Ok(repo) = client.fleet().get_repo(NameRequest { name }).await
        {
            let _ = warn_of_unshared_changes(checkout, repo.get_ref()).await;
        }
    }
}

pub(crate) async fn warn_of_unshared_changes(checkout: &Checkout, repo: &Repo) -> Result<(), Failure> {
    let Some(head) = checkout.repository().resolve("HEAD").await? else { return Ok(()) };
    let (remote, ahead, lacker) = match repo.autonomy.parse() {
        Ok(Autonomy::Pr) => {
            let theirs =
                checkout.repository().resolve(&format!("refs/remotes/origin/{}", repo.trunk)).await?;
            ("origin", checkout.repository().count(theirs.or(Some(head)), head).await?.into(), "upstream")
        }
        _ => (REMOTE, checkout.commits_ahead_of(head, &repo.trunk, repo.tip.parse()?).await?, "the hub"),
    };
    if ahead > 0 {
        let commits = if ahead == 1 { "a commit".into() } else { format!("{ahead} commits") };
        warn(format_args!(
            "this checkout has {commits} that {lacker} lacks, which agents won't see until `git push {remote} HEAD:{}`",
            repo.trunk
        ));
    }
    if checkout.has_uncommitted_changes().await? {
        warn("this checkout has uncommitted changes, which agents won't see");
    }
    Ok(())
}
