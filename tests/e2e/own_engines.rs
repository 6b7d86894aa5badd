//! Engines that a worker's owner configures, and engines that misbehave.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use fleet_testkit::{Agent, Machine, Need, Network, Tool, require};

use crate::support::{FLEET, Operator, finish, machine, serve, text, write};

/// A program in a folder of its own, which is not on PATH.
fn program(home: &Machine, name: &str, script: &str) -> PathBuf {
    let path = home.folder().join("odd place").join(name);
    write(&path, script);
    fs_err::set_permissions(&path, PermissionsExt::from_mode(0o755)).expect("cannot make it a program");
    path
}

#[test]
fn a_plain_command_reads_the_brief_and_its_exit_says_how_it_went() {
    require!(Tool::NatsServer);
    let mut home = machine();
    let tool = program(&home, "tool", "#!/bin/sh\necho \"$1 $FLEET_MODEL\"; grep -c ü");
    home.configure(&format!("[engines.mine]\ncommand = {tool:?}\nargs = ['--yes']\nprotocol = 'stdin'"));
    home.found(&[]);
    write(&home.folder().join("goal"), "ü\n".repeat(300_000));
    let run = |goal: &[_]| {
        home.settled(&home.run(&[&["run", "--no-repo", "--engine", "mine", "--retries", "0"], goal].concat()))
    };

    let task = run(&["--goal-file", "goal", "--model", "big"]);

    assert_eq!(
        (text(&task["state"]), home.run(&["logs", text(&task["id"])]).as_str()),
        ("done", "--yes big\n300000")
    );
    assert!(text(&run(&["Nothing"])["reason"]).starts_with("the engine exited with status 1"));
    assert!(
        home.outcome(&["run", "x", "--no-repo", "--engine", "mien"]).stderr.contains("did you mean \"mine\"")
    );
}

#[test]
fn any_acp_agent_can_be_configured() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Goose));
    let host = Network::new(1).host(0);
    let mut home = Machine::new(FLEET, Some(host.clone()));
    let model = serve(&host, finish("Done"));
    let state = home.folder().join("state");
    write(&state.join("none"), "");
    let config = Agent::Goose.install(&home, &model).replace("engines.goose", "engines.mine");
    let own = format!(
        "protocol = 'acp'\nargs = ['acp']\nenv.GOOSE_PATH_ROOT = {state:?}\nenv.GOOSE_MODE = 'approve'"
    );
    home.configure(&format!("sandbox.write = [{state:?}]\n{config}{own}"));
    home.found(&[]);

    assert_eq!(
        home.settled(&home.run(&["run", "Anything.", "--no-repo", "--engine", "mine"]))["summary"],
        "Done"
    );
}

#[test]
fn an_engine_whose_interpreter_is_out_of_reach_is_missing_before_any_task() {
    require!(Tool::NatsServer);
    let mut home = machine();
    program(&home, "rare", "#!/bin/sh\nexit 0");
    let tool = program(&home, "tool", "#!/usr/bin/env rare\n");
    let engine = |name, more: &str| format!("[engines.{name}]\ncommand = {tool:?}\n{more}\n");
    let path = format!("protocol = 'stdin'\nenv.PATH = {:?}", tool.with_file_name(""));
    home.configure(
        &[engine("codex", ""), engine("lost", "protocol = 'stdin'"), engine("found", &path)].concat(),
    );

    home.found(&[]);

    assert_eq!(home.json(&["status"])["workers"][0]["engines"], serde_json::json!(["shell", "found"]));
    assert!(home.log().contains("needs rare, which was not found") && home.log().contains("no codex: "));
    assert_eq!(home.settled(&home.run(&["run", "x", "--no-repo", "--engine", "found"]))["state"], "done");
}

#[test]
fn an_engine_that_lingers_or_leaves_its_output_open_succeeds_and_a_silent_one_stalls() {
    require!(Tool::NatsServer);
    let mut home = machine();
    let script = r#"#!/bin/sh
        [ "$1" = --version ] && exit
        read -r brief
        end() { echo '{"type":"new_kind"}'; echo not json; fleet agent done Done; echo '{"type":"result","is_error":false}'; }
        case $brief in *linger*) end; sleep 600 ;; *orphan*) sleep 600 & end ;; *) sleep 600 ;; esac"#;
    home.configure(&format!(
        "stall_after = '5s'\n[engines.claude]\ncommand = {:?}",
        program(&home, "claude", script)
    ));
    home.found(&["--slots", "3"]);

    let tasks =
        ["linger", "orphan", "hush"].map(|goal| home.run(&["run", goal, "--no-repo", "--retries", "0"]));

    let reasons = tasks.map(|task| home.settled(&task)["reason"].clone());
    assert_eq!(reasons, ["finished", "finished", "the engine stalled: it was silent for 5s"]);
}

#[test]
fn a_plain_command_that_writes_only_to_standard_error_has_not_stalled() {
    require!(Tool::NatsServer);
    let mut home = machine();
    let tool = program(&home, "tool", "#!/bin/sh\nfor _ in $(seq 40); do echo . >&2; sleep 0.1; done");
    home.configure(&format!("stall_after = '3s'\n[engines.mine]\ncommand = {tool:?}\nprotocol = 'stdin'"));
    home.found(&[]);

    let task = home.settled(&home.run(&["run", "x", "--no-repo", "--engine", "mine", "--retries", "0"]));

    assert_eq!(task["state"], "done");
}
