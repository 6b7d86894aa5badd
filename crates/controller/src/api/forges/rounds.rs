//! Polling: each pull request and backlog is visited when the fleet has changed it, and otherwise at an interval.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fleet_core::id::RepoId;
use fleet_core::input::Input;
use fleet_core::repo::{Branch, Repo, Target};
use fleet_core::{Fleet, limits};
use fleet_forge::{Bookmark, Forge, Login};
use tokio::time::{Instant, sleep, timeout};

use crate::Error;
use crate::api::Api;

/// A busy fleet is looked at no more often than this.
const PACE: Duration = Duration::from_millis(200);
/// How long an outage or a rate limit lasts before a person is told.
const FORBEARANCE: Duration = Duration::from_mins(15);

/// Of one repository: its backlog, or else the pull request of a branch.
#[derive(Clone, PartialEq)]
pub(super) struct Duty {
    pub(super) repo: Repo,
    pub(super) branch: Option<Branch>,
    pub(super) is_at_rest: bool,
}

struct Visit {
    duty: Duty,
    ended: Instant,
    read: Bookmark,
    /// Since when it has been failing, and why.
    failing: Option<(Instant, Setback)>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Setback {
    #[error(transparent)]
    Forge(#[from] fleet_forge::Error),
    #[error(transparent)]
    Own(#[from] Error),
}

type Visits = BTreeMap<Target, Visit>;

impl Api {
    pub(crate) async fn tend_forges(self: Arc<Self>) -> Result<(), Error> {
        let mut logins = self.keyring.watch();
        loop {
            // A new login starts everything afresh, between two rounds.
            let known = logins.borrow_and_update().clone();
            let (mut forges, mut visits) = (connect(known), Visits::new());
            while !logins.has_changed().map_err(|_| Error::Stopping)? {
                let mut commits = self.state.commits();
                self.make_round(&mut forges, &mut visits).await?;

                sleep(PACE).await;
                let next =
                    visits.values().map(|visit| self.interval().saturating_sub(visit.ended.elapsed())).min();
                timeout(next.unwrap_or(Duration::MAX), commits.next()).await.unwrap_or(Ok(()))?;
            }
        }
    }

    fn interval(&self) -> Duration {
        self.config.poll_forges_every.unwrap_or(limits::FORGE_POLL).unsigned_abs()
    }

    async fn make_round(&self, forges: &mut [Forge], visits: &mut Visits) -> Result<(), Error> {
        let (duties, told) = self.state.read(|fleet| (duties(fleet), troubles(fleet))).await?;
        visits.retain(|target, _| duties.contains_key(target));

        for (target, duty) in duties {
            let last = visits.remove(&target);
            let is_same = |last: &Visit| last.duty == duty;
            let visit = match last {
                Some(last) if is_same(&last) && last.ended.elapsed() < self.interval() => last,
                last => self.visit(forges, duty, last).await,
            };
            visits.insert(target, visit);
        }

        for (repo, told) in told {
            let trouble = visits.values().filter(|visit| visit.duty.repo.id == repo).find_map(Visit::trouble);
            // One that is still passing says nothing of whether the last has ended.
            let is_clear = visits.values().all(|visit| visit.duty.repo.id != repo || visit.failing.is_none());
            if trouble != told && (trouble.is_some() || is_clear) {
                self.state.tell(Input::ForgeTrouble { repo, trouble }).await?;
            }
        }
        Ok(())
    }

    async fn visit(&self, forges: &mut [Forge], duty: Duty, last: Option<Visit>) -> Visit {
        let mut read = last.as_ref().filter(|last| last.duty == duty).map_or_default(|last| last.read);
        let url = duty.repo.upstream().cloned().unwrap_or_default();
        let result = match (forges.iter_mut().find_map(|forge| forge.project(&url)), &duty.branch) {
            (None, _) => Err(Error::NoForge(url).into()),
            (Some(mut project), Some(branch)) => self.tend_pull(&mut project, &duty, branch).await,
            (Some(mut project), None) => self.read_backlog(&mut project, &duty.repo, &mut read).await,
        };
        let since = last.and_then(|last| last.failing).map_or(Instant::now(), |(since, _)| since);
        Visit { duty, ended: Instant::now(), read, failing: result.err().map(|setback| (since, setback)) }
    }
}

impl Visit {
    fn trouble(&self) -> Option<String> {
        match self.failing.as_ref()? {
            (since, Setback::Forge(error)) if error.is_passing() && since.elapsed() < FORBEARANCE => None,
            (_, setback) => Some(setback.to_string()),
        }
    }
}

fn connect(logins: Vec<Login>) -> Vec<Forge> {
    let connect =
        |login| Forge::new(login).inspect_err(|error| tracing::warn!(%error, "a forge can't be called")).ok();
    logins.into_iter().filter_map(connect).collect()
}

/// A backlog goes by its trunk.
fn duties(fleet: &Fleet) -> BTreeMap<Target, Duty> {
    let duty = |repo: &Repo, branch: Option<&Branch>| Duty {
        repo: Repo { forge_trouble: None, ..repo.clone() },
        is_at_rest: branch.is_some_and(|branch| fleet.is_at_rest(&branch.target)),
        branch: branch.cloned(),
    };
    let backlogs = fleet.repos().filter(|repo| repo.open_backlog().is_some());
    let pulls =
        fleet.followed_pulls().map(|(repo, branch, _)| (branch.target.clone(), duty(repo, Some(branch))));
    backlogs.map(|repo| (repo.trunk_target(), duty(repo, None))).chain(pulls).collect()
}

fn troubles(fleet: &Fleet) -> Vec<(RepoId, Option<String>)> {
    fleet.repos().map(|repo| (repo.id, repo.forge_trouble.clone())).collect()
}
