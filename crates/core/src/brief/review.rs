//! A reviewer's brief. It has the goal, the change and what people have said, and nothing of the author's conversation.

use super::{Dossier, Length, Section, history, list, quote};
use crate::actor::Actor;
use crate::hash::CommitId;
use crate::stage::Aspect;
use crate::task::WorkResult;
use crate::thread::{Message, MessageKind};

const HOW_TO_FINISH: &str = include_str!("review.md");
const MORE_TASKS: &str = "For what is missing or wrong, you may call `plan` in place of `fail`, and so add the tasks that mend it.";

/// What is to be reviewed.
#[derive(Debug, Default)]
pub struct Diff {
    /// Each is one task's change, on its parent.
    pub commits: Vec<CommitId>,
    pub paths: Vec<String>,
    pub patch: String,
    /// Whether the patch is all of it.
    pub is_whole: bool,
}

impl Dossier {
    pub(super) fn for_review(&self, result: &WorkResult, aspect: Aspect, length: Length) -> Vec<Section> {
        let question = match aspect {
            Aspect::Scope => {
                "Does the change do what was asked, no more and no less? Its quality is another reviewer's question."
            }
            Aspect::Quality => {
                "Is the change correct, safe and fit to maintain? Whether it does what was asked is settled."
            }
        };
        let excuse = self.task.summary.as_ref().filter(|_| result.merged().is_none());
        vec![
            (
                format!("Review of {}", history::name(&self.task)),
                Some(format!("Another agent wrote this. {question}")),
            ),
            ("Your role".into(), self.role()),
            ("What was asked".into(), Some(quote(&self.goal))),
            ("What the whole plan is for".into(), self.purpose()),
            ("Attached".into(), self.attached()),
            ("Earlier findings, and what people have said".into(), self.hearsay(length)),
            ("Checks".into(), list("It has passed these:", &self.checks)),
            ("The change".into(), Some(self.change())),
            ("Why its author changed nothing".into(), excuse.map(|it| quote(it))),
            ("Skills".into(), self.skills()),
            ("Checklists".into(), self.checklists()),
            ("How to finish".into(), Some(HOW_TO_FINISH.trim_end().into())),
        ]
    }

    pub(super) fn for_integration(&self, length: Length) -> Vec<Section> {
        let standing = "Each of these tasks has landed, and was reviewed by itself. Do they together do what was asked? Look at the \
            seams: what no task owned, what two did differently or twice, and whether it works from end to end.";
        vec![
            (format!("Review of the whole of {}", history::name(&self.task)), Some(standing.into())),
            ("Your role".into(), self.role()),
            ("What was asked".into(), Some(quote(&self.goal))),
            ("What the whole plan is for".into(), self.purpose()),
            ("Attached".into(), self.attached()),
            ("The tasks".into(), history::tasks(&self.planned(), length)),
            ("Earlier findings, and what people have said".into(), self.hearsay(length)),
            ("The change".into(), Some(self.change())),
            ("Roles".into(), self.roles()),
            ("Skills".into(), self.skills()),
            ("Checklists".into(), self.checklists()),
            (
                "How to finish".into(),
                Some(format!("{HOW_TO_FINISH}\n{MORE_TASKS} {}", super::plan::FORMAT.trim_end())),
            ),
        ]
    }

    /// A question is kept, since its answer would mean nothing without it.
    fn hearsay(&self, length: Length) -> Option<String> {
        let is_heard = |it: &&Message| {
            !matches!(it.by, Actor::Agent { .. })
                || matches!(it.kind, MessageKind::Finding | MessageKind::Remark | MessageKind::Question)
        };
        history::thread(None, &self.thread.iter().filter(is_heard).cloned().collect::<Vec<_>>(), length)
    }

    fn change(&self) -> String {
        let Diff { commits, patch, is_whole, .. } = &self.diff;
        let commits: Vec<_> = commits.iter().map(|commit| format!("{commit:.12}")).collect();
        let lead = match is_whole {
            _ if commits.is_empty() => return "Nothing was changed.".into(),
            true => "Your workspace has it applied.",
            false => "Your workspace has it applied. It is too long to show whole, so read the rest there.",
        };
        format!("{lead} This is `git show {}`:\n\n{}", commits.join(" "), quote(patch))
    }
}
