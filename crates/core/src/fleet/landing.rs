//! The way from an accepted result to its target: merge, check the merged tree, promise the move, move.
//!
//! Waiting results are merged one onto another as a batch, and only its last commit is checked. Each target has one
//! batch at a time, so it only ever moves to the very tree that passed.

mod batch;
mod lane;
mod message;
mod proof;
mod verdict;

use std::collections::BTreeSet;

pub(super) use self::lane::Lane;
use super::Fleet;
use super::schedule::Demand;
use crate::attempt::Purpose;
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::past::Past;
use crate::protocol::Order;
use crate::repo::{Candidate, Intent, Landed, Repo, Target};
use crate::rules::Rules;
use crate::task::{Pass, Task, TaskState, WorkResult};
use crate::text::headline;

impl Fleet {
    pub fn tip(&self, target: &Target) -> Option<CommitId> {
        self.lanes.get(target).map(|lane| lane.branch.tip)
    }

    /// Whether that move is promised, and the hub's ref has yet to follow.
    pub fn is_moving_to(&self, target: &Target, new: CommitId) -> bool {
        self.lanes
            .get(target)
            .and_then(|lane| lane.branch.intent.as_ref())
            .is_some_and(|intent| intent.new == new)
    }

    pub(super) fn lane_of(&mut self, task: &Task) -> Option<&mut Lane> {
        self.lanes.get_mut(task.target.as_ref()?)
    }

    pub(super) fn repo_of(&self, task: &Task) -> Option<&Repo> {
        self.repos.get(&task.repo()?)
    }

    /// The commands that a task's result must pass. The repository's own comes first, and is not asked of a result
    /// that leaves the repository as it is.
    pub fn checks(&self, task: &Task) -> Vec<String> {
        let changes_nothing = match &task.state {
            TaskState::Checking { candidate, .. } => candidate.changes_nothing(),
            TaskState::Queued { result } => result.commit.is_none(),
            _ => false,
        };
        let shared = self.repo_of(task).and_then(Repo::check).filter(|_| !changes_nothing);

        let mut commands: Vec<_> = shared.into_iter().chain(&task.spec.check).cloned().collect();
        commands.dedup();
        commands
    }

    /// Sends an accepted result on its way. One with nothing to merge or check needs no place in the queue.
    pub(super) fn submit_result(&mut self, id: TaskId, result: WorkResult) {
        if self.start_trial(id, &result) {
            return;
        }
        let Some(task) = self.tasks.get(&id) else { return };
        if result.commit.is_none() && !task.spec.tests.is_empty() {
            self.lacks_tests(id);
        } else if result.commit.is_some() || task.spec.check.is_some() {
            self.record_for(id, EventKind::TaskChecking, "its result is in the landing queue");
            self.update(id, |task| task.state = TaskState::Queued { result });
        } else if self.awaits_judgement(task, &result) {
            self.judge(id, result);
        } else {
            self.complete(id, None);
        }
    }

    pub(super) fn advance_lanes(&mut self, past: &dyn Past) {
        let busy = self.lanes.values().filter(|lane| lane.is_busy() || lane.is_spent());
        for target in busy.map(|lane| lane.branch.target.clone()).collect::<Vec<_>>() {
            if self.lanes.get(&target).is_some_and(Lane::is_spent) {
                self.drop_branch(&target);
            }
            self.follow_upstream(&target, past);
            self.start_check(&target);
            while self.start_batch(&target) {
                self.start_check(&target);
            }
        }
    }

    pub(super) fn can_check(&self, task: &Task) -> bool {
        !self.needs_check(task) || self.can_place(&Demand::of(task, Purpose::Check))
    }

    fn needs_check(&self, task: &Task) -> bool {
        !self.checks(task).is_empty() && self.standing_pass(task).is_none()
    }

    /// The tree that the task's result passed with, unless its target, its checks or its turf have changed since.
    fn standing_pass(&self, task: &Task) -> Option<Candidate> {
        let pass = task.state.result()?.passed.as_ref()?;
        let is_on_tip = self.tip(task.target.as_ref()?) == Some(pass.candidate.onto);
        (is_on_tip && *pass == self.pass(task, pass.candidate)).then_some(pass.candidate)
    }

    fn pass(&self, task: &Task, candidate: Candidate) -> Pass {
        Pass { candidate, checks: self.checks(task), turf: task.spec.turf.clone() }
    }

    pub(super) fn promise(&mut self, target: &Target, intent: Intent) {
        let Some(lane) = self.lanes.get_mut(target) else { return };
        lane.branch.intent = Some(intent);
        self.decision.effects.extend(lane.promised_move());
        self.decision.changes.push(Change::Branch(lane.branch.clone()));
    }

    /// `rules` are those at the new tip, if the move may have changed them.
    pub(super) fn moved(&mut self, target: &Target, tip: CommitId, rules: Option<Rules>) {
        let Some(lane) = self.lanes.get_mut(target) else { return };
        let Some(intent) = lane.branch.intent.take_if(|intent| intent.new == tip) else { return };
        let mut before = std::mem::replace(&mut lane.branch.tip, tip);
        self.decision.changes.push(Change::Branch(lane.branch.clone()));
        if let Some(repo) = self.repos.get(&target.repo).filter(|repo| repo.trunk == target.branch) {
            rules
                .map(|rules| Repo { rules, ..repo.clone() })
                .into_iter()
                .for_each(|repo| self.replace_repo(repo));
        }

        let sessions = intent.landings.iter().filter_map(|(task, _)| self.tasks.get(task)?.session);
        for node in sessions.map(|session| session.node).collect::<BTreeSet<_>>() {
            self.nodes.entry(node).and_modify(|node| node.prefetch = Some((target.repo, tip)));
            self.order(node, Order::Prefetch { repo: target.repo, commit: tip });
        }

        self.pull_moved(
            target,
            intent.landings.iter().filter_map(|(task, commit)| commit.map(|_| *task)).collect(),
        );

        // Children start from the tip, so the order in which their parents complete doesn't matter to them.
        for (task, commit) in intent.landings {
            if let Some(commit) = commit {
                self.note_landing(target, commit, Some(task));
                self.owe_trunk(target, commit);
                self.stir_schedules(target, (std::mem::replace(&mut before, commit), commit), Some(task));
            }
            self.complete(task, commit);
        }
        self.stir_schedules(target, (before, tip), None);
        self.wake_parked(target);
    }

    pub(super) fn note_landing(&mut self, target: &Target, commit: CommitId, task: Option<TaskId>) {
        let (time, by, target) = (self.now, self.actor.clone(), target.clone());
        self.save(Change::Landed(Landed { time, target, commit, task, by }));
    }

    /// Blocks a task for a fault of its target, until a person unblocks it or the target changes.
    pub(super) fn park(&mut self, id: TaskId, reason: String) {
        self.record_for(id, EventKind::TaskBlocked, headline(&reason));
        self.update(id, |task| {
            task.state = TaskState::Blocked { reason, result: task.state.result().cloned(), is_parked: true };
        });
    }

    pub(super) fn wake_parked(&mut self, target: &Target) {
        for id in self.lanes.get(target).map_or_default(Lane::parked) {
            self.record_for(
                id,
                EventKind::TaskUnblocked,
                format!("{} or its check has changed", target.branch),
            );
            match self.tasks.get(&id).map(|task| &task.state) {
                Some(TaskState::Blocked { result: Some(result), .. }) => {
                    self.submit_result(id, result.clone())
                }
                _ => self.release(id, |_| {}),
            }
        }
    }
}
