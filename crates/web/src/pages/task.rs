//! One task: what it asks of a person, its plan, its thread and its files.

use axum::extract::{Path, State};
use fleet_core::text::{clip, safe, size};
use fleet_proto::{
    Artifact, Attempt, Delivery, Message, ProposedTask, TaskDetail, TaskState, TaskSummary, Tone,
};
use maud::{Html, html};

use super::frame::{self, Life};
use super::parts::{badge, facts, link, panel, rows, time, words};
use super::{Page, forms};
use crate::{Board, files};

const MESSAGES_SHOWN: usize = 50;
const MESSAGE_BYTES: usize = 16 << 10;
const KIN_SHOWN: usize = 30;

/// What every page of a task has around its own part. `tab` is the end of its path.
pub(super) fn around(detail: &TaskDetail, tab: &str, life: Life, content: Html) -> Html {
    let task = detail.task.clone().unwrap_or_default();
    let tabs = [("Overview", ""), ("Transcript", "/transcript"), ("Diff", "/diff"), ("Graph", "/graph")];
    let content = html! {
        div #heading .heading {
            div {
                h1 { (task.label()) }
                p.byline {
                    (badge(task.state())) (time(task.since)) code { (task.id) }
                    @if let Some(repo) = &detail.repo { span { (repo) " / " (detail.branch()) } }
                    @if let Some(url) = detail.pull.iter().flat_map(|pull| &pull.url).find(|url| url.starts_with("http")) {
                        a href=(url) rel="noreferrer" { "Pull request" }
                    }
                }
            }
            (forms::cancel(&task))
        }
        nav #tabs .tabs aria-label="This task" {
            @for (name, end) in tabs.into_iter().filter(|(_, end)| *end != "/diff" || detail.repo.is_some()) {
                a href={ (link(&task)) (end) } aria-current=[(end == tab).then_some("page")] { (name) }
            }
        }
        (content)
    };
    frame::page(task.label(), "/", life, content)
}

/// How it stands, and the form for what that asks.
pub(super) fn standing(detail: &TaskDetail, task: &TaskSummary) -> Html {
    // The form does what the usual ones would.
    let is_unusual = |step: &&String| step.contains('#') || step.contains("--") || step.contains("resume");
    html! {
        section #standing .need.(Tone::of(task.state()).to_string()) {
            (words(&task.reason))
            @for step in detail.next.iter().filter(is_unusual) { code.step { (step) } }
            (forms::decision(task))
        }
    }
}

pub(crate) async fn page(State(board): State<Board>, Path(task): Path<String>) -> Page {
    let detail = board.show(task).await?;
    let (task, artifacts) = (detail.task.clone().unwrap_or_default(), detail.artifacts());
    let (specs, planned): (Vec<_>, Vec<_>) = detail.plan.iter().partition(|it| it.is_spec);
    let text = |heading, text: &str| panel(heading, text.is_empty(), words(text));
    let kin = |heading, tasks: &[TaskSummary]| panel(heading, tasks.is_empty(), kin(tasks, &task));
    let commit = detail.commit.as_deref().map_or_default(|commit| format!("{commit:.8}"));
    let own_facts = [("engine", detail.engine.clone()), ("landed as", commit)];

    let content = html! {
        div #overview .split {
            div.stack {
                (standing(&detail, &task))
                (text("Summary", detail.summary()))
                (text("Report", detail.report()))
                (text("Spec", specs.first().map_or("", |spec| &spec.goal)))
                (panel("Plan", planned.is_empty(), html! { ol.plan { @for it in &planned { (proposed(it)) } } }))
                (text("Goal", &detail.goal))
                (panel("Files", artifacts.is_empty(), files(&task, &artifacts)))
                (text("Hand-off note", detail.handoff()))
                (panel("Thread", false, thread(&detail.thread, &task)))
            }
            aside.stack {
                (panel("Details", false, facts(own_facts.into_iter().chain(detail.settings()))))
                (panel("Attempts", detail.attempts.is_empty(), html! { ol.log { @for it in &detail.attempts { (attempt(it)) } } }))
                (panel("Installs", detail.installs.is_empty(), html! { ol.log { @for it in &detail.installs { (install(it)) } } }))
                (kin("After", &detail.parents))
                @if task.state() != TaskState::Review || planned.is_empty() {
                    (kin("Leads to", &detail.children))
                }
            }
        }
    };
    Ok(around(&detail, "", Life::Live, content))
}

fn proposed(it: &ProposedTask) -> Html {
    let task = it.task.clone().unwrap_or_default();
    html! {
        li {
            header {
                a href=(link(&task)) { (task.label()) } span.quiet { (task.role.as_ref().unwrap_or(&it.engine)) }
            }
            (words(&it.goal))
            (facts(it.settings()))
        }
    }
}

fn files(task: &TaskSummary, artifacts: &[Artifact]) -> Html {
    let (pictures, others): (Vec<_>, Vec<_>) =
        artifacts.iter().partition(|file| files::picture_type(file).is_some());
    let address = |file: &Artifact| format!("{}/files/{}", link(task), files::place(file));
    html! {
        div.pictures {
            @for file in pictures {
                a href=(address(file)) { img src=(address(file)) alt="" loading="lazy"; span { (file.name) } }
            }
        }
        ul.log {
            @for file in others {
                li {
                    header { a href=(address(file)) download { (file.name) } span.quiet { (size(file.size)) } }
                }
            }
        }
    }
}

fn thread(messages: &[Message], task: &TaskSummary) -> Html {
    let (earlier, latest) = messages.split_at(messages.len().saturating_sub(MESSAGES_SHOWN));
    let author = |by: &str| {
        if by.strip_prefix("agent:") == Some(&task.id) { "its agent".into() } else { by.to_owned() }
    };
    html! {
        ol #messages .thread {
            @if !earlier.is_empty() {
                li.quiet { (earlier.len()) " earlier. " code { "fleet context --full" } " has all." }
            }
            @for message in latest {
                li.mine[message.by.starts_with("operator:")] {
                    header { strong { (author(&message.by)) } span { (message.kind) } (time(message.time)) }
                    (words(&clip(&message.text, MESSAGE_BYTES)))
                }
            }
        }
        (forms::message(task))
    }
}

fn attempt(it: &Attempt) -> Html {
    html! {
        li {
            header {
                span { "#" (it.number) " " (it.purpose().to_string()) " on " (it.worker) } (badge(it.outcome()))
            }
            p.reason { (safe(&clip(&it.detail, 300))) }
        }
    }
}

pub(super) fn install(it: &Delivery) -> Html {
    html! {
        li {
            header { span { (it.package) " " (it.version_name()) " on " (it.device) } (badge(it.state())) }
            p.reason { (it.reason) }
        }
    }
}

fn kin(tasks: &[TaskSummary], of: &TaskSummary) -> Html {
    html! {
        (rows(tasks.iter().take(KIN_SHOWN)))
        @if tasks.len() > KIN_SHOWN {
            a.more href={ (link(of)) "/graph" } { (tasks.len() - KIN_SHOWN) " more" }
        }
    }
}
