//! The one path by which a task changes state, and the turns that it takes by itself.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::Fleet;
use crate::decision::{Change, Effect};
use crate::engine::Engine;
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::limits;
use crate::merge::CaughtUp;
use crate::past::Past;
use crate::rejection::{Kind, Rejection};
use crate::stage::Stage;
use crate::task::{Status, Task, TaskState, WorkResult};
use crate::text::{clip, headline};

impl Fleet {
    /// An unfinished task.
    pub fn task(&self, id: TaskId) -> Option<&Task> {
        self.tasks.get(&id)
    }

    /// The unfinished tasks, in no order.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values()
    }

    /// How many tasks are in each state, finished ones included.
    pub fn counts(&self) -> &BTreeMap<Status, u64> {
        &self.counts
    }

    /// A task, finished or not.
    pub(super) fn recall(&self, id: TaskId, past: &dyn Past) -> Result<Cow<'_, Task>, Rejection> {
        let task = self
            .tasks
            .get(&id)
            .or(self.just_finished.get(&id))
            .map(Cow::Borrowed)
            .or_else(|| past.task(id).map(Cow::Owned));
        task.ok_or_else(|| Rejection::unknown(Kind::Task, &id.to_string(), []))
    }

    /// Sends a task on towards its next session. `note` may change anything that no queue is ordered by.
    pub(super) fn release(&mut self, id: TaskId, note: impl FnOnce(&mut Task)) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        note(task);

        let state = self.state_before_session(&self.tasks[&id]);
        if self.tasks[&id].stage == Stage::Gather && state != TaskState::Todo {
            return self.complete(id, None);
        }
        self.update(id, |task| task.state = state);
        self.decision.effects.extend(self.catch_up(&self.tasks[&id]));
    }

    pub(super) fn release_as(&mut self, id: TaskId, stage: Stage) {
        self.update(id, |task| task.stage = stage);
        self.release(id, |_| {});
    }

    pub(super) fn state_before_session(&self, task: &Task) -> TaskState {
        if self.graph.is_waiting(task.id) {
            TaskState::Todo
        } else if task.stopped.is_some_and(|attempt| self.attempts.contains_key(&attempt)) {
            TaskState::Stopping
        } else if self.needs_upstream(task) {
            TaskState::Syncing
        } else if task.is_behind && task.work.is_some() && task.stage == Stage::Work {
            TaskState::CatchingUp
        } else {
            TaskState::Ready
        }
    }

    /// The merge that a task waits for, so that it goes on with the work of what it waited for.
    pub(super) fn catch_up(&self, task: &Task) -> Option<Effect> {
        let target = task.target.clone().filter(|_| task.state == TaskState::CatchingUp)?;
        Some(Effect::CatchUp { task: task.id, onto: self.tip(&target)?, work: task.work?, target })
    }

    pub(super) fn caught_up(
        &mut self,
        id: TaskId,
        asked: (CommitId, CommitId),
        result: Result<CaughtUp, String>,
    ) {
        let Some(Effect::CatchUp { target, onto, work, .. }) =
            self.tasks.get(&id).and_then(|it| self.catch_up(it))
        else {
            return;
        };
        match result {
            _ if asked != (onto, work) => self.release(id, |_| {}),
            Err(reason) => {
                self.block(id, format!("the hub could not merge {} into it: {reason}", target.branch))
            }
            Ok(CaughtUp { commit, conflicts }) => self.release(id, |task| {
                task.is_behind = false;
                // A script can't resolve markers, but it can run again on the new tip.
                task.work = (conflicts.is_empty() || task.spec.engine != Engine::Shell).then_some(commit);
                if !conflicts.is_empty() {
                    let (branch, paths) = (&target.branch, conflicts.join(", "));
                    task.add_feedback(&format!(
                        "{branch} is now merged in. Resolve the conflicts in {paths}."
                    ));
                }
            }),
        }
    }

    /// The engine failed: runs it again while the task has retries.
    pub(super) fn retry(&mut self, id: TaskId, reason: String) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        task.add_feedback(&format!("It failed: {reason}"));
        if task.spent.retries >= task.spec.retries {
            self.record_for(id, EventKind::TaskFailed, headline(&reason));
            return self.update(id, |task| task.state = TaskState::Failed { reason });
        }

        self.record_for(id, EventKind::TaskRetried, headline(&reason));
        self.release(id, |task| task.spent.retries += 1);
    }

    /// The result can't land: returns it with the evidence while the task has fix rounds.
    pub(super) fn send_back(&mut self, id: TaskId, evidence: &str, resume_from: Option<CommitId>) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        let evidence = clip(evidence, limits::NOTE_BYTES).into_owned();
        task.work = resume_from;
        task.feedback = Some(format!("Its result was sent back: {evidence}"));
        if task.spent.fix_rounds >= task.spec.fix_rounds {
            return self.block(id, evidence);
        }

        self.record_for(id, EventKind::TaskSentBack, headline(&evidence));
        self.release(id, |task| task.spent.fix_rounds += 1);
    }

    /// The same. If that blocks the task, it keeps its result, which can go on as it is once a person has cleared its way.
    pub(super) fn send_back_keeping(
        &mut self,
        id: TaskId,
        evidence: &str,
        resume_from: Option<CommitId>,
        kept: WorkResult,
    ) {
        self.send_back(id, evidence, resume_from);
        self.keep_if_blocked(id, kept);
    }

    pub(super) fn keep_if_blocked(&mut self, id: TaskId, kept: WorkResult) {
        self.update(id, |task| {
            if let TaskState::Blocked { result, .. } = &mut task.state {
                *result = Some(kept);
            }
        });
    }

    pub(super) fn block(&mut self, id: TaskId, reason: String) {
        self.record_for(id, EventKind::TaskBlocked, headline(&reason));
        self.update(id, |task| task.state = TaskState::Blocked { reason, result: None, is_parked: false });
    }

    pub(super) fn complete(&mut self, id: TaskId, commit: Option<CommitId>) {
        let detail = commit.map_or_default(|commit| format!("landed as {commit:.8}"));
        self.record_for(id, EventKind::TaskDone, detail);
        self.update(id, |task| task.state = TaskState::Done { commit });
    }

    /// Changes a task, and keeps the counts, the queues, the graph and the store in step with it.
    pub(super) fn update(&mut self, id: TaskId, change: impl FnOnce(&mut Task)) {
        let Some(mut task) = self.tasks.remove(&id) else { return };
        let before = task.status();
        self.counts.entry(before).and_modify(|count| *count -= 1);
        self.ready.remove(&task);
        if let Some(lane) = self.lane_of(&task) {
            lane.remove(&task);
        }

        change(&mut task);
        if task.status() != before {
            task.since = self.now;
        }
        self.put(task);
    }

    pub(super) fn put(&mut self, task: Task) {
        *self.counts.entry(task.status()).or_default() += 1;
        self.save(Change::Task(Box::new(task.clone())));
        if task.status().is_finished() {
            self.graph.observe(&task);
            self.leave_branch(&task);
            self.as_fleet(|fleet| fleet.pass_on(&task));
            self.just_finished.insert(task.id, task);
        } else {
            self.shelve(task);
        }
    }

    /// Holds an unfinished task, in whichever queue its state calls for.
    pub(super) fn shelve(&mut self, task: Task) {
        self.graph.observe(&task);
        self.ready.insert(&task);
        if let Some(lane) = self.lane_of(&task) {
            lane.insert(&task);
        }
        self.tasks.insert(task.id, task);
    }
}
