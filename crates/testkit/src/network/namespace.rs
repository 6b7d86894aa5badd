//! One network namespace, which leaves nothing behind even if the test process is killed.
//!
//! It has no name, so the kernel removes it once nothing uses it. A reaper outside the test process sees to
//! that by killing whatever still runs inside.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::sync::Arc;
use std::{panic, thread};

use anyhow::{Context, Result};

use crate::command::run;
use crate::kernel;

pub(crate) struct Namespace {
    handle: Arc<OwnedFd>,
    reaper: Child,
}

impl Namespace {
    /// Makes a namespace that has only loopback.
    pub fn new() -> Result<Self> {
        let handle = on_new_thread(kernel::new_network).context("making one takes Linux and root")?;
        let reaper = start_reaper(&handle)?;

        let namespace = Self { handle: Arc::new(handle), reaper };
        namespace.ip("link set lo up")?;
        Ok(namespace)
    }

    /// A path by which other processes can open the namespace.
    pub fn path(&self) -> String {
        path_of(&self.handle)
    }

    #[expect(unsafe_code, reason = "only `pre_exec` can move a child without a wrapper program")]
    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let handle = Arc::clone(&self.handle);
        // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(move || kernel::join_network(&handle)) }
    }

    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        on_new_thread(|| {
            kernel::join_network(&self.handle).expect("cannot enter the network namespace");
            work()
        })
    }

    /// Runs iproute2's `ip` inside, with `arguments` split at spaces.
    pub fn ip(&self, arguments: &str) -> Result<()> {
        run(self.enter(Command::new("ip").args(arguments.split(' ')))).map(drop)
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // Waiting first closes the reaper's input, which is its cue.
        self.reaper.wait().ok();
    }
}

fn start_reaper(handle: &OwnedFd) -> Result<Child> {
    Command::new("sh")
        .args(["-c", include_str!("reap.sh"), "reap", &path_of(handle)])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0) // So that Ctrl-C ends the tests and spares the reaper.
        .spawn()
        .context("cannot start the namespace's reaper")
}

fn path_of(handle: &OwnedFd) -> String {
    format!("/proc/{}/fd/{}", process::id(), handle.as_raw_fd())
}

/// A namespace is a property of a thread, so changing it is left to threads that end straight afterwards.
fn on_new_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| panic::resume_unwind(panic))
}
