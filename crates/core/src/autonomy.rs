//! How far a repository's work goes without a person.

use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::Malformed;
use crate::hash::CommitId;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Autonomy {
    /// A person approves each landing.
    Gated,
    /// Work lands on the hub, and nothing leaves it.
    #[default]
    Land,
    /// Each piece of work has a branch of its own, which goes upstream as a pull request.
    Pr,
    /// Trunk is pushed upstream.
    Push,
}

impl Autonomy {
    pub fn sends(self) -> bool {
        matches!(self, Self::Pr | Self::Push)
    }
}

impl FromStr for Autonomy {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let level = Self::VARIANTS.iter().find(|level| level.to_string() == text);
        level
            .copied()
            .ok_or_else(|| Malformed::new(text, "a level of autonomy: write gated, land, pr or push"))
    }
}

/// A commit that upstream has yet to take.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unsent {
    pub commit: CommitId,
    pub not_before: Timestamp,
    /// The tries that have failed in a row, and why the last did.
    pub failures: u32,
    pub trouble: Option<String>,
}

/// Why upstream didn't take a push. The words are git's or the server's, without any login.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rebuff {
    /// It has commits that the push lacks.
    Diverged,
    /// It no longer has what it took last time. Someone may have purged a secret, which a push would put back.
    Rewritten,
    Login(String),
    /// As a protected branch does.
    Declined(String),
    Unreachable(String),
}
