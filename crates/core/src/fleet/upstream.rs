//! Following the upstream of a repository that was added by its URL, or that sends work there.
//!
//! A new task waits for a fetch that began after it was ready. Tasks that are ready together share one.

use std::collections::BTreeSet;

use super::{Fleet, Lane};
use crate::autonomy::Autonomy;
use crate::decision::{Change, Effect};
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::{RepoId, TaskId};
use crate::limits;
use crate::merge::{Fetch, Upstream};
use crate::past::Past;
use crate::pull::{Footing, Phase, Pull};
use crate::repo::{BranchName, Intent, Repo, Target};
use crate::scrub;
use crate::task::{Task, TaskState};
use crate::text::{clip, headline};

impl Fleet {
    pub(super) fn needs_upstream(&self, task: &Task) -> bool {
        let Some(target) = &task.target else { return false };
        let may_lack_parents = !task.after.is_empty() && self.awaits_parents(target);
        let is_new = task.attempts == 0 && !task.has_upstream;
        self.footing(target) == Some(Footing::Unknown)
            || (is_new && (may_lack_parents || self.source(target).is_some()))
    }

    fn footing(&self, target: &Target) -> Option<Footing> {
        self.pull(target).map(|pull| pull.footing)
    }

    /// Whether a parent on another target counts only once its commit is in this one.
    fn awaits_parents(&self, target: &Target) -> bool {
        self.pull(target).is_some()
            || self.repo(target.repo).is_some_and(|repo| repo.autonomy == Autonomy::Pr)
    }

    /// The branch upstream that the target follows. One with work of its own is left as it is, unless that is there too.
    fn source<'a>(&'a self, target: &'a Target) -> Option<&'a BranchName> {
        let (repo, branch) = (self.repo(target.repo)?, &self.lanes.get(target)?.branch);
        match &branch.pull {
            Some(pull) if pull.footing != Footing::Own => Some(&repo.trunk),
            Some(pull) => {
                let is_there =
                    branch.sent.is_some() || branch.unsent.as_ref().is_some_and(|it| it.failures > 0);
                (is_there && !pull.has_ended()).then_some(&target.branch)
            }
            None => repo
                .followed()
                .filter(|_| Some(branch.tip) == self.tip(&repo.trunk_target()))
                .map(|_| &repo.trunk),
        }
    }

    /// Has it fetched, whether or not a task waits.
    pub(super) fn want_upstream(&mut self, target: &Target) {
        self.lanes.entry(target.clone()).and_modify(|lane| lane.is_stale = true);
    }

    /// With `pr`, no task need ever start from trunk, and yet the rules are read from it.
    pub(super) fn refresh_trunk(&mut self, repo: RepoId) {
        self.repo(repo).map(Repo::trunk_target).iter().for_each(|trunk| self.want_upstream(trunk));
    }

    pub(super) fn follow_upstream(&mut self, target: &Target, past: &dyn Past) {
        let Some(lane) = self.lanes.get_mut(target).filter(|lane| lane.can_fetch(self.now)) else { return };
        let (onto, waiting, is_stale) =
            (lane.branch.tip, lane.syncing.clone(), std::mem::take(&mut lane.is_stale));

        // Its repository may have stopped following since a task began to wait.
        let is_served = |id: &TaskId| self.tasks.get(id).is_some_and(|task| !self.needs_upstream(task));
        let (served, unserved): (BTreeSet<_>, BTreeSet<_>) = waiting.into_iter().partition(is_served);
        served.into_iter().for_each(|id| self.release(id, |_| {}));
        if unserved.is_empty() && !is_stale {
            return;
        }

        let needs: BTreeSet<_> =
            unserved.iter().flat_map(|id| self.needs(*id, past)).map(|(_, commit)| commit).collect();
        let Some(repo) = self.repo(target.repo) else { return };
        let branch = if needs.is_empty() { self.source(target) } else { Some(&repo.trunk) };
        let Some((url, branch)) = repo.upstream().cloned().zip(branch.cloned()) else {
            return unserved.into_iter().for_each(|id| self.release(id, |task| task.has_upstream = true));
        };

        let replaces = self.footing(target).is_some_and(|footing| footing != Footing::Own);
        let after = self
            .branch(target)
            .filter(|it| it.pull.is_some() && branch == target.branch)
            .and_then(|it| it.sent);
        self.decision.effects.push(Effect::Fetch(Fetch {
            target: target.clone(),
            url,
            branch,
            onto,
            replaces,
            after,
            needs,
        }));
        self.lanes.entry(target.clone()).and_modify(|lane| lane.fetching_for = Some(unserved));
    }

