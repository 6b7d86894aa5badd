//! What an agent is told.
//!
//! A brief depends only on the records that it is made from, so the same records always give the same text.
//! Whatever another agent wrote stands in it as a quotation, where it can't pass for a heading or a person.

mod history;
mod knowledge;
mod plan;
mod review;

use std::fmt::Display;

pub use self::history::quote;
pub use self::knowledge::{Knowledge, shared_rules};
pub use self::plan::{Exchange, Landscape};
pub use self::review::Diff;
use crate::attempt::Attempt;
use crate::delivery::Launch;
use crate::lens::Lens;
use crate::name::Name;
use crate::path::RepoPath;
use crate::skill::Offer;
use crate::stage::{Kind, Stage};
use crate::task::Task;
use crate::thread::Message;

/// Sent once to an agent that ends its turn without saying that it is done.
pub const REMINDER: &str = "You ended your turn without calling the `done` tool, or another that your brief says to finish with. \
    If you have finished, call it now. If you need a person's answer, call `block`. Otherwise carry on.";

/// Sent to an agent whose session is to be replaced by a fresh one.
pub const HAND_OFF: &str = "This session must end now, and a fresh one will carry on from your files. Call the `handoff` tool \
    with a note for it: what is done, what is left, what you tried that failed, and what to look at first. Then end your turn.";
/// Starts the note that Fleet makes for an agent that handed off without one.
pub const NO_NOTE: &str = "It wrote none. These were its last events:";

const HOW_TO_FINISH: &str = include_str!("brief/finish.md");

/// All that a brief is made from.
#[derive(Debug)]
pub struct Dossier {
    pub task: Task,
    pub goal: String,
    pub persona: Option<String>,
    pub purpose: Option<String>,
    pub checks: Vec<String>,
    /// With the repository's shared paths. Empty if the task may change anything.
    pub turf: Vec<RepoPath>,
    pub secrets: Vec<Name>,
    pub creator: Option<Task>,
    pub parents: Vec<Task>,
    pub subtasks: Vec<Task>,
    pub attempts: Vec<Attempt>,
    pub thread: Vec<Message>,
    /// Oldest first.
    pub exchanges: Vec<Exchange>,
    pub diff: Diff,
    pub landscape: Landscape,
    /// Each with what called for it, and its text.
    pub lenses: Vec<(Lens, Option<String>, String)>,
    pub skills: Vec<Offer>,
    pub knowledge: Knowledge,
}

/// A heading, and what stands under it if anything does.
type Section = (String, Option<String>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// Long histories are shortened.
    Bounded,
    Full,
}

impl Dossier {
    /// With nothing in it yet but the task.
    pub fn of(task: Task) -> Self {
        Self {
            task,
            goal: String::new(),
            persona: None,
            purpose: None,
            checks: Vec::new(),
            turf: Vec::new(),
            secrets: Vec::new(),
            creator: None,
            parents: Vec::new(),
            subtasks: Vec::new(),
            attempts: Vec::new(),
            thread: Vec::new(),
            exchanges: Vec::new(),
            diff: Diff::default(),
            landscape: Landscape::default(),
            lenses: Vec::new(),
            skills: Vec::new(),
            knowledge: Knowledge::default(),
        }
    }

    /// The first message of a session: all that the agent needs, with nothing to look up.
    pub fn brief(&self, length: Length) -> String {
        let mut sections = match &self.task.stage {
            Stage::Work | Stage::Gather => self.for_work(length),
            Stage::Review { result, aspect } => self.for_review(result, *aspect, length),
            Stage::Integration => self.for_integration(length),
            Stage::Plan | Stage::Split => self.for_planning(length),
        };
        // How to finish stays last.
        let last = sections.len() - 1;
        sections.splice(last..last, self.knowledge.sections(&self.task));
        let written =
            sections.into_iter().filter_map(|(title, body)| Some(format!("# {title}\n\n{}\n", body?)));
        written.collect::<Vec<_>>().join("\n")
    }

    fn for_work(&self, length: Length) -> Vec<Section> {
        let spec = &self.task.spec;
        let tests = "Write your tests here first, and see them fail. Your check is run with only these changed, and must fail then:";
        vec![
            (self.title(), Some(self.standing())),
            ("Your role".into(), self.role()),
            ("Goal".into(), Some(self.goal())),
            ("What the whole plan is for".into(), self.purpose()),
            ("Your turf".into(), list("A change outside these files and folders is sent back:", &self.turf)),
            ("Read first".into(), self.reading()),
            ("Tasks that came before".into(), history::tasks(&self.parents, length)),
            ("Your subtasks".into(), history::tasks(&self.subtasks, length)),
            ("Earlier attempts".into(), history::attempts(&self.task, &self.attempts, length)),
            ("Where the last session left off".into(), self.handoff()),
            ("Thread".into(), history::thread(Some(self.task.id), &self.thread, length)),
            ("Your workspace".into(), Some(self.workspace())),
            ("Secrets".into(), self.secrets()),
            ("Checks".into(), list("Your work lands only if these pass in a clean clone:", &self.checks)),
            ("Tests first".into(), list(tests, &spec.tests)),
            ("Artifacts".into(), list("Build files that match each of these patterns:", &spec.artifacts)),
            ("Phones".into(), self.phones()),
            ("Skills".into(), self.skills()),
            ("Checklists".into(), self.checklists()),
            ("How to finish".into(), Some(HOW_TO_FINISH.trim_end().into())),
        ]
    }

