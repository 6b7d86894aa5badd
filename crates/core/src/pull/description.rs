//! What Fleet writes on a forge.
//!
//! All that a person or an agent wrote stands in a code block, where it mentions nobody, closes no issue and loads no image.

use std::ops::Range;

use super::{Phase, Pull};
use crate::scrub::Scrubber;
use crate::task::{Status, Task, TaskState};
use crate::text::{clip, headline, safe};
use crate::thread::{Message, MessageKind};

/// The comment on an issue starts with it.
pub const PROGRESS_MARK: &str = "<!-- fleet:progress -->";
const START: &str = "<!-- fleet:start -->";
const END: &str = "<!-- fleet:end -->";

/// With their fences, the four sections stay well within GitHub's 65,536 characters.
const SECTION_BYTES: usize = 12 << 10;
const WIDTH: usize = 100;

/// All that a pull request is described from.
pub struct Story {
    pub issue: Option<u64>,
    pub owner: Task,
    /// A request's or a plan's, or else the owner's goal.
    pub spec: String,
    pub tasks: Vec<Task>,
    pub checks: Vec<String>,
    pub thread: Vec<Message>,
}

impl Story {
    /// A title can't be in a code block, so what would refer to someone or something is broken by an invisible joiner.
    pub fn title(&self, scrubber: &Scrubber) -> String {
        let spec = &self.owner.spec;
        let title = match &self.owner.summary {
            _ if spec.purpose.is_some() => self.spec.trim_start().trim_start_matches('#'),
            Some(summary) if !spec.is_request() && !summary.trim().is_empty() => summary,
            _ if spec.runs_goal() => &self.owner.label(),
            _ => &spec.title,
        };
        let refers = |piece: &str| piece.ends_with(['@', '#', '!']) || piece.to_lowercase().ends_with("gh-");
        let title = headline(&safe(&scrubber.text(title))).replace("://", ":\u{2060}//");
        let pieces = title.split_inclusive(['@', '#', '!', '-']);
        pieces.flat_map(|piece| [piece, if refers(piece) { "\u{2060}" } else { "" }]).collect()
    }

    pub fn description(&self, scrubber: &Scrubber) -> String {
        let sections = [
            ("Spec", if self.is_script() { scrubber.code(&self.spec) } else { self.spec.clone() }, ""),
            ("Summary", self.summary(), "No task has landed yet."),
            ("Checks", scrubber.code(&self.checks.join("\n")), "Fleet ran no check."),
            ("Review", self.review(), "No agent has reviewed it."),
        ];
        let section = |(heading, text, otherwise): (&str, String, &str)| match text.trim() {
            "" => format!("## {heading}\n\n{otherwise}\n\n"),
            text => format!("## {heading}\n\n{}\n\n", fenced(&scrubber.text(text))),
        };
        let closes: String = self.issue.iter().map(|issue| format!("Closes #{issue}\n\n")).collect();
        let sections = sections.map(section).concat();
        format!("{START}\n{closes}{sections}Made by Fleet, as `{}`.\n{END}", self.owner.id)
    }

    fn is_script(&self) -> bool {
        self.owner.spec.runs_goal() && self.owner.spec.purpose.is_none()
    }

    fn summary(&self) -> String {
        let told = |task: &Task| {
            let commit = match task.state {
                TaskState::Done { commit: Some(commit) } => format!("{commit:.8}"),
                TaskState::Done { .. } => "no change".into(),
                _ => task.status().to_string(),
            };
            format!(
                "{} ({commit}): {}",
                task.label(),
                task.summary.as_deref().unwrap_or("It gave no summary.").trim()
            )
        };
        self.tasks.iter().filter(|task| !task.lands_spec()).map(told).collect::<Vec<_>>().join("\n\n")
    }

    fn review(&self) -> String {
        let told = |message: &Message| {
            let lead = match message.kind {
                MessageKind::Finding => "found, and sent back",
                MessageKind::Remark => "passed, and remarked",
                MessageKind::Allowance => "overruled by a person",
                _ => return None,
            };
            let task = self.tasks.iter().find(|task| task.id == message.task);
            Some(format!("{}, {lead}: {}", task.map_or("the whole".into(), Task::label), message.text.trim()))
        };
        let reviewed =
            self.tasks.iter().filter(|task| task.spec.review.is_some() && task.status() == Status::Done);
        let reviewed: Vec<_> = reviewed.map(Task::label).collect();
        let lead = (!reviewed.is_empty()).then(|| format!("An agent reviewed {}.", reviewed.join(", ")));
        let mut parts: Vec<_> = lead.into_iter().chain(self.thread.iter().filter_map(told)).collect();
        parts.dedup();
        parts.join("\n\n")
    }
}

/// Runs of backticks are broken up, so none ends the block.
fn fenced(text: &str) -> String {
    let text = safe(&clip(text, SECTION_BYTES)).replace("``", "`\u{2060}`\u{2060}");
    format!("```text\n{}\n```", clip(&textwrap::fill(&text, WIDTH), SECTION_BYTES))
}

/// The text with Fleet's part of it replaced, if that differs. One from which a person has taken the marks is theirs.
pub fn revise(text: &str, description: &str) -> Option<String> {
    let own: Range<usize> = text.find(START)?..text.rfind(END)? + END.len();
    let is_same = text.get(own.clone())?.lines().eq(description.lines());
    (!is_same).then(|| [&text[..own.start], description, &text[own.end..]].concat())
}

/// The comment on the issue that asked for it. It has only Fleet's own words.
pub fn progress(pull: &Pull, request: &Task, waits_for_person: bool) -> String {
    let id = request.id;
    let link = pull.page.as_ref().map_or_default(|page| format!("#{}", page.number));
    let news = match (&pull.phase, request.status()) {
        (Phase::Merged { .. }, _) => format!("{link} is merged."),
        (Phase::Closed, _) => format!("{link} was closed without a merge."),
        (Phase::Ready, _) => format!("{link} is ready for review."),
        (Phase::Stuck { .. }, _) => format!("{link} needs a person. `fleet show {id}` says why."),
        (_, Status::Cancelled) => "The request was cancelled.".into(),
        (_, Status::Failed) => format!("The request has failed. `fleet why {id}` says why."),
        _ if waits_for_person => "The work waits for a person. `fleet status` says why.".into(),
        (_, Status::Done) if request.lead.spec_file.is_none() => {
            format!("It needed no change. `fleet show {id}` has the answer.")
        }
        (Phase::Checking { .. } | Phase::Passed, _) => format!("{link} waits for its checks."),
        _ if pull.page.is_some() => format!("Work goes on in {link}."),
        _ if request.lead.spec_file.is_some() => "It is planned, and work has begun.".into(),
        _ => "It is being planned.".into(),
    };
    format!("{PROGRESS_MARK}\nFleet has taken this up as `{id}`. {news}")
}
