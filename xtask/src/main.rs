//! Developer commands, run as `cargo xtask COMMAND`. Each has its own module.

mod bench;
mod cargo;
mod chaos;
mod dist;
mod sabotage;
mod sim;
mod test;
mod tools;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cargo::finish;

/// Developer commands for Fleet
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Fetch the programs that the tests run into target/tools
    Tools,
    /// Fetch those programs, run every test, and list the tests that were skipped
    Test(test::Args),
    /// Measure a release build's speed and memory, beside the floor and the aims
    Bench(bench::Args),
    /// Simulate many histories of a fleet under faults, or replay one
    Sim(sim::Args),
    /// Run a real fleet under real faults, which takes root
    Chaos(chaos::Args),
    /// Break a copy of Fleet, and see the simulation and the chaos run catch it
    Sabotage,
    /// Pack a release build into target/dist, as a tarball and a Debian package
    Dist,
}

fn main() -> Result<ExitCode> {
    match Command::parse() {
        Command::Test(args) => return test::run(&args),
        Command::Dist => dist::run()?,
        Command::Tools => tools::run()?,
        Command::Bench(args) => bench::run(&args)?,
        Command::Sim(args) => finish(&mut sim::command(&args))?,
        Command::Chaos(args) => tools::run().and_then(|()| finish(&mut chaos::command(&args)))?,
        Command::Sabotage => tools::run().and_then(|()| sabotage::run())?,
    }
    Ok(ExitCode::SUCCESS)
}
