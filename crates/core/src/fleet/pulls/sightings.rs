//! What follows from the state of a pull request on its forge.

use std::borrow::Cow;

use crate::event::EventKind;
use crate::fleet::Fleet;
use crate::forge::{Check, Sighting, Standing, Verdict};
use crate::hash::CommitId;
use crate::limits;
use crate::past::Past;
use crate::pull::{Phase, Pull};
use crate::repo::Target;
use crate::task::{Task, TaskState};
use crate::text::{headline, roughly, some_of};

impl Fleet {
    pub(in crate::fleet) fn sighted(
        &mut self,
        target: &Target,
        url: &str,
        sighting: Sighting,
        past: &dyn Past,
    ) {
        let repo = self.repos.get(&target.repo).filter(|repo| repo.upstream().is_some_and(|it| it == url));
        let is_followed = |pull: &&Pull| !pull.has_ended() && repo.is_some_and(|repo| repo.lets_out(pull));
        let Some(pull) = self.pull(target).filter(is_followed) else { return };

        if pull.page.is_none() {
            self.record_pull(target, EventKind::PullOpened, sighting.page.url.clone(), past);
        }
        self.update_pull(target, |pull| pull.page = Some(sighting.page.clone()));
        match sighting.standing {
            Standing::Merged(commit) => self.end_pull(target, Phase::Merged { commit }, &sighting, past),
            Standing::Closed => self.end_pull(target, Phase::Closed, &sighting, past),
            // Someone has pushed there, unless the forge lags.
            _ if self.lanes.get(target).is_some_and(|lane| lane.differs_from(sighting.head)) => {
                self.want_upstream(target)
            }
            _ if self.is_at_rest(target) => self.weigh(target, &sighting, past),
            _ => {}
        }
    }

    /// Whether all of its work is done, and upstream has it. Until then, what the forge says of it waits.
    pub fn is_at_rest(&self, target: &Target) -> bool {
        self.lanes
            .get(target)
            .zip(self.pull(target))
            .is_some_and(|(lane, pull)| lane.open.is_empty() && pull.halted.is_empty() && lane.is_sent())
    }

    fn weigh(&mut self, target: &Target, sighting: &Sighting, past: &dyn Past) {
        let Some(pull) = self.pull(target).cloned() else { return };
        let since = if let Phase::Checking { since } = pull.phase { since } else { self.now };
        let waited = self.now.duration_since(since);

        let with = |verdict| sighting.checks.iter().filter(|it| it.verdict == verdict).collect::<Vec<_>>();
        let (failed, pending) = (with(Verdict::Failed), with(Verdict::Pending));
        let remarks =
            sighting.remarks.iter().filter(|it| it.author.may_write && !pull.heard.contains(&it.id));
        let remarks: Vec<_> = remarks.collect();
        let has_failed = !failed.is_empty() && (pending.is_empty() || waited >= limits::CI_GRACE);
        let is_awaited = !pending.is_empty() || (sighting.checks.is_empty() && waited < limits::CI_GRACE);

        if !remarks.is_empty() || (has_failed && pull.blamed != Some(sighting.head)) {
            if let Err(why) = self.start_fix(target, sighting, (&remarks, &failed), past) {
                let cause = if remarks.is_empty() {
                    format!("{} failed", names(&failed))
                } else {
                    "a change is asked for".into()
                };
                self.get_stuck(target, format!("{cause}, but {why}"), past);
            }
        } else if has_failed {
            self.get_stuck(
                target,
                format!("{} failed, and the fix for that changed nothing", names(&failed)),
                past,
            );
        } else if !is_awaited
            || (pull.phase == Phase::Ready && failed.is_empty())
            || (pull.phase == Phase::Passed && sighting.checks.is_empty())
        {
            self.pass_pull(target, &pull, sighting, past);
        } else if waited >= limits::CI_PATIENCE {
            self.get_stuck(target, format!("{} has not ended in {}", names(&pending), roughly(waited)), past);
        } else if !matches!(pull.phase, Phase::Stuck { .. }) {
            self.update_pull(target, |pull| pull.phase = Phase::Checking { since });
        }
    }

