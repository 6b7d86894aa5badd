//! All the tasks of one state, or all that needs a person, and the way to a task by its name.

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use fleet_proto::{ListRequest, TaskState};
use futures_util::{StreamExt, TryStreamExt, stream};
use maud::html;
use serde::Deserialize;

use super::frame::{self, Life};
use super::{Page, board, parts};
use crate::Board;
use crate::problem::Problem;

const PAGE: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Choice {
    find: Option<String>,
    state: Option<String>,
    needs: bool,
    /// How many to pass over.
    from: usize,
}

pub(crate) async fn page(
    State(board): State<Board>,
    Query(choice): Query<Choice>,
) -> Result<Response, Problem> {
    Ok(match choice {
        Choice { find: Some(typed), .. } => {
            let task = board.show(typed.trim().into()).await?.task.unwrap_or_default();
            Redirect::to(&parts::link(&task)).into_response()
        }
        Choice { state: Some(state), from, .. } => {
            of_state(&board, state.parse().map_err(|_| Problem::no_page())?, from).await.into_response()
        }
        Choice { needs: true, .. } => needs(&board).await.into_response(),
        _ => Redirect::to("/").into_response(),
    })
}

async fn of_state(board: &Board, state: TaskState, from: usize) -> Page {
    let pages =
        board.client.fleet().list(ListRequest { all: true, state: Some(state.into()) }).await?.into_inner();
    let tasks = pages.map_ok(|page| stream::iter(page.tasks).map(Ok::<_, tonic::Status>)).try_flatten();
    let tasks: Vec<_> = tasks.skip(from).take(PAGE + 1).try_collect().await?;

    let (title, link) = (format!("Tasks: {state}"), |from| format!("/tasks?state={state}&from={from}"));
    let content = html! {
        div.heading { h1 { (title) } span.quiet { "Oldest first" } }
        @if tasks.is_empty() {
            p.empty { "There are none." }
        } @else {
            div.panel { (parts::rows(tasks.iter().take(PAGE))) }
        }
        div.buttons {
            @if from > 0 { a.button href=(link(from.saturating_sub(PAGE))) { "Earlier" } }
            @if tasks.len() > PAGE { a.button href=(link(from + PAGE)) { "Later" } }
        }
    };
    // A late page costs as much as all before it, so only the first follows every change.
    Ok(frame::page(&title, "/", if from == 0 { Life::Live } else { Life::Still }, content))
}

async fn needs(board: &Board) -> Page {
    let view = board.view(PAGE as u32).await?;
    let concerns = view.status.unwrap_or_default().attention;
    let content = html! {
        div.heading { h1 { "Needs you" } }
        @if concerns.is_empty() { p.empty { "Nothing does." } }
        div #needs .needs { @for concern in &concerns { (board::concern(concern)) } }
        @if view.more_concerns > 0 {
            p.quiet { "And " (view.more_concerns) " more, which move up as you see to these." }
        }
    };
    Ok(frame::page("Needs you", "/", Life::Live, content))
}
