//! A planner's brief.

use std::sync::Arc;

use super::{Dossier, Length, Section, history, list, quote};
use crate::attempt::{Attempt, AttemptState, Outcome, Purpose};
use crate::role::Role;
use crate::stage::Stage;
use crate::task::{Status, Task};
use crate::text::{clip, headline};
use crate::thread::Message;

pub(super) const FORMAT: &str = include_str!("format.md");
const HOW_TO_FINISH: &str = include_str!("plan.md");
const MESSAGES_RETOLD: usize = 4;
const BYTES_RETOLD: usize = 3 << 10;

/// What a planner should know of its repository.
#[derive(Debug, Default)]
pub struct Landscape {
    pub roles: Vec<Arc<Role>>,
    /// The paths of its specs and decision records.
    pub records: Vec<String>,
    /// Some of its latest tasks, with their attempts.
    pub history: Vec<(Task, Vec<Attempt>)>,
}

/// An earlier task of the conversation that a request belongs to.
#[derive(Debug)]
pub struct Exchange {
    pub task: Task,
    pub goal: String,
    pub thread: Vec<Message>,
}

impl Exchange {
    fn retold(&self) -> String {
        let said = self.thread.iter().filter(|it| !it.is_aside()).map(|it| (it.kind.to_string(), &it.text));
        let said: Vec<_> = said.rev().take(MESSAGES_RETOLD).collect();
        let outcome = self.task.summary.as_ref().map(|summary| ("outcome".into(), summary));
        let parts = [("asked".into(), &self.goal)].into_iter().chain(said.into_iter().rev()).chain(outcome);
        let parts = parts.map(|(what, text)| format!("\n\n{what}:\n{}", quote(&clip(text, BYTES_RETOLD))));
        format!("## {}: {}{}", history::name(&self.task), self.task.status(), parts.collect::<String>())
    }
}

impl Dossier {
    pub(super) fn for_planning(&self, length: Length) -> Vec<Section> {
        let (standing, goal) = match self.task.stage {
            Stage::Split => (
                "This task has proved too large for one agent. Plan smaller ones that together meet its goal, within its turf. They start \
                 from the branch as it is, without its unfinished work, and can't be split again.",
                quote(&self.goal),
            ),
            _ if self.task.lead.spec_file.is_some() => (
                "You lead a fleet of agents. The tasks planned for this request have landed. Plan those that mend what has been found since.",
                self.goal.clone(),
            ),
            _ => (
                "You lead a fleet of agents. You decide what is to be done and write that down, and others write the code.",
                self.goal.clone(),
            ),
        };
        let checks = match self.task.stage {
            Stage::Split => "The last of your tasks is made to wait for the others, and must pass these:",
            _ => "Every task must pass these, besides its own:",
        };
        let tests = "Unless you give one of your tasks `tests`, the last must add tests here that fail without its change:";
        vec![
            (format!("Planning {}", history::name(&self.task)), Some(standing.into())),
            ("Your role".into(), self.role()),
            (
                "Earlier in this conversation".into(),
                self.exchanges.iter().map(Exchange::retold).reduce(|all, next| all + "\n\n" + &next),
            ),
            ("What is asked".into(), Some(goal)),
            ("What the whole plan is for".into(), self.purpose()),
            ("Its turf".into(), list("It was given these files and folders:", &self.turf)),
            ("Read first".into(), self.reading()),
            (
                "Earlier specs and decisions".into(),
                list("Read those that bear on this, and cite them:", &self.landscape.records),
            ),
            ("What has landed for it".into(), history::tasks(&self.planned(), length)),
            ("Earlier attempts".into(), history::attempts(&self.task, &self.attempts, length)),
            ("Where the last session left off".into(), self.handoff()),
            (
                "Thread".into(),
                history::thread(
                    (self.task.stage == Stage::Plan).then_some(self.task.id),
                    &self.thread,
                    length,
                ),
            ),
            ("Roles".into(), self.roles()),
            ("Checks".into(), list(checks, &self.checks)),
            ("Tests first".into(), list(tests, &self.task.spec.tests)),
            ("How large a task can be".into(), self.sizes()),
            ("Skills".into(), self.skills()),
            ("Checklists".into(), self.checklists()),
            ("How to finish".into(), Some(format!("{HOW_TO_FINISH}\n{}", FORMAT.trim_end()))),
        ]
    }

    /// A request's tasks that are done.
    pub(super) fn planned(&self) -> Vec<Task> {
        self.subtasks.iter().filter(|task| task.status() == Status::Done).cloned().collect()
    }

    pub(super) fn roles(&self) -> Option<String> {
        let describe = |role: &Arc<Role>| {
            format!("{}  {}", role.id.name, headline(role.description.as_deref().unwrap_or_default()))
        };
        let roles = self
            .landscape
            .roles
            .iter()
            .filter(|role| !["planner", "reviewer"].contains(&role.id.name.as_str()));
        list(
            "A task may take one of these:",
            &roles.map(|role| describe(role).trim_end().to_owned()).collect::<Vec<_>>(),
        )
    }

    fn sizes(&self) -> Option<String> {
        let describe = |(task, attempts): &(Task, Vec<Attempt>)| {
            let work = || attempts.iter().filter(|attempt| attempt.purpose == Purpose::Work);
            let count = |wanted| {
                work()
                    .filter(|it| matches!(it.state, AttemptState::Ended { outcome, .. } if outcome == wanted))
                    .count()
            };
            let (turns, handoffs) =
                (work().map(|attempt| attempt.turns).sum::<u32>(), count(Outcome::HandedOff));
            let end = if task.was_split { "too large".into() } else { task.status().to_string() };
            let fixes = count(Outcome::Succeeded).saturating_sub(1);
            format!("{turns} turns, {handoffs} hand-offs, {fixes} fix rounds, {end}: {:?}", task.spec.title)
        };
        let lines: Vec<_> = self.landscape.history.iter().map(describe).collect();
        list(
            "This is what recent tasks in this repository took. Aim for the size of those with no hand-off and no fix round:",
            &lines,
        )
    }
}
