//! How soon a fleet notices an outage or a removal, and gets over it.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Result;
use fleet_testkit::{Machine, Need, Network, eventually};

use crate::cluster::{Cluster, Layout, output_of};
use crate::history::LONG;
use crate::large_plan::PLAN_TASKS;
use crate::pipe::StartPipe;
use crate::plan::{Plan, Shape};
use crate::samples::Samples;

pub const REASSIGN_AFTER: Duration = Duration::from_secs(8);
const ROUNDS: usize = 5;

pub struct Outage {
    /// From the cut of a host's link until it shows offline, and until its task runs elsewhere. It takes namespaces.
    pub silence: Option<[Samples; 2]>,
    /// From the start of the command that removes an operator until that one's `fleet watch` has given up.
    pub removal: Samples,
    /// The whole of `fleet worker remove`, which returns once the bus has dropped the node.
    pub expulsion: Samples,
    /// From the start of a killed controller until `fleet status` answers: with finished tasks, and with unfinished ones too.
    pub restart: [Samples; 2],
}

impl Outage {
    pub async fn measure(program: &Path) -> Result<Self> {
        let mut silences = Vec::new();
        for _ in (0..ROUNDS).filter(|_| Need::Namespaces.check().is_ok()) {
            silences.push(silence(program).await?);
        }
        let silence = [0, 1].map(|part| silences.iter().map(|times| times[part]).collect());

        let cluster = Cluster::start(program, Layout::Single, &[], None).await?;
        let removal = (0..ROUNDS).map(|_| removal(program, &cluster)).collect::<Result<_>>()?;

        let expulsion = (0..ROUNDS).map(|_| expulsion(program, &cluster)).collect::<Result<_>>()?;

        let mut cluster = LONG.make(program).await?;
        let finished = (0..ROUNDS).map(|_| cluster.time_restart()).collect::<Result<_>>()?;
        cluster.apply(Plan::no_ops(Shape::Flat, PLAN_TASKS)).await?;
        let unfinished = (0..ROUNDS).map(|_| cluster.time_restart()).collect::<Result<_>>()?;
        Ok(Self {
            silence: (!silences.is_empty()).then_some(silence),
            removal,
            expulsion,
            restart: [finished, unfinished],
        })
    }
}

/// The link is cut just after the node has spoken, which is the worst moment.
async fn silence(program: &Path) -> Result<[Duration; 2]> {
    let (mut pipe, network) = (StartPipe::new()?, Network::new(3));
    let [mut home, mut first, mut second] =
        [0, 1, 2].map(|index| Machine::new(program, Some(network.host(index))));
    let config = format!("reassign_after = '{REASSIGN_AFTER:?}'\nsandbox.write = [{:?}]", pipe.folder());
    [&home, &first, &second].into_iter().for_each(|machine| machine.configure(&config));
    home.found(&["--slots", "0"]);
    first.join(&home, &["--name", "first"]);
    home.run(&["run", "--no-repo", "--engine", "shell", &format!("{}; sleep 60", pipe.script()?)]);
    pipe.started().await?;
    second.join(&home, &["--name", "second"]);

    let worker = || home.json(&["worker", "show", "first"]);
    let heard = worker()["last_heard"].clone();
    eventually("a heartbeat", || (worker()["last_heard"] != heard).then_some(()));
    network.host(1).set_link(false);
    let cut = Instant::now();

    eventually("it to show offline", || (worker()["state"] == "offline").then_some(()));
    Ok([cut.elapsed(), pipe.started().await? - cut])
}

fn removal(program: &Path, cluster: &Cluster) -> Result<Duration> {
    let laptop = Machine::new(program, None);
    laptop.run(&["login", &output_of(&mut cluster.cli(&["invite", "--operator"]))?]);
    let name = laptop.json(&["operator", "list"])[1]["name"].as_str().unwrap_or_default().to_owned();
    let mut watch =
        laptop.fleet(&["watch", "--since", "0"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    watch.stdout.as_mut().map(|events| std::io::Read::read_exact(events, &mut [0])).transpose()?;

    let start = Instant::now();
    cluster.time_cli(&["operator", "remove", &name])?;
    watch.wait_with_output()?;
    Ok(start.elapsed())
}

fn expulsion(program: &Path, cluster: &Cluster) -> Result<Duration> {
    let mut worker = Machine::new(program, None);
    worker.start(worker.fleet(&["join", &output_of(&mut cluster.cli(&["invite"]))?, "--name", "doomed"]));
    cluster.time_cli(&["worker", "remove", "doomed"])
}
