//! Keeps the machine from sleeping for idleness while it has sessions. A closed lid still puts it to sleep.

use std::process::Stdio;

use tokio::process::{Child, Command};

/// Each holds the system's lock until its `cat` ends, which is when the pipe from this process closes, however that comes.
const HOLDER: (&str, &[&str]) = if cfg!(target_os = "macos") {
    ("caffeinate", &["-i", "cat"])
} else {
    ("systemd-inhibit", &["--what=idle", "--who=Fleet", "--why=Agents are at work", "cat"])
};

#[derive(Default)]
pub(crate) struct Awake {
    is_wanted: bool,
    holder: Option<Child>,
}

impl Awake {
    /// A system that has no such lock is asked only once in each spell of work.
    pub(crate) fn want(&mut self, is_wanted: bool) {
        if std::mem::replace(&mut self.is_wanted, is_wanted) != is_wanted {
            self.holder = is_wanted.then(hold).flatten();
        }
        if let Some(ended) = self.holder.take_if(|holder| !matches!(holder.try_wait(), Ok(None))) {
            tracing::debug!(?ended, "the machine can't be kept awake");
        }
    }
}

fn hold() -> Option<Child> {
    let mut holder = Command::new(HOLDER.0);
    holder.args(HOLDER.1).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    holder.process_group(0).spawn().ok()
}
