//! The controller: holds a fleet's state, and carries out what the core decides.

mod api;
mod authority;
mod backup;
mod blobs;
mod bus;
mod channels;
mod errands;
mod error;
mod founders;
#[cfg(target_env = "gnu")]
mod heap;
mod hub;
mod keyring;
mod layout;
mod logs;
mod metrics;
mod ports;
mod rations;
mod relay;
mod room;
mod state;
mod store;
mod traces;
mod vault;
mod wiki;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use fleet_core::name::Name;
use fleet_core::{Chore, Settings, limits};
use fleet_link::bus::Route;
use fleet_link::config::{Config, NatsConfig};
use fleet_link::disk;
use fleet_link::home::Home;
use fleet_link::identity::{Address, CONTROLLER_NAME};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::api::Api;
use crate::authority::Authority;
pub use crate::backup::{Restored, restore};
use crate::blobs::Blobs;
pub use crate::bus::Program as NatsProgram;
use crate::bus::{Bus, ClusterServers, Logins, OwnServer, Server};
use crate::channels::Channels;
pub use crate::error::Error;
use crate::hub::Hub;
use crate::keyring::Keyring;
use crate::layout::Layout;
use crate::logs::Logs;
use crate::metrics::Metrics;
pub use crate::ports::{DEFAULT_LISTEN, Ports};
use crate::state::State;
use crate::store::Store;
use crate::vault::Vault;
use crate::wiki::Wiki;

/// `git merge-tree --write-tree` needs it.
pub const GIT_VERSION: (u32, u32) = (2, 38);

#[derive(Debug)]
pub struct Options {
    pub ports: Ports,
    /// Where the web board listens, for the links that sign in to it.
    pub web: SocketAddr,
    /// The host that invitations list first.
    pub advertise: Option<String>,
    /// What to call this machine's own node. Unset keeps its name, or takes the host's.
    pub name: Option<Name>,
}

/// A controller that is serving. Dropping it stops it, as abruptly as a crash and as safely.
pub struct Controller {
    /// Where other machines reach it.
    pub address: Address,
    pub git_version: String,
    pub nats: Nats,
    parts: JoinSet<Result<(), Error>>,
    bus: Bus,
}

pub enum Nats {
    Own(NatsProgram),
    Cluster(NatsConfig),
}

impl Controller {
    /// Founds a fleet in `home`, or reopens the one that is there. The caller holds the folder's lock.
    pub async fn start(home: &Home, config: &Config, options: Options) -> Result<Self, Error> {
        let git_version = fleet_git::require_version(GIT_VERSION).await?;
        let nats = match config.nats.clone() {
            Some(cluster) => Nats::Cluster(cluster),
            None => Nats::Own(NatsProgram::find_or_fetch(home, config).await?),
        };
        let Options { ports, web, advertise, name } = options;
        let (address, own_address) = (ports.public_address(advertise)?, ports.own_address());

        let layout = Layout::of(home);
        disk::create_private_dir(&layout.0)?;
        let mut store = Store::open(&layout.store())?;
        let vault = Vault::open(layout.secrets())?;
        let keyring = Keyring::open(layout.forges())?;
        let (archive, hub) = (store.archive()?, Hub::open(layout.hub(), vault.clone(), keyring.clone())?);
        let authority = Arc::new(Authority::open(&layout)?);
        let logins = config.nats.as_ref().map(|it| Logins::new(it, authority.clone())).transpose()?;

        let (mut parts, metrics) = (JoinSet::new(), Metrics::new()?);
        let (state, outbox, due) =
            State::spawn(store.load(settings(config))?, store, metrics.clone(), &mut parts);
        founders::admit(home, &state, &authority, (&own_address, logins.as_ref()), name).await?;

        let listen = ports.api.ip();
        let (listener, bus_address) = ports.into_parts();
        let server = match &nats {
            Nats::Own(program) => {
                let place = (bus_address, &*address.hosts);
                Server::Own(OwnServer::new(program, &layout.0, place, authority.clone()).into())
            }
            Nats::Cluster(it) => {
                Server::Cluster(ClusterServers::new(it, rights_file(home), authority.clone()))
            }
        };
        let bus = Bus::start(server, state.roster()).await?;
        let cluster = logins.as_ref().map(|logins| logins.of(CONTROLLER_NAME));
        let route = Route { controller: own_address, cluster, credentials: authority.server.clone() };
        relay::start(&state, outbox, relay::connect(&route).await?, bus.bench(), &hub, &mut parts);
        #[cfg(target_env = "gnu")]
        parts.spawn(heap::trim_after(state.commits()));

        let api = Arc::new(Api {
            home: home.clone(),
            config: Arc::new(config.clone()),
            wiki: Wiki::new(hub.repository(fleet_core::wiki::REPO), layout.wiki_index(), state.clone()),
            state,
            archive,
            hub,
            blobs: Blobs::open(layout.blobs())?,
            logs: Logs::open(layout.logs())?,
            vault,
            keyring,
            channels: Channels::open(layout.channels())?,
            authority,
            logins,
            metrics,
            address: address.clone(),
            on_bus: bus.admitted(),
            listen,
            web,
            errands: Default::default(),
            failures: Default::default(),
            clean_up: Default::default(),
            exporting: Default::default(),
        });
        parts.spawn(api.clone().open_wiki());
        parts.spawn(api.clone().prepare_runs(due));
        parts.spawn(api.clone().tend_forges());
        parts.spawn(api.clone().collect_daily());
        parts.spawn(api.clone().repeat(Chore::Backup));
        parts.spawn(api.clone().repeat(Chore::Export));
        parts.spawn(api.clone().feed_observers(route));
        parts.spawn(api::serve(api, listener).await?);
        Ok(Self { address, git_version, nats, parts, bus })
    }

    /// Serves until `stop`, or until a part that can't be restarted fails.
    pub async fn run(mut self, stop: CancellationToken) -> Result<(), Error> {
        let result = tokio::select! {
            () = stop.cancelled() => Ok(()),
            never = self.bus.supervise() => never,
            error = first_failure(&mut self.parts) => Err(error),
        };
        self.bus.stop().await;
        result
    }
}

/// Has the accounts that an existing NATS cluster is to include.
pub fn rights_file(home: &Home) -> PathBuf {
    home.controller().join("nats-rights.conf")
}

fn settings(config: &Config) -> Settings {
    Settings {
        reassign_after: config.reassign_after.unwrap_or(limits::REASSIGN_AFTER),
        daily_budget: config.daily_budget.unwrap_or_default(),
        zone: TimeZone::system().to_offset(Timestamp::now()),
    }
}

/// When one part fails, others may end first for want of it. This waits for the one that knows why.
async fn first_failure(parts: &mut JoinSet<Result<(), Error>>) -> Error {
    while let Some(Ok(ended)) = parts.join_next().await {
        match ended {
            Ok(()) | Err(Error::Stopping) => {}
            Err(error) => return error,
        }
    }
    Error::Stopping
}
