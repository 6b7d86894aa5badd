//! How a request went, made from its records with no model.

use crate::stage::Stage;
use crate::task::{Status, Task, TaskState};
use crate::text::headline;
use crate::thread::{Message, MessageKind};

const MOST_LINES: usize = 12;

/// `tasks` are those that were planned for it, and `thread` is all that was said of it and of them.
pub fn report(request: &Task, tasks: &[Task], thread: &[Message]) -> Option<String> {
    request.lead.spec_file.as_ref()?;
    // A rejected plan's tasks still wait for the request.
    let tasks: Vec<_> =
        tasks.iter().filter(|task| !task.creator().is_some_and(|it| task.after.contains(&it))).collect();
    let label = |message: &Message| {
        tasks.iter().find(|it| it.id == message.task).map_or("the whole".into(), |it| it.label())
    };
    let said = |kind| {
        thread
            .iter()
            .filter(move |it| it.kind == kind)
            .map(|it| format!("{}: {}", label(it), headline(&it.text)))
    };

    let landed = tasks.iter().filter_map(|task| match task.state {
        TaskState::Done { commit: Some(commit) } => Some(format!(
            "{commit:.8} {}: {}",
            task.label(),
            headline(task.summary.as_ref().unwrap_or(&task.spec.title))
        )),
        _ => None,
    });
    let unfinished = tasks.iter().filter_map(|task| match task.status() {
        Status::Done if task.state == (TaskState::Done { commit: None }) && task.stage != Stage::Gather => {
            Some(format!("{} changed nothing", task.label()))
        }
        Status::Done => None,
        status => Some(format!("{} is not done: {status}", task.label())),
    });
    let allowed = said(MessageKind::Allowance).map(|line| format!("a person overruled a finding on {line}"));

    let sections = [
        section("Landed", landed, "nothing"),
        section("Review found, and sent back", said(MessageKind::Finding), "nothing"),
        section("Review remarked", said(MessageKind::Remark), "nothing"),
        format!("Cost\n  {}\n", request.used),
        section("Needs attention", unfinished.chain(allowed), "nothing"),
    ];
    Some(sections.concat())
}

fn section(heading: &str, lines: impl Iterator<Item = String>, otherwise: &str) -> String {
    let mut lines: Vec<_> = lines.collect();
    lines.dedup();
    if lines.len() > MOST_LINES {
        let more = lines.drain(MOST_LINES..).count();
        lines.push(format!("and {more} more"));
    }
    format!("{heading}\n  {}\n", if lines.is_empty() { otherwise.into() } else { lines.join("\n  ") })
}