    pub(super) fn fetched(&mut self, fetch: Fetch, upstream: Upstream, past: &dyn Past) {
        let target = &fetch.target;
        let (Some(lane), Some(repo)) = (self.lanes.get_mut(target), self.repos.get(&target.repo)) else {
            return;
        };
        let Some(mut waiting) = lane.fetching_for.take() else { return };
        waiting.retain(|id| lane.syncing.contains(id));
        let (name, is_on_tip) =
            (repo.name.clone(), lane.branch.tip == fetch.onto && lane.branch.intent.is_none());
        let had_failed = lane.failed_fetch.take().is_some();

        let lacks = match upstream {
            Upstream::Unreachable(why)
                if !fetch.needs.is_empty() || self.footing(target) == Some(Footing::Unknown) =>
            {
                return self.await_upstream(target, &why, had_failed);
            }
            // Work goes on without it, or an outage at the forge would stop the fleet.
            Upstream::Unreachable(why) => {
                self.record(EventKind::UpstreamUnreachable, &name, headline(&why));
                BTreeSet::new()
            }
            Upstream::Merged { commit, lacks } if commit == fetch.onto && !fetch.replaces => lacks,
            _ if !is_on_tip => return self.want_upstream(target),
            Upstream::Merged { commit, lacks } if fetch.replaces => {
                self.start_from(target, commit);
                lacks
            }
            Upstream::Merged { commit, lacks } => {
                self.record(EventKind::UpstreamMerged, &name, format!("{} is at {commit:.8}", target.branch));
                self.note_landing(target, commit, None);
                self.promise(target, Intent::from_outside(commit));
                lacks
            }
            Upstream::Refused(why) => {
                let reason =
                    format!("{why}; merge upstream in a checkout, and `git push fleet {}`", target.branch);
                return self.refuse_upstream(target, waiting, reason, past);
            }
            Upstream::Rewritten(theirs) if self.can_give_way(target) => return self.give_way(target, theirs),
            Upstream::Rewritten(_) => {
                if self.pull(target).is_some_and(|pull| !pull.has_ended()) && self.note_rewrite(target) {
                    self.update_pull(target, Pull::stir);
                }
                let reason = format!(
                    "upstream's {} has been rewritten, and any further push would put back what was taken out",
                    target.branch
                );
                return self.refuse_upstream(target, waiting, reason, past);
            }
        };

        for id in waiting {
            let needs = self.needs(id, past);
            match needs.iter().find(|(_, commit)| lacks.contains(commit)) {
                Some((parent, _)) => self.park(id, lacking(id, parent, &fetch.branch)),
                // A parent was merged meanwhile, so it waits for another fetch.
                None if needs.iter().any(|(_, commit)| !fetch.needs.contains(commit)) => {}
                None => self.update(id, |task| task.has_upstream = true),
            }
        }
    }

    /// Whether upstream has had all of its work, and no task stands on that.
    fn can_give_way(&self, target: &Target) -> bool {
        let is_unstarted = |id| self.tasks.get(id).is_none_or(|task| task.attempts == 0);
        self.lanes.get(target).is_some_and(|lane| lane.is_sent() && lane.open.iter().all(is_unstarted))
    }

    /// A person has rebased or reset a pull request, which is the one way that a branch moves other than forward.
    fn give_way(&mut self, target: &Target, theirs: CommitId) {
        if let Some(name) = self.repo(target.repo).map(|repo| repo.name.clone()) {
            self.record(
                EventKind::UpstreamMerged,
                &name,
                format!("{} was rewritten, and is at {theirs:.8}", target.branch),
            );
        }
        self.lanes.entry(target.clone()).and_modify(|lane| lane.branch.sent = Some(theirs));
        self.promise(target, Intent::from_outside(theirs));
    }

    fn refuse_upstream(
        &mut self,
        target: &Target,
        waiting: BTreeSet<TaskId>,
        reason: String,
        past: &dyn Past,
    ) {
        waiting.into_iter().for_each(|id| self.park(id, reason.clone()));
        self.get_stuck(target, reason, past);
    }

