//! `cargo xtask dist`: packs a release build for this machine's system into `target/dist`.

use std::process::Command;

use anyhow::Result;

use crate::cargo::{WORKSPACE, cargo, finish, target_folder};

pub fn run() -> Result<()> {
    finish(cargo().args(["build", "--release", "--locked", "--bin", "fleet"]))?;
    let (script, target) = (format!("{WORKSPACE}/deploy/package.sh"), target_folder()?);
    finish(Command::new(script).args([target.join("release/fleet"), target.join("dist")]))
}
