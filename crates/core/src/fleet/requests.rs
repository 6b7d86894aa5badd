//! Requests: an answer, or else a plan, its tasks, and a review of them all together.

mod proposals;
mod sketch;

use super::Fleet;

use crate::attempt::Attempt;
use crate::event::EventKind;
use crate::id::TaskId;
use crate::past::Past;
use crate::stage::{Objection, Stage};
use crate::task::{Spent, Task};
use crate::text::headline;
use crate::thread::MessageKind;

impl Fleet {
    /// A session that was to plan has said that it is done.
    pub(super) fn planned(&mut self, attempt: &Attempt, answer: Option<String>, past: &dyn Past) {
        let Some(task) = self.tasks.get(&attempt.task).cloned() else { return };
        let id = task.id;
        match (attempt.proposal.clone(), answer) {
            (Some(proposal), _) => self.propose(&task, attempt.id, *proposal, past),
            (None, None) => self.retry(id, "its planner gave neither a plan nor an answer".into()),
            (None, Some(answer)) if task.stage == Stage::Split => {
                self.block(
                    id,
                    format!("it is too large for one agent, and its planner didn't split it: {answer}"),
                );
                self.update(id, |task| task.stage = Stage::Work);
            }
            // It disputes what the review of the whole has found.
            (None, Some(answer)) if task.lead.spec_file.is_some() => {
                self.say(id, MessageKind::Remark, &format!("The planner adds no task: {answer}"));
                self.record_for(id, EventKind::TaskReady, "the whole is to be reviewed again");
                self.release_as(id, Stage::Integration);
            }
            (None, answer) => {
                self.tasks.entry(id).and_modify(|task| task.summary = answer);
                self.complete(id, None);
            }
        }
    }

    /// The review of the whole has planned tasks in place of a verdict.
    pub(super) fn amended(&mut self, attempt: &Attempt, finding: &str, past: &dyn Past) {
        self.note_verdict(attempt, false, finding);
        self.planned(attempt, None, past);
    }

    /// A request's reviewer and rounds have been changed.
    pub(super) fn pass_on_scrutiny(&mut self, request: TaskId, past: &dyn Past) {
        let Some(request) = self.tasks.get(&request).filter(|task| task.spec.is_request()).cloned() else {
            return;
        };
        for task in self.descendants(&request, past).iter().filter(|task| !task.lands_spec()) {
            self.record_about(task, EventKind::TaskEdited, format!("review, as for {}", request.label()));
            let review = request.spec.review_to_pass_on().or(task.spec.review.clone());
            self.update(task.id, |task| {
                (task.spec.review, task.spec.fix_rounds) = (review, request.spec.fix_rounds)
            });
        }
    }

    /// The review of the whole has given its verdict. What it finds goes to the planner.
    pub(super) fn integrated(&mut self, id: TaskId, passes: bool, text: &str) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        if passes {
            task.summary = Some(text.trim().to_owned()).filter(|text| !text.is_empty());
            return self.complete(id, None);
        }
        task.objection = Some(Objection::Findings);
        self.update(id, |task| task.stage = Stage::Plan);
        self.send_back(
            id,
            &format!("the review of the whole failed: {}\n{}", headline(text), text.trim()),
            None,
        );
    }

    /// Returns whether its planner is to split it, which happens only once.
    pub(super) fn split_if_planned(&mut self, id: TaskId, why: &str) -> bool {
        let is_due =
            |task: &&mut Task| task.stage == Stage::Work && task.spec.planner().is_some() && !task.was_split;
        let Some(task) = self.tasks.get_mut(&id).filter(is_due) else { return false };
        task.was_split = true;
        task.add_feedback(&format!("It proved too large: {why}"));
        self.record_for(id, EventKind::TaskSplit, headline(why));
        self.update(id, |task| task.spent = Spent::default());
        self.release_as(id, Stage::Split);
        true
    }
}
