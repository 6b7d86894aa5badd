//! Making a batch of waiting results, and starting its check.

use std::collections::HashSet;

use jiff::SignedDuration;

use super::message::commit_message;
use crate::attempt::{Outcome, Purpose};
use crate::decision::Effect;
use crate::engine::Engine;
use crate::fleet::Fleet;
use crate::fleet::schedule::Demand;
use crate::id::TaskId;
use crate::limits;
use crate::merge::{Finding, Merge, MergeRequest, Stack};
use crate::repo::{Candidate, Repo, Target};
use crate::stage::Objection;
use crate::task::{Task, TaskState, WorkResult};
use crate::text::some_of;

impl Fleet {
    /// The tasks of a target's batch, in order. The check of them all is an attempt of the last.
    pub(in crate::fleet) fn batch(&self, target: &Target) -> Vec<&Task> {
        self.lanes
            .get(target)
            .iter()
            .flat_map(|lane| lane.batch.values())
            .filter_map(|id| self.tasks.get(id))
            .collect()
    }

    /// Waiting results that can be checked. One that can't doesn't hold up the others.
    fn checkable(&self, target: &Target) -> impl Iterator<Item = &Task> {
        let queued = self.lanes.get(target).into_iter().flat_map(|lane| lane.queued());
        queued.filter_map(|id| self.tasks.get(&id)).filter(|task| self.can_check(task))
    }

    /// Whether a result that could be checked waits behind this task.
    pub(in crate::fleet) fn holds_up_others(&self, task: &Task) -> bool {
        let is_checked = matches!(task.state, TaskState::Checking { .. });
        is_checked && task.target.as_ref().is_some_and(|target| self.checkable(target).next().is_some())
    }

    /// Returns whether there is now a batch that needs no merging.
    pub(super) fn start_batch(&mut self, target: &Target) -> bool {
        let lane = self.lanes.get(target);
        let free =
            lane.filter(|lane| lane.batch.is_empty() && !lane.is_merging && lane.branch.intent.is_none());
        let Some((onto, first)) =
            free.and_then(|lane| Some((lane.branch.tip, self.checkable(target).next()?)))
        else {
            return false;
        };

        let unchanged =
            first.state.result().filter(|it| it.commit.is_none()).map(|_| Candidate::unchanged(onto));
        if let Some(candidate) = self.standing_pass(first).or(unchanged) {
            self.join_batch(first.id, candidate, 0, |_| {});
            return true;
        }
        let requests =
            self.companions(first, target).into_iter().filter_map(|task| self.request(task)).collect();
        self.decision.effects.push(Effect::Merge { target: target.clone(), onto, requests });
        self.lanes.entry(target.clone()).and_modify(|lane| lane.is_merging = true);
        false
    }

    /// The first, and those that can be checked with it. One that is yet to be judged is shown on the tip alone.
    fn companions<'a>(&'a self, first: &'a Task, target: &Target) -> Vec<&'a Task> {
        let room = |task: &Task| match task.state.result() {
            Some(result)
                if self.awaits_judgement(task, result) || !task.unproven_tests(result).is_empty() =>
            {
                1
            }
            Some(result) if result.commit.is_some() => result.largest_batch.unwrap_or(limits::BATCH) as usize,
            _ => 1,
        };
        let (demand, most) = (Demand::of(first, Purpose::Check), room(first));
        let fits = |task: &&Task| {
            task.id != first.id && room(task) == most && Demand::of(task, Purpose::Check) == demand
        };
        [first].into_iter().chain(self.checkable(target).filter(fits)).take(most).collect()
    }

    fn request(&self, task: &Task) -> Option<MergeRequest> {
        let result = task.state.result()?;
        let (message, turf) = (commit_message(task, result), self.turf(task));
        let (tests, allowed) = (task.unproven_tests(result).into(), task.allowed.clone());
        Some(MergeRequest {
            task: task.id,
            result: result.attempt,
            work: result.commit?,
            message,
            turf,
            tests,
            allowed,
        })
    }

    pub(in crate::fleet) fn merged(&mut self, target: &Target, stack: Stack) {
        let Some(lane) = self.lanes.get_mut(target).filter(|lane| lane.is_merging) else { return };
        lane.is_merging = false;
        if lane.branch.tip != stack.base {
            return;
        }

        let mut places = 0..;
        for (request, merge) in stack.merges {
            let task =
                self.tasks.get(&request.task).filter(|task| matches!(task.state, TaskState::Queued { .. }));
            // The rest were merged onto it, so they are merged again without it.
            if task.and_then(|task| self.request(task)).as_ref() != Some(&request) {
                return;
            }
            match merge {
                Merge::Clean(candidate) => {
                    let place = places.next().unwrap_or_default();
                    self.join_batch(request.task, candidate, place, |result| result.passed = None);
                }
                refused => self.refuse_merge(request.task, target, refused),
            }
        }
    }

