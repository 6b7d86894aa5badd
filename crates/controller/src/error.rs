//! What can go wrong in the controller, and the gRPC status for each.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use fleet_core::Malformed;
use fleet_core::guest::Right;
use fleet_core::member::MemberRole;
use fleet_core::name::Name;
use fleet_core::rejection::Rejection;
use fleet_core::written::BadFile;
use fleet_link::client;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error(transparent)]
    Malformed(#[from] Malformed),
    /// A request that is wrong in a way that the message explains.
    #[error("{0}")]
    BadRequest(String),
    /// Any other error, and where it arose: in which of a plan's tasks, and under which key.
    #[error("{cause}")]
    InPlan { task: usize, key: &'static str, cause: Box<Self> },
    #[error("{source_name}{}: {problem}", problem.line.map_or_default(|line| format!(":{line}")))]
    BadFile { source_name: String, problem: BadFile },
    #[error("{0}")]
    Conflict(String),
    #[error("the wiki's file {0} is in the way")]
    InTheWay(String),
    #[error("the fleet is logged in to no forge that has {0}")]
    NoForge(String),
    #[error("{0}")]
    Forge(String),
    #[error("{site} was asked as {kind}, and {cause}")]
    ForgeLogin { site: String, kind: fleet_forge::Kind, cause: fleet_forge::Error },
    /// Why something could not be done on a phone.
    #[error("{0}")]
    Phone(String),
    #[error("the fleet has no debug key yet")]
    NoDebugKey,
    #[error("this call needs the ticket of a running session")]
    NoTicket,
    #[error("this call needs a certificate")]
    NoCertificate,
    #[error("{}", fleet_core::protocol::NO_MEMBER)]
    Removed,
    #[error("this machine's certificate expired on {0}, too long ago to be renewed")]
    Lapsed(jiff::civil::Date),
    #[error("the {0} role may not make this call")]
    WrongRole(MemberRole),
    #[error("the guest {name} {}", right.map_or("may not make this call".into(), |it| format!("lacks the right `{it}`")))]
    NotForGuest { name: Name, right: Option<Right> },
    #[error("the notice has not arrived: {0}")]
    Undelivered(String),
    #[error("the controller has no such call")]
    NoSuchCall,
    #[error("one caller may have {0} calls under way at once")]
    TooManyCalls(usize),
    #[error("too many tries from this address have failed")]
    TooManyFailures,
    #[error("that belongs to another node or task")]
    NotYours,
    #[error("can't listen on {address}: {}", source.kind())]
    Listen { address: SocketAddr, source: io::Error },
    #[error("nats-server is not installed, and could not be fetched: {0}")]
    NoBus(String),
    #[error("nats-server can't be used: {0}")]
    Bus(String),
    #[error("the command that reloads the NATS cluster failed: {0}")]
    Reload(String),
    #[error(
        "only the controller's own machine may make a call that gives out secrets, such as to take a backup"
    )]
    NotOwner,
    #[error("that file can't be restored: {0}")]
    BadBackup(&'static str),
    #[error("{} already belongs to a fleet", .0.display())]
    Occupied(PathBuf),
    #[error("the controller's config.toml names no remote to export to")]
    NoExportRemote,
    #[error("the metrics failed: {0}")]
    Metrics(#[from] prometheus::Error),
    #[error("the store was written by a newer Fleet")]
    StoreTooNew,
    #[error("the store failed: {0}")]
    Store(#[from] rusqlite::Error),
    #[error("the store could not be migrated: {0}")]
    Migration(rusqlite_migration::Error),
    #[error("a certificate could not be made: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("the controller is stopping")]
    Stopping,
    #[error(transparent)]
    Git(#[from] fleet_git::Error),
    #[error(transparent)]
    Link(#[from] fleet_link::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Says which of a plan's tasks it is about.
    pub(crate) fn at(self, task: usize) -> Self {
        match self {
            Self::InPlan { key, cause, .. } => Self::InPlan { task, key, cause },
            other => Self::InPlan { task, key: "", cause: Box::new(other) },
        }
    }

    fn code(&self) -> Code {
        match self {
            Self::InPlan { cause, .. } => cause.code(),
            Self::Rejected(rejection) => match rejection.cause() {
                Rejection::Unknown { .. } => Code::NotFound,
                Rejection::Version { .. } => client::MISMATCH,
                Rejection::NameTaken { .. }
                | Rejection::PageConflict { .. }
                | Rejection::PageExists { .. } => Code::AlreadyExists,
                Rejection::TooLarge { .. } | Rejection::Ambiguous(_) | Rejection::Malformed(_) => {
                    Code::InvalidArgument
                }
                Rejection::NotAllowed(_) | Rejection::SessionOver => Code::PermissionDenied,
                _ => Code::FailedPrecondition,
            },
            Self::Malformed(_) | Self::BadRequest(_) | Self::BadFile { .. } => Code::InvalidArgument,
            Self::Conflict(_)
            | Self::InTheWay(_)
            | Self::NoForge(_)
            | Self::Forge(_)
            | Self::ForgeLogin { .. }
            | Self::Phone(_)
            | Self::Undelivered(_)
            | Self::NoExportRemote => Code::FailedPrecondition,
            Self::NoDebugKey => Code::NotFound,
            Self::NoTicket | Self::NoCertificate | Self::Removed | Self::Lapsed(_) => Code::Unauthenticated,
            Self::NotYours | Self::NotOwner | Self::WrongRole(_) | Self::NotForGuest { .. } => {
                Code::PermissionDenied
            }
            Self::NoSuchCall => Code::Unimplemented,
            Self::TooManyCalls(_) | Self::TooManyFailures => Code::ResourceExhausted,
            Self::Io(error) | Self::Git(fleet_git::Error::Io(error))
                if error.kind() == io::ErrorKind::StorageFull =>
            {
                Code::ResourceExhausted
            }
            Self::Stopping => Code::Unavailable,
            _ => Code::Internal,
        }
    }

    /// What to do next.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Rejected(rejection) => return Some(rejection.hint()),
            Self::InPlan { cause, .. } => return cause.hint(),
            Self::Listen { .. } => {
                "choose another with `--listen HOST:PORT`. The bus takes the next port up, and port 0 picks free ones"
            }
            Self::NoBus(_) | Self::Bus(_) => {
                "put nats-server 2.9 or later on PATH (https://nats.io/download), or set `nats_server` in config.toml"
            }
            Self::Conflict(_) => "pull from the `fleet` remote, resolve that, and try again",
            Self::NoForge(upstream) => {
                let site = url::Url::parse(upstream).ok().filter(|url| url.scheme().starts_with("http"));
                let host = site.map_or("HOST".into(), |url| url.origin().ascii_serialization());
                return Some(format!("give it a token with `fleet forge login {host}`"));
            }
            Self::ForgeLogin { cause: fleet_forge::Error::Unreachable(_), .. } => {
                "check the address, and start it with http:// if the forge has no TLS"
            }
            Self::ForgeLogin {
                cause: fleet_forge::Error::Garbled(_) | fleet_forge::Error::Moved, ..
            } => "name the forge's own address, with no repository in it, and check --kind",
            Self::NoDebugKey => {
                "`fleet device key import` takes yours, and otherwise `fleet device add` makes one"
            }
            Self::Removed | Self::Lapsed(_) => "enrol it again with a new invitation",
            Self::NotOwner => "run it there, as in `ssh HOME-SERVER fleet backup - >FILE`",
            Self::NotForGuest { .. } => "ask a person to do it",
            Self::Undelivered(_) => {
                "`fleet notify add` with the same name replaces the channel, and loses no notice"
            }
            Self::BadBackup(_) => {
                "name a file that `fleet backup` wrote, or one from the folder of regular backups"
            }
            Self::Occupied(_) => {
                "set FLEET_HOME to a new folder. To go back in the controller's own, first rename its `controller` folder to `controller.old`"
            }
            Self::NoExportRemote => "set `remote` under `[export]` there, and restart it",
            Self::TooManyFailures => "wait a minute, and check the invitation",
            Self::StoreTooNew => "upgrade Fleet; the store has not been touched",
            Self::Store(_) => {
                "check that the disk has room, then start Fleet again; nothing acknowledged is lost"
            }
            Self::Git(error) => error.hint()?,
            Self::Link(error) => error.hint()?,
            _ => return None,
        };
        Some(hint.into())
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let mut status = Self::new(error.code(), error.to_string());
        if let Some(hint) = error.hint() {
            status
                .metadata_mut()
                .insert_bin(fleet_proto::HINT_KEY, MetadataValue::from_bytes(hint.as_bytes()));
        }
        if let Error::InPlan { task, key, .. } | Error::Rejected(Rejection::InPlan { task, key, .. }) = error
            && let Ok(place) = format!("{task}.{key}").parse()
        {
            status.metadata_mut().insert(fleet_proto::PLACE_KEY, place);
        }
        status
    }
}

/// Runs disk work off the runtime's thread.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Stopping)?
}
