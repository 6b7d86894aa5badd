//! The forms that tell a task something.

use fleet_proto::{TaskState, TaskSummary, from_timestamp};
use maud::{Html, html};

use super::parts::link;

/// What the task's state asks of a person. The form says which state it was made for, so it can't answer a later one.
pub(super) fn decision(task: &TaskSummary) -> Html {
    let (prompt, buttons) = match task.state() {
        TaskState::Blocked => {
            ("Your answer", html! { button.primary name="verb" value="answer" { "Answer" } })
        }
        TaskState::Review => (
            "A note, or why you reject it",
            html! {
                button name="verb" value="reject" { "Reject" }
                button.primary name="verb" value="approve" { "Approve" }
            },
        ),
        TaskState::Failed | TaskState::Cancelled => (
            "What to do differently, if anything",
            html! { button.primary name="verb" value="retry" { "Retry" } },
        ),
        _ => return html! {},
    };
    let seen = from_timestamp(task.since).unwrap_or_default().to_string();
    html! {
        form.tell id={ "decide-" (task.id) } method="post" action=(link(task)) {
            input type="hidden" name="seen" value=(seen);
            textarea name="text" rows="1" placeholder=(prompt) aria-label=(prompt) {}
            div.buttons { (buttons) }
            p.refusal role="alert" {}
        }
    }
}

pub(super) fn message(task: &TaskSummary) -> Html {
    let (verb, prompt) = if task.state().is_finished() {
        ("comment", "Add to the thread")
    } else {
        ("say", "Tell its agent something")
    };
    html! {
        form #message .tell method="post" action=(link(task)) {
            textarea name="text" rows="1" placeholder=(prompt) aria-label=(prompt) required {}
            div.buttons { button name="verb" value=(verb) { "Send" } }
            p.refusal role="alert" {}
        }
    }
}

pub(super) fn cancel(task: &TaskSummary) -> Html {
    html! {
        @if !task.state().is_finished() {
            form #cancel method="post" action=(link(task)) data-confirm="Cancel this task and its subtasks? Their work is kept." {
                button.danger name="verb" value="cancel" { "Cancel task" }
            }
        }
    }
}

pub(super) fn hold(worker: Option<&str>, is_held: bool, label: &str) -> Html {
    html! {
        form method="post" action="/machines" {
            @if let Some(worker) = worker { input type="hidden" name="worker" value=(worker); }
            button name="held" value=(!is_held) { (if is_held { "Resume" } else { label }) }
        }
    }
}
