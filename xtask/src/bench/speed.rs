//! Tasks submitted one by one. Each of Fleet's figures is taken next to its floor, so both meet the same noise.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::cluster::Cluster;
use crate::floor::Floor;
use crate::pipe::StartPipe;
use crate::samples::Samples;
use crate::{NO_OP, TASKS};

pub struct Speed {
    pub start: Samples,
    pub start_floor: Samples,
    pub start_by_cli: Samples,

    pub rate: f64,
    pub rate_floor: f64,
    pub status: Samples,
    pub status_floor: Samples,
}

impl Speed {
    pub async fn measure(cluster: &Cluster, pipe: &mut StartPipe) -> Result<Self> {
        let (announcing, no_op) = (Floor::new(&pipe.script()?)?, Floor::new(NO_OP)?);

        // `status` comes last, so that it answers for a fleet with a history.
        Ok(Self {
            start: Samples::take(async || start_by_api(cluster, pipe).await).await?,
            start_floor: Samples::take(async || start_at_floor(&announcing, pipe).await).await?,
            start_by_cli: Samples::take(async || start_by_cli(cluster, pipe).await).await?,

            rate: per_second(cluster.run_load().await?),
            rate_floor: per_second(no_op.run_load()?),
            status: Samples::take(async || cluster.time_cli(&["status"])).await?,
            status_floor: Samples::take(async || cluster.time_cli(&["--version"])).await?,
        })
    }
}

async fn start_by_api(cluster: &Cluster, pipe: &mut StartPipe) -> Result<Duration> {
    let script = pipe.script()?;

    let submitted = Instant::now();
    let (id, started) = tokio::try_join!(cluster.submit(&script), pipe.started())?;

    cluster.finish(vec![id]).await?;
    Ok(started - submitted)
}

async fn start_by_cli(cluster: &Cluster, pipe: &mut StartPipe) -> Result<Duration> {
    let mut command = cluster.cli(&["run", "--no-repo", "--engine", "shell", &pipe.script()?]);

    let submitted = Instant::now();
    let child = command.stdout(Stdio::piped()).spawn()?;
    let started = pipe.started().await?;

    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "`fleet run` failed ({})", output.status);
    cluster.finish(vec![String::from_utf8(output.stdout)?.trim_end().into()]).await?;
    Ok(started - submitted)
}

pub async fn start_at_floor(floor: &Floor, pipe: &mut StartPipe) -> Result<Duration> {
    let submitted = Instant::now();
    let task = floor.submit()?;
    let started = pipe.started().await?;

    floor.finish(task)?;
    Ok(started - submitted)
}

pub fn per_second(load: Duration) -> f64 {
    f64::from(TASKS) / load.as_secs_f64()
}
