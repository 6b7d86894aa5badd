//! What follows from a batch's check: a landing, a split, or blame for a task or for its target.

use super::Lane;
use crate::decision::Change;
use crate::event::EventKind;
use crate::fleet::Fleet;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::repo::{Branch, Breakage, Candidate, Intent, Repo, Target};
use crate::task::{Task, TaskState, WorkResult};

impl Fleet {
    /// The check that is an attempt of this task has ended. A failure has its evidence, and the place of the command
    /// that failed if that is known.
    pub(in crate::fleet) fn checked(&mut self, id: TaskId, failure: Option<(String, Option<usize>)>) {
        let Some(task) = self.tasks.get(&id) else { return };

        let (TaskState::Checking { candidate, failure: earlier, .. }, Some(target)) =
            (&task.state, task.target.clone())
        else {
            return;
        };
        let (commands, _) = self.check_job(task);
        let is_shared = |place| {
            commands.get(place).is_some_and(|it| Some(it) == self.repo_of(task).and_then(Repo::check))
        };
        let may_be_targets = failure.as_ref().and_then(|(_, place)| *place).is_some_and(is_shared);
        let (onto, earlier) = (candidate.onto, earlier.clone());
        self.forget_check(id);

        match (earlier, failure) {
            (Some(evidence), None) => self.return_to_agent(id, &evidence),
            (Some(evidence), Some(_)) => {
                self.note_broken(&target, onto);
                self.blame(id, &target, evidence);
            }
            (None, None) => self.passed(&target),
            (None, Some(_)) if self.batch(&target).len() > 1 => self.split(&target),
            (None, Some((evidence, _))) if may_be_targets => self.blame(id, &target, evidence),
            (None, Some((evidence, _))) => self.return_to_agent(id, &evidence),
        }
    }

    /// The task's check is over, or lost. If the batch still needs one, another is started.
    pub(in crate::fleet) fn forget_check(&mut self, id: TaskId) {
        self.update(id, |task| {
            if let TaskState::Checking { attempt, .. } = &mut task.state {
                *attempt = None;
            }
        });
    }

    pub(super) fn passed(&mut self, target: &Target) {
        let batch = self.batch(target);
        let members: Vec<_> = batch.iter().filter_map(|task| self.with_pass(task)).collect();
        let (Some((first, lowest, result)), Some((_, highest, _))) =
            (members.first().cloned(), members.last())
        else {
            return;
        };
        let waits =
            batch.iter().zip(&members).any(|(task, (.., result))| self.awaits_judgement(task, result));
        let lane = self.lanes.get(target);
        let is_on_tip =
            lane.is_some_and(|lane| lane.branch.intent.is_none() && lane.branch.tip == lowest.onto);

        match members.len() {
            1 if waits => self.judge(first, result),
            1 if lowest.changes_nothing() => self.complete(first, None),
            _ if waits || !is_on_tip => self.dissolve(target, ""),
            _ => {
                let (new, changes_rules) = (highest.commit, highest.changes_rules);
                let landings =
                    members.iter().map(|(id, it, _)| (*id, (!it.changes_nothing()).then_some(it.commit)));
                self.land(target, Intent { new, landings: landings.collect(), changes_rules });
            }
        }
    }

    /// A task of a batch that has passed.
    fn with_pass(&self, task: &Task) -> Option<(TaskId, Candidate, WorkResult)> {
        let TaskState::Checking { result, candidate, .. } = &task.state else { return None };
        Some((
            task.id,
            *candidate,
            WorkResult { passed: Some(self.pass(task, *candidate)), ..result.clone() },
        ))
    }

    fn land(&mut self, target: &Target, intent: Intent) {
        for (id, _) in &intent.landings {
            self.record_for(*id, EventKind::TaskLanding, format!("{:.8} on {}", intent.new, target.branch));
            self.update(*id, |task| task.state = TaskState::Landing);
        }

        self.promise(target, intent);
    }

    /// The first half is merged already, and is checked as it stands. The second comes back in halves of its own.
    fn split(&mut self, target: &Target) {
        let members: Vec<_> = self.batch(target).iter().map(|task| task.id).collect();
        let second = &members[members.len() / 2..];
        for id in second {
            self.requeue(*id, |result| result.largest_batch = Some(second.len().div_ceil(2) as u32));
        }
    }

    /// A lone result has failed the repository's check. That is its own fault only if the target passes without it now,
    /// since what passed once can be broken by a new toolchain or an outage.
    fn blame(&mut self, id: TaskId, target: &Target, evidence: String) {
        let Some(&TaskState::Checking { candidate, .. }) = self.tasks.get(&id).map(|task| &task.state) else {
            return;
        };
        if self.tip(target) != Some(candidate.onto) {
            self.dissolve(target, "");
        } else if candidate.changes_nothing() {
            self.return_to_agent(id, &evidence);
        } else if self.is_broken(target) {
            let reason = format!(
                "{} fails its check without this task, which goes on once that is mended",
                target.branch
            );
            self.park(id, format!("{reason}\n{evidence}"));
        } else {
            self.update(id, |task| {
                if let TaskState::Checking { failure, .. } = &mut task.state {
                    *failure = Some(evidence);
                }
            });
        }
    }

    /// The fix starts from the merged tree, where the fault shows.
    pub(super) fn return_to_agent(&mut self, id: TaskId, evidence: &str) {
        let Some(TaskState::Checking { candidate, .. }) = self.tasks.get(&id).map(|task| &task.state) else {
            return;
        };
        self.send_back(id, evidence, (!candidate.changes_nothing()).then_some(candidate.commit));

        // It accounts for the batches that failed, so the rest of them may go together again.
        let target = self.tasks.get(&id).and_then(|task| task.target.as_ref());
        let queued = target.and_then(|target| self.lanes.get(target)).into_iter().flat_map(Lane::queued);
        let is_suspect =
            |id: &TaskId| self.tasks[id].state.result().is_some_and(|it| it.largest_batch.is_some());
        for id in queued.filter(is_suspect).collect::<Vec<_>>() {
            self.requeue(id, |result| result.largest_batch = None);
        }
    }

    /// Whether the target's tip is known to fail the repository's check.
    fn is_broken(&self, target: &Target) -> bool {
        let check = self.repos.get(&target.repo).and_then(Repo::check);
        let Some(Branch { tip, breakage: Some(it), .. }) = self.lanes.get(target).map(|lane| &lane.branch)
        else {
            return false;
        };
        it.commit == *tip && Some(&it.check) == check
    }

    fn note_broken(&mut self, target: &Target, commit: CommitId) {
        let check = self.repos.get(&target.repo).and_then(Repo::check).cloned();
        if let Some((lane, check)) = self.lanes.get_mut(target).zip(check) {
            lane.branch.breakage = Some(Breakage { commit, check });
            self.decision.changes.push(Change::Branch(lane.branch.clone()));
        }
    }

    /// A person has asked for another try, so what was learnt of the target may have been a fluke.
    pub(in crate::fleet) fn doubt_breakage(&mut self, task: &Task) {
        let Some(lane) = self.lane_of(task) else { return };
        if lane.branch.breakage.take().is_some() {
            let branch = lane.branch.clone();
            self.save(Change::Branch(branch));
        }
    }
}
