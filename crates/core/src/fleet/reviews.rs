//! Agents' reviews. A result is out of the landing queue meanwhile, and only a verdict lets it back.

use super::Fleet;
use crate::actor::Actor;
use crate::attempt::{Attempt, Ending};
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::rejection::Rejection;
use crate::stage::{Objection, Stage};
use crate::task::{Task, TaskState, WorkResult};
use crate::text::headline;
use crate::thread::MessageKind;

impl Fleet {
    /// Whether a result that has passed its checks has yet to be seen by an agent or a person.
    pub(super) fn awaits_judgement(&self, task: &Task, result: &WorkResult) -> bool {
        task.next_review(result).is_some() || self.needs_approval(task, result)
    }

    /// Takes a result that has passed its checks to its next review, to a person, or on to land.
    pub(super) fn judge(&mut self, id: TaskId, result: WorkResult) {
        let Some(task) = self.tasks.get(&id) else { return };
        if let Some(aspect) = task.next_review(&result) {
            self.record_for(id, EventKind::TaskChecking, format!("its {aspect} is to be reviewed"));
            self.release_as(id, Stage::Review { result: result.into(), aspect });
        } else if self.needs_approval(task, &result) {
            self.ask_approval(id, result);
        } else {
            self.submit_result(id, result);
        }
    }

    /// A review's session has ended by itself.
    pub(super) fn reviewed(&mut self, attempt: &Attempt, ending: Ending, detail: &str) {
        let id = attempt.task;
        let Ending::Verdict { passes, text } = ending else { return self.lacks_verdict(id, detail) };
        self.note_verdict(attempt, passes, &text);
        self.tasks.entry(id).and_modify(|task| task.spent.reviews = 0);
        match (self.leave_review(id), passes) {
            (Some(result), true) => self.pass_review(id, result),
            (Some(result), false) => {
                let evidence = format!("its review failed: {}\n{}", headline(&text), text.trim());
                self.object(id, Objection::Findings, &evidence, result.merged(), result);
            }
            (None, _) => self.integrated(id, passes, &text),
        }
    }

    pub(super) fn note_verdict(&mut self, attempt: &Attempt, passes: bool, text: &str) {
        let (kind, event) = match passes {
            true => (MessageKind::Remark, EventKind::ReviewPassed),
            false => (MessageKind::Finding, EventKind::ReviewFailed),
        };
        self.acting_as(Actor::Agent { task: attempt.task, attempt: attempt.id }, |fleet| {
            fleet.say(attempt.task, kind, text);
            fleet.record_for(attempt.task, event, headline(text));
        });
    }

    /// Returns the result that was under review, unless this is a request. The task's next state is the caller's business.
    pub(super) fn leave_review(&mut self, id: TaskId) -> Option<WorkResult> {
        let Stage::Review { result, .. } = self.tasks.get(&id)?.stage.clone() else { return None };
        self.update(id, |task| task.stage = Stage::Work);
        Some(*result)
    }

    fn pass_review(&mut self, id: TaskId, result: WorkResult) {
        let reviewed = self.tasks.get(&id).and_then(|task| task.next_review(&result)).or(result.reviewed);
        self.judge(id, WorkResult { reviewed, ..result });
    }

    /// No verdict is not a pass. Nor is it the author's fault, so the result is kept.
    fn lacks_verdict(&mut self, id: TaskId, detail: &str) {
        let Some(task) = self.tasks.get(&id) else { return };
        let reason =
            format!("its reviewer gave no verdict{}{detail}", if detail.is_empty() { "" } else { ": " });
        if task.spent.reviews < task.spec.retries {
            self.record_for(id, EventKind::TaskRetried, headline(&reason));
            return self.release(id, |task| task.spent.reviews += 1);
        }
        let result = self.leave_review(id);
        self.record_for(id, EventKind::TaskBlocked, headline(&reason));
        self.update(id, |task| {
            task.objection = Some(Objection::Findings);
            task.state = TaskState::Blocked { reason, result, is_parked: false };
        });
    }

    /// Sends a result back. If that blocks the task, it keeps the result for a person to allow.
    pub(super) fn object(
        &mut self,
        id: TaskId,
        objection: Objection,
        evidence: &str,
        resume_from: Option<CommitId>,
        result: WorkResult,
    ) {
        self.tasks.entry(id).and_modify(|task| task.objection = Some(objection));
        self.send_back_keeping(id, evidence, resume_from, result);
    }

    /// A person overrules what last held the task back.
    pub(super) fn allow(&mut self, task: &Task, words: &str) -> Result<(), Rejection> {
        let (id, is_blocked, result) = match (task.state.clone(), &task.stage) {
            (TaskState::Blocked { .. }, Stage::Review { result, .. }) => {
                (task.id, true, Some(*result.clone()))
            }
            (TaskState::Blocked { result, .. }, _) => (task.id, true, result),
            _ => (task.id, false, None),
        };
        let is_unreviewed =
            result.as_ref().is_some_and(|it| it.passed.is_some() && task.next_review(it).is_some());
        let objection = task.objection.clone().or(is_unreviewed.then_some(Objection::Findings));
        let objection = objection.ok_or(Rejection::NothingToAllow)?;
        let (what, leaks) = match &objection {
            Objection::Leaks(leaks) => ("What the scan for secrets found may land.", leaks.as_slice()),
            Objection::Findings if result.is_some() || (is_blocked && task.spec.is_request()) => {
                ("It goes on without passing its review.", &[][..])
            }
            Objection::Findings => return Err(Rejection::NothingToAllow),
        };

        let words = format!("{what} {words}");
        self.say(id, MessageKind::Allowance, words.trim_end());
        self.record_about(task, EventKind::FindingAllowed, headline(&words));
        self.update(id, |task| {
            task.allowed.extend(leaks);
            task.feedback.take_if(|_| !leaks.is_empty());
            task.objection = None;
        });
        if is_blocked {
            self.leave_review(id);
        }
        self.as_fleet(|fleet| match (objection, result) {
            (Objection::Findings, Some(result)) => fleet.pass_review(id, result),
            (Objection::Findings, None) => fleet.complete(id, None),
            (Objection::Leaks(_), Some(result)) => fleet.submit_result(id, result),
            (Objection::Leaks(_), None) if is_blocked => fleet.release(id, |_| {}),
            (Objection::Leaks(_), None) => {}
        });
        Ok(())
    }
}
