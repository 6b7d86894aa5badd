//! `fleet doctor`

use std::os::unix::fs::PermissionsExt;

use fleet_testkit::{Machine, Need, Tool, eventually, require};
use serde_json::Value;

use crate::support::{Operator, machine, pair, text, write};

/// A program that answers `--version`, whatever it is asked.
fn stand_in(machine: &Machine, name: &str, version: &str) -> String {
    let path = machine.programs().join(name);
    write(&path, format!("#!/bin/sh\necho '{version}'\n"));
    fs_err::set_permissions(&path, PermissionsExt::from_mode(0o755)).expect("cannot make a program");
    path.display().to_string()
}

/// The first finding of that check, as "VERDICT: DETAIL → REMEDY".
#[track_caller]
fn finding(machine: &Machine, check: &str) -> String {
    let outcome = machine.outcome(&["doctor", "--json"]);
    let findings: Vec<Value> = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome}"));
    assert_eq!(outcome.code, i32::from(findings.iter().any(|it| it["verdict"] == "failed")));
    assert!(findings.iter().all(|it| it["verdict"] == "ok" || it["remedy"].is_string()), "{outcome}");
    let found =
        findings.iter().rfind(|it| it["check"] == check).unwrap_or_else(|| panic!("no {check}: {outcome}"));
    format!("{}: {} → {}", text(&found["verdict"]), text(&found["detail"]), text(&found["remedy"]))
}

#[track_caller]
fn expect(machine: &Machine, check: &str, verdict: &str, words: &str) {
    let found = finding(machine, check);
    assert!(found.starts_with(verdict) && found.contains(words), "{found}");
}

fn edit_membership(machine: &Machine, change: impl FnOnce(&mut Value)) {
    let file = machine.home().join("identity/node/membership.json");
    let mut membership =
        serde_json::from_slice(&fs_err::read(&file).expect("no identity")).expect("not JSON");
    change(&mut membership);
    write(&file, membership.to_string());
}

#[test]
fn it_names_each_fault_of_a_machine_before_that_is_in_any_fleet() {
    require!(Tool::NatsServer);
    let mut machine = machine();
    ["git", "nats-server", "disk", "sandbox"].iter().for_each(|check| expect(&machine, check, "ok", ""));

    stand_in(&machine, "git", "git version 2.34.1");
    stand_in(&machine, "nats-server", "nats-server: v2.8.4");
    let codex = format!("[engines.codex]\ncommand = '{}'", stand_in(&machine, "codex", "1.0"));
    machine.configure(&format!("min_free_gib = 1000000\nsandbox.enabled = false\n{codex}"));

    expect(&machine, "git", "failed", "needs 2.38");
    expect(&machine, "nats-server", "failed", "2.9 or later");
    expect(&machine, "disk", "failed", "fleet gc");
    expect(&machine, "sandbox", "warning", "it is off");
    expect(&machine, "claude", "failed", "[engines.claude]");
    expect(&machine, "codex", "warning", "no login was found");
    write(&machine.user_home().join(".codex/auth.json"), "{}");
    expect(&machine, "codex", "ok", ".codex/auth.json");
    machine.set_variable("OPENAI_API_KEY", "dummy-key");
    expect(&machine, "codex", "ok", "in OPENAI_API_KEY →");
    machine.configure("slotz = 1");
    expect(&machine, "config.toml", "failed", "slotz");
}

#[test]
fn it_tries_both_ports_from_a_node() {
    require!(Tool::NatsServer);
    let (mut home, mut mini) = pair();
    ["controller", "bus", "clock", "node certificate"]
        .iter()
        .for_each(|check| expect(&mini, check, "ok", ""));
    mini.configure(&format!("[engines.codex]\ncommand = '{}'", stand_in(&mini, "codex", "1.0")));
    expect(&mini, "codex", "failed", "the Fleet that is running here didn't");

    mini.kill();
    edit_membership(&mini, |membership| membership["controller"]["bus_port"] = 1.into());
    expect(&mini, "fleet", "failed", "not running");
    expect(&mini, "bus", "failed", "port 1 too");
    home.kill();
    expect(&mini, "controller", "failed", "fleet repoint");
}

#[test]
fn it_notices_a_wrong_clock() {
    require!(Tool::NatsServer, Need::Installed("faketime"));
    let (_home, mut mini) = pair();
    let library = mini.command("faketime").args(["now", "printenv", "LD_PRELOAD"]).output().unwrap().stdout;
    mini.set_variable("LD_PRELOAD", String::from_utf8_lossy(&library).trim());
    mini.set_variable("DONT_FAKE_MONOTONIC", "1");

    mini.set_variable("FAKETIME", "-30");
    expect(&mini, "clock", "warning", "behind the controller's");
    mini.set_variable("FAKETIME", "+2h");
    expect(&mini, "clock", "failed", "ahead of the controller's");
}

#[test]
fn it_tells_of_workers_and_phones_that_are_away() {
    require!(Tool::NatsServer);
    let (home, mut mini) = pair();
    home.run(&["device", "add", "pixel", "127.0.0.1:1", "--via", "mini"]);
    expect(&mini, "phone pixel", "warning", "adb tcpip");

    mini.kill();

    eventually("it to be offline", || {
        (home.json(&["worker", "show", "mini"])["state"] == "offline").then_some(())
    });
    expect(&home, "worker mini", "warning", "offline");
}
