//! The fetched programs start, and a test that lacks one is skipped in the open.

use std::fs;
use std::process::{Command, Output};

use fleet_testkit::{Tool, require, skip};
use tempfile::TempDir;

use crate::test_process;

const NEEDS_CLAUDE: &str = "model::claude_code_runs_a_scripted_command";

#[test]
fn nats_server_starts() {
    require!(Tool::NatsServer);
    assert!(version_of(Tool::NatsServer).starts_with("nats-server: v2."));
}

#[test]
fn grpcurl_starts() {
    require!(Tool::Grpcurl);
    assert!(version_of(Tool::Grpcurl).starts_with("grpcurl "));
}

#[test]
fn a_test_with_an_unmet_need_is_announced_and_logged() {
    let (output, log) = run_with_nothing_fetched("false");

    assert!(output.status.success());
    assert!(log.starts_with(&format!("kit::{NEEDS_CLAUDE}: claude is not fetched")), "{log}");
    assert_eq!(String::from_utf8_lossy(&output.stderr), format!("SKIPPED {log}"));
}

#[test]
fn a_test_with_an_unmet_need_fails_in_ci() {
    let (output, log) = run_with_nothing_fetched("true");

    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("claude is not fetched"));
    assert_eq!(log, "");
}

fn version_of(tool: Tool) -> String {
    let output = Command::new(tool.path()).arg("--version").output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn run_with_nothing_fetched(ci: &str) -> (Output, String) {
    let target = TempDir::new().unwrap();
    let log = target.path().join("skipped");

    let output = test_process(NEEDS_CLAUDE)
        .env_clear()
        .env("CI", ci)
        .env("CARGO_TARGET_DIR", target.path())
        .env(skip::LOG_VARIABLE, &log)
        .output()
        .unwrap();
    (output, fs::read_to_string(log).unwrap_or_default())
}
