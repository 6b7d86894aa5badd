//! Small things that several pages have.

use std::fmt::Display;

use fleet_core::text::{clip, safe};
use fleet_proto::{Session, TaskSummary, Tone, from_timestamp};
use maud::{Html, html};
use prost_types::Timestamp;

const TEXT_SHOWN: usize = 64 << 10;

pub(super) fn link(task: &TaskSummary) -> String {
    format!("/tasks/{}", task.id)
}

/// Its reason, without any command at the end of that.
pub(super) fn gist(task: &TaskSummary) -> &str {
    task.reason.split("; `fleet ").next().unwrap_or_default()
}

pub(super) fn badge(state: impl Display) -> Html {
    html! { span.badge.(Tone::of(&state).to_string()) { (state.to_string()) } }
}

/// The script says how long ago that was.
pub(super) fn time(time: Option<Timestamp>) -> Html {
    html! {
        @if let Some(time) = from_timestamp(time) { time datetime=(format!("{time:.0}")) {} }
    }
}

/// What someone wrote, as they wrote it.
pub(super) fn words(text: &str) -> Html {
    html! { div.words { (safe(&clip(text.trim(), TEXT_SHOWN))) } }
}

/// Nothing, if there is nothing to put in it.
pub(super) fn panel(heading: &str, is_empty: bool, body: Html) -> Html {
    html! {
        @if !is_empty {
            section.panel id=(heading.to_lowercase().replace(' ', "-")) { h2 { (heading) } (body) }
        }
    }
}

pub(super) fn facts(facts: impl IntoIterator<Item = (&'static str, String)>) -> Html {
    html! {
        dl.facts {
            @for (what, value) in facts {
                @if !value.is_empty() { dt { (what) } dd { (value) } }
            }
        }
    }
}

pub(super) fn rows<'a>(tasks: impl IntoIterator<Item = &'a TaskSummary>) -> Html {
    html! {
        ul.rows {
            @for task in tasks {
                li {
                    a.row.stop href=(link(task)) {
                        (badge(task.state()))
                        strong { (task.label()) }
                        span.reason { (gist(task)) }
                        (time(task.since))
                    }
                }
            }
        }
    }
}

/// What an agent is doing just now.
pub(super) fn pulse(machine: &str, session: &Session) -> Html {
    html! {
        @if let Some(state) = &session.state {
            code.action { (session.action()) }
            span.foot {
                (badge(state))
                span { (session.activity) " on " (machine) }
                @if let Some(percent) = session.context_percent {
                    span.gauge title="How full its context is" { (percent) "%" }
                }
            }
        }
    }
}
