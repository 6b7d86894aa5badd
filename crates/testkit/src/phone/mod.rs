//! A test phone: Android's real `adbd` in front of a stand-in package manager.
//!
//! It speaks the real wire protocol, file transfer and shell. It has no authentication, TLS or pairing,
//! checks no signature and runs no app.

mod adbd;
mod relay;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Context, Result};
use fs_err as fs;
use tempfile::TempDir;

use crate::network::Host;
use adbd::Adbd;
use relay::Relay;

/// Ports count up from adb's usual one. They are below the ephemeral range, so a stopped phone's stays free.
static NEXT_PORT: AtomicU16 = AtomicU16::new(5555);

/// A phone that is reachable only on one host's loopback. Needs [`Need::Adbd`](crate::Need::Adbd).
///
/// Its shell has toybox, `getprop`, `pm install` and `pm path`. Its processes end when it is dropped or the
/// test process dies.
pub struct Phone {
    running: Option<Relay>,
    host: Host,
    address: SocketAddr,
    storage: TempDir,
}

/// One successful `pm install`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Install {
    /// The package's name, from the APK's manifest.
    pub package: String,
    /// The version code, from the APK's manifest.
    pub version: u32,
    /// The SHA-256 of the installed file, in lower-case hex.
    pub sha256: String,
}

impl Phone {
    /// Starts a phone with nothing installed, and returns once it takes connections.
    #[track_caller]
    pub fn start(host: &Host) -> Self {
        let mut phone = Self {
            running: None,
            host: host.clone(),
            address: (Ipv4Addr::LOCALHOST, NEXT_PORT.fetch_add(1, Ordering::Relaxed)).into(),
            storage: TempDir::new().expect("cannot make the phone's storage"),
        };
        phone.restart();
        phone
    }

    /// Where the phone listens, as seen from its host.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Switches the phone off: open connections end and new ones are refused.
    pub fn stop(&mut self) {
        self.running = None;
    }

    /// Stops the phone if it is running, then starts it at the same address and with the same data.
    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.running = Some(self.boot().expect("cannot start the phone"));
    }

    /// Every successful install so far, oldest first.
    #[track_caller]
    pub fn installs(&self) -> Vec<Install> {
        let log = fs::read_to_string(self.data("system/installs")).expect("cannot read the phone's installs");
        log.lines().map(Install::parse).collect::<Option<_>>().expect("the phone's install log is malformed")
    }

    /// Makes installs fail with `code`, such as `INSTALL_FAILED_OLDER_SDK`, until [`Self::accept`].
    #[track_caller]
    pub fn refuse(&self, code: &str) {
        fs::write(self.data("system/refusal"), code).expect("cannot configure the phone");
    }

    /// Undoes [`Self::refuse`].
    #[track_caller]
    pub fn accept(&self) {
        self.refuse("");
    }

    /// The sorted names of what is in `/data/local/tmp`, where installers put APKs and should not leave them.
    #[track_caller]
    pub fn staged_files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.data("local/tmp")).expect("cannot list the phone's files");
        let mut names: Vec<_> =
            entries.flatten().map(|entry| entry.file_name().display().to_string()).collect();
        names.sort();
        names
    }

    fn boot(&self) -> Result<Relay> {
        let adbd = Adbd::start(self.storage.path())?;
        let listener = self.host.run(|| TcpListener::bind(self.address)).context("cannot listen")?;
        Ok(Relay::start(listener, adbd))
    }

    /// Where the phone's `/data/PATH` is on this machine.
    fn data(&self, path: &str) -> PathBuf {
        self.storage.path().join("data").join(path)
    }
}

impl Install {
    /// Reads a line that `pm.sh` wrote.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        Some(Self {
            package: words.next()?.to_owned(),
            version: words.next()?.parse().ok()?,
            sha256: words.next()?.to_owned(),
        })
    }
}
