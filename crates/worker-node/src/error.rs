//! What can go wrong on a node.

use std::io;

use fleet_link::{client, transfer};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}; give it a value with `fleet secret set`")]
    NoSecret(String),
    #[error("the controller turned this node away: {0}")]
    Refused(String),
    #[error("{0}")]
    ShutOut(String),
    #[error(transparent)]
    Git(#[from] fleet_git::Error),
    #[error(transparent)]
    Link(#[from] fleet_link::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// What to do next.
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Refused(_) => {
                Some("each machine needs its own FLEET_HOME and invitation, and the controller's version")
            }
            Self::ShutOut(_) => Some("to bring it back, run `fleet join` here with a new invitation"),
            Self::Git(error) => error.hint(),
            Self::Link(error) => error.hint(),
            Self::Io(_) | Self::NoSecret(_) => None,
        }
    }

    /// Whether the machine's owner has been told of it already, as of any outage.
    pub(crate) fn is_known(&self) -> bool {
        matches!(self, Self::Link(fleet_link::Error::Call(status)) if client::is_unreachable(status))
    }

    /// Whether it is only the controller being away or busy.
    pub(crate) fn is_outage(&self) -> bool {
        match self {
            Self::Link(error) => transfer::is_outage(error),
            // A stream that broke while git was reading it.
            Self::Git(fleet_git::Error::Io(error)) => {
                error.get_ref().and_then(|inner| inner.downcast_ref()).is_some_and(client::is_unreachable)
            }
            _ => false,
        }
    }
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        Self::Link(status.into())
    }
}
