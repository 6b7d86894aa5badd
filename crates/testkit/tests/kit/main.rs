//! Proves each part of the test kit against the real programs.
#![cfg(test)]

mod apk;
mod model;
mod network;
mod phone;
mod tools;

use std::env;
use std::process::Command;

/// A command that runs one of these tests in a process of its own.
fn test_process(name: &str) -> Command {
    let mut command = Command::new(env::current_exe().expect("the test binary has a path"));
    command.args(["--exact", name]);
    command
}
