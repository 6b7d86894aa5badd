//! Tasks and notices as messages.

use fleet_core::text::{clip, headline, size};
use fleet_link::client::Client;
use fleet_link::transfer;
use fleet_proto::notice::Kind;
use fleet_proto::{
    Artifact, DiffRequest, Notice, ProposedTask, TaskDetail, TaskRequest, TaskState, TaskSummary,
};
use tonic::Status;

use super::bot::{LARGEST_FILE, LONGEST_TEXT};
use super::{Letter, Topic};
use crate::wording::{defuse, is_told_whole, lead, split, tell, waits_for_person};

/// Up to this many notices are each told in full. Of more, only those that are for the person to act on or read.
const SMALL_BURST: usize = 3;
const CARDS_PER_BURST: usize = 10;
/// About five messages.
const CARD_BYTES: usize = 18_000;
const GOAL_BYTES: usize = 500;
const STAT_BYTES: usize = 2000;
const FILES_SENT: usize = 3;
const FILES_LISTED: usize = 10;

impl Letter {
    pub(super) fn plain(text: &str) -> Vec<Self> {
        Self::texts(text, false, None, false)
    }

    /// One that a reply can steer the task by.
    pub(super) fn about(task: &TaskSummary, text: &str) -> Vec<Self> {
        Self::texts(text, false, Some(Topic::of(task)), false)
    }

    fn texts(text: &str, has_heading: bool, topic: Option<Topic>, asks: bool) -> Vec<Self> {
        let text = defuse(text);
        let pieces: Vec<_> = split(&text, LONGEST_TEXT, char::len_utf16).collect();
        let letter = |(place, piece): (usize, &&str)| Self::Text {
            text: piece.to_string(),
            has_heading: has_heading && place == 0,
            topic: topic.clone(),
            asks: asks && place + 1 == pieces.len(),
        };
        pieces.iter().enumerate().map(letter).collect()
    }
}

pub(super) async fn for_burst(client: &Client, notices: Vec<Notice>) -> Vec<Letter> {
    let (is_small, mut room) = (notices.len() <= SMALL_BURST, CARDS_PER_BURST);
    let (alone, grouped): (Vec<_>, Vec<_>) = notices.into_iter().partition(|notice| {
        let is_answer = notice.task.as_ref().is_some_and(|task| task.is_request) || is_told_whole(notice);
        let stands_alone = (is_small || is_answer || waits_for_person(notice)) && room > 0;
        room -= usize::from(stands_alone);
        stands_alone
    });

    let mut letters = Letter::texts(&tell(&grouped), true, None, false);
    for notice in alone {
        let task = notice
            .task
            .as_ref()
            .filter(|_| !matches!(notice.kind(), Kind::Installed | Kind::Trouble | Kind::Pull));
        let card = if let Some(task) = task { for_task(client, task.id.clone()).await.ok() } else { None };
        let topic = notice.task.as_ref().map(Topic::of);
        letters.extend(card.unwrap_or_else(|| Letter::texts(&tell(&[notice]), true, topic, false)));
    }
    letters
}

/// The task as it stands, with all that it takes to answer or approve it.
pub(super) async fn for_task(client: &Client, task: String) -> Result<Vec<Letter>, Status> {
    let detail = client.fleet().show(TaskRequest { task }).await?.into_inner();
    let (task, files) = (detail.task.clone().unwrap_or_default(), detail.artifacts());
    let is_result = task.state() == TaskState::Review && detail.plan.is_empty();
    let stat = if is_result { stat(client, &task).await.unwrap_or_default() } else { String::new() };

    // A file may hold a secret that its task was given.
    let may_send = |file: &&Artifact| {
        task.state() == TaskState::Done && !detail.had_secrets && (1..=LARGEST_FILE).contains(&file.size)
    };
    let sent: Vec<_> = files.iter().filter(may_send).take(FILES_SENT).cloned().collect();
    let pointers = files.iter().take(FILES_LISTED).map(|file| {
        let name = shlex::try_quote(&file.name).unwrap_or_default();
        format!("📎 {}, {}: fleet artifact get {} {name}\n", file.file_name(), size(file.size), task.id)
    });

    let parts = [
        heading(&task),
        clip(&story(&detail, &task), CARD_BYTES).into(),
        stat,
        pointers.collect(),
        footer(&task),
    ];
    let mut letters = Letter::texts(&paragraphs(parts), true, Some(Topic::of(&task)), true);
    letters.extend(sent.into_iter().map(|Artifact { name, sha256, size, .. }| Letter::File {
        name,
        sha256,
        size,
    }));
    Ok(letters)
}

fn heading(task: &TaskSummary) -> String {
    let kind = match task.state() {
        TaskState::Done => Kind::Done,
        TaskState::Failed => Kind::Failed,
        TaskState::Blocked => Kind::Blocked,
        TaskState::Review => Kind::Review,
        state => return format!("{}: {state}", headline(task.label())),
    };
    format!("{}: {}", lead(kind), headline(task.label()))
}

fn story(detail: &TaskDetail, task: &TaskSummary) -> String {
    let (specs, planned): (Vec<_>, Vec<_>) = detail.plan.iter().partition(|it| it.is_spec);
    match task.state() {
        TaskState::Done if task.is_request => paragraphs([detail.summary(), detail.report()]),
        TaskState::Done => paragraphs([detail.summary(), &task.reason]),
        TaskState::Review if planned.is_empty() => paragraphs([detail.summary(), &task.reason]),
        // What its tasks would be given matters more than the spec, should the end be cut.
        TaskState::Review => {
            let specs = specs.iter().map(|spec| spec.goal.clone());
            paragraphs(
                [task.reason.clone()].into_iter().chain(planned.into_iter().map(proposed)).chain(specs),
            )
        }
        _ => task.reason.clone(),
    }
}

fn proposed(it: &ProposedTask) -> String {
    let task = it.task.clone().unwrap_or_default();
    let terms: String = it.settings().iter().map(|(what, value)| format!("\n  {what}: {value}")).collect();
    format!(
        "• {} ({}): {}{terms}",
        task.name(),
        task.role.as_ref().unwrap_or(&it.engine),
        clip(it.goal.trim(), GOAL_BYTES)
    )
}

async fn stat(client: &Client, task: &TaskSummary) -> Option<String> {
    let request = DiffRequest { task: task.id.clone(), stat: true };
    let (stat, is_whole) = transfer::patch(client, request, STAT_BYTES).await.ok()?;
    Some(if is_whole { stat } else { stat + "…" })
}

fn footer(task: &TaskSummary) -> String {
    let advice = match task.state() {
        TaskState::Blocked => "Reply to answer.",
        TaskState::Review => "To say why you reject it, reply first.",
        TaskState::Failed => "Reply to retry it with your words.",
        TaskState::Done | TaskState::Cancelled => "Reply to follow it up.",
        _ => "Reply to steer it.",
    };
    format!("{} · {advice}", task.id)
}

fn paragraphs(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let parts = parts.into_iter().map(|part| part.as_ref().trim().to_owned());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
