//! The only place that calls a forge: GitHub, or Gitea and Forgejo, whose API is modelled on GitHub's.
//!
//! One client serves both, and turns on [`Kind`] where they differ. It holds no rules and stores nothing. Whatever it
//! makes it first looks for, so any call may be repeated after a crash.

mod access;
mod checks;
mod issues;
mod login;
mod pulls;
mod remarks;
mod wire;

use std::collections::VecDeque;
use std::time::Duration;

use fleet_core::text::roughly;
use jiff::SignedDuration;
use serde::de::IgnoredAny;

use self::access::Outsiders;
pub use self::issues::{Bookmark, Labelled};
pub use self::login::{Kind, Login};
pub use self::pulls::{Opening, PullRequest};
use self::wire::Wire;

/// Its calls are made one at a time, as GitHub asks.
pub struct Forge {
    wire: Wire,
    outsiders: Outsiders,
    /// The ends of the latest failed jobs' logs.
    logs: VecDeque<(u64, String)>,
}

/// One repository on a forge.
pub struct Project<'a> {
    forge: &'a mut Forge,
    /// `OWNER/NAME`
    name: String,
}

impl Forge {
    pub fn new(login: Login) -> Result<Self, Error> {
        Ok(Self { wire: Wire::new(login)?, outsiders: Outsiders::default(), logs: VecDeque::new() })
    }

    pub fn login(&self) -> &Login {
        &self.wire.login
    }

    /// The one that git reaches at this URL.
    pub fn project(&mut self, upstream: &str) -> Option<Project<'_>> {
        Some(Project { name: self.login().project_at(upstream)?, forge: self })
    }
}

impl Project<'_> {
    fn kind(&self) -> Kind {
        self.forge.login().kind
    }

    fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("repos/{}/{rest}", self.name)
    }

    /// Nothing for what has been deleted. A repository that the token can't see looks the same, and is an error.
    async fn unless_gone<T>(&mut self, answer: Result<T, Error>) -> Result<Option<T>, Error> {
        match answer {
            Err(Error::NotFound) => {
                self.forge.wire.get::<IgnoredAny>(&format!("repos/{}", self.name), &[]).await.map(|_| None)
            }
            other => other.map(Some),
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("it refuses the token; give another with `fleet forge login`")]
    BadToken,
    #[error("the token may not do that: {0}")]
    Forbidden(String),
    #[error("it has no such repository, or none that the token may see")]
    NotFound,
    #[error(
        "it answers from another address now; name that with `fleet repo set --upstream` and `fleet forge login`"
    )]
    Moved,
    #[error("it refused: {0}")]
    Refused(String),
    #[error("it limits the rate of calls, and has asked for a wait of {}", roughly(SignedDuration::try_from(*.0).unwrap_or_default()))]
    Limited(Duration),
    #[error("it could not be reached: {0}")]
    Unreachable(String),
    #[error("its answer is not that of a forge of this kind: {0}")]
    Garbled(String),
}

impl Error {
    /// Whether it may well end without a person.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Limited(_) | Self::Unreachable(_))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(fleet_link::http::cause(error))
    }
}
