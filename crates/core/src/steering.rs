//! An agent's session while it runs: its bounds, what it is told, and what it tells.

use std::fmt;
use std::str::FromStr;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::text::amount;
use crate::usage::{Budget, Usage, parse_amount};
use crate::{Malformed, limits};

/// Its node holds it to these, whether or not the controller is there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub allowance: Budget,
    /// How many tools it may call.
    pub max_turns: Option<u32>,
    pub handoff_at: Option<Fullness>,
    pub handoff_after: Option<SignedDuration>,
}

impl Bounds {
    pub fn is_too_full(self, context: Context) -> bool {
        let is_past = |fullness| match fullness {
            Fullness::Tokens(most) => context.used >= most,
            Fullness::Percent(most) => context.percent().is_some_and(|percent| percent >= most),
        };
        let usual = [Fullness::Tokens(limits::HANDOFF_TOKENS), Fullness::Percent(limits::HANDOFF_PERCENT)];
        self.handoff_at.map_or_else(|| usual.into_iter().any(is_past), is_past)
    }

    pub fn handoff_after(self) -> SignedDuration {
        self.handoff_after.unwrap_or(limits::ATTEMPT_TIMEOUT)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum Fullness {
    Tokens(u64),
    Percent(u64),
}

impl FromStr for Fullness {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let parsed = match text.strip_suffix('%') {
            Some(percent) => {
                percent.trim().parse().ok().filter(|it| (1..=100).contains(it)).map(Self::Percent)
            }
            None => parse_amount(text).filter(|tokens| *tokens >= 1000.0).map(|it| Self::Tokens(it as u64)),
        };
        parsed.ok_or_else(|| Malformed::new(text, "a size of context, like 150k or 60%"))
    }
}

impl fmt::Display for Fullness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tokens(tokens) => write!(f, "{tokens}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// What a person tells a running agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Steer {
    Say(String),
    HandOff,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub activity: Activity,
    /// The tool that it is using, or what holds it up.
    pub action: String,
    pub context: Option<Context>,
    pub usage: Usage,
    /// How many tools it has called.
    pub turns: u32,
    /// How many of its [`Steer`]s it has taken, and how many messages its engine can't take yet.
    pub steered: usize,
    pub queued: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Activity {
    Working,
    /// Before a turn, or between two.
    #[default]
    Idle,
    /// By its model's API, or by a question of its own.
    Blocked,
}

/// In tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub used: u64,
    pub window: Option<u64>,
}

impl Context {
    pub fn percent(self) -> Option<u64> {
        self.used.saturating_mul(100).checked_div(self.window?)
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.percent() {
            Some(percent) => write!(f, "context {percent}% full"),
            None => write!(f, "context at {} tokens", amount(self.used)),
        }
    }
}
