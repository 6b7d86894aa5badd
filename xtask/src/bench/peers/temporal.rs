//! Temporal's server on SQLite, as durable as Fleet and tuned for one queue, with a worker in Python.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fleet_testkit::{Tool, eventually};
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};
use tokio::time::timeout;

use super::Contender;
use super::server::{Server, command};
use crate::CHAIN;
use crate::cluster::output_of;
use crate::{NO_OP, PATIENCE};

const PRAGMAS: [&str; 2] = ["journal_mode=WAL", "synchronous=FULL"];
const SETTINGS: [&str; 5] = [
    "system.enableActivityEagerExecution=true",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    "history.transferProcessorMaxPollRPS=1000",
    "frontend.enableServerVersionCheck=false",
];

pub struct Temporal {
    /// It keeps a connection, and is not weighed.
    client: Child,
    answers: Lines<BufReader<ChildStdout>>,
    servers: [Server; 2],
    folder: TempDir,
}

impl Temporal {
    pub async fn start() -> Result<Self> {
        let folder = TempDir::new()?;
        let temporal = || command(Tool::Temporal.path(), folder.path());
        let python = |part| {
            let mut python = command(Tool::TemporalSdk.path(), folder.path());
            python.args(["peer.py", part]);
            python
        };
        fs_err::write(folder.path().join("peer.py"), include_str!("temporal.py"))?;

        let mut server = temporal();
        server.args([
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--db-filename",
            "temporal.db",
        ]);
        server.args(PRAGMAS.iter().flat_map(|pragma| ["--sqlite-pragma", pragma]));
        server.args(SETTINGS.iter().flat_map(|setting| ["--dynamic-config-value", setting]));
        let server = Server::start(&mut server)?;
        eventually("Temporal to answer", || output_of(temporal().args(["workflow", "count"])).ok());

        let servers = [Server::start(&mut python("worker"))?, server];
        let mut client = tokio::process::Command::from(python("client"));
        let mut client = client.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let answers = BufReader::new(client.stdout.take().context("no output")?).lines();
        Ok(Self { client, answers, servers, folder })
    }

    async fn order(&mut self, kind: &str, script: &str, count: u32) -> Result<Duration> {
        let (line, start) = (format!("{}\n", json!([kind, script, count])), Instant::now());
        self.client.stdin.as_mut().context("no input")?.write_all(line.as_bytes()).await?;
        ensure!(
            timeout(10 * PATIENCE, self.answers.next_line()).await??.is_some(),
            "Temporal's client has failed"
        );
        Ok(start.elapsed())
    }

    fn cli(&self, arguments: &[&str]) -> Command {
        let mut temporal = command(Tool::Temporal.path(), self.folder.path());
        temporal.args(arguments);
        temporal
    }
}

impl Contender for Temporal {
    const CHAIN: u32 = CHAIN;
    const LOAD: u32 = 1000;

    async fn run(&mut self, script: &str) -> Result<()> {
        self.order("Chain", script, 1).await.map(drop)
    }

    async fn run_chain(&mut self, tasks: u32) -> Result<Duration> {
        self.order("Chain", NO_OP, tasks).await
    }

    async fn run_load(&mut self, tasks: u32) -> Result<Duration> {
        self.order("Load", NO_OP, tasks).await
    }

    async fn fill(&mut self, tasks: u32) -> Result<()> {
        self.order("fill", NO_OP, tasks).await.map(drop)
    }

    fn status(&self) -> Command {
        self.cli(&["operator", "cluster", "health"])
    }

    fn list(&self) -> Command {
        self.cli(&["workflow", "list", "--query", "ExecutionStatus = 'Running'"])
    }

    fn pids(&self) -> Vec<u32> {
        self.servers.iter().map(|server| server.0.id()).collect()
    }
}
