//! Results and plans that wait for a person. They wait outside the landing queue, so they hold up no other.

use super::Fleet;
use crate::autonomy::Autonomy;
use crate::event::EventKind;
use crate::id::{AttemptId, TaskId};
use crate::limits;
use crate::past::Past;
use crate::rejection::Rejection;
use crate::task::{Spent, Task, TaskState, WorkResult};
use crate::text::headline;
use crate::thread::MessageKind;

impl Fleet {
    /// A repository's gate is for what would change it.
    pub(super) fn needs_approval(&self, task: &Task, result: &WorkResult) -> bool {
        let is_change = if result.passed.is_some() { result.merged() } else { result.commit }.is_some();
        let is_gated = is_change && self.repo_of(task).is_some_and(|repo| repo.autonomy == Autonomy::Gated);
        !result.is_approved && (task.spec.gate || is_gated || result.changes_rules())
    }

    pub(super) fn ask_approval(&mut self, id: TaskId, result: WorkResult) {
        self.update(id, |task| task.state = TaskState::Review { result });
        if let Some(reason) = self.tasks.get(&id).map(|task| self.reason(task)) {
            self.record_for(id, EventKind::TaskInReview, reason);
        }
    }

    pub(super) fn approve(
        &mut self,
        task: &Task,
        seen: Option<AttemptId>,
        words: &str,
        past: &dyn Past,
    ) -> Result<(), Rejection> {
        let result = task.state.result().cloned();
        let (planner, plan) = match &task.state {
            TaskState::Proposed { attempt, tasks, .. } => (Some(*attempt), Some(tasks)),
            _ => (None, None),
        };
        if seen.is_some() && seen != planner.or(result.as_ref().map(|result| result.attempt)) {
            return Err(Rejection::NewerResult);
        }

        plan.into_iter().try_for_each(|tasks| self.check_acceptance(task, tasks, past))?;

        self.say(task.id, MessageKind::Approval, words);
        self.record_about(task, EventKind::TaskApproved, headline(words));
        match result.map(|result| WorkResult { is_approved: true, ..result }) {
            Some(result) => self.as_fleet(|fleet| fleet.submit_result(task.id, result)),
            None if let Some(tasks) = plan => self.approve_plan(task, tasks, past),
            None => self.let_tree_grow(task, past),
        }
        Ok(())
    }

    /// The fix starts from the tree that the person looked at. A held subtask has no result, and just ends.
    pub(super) fn reject(&mut self, task: &Task, words: &str, past: &dyn Past) {
        if task.state == TaskState::Held {
            return self.cancel(task, words, past);
        }
        self.say(task.id, MessageKind::Rejection, words);
        self.record_about(task, EventKind::TaskRejected, headline(words));

        let rejections = task.spent.rejections + 1;
        let resume_from = task.work.and(task.latest_work());
        let what = if let TaskState::Proposed { tasks, .. } = &task.state {
            self.drop_plan(tasks);
            "plan"
        } else {
            "result"
        };
        self.tasks.entry(task.id).and_modify(|task| {
            task.work = resume_from;
            task.feedback = Some(format!("A person rejected its {what}. The thread says why."));
            task.spent = Spent { rejections, ..Spent::default() };
        });
        if rejections < limits::REJECTIONS {
            return self.release(task.id, |_| {});
        }
        let reason = format!("{rejections} of its {what}s in a row were rejected, which is the bound");
        self.as_fleet(|fleet| fleet.block(task.id, reason));
    }
}
