//! Changing what a task is asked to do.

use std::collections::HashSet;

use super::Fleet;
use super::submission::{Fault, distinct};
use crate::attempt::Purpose;

use crate::event::EventKind;
use crate::id::TaskId;
use crate::input::Edit;
use crate::past::Past;
use crate::rejection::Rejection;
use crate::spec::{Field, TaskSpec};
use crate::task::{Status, Task, TaskState, WorkResult};

/// What a session's result answers to, and so can't change under it.
const ASKED: &[&str] = &["goal", "role", "engine", "after", "attach", "artifact", "install-on", "tests"];

impl Fleet {
    pub(super) fn edit(&mut self, id: TaskId, edit: Edit, past: &dyn Past) -> Result<(), Rejection> {
        let task = self.recall(id, past)?.into_owned();
        let Edit { goal, options, clear, after, not_after } = edit;

        let mut spec = task.spec.clone();
        clear.iter().for_each(|field| spec.clear(*field));
        if let Some(goal) = goal {
            (spec.title, spec.goal) = (goal.title, goal.text);
        }
        let spec = spec.with(options);
        if let Some(stranger) = not_after.iter().find(|parent| !task.after.contains(parent)) {
            return Err(Rejection::NotAParent(self.recall(*stranger, past)?.label()));
        }
        after.iter().try_for_each(|parent| self.recall(*parent, past).map(drop))?;
        let kept = task.after.iter().filter(|it| !clear.contains(&Field::After) && !not_after.contains(it));
        let after = distinct(kept.copied().chain(after));

        self.check_spec(&spec, self.repo_of(&task))?;
        let changes = self.check_change(&task, &spec, &after)?;
        if changes.contains(&"after") {
            let dependencies = after.iter().chain(&task.awaits).copied().collect();
            self.check_for_cycle(&[(id, (task.label(), dependencies))].into(), past)?;
        }

        if !changes.is_empty() {
            // A failed or cancelled task is taken up just long enough to be saved again.
            self.tasks.entry(id).or_insert(task);
            self.change(id, spec, after, past);
        }
        Ok(())
    }

    /// Returns the options that would change.
    pub(super) fn check_change(
        &self,
        task: &Task,
        spec: &TaskSpec,
        after: &[TaskId],
    ) -> Result<Vec<&'static str>, Fault> {
        let (changes, status) = (differences(task, spec, after), task.status());
        let is_fixed = |option: &&&str| match task.state {
            TaskState::Running { .. } if task.stage.purpose() == Purpose::Review => {
                ASKED.contains(option) || **option == "review"
            }
            TaskState::Running { .. }
            | TaskState::OnTrial { .. }
            | TaskState::Queued { .. }
            | TaskState::Checking { .. }
            | TaskState::Proposed { .. } => ASKED.contains(option),
            TaskState::Review { .. } => ASKED.contains(option) || **option == "gate",
            _ => false,
        };
        match (status, changes.iter().find(is_fixed)) {
            (Status::Done, _) => Err(Fault("", Rejection::Finished)),
            (Status::Landing, _) if !changes.is_empty() => Err(Fault("", Rejection::Landing)),
            (_, Some(option)) => {
                Err(Fault(option, Rejection::UnderWay { task: task.label(), option, status }))
            }
            (_, None) => Ok(changes),
        }
    }

    pub(super) fn change(&mut self, id: TaskId, spec: TaskSpec, after: Vec<TaskId>, past: &dyn Past) {
        let Some(before) = self.tasks.get(&id).cloned() else { return };
        let changes = differences(&before, &spec, &after);
        self.record_for(id, EventKind::TaskEdited, changes.join(", "));
        self.propose_anew(&before);

        if changes.contains(&"after") {
            self.relink(&Task { after: after.clone(), ..before.clone() }, past);
        }
        let (known, is_unreviewed): (HashSet<_>, _) = (before.after.iter().collect(), spec.review.is_none());
        self.update(id, |task| {
            task.is_behind |= after.iter().any(|parent| !known.contains(parent));
            // The conversation so far was about something else.
            task.session.take_if(|_| changes.iter().any(|it| ["goal", "role", "engine"].contains(it)));
            if let TaskState::Blocked { result, .. } = &mut task.state {
                result.take_if(|_| changes.iter().any(|option| ASKED.contains(option)));
            }
            (task.spec, task.after) = (spec, after);
        });
        let is_asked_anew = changes.iter().any(|option| ASKED.contains(option));
        if (is_asked_anew || is_unreviewed)
            && let Some(result) = self.leave_review(id).filter(|_| !is_asked_anew)
        {
            return self.skip_review(id, result);
        }
        if let (TaskState::OnTrial { result }, true) = (&before.state, changes.contains(&"launch")) {
            self.submit_result(id, result.clone());
        }

        if matches!(before.state.status(), Status::Todo | Status::Ready) {
            self.release(id, |_| {});
        } else if changes.iter().any(|option| ["check", "turf", "on", "needs"].contains(option)) {
            self.check_again(id);
        }
        if changes.iter().any(|option| ["review", "fix-rounds"].contains(option)) {
            self.pass_on_scrutiny(id, past);
        }
        if changes.contains(&"gate") && !before.spec.gate {
            self.gate_subtasks(&before, past);
        }
    }

    fn skip_review(&mut self, id: TaskId, kept: WorkResult) {
        if self.tasks.get(&id).is_some_and(|task| task.state.status() == Status::Ready) {
            return self.submit_result(id, kept);
        }
        self.keep_if_blocked(id, kept);
    }

    fn gate_subtasks(&mut self, creator: &Task, past: &dyn Past) {
        for subtask in self.descendants(creator, past).iter().filter(|subtask| !subtask.spec.gate) {
            self.record_about(subtask, EventKind::TaskEdited, format!("gate, as for {}", creator.label()));
            self.update(subtask.id, |task| task.spec.gate = true);
        }
    }
}

fn differences(task: &Task, spec: &TaskSpec, after: &[TaskId]) -> Vec<&'static str> {
    let mut changes = task.spec.differences(spec);
    changes.extend((task.after != after).then_some("after"));
    changes
}
