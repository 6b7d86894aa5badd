//! Measures the `fleet` program that it is given, beside the floor. `cargo xtask bench` builds and runs it.

mod cluster;
mod features;
mod floor;
mod history;
mod install;
mod knowledge;
mod landing;
mod large_plan;
mod memory;
mod outage;
mod peers;
mod pipe;
mod plan;
mod report;
mod sample_repo;
mod samples;
mod scale;
mod session;
mod trace;
mod views;

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use fleet_testkit::Need;

use crate::history::History;
use crate::knowledge::Knowledge;
use crate::landing::Landing;
use crate::large_plan::LargePlan;
use crate::outage::Outage;
use crate::plan::Shape;
use crate::report::Report;
use crate::session::Session;
use crate::views::Views;

const SLOTS: usize = 8;
/// The load is this many tasks, each of which runs [`NO_OP`].
const TASKS: u32 = 2000;
const CHAIN: u32 = 200;
const NO_OP: &str = ":";
/// How long a fleet is left alone before its memory is read.
const IDLE: Duration = Duration::from_secs(10);
/// The longest that any one wait may take.
const PATIENCE: Duration = Duration::from_secs(60);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let program = PathBuf::from(env::args_os().nth(1).context("run this with `cargo xtask bench`")?);
    // It fails only if a provider is already installed.
    let _ = std::sync::Arc::unwrap_or_clone(fleet_link::tls::provider()).install_default();
    match env::args().nth(2).as_deref() {
        Some("features") => features::measure(&program).await?,
        Some("install") => report::print_table(&report::installs(&install::measure(&program)?)),
        Some("knowledge") => report::print_table(&report::knowledge(&Knowledge::measure(&program).await?)),
        Some("landing") => report::print_table(&report::landing(&Landing::measure(&program).await?)),
        Some("outage") => report::print_table(&report::outage(&Outage::measure(&program).await?)),
        Some("peers") => peers::compare(&program).await?,
        Some("scale") => scale::measure(&program).await?,
        Some("session") => report::print_table(&report::session(&Session::measure(&program).await?)),
        Some("views") => report::print_table(&report::views(&Views::measure(&program)?)),
        _ => measure_all(&program).await?.print()?,
    }
    Ok(())
}

async fn measure_all(program: &Path) -> Result<Report> {
    eprintln!("Timing landings and sessions...");
    let landing = Landing::measure(program).await?;
    let session = Session::measure(program).await?;
    eprintln!("Timing installs...");
    let installs =
        Need::Namespaces.check().is_ok().then(|| install::measure(program)).transpose()?.unwrap_or_default();
    eprintln!("Timing the board and top...");
    let views = Views::can_measure().is_ok().then(|| Views::measure(program)).transpose()?;

    eprintln!("Timing tasks and plans...");
    let speed = peers::Alone::measure(program).await?;
    let chain = LargePlan::measure(program, Shape::Chain).await?;
    let wide = LargePlan::measure(program, Shape::Wide).await?;

    eprintln!("Making a long history, and timing with it...");
    let history = History::measure(program).await?;

    eprintln!("Timing the memory and the wiki...");
    let knowledge = Knowledge::measure(program).await?;

    eprintln!("Timing outages...");
    let outage = Outage::measure(program).await?;

    eprintln!("Counting spawns and syncs...");
    let calls = trace::calls_per_task(program).await?;

    Ok(Report { landing, session, installs, views, knowledge, outage, speed, chain, wide, history, calls })
}
