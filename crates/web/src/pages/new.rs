//! The form that submits a task or a request.

use std::collections::BTreeSet;

use axum::extract::State;
use fleet_link::crypto::random_secret;
use maud::{Html, html};

use super::Page;
use super::frame::{self, Life};
use crate::Board;

pub(crate) async fn page(State(board): State<Board>) -> Page {
    let status = board.view(0).await?.status.unwrap_or_default();
    let roles = board.client.fleet().list_roles(()).await?.into_inner().roles;
    let roles: BTreeSet<_> = roles.iter().map(|role| &role.name).collect();
    let engines: BTreeSet<_> = status.workers.iter().flat_map(|worker| &worker.engines).collect();

    let content = html! {
        form.panel.compose method="post" action="/new" {
            h1 { "New task" }
            input type="hidden" name="nonce" value=(random_secret());
            label { "What is to be done?" textarea name="goal" rows="6" required autofocus {} }
            fieldset.choices {
                legend.unseen { "How" }
                (choice("radio", "plan", false, "Do it", "One agent takes it as it is."))
                (choice("radio", "plan", true, "Plan it first", "A planner answers, or proposes tasks for you to approve."))
            }
            div.fields {
                label {
                    "Repository"
                    select name="repo" {
                        @for repo in &status.repos { option { (repo.name) } }
                        option value="" { "None" }
                    }
                }
                (select("Role", "role", "None", roles))
                (select("Engine", "engine", "The default", engines))
                (field("Name", "name", "Optional"))
            }
            details {
                summary { "More options" }
                div.fields {
                    (field("After", "after", "Names or ids"))
                    (field("Check", "check", "A command"))
                    (field("Budget", "budget", "5usd, 2M"))
                }
            }
            fieldset.choices {
                legend.unseen { "Before it lands" }
                (choice("checkbox", "gate", true, "Wait for my approval", "Nothing lands until you have seen it."))
                (choice("checkbox", "review", true, "Have it reviewed", "Other agents read the change first."))
            }
            p.refusal role="alert" {}
            div.buttons { button.primary { "Submit" } }
        }
    };
    Ok(frame::page("New task", "/new", Life::Still, content))
}

fn choice(kind: &str, name: &str, value: bool, label: &str, effect: &str) -> Html {
    html! {
        label {
            input type=(kind) name=(name) value=(value) checked[!value]; span { strong { (label) } (effect) }
        }
    }
}

fn select(label: &str, name: &str, unset: &str, options: BTreeSet<&String>) -> Html {
    html! {
        label {
            (label) select name=(name) { option value="" { (unset) } @for it in options { option { (it) } } }
        }
    }
}

fn field(label: &str, name: &str, hint: &str) -> Html {
    html! { label { (label) input name=(name) placeholder=(hint) autocomplete="off" autocapitalize="none"; } }
}
