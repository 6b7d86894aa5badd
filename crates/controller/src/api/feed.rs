//! Copies the fleet's events to a JetStream stream, for as long as there is an observer to read it.
//!
//! The store is the record, and the stream's last message says how far the copy has come. Each message is published on
//! condition that the one before it is there, so no crash of either side leaves a gap or a repeat.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, Context, stream};
use async_nats::{ConnectOptions, Error as NatsError};
use fleet_core::id::Epoch;
use fleet_core::{Fleet, limits};
use fleet_link::bus::{EVENT_STREAM, Route};
use futures_util::TryStreamExt;
use serde::Deserialize;

use super::Api;
use crate::Error;
use crate::bus::{PUBLISHER_NAME, has_observers};

const SUBJECTS: &str = "fleet.events";
const MOST_CONSUMERS: i32 = 256;
const PAUSE: Duration = Duration::from_millis(500);
/// A cluster takes a few seconds to replace a server.
const FAILURES_IGNORED: u32 = 5;

#[derive(Deserialize)]
struct Published {
    cursor: String,
}

impl Api {
    pub(crate) async fn feed_observers(self: Arc<Self>, route: Route) -> Result<(), Error> {
        let mut members = self.on_bus.clone();
        loop {
            members.wait_for(has_observers).await.map_err(|_| Error::Stopping)?;
            let route = Route {
                cluster: self.logins.as_ref().map(|logins| logins.of(PUBLISHER_NAME)),
                credentials: self.authority.for_publisher()?,
                ..route.clone()
            };
            let client = route.connect(ConnectOptions::new()).await?;
            let replicas = if route.cluster.is_some_and(|it| it.servers.len() >= 3) { 3 } else { 1 };
            tokio::select! {
                _ = members.wait_for(|members| !has_observers(members)) => {}
                never = self.keep_feeding(jetstream::new(client), replicas) => never,
            }
        }
    }

    async fn keep_feeding(self: &Arc<Self>, jetstream: Context, replicas: usize) -> ! {
        let mut failures = 0;
        loop {
            if let Err(error) = self.feed(&jetstream, replicas, &mut failures).await {
                failures += 1;
                if failures == FAILURES_IGNORED {
                    tracing::warn!(%error, "events can't be streamed to observers, and will be when they can");
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn feed(
        self: &Arc<Self>,
        jetstream: &Context,
        replicas: usize,
        failures: &mut u32,
    ) -> Result<(), NatsError> {
        let stream = jetstream.get_or_create_stream(settings(replicas)).await?;
        let state = &stream.cached_info().state;
        let (mut place, epoch) = (state.last_sequence, self.state.read(Fleet::epoch).await?);
        let last = match state.messages {
            0 => None,
            _ => Some(serde_json::from_slice::<Published>(&stream.get_raw_message(place).await?.payload)?),
        };

        let mut events = self.clone().events(epoch, self.resumption(last, epoch).await?);
        while let Some(event) = events.try_next().await? {
            let message = PublishMessage::build().payload(serde_json::to_vec(&event)?.into());
            let subject = format!("{SUBJECTS}.{}", event.kind);
            place =
                jetstream.send_publish(subject, message.expected_last_sequence(place)).await?.await?.sequence;
            *failures = 0;
        }
        Ok(())
    }

    async fn resumption(&self, last: Option<Published>, epoch: Epoch) -> Result<u64, Error> {
        match last {
            Some(last) => self.resume_after(&last.cursor, epoch).await,
            None => Ok(self
                .archive
                .read(|history| history.last_event())
                .await?
                .saturating_sub(limits::STREAMED_EVENTS)),
        }
    }
}

fn settings(replicas: usize) -> stream::Config {
    stream::Config {
        name: EVENT_STREAM.into(),
        subjects: vec![format!("{SUBJECTS}.>")],
        max_messages: limits::STREAMED_EVENTS as i64,
        max_consumers: MOST_CONSUMERS,
        num_replicas: replicas,
        deny_delete: true,
        deny_purge: true,
        ..stream::Config::default()
    }
}
