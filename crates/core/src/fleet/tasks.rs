//! Submitting, cancelling and unblocking, and the one path by which a task changes state.

use std::collections::BTreeMap;

use super::Fleet;
use crate::attempt::Outcome;
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::limits;
use crate::name::Name;
use crate::pattern::Pattern;
use crate::rejection::Rejection;
use crate::repo::Repo;
use crate::task::{Spent, Status, Task, TaskSpec, TaskState};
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

    pub(super) fn submit(
        &mut self,
        id: TaskId,
        repo: Option<&Name>,
        spec: TaskSpec,
    ) -> Result<(), Rejection> {
        let target = repo.map(|name| self.repo_named(name.as_str()).map(Repo::trunk_target)).transpose()?;
        self.validate(&spec, target.is_some())?;

        let title = spec.title.clone();
        let task = Task {
            id,
            seq: self.next_seq(),
            submitted: self.now,
            spec,
            target,
            state: TaskState::Ready,
            since: self.now,
            attempts: 0,
            spent: Spent::default(),
            work: None,
            feedback: None,
            advice: None,
            summary: None,
        };
        self.put(task);
        self.record_for(id, EventKind::TaskSubmitted, title);
        Ok(())
    }

    fn validate(&self, spec: &TaskSpec, has_repo: bool) -> Result<(), Rejection> {
        if let Some(worker) = &spec.placement.on {
            self.node_named(worker)?;
        }
        for device in &spec.install_on {
            self.device_named(device)?;
        }
        if spec.check.is_some() && !has_repo {
            return Err(Rejection::CheckWithoutRepo);
        }
        if !spec.install_on.is_empty() && spec.artifacts.is_empty() {
            return Err(Rejection::InstallWithoutArtifact);
        }

        let options = spec.check.iter().chain(&spec.model).chain(&spec.placement.needs).map(String::as_str);
        if options
            .chain(spec.artifacts.iter().map(Pattern::as_str))
            .map(|option| option.len() + 1)
            .sum::<usize>()
            > limits::OPTIONS_BYTES
        {
            return Err(Rejection::TooLarge {
                what: "the task's list of options",
                limit: limits::OPTIONS_BYTES as u64,
            });
        }
        Ok(())
    }

    pub(super) fn cancel(&mut self, id: TaskId) -> Result<(), Rejection> {
        let task = self.tasks.get(&id).ok_or(Rejection::Finished)?;
        if task.state == TaskState::Landing {
            return Err(Rejection::Landing);
        }

        if let Some(attempt) = task.state.attempt() {
            self.supersede(attempt, Outcome::Cancelled, "its task was cancelled");
        }
        self.withdraw_deliveries(id, "its task was cancelled");
        self.record_for(id, EventKind::TaskCancelled, "");
        self.update(id, |task| task.state = TaskState::Cancelled);
        Ok(())
    }

    pub(super) fn unblock(&mut self, id: TaskId, answer: &str) -> Result<(), Rejection> {
        let task = self.tasks.get(&id).ok_or(Rejection::Finished)?;
        if task.state.status() != Status::Blocked {
            return Err(Rejection::NotBlocked);
        }
        Rejection::check_note("the answer", answer)?;

        self.record_for(id, EventKind::TaskUnblocked, headline(answer));
        self.update(id, |task| {
            let advice = format!("A person says: {answer}\n\n{}", task.advice.take().unwrap_or_default());
            task.advice = Some(clip(&advice, 2 * limits::NOTE_BYTES).into_owned());
            task.spent = Spent::default();
            task.state = TaskState::Ready;
        });
        Ok(())
    }

    /// The engine failed: runs it again while the task has retries.
    pub(super) fn retry(&mut self, id: TaskId, reason: String) {
        let Some(task) = self.tasks.get(&id) else { return };
        if task.spent.retries >= task.spec.retries {
            self.record_for(id, EventKind::TaskFailed, headline(&reason));
            return self.update(id, |task| task.state = TaskState::Failed { reason });
        }

        self.record_for(id, EventKind::TaskRetried, headline(&reason));
        self.update(id, |task| {
            task.spent.retries += 1;
            let reason = format!("It failed: {reason}");
            // What it was asked to fix is still to be fixed.
            let feedback =
                task.feedback.take().map_or(reason.clone(), |earlier| format!("{reason}\n\n{earlier}"));
            task.feedback = Some(clip(&feedback, 2 * limits::NOTE_BYTES).into_owned());
            task.state = TaskState::Ready;
        });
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
        self.update(id, |task| {
            task.spent.fix_rounds += 1;
            task.state = TaskState::Ready;
        });
    }

    pub(super) fn block(&mut self, id: TaskId, reason: String) {
        self.record_for(id, EventKind::TaskBlocked, headline(&reason));
        self.update(id, |task| task.state = TaskState::Blocked { reason });
    }

    pub(super) fn complete(&mut self, id: TaskId, commit: Option<CommitId>) {
        let detail = commit.map(|commit| format!("landed as {commit:.8}")).unwrap_or_default();
        self.record_for(id, EventKind::TaskDone, detail);
        self.update(id, |task| {
            task.feedback = None;
            task.state = TaskState::Done { commit };
        });
    }

    /// Changes a task, and keeps the counts, the queues and the store in step with it.
    pub(super) fn update(&mut self, id: TaskId, change: impl FnOnce(&mut Task)) {
        let Some(mut task) = self.tasks.remove(&id) else { return };
        let before = task.state.status();
        self.counts.entry(before).and_modify(|count| *count -= 1);
        self.ready.remove(&task);
        if let Some(lane) = self.lane_of(&task) {
            lane.remove(&task);
        }

        change(&mut task);
        if task.state.status() != before {
            task.since = self.now;
        }
        self.put(task);
    }

    fn put(&mut self, task: Task) {
        *self.counts.entry(task.state.status()).or_default() += 1;
        if !task.state.status().is_finished() {
            self.shelve(task.clone());
        }
        self.save(Change::Task(Box::new(task)));
    }

    /// Holds an unfinished task, in whichever queue its state calls for.
    pub(super) fn shelve(&mut self, task: Task) {
        self.ready.insert(&task);
        if let Some(lane) = self.lane_of(&task) {
            lane.insert(&task);
        }
        self.tasks.insert(task.id, task);
    }
}
