//! Unpacks programs from npm, without running any install script.

use std::env::consts::{ARCH, OS};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use fs_err as fs;
use tempfile::TempDir;

use crate::command::run;

/// `package` has its version, and `PLATFORM` wherever its name or that has the system's.
pub(super) fn unpack(package: &str, only: Option<&str>, folder: &Path) -> Result<()> {
    let downloads = TempDir::new_in(super::store())?;
    let archive = run(Command::new("npm")
        .args(["pack", "--loglevel=error", "--cache=cache"])
        .arg(package.replace("PLATFORM", &platform()))
        .current_dir(&downloads))?;

    fs::create_dir_all(folder)?;
    run(Command::new("tar")
        .args(["--extract", "--strip-components=1", "--file"])
        .arg(downloads.path().join(archive.trim()))
        .args(only)
        .current_dir(folder))
    .map(drop)
}

/// This platform as Node names it.
fn platform() -> String {
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = match ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{os}-{arch}")
}
