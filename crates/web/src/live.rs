//! Pushes to a page, as server-sent events: that something has changed, and what a task's sessions write.

use axum::Extension;
use axum::extract::{Path, Query, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use fleet_core::text::safe;
use fleet_link::transcript::{Passage, Transcript};
use fleet_proto::{BoardRequest, Browser, LogsRequest};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tonic::Status;

use crate::Board;
use crate::problem::Problem;

const TAIL_BYTES: u64 = 128 << 10;

/// Where the last passage ended. Without it, a transcript starts near its end.
#[derive(Deserialize)]
pub(crate) struct Place {
    attempt: Option<u32>,
    #[serde(default)]
    offset: u64,
}

pub(crate) async fn changes(
    State(board): State<Board>,
    Extension(browser): Extension<Browser>,
) -> Result<Response, Problem> {
    let views = board.client.fleet().watch_board(BoardRequest { most: 0 }).await?.into_inner();
    board.push(browser, views.map_ok(|_| Event::default().data("changed"))).await
}

pub(crate) async fn transcript(
    State(board): State<Board>,
    Extension(browser): Extension<Browser>,
    Path(task): Path<String>,
    Query(Place { attempt, offset }): Query<Place>,
) -> Result<Response, Problem> {
    let tail = attempt.is_none().then_some(TAIL_BYTES);
    let request = LogsRequest { task, follow: true, attempt: attempt.unwrap_or_default(), offset, tail };
    let mut transcript = Transcript::new(request.clone());

    let passages = board.client.fleet().logs(request).await?.into_inner().map_ok(move |chunk| {
        let Passage { heading, text } = transcript.read(&chunk);
        let place = format!("attempt={}&offset={}", transcript.request.attempt, transcript.request.offset);
        Event::default().data(json!({ "heading": heading, "text": safe(&text), "place": place }).to_string())
    });
    board.push(browser, passages.chain(stream::iter([Ok(Event::default().event("end").data("end"))]))).await
}

impl Board {
    async fn push(
        &self,
        browser: Browser,
        events: impl Stream<Item = Result<Event, Status>> + Send + 'static,
    ) -> Result<Response, Problem> {
        let signed_out = self.while_signed_in(browser).await?.into_future();
        Ok(Sse::new(events.take_until(signed_out)).keep_alive(KeepAlive::default()).into_response())
    }
}
