//! The way onto the bus: the controller's own server, or an existing cluster.

use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr};
use fleet_proto as pb;
use serde::{Deserialize, Serialize};

use crate::identity::{Address, CONTROLLER_NAME, Credentials, Identity, host_and_port};
use crate::{Error, disk};

/// An existing NATS cluster, and one member's login there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub servers: Vec<String>,
    /// Unset if the system's own authorities vouch for the servers.
    pub authority_pem: Option<String>,
    pub user: String,
    pub password: String,
}

impl From<pb::Cluster> for Cluster {
    fn from(pb::Cluster { servers, authority_pem, user, password }: pb::Cluster) -> Self {
        Self { servers, authority_pem, user, password }
    }
}

impl From<Cluster> for pb::Cluster {
    fn from(Cluster { servers, authority_pem, user, password }: Cluster) -> Self {
        Self { servers, authority_pem, user, password }
    }
}

#[derive(Debug, Clone)]
pub struct Route {
    pub controller: Address,
    pub cluster: Option<Cluster>,
    pub credentials: Credentials,
}

impl Route {
    pub fn of(identity: &Identity) -> Self {
        let Identity { membership, credentials } = identity.clone();
        Self { controller: membership.controller, cluster: membership.cluster, credentials }
    }

    /// Each is `HOST:PORT`.
    pub fn servers(&self) -> Vec<String> {
        let Address { hosts, bus_port, .. } = &self.controller;
        let own = || hosts.iter().map(|host| host_and_port(host, *bus_port)).collect();
        self.cluster.as_ref().map_or_else(own, |cluster| cluster.servers.clone())
    }

    /// Returns at once, with a client that connects and reconnects for as long as it lives.
    pub async fn connect(&self, options: ConnectOptions) -> Result<async_nats::Client, Error> {
        let options = options
            .retry_on_initial_connect()
            .ping_interval(Duration::from_secs(3))
            .reconnect_delay_callback(|tries| Duration::from_millis(50 * (tries.clamp(1, 21) as u64 - 1)));
        self.dial(options).await
    }

    /// Tries each server once.
    pub async fn probe(&self) -> Result<(), Error> {
        self.dial(ConnectOptions::new()).await.map(drop)
    }

    async fn dial(&self, options: ConnectOptions) -> Result<async_nats::Client, Error> {
        let servers = self.servers().into_iter().map(|server| format!("tls://{server}").parse());
        let servers: Vec<ServerAddr> = servers.collect::<Result<_, _>>()?;
        let options = self
            .identified(options)?
            .add_client_certificate(self.credentials.certificate(), self.credentials.key())
            .require_tls(true)
            .ignore_discovered_servers()
            .connection_timeout(Duration::from_secs(3));
        options.connect(servers).await.map_err(|error| Error::Bus(error.to_string()))
    }

    /// A cluster may know its users by their passwords or by their certificates, so it is shown both.
    fn identified(&self, options: ConnectOptions) -> Result<ConnectOptions, Error> {
        let Some(Cluster { authority_pem, user, password, .. }) = self.cluster.clone() else {
            let options = options.tls_server_name(CONTROLLER_NAME).retain_servers_order();
            return Ok(options.add_root_certificates(self.credentials.authority()));
        };
        let options = options.user_and_password(user, password);
        let Some(pem) = authority_pem else { return Ok(options) };
        disk::write(&self.credentials.cluster_authority(), pem)?;
        Ok(options.add_root_certificates(self.credentials.cluster_authority()))
    }
}
