//! A task's change. The page stays as it was made, so that what is approved on it is what was read.

use axum::extract::{Path, State};
use fleet_core::limits;
use fleet_link::transfer;
use fleet_proto::{DiffRequest, PatchLine, TaskState};
use maud::{Html, html};

use super::frame::Life;
use super::parts::link;
use super::{Page, task};
use crate::Board;

pub(crate) async fn page(State(board): State<Board>, Path(task): Path<String>) -> Page {
    let detail = board.show(task).await?;
    let task = detail.task.clone().unwrap_or_default();
    let (patch, is_whole) = transfer::patch(
        &board.client,
        DiffRequest { task: task.id.clone(), stat: false },
        limits::PATCH_SHOWN,
    )
    .await?;

    let lines: Vec<_> = PatchLine::all(&patch).collect();
    let content = html! {
        div.stack {
            @if lines.is_empty() { p.empty { "The hub has no change of this task." } }
            @if !is_whole { p.banner { "The change is too long for this page, which has only its start." } }
            @for lines in lines.chunk_by(|_, (next, _)| *next != PatchLine::File) { (file(lines)) }
            @if !lines.is_empty() {
                a.more href={ (link(&task)) "/patch" } download { "Download the whole patch" }
            }
            @if task.state() == TaskState::Review { (task::standing(&detail, &task)) }
        }
    };
    Ok(task::around(&detail, "/diff", Life::Still, content))
}

fn file(lines: &[(PatchLine, String)]) -> Html {
    let count = |wanted| lines.iter().filter(|(kind, _)| *kind == wanted).count();
    let is_telling = |(kind, line): &&(PatchLine, String)| {
        *kind != PatchLine::Header || !["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start))
    };
    html! {
        details.file open {
            summary.stop {
                code { (name(&lines[0].1)) }
                span.added { "+" (count(PatchLine::Added)) }
                span.removed { "−" (count(PatchLine::Removed)) }
            }
            pre tabindex="0" {
                code {
                    @for (kind, line) in lines[1..].iter().filter(is_telling) {
                        span class=(kind.to_string()) { (line) "\n" }
                    }
                }
            }
        }
    }
}

/// From `diff --git a/NAME b/NAME`. A file that is renamed, or that git has quoted, keeps both.
fn name(header: &str) -> &str {
    let both = header.trim_start_matches("diff --git ");
    let halves = both
        .split_at_checked(both.len() / 2)
        .map(|(old, new)| (old.strip_prefix("a/"), new.strip_prefix(" b/")));
    halves.and_then(|(old, new)| old.filter(|_| old == new)).unwrap_or(both)
}
