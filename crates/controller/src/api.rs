//! The gRPC API. Its handlers parse, ask the core or the archive, and describe the answer; they hold no rules.

mod access;
mod backups;
mod board;
mod briefing;
mod briefs;
mod changes;
mod channels;
mod chores;
mod commands;
mod connections;
mod debug_key;
mod devices;
mod export;
mod feed;
mod follow;
mod forges;
mod gc;
mod guests;
mod installs;
mod intake;
mod lists;
mod machines;
mod memory;
mod notices;
mod observers;
mod repos;
mod requests;
mod roles;
mod routes;
mod schedules;
mod secrets;
mod sessions;
mod sign_ins;
mod skills;
mod status;
mod streams;
mod submit;
mod tasks;
mod transfers;
mod usage;
mod view;
mod wait;
mod wiki;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use fleet_core::limits;
use fleet_link::config::Config;
use fleet_link::home::Home;
use fleet_link::identity::Address;
use fleet_link::{client, tls};
use fleet_proto::enrolment_server::EnrolmentServer;
use fleet_proto::fleet_server::FleetServer;
use fleet_proto::forges_server::ForgesServer;
use fleet_proto::hub_server::HubServer;
use fleet_proto::membership_server::MembershipServer;
use fleet_proto::memory_server::MemoryServer;
use fleet_proto::schedules_server::SchedulesServer;
use fleet_proto::sessions_server::SessionsServer;
use fleet_proto::surfaces_server::SurfacesServer;
use fleet_proto::uploads_server::UploadsServer;
use fleet_proto::wiki_server::WikiServer;
use futures_util::FutureExt;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, watch};
use tokio_rustls::TlsAcceptor;
use tonic::transport::Server;

use self::access::Guard;
use self::routes::Routes;
use crate::Error;
use crate::authority::Authority;
use crate::blobs::Blobs;
use crate::bus::Logins;
use crate::channels::Channels;
use crate::errands::Errands;
use crate::hub::Hub;
use crate::keyring::Keyring;
use crate::logs::Logs;
use crate::metrics::Metrics;
use crate::rations::Debts;
use crate::state::{Roster, State};
use crate::store::Archive;
use crate::vault::Vault;
use crate::wiki::Wiki;

const LARGEST_ENROLMENT: usize = 8 << 10;
/// Of a stream.
const LARGEST_PART: usize = 1 << 20;
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub(crate) struct Api {
    pub(crate) home: Home,
    pub(crate) config: Arc<Config>,
    pub(crate) state: State,
    pub(crate) archive: Archive,
    pub(crate) hub: Hub,
    pub(crate) wiki: Wiki,
    pub(crate) blobs: Blobs,
    pub(crate) logs: Logs,
    pub(crate) vault: Vault,
    pub(crate) keyring: Keyring,
    pub(crate) channels: Channels,
    pub(crate) authority: Arc<Authority>,
    /// Set if the bus is an existing cluster.
    pub(crate) logins: Option<Logins>,
    pub(crate) metrics: Metrics,
    pub(crate) errands: Errands,
    /// The enrolments and renewals that have failed.
    pub(crate) failures: Debts<IpAddr>,
    pub(crate) address: Address,
    pub(crate) listen: IpAddr,
    /// Where the web board listens.
    pub(crate) web: SocketAddr,
    /// Whoever holds it is alone in deleting blobs, or knows that none is deleted.
    pub(crate) clean_up: Arc<Mutex<()>>,
    pub(crate) exporting: Mutex<()>,
    /// The members that the bus lets in.
    pub(crate) on_bus: watch::Receiver<Roster>,
}

/// Sets the server up, and returns the future that runs it.
pub(crate) async fn serve(
    api: Arc<Api>,
    listener: std::net::TcpListener,
) -> Result<impl Future<Output = Result<(), Error>>, Error> {
    listener.set_nonblocking(true)?;
    let acceptor = TlsAcceptor::from(Arc::new(tls::server(&api.authority.server)?));
    let connections = connections::accept(TcpListener::from_std(listener)?, acceptor, api.state.roster());

    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<FleetServer<Routes>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(fleet_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };

    let routes = Routes(api.clone());
    let services = tonic::service::Routes::new(health)
        .add_service(EnrolmentServer::new(routes.clone()).max_decoding_message_size(LARGEST_ENROLMENT))
        .add_service(MembershipServer::new(routes.clone()))
        .add_service(SessionsServer::new(routes.clone()))
        .add_service(ForgesServer::new(routes.clone()))
        .add_service(MemoryServer::new(routes.clone()))
        .add_service(WikiServer::new(routes.clone()))
        .add_service(
            SchedulesServer::new(routes.clone()).max_decoding_message_size(limits::PLAN_BYTES as usize),
        )
        .add_service(FleetServer::new(routes.clone()).max_decoding_message_size(limits::PLAN_BYTES as usize))
        .add_service(
            SurfacesServer::new(routes.clone()).max_decoding_message_size(limits::PLAN_BYTES as usize),
        )
        .add_service(HubServer::new(routes.clone()).max_decoding_message_size(LARGEST_PART))
        .add_service(UploadsServer::new(routes).max_decoding_message_size(LARGEST_PART))
        .add_service(reflection().build_v1().map_err(io::Error::other)?)
        .add_service(reflection().build_v1alpha().map_err(io::Error::other)?);

    let guard = Arc::new(Guard::new(api, services.prepare()));
    let service = tower::service_fn(move |request| {
        let guard = guard.clone();
        async move { Ok::<_, !>(guard.call(request).await) }
    });
    let server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(KEEP_ALIVE))
        .max_frame_size(client::FRAME_BYTES);
    Ok(server.serve_with_incoming(service, connections).map(|ended| Ok(ended.map_err(io::Error::other)?)))
}
