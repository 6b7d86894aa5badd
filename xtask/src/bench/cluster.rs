//! A real fleet on loopback with its defaults on, and an operator's kept connection to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use fleet_core::member::MemberRole;
use fleet_link::client::Client;
use fleet_link::home::Home;
use fleet_link::identity::Identity;
use fleet_proto::{HoldRequest, SubmitRequest, TaskState, TaskSummary, TellRequest, WaitRequest};
use fleet_testkit::{Machine, McpClient, eventually};
use tokio::time::timeout;

use crate::plan::Plan;
use crate::trace::Trace;
use crate::{PATIENCE, SLOTS};

pub enum Layout {
    /// A controller with no slots, and a worker that has joined it.
    Split,
    /// The same with this many slots.
    Wide(usize),
    /// One `fleet up`, whose own node is the worker.
    Single,
    /// A controller with no slots, and nothing else.
    Bare,
}

pub struct Cluster {
    client: Client,
    worker: Option<Machine>,
    controller: Machine,
}

impl Cluster {
    /// Tasks may write in the `writable` folders. With a `trace`, every machine runs under it.
    pub async fn start(
        program: &Path,
        layout: Layout,
        writable: &[&Path],
        trace: Option<&Trace>,
    ) -> Result<Self> {
        let boot = |arguments: &[&str], slots: usize| {
            let mut machine = Machine::new(program, None);
            // Its folder is in this project's checkout, which its commands are not to take for theirs.
            machine.set_variable("GIT_CEILING_DIRECTORIES", &std::env::temp_dir().to_string_lossy());
            machine.configure(&format!("[sandbox]\nwrite = {writable:?}"));
            let mut command =
                trace.map_or_else(|| machine.fleet(&[]), |trace| trace.command(&machine, program));
            command.args(arguments).args(["--slots", &slots.to_string()]);
            machine.start(command);
            machine
        };

        let up = ["up", "--listen", "127.0.0.1:0"];
        let split = |slots| {
            let controller = boot(&up, 0);
            (Some(boot(&["join", &controller.run(&["invite"])], slots)), controller)
        };
        let (worker, controller) = match layout {
            Layout::Single => (None, boot(&up, SLOTS)),
            Layout::Bare => (None, boot(&up, 0)),
            Layout::Split => split(SLOTS),
            Layout::Wide(slots) => split(slots),
        };

        Ok(Self { client: connect(&controller)?, worker, controller })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn pids(&self) -> Vec<u32> {
        self.worker.iter().chain([&self.controller]).map(Machine::pid).collect()
    }

    /// The `fleet` command, as the operator runs it.
    pub fn cli(&self, arguments: &[&str]) -> Command {
        self.controller.fleet(arguments)
    }

    /// Any other program, run as the operator would.
    pub fn command(&self, program: &str) -> Command {
        self.controller.command(program)
    }

    pub fn mcp(&self) -> McpClient {
        McpClient::start(&self.controller, &["--allow", "tasks,approve,memory,wiki"])
    }

    pub fn home(&self) -> PathBuf {
        self.controller.home()
    }

    /// Where the operator's commands run.
    pub fn folder(&self) -> &Path {
        self.controller.folder()
    }

    /// How long the `fleet` command takes, with all its output read.
    pub fn time_cli(&self, arguments: &[&str]) -> Result<Duration> {
        time(&mut self.cli(arguments))
    }

    /// Kills the controller, and times its next start until it answers.
    pub fn time_restart(&mut self) -> Result<Duration> {
        self.controller.kill();
        self.client = connect(&self.controller)?;
        let start = Instant::now();
        self.controller.spawn(self.cli(&["up"]));
        eventually("the controller to answer", || self.time_cli(&["status"]).ok());
        Ok(start.elapsed())
    }

    /// How many tasks are in each state.
    pub async fn counts(&self) -> Result<BTreeMap<String, u64>> {
        Ok(self.client.overview().await?.tasks.into_iter().collect())
    }

    /// What the worker says of its sandbox.
    pub async fn sandbox(&self) -> Result<String> {
        let workers = self.client.overview().await?.workers;
        Ok(workers.into_iter().find(|worker| worker.slots > 0).context("the fleet has no worker")?.sandbox)
    }

    /// Submits a task with no repository, and returns its id.
    pub async fn submit(&self, script: &str) -> Result<String> {
        self.submit_to(None, script).await
    }

    /// Returns the ids of the plan's tasks.
    pub async fn apply(&self, plan: Plan) -> Result<Vec<String>> {
        let reply = timeout(PATIENCE, self.client.fleet().apply(plan.request())).await;
        let tasks = reply.context("a plan got no answer")??.into_inner().tasks;
        Ok(tasks.into_iter().filter_map(|applied| Some(applied.task?.id)).collect())
    }

    pub async fn cancel(&self, task: String) -> Result<()> {
        let request = TellRequest { task, ..Default::default() };
        let reply = timeout(PATIENCE, self.client.fleet().cancel(request)).await;
        reply.context("a cancellation got no answer")??;
        Ok(())
    }

    pub async fn pause(&self) -> Result<()> {
        self.client.fleet().hold(HoldRequest { held: true, ..Default::default() }).await?;
        Ok(())
    }

    /// Returns the time from applying the plan to the end of its last task.
    pub async fn run_plan(&self, plan: Plan) -> Result<Duration> {
        let start = Instant::now();
        let ids = self.apply(plan).await?;
        self.wait_for_all().await?;
        let elapsed = start.elapsed();

        self.finish(ids).await?;
        Ok(elapsed)
    }

    /// Waits until nothing runs, however the tasks end.
    pub async fn wait_for_all(&self) -> Result<()> {
        self.wait(WaitRequest { all: true, ..Default::default() }).await.map(drop)
    }

    /// Waits for the tasks, and fails unless every one is done.
    pub async fn finish(&self, ids: Vec<String>) -> Result<()> {
        let submitted = ids.len();
        let tasks = self.wait(WaitRequest { tasks: ids, ..Default::default() }).await?;

        ensure!(tasks.len() == submitted, "the controller knows {} of {submitted} tasks", tasks.len());
        if let Some(task) = tasks.iter().find(|task| task.state() != TaskState::Done) {
            bail!("task {} is {:?}: {}", task.id, task.state(), task.reason);
        }
        Ok(())
    }

    pub async fn submit_to(&self, repo: Option<&str>, script: &str) -> Result<String> {
        let request = SubmitRequest {
            goal: script.into(),
            repo: repo.map(Into::into),
            engine: Some("shell".into()),
            ..Default::default()
        };
        let reply = timeout(PATIENCE, self.client.fleet().submit(request)).await;
        Ok(reply.context("a submission got no answer")??.into_inner().id)
    }

    async fn wait(&self, request: WaitRequest) -> Result<Vec<TaskSummary>> {
        let reply = timeout(PATIENCE, self.client.fleet().wait(request)).await;
        Ok(reply.context("the tasks did not end")??.into_inner().tasks)
    }
}

/// From its start to its exit, with all its output read.
pub fn time(command: &mut Command) -> Result<Duration> {
    let start = Instant::now();
    bytes_of(command).map(|_| start.elapsed())
}

/// The output of a command that must succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8(bytes_of(command)?)?.trim_end().into())
}

fn bytes_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// It dials on first use.
fn connect(controller: &Machine) -> Result<Client> {
    Ok(Client::new(&Identity::load(&Home::at(controller.home())?, MemberRole::Operator)?)?)
}