    fn title(&self) -> String {
        format!("Task {}", history::name(&self.task))
    }

    fn standing(&self) -> String {
        let spec = &self.task.spec;
        let creator = self.creator.as_ref().map(history::name).map(|creator| match spec.kind {
            Kind::Planned { .. } => format!(
                " The planner of {creator} wrote its goal. Do just this task: you can make no subtasks."
            ),
            _ => format!(" The agent of {creator} made it as a subtask, and wrote its goal."),
        });
        format!(
            "You are one of a fleet of agents, and this task is yours.{}{}{}",
            creator.unwrap_or_default(),
            if spec.review.is_some() { " Another agent reviews your change against the goal." } else { "" },
            if spec.gate { " A person approves your result before it counts." } else { "" },
        )
    }

    fn purpose(&self) -> Option<String> {
        let spec_file = match &self.task.spec.kind {
            Kind::Planned { spec_file, .. } => Some(spec_file),
            _ => self.task.lead.spec_file.as_ref(),
        };
        let pointer =
            spec_file.map(|file| format!("Its spec is `{file}`, in your workspace. Read that first."));
        paragraphs([self.purpose.as_ref().map(|purpose| purpose.trim().into()), pointer])
    }

    fn skills(&self) -> Option<String> {
        let describe = |it: &Offer| {
            format!("{}: {}\n  in {}; offered because {}", it.card.name, it.card.description, it.file, it.why)
        };
        list(
            "Read a skill's file when its description fits what you are doing:",
            &self.skills.iter().map(describe).collect::<Vec<_>>(),
        )
    }

    fn checklists(&self) -> Option<String> {
        paragraphs(self.lenses.iter().map(|(lens, why, text)| {
            let why: String = why.iter().map(|why| format!(", since {why}")).collect();
            (!text.trim().is_empty()).then(|| format!("## The {lens} lens{why}\n\n{}", text.trim()))
        }))
    }

    fn goal(&self) -> String {
        if self.creator.is_some() { quote(&self.goal) } else { self.goal.clone() }
    }

    fn role(&self) -> Option<String> {
        let role = self.task.cast().role?;
        let persona = self.persona.iter().filter(|persona| role.script().is_none() && !persona.is_empty());
        Some(format!(
            "You are `{}`.{}",
            role.id.name,
            persona.map(|it| format!("\n\n{it}")).collect::<String>()
        ))
    }

    fn attached(&self) -> Option<String> {
        let files = self.task.spec.attachments.iter().map(|file| format!("$FLEET_ATTACHMENTS/{}", file.name));
        list("These files were attached to the task:", &files.collect::<Vec<_>>())
    }

    fn reading(&self) -> Option<String> {
        let customs = "The repository's AGENTS.md, CLAUDE.md and README, where it has them.";
        paragraphs([
            self.attached(),
            list("These files of the workspace:", &self.task.spec.read),
            self.task.target.as_ref().map(|_| customs.into()),
        ])
    }

    fn handoff(&self) -> Option<String> {
        let note = self.task.handoff.as_ref()?;
        Some(format!(
            "You take over from another session, whose files you have. Its note:\n\n{}",
            quote(note)
        ))
    }

    fn secrets(&self) -> Option<String> {
        list("These are in your environment or your workspace. Never print or commit one:", &self.secrets)
    }

    fn phones(&self) -> Option<String> {
        let spec = &self.task.spec;
        paragraphs([
            list(
                "Your APK goes to these when you are done, or sooner if you call `artifact`:",
                &spec.install_on,
            ),
            (spec.launch == Launch::Check)
                .then(|| "Your work lands only if it starts there without crashing.".into()),
            list(
                "Test on these with `install`, `launch`, `screenshot`, `logcat` and `input`:",
                spec.devices(),
            ),
        ])
    }

    fn workspace(&self) -> String {
        match &self.task.target {
            Some(target) => format!(
                "The current folder is your own clone, with the work of the tasks that came before and of any \
                 earlier attempts. Its path may differ from an earlier attempt's. Every file in it that git \
                 doesn't ignore lands on `{}` as one commit, whether you commit it or not. Don't push.",
                target.branch
            ),
            None => "The current folder is your own. What you leave in it is kept while you wait for a person or a \
                     subtask, and is deleted when you are done.".into(),
        }
    }
}

fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    parts.into_iter().flatten().reduce(|text, part| format!("{text}\n\n{part}"))
}

fn list(lead: &str, items: &[impl Display]) -> Option<String> {
    let lines = items.iter().map(|item| format!("\n    {}", item.to_string().replace('\n', "\n    ")));
    (!items.is_empty()).then(|| format!("{lead}\n{}", lines.collect::<String>()))
}
