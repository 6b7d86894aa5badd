//! The demo's machines: real `fleet up` and `fleet join` processes, each with a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use fleet_core::engine::Engine;
use fleet_link::child::{self, Signal};
use fleet_link::client::Client;
use fleet_link::config::Config;
use fleet_link::disk;
use fleet_link::home::Home;
use fleet_proto::{InviteRequest, ListRequest, TellRequest};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::commands::{list, worker};
use crate::failure::Failure;
use crate::operator;
use crate::output::note;

const WIND_DOWN: Duration = Duration::from_secs(10);

pub(super) struct Machines {
    folder: PathBuf,
    client: Option<Client>,
    processes: Vec<Child>,
    /// Each reads and drops what a machine says once it is ready.
    drains: JoinSet<()>,
}

/// The `config.toml` of this machine's own Fleet folder, or an empty one.
pub(super) fn own_config() -> Result<Vec<u8>, Failure> {
    Ok(disk::if_exists(fs_err::read(Config::path(&Home::from_env()?)))?.unwrap_or_default())
}

impl Machines {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), client: None, processes: Vec::new(), drains: JoinSet::new() }
    }

    pub(super) async fn found(&mut self) -> Result<(Home, Client), Failure> {
        let home = self.start("home", &own_config()?, &["up", "--listen=127.0.0.1:0", "--slots=0"]).await?;
        let client = operator::connect_from(&home).await?;
        Ok((home, self.client.insert(client).clone()))
    }

    pub(super) async fn join(
        &mut self,
        client: &Client,
        names: &[&str],
        config: &[u8],
        engine: &Engine,
    ) -> Result<(), Failure> {
        for name in names {
            let token = client.fleet().invite(InviteRequest::default()).await?.into_inner().token;
            self.start(name, config, &["join", &token, "--slots=2"]).await?;
        }

        let mut workers = client.overview().await?.workers;
        workers.retain(|worker| worker.slots > 0);
        note(worker::list(&workers).trim_end());
        if !workers.iter().all(|it| it.engines.contains(&engine.to_string()) && it.sandbox != "unavailable") {
            let hint =
                "it needs to be on PATH, and a sandbox or `sandbox.enabled = false` in your config.toml";
            return Err(Failure::new(format!("{engine} can't run on this machine")).hint(hint));
        }
        Ok(())
    }

    /// Returns when the machine says that it is ready.
    async fn start(&mut self, name: &str, config: &[u8], arguments: &[&str]) -> Result<Home, Failure> {
        let home = Home::at(self.folder.join(name))?;
        disk::create_private_dir(home.path())?;
        disk::write(&Config::path(&home), config)?;

        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).args(["--name", name]).env("FLEET_HOME", home.path()).env("NO_COLOR", "1");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
        child::end_with_parent(command.as_std_mut(), Signal::TERM);
        let mut process = command.spawn()?;
        let stderr = process.stderr.take().ok_or_else(|| Failure::new("a machine has no output"))?;
        self.processes.push(process);

        let (mut lines, mut said) = (BufReader::new(stderr).lines(), Vec::new());
        while let Some(line) = lines.next_line().await? {
            if line.starts_with("Ready.") {
                self.drains.spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
                return Ok(home);
            }
            line.split_once(" INFO ").into_iter().for_each(|(_, news)| note(news));
            said.push(line);
        }
        let cause =
            said.into_iter().skip_while(|line| !line.starts_with("error: ")).collect::<Vec<_>>().join("\n");
        Err(Failure::new(format!("{name} could not start: {}", cause.trim_start_matches("error: "))))
    }

    /// Sessions outlive their workers, so they are cancelled first.
    pub(super) async fn stop(&mut self) {
        if let Some(client) = &self.client {
            let _ = timeout(WIND_DOWN, cancel_everything(client)).await;
        }
        while let Some(mut process) = self.processes.pop() {
            child::signal(&process, Signal::TERM);
            if timeout(WIND_DOWN, process.wait()).await.is_err() {
                let _ = process.kill().await;
            }
        }
    }
}

async fn cancel_everything(client: &Client) -> Result<(), Failure> {
    for task in list::fetch(client, ListRequest::default()).await? {
        // Those that have ended refuse.
        let _ = client.fleet().cancel(TellRequest { task: task.id, ..Default::default() }).await;
    }
    while client.overview().await?.workers.iter().any(|worker| worker.running > 0) {
        sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
