//! `cargo xtask test`: runs every test with the tools in place, and ends by naming those that were skipped.

use std::ffi::OsString;
use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};
use fleet_testkit::skip;
use tempfile::NamedTempFile;

use crate::cargo::cargo;
use crate::tools;

#[derive(clap::Args)]
pub struct Args {
    /// Passed on to `cargo test`
    #[arg(allow_hyphen_values = true)]
    cargo_args: Vec<OsString>,

    /// Passed on to each test binary
    #[arg(last = true)]
    test_args: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    tools::run()?;

    let skip_log = NamedTempFile::new()?;
    let status = cargo()
        .args(["test", "--workspace", "--locked"])
        .args(&args.cargo_args)
        .args((!args.test_args.is_empty()).then_some("--"))
        .args(&args.test_args)
        .env(skip::LOG_VARIABLE, skip_log.path())
        .status()
        .context("cannot run cargo")?;

    list_skipped(&fs::read_to_string(&skip_log)?);
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn list_skipped(log: &str) {
    let mut skipped: Vec<_> = log.lines().collect();
    skipped.sort_unstable();

    if skipped.is_empty() {
        eprintln!("No test was skipped.");
        return;
    }
    eprintln!("Skipped, though counted as passed above:");
    for test in skipped {
        eprintln!("  {test}");
    }
}
