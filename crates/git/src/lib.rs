//! The only place that runs `git`.
//!
//! In Fleet's own repositories git runs with none of the machine's settings, hooks or environment, and what
//! it writes is synced before the call returns.

mod blob;
mod bundle;
mod checkout;
mod copy;
mod files;
mod lfs;
mod merge;
mod notes;
mod patch;
mod publication;
mod remote;
mod repository;
mod revisions;
mod run;
mod sample;
mod upkeep;
mod wipe;
mod workspace;

use std::io;
use std::path::PathBuf;

pub use blob::blob_id;
pub use bundle::Scrutiny;
pub use checkout::{Checkout, REMOTE, without_login};
pub use files::File;
pub use notes::{Notes, Withheld};
pub use patch::Line;
pub use publication::Publication;
pub use remote::{Remote, Token, clone_tip};
pub use repository::Repository;
pub use revisions::Revision;
pub use run::require_version;
pub use sample::Sample;
pub use wipe::wipe;
pub use workspace::{Collected, Settled, Workspace};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git is not installed, or not on PATH")]
    Missing,
    #[error("git {found} is too old: this needs {}.{} or later", needed.0, needed.1)]
    TooOld { found: String, needed: (u32, u32) },
    #[error("{} is not in a git repository", .0.display())]
    NotARepository(PathBuf),
    #[error("git {command} failed: {message}")]
    Failed { command: String, message: String },
    #[error("it changes the submodule {0} in a way that only that repository can take")]
    InsideSubmodule(String),
    #[error("git gave an unexpected answer: {0}")]
    Unexpected(#[from] fleet_core::Malformed),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// What to do next.
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Missing => Some("install it with the system's package manager, as in `apt install git`"),
            Self::TooOld { .. } => Some("install a newer one; https://git-scm.com/downloads lists the ways"),
            Self::NotARepository(_) => Some("name a folder that `git clone` or `git init` made"),
            Self::Failed { .. } | Self::InsideSubmodule(_) | Self::Unexpected(_) | Self::Io(_) => None,
        }
    }
}
