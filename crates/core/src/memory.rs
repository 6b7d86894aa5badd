//! Facts that outlast a task: whose they are, and which of them a question brings back.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::actor::Actor;
use crate::brief::quote;
use crate::id::{FactId, TaskId};
use crate::name::Name;
use crate::rejection::Rejection;
use crate::text::clip;
use crate::{Malformed, limits};

/// The tag of what a person said to set a role's work right.
pub const CORRECTION: &str = "correction";

/// A new fact counts this much more than a very old one, and loses half of that lead in so many days.
const LEAD: f64 = 0.5;
const HALF_LIFE_DAYS: f64 = 30.0;
/// A fact of this length has its words counted at three quarters.
const LONG_BYTES: f64 = 2048.0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub id: FactId,
    pub scope: Scope,
    /// What its author calls it. A later fact of the same name and scope takes its place.
    pub doc: Option<String>,
    pub text: String,
    pub context: Option<String>,
    /// When it was so, which may be before it was retained.
    pub time: Timestamp,
    pub tags: BTreeSet<String>,
    pub author: Actor,
    /// The task that it comes from.
    pub task: Option<TaskId>,
}

impl Fact {
    pub(crate) fn check(&self, now: Timestamp) -> Result<(), Rejection> {
        if self.time.duration_since(now) > SignedDuration::from_hours(24) {
            return Err(Malformed::new(&self.time.to_string(), "a time that has come").into());
        }
        let labels =
            self.tags.iter().map(|tag| ("a tag", tag)).chain(self.doc.iter().map(|doc| ("the id", doc)));
        for (what, label) in labels {
            Rejection::check_text(what, label)?;
            Rejection::check_size(what, label, limits::KEY_BYTES)?;
        }
        if self.tags.len() > limits::TAGS {
            return Err(Rejection::TooMany { what: "tags on a fact", limit: limits::TAGS });
        }
        Rejection::check_size(
            "the context",
            self.context.as_deref().unwrap_or_default(),
            limits::CONTEXT_BYTES,
        )?;
        Rejection::check_size("the fact", &self.text, limits::FACT_BYTES)?;
        Rejection::check_text("the fact", &self.text)
    }

    /// All that it is found by.
    pub fn words(&self) -> String {
        let parts = [&self.text].into_iter().chain(&self.context).chain(&self.doc).chain(&self.tags);
        parts.map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    fn worth(&self, relevance: f64, now: Timestamp) -> f64 {
        let days = now.duration_since(self.time).as_secs_f64().max(0.0) / 86_400.0;
        let brevity = 0.5 + 0.5 / (1.0 + self.text.len() as f64 / LONG_BYTES);
        relevance * brevity * (1.0 + LEAD * 0.5_f64.powf(days / HALF_LIFE_DAYS))
    }

    /// As a model is shown it.
    pub fn quoted(&self) -> String {
        let body =
            self.context.iter().fold(self.text.clone(), |text, context| format!("({context})\n{text}"));
        format!(
            "[{}] from {}, {}\n{}",
            self.id,
            self.author.in_words(),
            self.time.strftime("%F"),
            quote(&body)
        )
    }
}

/// How much a recall may bring back.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    pub facts: usize,
    /// Of their texts together.
    pub bytes: usize,
}

impl Allowance {
    /// The best that fit, of facts that each come with their relevance.
    pub fn best(self, mut found: Vec<(Fact, f64)>, now: Timestamp) -> Vec<Fact> {
        found.iter_mut().for_each(|(fact, score)| *score = fact.worth(*score, now));
        found.sort_by(|one, other| other.1.total_cmp(&one.1));
        self.fill(found.into_iter().map(|(fact, _)| fact))
    }

    /// Those that fit, in their order. The first is cut if it has to be, so that a long fact can be found at all.
    pub fn fill(self, facts: impl IntoIterator<Item = Fact>) -> Vec<Fact> {
        let mut room = self.bytes;
        let fit = |(place, mut fact): (usize, Fact)| {
            if place == 0 && fact.text.len() > room {
                fact.text = clip(&fact.text, room.saturating_sub('…'.len_utf8())).into();
            }
            room = room.checked_sub(fact.text.len())?;
            Some(fact)
        };
        facts.into_iter().enumerate().filter_map(fit).take(self.facts).collect()
    }
}

/// The goal of a task that answers a question from facts, which are given as [`Fact::quoted`] has them.
pub fn reflection(question: &str, facts: &[Fact]) -> String {
    let facts: Vec<_> = facts.iter().map(Fact::quoted).collect();
    format!("{}\n\n{}\n{}\n", question.trim(), include_str!("memory/reflect.md"), facts.join("\n\n"))
}

/// Whose a fact is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub enum Scope {
    Fleet,
    Repo(Name),
    /// `repo` is set for a role that a repository defines.
    Role {
        repo: Option<Name>,
        name: Name,
    },
}

impl FromStr for Scope {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        Ok(match text.split_once(':') {
            None if text == "fleet" => Self::Fleet,
            Some(("repo", name)) => Self::Repo(name.parse()?),
            Some(("role", role)) if let Some((repo, name)) = role.split_once('/') => {
                Self::Role { repo: Some(repo.parse()?), name: name.parse()? }
            }
            Some(("role", name)) => Self::Role { repo: None, name: name.parse()? },
            _ => {
                return Err(Malformed::new(
                    text,
                    "a scope: write fleet, repo:NAME, role:NAME or role:REPO/NAME",
                ));
            }
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fleet => write!(f, "fleet"),
            Self::Repo(name) => write!(f, "repo:{name}"),
            Self::Role { repo: None, name } => write!(f, "role:{name}"),
            Self::Role { repo: Some(repo), name } => write!(f, "role:{repo}/{name}"),
        }
    }
}
