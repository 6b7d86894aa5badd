//! Where the ending of its current attempt takes a task.

use super::Fleet;
use crate::actor::Actor;
use crate::apk::Apk;
use crate::attempt::{Artifact, Attempt, Ending, Purpose};
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::past::Past;
use crate::task::WorkResult;
use crate::thread::MessageKind;

/// What an attempt left, besides its ending.
pub(super) struct Left<'a> {
    pub(super) detail: &'a str,
    pub(super) work: Option<CommitId>,
    pub(super) files: &'a [Artifact],
    pub(super) apks: Vec<Apk>,
}

impl Fleet {
    pub(super) fn accept(&mut self, attempt: &Attempt, end: Ending, left: Left, past: &dyn Past) {
        let id = attempt.task;
        if let (Purpose::Work, Some(task)) = (attempt.purpose, self.tasks.get_mut(&id)) {
            task.work = left.work.or(task.work).filter(|_| task.target.is_some());
            if end.is_interlude() && end != Ending::Stopped {
                task.files = left.files.iter().find(|file| file.is_workspace()).cloned();
            }
        }

        match (attempt.purpose, end) {
            (_, Ending::Lost { .. } | Ending::Stopped) => self.recover(id, left.detail),
            (Purpose::Check, end) if self.tasks.get(&id).is_some_and(|it| it.tests_to_prove().is_some()) => {
                self.proved(id, end)
            }
            (Purpose::Check, Ending::Done { .. }) => self.checked(id, None),
            (Purpose::Check, Ending::Unmet { command, reason, .. }) => {
                self.checked(id, Some((reason, Some(command))))
            }
            (Purpose::Check, Ending::Failed { reason }) => self.checked(id, Some((reason, None))),
            (Purpose::Check, _) => self.checked(id, Some(("its check gave no verdict".into(), None))),

            (_, Ending::Blocked { question }) => self.asked(attempt, question),
            (_, Ending::OverBudget) => self.await_budget(id),
            (_, Ending::Refused { refusal, reason }) => self.await_account(id, refusal, &reason),

            (Purpose::Review, Ending::Done { summary: Some(text), .. } | Ending::Verdict { text, .. })
                if attempt.proposal.is_some() =>
            {
                self.amended(attempt, &text, past)
            }
            (Purpose::Review, end) => self.reviewed(attempt, end, left.detail),
            (Purpose::Plan, Ending::Done { summary, .. }) => self.planned(attempt, summary, past),
            (Purpose::Work, Ending::Done { summary, metadata }) => {
                self.tasks.entry(id).and_modify(|task| (task.summary, task.metadata) = (summary, metadata));
                self.accept_work(attempt, left.apks);
            }

            (_, Ending::HandedOff { why, note }) => self.handed_off(id, &why, &note),
            (_, Ending::Yielded) => self.await_subtasks(id),
            (_, Ending::Failed { reason } | Ending::Unmet { reason, .. }) => self.failed(attempt, reason),
            (_, Ending::Verdict { .. }) => {
                self.retry(id, "it gave a verdict, but had nothing to review".into())
            }
        }
    }

    fn asked(&mut self, attempt: &Attempt, question: String) {
        let id = attempt.task;
        self.acting_as(Actor::Agent { task: id, attempt: attempt.id }, |fleet| {
            fleet.say(id, MessageKind::Question, &question);
            fleet.block(id, question);
        });
    }

    fn failed(&mut self, attempt: &Attempt, reason: String) {
        let most = self.tasks.get(&attempt.task).and_then(|task| task.spec.max_turns);
        if !(most.is_some_and(|most| attempt.turns > most) && self.split_if_planned(attempt.task, &reason)) {
            self.retry(attempt.task, reason);
        }
    }

    fn accept_work(&mut self, attempt: &Attempt, apks: Vec<Apk>) {
        let Some(task) = self.tasks.get_mut(&attempt.task) else { return };
        let result = WorkResult {
            attempt: attempt.id,
            worker: attempt.worker.clone(),
            fallback: Some(attempt.engine.clone()).filter(|engine| *engine != task.spec.engine),
            commit: task.work,
            untried: None,
            passed: None,
            is_approved: false,
            largest_batch: None,
            reviewed: None,
            is_proven: false,
        };
        (task.awaits, task.handoff, task.objection) = (Vec::new(), None, None);
        self.graph.unlink(attempt.task);
        self.deliver_result(attempt, apks, result);
    }

    /// Yielding is free, so it takes a subtask to wait for, and those are bounded.
    fn await_subtasks(&mut self, id: TaskId) {
        if self.tasks.get(&id).is_some_and(|task| task.awaits.is_empty()) {
            return self.retry(id, "it gave up its slot, but has no subtask to wait for".into());
        }
        let kind = if self.graph.is_waiting(id) { EventKind::TaskWaiting } else { EventKind::TaskReady };
        self.record_for(id, kind, "it gave up its slot until its subtasks had ended");
        self.release(id, |_| {});
    }
}
