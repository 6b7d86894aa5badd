//! How an agent says that it is done: a line in the file `$FLEET_DONE`.
//!
//! `fleet agent done` and the MCP tool `done` both write that file, and the supervisor reads nothing else.

use std::io::{self, Read};
use std::path::Path;

use fleet_core::limits;
use fleet_core::rejection::Rejection;

pub(crate) const VARIABLE: &str = "FLEET_DONE";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this works only inside a Fleet session, and {VARIABLE} is not set")]
    NotInSession,
    #[error(transparent)]
    TooLong(#[from] Rejection),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Says so for the session that this process is in. A later call replaces the summary.
pub fn signal(summary: &str) -> Result<(), Error> {
    let file = std::env::var_os(VARIABLE).ok_or(Error::NotInSession)?;
    Rejection::check_note("the summary", summary)?;
    Ok(fs_err::write(file, format!("{summary}\n"))?)
}

/// The summary, which has yet to be masked and cut to length, if the agent has said that it is done.
pub(crate) fn read(file: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    fs_err::File::open(file).ok()?.take(2 * limits::NOTE_BYTES as u64).read_to_end(&mut bytes).ok()?;
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
