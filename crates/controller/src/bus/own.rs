//! The controller's own `nats-server`: a child that ends with the controller.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use fleet_link::child::{self, Signal};
use fleet_link::identity::Credentials;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};

use super::{Program, rights};
use crate::Error;
use crate::authority::Authority;
use crate::state::Roster;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct OwnServer {
    program: PathBuf,
    folder: PathBuf,
    listen: SocketAddr,
    authority: Arc<Authority>,
    /// The names that observers may reach it by.
    hosts: Vec<String>,
    process: Option<Process>,
}

impl OwnServer {
    pub(crate) fn new(
        program: &Program,
        folder: &Path,
        (listen, hosts): (SocketAddr, &[String]),
        authority: Arc<Authority>,
    ) -> Self {
        let (program, folder, hosts) = (program.path.clone(), folder.into(), hosts.into());
        Self { program, folder, listen, authority, hosts, process: None }
    }

    /// A server that can't read its new list only logs that and keeps the old, so every reload is confirmed.
    pub(super) async fn admit(&mut self, members: &Roster) -> Result<(), Error> {
        let streams = rights::has_observers(members);
        if let Some(process) = self.process.as_ref().filter(|process| process.streams == streams) {
            self.configure(members, &process.tls)?;
            child::signal(&process.child, Signal::HUP);
            return self.confirm("Reloaded server configuration").await;
        }

        self.stop().await;
        // Few outside clients can be told to expect a name other than the one that they dial.
        let tls = if streams { self.authority.for_bus(&self.hosts)? } else { self.authority.server.clone() };
        self.configure(members, &tls)?;
        self.process = Some(self.launch(tls, streams)?);
        self.confirm("Server is ready").await
    }

    fn file(&self) -> PathBuf {
        self.folder.join("nats.conf")
    }

    /// The server reads JSON, which spares us its own quoting rules.
    fn configure(&self, members: &Roster, tls: &Credentials) -> Result<(), Error> {
        let mut config = json!({
            "host": self.listen.ip(),
            "port": self.listen.port(),
            "logtime": false,
            "max_subscriptions": 16,
            "tls": {
                "ca_file": tls.authority().to_string_lossy(),
                "cert_file": tls.certificate().to_string_lossy(),
                "key_file": tls.key().to_string_lossy(),
                "verify_and_map": true,
                "timeout": 5,
            },
            "accounts": rights::accounts(members, |name| json!({ "user": name })),
        });
        if rights::has_observers(members) {
            config["jetstream"] = json!({ "store_dir": self.folder.to_string_lossy() });
        }
        Ok(fs_err::write(self.file(), format!("{config:#}\n"))?)
    }

    fn launch(&self, tls: Credentials, streams: bool) -> Result<Process, Error> {
        let mut command = Command::new(&self.program);
        command.arg("--config").arg(self.file()).env_clear().process_group(0).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        child::end_with_parent(command.as_std_mut(), Signal::KILL);

        let mut child = command.spawn().map_err(|error| Error::Bus(error.to_string()))?;
        let log = BufReader::new(child.stderr.take().ok_or(Error::Stopping)?).lines();
        let _guard = cfg!(not(target_os = "linux")).then(|| child::guard(&child)).transpose()?;
        Ok(Process { child, log, tls, streams, _guard })
    }

    async fn confirm(&mut self, words: &str) -> Result<(), Error> {
        let said = tokio::time::timeout(ANSWER_TIMEOUT, self.read_log(Some(words))).await;
        said.unwrap_or_else(|_| Err(Error::Bus("it has stopped answering".into())))
    }

    pub(super) async fn failure(&mut self) -> Error {
        self.read_log(None).await.err().unwrap_or(Error::Stopping)
    }

    /// Reads until a line has `words`, or the server ends. Safe to cancel.
    async fn read_log(&mut self, words: Option<&str>) -> Result<(), Error> {
        let (process, mut last) =
            (self.process.as_mut().ok_or(Error::Stopping)?, String::from("it said nothing"));
        while let Some(line) = process.log.next_line().await? {
            tracing::debug!("nats-server: {line}");
            if words.is_some_and(|words| line.contains(words)) {
                return Ok(());
            }
            if line.contains("Failed to reload") {
                return Err(Error::Bus(line));
            }
            last = line;
        }
        Err(Error::Bus(format!("it ended; its last words: {last}")))
    }

    /// Whatever it loses is sent again, so it needs no notice.
    pub(super) async fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.child.kill().await;
        }
    }
}

struct Process {
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
    tls: Credentials,
    /// Whether it has JetStream.
    streams: bool,
    _guard: Option<Child>,
}
