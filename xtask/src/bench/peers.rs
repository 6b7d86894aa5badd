//! Fleet, Temporal, Nomad and the floor on the same work. Each has the machine to itself in turn.

mod fleet;
mod nomad;
mod server;
mod temporal;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::time::sleep;

use self::nomad::Nomad;
use self::temporal::Temporal;
use crate::cluster::{Cluster, Layout, output_of, time};
use crate::floor::Floor;
use crate::memory::Memory;
use crate::pipe::StartPipe;
use crate::report::print_table;
use crate::samples::{Samples, median, millis};
use crate::{IDLE, NO_OP, TASKS};

const LISTED: u32 = 10_000;
/// Long enough for a p99 of the nearest peer.
const START_BUDGET: Duration = Duration::from_secs(30);

/// A server and one worker with eight slots, whose every task is a shell script.
trait Contender {
    /// How many tasks make a chain, and a load. One that is slow gets fewer.
    const CHAIN: u32;
    const LOAD: u32;

    /// Returns once the task has ended.
    async fn run(&mut self, script: &str) -> Result<()>;
    /// These run no-ops, in the quickest way that it has.
    async fn run_chain(&mut self, tasks: u32) -> Result<Duration>;
    async fn run_load(&mut self, tasks: u32) -> Result<Duration>;
    /// Adds tasks that stay unfinished.
    async fn fill(&mut self, tasks: u32) -> Result<()>;

    fn status(&self) -> Command;
    fn list(&self) -> Command;
    fn pids(&self) -> Vec<u32>;
}

/// In the order of [`ROWS`].
type Figures = [f64; 10];

/// Each with whether more is better, and the goal.
const ROWS: [(&str, bool, u32); 10] = [
    ("Submit to process started, p50 ms", false, 5),
    ("Submit to process started, p99 ms", false, 5),
    ("Hop in a chain, ms", false, 3),
    ("No-op tasks a second", true, 2),
    ("Status through the CLI, ms", false, 5),
    ("List of 10,000 through the CLI, ms", false, 5),
    ("Idle memory when fresh, RSS MiB", false, 3),
    ("Idle memory when fresh, PSS MiB", false, 3),
    ("Idle memory after the load, RSS MiB", false, 3),
    ("Idle memory after the load, PSS MiB", false, 3),
];

/// Fleet and the floor, which need nothing installed.
pub struct Alone {
    fleet: Figures,
    floor: [f64; 4],
    pub sandbox: String,
}

impl Alone {
    pub async fn measure(program: &Path) -> Result<Self> {
        let mut pipe = StartPipe::new()?;
        let cluster = Cluster::start(program, Layout::Split, &[pipe.folder()], None).await?;
        let sandbox = cluster.sandbox().await?;
        Ok(Self { fleet: measure(cluster, &mut pipe).await?, floor: floor(&mut pipe).await?, sandbox })
    }

    pub fn rows(&self) -> impl Iterator<Item = [String; 4]> {
        let name = |row: usize| ROWS[row].0.into();
        (0..ROWS.len())
            .map(move |row| [name(row), cell(&self.fleet, row), cell(&self.floor, row), String::new()])
    }
}

fn cell(figures: &[f64], row: usize) -> String {
    figures.get(row).map_or_default(|figure| format!("{figure:.1}"))
}

pub async fn compare(program: &Path) -> Result<()> {
    eprintln!("Fleet...");
    let (Alone { fleet, floor, .. }, mut pipe) = (Alone::measure(program).await?, StartPipe::new()?);
    eprintln!("Temporal...");
    let temporal = measure(Temporal::start().await?, &mut pipe).await?;
    eprintln!("Nomad...");
    let nomad = measure(Nomad::start().await?, &mut pipe).await?;

    let mut table =
        vec![["", "Fleet", "Temporal", "Nomad", "Floor", "Times the best peer", "Goal"].map(String::from)];
    for (row, (name, is_rate, goal)) in ROWS.into_iter().enumerate() {
        let [fleet, temporal, nomad] = [fleet[row], temporal[row], nomad[row]];
        let ratio = if is_rate { fleet / temporal.max(nomad) } else { temporal.min(nomad) / fleet };
        let [fleet, temporal, nomad, ratio] =
            [fleet, temporal, nomad, ratio].map(|figure| format!("{figure:.1}"));
        table.push([name.into(), fleet, temporal, nomad, cell(&floor, row), ratio, goal.to_string()]);
    }
    print_table(&table);
    Ok(())
}

async fn measure<C: Contender>(mut contender: C, pipe: &mut StartPipe) -> Result<Figures> {
    let [fresh_rss, fresh_pss] = idle_mib(&contender).await?;
    let script = pipe.script()?;
    let start = Samples::take_for(START_BUDGET, async || {
        let submitted = Instant::now();
        Ok(tokio::try_join!(contender.run(&script), pipe.started())?.1 - submitted)
    });
    let start = start.await?;

    let hop = median(async || Ok(contender.run_chain(C::CHAIN).await? / C::CHAIN)).await?;
    let each = median(async || Ok(contender.run_load(C::LOAD).await? / C::LOAD)).await?;
    let status = Samples::take(async || time(&mut contender.status())).await?;
    let [rss, pss] = idle_mib(&contender).await?;

    contender.fill(LISTED).await?;
    sleep(IDLE).await;
    let listed = output_of(&mut contender.list())?.lines().count();
    ensure!(listed.abs_diff(LISTED as usize) < 1000, "it lists {listed} tasks");
    let list = median(async || time(&mut contender.list())).await?;

    let [p50, p99, status] = [start.percentile(50), start.percentile(99), status.percentile(50)].map(millis);
    Ok([p50, p99, hop, 1000.0 / each, status, list, fresh_rss, fresh_pss, rss, pss])
}

/// The first four figures.
async fn floor(pipe: &mut StartPipe) -> Result<[f64; 4]> {
    let (announcing, no_op) = (Floor::new(&pipe.script()?)?, Floor::new(NO_OP)?);
    let start = Samples::take(async || start_at_floor(&announcing, pipe).await).await?;
    let hop = median(async || Ok(no_op.run_chain(Cluster::CHAIN)? / Cluster::CHAIN)).await?;
    Ok([
        millis(start.percentile(50)),
        millis(start.percentile(99)),
        hop,
        f64::from(TASKS) / no_op.run_load()?.as_secs_f64(),
    ])
}

async fn start_at_floor(floor: &Floor, pipe: &mut StartPipe) -> Result<Duration> {
    let submitted = Instant::now();
    let task = floor.submit()?;
    let started = pipe.started().await?;

    floor.finish(task)?;
    Ok(started - submitted)
}

async fn idle_mib(contender: &impl Contender) -> Result<[f64; 2]> {
    sleep(IDLE).await;
    let memory = Memory::of_trees(contender.pids())?;
    Ok([memory.rss_kib, memory.pss_kib].map(|kib| f64::from(kib) / 1024.0))
}
