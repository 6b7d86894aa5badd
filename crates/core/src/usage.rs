//! What agents use, and budgets for it.

use std::fmt;
use std::str::FromStr;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Malformed;
use crate::engine::Engine;
use crate::id::TaskId;
use crate::limits;
use crate::name::Name;
use crate::text::{amount, dollars};

/// Every count only grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Sessions of agents.
    pub runs: u64,
    /// Read, from a cache or not, and written.
    pub tokens: u64,
    /// How many of them `micro_usd` is for. The cost of the rest is unknown.
    pub priced: u64,
    pub micro_usd: u64,
}

impl Usage {
    pub const RUN: Self = Self { runs: 1, tokens: 0, priced: 0, micro_usd: 0 };

    pub fn plus(self, more: Self) -> Self {
        self.zip(more, u64::saturating_add)
    }

    pub fn beyond(self, earlier: Self) -> Self {
        self.zip(earlier, u64::saturating_sub)
    }

    pub(crate) fn believable(self) -> Self {
        self.zip(self, |count, _| count.min(limits::USAGE))
    }

    fn zip(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            runs: join(self.runs, other.runs),
            tokens: join(self.tokens, other.tokens),
            priced: join(self.priced, other.priced),
            micro_usd: join(self.micro_usd, other.micro_usd),
        }
    }
}

/// What a task used on one day with one engine.
#[derive(Debug, Clone, PartialEq)]
pub struct Expense {
    pub day: Date,
    pub task: TaskId,
    pub role: Option<Name>,
    pub engine: Engine,
    pub usage: Usage,
}

/// Written like `5usd`, `2M` or `20runs`, or several of those with commas. The first to be reached counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub micro_usd: Option<u64>,
    pub runs: Option<u64>,
}

impl Budget {
    /// Whether a session that is under way must stop.
    pub fn is_spent_by(self, usage: Usage) -> bool {
        let is_reached = |most: Option<u64>, used| most.is_some_and(|most| used >= most);
        is_reached(self.tokens, usage.tokens) || is_reached(self.micro_usd, usage.micro_usd)
    }

    pub fn allows_run_after(self, usage: Usage) -> bool {
        !self.is_spent_by(usage) && self.runs.is_none_or(|most| usage.runs < most)
    }

    /// Whether it could stop that engine.
    pub fn can_bound(self, engine: &Engine) -> bool {
        engine.has_meter() || self.micro_usd.is_none() || self.tokens.is_some()
    }

    /// What one session may use of it.
    pub(crate) fn left_after(self, usage: Usage) -> Self {
        let tokens = self.tokens.map(|most| most.saturating_sub(usage.tokens));
        Self {
            tokens,
            micro_usd: self.micro_usd.map(|most| most.saturating_sub(usage.micro_usd)),
            runs: None,
        }
    }

    pub(crate) fn within(self, other: Self) -> Self {
        let least = |one: Option<u64>, other| one.into_iter().chain(other).min();
        Self {
            tokens: least(self.tokens, other.tokens),
            micro_usd: least(self.micro_usd, other.micro_usd),
            runs: least(self.runs, other.runs),
        }
    }
}

impl FromStr for Budget {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let (mut budget, lower) = (Self::default(), text.to_lowercase());
        for part in lower.split(',').map(str::trim).filter(|_| !text.is_empty()) {
            let (slot, number, scale) = match part {
                _ if let Some(it) = part.strip_suffix("usd").or(part.strip_prefix('$')) => {
                    (&mut budget.micro_usd, it, 1e6)
                }
                _ if let Some(it) = part.trim_end_matches('s').strip_suffix("run") => {
                    (&mut budget.runs, it, 1.0)
                }
                _ => (&mut budget.tokens, part.trim_suffix("tokens"), 1.0),
            };
            // A second of one kind is likely half of a number such as 2,000.
            let value = parse_amount(number).map(|it| (it * scale).round() as u64).filter(|_| slot.is_none());
            *slot =
                Some(value.ok_or_else(|| {
                    Malformed::new(text, "a budget like 5usd, 2M (tokens), 20runs or 5usd,2M")
                })?);
        }
        Ok(budget)
    }
}

/// A number such as `1.5k` or `2M`.
pub(crate) fn parse_amount(text: &str) -> Option<f64> {
    let text = text.trim().to_lowercase().replace('_', "");
    let scales = [("k", 1e3), ("m", 1e6), ("b", 1e9), ("", 1.0)];
    let (digits, scale) =
        scales.into_iter().find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)))?;
    digits.trim().parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0).map(|it| it * scale)
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tokens = |count| match count {
            1_000_000.. if count % 1000 == 0 => format!("{}M", count as f64 / 1e6),
            _ => count.to_string(),
        };
        let money = self.micro_usd.map(|micros| format!("{}usd", micros as f64 / 1e6));
        let parts = [money, self.tokens.map(tokens), self.runs.map(|runs| format!("{runs}runs"))];
        f.pad(&parts.into_iter().flatten().collect::<Vec<_>>().join(","))
    }
}

/// As in `2 runs, 1.2M tokens, $3.40`.
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = if self.runs == 1 { "run" } else { "runs" };
        write!(f, "{} {runs}, {} tokens, {}", self.runs, amount(self.tokens), self.cost())
    }
}

impl Usage {
    /// What isn't known is never shown as free.
    pub fn cost(self) -> String {
        match self.priced {
            0 if self.tokens > 0 || self.runs > 0 => "cost unknown".into(),
            priced if priced < self.tokens => format!("at least {}", dollars(self.micro_usd)),
            _ => dollars(self.micro_usd),
        }
    }
}
