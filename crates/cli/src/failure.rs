//! How a command ends: its exit code, and for a failure what went wrong and what to do next.

use std::fmt::{self, Display};
use std::io;
use std::process::ExitCode;

use fleet_core::Malformed;
use fleet_core::rejection::Rejection;
use fleet_link::client;
use fleet_worker_node::inside;
use tonic::Status;

use crate::output::{BAD, DIM, note, paint, safe};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Success,
    /// Refused, or a task failed or was cancelled.
    Failed,
    Usage,
    NeedsPerson,
    Unreachable,
    TimedOut,
    /// A node that is no member any more.
    ShutOut,
    /// A node that is to be started anew.
    StartAgain,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failed | Exit::ShutOut | Exit::StartAgain => 1,
            Exit::Usage => 2,
            Exit::NeedsPerson => 3,
            Exit::Unreachable => 4,
            Exit::TimedOut => 124,
        })
    }
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    exit: Exit,
}

impl Failure {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), hint: None, exit: Exit::Failed }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint))
    }

    fn maybe_hint(self, hint: Option<impl Into<String>>) -> Self {
        Self { hint: hint.map(Into::into), ..self }
    }

    /// Says where it is, such as in which file.
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub(crate) fn exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    pub(crate) fn is_outage(&self) -> bool {
        self.exit == Exit::Unreachable
    }

    pub(crate) fn report(self) -> Exit {
        if self.exit != Exit::Success {
            note(format_args!("{} {}", paint(BAD, "error:"), safe(&self.message)));
            self.hint.iter().for_each(|hint| note(format_args!("{} {}", paint(DIM, "hint:"), safe(hint))));
        }
        self.exit
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        if !client::is_unreachable(&status) {
            return Self::new(status.message()).maybe_hint(client::hint(&status));
        }
        let hint = "check that `fleet up` is running on the controller, and that this machine can reach it";
        Self::new(client::outage(&status)).hint(hint).exit(Exit::Unreachable)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        // Whoever was reading the output has had enough, as with `| head`.
        let exit = if error.kind() == io::ErrorKind::BrokenPipe { Exit::Success } else { Exit::Failed };
        Self::new(error).exit(exit)
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self::new(&rejection).hint(rejection.hint())
    }
}

impl From<Malformed> for Failure {
    fn from(error: Malformed) -> Self {
        Self::new(error)
    }
}

impl From<fleet_link::Error> for Failure {
    fn from(error: fleet_link::Error) -> Self {
        match error {
            fleet_link::Error::Call(status) => status.into(),
            other => Self::new(&other).maybe_hint(other.hint()),
        }
    }
}

impl From<fleet_git::Error> for Failure {
    fn from(error: fleet_git::Error) -> Self {
        Self::new(&error).maybe_hint(error.hint())
    }
}

impl From<fleet_controller::Error> for Failure {
    fn from(error: fleet_controller::Error) -> Self {
        Self::new(&error).maybe_hint(error.hint())
    }
}

impl From<fleet_worker_node::Error> for Failure {
    fn from(error: fleet_worker_node::Error) -> Self {
        let exit =
            if matches!(error, fleet_worker_node::Error::ShutOut(_)) { Exit::ShutOut } else { Exit::Failed };
        Self::new(&error).maybe_hint(error.hint()).exit(exit)
    }
}

impl From<inside::Error> for Failure {
    fn from(error: inside::Error) -> Self {
        match error {
            inside::Error::Rejected(rejection) => rejection.into(),
            other => Self::new(other),
        }
    }
}
