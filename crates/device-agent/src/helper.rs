//! The process that speaks adb. It reads one request as JSON, and answers in JSON lines.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use adb_client::tcp::ADBTcpDevice;
use adb_client::{ADBDeviceExt, RustADBError};
use fleet_core::hash::Digest;
use fleet_core::text::{clip, headline};
use serde::{Deserialize, Serialize};

/// How long a phone may be silent. It covers the 10 s that `adb_client` waits for a tap on Allow.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
/// Android verifies and compiles an app before it answers.
const INSTALL_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) address: SocketAddr,
    pub(crate) key: PathBuf,
    pub(crate) job: Job,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    Probe,
    Install { apk: PathBuf, digest: Digest },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    /// Every other answer is the last.
    Working {
        for_up_to: Duration,
    },
    Device {
        model: String,
        android: String,
    },
    Unauthorised,
    Installed,
    Refused(String),
    Broke(String),
}

pub fn main() -> io::Result<()> {
    let request: Request = serde_json::from_reader(io::stdin())?;
    say(&perform(request).unwrap_or_else(|error| Answer::Broke(headline(&error.to_string()))))
}

fn say(answer: &Answer) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(answer)?)
}

fn perform(request: Request) -> Result<Answer, RustADBError> {
    let is_timeout =
        |error: &io::Error| matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut);
    let phone = match ADBTcpDevice::new_with_custom_private_key(request.address, request.key) {
        // The only read in the handshake that can time out is the wait for Allow.
        Err(RustADBError::IOError(error)) if is_timeout(&error) => return Ok(Answer::Unauthorised),
        connected => connected?,
    };

    match request.job {
        Job::Install { apk, digest } => install(&phone, &apk, digest),
        Job::Probe => Ok(Answer::Device {
            model: headline(&shell(&phone, "getprop ro.product.model")?),
            android: headline(&shell(&phone, "getprop ro.build.version.release")?),
        }),
    }
}

/// Pushes and then installs, which unlike a streamed install keeps the text of an early refusal.
fn install(phone: &ADBTcpDevice, apk: &Path, digest: Digest) -> Result<Answer, RustADBError> {
    let staged = format!("/data/local/tmp/fleet-{digest:.16}.apk");
    phone.push(&mut Reporting(fs_err::File::open(apk)?), &staged)?;
    if !shell(phone, &format!("sha256sum {staged}"))?.starts_with(&digest.to_string()) {
        shell(phone, &format!("rm -f {staged}"))?;
        return Ok(Answer::Broke("the copy on the phone doesn't have the APK's SHA-256".into()));
    }

    say(&Answer::Working { for_up_to: INSTALL_PATIENCE })?;
    Ok(match shell(phone, &format!("pm install -r -t {staged}; rm -f {staged}"))? {
        said if said.lines().any(|line| line.trim() == "Success") => Answer::Installed,
        said if said.is_empty() => Answer::Broke("the package manager gave no answer".into()),
        said => Answer::Refused(clip(&said, 1000).into_owned()),
    })
}

fn shell(phone: &ADBTcpDevice, command: &str) -> Result<String, RustADBError> {
    let mut output = Vec::new();
    phone.shell_command(command, Some(&mut output), None)?;
    Ok(String::from_utf8_lossy(&output).trim().into())
}

/// Shows that a push is still moving.
struct Reporting<R>(R);

impl<R: Read> Read for Reporting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        say(&Answer::Working { for_up_to: PATIENCE })?;
        self.0.read(buffer)
    }
}
