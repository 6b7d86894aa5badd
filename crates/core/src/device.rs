//! Phones, and the builds on their way to them.

use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Malformed;
use crate::attempt::Artifact;
use crate::id::{DeliveryId, MemberId, TaskId};
use crate::member::Incarnation;
use crate::name::Name;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub name: Name,
    /// Where adb listens, as `HOST:PORT`.
    pub address: String,
    /// The node that reaches it.
    pub via: Name,
}

const ADB_PORT: u16 = 5555;

/// `HOST:PORT` from a host name or an IP address, with or without a port.
pub fn parse_address(text: &str) -> Result<String, Malformed> {
    if let Ok(address) = text.parse::<SocketAddr>() {
        return Ok(address.to_string());
    }
    if let Ok(ip) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Ok(SocketAddr::new(ip, ADB_PORT).to_string());
    }

    let (host, port) = text.split_once(':').map_or((text, Ok(ADB_PORT)), |(host, port)| (host, port.parse()));
    let is_host = (1..=253).contains(&host.len())
        && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    match port {
        Ok(port) if is_host => Ok(format!("{host}:{port}")),
        _ => Err(Malformed::new(text, "an address of the form HOST or HOST:PORT")),
    }
}

/// What a node last saw of a phone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contact {
    #[default]
    Unknown,
    Online {
        model: String,
        android: String,
    },
    /// It answers, but its owner has not allowed this node's key.
    Unauthorised,
    Offline {
        reason: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub id: DeliveryId,
    /// A phone gets its deliveries one at a time in this order, so the newest build wins.
    pub seq: u64,
    pub device: Name,
    pub artifact: Artifact,
    /// The task that built it, unless a person supplied it.
    pub task: Option<TaskId>,
    pub state: DeliveryState,
    pub since: Timestamp,
    pub interruptions: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Pending,
    Installing { node: MemberId, incarnation: Incarnation },
    Installed,
    Superseded { reason: String },
    Failed { reason: String },
}

impl DeliveryState {
    pub fn is_finished(&self) -> bool {
        !matches!(self, Self::Pending | Self::Installing { .. })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstallOutcome {
    Installed,
    /// The phone said no, and would say so again.
    Refused {
        reason: String,
    },
    /// The link broke, so a later try may pass.
    Interrupted {
        reason: String,
    },
}
