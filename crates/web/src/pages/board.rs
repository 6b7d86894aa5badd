//! What needs a person, and the columns.

use std::cmp::Reverse;
use std::collections::HashMap;

use axum::extract::State;
use fleet_proto::TaskState::{
    self, Blocked, Cancelled, Checking, Done, Failed, Landing, Ready, Review, Running, Todo,
};
use fleet_proto::concern::Subject;
use fleet_proto::{Concern, FleetStatus, Session, TaskSummary, Tone, from_timestamp};
use maud::{Html, html};

use super::frame::{self, Life};
use super::parts::{badge, gist, link, pulse, time};
use super::{Page, forms};
use crate::Board;

const CARDS_SHOWN: usize = 20;
const CONCERNS_SHOWN: usize = 6;
const COLUMNS: [(&str, &[TaskState]); 5] = [
    ("Waiting", &[Ready, Todo]),
    ("Running", &[Running]),
    ("Checking", &[Landing, Checking]),
    ("With you", &[Blocked, Review]),
    ("Ended", &[Done, Failed, Cancelled]),
];

/// By task, each with its machine.
type Sessions<'a> = HashMap<&'a str, (&'a str, &'a Session)>;

pub(crate) async fn page(State(board): State<Board>) -> Page {
    let view = board.view(CARDS_SHOWN as u32).await?;
    let status = view.status.unwrap_or_default();
    let sessions =
        status.sessions().map(|(machine, session)| (session.task.as_str(), (machine, session))).collect();
    let needs = status.attention.len() + view.more_concerns as usize;

    let content = html! {
        h1.unseen { "Board" }
        @if status.paused {
            div #paused .banner { "The fleet is paused, so no session starts." (forms::hold(None, true, "")) }
        }
        @if needs > 0 { (attention(&status.attention, needs)) }
        @if view.tasks.is_empty() {
            div #welcome .empty {
                h2 { "No tasks yet" }
                p { "Give the fleet a goal, and watch it cross the board." }
                a.button.primary href="/new" { "New task" }
            }
        } @else {
            div #columns .columns {
                @for (name, states) in COLUMNS { (column(name, states, &view.tasks, &status, &sessions)) }
            }
        }
    };
    let title = if needs > 0 { format!("({needs}) Board") } else { "Board".into() };
    Ok(frame::page(&title, "/", Life::Live, content))
}

fn attention(concerns: &[Concern], count: usize) -> Html {
    html! {
        section #attention {
            h2 { "Needs you" span.count { (count) } }
            div.needs { @for it in concerns.iter().take(CONCERNS_SHOWN) { (concern(it)) } }
            @if count > CONCERNS_SHOWN {
                a.more href="/tasks?needs=true" { "All " (count) }
            }
        }
    }
}

/// An approval is given on the task's own page, where its plan or its change is in view.
pub(super) fn concern(Concern { subject, reason }: &Concern) -> Html {
    html! {
        @match subject {
            Some(Subject::Task(task)) => {
                article.need.(Tone::of(task.state()).to_string()) id={ "need-" (task.id) } {
                    header {
                        a.stop href=(link(task)) { (task.label()) } (badge(task.state())) (time(task.since))
                    }
                    @if task.state() == Review && task.name.is_some() {
                        p { (task.title) br; span.reason { (reason) } }
                    } @else {
                        p { (reason) }
                    }
                    @match task.state() {
                        Blocked => (forms::decision(task)),
                        Review => a.button.primary href=(link(task)) { "Review it" },
                        _ => {}
                    }
                }
            }
            Some(Subject::Worker(name) | Subject::Device(name)) => {
                article.need.bad { header { a.stop href="/machines" { (name) } } p { (reason) } }
            }
            None => article.need.bad { header { strong { "The fleet" } } p { (reason) } }
        }
    }
}

fn column(
    name: &str,
    states: &[TaskState],
    tasks: &[TaskSummary],
    status: &FleetStatus,
    sessions: &Sessions,
) -> Html {
    let mut shown: Vec<_> =
        states.iter().flat_map(|state| tasks.iter().filter(|task| task.state() == *state)).collect();
    if states.contains(&Done) {
        shown.sort_by_key(|task| Reverse(from_timestamp(task.since)));
    }
    shown.truncate(CARDS_SHOWN);
    let count: u64 = states.iter().map(|state| status.count(*state)).sum();

    html! {
        section.column.vacant[count == 0] id=(name.to_lowercase().replace(' ', "-")) {
            h2 { (name) span.count { (count) } }
            @for task in &shown { (card(task, sessions.get(task.id.as_str()).copied())) }
            @if count > shown.len() as u64 {
                @for state in states.iter().filter(|state| status.count(**state) > 0) {
                    a.more href={ "/tasks?state=" (state.to_string()) } {
                        "All " (status.count(*state)) " " (state.to_string())
                    }
                }
            }
        }
    }
}

fn card(task: &TaskSummary, session: Option<(&str, &Session)>) -> Html {
    html! {
        a.card.stop id=(task.id) href=(link(task)) {
            strong { (task.label()) }
            @if task.name.is_some() { span.goal { (task.title) } }
            @if let Some((machine, session)) = session.filter(|(_, it)| it.state.is_some()) {
                (pulse(machine, session))
            } @else {
                span.reason { (gist(task)) }
                span.foot { (badge(task.state())) span { (task.role()) } (time(task.since)) }
            }
        }
    }
}
