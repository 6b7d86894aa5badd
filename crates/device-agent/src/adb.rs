//! Runs adb in a [helper process](crate::helper). `adb_client` blocks with no time-out, so a phone that
//! freezes can only be got rid of by killing the process that waits on it.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use fleet_core::device::{Contact, InstallOutcome};
use fleet_core::hash::Digest;
use fleet_link::child::{self, Signal};
use fleet_link::disk;
use rsa::RsaPrivateKey;
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::helper::{Answer, Job, PATIENCE, Request};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Adb {
    program: PathBuf,
    key: PathBuf,
    has_key: OnceCell<()>,
}

impl Adb {
    pub(crate) fn new(program: PathBuf, key: PathBuf) -> Self {
        Self { program, key, has_key: OnceCell::new() }
    }

    pub(crate) async fn probe(&self, address: SocketAddr) -> Contact {
        match self.run(address, Job::Probe).await {
            Ok(Answer::Device { model, android }) => Contact::Online { model, android },
            Ok(Answer::Unauthorised) => Contact::Unauthorised,
            other => Contact::Offline { reason: trouble(other) },
        }
    }

    pub(crate) async fn install(&self, address: &str, apk: &Path, digest: Digest) -> InstallOutcome {
        let address = match locate(address).await {
            Ok(address) => address,
            Err(reason) => return InstallOutcome::Interrupted { reason },
        };
        match self.run(address, Job::Install { apk: apk.into(), digest }).await {
            Ok(Answer::Installed) => InstallOutcome::Installed,
            Ok(Answer::Refused(reason)) => InstallOutcome::Refused { reason },
            other => InstallOutcome::Interrupted { reason: trouble(other) },
        }
    }

    async fn run(&self, address: SocketAddr, job: Job) -> io::Result<Answer> {
        let key = self.key.clone();
        self.has_key
            .get_or_try_init(|| async { tokio::task::spawn_blocking(move || ensure_key(&key)).await? })
            .await?;

        let mut command = Command::new(&self.program);
        command.args(["internal", "adb"]).env_clear().kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        child::end_with_parent(command.as_std_mut(), Signal::KILL);
        let mut helper = command.spawn()?;
        let (mut input, output) =
            helper.stdin.take().zip(helper.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(&serde_json::to_vec(&Request { address, key: self.key.clone(), job })?).await?;
        drop(input);

        let (mut answers, mut patience) = (BufReader::new(output).lines(), PATIENCE);
        loop {
            let line = timeout(patience, answers.next_line())
                .await
                .map_err(|_| io::Error::other("it stopped answering"))??;
            match serde_json::from_str(&line.ok_or(io::ErrorKind::UnexpectedEof)?)? {
                Answer::Working { for_up_to } => patience = for_up_to,
                answer => return Ok(answer),
            }
        }
    }
}

fn trouble(answer: io::Result<Answer>) -> String {
    match answer {
        Ok(Answer::Broke(reason)) => format!("adb failed: {reason}"),
        Ok(_) => "it has not allowed this node's key".into(),
        Err(error) => format!("adb failed: {error}"),
    }
}

/// The address at which `HOST:PORT` accepts a connection.
pub(crate) async fn locate(address: &str) -> Result<SocketAddr, String> {
    let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
    let stream = connected.map_err(|_| format!("{address} doesn't answer"))?;
    stream.and_then(|stream| stream.peer_addr()).map_err(|error| match error.kind() {
        io::ErrorKind::ConnectionRefused => {
            format!("adb is not listening at {address}; a reboot undoes `adb tcpip 5555`")
        }
        _ => format!("{address} can't be reached: {error}"),
    })
}

/// The phone remembers the key that its owner allowed, so it is made once and kept.
fn ensure_key(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let key = RsaPrivateKey::new(&mut rsa::rand_core::OsRng, 2048).map_err(io::Error::other)?;
    disk::write(path, key.to_pkcs8_pem(LineEnding::LF).map_err(io::Error::other)?)
}
