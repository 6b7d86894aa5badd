//! The bus: a `nats-server` of the controller's own or an existing cluster, kept in step with the roster.

mod cluster;
mod own;
mod program;
mod rights;

use std::collections::HashMap;
use std::time::Duration;

use fleet_core::id::MemberId;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

pub(crate) use self::cluster::{ClusterServers, Logins};
pub(crate) use self::own::OwnServer;
pub use self::program::Program;
pub(crate) use self::rights::{PUBLISHER_NAME, has_observers};
use crate::Error;
use crate::state::Roster;

const BENCH: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub(crate) enum Server {
    Own(Box<OwnServer>),
    Cluster(ClusterServers),
}

impl Server {
    /// Returns once it lets in just these, as far as that can be known.
    async fn admit(&mut self, members: &Roster) -> Result<(), Error> {
        match self {
            Self::Own(server) => server.admit(members).await,
            Self::Cluster(servers) => servers.admit(members).await,
        }
    }

    /// Safe to cancel.
    async fn failure(&mut self) -> Error {
        match self {
            Self::Own(server) => server.failure().await,
            Self::Cluster(_) => std::future::pending().await,
        }
    }

    async fn stop(&mut self) {
        if let Self::Own(server) = self {
            server.stop().await;
        }
    }
}

pub(crate) struct Bus {
    server: Server,
    roster: watch::Receiver<Roster>,
    admitted: watch::Sender<Roster>,
    bench: (mpsc::Sender<MemberId>, mpsc::Receiver<MemberId>),
    /// When each node that has flooded the bus is let back.
    benched: HashMap<MemberId, Instant>,
}

impl Bus {
    /// The controller's own server must start. A cluster may be away, and is tried until it answers.
    pub(crate) async fn start(server: Server, mut roster: watch::Receiver<Roster>) -> Result<Self, Error> {
        roster.mark_changed();
        let admitted = watch::Sender::default();
        let mut bus = Self { server, roster, admitted, bench: mpsc::channel(1), benched: HashMap::new() };
        if matches!(bus.server, Server::Own(_)) {
            bus.update().await?;
        }
        Ok(bus)
    }

    /// The roster that the server has confirmed.
    pub(crate) fn admitted(&self) -> watch::Receiver<Roster> {
        self.admitted.subscribe()
    }

    /// Where to name a node that is to be put off the bus for a while.
    pub(crate) fn bench(&self) -> mpsc::Sender<MemberId> {
        self.bench.0.clone()
    }

    pub(crate) async fn supervise(&mut self) -> ! {
        loop {
            let pardon = self.benched.values().min().copied();
            let trouble = tokio::select! {
                error = self.server.failure() => Err(error),
                Ok(()) = self.roster.changed() => self.update().await,
                Some(node) = self.bench.1.recv() => self.put_off(node).await,
                () = sleep_until(pardon.unwrap_or_else(Instant::now)), if pardon.is_some() => self.update().await,
            };
            if let Err(error) = trouble {
                tracing::warn!(%error, "setting the bus up again");
                self.recover().await;
            }
        }
    }

    async fn put_off(&mut self, node: MemberId) -> Result<(), Error> {
        if self.benched.insert(node, Instant::now() + BENCH).is_some() {
            return Ok(());
        }
        let name = self.roster.borrow().get(&node).map_or_default(|member| member.name.to_string());
        tracing::warn!(
            "{name} floods the bus, and is put off it for {BENCH:?}; `fleet worker remove {name}` does so for good"
        );
        self.update().await
    }

    async fn update(&mut self) -> Result<(), Error> {
        self.benched.retain(|_, until| *until > Instant::now());
        let mut members = HashMap::clone(&self.roster.borrow_and_update());
        members.retain(|id, _| !self.benched.contains_key(id));

        let members = members.into();
        self.server.admit(&members).await?;
        self.admitted.send_replace(members);
        Ok(())
    }

    async fn recover(&mut self) {
        let mut pause = FIRST_PAUSE;
        loop {
            self.stop().await;
            tokio::time::sleep(pause).await;
            match self.update().await {
                Ok(()) => return,
                Err(error) => tracing::error!(%error, "the bus could not be set up"),
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    pub(crate) async fn stop(&mut self) {
        self.server.stop().await;
    }
}
