//! What a task's sessions write, which the script appends as it comes.

use axum::extract::{Path, State};
use maud::html;

use super::frame::Life;
use super::{Page, forms, task};
use crate::Board;

pub(crate) async fn page(State(board): State<Board>, Path(task): Path<String>) -> Page {
    let detail = board.show(task).await?;
    let task = detail.task.clone().unwrap_or_default();
    let content = html! {
        div #session .stack {
            @if task.needs_person { (task::standing(&detail, &task)) }
            pre #transcript tabindex="0" aria-label="Transcript" data-source={ "/live/" (task.id) } {}
            @if !task.needs_person { (forms::message(&task)) }
            p.quiet {
                "This is the end of the latest log. " code { "fleet logs " (task.id) } " has all of them."
            }
        }
    };
    Ok(task::around(&detail, "/transcript", Life::Live, content))
}
