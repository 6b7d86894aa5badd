//! What is around every page.

use maud::{DOCTYPE, Html, html};

const SECTIONS: [(&str, &str); 4] =
    [("Board", "/"), ("Graph", "/graph"), ("Machines", "/machines"), ("Usage", "/usage")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    /// It is patched whenever the fleet changes.
    Live,
    Still,
}

pub(crate) fn document(title: &str, body: Html) -> Html {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · Fleet" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/board.css";
                script type="module" src="/board.js" {}
            }
            body { (body) }
        }
    }
}

/// `path` is that of the section which it belongs to.
pub(super) fn page(title: &str, path: &str, life: Life, content: Html) -> Html {
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.bar {
            a.brand href="/" { img src="/icon.svg" alt="" width="24" height="24"; "Fleet" }
            nav aria-label="Sections" {
                @for (name, href) in SECTIONS {
                    a href=(href) aria-current=[(href == path).then_some("page")] { (name) }
                }
            }
            form role="search" action="/tasks" {
                input #find type="search" name="find" placeholder="Go to a task" aria-label="A task's name or id"
                    aria-keyshortcuts="/" autocapitalize="none" required;
            }
            a #new .button.primary href="/new" aria-keyshortcuts="n" { "New task" }
        }
        p #away .banner role="status" hidden {
            "The controller is out of reach. This page catches up when it is back."
        }
        aside #unsent { p { "Its task has moved on, so this is unsent. Empty it to let it go." } }
        main #main data-live[life == Life::Live] { (content) }
        footer {
            span.keys {
                kbd { "j" } kbd { "k" } " move " kbd { "n" } " new task " kbd { "/" } " find " kbd { "Ctrl" } kbd { "↵" } " send"
            }
            form method="post" action="/sign-out" { button.plain { "Sign out" } }
        }
        output #toast role="status" {}
    };
    document(title, body)
}
