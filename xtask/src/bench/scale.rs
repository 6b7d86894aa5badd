//! One controller at the size that it is designed for: its speed, its memory over a long load, and its restart.

mod swarm;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fleet_proto::{ApplyRequest, worker};
use rusqlite::{Connection, OpenFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::time::{interval, sleep};

use self::swarm::{ANNOUNCED, ENDLESS, Swarm};
use crate::cluster::{Cluster, Layout};
use crate::large_plan::PLAN_TASKS;
use crate::memory::{Memory, peak_mib, rss_mib};
use crate::plan::{Plan, Shape};
use crate::report::{print_table, size, time};
use crate::samples::Samples;
use crate::{PATIENCE, SLOTS};

const WORKERS: usize = 500;
const FINISHED: u32 = 1_000_000;
/// Of the unfinished tasks, these run in all but one slot of each worker. The rest wait for a label or for each other.
const RUNNING: u32 = (WORKERS * (SLOTS - 1)) as u32;
const SOAK_MINUTES: u32 = 20;
const SOAK_RATE: u32 = 50;

pub async fn measure(program: &Path) -> Result<()> {
    let mut cluster = Cluster::start(program, Layout::Bare, &[], None).await?;
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;

    eprintln!("Enrolling {WORKERS} workers...");
    let mut swarm = Swarm::join(&cluster, WORKERS).await?;
    until_all_online(&cluster).await?;
    eprintln!("Running {FINISHED} tasks...");
    let rate = make_history(&cluster).await?;
    add_unfinished(&cluster).await?;

    eprintln!("Timing...");
    let dispatch = Samples::take(async || dispatch_one(&cluster, &mut swarm, Instant::now()).await).await?;
    let status = Samples::take(async || cluster.time_cli(&["status"])).await?;
    let mut rows = vec![
        row("Tasks a second, while the history was made", format!("{rate:.0}"), ""),
        row("Submit until a worker has it", time(&dispatch), "p99 50 ms"),
        row("`fleet status`", time(&status), "50 ms"),
        row("The controller's MiB", format!("{:.0}", rss_mib(cluster.pids()[0])?), "200"),
        row("Times that a worker showed offline so far", times_offline(&cluster)?.to_string(), "0"),
    ];
    print_table(&rows);

    eprintln!("Soaking...");
    let (dispatch, weights) = soak(&cluster, &mut swarm).await?;
    let weights: Vec<_> = weights.iter().map(|mib| format!("{mib:.0}")).collect();
    rows.extend([
        row(&format!("The same dispatch, at {SOAK_RATE} a second"), time(&dispatch), "p99 50 ms"),
        row("The controller's MiB, each minute of that", weights.join(" "), "200, and flat"),
        row("The most that it has had, MiB", format!("{:.0}", peak_mib(cluster.pids()[0])?), ""),
        row("With its bus: RSS / PSS", size(&Memory::of_trees(cluster.pids())?), ""),
    ]);

    let start = Instant::now();
    let answers = cluster.time_restart()?;
    until_all_online(&cluster).await?;
    rows.extend([
        row("Killed, it answers after", format!("{answers:.2?}"), ""),
        row("and every worker is back after", format!("{:.2?}", start.elapsed()), "10 s"),
        row("Times that a worker showed offline", times_offline(&cluster)?.to_string(), "0"),
    ]);
    print_table(&rows);
    until_in_shape(&cluster).await
}

fn row(name: &str, figure: String, goal: &str) -> [String; 3] {
    [name.into(), goal.into(), figure]
}

async fn until_all_online(cluster: &Cluster) -> Result<()> {
    let start = Instant::now();
    loop {
        let workers = cluster.client().overview().await?.workers;
        if workers.iter().filter(|it| it.slots > 0 && it.state() == worker::State::Online).count() == WORKERS
        {
            return Ok(());
        }
        ensure!(start.elapsed() < PATIENCE, "not every worker is online");
        sleep(Duration::from_millis(100)).await;
    }
}

/// Returns the tasks a second.
async fn make_history(cluster: &Cluster) -> Result<f64> {
    let start = Instant::now();
    for _ in 0..FINISHED / PLAN_TASKS {
        cluster.apply(Plan::no_ops(Shape::Flat, PLAN_TASKS)).await?;
        cluster.wait_for_all().await?;
    }
    Ok(f64::from(FINISHED) / start.elapsed().as_secs_f64())
}

async fn add_unfinished(cluster: &Cluster) -> Result<()> {
    cluster.apply(Plan { shape: Shape::Flat, tasks: RUNNING, script: ENDLESS }).await?;
    let mut waiting: ApplyRequest = Plan::no_ops(Shape::Wide, PLAN_TASKS - RUNNING).request();
    waiting.tasks.iter_mut().for_each(|task| task.needs.push("gpu".into()));
    cluster.client().fleet().apply(waiting).await?;
    until_in_shape(cluster).await
}

async fn until_in_shape(cluster: &Cluster) -> Result<()> {
    let start = Instant::now();
    loop {
        let counts = cluster.counts().await?;
        let count = |state| counts.get(state).map_or(0, |count| *count as u32);
        if (count("running"), count("ready") + count("todo")) == (RUNNING, PLAN_TASKS - RUNNING)
            && count("done") >= FINISHED
        {
            return Ok(());
        }
        ensure!(start.elapsed() < PATIENCE, "the tasks are {counts:?}");
        sleep(Duration::from_millis(100)).await;
    }
}

async fn dispatch_one(cluster: &Cluster, swarm: &mut Swarm, due: Instant) -> Result<Duration> {
    Ok(tokio::try_join!(cluster.submit(ANNOUNCED), swarm.started())?.1 - due)
}

/// Returns the time of each dispatch, and the controller's memory before and after each minute. Each second someone looks at the status.
async fn soak(cluster: &Cluster, swarm: &mut Swarm) -> Result<(Samples, Vec<f64>)> {
    let weigh = || rss_mib(cluster.pids()[0]);
    let (mut pace, mut times, mut weights) =
        (interval(Duration::from_secs(1) / SOAK_RATE), Vec::new(), vec![weigh()?]);
    for turn in 1..=SOAK_MINUTES * 60 * SOAK_RATE {
        // A stall counts against every submission that it has delayed.
        let due = pace.tick().await.into_std();
        let look = async { if turn % SOAK_RATE == 0 { cluster.counts().await.map(drop) } else { Ok(()) } };
        times.push(tokio::try_join!(look, dispatch_one(cluster, swarm, due))?.1);
        if turn % (60 * SOAK_RATE) == 0 {
            weights.push(weigh()?);
        }
    }
    Ok((times.into_iter().collect(), weights))
}

fn times_offline(cluster: &Cluster) -> Result<u32> {
    let store = Connection::open_with_flags(
        cluster.home().join("controller/fleet.db"),
        OpenFlags::SQLITE_OPEN_READ_ONLY,
    )?;
    Ok(store.query_row(
        "SELECT count(*) FROM events WHERE record ->> 'kind' = 'worker_offline'",
        [],
        |row| row.get(0),
    )?)
}
