//! Which tasks come after which.

mod layout;

use axum::extract::{Path, State};
use fleet_proto::{GraphRequest, TaskSummary, Tone, parents_among};
use maud::{Html, html};

use self::layout::{Drawing, Spot, Stop};
use super::frame::{self, Life};
use super::parts::link;
use super::{Page, task};
use crate::Board;

const TASKS_DRAWN: usize = 150;
const BOX: (usize, usize) = (184, 52);
const GAP: (usize, usize) = (48, 14);
const MARGIN: usize = 4;
const LETTERS: usize = 21;

pub(crate) async fn page(State(board): State<Board>) -> Page {
    let content = html! {
        div.heading { h1 { "Graph" } span.quiet { "A task starts when those to its left are done" } }
        (graphs(&board, Vec::new(), None).await?)
    };
    Ok(frame::page("Graph", "/graph", Life::Live, content))
}

pub(crate) async fn of_task(State(board): State<Board>, Path(task): Path<String>) -> Page {
    let detail = board.show(task).await?;
    let id = detail.task.as_ref().map_or_default(|task| task.id.clone());
    let content = graphs(&board, vec![id.clone()], Some(&id)).await?;
    Ok(task::around(&detail, "/graph", Life::Live, content))
}

async fn graphs(board: &Board, tasks: Vec<String>, own: Option<&str>) -> Page {
    let request = GraphRequest { tasks, most: Some(TASKS_DRAWN as u32) };
    let tasks = board.client.fleet().graph(request).await?.into_inner().tasks;
    let drawings = layout::arrange(&parents_among(&tasks.iter().collect::<Vec<_>>()));
    Ok(html! {
        div #graphs .stack {
            @if drawings.is_empty() {
                p.empty {
                    @if own.is_some() {
                        "It comes after no task, and none after it."
                    } @else {
                        "No unfinished task comes after another."
                    }
                }
            }
            @for drawing in drawings.iter().rev() {
                div.panel.graph tabindex="0" { (draw(drawing, &tasks, own)) }
            }
            @if tasks.len() == TASKS_DRAWN {
                p.quiet { "Only " (TASKS_DRAWN) " tasks are drawn. " code { "fleet graph" } " has all." }
            }
        }
    })
}

fn draw(drawing: &Drawing, tasks: &[TaskSummary], own: Option<&str>) -> Html {
    let corner =
        |spot: Spot| (MARGIN + spot.column * (BOX.0 + GAP.0), MARGIN + spot.half_rows * (BOX.1 + GAP.1) / 2);
    let corners = || drawing.spots.values().map(|spot| corner(*spot));
    let width = corners().map(|(x, _)| x + BOX.0 + MARGIN).max().unwrap_or_default();
    let height = corners().map(|(_, y)| y + BOX.1 + MARGIN).max().unwrap_or_default();
    let curve = |(from, to): &(Stop, Stop)| {
        let [(x, y), (to_x, to_y)] = [from, to].map(|stop| corner(drawing.spots[stop]));
        let (y, to_y, bend) = (y + BOX.1 / 2, to_y + BOX.1 / 2, to_x - GAP.0 / 2);
        format!("M{x} {y}h{}C{bend} {y} {bend} {to_y} {to_x} {to_y}", BOX.0)
    };

    html! {
        svg width=(width) height=(height) {
            @for edge in &drawing.edges { path d=(curve(edge)) {} }
            @for (stop, spot) in &drawing.spots {
                @if let Stop::Task(place) = stop { (node(&tasks[*place], corner(*spot), own)) }
            }
        }
    }
}

fn node(task: &TaskSummary, (x, y): (usize, usize), own: Option<&str>) -> Html {
    let mut letters = task.label().chars();
    let label = letters.by_ref().take(LETTERS).collect::<String>() + letters.next().map_or("", |_| "…");
    html! {
        a.stop.(Tone::of(task.state()).to_string()).own[own == Some(&task.id)] id=(task.id) href=(link(task)) {
            title { (task.label()) ": " (task.reason) }
            svg x=(x) y=(y) width=(BOX.0) height=(BOX.1) {
                rect x="1" y="1" width=(BOX.0 - 2) height=(BOX.1 - 2) rx="9" {}
                text x="13" y="22" { (label) }
                circle cx="16" cy="36" r="3" {}
                text.state x="25" y="40" { (task.state().to_string()) }
            }
        }
    }
}
