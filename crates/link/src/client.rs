//! The gRPC connection to the controller. It is made on first use, and made again whenever it breaks.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use fleet_core::protocol;
use fleet_proto::fleet_client::FleetClient;
use fleet_proto::forges_client::ForgesClient;
use fleet_proto::hub_client::HubClient;
use fleet_proto::membership_client::MembershipClient;
use fleet_proto::memory_client::MemoryClient;
use fleet_proto::schedules_client::SchedulesClient;
use fleet_proto::surfaces_client::SurfacesClient;
use fleet_proto::uploads_client::UploadsClient;
use fleet_proto::wiki_client::WikiClient;
use fleet_proto::{FleetStatus, StatusRequest};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper_util::rt::TokioIo;
use prost::Message;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tonic::metadata::MetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint, Uri};
use tonic::{Code, Request, Status};

use crate::identity::{CONTROLLER_NAME, Identity, host_and_port};
use crate::ticket::{Sessions, Ticket};
use crate::{Error, certificate, tls};

/// A client's `user-agent` is this and its protocol version.
pub const AGENT: &str = "fleet-protocol/";
/// The code of the answer to a client of another version.
pub const MISMATCH: Code = Code::Aborted;
/// Large enough that a file's chunk is one frame.
pub const FRAME_BYTES: u32 = 256 << 10;
const UNREACHABLE: &str = "can't reach the controller";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long each address has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(300);
const KEEP_ALIVE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Client(pub(crate) Channel, pub(crate) Voice);

/// In whose name calls are made.
#[derive(Debug, Clone)]
pub enum Voice {
    Own,
    Guest(fleet_proto::Guest),
    /// A person's, through the web board or a chat.
    Surface(&'static str),
    /// A session's own, which needs no operator.
    Session(Ticket),
}

impl Interceptor for Voice {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let headers = request.metadata_mut();
        match self {
            Self::Own => {}
            Self::Session(ticket) => return ticket.call(request),
            Self::Guest(guest) => {
                _ = headers
                    .insert_bin(fleet_proto::GUEST_KEY, MetadataValue::from_bytes(&guest.encode_to_vec()))
            }
            Self::Surface(name) => {
                _ = headers.insert(fleet_proto::SURFACE_KEY, MetadataValue::from_static(name))
            }
        }
        Ok(request)
    }
}

impl Client {
    pub fn new(identity: &Identity) -> Result<Self, Error> {
        let (address, credentials) = (&identity.membership.controller, identity.credentials.clone());
        tls::member(&credentials)?;
        let tls = Box::new(move || tls::member(&credentials));
        Ok(Self(channel(Dialler { tls, hosts: address.hosts.clone(), port: address.port }), Voice::Own))
    }

    /// The same, after renewing the certificate if that is due.
    pub async fn renewed(identity: &Identity) -> Result<Self, Error> {
        certificate::keep_fresh(identity).await?;
        Self::new(identity)
    }

    /// It shares the connection.
    pub fn speaking(&self, voice: Voice) -> Self {
        Self(self.0.clone(), voice)
    }

    pub fn surfaces(&self) -> SurfacesClient<InterceptedService<Channel, Voice>> {
        SurfacesClient::with_interceptor(self.0.clone(), self.1.clone()).max_decoding_message_size(usize::MAX)
    }

    pub fn fleet(&self) -> FleetClient<InterceptedService<Channel, Voice>> {
        FleetClient::with_interceptor(self.0.clone(), self.1.clone()).max_decoding_message_size(usize::MAX)
    }

    pub fn memory(&self) -> MemoryClient<InterceptedService<Channel, Voice>> {
        MemoryClient::with_interceptor(self.0.clone(), self.1.clone()).max_decoding_message_size(usize::MAX)
    }

    pub fn wiki(&self) -> WikiClient<InterceptedService<Channel, Voice>> {
        WikiClient::with_interceptor(self.0.clone(), self.1.clone()).max_decoding_message_size(usize::MAX)
    }

    pub fn forges(&self) -> ForgesClient<InterceptedService<Channel, Voice>> {
        ForgesClient::with_interceptor(self.0.clone(), self.1.clone())
    }

    pub fn schedules(&self) -> SchedulesClient<InterceptedService<Channel, Voice>> {
        SchedulesClient::with_interceptor(self.0.clone(), self.1.clone())
            .max_decoding_message_size(usize::MAX)
    }

    pub fn hub(&self) -> HubClient<Channel> {
        HubClient::new(self.0.clone())
    }

    pub fn membership(&self) -> MembershipClient<Channel> {
        MembershipClient::new(self.0.clone()).max_decoding_message_size(usize::MAX)
    }

