//! Nomad, as one agent that is both server and client, with a parameterised batch job.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fleet_testkit::{Tool, eventually};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Contender;
use super::server::{Server, command};
use crate::cluster::output_of;
use crate::{NO_OP, PATIENCE, SLOTS};

const API: &str = "http://127.0.0.1:4646/v1";

pub struct Nomad {
    http: reqwest::Client,
    agent: Server,
    folder: TempDir,
}

impl Nomad {
    pub async fn start() -> Result<Self> {
        let folder = TempDir::new()?;
        fs_err::write(folder.path().join("nomad.hcl"), include_str!("nomad.hcl"))?;
        // It mounts folders for each task, which then go when it does.
        let mut agent = command("/usr/bin/unshare".into(), folder.path());
        agent.arg("--mount").arg(Tool::Nomad.path());
        let agent = Server::start(
            agent.args(["agent", "-config", "nomad.hcl", "-data-dir"]).arg(folder.path().join("data")),
        )?;
        let nomad =
            Self { http: reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()?, agent, folder };
        eventually("Nomad's node", || {
            output_of(&mut nomad.status()).ok().filter(|nodes| nodes.contains("ready"))
        });

        let task = json!({
            "Name": "script",
            "Driver": "raw_exec",
            "Config": { "command": "/bin/sh", "args": ["-c", "${NOMAD_META_script}"] },
            "Resources": { "CPU": 100, "MemoryMB": 32 },
            "LogConfig": { "Disabled": true },
        });
        let groups = json!([{ "Name": "script", "Tasks": [task], "EphemeralDisk": { "SizeMB": 101 } }]);
        let job = json!({ "ID": "script", "Type": "batch", "ParameterizedJob": { "MetaRequired": ["script"] }, "TaskGroups": groups });
        nomad.post("jobs", json!({ "Job": job })).await?;
        Ok(nomad)
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        Ok(self
            .http
            .post(format!("{API}/{path}"))
            .json(&body)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?)
    }

    async fn dispatch(&self, script: &str) -> Result<String> {
        let reply = self.post("job/script/dispatch", json!({ "Meta": { "script": script } })).await?;
        Ok(reply["DispatchedJobID"].as_str().context("no job was made")?.into())
    }

    /// It waits with blocking queries.
    async fn complete(&self, script: &str) -> Result<()> {
        let (job, mut index) = (self.dispatch(script).await?, "0".to_owned());
        loop {
            let answer = self.http.get(format!("{API}/job/{job}/allocations?index={index}")).send().await?;
            index = answer.headers().get("x-nomad-index").context("no index")?.to_str()?.into();
            match answer.json::<Value>().await?[0]["ClientStatus"].as_str() {
                Some("complete") => return Ok(()),
                Some("failed") => bail!("the job {job} has failed"),
                _ => {}
            }
        }
    }

    async fn run_all(&self, tasks: u32, at_once: usize) -> Result<Duration> {
        let start = Instant::now();
        stream::iter(0..tasks)
            .map(|_| self.complete(NO_OP))
            .buffer_unordered(at_once)
            .try_collect::<()>()
            .await?;
        Ok(start.elapsed())
    }

    fn cli(&self, arguments: &[&str]) -> Command {
        let mut nomad = command(Tool::Nomad.path(), self.folder.path());
        nomad.args(arguments);
        nomad
    }
}

impl Contender for Nomad {
    const CHAIN: u32 = 5;
    const LOAD: u32 = 48;

    async fn run(&mut self, script: &str) -> Result<()> {
        self.complete(script).await
    }

    async fn run_chain(&mut self, tasks: u32) -> Result<Duration> {
        self.run_all(tasks, 1).await
    }

    async fn run_load(&mut self, tasks: u32) -> Result<Duration> {
        self.run_all(tasks, 2 * SLOTS).await
    }

    async fn fill(&mut self, tasks: u32) -> Result<()> {
        self.post("operator/scheduler/configuration", json!({ "PauseEvalBroker": true })).await?;
        stream::iter(0..tasks)
            .map(|_| self.dispatch(NO_OP))
            .buffer_unordered(4 * SLOTS)
            .map_ok(drop)
            .try_collect()
            .await
    }

    fn status(&self) -> Command {
        self.cli(&["node", "status"])
    }

    fn list(&self) -> Command {
        self.cli(&["job", "status"])
    }

    fn pids(&self) -> Vec<u32> {
        vec![self.agent.0.id()]
    }
}
