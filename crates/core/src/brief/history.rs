//! The parts of a brief that grow with time, and how they are shortened.

use super::Length;
use crate::actor::Actor;
use crate::attempt::{Attempt, AttemptState};
use crate::id::TaskId;
use crate::stage::Stage;
use crate::task::{Task, TaskState};
use crate::text::{clip, headline};
use crate::thread::{Message, MessageKind};

/// How much of one message is shown.
const ENTRY_BYTES: usize = 16 << 10;
const THREAD_BYTES: usize = 96 << 10;
const TASKS_BYTES: usize = 64 << 10;
const ATTEMPTS_BYTES: usize = 2 << 10;
const THE_REST: &str = "`fleet agent context --full` has the rest.";

pub(super) fn name(task: &Task) -> String {
    task.spec.name.as_ref().map_or_else(|| task.id.to_string(), |name| format!("{name} ({})", task.id))
}

pub(super) fn tasks(tasks: &[Task], length: Length) -> Option<String> {
    let entries = tasks.iter().map(|task| {
        let outcome = match &task.state {
            TaskState::Done { commit: Some(commit) } => format!("done, and landed as {commit:.8}"),
            state => state.status().to_string(),
        };
        let failure = if let TaskState::Failed { reason } = &task.state { Some(reason) } else { None };
        let parts = [
            ("Goal", Some(&task.spec.title)),
            ("Summary", task.summary.as_ref()),
            ("Metadata", task.metadata.as_ref()),
            ("Failure", failure),
        ];
        let parts =
            parts.into_iter().filter_map(|(what, text)| Some(format!("\n\n{what}:\n{}", quote(text?))));
        Entry { text: format!("## {}: {outcome}{}", name(task), parts.collect::<String>()), is_vital: true }
    });
    fit(entries.collect(), "\n\n", TASKS_BYTES, length)
}

/// Those that came before the latest result or the running attempt, so that a brief reads the same afterwards.
pub(super) fn attempts(task: &Task, attempts: &[Attempt], length: Length) -> Option<String> {
    let is_settled = matches!(
        task.state,
        TaskState::Running { .. }
            | TaskState::OnTrial { .. }
            | TaskState::Queued { .. }
            | TaskState::Checking { .. }
            | TaskState::Review { .. }
            | TaskState::Proposed { .. }
            | TaskState::Landing
            | TaskState::Done { .. }
    );
    let latest =
        task.session.filter(|_| is_settled && task.stage != Stage::Split).map(|session| session.attempt);
    let entries = attempts.iter().take_while(|attempt| Some(attempt.id) != latest).filter_map(|attempt| {
        let (AttemptState::Ended { outcome, detail, .. } | AttemptState::Superseded { outcome, detail }) =
            &attempt.state
        else {
            return None;
        };
        let Attempt { number, purpose, worker, .. } = attempt;
        let detail = Some(headline(detail)).filter(|it| !it.is_empty()).map(|it| format!(": {it:?}"));
        let text = format!("- #{number}, {purpose} on {worker}, {outcome}{}", detail.unwrap_or_default());
        Some(Entry { text, is_vital: true })
    });

    let listed = fit(entries.collect(), "\n", ATTEMPTS_BYTES, length)?;
    let feedback = task.feedback.iter().map(|feedback| format!("\n\nSee to this:\n{}", quote(feedback)));
    Some(listed + &feedback.collect::<String>())
}

/// `own` is the task whose agent reads it.
pub(super) fn thread(own: Option<TaskId>, thread: &[Message], length: Length) -> Option<String> {
    let entries = thread.iter().map(|message| {
        let author = match &message.by {
            Actor::Agent { .. } if matches!(message.kind, MessageKind::Finding | MessageKind::Remark) => {
                "a reviewer".into()
            }
            Actor::Agent { task, .. } if Some(*task) == own => "you".into(),
            other => other.in_words(),
        };
        let text = match length {
            Length::Bounded if message.text.len() > ENTRY_BYTES => {
                format!("{}\n\n(Shortened. {THE_REST})", quote(&clip(&message.text, ENTRY_BYTES)))
            }
            _ => quote(&message.text),
        };
        Entry {
            text: format!(
                "## {} from {author}, {}\n\n{text}",
                message.kind,
                message.time.strftime("%F %R UTC")
            ),
            is_vital: !message.is_aside(),
        }
    });
    fit(entries.collect(), "\n\n", THREAD_BYTES, length)
}

struct Entry {
    text: String,
    /// It gets its place before any that isn't.
    is_vital: bool,
}

/// As many of the latest entries as fit in `bytes`, in their own order.
fn fit(entries: Vec<Entry>, separator: &str, bytes: usize, length: Length) -> Option<String> {
    let mut claims: Vec<_> = entries.iter().enumerate().rev().collect();
    claims.sort_by_key(|(_, entry)| !entry.is_vital);

    let mut used = 0;
    claims.retain(|(_, entry)| {
        let has_room = used < bytes || length == Length::Full;
        used += entry.text.len();
        has_room
    });
    claims.sort_by_key(|(place, _)| *place);

    let left_out = entries.len() - claims.len();
    let note = (left_out > 0).then(|| format!("({left_out} of {} are left out. {THE_REST})", entries.len()));
    let parts: Vec<_> =
        note.iter().chain(claims.iter().map(|(_, entry)| &entry.text)).map(String::as_str).collect();
    (!parts.is_empty()).then(|| parts.join(separator))
}

pub fn quote(text: &str) -> String {
    let lines = text.trim_end().lines().flat_map(|line| line.split(['\r', '\u{85}', '\u{2028}', '\u{2029}']));
    lines.map(|line| format!("> {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}
