//! What the forms do.

use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::{Form, Json};
use fleet_link::crypto::sha256;
use fleet_proto::{
    ApproveRequest, AskRequest, HoldRequest, RetryRequest, SubmitRequest, TellRequest, to_timestamp,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use tonic::Status;

use crate::Board;
use crate::problem::Problem;

pub(crate) enum Outcome {
    /// To this page.
    Go(String),
    Note(&'static str),
    Refused(Problem),
}

impl From<Status> for Outcome {
    fn from(refusal: Status) -> Self {
        Self::Refused(refusal.into())
    }
}

impl IntoResponse for Outcome {
    fn into_response(self) -> Response {
        match self {
            Self::Go(page) => Json(json!({ "go": page })).into_response(),
            Self::Note(note) => Json(json!({ "note": note })).into_response(),
            Self::Refused(Problem { status, words }) => (status, words).into_response(),
        }
    }
}

/// A field that is left empty is unset.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Submission {
    /// New each time that the form is shown.
    nonce: String,
    goal: String,
    plan: bool,
    name: String,
    repo: String,
    role: String,
    engine: String,
    after: String,
    check: String,
    budget: String,
    gate: bool,
    review: bool,
}

#[derive(Deserialize)]
pub(crate) struct Telling {
    verb: Verb,
    #[serde(default)]
    text: String,
    /// When the task entered the state that the form was made for.
    seen: Option<Timestamp>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Answer,
    Approve,
    Reject,
    Retry,
    Say,
    Comment,
    Cancel,
}

#[derive(Deserialize)]
pub(crate) struct Holding {
    worker: Option<String>,
    held: bool,
}

pub(crate) async fn submit(
    State(board): State<Board>,
    Form(form): Form<Submission>,
) -> Result<Outcome, Outcome> {
    let set = |text: String| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    // Sent again after its answer was lost, it is the same task.
    let key = set(form.nonce.clone()).map(|_| format!("web:{:.16}", sha256(format!("{form:?}").as_bytes())));
    let task = SubmitRequest {
        key,
        goal: form.goal,
        name: set(form.name),
        repo: set(form.repo),
        role: set(form.role),
        engine: set(form.engine),
        after: form.after.replace(',', " ").split_whitespace().map(String::from).collect(),
        check: set(form.check),
        budget: set(form.budget),
        gate: form.gate,
        review: form.review,
        ..Default::default()
    };
    let mut fleet = board.client.fleet();
    let reply = if form.plan {
        fleet.ask(AskRequest { task: Some(task), yes: false }).await
    } else {
        fleet.submit(task).await
    };
    Ok(Outcome::Go(format!("/tasks/{}", reply?.get_ref().id)))
}

pub(crate) async fn tell(
    State(board): State<Board>,
    Path(task): Path<String>,
    Form(form): Form<Telling>,
) -> Result<Outcome, Outcome> {
    let (mut fleet, text, seen) = (board.client.fleet(), form.text, form.seen.map(to_timestamp));
    let note = match form.verb {
        Verb::Answer => fleet.unblock(TellRequest { task, text, seen }).await.map(|_| "Answered."),
        Verb::Approve => {
            fleet.approve(ApproveRequest { task, text, seen, attempt: None }).await.map(|_| "Approved.")
        }
        Verb::Reject => fleet.reject(TellRequest { task, text, seen }).await.map(|_| "Rejected."),
        Verb::Retry => {
            fleet.retry(RetryRequest { task, text, seen, fresh: false }).await.map(|_| "It runs again.")
        }
        Verb::Say => fleet.say(TellRequest { task, text, seen }).await.map(|reply| reply.get_ref().fate()),
        Verb::Comment => {
            fleet.comment(TellRequest { task, text, seen }).await.map(|_| "It is in the thread.")
        }
        Verb::Cancel => {
            fleet.cancel(TellRequest { task, text, seen }).await.map(|_| "Cancelled. Its work is kept.")
        }
    };
    Ok(Outcome::Note(note?))
}

pub(crate) async fn hold(
    State(board): State<Board>,
    Form(Holding { worker, held }): Form<Holding>,
) -> Result<Outcome, Outcome> {
    board.client.fleet().hold(HoldRequest { worker, held, reason: String::new() }).await?;
    Ok(Outcome::Note(if held { "What is running carries on, and nothing new starts." } else { "Resumed." }))
}
