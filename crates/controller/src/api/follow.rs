//! Following events and logs. A follower sleeps until there is more, and reads it from disk at its own pace.

use std::sync::Arc;

use fleet_core::attempt::Attempt;
use fleet_core::event::Event;
use fleet_core::id::{Epoch, TaskId};
use fleet_core::{Fleet, Malformed};
use fleet_proto::{self as pb, to_timestamp};
use tonic::Response;

use super::streams::{Outlet, Replies, replies};
use super::{Api, view};
use crate::Error;

pub(super) const EVENTS_PER_READ: usize = 500;

impl Api {
    pub(super) async fn watch(
        self: Arc<Self>,
        request: pb::WatchRequest,
    ) -> Result<Response<Replies<pb::Event>>, Error> {
        let epoch = self.state.read(Fleet::epoch).await?;
        let after = match request.since.as_deref() {
            Some(cursor) => parse_cursor(cursor, epoch)?,
            None => self.archive.read(|history| history.last_event()).await?,
        };

        let mut response = Response::new(self.events(epoch, after));
        if let Ok(cursor) = cursor(epoch, after).parse() {
            response.metadata_mut().insert(pb::CURSOR_KEY, cursor);
        }
        Ok(response)
    }

    pub(super) async fn latest_cursor(&self) -> Result<String, Error> {
        Ok(cursor(
            self.state.read(Fleet::epoch).await?,
            self.archive.read(|history| history.last_event()).await?,
        ))
    }

    /// The event to go on after. A reader that has outlived a restore goes on from that restore.
    pub(super) async fn resume_after(&self, cursor: &str, epoch: Epoch) -> Result<u64, Error> {
        match parse_cursor(cursor, epoch) {
            Ok(seq) => Ok(seq),
            Err(_) => self.archive.read(|history| history.last_event_before_restore()).await,
        }
    }

    pub(super) fn events(self: Arc<Self>, epoch: Epoch, after: u64) -> Replies<pb::Event> {
        replies(|out| self.send_events(epoch, after, out))
    }

    async fn send_events(
        self: Arc<Self>,
        epoch: Epoch,
        mut after: u64,
        out: Outlet<pb::Event>,
    ) -> Result<(), Error> {
        let mut commits = self.state.commits();
        loop {
            let events =
                self.archive.read(move |history| history.events_after(after, EVENTS_PER_READ)).await?;
            let is_caught_up = events.len() < EVENTS_PER_READ;
            for (seq, event) in events {
                out.send(describe(cursor(epoch, seq), event)).await?;
                after = seq;
            }
            if is_caught_up {
                commits.next().await?;
            }
        }
    }

    pub(super) async fn logs(
        self: Arc<Self>,
        request: pb::LogsRequest,
        out: Outlet<pb::LogChunk>,
    ) -> Result<(), Error> {
        let id = self.find(request.task).await?.id;
        let (mut commits, mut growth) = (self.state.commits(), self.logs.growth());
        let (mut number, mut offset) = match request.tail {
            Some(bytes) => self.tail(id, bytes).await?,
            None => (request.attempt, request.offset),
        };

        loop {
            // Asked first, so that a task which is still has all its logs read after that.
            let is_last = !request.follow || !self.state.read(move |fleet| fleet.can_move(id)).await?;
            let attempts = self.archive.read(move |history| history.attempts_of(id)).await?;

            for attempt in &attempts {
                if attempt.number > number {
                    (number, offset) = (attempt.number, 0);
                }
                if attempt.number == number {
                    offset = self.send_log(attempt, offset, &out).await?;
                }
            }
            if is_last {
                return Ok(());
            }
            tokio::select! {
                committed = commits.next() => committed?,
                () = growth.of(&attempts) => {}
            }
        }
    }

    /// Where the last `bytes` of the task's latest log begin. An attempt that has written nothing is passed over.
    async fn tail(&self, task: TaskId, bytes: u64) -> Result<(u32, u64), Error> {
        let attempts = self.archive.read(move |history| history.attempts_of(task)).await?;
        let mut logs = attempts.iter().rev().map(|attempt| (attempt.number, self.logs.length(attempt.id)));
        Ok(logs
            .find(|(_, length)| *length > 0)
            .map_or((0, 0), |(number, length)| (number, length.saturating_sub(bytes))))
    }

    /// Sends what there is so far, and returns where that ends.
    async fn send_log(
        &self,
        attempt: &Attempt,
        mut offset: u64,
        out: &Outlet<pb::LogChunk>,
    ) -> Result<u64, Error> {
        loop {
            let data = self.logs.read(attempt.id, offset).await?;
            let length = data.len() as u64;
            if length == 0 {
                return Ok(offset);
            }
            let (purpose, worker) = (view::purpose(attempt.purpose).into(), attempt.worker.to_string());
            out.send(pb::LogChunk { attempt: attempt.number, offset, purpose, worker, data }).await?;
            offset += length;
        }
    }
}

pub(super) fn cursor(epoch: Epoch, seq: u64) -> String {
    format!("{epoch}.{seq}")
}

pub(super) fn place_of(cursor: &str) -> Option<(Epoch, u64)> {
    cursor.split_once('.').and_then(|(epoch, seq)| Some((epoch.parse().ok()?, seq.parse().ok()?)))
}

fn parse_cursor(text: &str, epoch: Epoch) -> Result<u64, Error> {
    if text == "0" {
        return Ok(0);
    }
    match place_of(text).ok_or_else(|| Malformed::new(text, "a cursor from `fleet watch --json`, or 0"))? {
        (its_epoch, seq) if its_epoch == epoch => Ok(seq),
        _ => Err(Error::BadRequest(
            "that cursor is from another fleet, or from before a restore; start from 0".into(),
        )),
    }
}

fn describe(cursor: String, event: Event) -> pb::Event {
    pb::Event {
        cursor,
        time: Some(to_timestamp(event.time)),
        by: event.by.to_string(),
        kind: event.kind.to_string(),
        task: event.task.map(|task| task.to_string()),
        name: event.name.map(|name| name.to_string()),
        detail: event.detail,
    }
}
