//! The slow work that the core asks of the hub.

use std::time::Duration;

use fleet_core::decision::Effect;
use fleet_core::hash::CommitId;
use fleet_core::id::RepoId;
use fleet_core::input::Input;
use fleet_core::merge::{Merge, MergeRequest, Stack};
use fleet_core::repo::Target;
use fleet_core::rules::Rules;
use fleet_core::text::some_of;

use super::Hub;
use crate::Error;

const RETRY_MOVE: Duration = Duration::from_secs(2);
const PUSH_TIMEOUT: Duration = Duration::from_mins(30);

impl Hub {
    /// Returns the input that tells the core what came of it.
    pub(crate) async fn perform(&self, effect: Effect) -> Input {
        match effect {
            Effect::Merge { target, onto, requests } => {
                Input::Merged { stack: self.stack(target.repo, onto, requests).await, target }
            }
            Effect::CatchUp { task, target, onto, work } => {
                let result = self.repository(target.repo).catch_up(onto, work).await;
                Input::CaughtUp { task, onto, work, result: result.map_err(|error| error.to_string()) }
            }
            Effect::Fetch(fetch) => Input::Fetched { upstream: self.follow(&fetch).await, fetch },
            Effect::Send { target, url, commit, after } => {
                let (repository, remote) = (self.repository(target.repo), self.keyring.remote(&url));
                let result = repository.send(&remote, &target.branch, (after, commit), PUSH_TIMEOUT).await;
                Input::Sent { target, url, commit, result }
            }
            Effect::Move { target, new, reads_rules } => loop {
                match self.advance(&target, new, reads_rules).await {
                    Ok(rules) => return Input::Moved { target, tip: new, rules },
                    // The move is already promised, so there is no giving up.
                    Err(error) => {
                        tracing::error!(%error, branch = %target.branch, "a branch could not be moved, and will be tried again")
                    }
                }
                tokio::time::sleep(RETRY_MOVE).await;
            },
        }
    }

    async fn stack(&self, repo: RepoId, base: CommitId, requests: Vec<MergeRequest>) -> Stack {
        let mut stack = Stack::on(base);
        for request in requests {
            let Some(onto) = stack.top() else { break };
            let merge = self.squash(repo, onto, &request).await;
            stack.add(request, merge.unwrap_or_else(|error| Merge::Failed { reason: error.to_string() }));
        }
        stack
    }

    /// The commit that has both the target's tip and someone's commits.
    pub(crate) async fn take_in(
        &self,
        target: &Target,
        tip: CommitId,
        theirs: CommitId,
        whose: &str,
    ) -> Result<CommitId, Error> {
        let message = format!("Merge {} from {whose}", target.branch);
        let merged = self.repository(target.repo).take_in(tip, theirs, &message).await?.map_err(|paths| {
            let paths = some_of(paths.iter().cloned(), paths.len());
            Error::Conflict(format!("{} from {whose} conflicts with the hub's in {paths}", target.branch))
        })?;
        if merged != tip {
            self.check_rules(target.repo, Some(tip), merged).await?;
        }
        Ok(merged)
    }

    /// Rules that can't be read leave the earlier ones standing.
    async fn advance(
        &self,
        target: &Target,
        new: CommitId,
        reads_rules: bool,
    ) -> Result<Option<Rules>, Error> {
        self.move_branch(target, new).await?;
        match if reads_rules { self.rules(target.repo, new).await.map(Some) } else { Ok(None) } {
            Err(Error::BadFile { .. }) => Ok(None),
            read => read,
        }
    }
}
