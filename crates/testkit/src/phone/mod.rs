//! A test phone: Android's real `adbd` in front of a stand-in package manager.
//!
//! It speaks the real wire protocol, file transfer and shell. Its authorisation is a mock. It has no TLS or pairing,
//! checks no signature and runs no app.

mod adbd;
mod gate;
mod link;
mod relay;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Context, Result};
use fs_err as fs;
use ring::digest::{SHA256, digest};
use tempfile::TempDir;

use crate::Tool;
use crate::network::Host;
use adbd::Adbd;
pub use gate::Gate;
pub use link::{Fault, Link};
use relay::Relay;

/// What every screenshot gives.
pub const SCREEN: &[u8] = include_bytes!("screen.png");

/// Ports count up from adb's usual one. They are below the ephemeral range, so a stopped phone's stays free.
static NEXT_PORT: AtomicU16 = AtomicU16::new(5555);

/// A phone that is reachable only on one host's loopback. Needs [`Tool::Adbd`](crate::Tool::Adbd).
///
/// Its shell is mksh, with toybox and stand-ins for the commands that Fleet uses. Its processes end when it is dropped or the
/// test process dies.
pub struct Phone {
    running: Option<Relay>,
    host: Host,
    address: SocketAddr,
    storage: TempDir,
    way: Arc<(Gate, Link)>,
}

/// One successful `pm install`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Install {
    /// The package's name, from the APK's manifest.
    pub package: String,
    /// The version code, from the APK's manifest.
    pub version: u32,
    /// The SHA-256 of the base APK, in lower-case hex.
    pub sha256: String,
    /// The names of the splits that came with it, sorted.
    pub splits: Vec<String>,
}

impl Phone {
    /// Starts a phone with nothing installed, and returns once it takes connections.
    #[track_caller]
    pub fn start(host: &Host) -> Self {
        let mut phone = Self {
            running: None,
            way: Arc::default(),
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
        let read = |(place, line)| Install::read(line, &self.data(&format!("system/install-{place}")));
        log.lines()
            .enumerate()
            .map(read)
            .collect::<Option<_>>()
            .expect("the phone's install log is malformed")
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

    /// While it is held, the package manager installs but doesn't answer.
    #[track_caller]
    pub fn hold_answers(&self, is_held: bool) {
        let file = self.data("system/hold");
        if is_held { fs::write(file, "") } else { fs::remove_file(file) }
            .expect("cannot configure the phone");
    }

    /// Makes that version of any app crash when it is launched.
    #[track_caller]
    pub fn crash(&self, version: u32) {
        fs::write(self.data("system/crashing"), format!("{version}\n")).expect("cannot configure the phone");
    }

    /// Makes that version of any app end when it is launched, with nothing in the crash log.
    #[track_caller]
    pub fn quit(&self, version: u32) {
        fs::write(self.data("system/quitting"), format!("{version}\n")).expect("cannot configure the phone");
    }

    /// Makes a command fail, as one does on an Android that lacks it.
    #[track_caller]
    pub fn lack(&self, command: &str) {
        std::os::unix::fs::symlink("/usr/bin/false", self.data("system/bin").join(command))
            .expect("cannot configure the phone");
    }

    /// Each launch and each input so far, with the words of an input in brackets.
    #[track_caller]
    pub fn actions(&self) -> Vec<String> {
        fs::read_to_string(self.data("system/actions"))
            .expect("cannot read the phone")
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Its authorisation.
    pub fn gate(&self) -> &Gate {
        &self.way.0
    }

    /// The way to it.
    pub fn link(&self) -> &Link {
        &self.way.1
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
        Ok(Relay::start(listener, adbd, self.way.clone()))
    }

    /// Where the phone's `/data/PATH` is on this machine.
    pub fn data(&self, path: &str) -> PathBuf {
        self.storage.path().join("data").join(path)
    }
}

impl Install {
    /// From a line that `pm.sh` wrote, and the folder where it kept the files.
    fn read(line: &str, folder: &Path) -> Option<Self> {
        let (package, version) = line.split_once(' ')?;
        let names = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name().display().to_string());
        let mut splits: Vec<_> =
            names.filter_map(|name| Some(name.strip_circumfix("split_", ".apk")?.into())).collect();
        splits.sort();
        let sha256 = hex::encode(digest(&SHA256, &fs::read(folder.join("base.apk")).ok()?));
        Some(Self { package: package.into(), version: version.parse().ok()?, sha256, splits })
    }
}

/// Puts Android's own `adb` in a folder.
#[track_caller]
pub fn install_adb(folder: &Path) -> PathBuf {
    let (tools, path) = (Tool::Adbd.folder().display().to_string(), folder.join("adb"));
    let libraries = format!("{tools}/usr/lib/$(uname -m)-linux-gnu");
    let script = format!(
        "#!/bin/sh\nLD_LIBRARY_PATH=\"{libraries}/android:{libraries}\" exec \"{tools}/usr/lib/android-sdk/platform-tools/adb\" \"$@\"\n"
    );
    fs::write(&path, script)
        .and_then(|()| fs::set_permissions(&path, PermissionsExt::from_mode(0o755)))
        .expect("cannot install adb");
    path
}