    pub fn uploads(&self) -> UploadsClient<Channel> {
        UploadsClient::new(self.0.clone())
    }

    /// The machines, repositories and phones, with no more of the tasks than a glance needs.
    pub async fn overview(&self) -> Result<FleetStatus, Status> {
        Ok(self.fleet().status(StatusRequest::BRIEF).await?.into_inner())
    }

    /// For a node to call on behalf of one of its sessions.
    pub fn sessions(&self, ticket: Ticket) -> Sessions {
        ticket.over(self.0.clone())
    }
}

/// Whether a call failed for want of the controller, and not by its answer.
pub fn is_unreachable(status: &Status) -> bool {
    status.code() == Code::Unavailable || status.source().is_some()
}

/// Says why the controller could not be reached, without the transport's own jargon.
pub fn outage(status: &Status) -> String {
    match status.message() {
        dialled if dialled.starts_with(UNREACHABLE) => dialled.into(),
        _ => "the connection to the controller broke".into(),
    }
}

/// The advice that came with a refusal.
pub fn hint(status: &Status) -> Option<String> {
    let bytes = status.metadata().get_bin(fleet_proto::HINT_KEY)?.to_bytes().ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// A refusal and its advice, or an outage, in words for a person.
pub fn explain_call(status: &Status) -> String {
    match hint(status) {
        _ if is_unreachable(status) => outage(status),
        Some(hint) => format!("{}; {hint}", status.message()),
        None => status.message().into(),
    }
}

pub(crate) fn channel(dialler: Dialler) -> Channel {
    let dialler = Arc::new(dialler);
    let connector = tower::service_fn(move |_| {
        let dialler = dialler.clone();
        async move { dialler.dial().await.map(|(_, stream)| TokioIo::new(stream)) }
    });
    // The connector does the TLS, so tonic is told to add none of its own.
    Endpoint::from_static("http://controller.fleet")
        .origin(Uri::from_static("https://controller.fleet"))
        .user_agent(format!("{AGENT}{}", protocol::VERSION))
        .expect("it is a valid header")
        .max_frame_size(FRAME_BYTES)
        .http2_keep_alive_interval(KEEP_ALIVE)
        .keep_alive_timeout(KEEP_ALIVE)
        .connect_with_connector_lazy(connector)
}

/// Reaches the controller at whichever of its addresses proves to be it.
pub(crate) struct Dialler {
    /// Asked at each dial, since a certificate may have been renewed.
    tls: Box<dyn Fn() -> Result<ClientConfig, Error> + Send + Sync>,
    hosts: Vec<String>,
    port: u16,
}

impl Dialler {
    /// With no certificate of its own.
    pub(crate) fn pinned(authority: &[u8], hosts: &[String], port: u16) -> Self {
        let authority = authority.to_vec();
        Self { tls: Box::new(move || tls::pinned(&authority)), hosts: hosts.into(), port }
    }

    pub(crate) async fn dial(&self) -> io::Result<(String, TlsStream<TcpStream>)> {
        let tries = (0..).zip(&self.hosts).map(|(place, host)| self.dial_after(HEAD_START * place, host));
        let mut tries: FuturesUnordered<_> = tries.collect();

        let mut failures = Vec::new();
        while let Some((host, result)) = tries.next().await {
            match result {
                Ok(stream) => return Ok((host.into(), stream)),
                Err(error) => {
                    failures.push(format!("{} ({})", host_and_port(host, self.port), explain(&error)))
                }
            }
        }
        Err(io::Error::other(format!("{UNREACHABLE} at {}", failures.join(" or "))))
    }

    async fn dial_after<'a>(
        &self,
        delay: Duration,
        host: &'a str,
    ) -> (&'a str, io::Result<TlsStream<TcpStream>>) {
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.connect(host)).await;
        (host, connected.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())))
    }

    async fn connect(&self, host: &str) -> io::Result<TlsStream<TcpStream>> {
        let stream = TcpStream::connect((host, self.port)).await?;
        stream.set_nodelay(true)?;
        let mut tls = (self.tls)().map_err(io::Error::other)?;
        tls.alpn_protocols = vec![b"h2".into()];
        let name = ServerName::try_from(CONTROLLER_NAME).map_err(io::Error::other)?;
        TlsConnector::from(Arc::new(tls)).connect(name, stream).await
    }
}

fn explain(error: &io::Error) -> String {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "what answers there is not this fleet's controller".into()
        }
        None if error.raw_os_error().is_some() => error.kind().to_string(),
        _ => error.to_string(),
    }
}
