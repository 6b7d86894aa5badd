//! The NATS connection, which carries the messages of [`fleet_core::protocol`] as JSON.
//!
//! It promises nothing about delivery: the protocol's two ends repeat what matters. Who sent a message comes
//! from its subject, which the server has checked against the sender's certificate.

mod route;

use std::marker::PhantomData;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{ConnectOptions, Event, HeaderMap, Subscriber};
use fleet_core::id::MemberId;
use fleet_core::protocol::{FromNode, ToNode};
use fleet_core::trace::Trace;
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

pub use self::route::{Cluster, Route};
use crate::Error;
use crate::identity::Identity;

/// The JetStream stream that observers read.
pub const EVENT_STREAM: &str = "FLEET_EVENTS";
/// The prefix under which they have JetStream's calls. To a client, that is the domain `fleet`.
pub const EVENTS_API: &str = "$JS.fleet.API";

/// The subjects of one direction: `fleet.from.<node>.>` or `fleet.to.<node>.>`.
pub trait Direction: Serialize + DeserializeOwned {
    const WAY: &str;

    /// Matches the subjects of one node, or with `*` of all.
    fn pattern(node: &str) -> String {
        format!("fleet.{}.{node}.>", Self::WAY)
    }

    /// It travels in a header, where the bus's own tools can see it.
    fn trace(&mut self) -> Option<&mut Option<Trace>> {
        None
    }
}

impl Direction for FromNode {
    const WAY: &str = "from";
}

impl Direction for ToNode {
    const WAY: &str = "to";

    fn trace(&mut self) -> Option<&mut Option<Trace>> {
        self.order.trace()
    }
}

pub enum Arrival<M> {
    /// For the first time or again.
    Connected,
    Message {
        node: MemberId,
        bytes: usize,
        /// Unset if it can't be read.
        message: Option<M>,
    },
}

#[derive(Clone)]
pub struct Sender<M> {
    client: async_nats::Client,
    _message: PhantomData<M>,
}

pub struct Receiver<M> {
    messages: Subscriber,
    connects: watch::Receiver<()>,
    _message: PhantomData<M>,
}

pub async fn for_node(identity: &Identity) -> Result<(Sender<FromNode>, Receiver<ToNode>), Error> {
    connect(&Route::of(identity), &identity.membership.id.to_string()).await
}

pub async fn for_controller(route: &Route) -> Result<(Sender<ToNode>, Receiver<FromNode>), Error> {
    connect(route, "*").await
}

/// Returns at once, and connects and reconnects for as long as either half lives.
async fn connect<Out, In: Direction>(
    route: &Route,
    node: &str,
) -> Result<(Sender<Out>, Receiver<In>), Error> {
    let (connected, connects) = watch::channel(());
    let options = ConnectOptions::new().subscription_capacity(4096).event_callback(move |event| {
        tracing::debug!("bus: {event}");
        if matches!(event, Event::Connected) {
            connected.send_replace(());
        }
        std::future::ready(())
    });
    let client = route.connect(options).await?;
    let messages =
        client.subscribe(In::pattern(node)).await.map_err(|error| Error::Bus(error.to_string()))?;
    Ok((Sender { client, _message: PhantomData }, Receiver { messages, connects, _message: PhantomData }))
}

impl<M: Direction> Sender<M> {
    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// Drops the message if the bus is down or stuck.
    pub async fn send(&self, node: MemberId, mut message: M) {
        let mut headers = HeaderMap::new();
        if let Some(trace) = message.trace().and_then(Option::take) {
            headers.insert(Trace::HEADER, trace.to_string());
        }
        let (true, Ok(payload)) = (self.is_connected(), serde_json::to_vec(&message)) else { return };
        let subject = format!("fleet.{}.{node}.v1", M::WAY);
        let sent = self.client.publish_with_headers(subject, headers, payload.into());
        if let Ok(Err(error)) = tokio::time::timeout(Duration::from_secs(1), sent).await {
            tracing::warn!(%error, "a message could not be sent");
        }
    }
}

impl<M: Direction> Receiver<M> {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Arrival<M>, Error> {
        loop {
            let message = tokio::select! {
                biased;
                Ok(()) = self.connects.changed() => return Ok(Arrival::Connected),
                message = self.messages.next() => message.ok_or_else(|| Error::Bus("it has closed".into()))?,
            };
            if let Some(Ok(node)) = message.subject.split('.').nth(2).map(str::parse) {
                return Ok(Arrival::Message { node, bytes: message.length, message: read(&message) });
            }
        }
    }
}

fn read<M: Direction>(raw: &async_nats::Message) -> Option<M> {
    let mut message: M = serde_json::from_slice(&raw.payload).ok()?;
    if let Some(trace) = message.trace() {
        *trace = raw.headers.as_ref().and_then(|headers| headers.get(Trace::HEADER)?.as_str().parse().ok());
    }
    Some(message)
}
