//! Following the upstream of a repository that was added by its URL, or that pushes there.
//!
//! A new task waits for a fetch that began after it was ready. Tasks that are ready together share one.

use std::collections::BTreeSet;

use super::Fleet;
use crate::decision::Effect;
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::merge::Upstream;
use crate::repo::{Intent, Repo, Target};
use crate::task::Task;
use crate::text::headline;

impl Fleet {
    pub(super) fn needs_upstream(&self, task: &Task) -> bool {
        // A branch with work of its own is left as it is.
        let is_like_trunk = |target: &Target, repo: &Repo| self.tip(target) == self.tip(&repo.trunk_target());
        let follows =
            |target: &Target| self.upstream_of(target).is_some_and(|(repo, _)| is_like_trunk(target, repo));
        task.attempts == 0 && !task.has_upstream && task.target.as_ref().is_some_and(follows)
    }

    fn upstream_of(&self, target: &Target) -> Option<(&Repo, &String)> {
        let repo = self.repos.get(&target.repo)?;
        Some((repo, repo.followed()?))
    }

    pub(super) fn follow_upstream(&mut self, target: &Target) {
        let lane =
            self.lanes.get(target).filter(|lane| lane.fetching_for.is_none() && lane.branch.intent.is_none());
        let Some((onto, waiting)) = lane.map(|lane| (lane.branch.tip, lane.syncing.clone())) else { return };
        let is_served = |id: &TaskId| self.tasks.get(id).is_some_and(|task| task.has_upstream);
        // Its repository may have stopped following since the task began to wait.
        let is_followed = self.upstream_of(target).is_some();
        let (served, unserved): (_, BTreeSet<_>) =
            waiting.into_iter().partition(|id| is_served(id) || !is_followed);
        served.into_iter().for_each(|id| self.release(id, |_| {}));

        if let Some((repo, url)) = self.upstream_of(target).filter(|_| !unserved.is_empty()) {
            let (url, trunk) = (url.clone(), repo.trunk.clone());
            self.decision.effects.push(Effect::Fetch { target: target.clone(), url, trunk, onto });
            self.lanes.entry(target.clone()).and_modify(|lane| lane.fetching_for = Some(unserved));
        }
    }

    pub(super) fn fetched(&mut self, target: &Target, onto: CommitId, upstream: Upstream) {
        let (Some(lane), Some(repo)) = (self.lanes.get_mut(target), self.repos.get(&target.repo)) else {
            return;
        };
        let Some(mut waiting) = lane.fetching_for.take() else { return };
        waiting.retain(|id| lane.syncing.contains(id));
        let (name, is_on_tip) = (repo.name.clone(), lane.branch.tip == onto && lane.branch.intent.is_none());

        match upstream {
            Upstream::Merged(new) if new == onto => {}
            // Work goes on without it, or an outage at the forge would stop the fleet.
            Upstream::Unreachable(why) => self.record(EventKind::UpstreamUnreachable, &name, headline(&why)),
            _ if !is_on_tip => return,
            Upstream::Merged(new) => {
                self.record(EventKind::UpstreamMerged, &name, format!("{} is at {new:.8}", target.branch));
                self.note_landing(target, new, None);
                self.promise(target, Intent::from_outside(new));
            }
            Upstream::Refused(why) => {
                let reason =
                    format!("{why}; merge upstream in a checkout, and `git push fleet {}`", target.branch);
                return waiting.into_iter().for_each(|id| self.park(id, reason.clone()));
            }
        }
        waiting.into_iter().for_each(|id| self.update(id, |task| task.has_upstream = true));
    }
}