    /// One that a person makes a draft again stays one.
    fn pass_pull(&mut self, target: &Target, pull: &Pull, sighting: &Sighting, past: &dyn Past) {
        match (&pull.phase, sighting.standing) {
            (Phase::Ready, _) => {}
            (_, Standing::Draft) => self.update_pull(target, |pull| pull.phase = Phase::Passed),
            _ => {
                self.record_pull(target, EventKind::PullReady, sighting.page.url.clone(), past);
                self.update_pull(target, |pull| pull.phase = Phase::Ready);
            }
        }
    }

    /// A person is told once.
    pub(in crate::fleet) fn get_stuck(&mut self, target: &Target, reason: String, past: &dyn Past) {
        let Some(pull) = self.pull(target).filter(|pull| !pull.has_ended()) else { return };
        let is_news = !matches!(pull.phase, Phase::Stuck { .. });
        self.update_pull(target, |pull| pull.phase = Phase::Stuck { reason });
        if let Some(trouble) = self.pull_trouble(target).filter(|_| is_news) {
            self.record_pull(target, EventKind::PullStuck, trouble, past);
        }
    }

    /// Nothing more is spent on it. What was not merged stays on the hub.
    fn end_pull(&mut self, target: &Target, end: Phase, sighting: &Sighting, past: &dyn Past) {
        let (why, is_merged) = (format!("its pull request was {end}"), end != Phase::Closed);
        let kind = if is_merged { EventKind::PullMerged } else { EventKind::PullClosed };
        self.record_pull(target, kind, sighting.page.url.clone(), past);
        self.update_pull(target, |pull| {
            pull.phase = end;
            pull.retell();
        });
        // A warning of a rewrite is no longer shown, and so no longer counts.
        self.lanes.entry(target.clone()).and_modify(|lane| lane.branch.lost = None);
        self.set_unsent(target, None);

        let open = self.lanes.get(target).into_iter().flat_map(|lane| &lane.open);
        let mut open: Vec<_> = open.filter_map(|id| self.tasks.get(id)).cloned().collect();
        open.sort_by_key(|task| std::cmp::Reverse(task.seq));
        open.retain(|task| task.state != TaskState::Landing);
        // All at once, or the whole branch would be saved for each.
        self.halt_pull(target, &open);
        open.iter().for_each(|task| self.call_off(task, &why));

        if is_merged {
            self.miss_merge(target, self.landed_after(target, sighting.head, past));
            self.refresh_trunk(target.repo);
            self.wake_children_of(target, past);
        }
    }

    /// The tasks whose commits came after this one, or after the last that upstream took.
    fn landed_after(&self, target: &Target, head: CommitId, past: &dyn Past) -> Vec<Task> {
        let (Some(branch), Some(pull)) = (self.branch(target), self.pull(target)) else { return Vec::new() };
        let landed = pull.landed.iter().filter_map(|id| self.recall(*id, past).ok());
        let mut landed: Vec<_> = landed.map(Cow::into_owned).collect();
        let after =
            |commit| landed.iter().position(|task| task.latest_work() == commit).map(|place| place + 1);
        let unsent = usize::from(branch.sent != Some(branch.tip));
        let first =
            after(Some(head)).or_else(|| after(branch.sent)).unwrap_or(landed.len().saturating_sub(unsent));
        landed.split_off(if head == branch.tip { landed.len() } else { first })
    }

    fn record_pull(&mut self, target: &Target, kind: EventKind, detail: String, past: &dyn Past) {
        let owner = self.pull(target).and_then(|pull| self.recall(pull.owner, past).ok());
        if let Some(owner) = owner.map(Cow::into_owned) {
            self.record_about(&owner, kind, detail);
        }
    }
}

fn names(checks: &[&Check]) -> String {
    format!("the check {}", some_of(checks.iter().map(|check| headline(&check.name)), checks.len()))
}
