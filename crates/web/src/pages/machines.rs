//! Machines, phones and repositories.

use axum::extract::State;
use fleet_proto::{Device, Worker, worker};
use maud::{Html, html};

use super::frame::{self, Life};
use super::parts::{badge, facts, pulse, time};
use super::{Page, forms, task};
use crate::Board;

pub(crate) async fn page(State(board): State<Board>) -> Page {
    let status = board.view(0).await?.status.unwrap_or_default();
    let content = html! {
        div.heading { h1 { "Machines" } (forms::hold(None, status.paused, "Pause the fleet")) }
        div #machines .tiles { @for it in &status.workers { (machine(it)) } }

        h2 { "Phones" span.count { (status.devices.len()) } }
        @if status.devices.is_empty() { p.quiet { "Add one with " code { "fleet device add" } "." } }
        div #phones .tiles { @for it in &status.devices { (phone(it)) } }

        h2 { "Repositories" span.count { (status.repos.len()) } }
        @if status.repos.is_empty() { p.quiet { "Add one with " code { "fleet repo add" } "." } }
        div #repos .tiles {
            @for repo in &status.repos {
                article.panel {
                    header { h3 { (repo.name) } }
                    (facts([("trunk", format!("{} at {:.8}", repo.trunk, repo.tip)), ("check", repo.check().into())]))
                }
            }
        }
    };
    Ok(frame::page("Machines", "/machines", Life::Live, content))
}

fn machine(it: &Worker) -> Html {
    let labels: Vec<_> = it.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let about = [
        (
            "slots",
            if it.slots == 0 {
                "none, so it runs no agents".into()
            } else {
                format!("{} of {} in use", it.busy, it.slots)
            },
        ),
        ("system", format!("{} on {}, {} cores", it.os, it.arch, it.cores)),
        ("engines", it.engines.join(", ")),
        ("labels", labels.join(", ")),
        ("disk", it.shortage().into()),
    ];
    html! {
        article.panel id={ "machine-" (it.name) } {
            header {
                h3 { (it.name) }
                (badge(it.state()))
                @match it.state() {
                    worker::State::Offline => (time(it.last_heard)),
                    _ if it.slots == 0 => {}
                    state => (forms::hold(Some(&it.name), state == worker::State::Draining, "Drain")),
                }
            }
            (facts(about))
            ul.log {
                @for session in &it.sessions {
                    li {
                        header {
                            a.stop href={ "/tasks/" (session.task) "/transcript" } { (session.title) }
                            @if session.state.is_none() { span.quiet { (session.activity) } }
                            (time(session.started))
                        }
                        (pulse(&it.name, session))
                    }
                }
            }
        }
    }
}

fn phone(it: &Device) -> Html {
    let about = [
        ("trouble", it.detail.clone()),
        ("model", it.model().into()),
        ("Android", it.android().into()),
        ("reached at", format!("{}, by {}", it.address, it.via)),
        ("waiting", if it.waiting == 0 { String::new() } else { format!("{} to install", it.waiting) }),
    ];
    html! {
        article.panel id={ "phone-" (it.name) } {
            header { h3 { (it.name) } (badge(it.state())) }
            (facts(about))
            ul.log { @if let Some(build) = &it.last_build { (task::install(build)) } }
        }
    }
}
