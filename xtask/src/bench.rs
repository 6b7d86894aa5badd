//! `cargo xtask bench`: builds `fleet` as it is released, and runs the `measure` program of `bench/` on it.
//!
//! That program is a release build too, so that its own work adds little to what it times. It is built by a
//! separate call, because built together its dependencies would turn on features in `fleet`'s.

use std::process::Command;

use anyhow::{Result, ensure};
use fleet_testkit::{Need, Network, Tool};

use crate::cargo::{WORKSPACE, cargo, finish, target_folder};

#[derive(clap::Args)]
pub struct Args {
    /// Measure only this part
    #[arg(value_parser = ["features", "install", "knowledge", "landing", "outage", "scale", "session", "views"])]
    part: Option<String>,

    /// Measure only Temporal and Nomad beside Fleet, which takes root
    #[arg(long, conflicts_with = "part")]
    peers: bool,
}

pub fn run(args: &Args) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark reads /proc, so it runs only on Linux");

    build(&["--bin", "fleet"])?;
    build(&["--package", "xtask", "--features", "measure", "--example", "measure"])?;
    let tools: &[_] = if args.peers {
        &[Tool::Temporal, Tool::TemporalSdk, Tool::Nomad]
    } else {
        &[Tool::Adbd, Tool::ApkTools, Tool::Gitea]
    };
    for tool in [Tool::NatsServer].iter().chain(tools) {
        tool.fetch()?;
    }

    // The system's own temporary folder may be in memory, where a sync costs nothing.
    let target = target_folder()?;
    let scratch = target.join("tmp");
    fs_err::create_dir_all(&scratch)?;

    let mut measure = Command::new(target.join("release/examples/measure"));
    measure.arg(target.join("release/fleet")).args(&args.part).env("TMPDIR", scratch);
    if !args.peers {
        return finish(&mut measure);
    }

    // The peers have no way out, and nothing of them outlasts the host.
    Need::Namespaces.check()?;
    let host = Network::new(1).host(0);
    finish(host.enter(measure.arg("peers")))
}

fn build(selection: &[&str]) -> Result<()> {
    finish(cargo().current_dir(WORKSPACE).args(["build", "--release", "--locked"]).args(selection))
}
