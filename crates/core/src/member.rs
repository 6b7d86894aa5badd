//! Who belongs to a fleet, how they got in, and what a node can do.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::guest::Guest;
use crate::hash::Digest;
use crate::id::{MemberId, RepoId};
use crate::name::Name;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: MemberId,
    pub name: Name,
    pub role: MemberRole,

    /// Whether it lives in the controller's own folder.
    pub founder: bool,
    /// Set on an operator that is an outside agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guest: Option<Guest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MemberRole {
    Operator,
    Node,
    /// It may read the events and the metrics, and nothing else.
    Observer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Invitation {
    /// The secret's digest. The secret itself is never stored.
    pub secret: Digest,
    pub role: MemberRole,
    pub expires: Timestamp,
    pub spent: bool,
    /// Whoever takes it up is this guest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guest: Option<Guest>,
}

/// One start of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incarnation {
    /// Counts the starts of the node's folder, so that a later start outranks an earlier one.
    pub number: u64,
    /// Tells apart two copies of one folder.
    pub nonce: u32,
}

impl Incarnation {
    /// Earlier than any start.
    pub const NONE: Self = Self { number: 0, nonce: 0 };
}

/// A node's admitted start, and what it said of itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub node: MemberId,
    pub incarnation: Incarnation,
    pub profile: Profile,
    /// How many of its slots have worked on each repository, and so have a warm clone of it.
    pub warm: BTreeMap<RepoId, usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub version: String,
    pub os: String,
    pub arch: String,
    pub cores: u32,
    /// How many agents it runs at once. Unless that is zero, it has one more slot for checks.
    pub slots: u32,
    /// Its toolchains and its owner's labels.
    pub labels: BTreeMap<String, String>,
    /// The engines that started when it tried them.
    pub engines: BTreeSet<Engine>,
    /// What its owner calls an engine's account, where that is not the one that other workers have.
    pub accounts: BTreeMap<Engine, String>,
    pub sandbox: Sandbox,
    /// The public key that its sessions' tickets are signed with, in hex.
    pub ticket_key: String,
}

impl Profile {
    pub fn takes_work(&self) -> bool {
        self.slots > 0 && self.sandbox != Sandbox::Unavailable
    }

    pub fn account<'a>(&'a self, engine: &'a Engine) -> &'a str {
        self.accounts.get(engine).map_or(engine.name(), String::as_str)
    }

    /// Whether it has the label `KEY` or `KEY=VALUE`.
    pub fn has(&self, need: &str) -> bool {
        match need.split_once('=') {
            Some((key, value)) => self.labels.get(key).is_some_and(|own| own == value),
            None => self.labels.contains_key(need),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Sandbox {
    #[strum(to_string = "landlock (ABI {abi})")]
    Landlock { abi: u32 },
    #[strum(to_string = "sandbox-exec")]
    Seatbelt,
    /// Its owner turned it off.
    Off,
    /// The system has none, so the node takes no work.
    #[default]
    Unavailable,
}