    fn refuse_merge(&mut self, id: TaskId, target: &Target, merge: Merge) {
        let Some((work, engine)) = self.tasks.get(&id).map(|task| (task.work, task.spec.engine.clone()))
        else {
            return;
        };
        let branch = &target.branch;
        let (evidence, resume_from) = match merge {
            Merge::Clean(_) => return,
            Merge::Failed { reason } => {
                return self.block(id, format!("the hub could not merge it: {reason}"));
            }
            // A script can't resolve markers, but it can run again on the new tip.
            Merge::Conflict { paths, .. } if engine == Engine::Shell => {
                (format!("it conflicts with {branch} in {}", paths.join(", ")), None)
            }
            Merge::Conflict { paths, merged } => {
                let advice = format!(
                    "{branch} is now merged into the workspace. Resolve the conflicts in those files."
                );
                (format!("it conflicts with {branch} in {}\n{advice}", paths.join(", ")), Some(merged))
            }
            Merge::Markers { paths } => (format!("conflict markers are left in {}", paths.join(", ")), work),
            Merge::Trespass { paths } => return self.refuse_trespass(id, target, &paths),
            Merge::Leaky { findings } => return self.refuse_leaks(id, findings),
            Merge::Untested => return self.lacks_tests(id),
            Merge::Unfit { reason } => (reason, work),
        };
        self.send_back(id, &evidence, resume_from);
    }

    fn refuse_trespass(&mut self, id: TaskId, target: &Target, paths: &[String]) {
        let Some(kept) = self.tasks.get(&id).and_then(|task| task.state.result().cloned()) else { return };
        let (some, all) = (some_of(paths.iter().cloned(), paths.len()), paths.join("\n"));
        let advice = format!("Put these back as {} has them, or ask a person for more turf:", target.branch);
        let evidence = format!("it changes {some} outside its turf\n{advice}\n{all}");
        self.send_back_keeping(id, &evidence, kept.commit, kept);
    }

    fn refuse_leaks(&mut self, id: TaskId, findings: Vec<Finding>) {
        let Some(kept) = self.tasks.get(&id).and_then(|task| task.state.result().cloned()) else { return };
        let (mut words, fingerprints): (Vec<_>, _) =
            findings.into_iter().map(|it| (it.words, it.fingerprint)).unzip();
        words.dedup();
        let some = some_of(words.iter().cloned(), words.len());
        let advice = "Take each out, and read it from the environment or a file that git ignores. If one is no secret, say so with `block`:";
        let evidence = format!("it would land {some}\n{advice}\n{}", words.join("\n"));
        self.object(id, Objection::Leaks(fingerprints), &evidence, kept.commit, kept);
    }

    fn join_batch(
        &mut self,
        id: TaskId,
        candidate: Candidate,
        place: u32,
        note: impl FnOnce(&mut WorkResult),
    ) {
        self.update(id, |task| {
            if let Some(mut result) = task.state.result().cloned() {
                note(&mut result);
                task.state = TaskState::Checking { result, candidate, place, attempt: None, failure: None };
            }
        });
    }

    pub(super) fn start_check(&mut self, target: &Target) {
        if self.lanes.get(target).is_some_and(|lane| !lane.is_batch_whole()) {
            return self.dissolve(target, "a result that it was merged with has left the queue");
        }
        let batch = self.batch(target);
        let Some(last @ Task { state: TaskState::Checking { attempt: None, .. }, .. }) =
            batch.last().copied()
        else {
            return;
        };

        let demand = Demand::of(last, Purpose::Check);
        if last.tests_to_prove().is_some() && self.proving_check(last).is_none() {
            self.park(last.id, "there is no longer a check that would run its tests".into());
        } else if !batch.iter().any(|task| self.needs_check(task)) {
            self.passed(target);
        } else if let Some(node) = self.free_node(last, &demand) {
            self.start_attempt(last.id, node, Purpose::Check);
        } else if !self.can_place(&demand) {
            self.dissolve(target, "");
        }
    }

    /// What the check of a task's batch runs, each command once, and how long it may take.
    pub(in crate::fleet) fn check_job(&self, last: &Task) -> (Vec<String>, SignedDuration) {
        let batch = last.target.as_ref().map_or_default(|target| self.batch(target));
        let timeout = batch.iter().map(|task| task.spec.time_limit()).max().unwrap_or(last.spec.time_limit());
        let shared = self.repo_of(last).and_then(Repo::check);
        if matches!(last.state, TaskState::Checking { failure: Some(_), .. }) {
            return (shared.into_iter().cloned().collect(), timeout);
        }

        if last.tests_to_prove().is_some() {
            return (self.proving_check(last).into_iter().cloned().collect(), timeout);
        }

        let mut seen = HashSet::new();
        let commands = batch.iter().flat_map(|task| self.checks(task)).filter(|it| seen.insert(it.clone()));
        (commands.collect(), timeout)
    }

    /// What the task's batch is checked for has changed, so the run under way would prove nothing.
    pub(in crate::fleet) fn check_again(&mut self, id: TaskId) {
        let task = self.tasks.get(&id).filter(|task| matches!(task.state, TaskState::Checking { .. }));
        if let Some(target) = task.and_then(|task| task.target.clone()) {
            self.dissolve(&target, "its checks were changed");
        }
    }

    /// Puts a batch's results back in their places in the queue, to be merged afresh.
    pub(in crate::fleet) fn dissolve(&mut self, target: &Target, why: &str) {
        let members: Vec<_> = self.batch(target).iter().map(|task| (task.id, task.state.attempt())).collect();
        for (id, attempt) in members {
            attempt.into_iter().for_each(|attempt| self.supersede(attempt, Outcome::Cancelled, why));
            self.requeue(id, |_| {});
        }
    }

    pub(super) fn requeue(&mut self, id: TaskId, note: impl FnOnce(&mut WorkResult)) {
        self.update(id, |task| {
            if let Some(mut result) = task.state.result().cloned() {
                note(&mut result);
                task.state = TaskState::Queued { result };
            }
        });
    }
}
