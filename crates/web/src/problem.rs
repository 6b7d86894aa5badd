//! A page that can't be shown, and the page that says why.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fleet_link::client;
use maud::html;
use tonic::{Code, Status};

use crate::pages::frame;

pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    pub(crate) words: String,
}

impl Problem {
    pub(crate) fn no_page() -> Self {
        Self { status: StatusCode::NOT_FOUND, words: "There is no such page.".into() }
    }

    pub(crate) fn signed_out() -> Self {
        Self { status: StatusCode::UNAUTHORIZED, words: "This browser is not signed in.".into() }
    }

    pub(crate) fn signing_in(refusal: Status) -> Self {
        match refusal.code() {
            Code::FailedPrecondition => {
                Self { status: StatusCode::UNAUTHORIZED, words: sentence(refusal.message()) }
            }
            _ => refusal.into(),
        }
    }
}

impl From<Status> for Problem {
    fn from(refusal: Status) -> Self {
        let status = match refusal.code() {
            _ if client::is_unreachable(&refusal) => StatusCode::SERVICE_UNAVAILABLE,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::FailedPrecondition | Code::AlreadyExists => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, words: sentence(&client::explain_call(&refusal)) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let is_stranger = self.status == StatusCode::UNAUTHORIZED;
        let title = if is_stranger { "Sign in" } else { self.status.canonical_reason().unwrap_or_default() };
        let body = html! {
            main #main .alone {
                img src="/icon.svg" alt="" width="44" height="44";
                h1 { (title) }
                p { (self.words) }
                @if is_stranger {
                    p { "Run " code { "fleet web" } " on a machine that commands the fleet, and open the link that it prints." }
                } @else {
                    a.button href="/" { "Back to the board" }
                }
            }
        };
        (self.status, frame::document(title, body)).into_response()
    }
}

fn sentence(words: &str) -> String {
    let mut letters = words.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