    /// The branch has no ref yet, so there is none to move.
    fn start_from(&mut self, target: &Target, commit: CommitId) {
        let Some(Lane { branch, .. }) = self.lanes.get_mut(target) else { return };
        branch.tip = commit;
        branch.pull.iter_mut().for_each(|pull| pull.footing = Footing::Upstream);
        self.decision.changes.push(Change::Branch(branch.clone()));
        self.refresh_trunk(target.repo);
    }

    /// Its tasks can't start without upstream, which is tried again after a pause.
    fn await_upstream(&mut self, target: &Target, why: &str, had_failed: bool) {
        let why = clip(&scrub::urls(why).split_whitespace().collect::<Vec<_>>().join(" "), 1000).into_owned();
        let is_known = had_failed
            || self
                .lanes
                .values()
                .any(|it| it.branch.target.repo == target.repo && it.failed_fetch.is_some());
        if let Some(name) = self.repo(target.repo).map(|repo| repo.name.clone()).filter(|_| !is_known) {
            self.record(
                EventKind::ForgeFailed,
                &name,
                format!("new work waits, as upstream could not be fetched: {why}"),
            );
        }
        let again = self.now + limits::PUSH_PAUSE;
        self.lanes.entry(target.clone()).and_modify(|lane| lane.failed_fetch = Some((again, why)));
    }

    pub(super) fn failed_fetches(&self) -> impl Iterator<Item = String> {
        self.repos().filter_map(|repo| {
            let mut waiting =
                self.lanes.values().filter(|it| it.branch.target.repo == repo.id && !it.syncing.is_empty());
            let (_, why) = waiting.find_map(|lane| lane.failed_fetch.as_ref())?;
            Some(format!("new work on {} waits, as upstream could not be fetched: {why}", repo.name))
        })
    }

    /// The commits that the task's target must have, each with the parent that it is for.
    fn needs(&self, id: TaskId, past: &dyn Past) -> Vec<(Task, CommitId)> {
        let task =
            self.tasks.get(&id).filter(|task| task.target.as_ref().is_some_and(|it| self.awaits_parents(it)));
        let Some(task) = task else { return Vec::new() };
        let parents = task.after.iter().filter_map(|parent| self.recall(*parent, past).ok());
        let elsewhere = parents.filter(|parent| parent.repo() == task.repo() && parent.target != task.target);
        let needs = elsewhere.flat_map(|parent| {
            let commits = match self.pull_of(&parent).and_then(|it| Some((&it.target, it.pull.as_ref()?))) {
                Some((copy, _)) if Some(copy) == task.target.as_ref() => Vec::new(),
                Some((_, pull)) if let Phase::Merged { commit } = pull.phase => Vec::from_iter(commit),
                _ => self.commits_of(&parent, past),
            };
            commits.into_iter().map(move |commit| (parent.clone().into_owned(), commit))
        });
        needs.collect()
    }

    /// Those that it landed, and that the tasks which it planned or waited for did.
    pub(super) fn commits_of(&self, task: &Task, past: &dyn Past) -> Vec<CommitId> {
        let pieces = task.after.iter().filter_map(|id| self.recall(*id, past).ok());
        let pieces = pieces.filter(|piece| piece.creator() == Some(task.id));
        let own = if let TaskState::Done { commit } = task.state { commit } else { None };
        pieces.flat_map(|piece| self.commits_of(&piece, past)).chain(own).collect()
    }

    /// That pull request has been merged.
    pub(super) fn wake_children_of(&mut self, merged: &Target, past: &dyn Past) {
        let has_it = |parent: &TaskId| {
            self.recall(*parent, past)
                .is_ok_and(|it| self.pull_of(&it).is_some_and(|it| it.target == *merged))
        };
        let waits = |lane: &&Lane| lane.parked().iter().any(|id| self.tasks[id].after.iter().any(has_it));
        let targets: Vec<_> =
            self.lanes.values().filter(waits).map(|lane| lane.branch.target.clone()).collect();
        targets.iter().for_each(|target| self.wake_parked(target));
    }
}

fn lacking(id: TaskId, parent: &Task, trunk: &BranchName) -> String {
    let (label, parent) = (parent.label(), parent.id);
    format!(
        "it goes on once the pull request of {label} is merged, as upstream's {trunk} lacks that work\n\
         `fleet pr {parent}` gives that pull request. To go on without it, run `fleet edit {id} --not-after {parent}` and unblock it."
    )
}
