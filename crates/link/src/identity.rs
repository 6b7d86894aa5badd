//! A member's certificate and key, and where its controller is.

use std::path::{Path, PathBuf};

use fleet_core::hash::Digest;
use fleet_core::id::MemberId;
use fleet_core::member::MemberRole;
use fleet_core::name::Name;
use rustls::pki_types::CertificateDer;
use serde::{Deserialize, Serialize};

use crate::bus::Cluster;
use crate::client::Client;
use crate::crypto::sha256;
use crate::home::Home;
use crate::{Error, disk, tls};

/// The name that the controller is verified by, so that a new address needs no new certificate.
pub const CONTROLLER_NAME: &str = "controller.fleet";

/// The name in a member's certificate, which is also its user on the bus.
pub fn certified_name(id: MemberId, role: MemberRole) -> String {
    format!("{id}.{role}.fleet")
}

/// A folder with the three files that mutual TLS needs.
#[derive(Debug, Clone)]
pub struct Credentials(pub PathBuf);

impl Credentials {
    pub fn authority(&self) -> PathBuf {
        self.0.join("authority.pem")
    }

    /// What a client with no certificate pins.
    pub fn authority_fingerprint(&self) -> Result<Digest, Error> {
        Ok(sha256(&tls::read_pem::<CertificateDer>(&self.authority())?))
    }

    /// Who has signed the certificates of an existing NATS cluster.
    pub fn cluster_authority(&self) -> PathBuf {
        self.0.join("cluster-authority.pem")
    }

    pub fn certificate(&self) -> PathBuf {
        self.0.join("certificate.pem")
    }

    pub fn key(&self) -> PathBuf {
        self.0.join("key.pem")
    }

    pub fn save(&self, authority: &str, certificate: &str, key: &str) -> Result<(), Error> {
        disk::create_private_dir(&self.0)?;
        disk::write(&self.authority(), authority)?;
        disk::write(&self.certificate(), certificate)?;
        Ok(disk::write(&self.key(), key)?)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Address {
    /// In order of preference.
    pub hosts: Vec<String>,
    pub port: u16,
    pub bus_port: u16,
}

/// `HOST:PORT`, with an IPv6 address in brackets.
pub fn host_and_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub id: MemberId,
    pub name: Name,
    pub controller: Address,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Cluster>,
}

impl Membership {
    pub fn with_bus(mut self, bus: fleet_proto::Bus) -> Self {
        self.controller.bus_port = bus.port.try_into().unwrap_or_default();
        self.cluster = bus.cluster.map(Cluster::from);
        self
    }
}

#[derive(Debug, Clone)]
pub struct Identity {
    pub membership: Membership,
    pub credentials: Credentials,
}

impl Identity {
    pub fn find(home: &Home, role: MemberRole) -> Result<Option<Self>, Error> {
        let folder = home.identity(role);
        let membership = disk::read_json(&membership_file(&folder))?;
        Ok(membership.map(|membership| Self { membership, credentials: Credentials(folder) }))
    }

    pub fn load(home: &Home, role: MemberRole) -> Result<Self, Error> {
        Self::find(home, role)?.ok_or_else(|| Error::NoIdentity { home: home.path().into(), role })
    }

    /// The node and the operator, of whichever the folder has.
    pub fn all(home: &Home) -> Result<Vec<(MemberRole, Self)>, Error> {
        let find = |role| Some(Self::find(home, role).transpose()?.map(|identity| (role, identity)));
        [MemberRole::Node, MemberRole::Operator].into_iter().filter_map(find).collect()
    }

    /// Whether its file now says something else.
    pub fn is_outdated(&self) -> bool {
        let saved = disk::read_json::<Membership>(&membership_file(&self.credentials.0));
        saved.is_ok_and(|saved| saved.is_some_and(|saved| saved != self.membership))
    }

    /// The same, with the bus where its controller now says that it is.
    pub async fn locate(&self, client: &Client) -> Result<Self, Error> {
        let bus = client.membership().locate(()).await?.into_inner();
        Ok(Self { membership: self.membership.clone().with_bus(bus), credentials: self.credentials.clone() })
    }

    /// The identity exists from this moment, so its credentials are saved first.
    pub fn save(&self) -> Result<(), Error> {
        Ok(disk::write_json(&membership_file(&self.credentials.0), &self.membership)?)
    }
}

fn membership_file(folder: &Path) -> PathBuf {
    folder.join("membership.json")
}
