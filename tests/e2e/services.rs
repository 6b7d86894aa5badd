//! `fleet service`. No systemd runs in a test, so a script stands in for `systemctl`; the unit itself is checked by systemd.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use fleet_testkit::{Machine, Need, Tool, eventually, require};
use serde_json::{Value, json};

use crate::support::{Gate, Operator, Outcome, attempts, is_alive, machine, solo, text, write};

/// It notes each call, and leaves the starting to the test.
const MANAGER: &str = "#!/bin/sh\necho \"${0##*/} $*\" >>\"$HOME/calls\"\n";
const ODD: &str = "my 100% \"own\" $tools & <more>";

fn program(path: &Path, script: &str) {
    write(path, script);
    fs_err::set_permissions(path, PermissionsExt::from_mode(0o755)).expect("cannot make a program");
}

fn with_manager() -> Machine {
    let mut machine = machine();
    ["systemctl", "loginctl"].iter().for_each(|name| program(&machine.programs().join(name), MANAGER));
    machine.give_up_root();
    machine
}

fn calls(machine: &Machine) -> String {
    fs_err::read_to_string(machine.user_home().join("calls")).unwrap_or_default()
}

/// What systemd would run, with only the variables that the unit sets.
fn as_the_unit_says(machine: &Machine, unit: &str) -> Command {
    let values =
        |key| unit.lines().filter_map(move |line| shlex::split(&line.strip_prefix(key)?.replace("%%", "%")));
    let words = values("ExecStart=").next().expect("no ExecStart");
    let mut command = machine.command(&words[0]);
    command.args(&words[1..]).env_clear().current_dir("/");
    for assignment in values("Environment=").flatten() {
        command.envs(assignment.split_once('='));
    }
    command
}

/// Runs the command that installs the service, and starts that when it asks. Returns the unit's file.
fn install(machine: &mut Machine, mut command: Command) -> PathBuf {
    std::thread::scope(|scope| {
        let installing = scope.spawn(move || command.output().expect("cannot run fleet"));
        eventually("the start to be asked for", || {
            (calls(machine).contains("restart") || installing.is_finished()).then_some(())
        });
        let file = PathBuf::from(text(&machine.json(&["service", "status"])["file"]));
        if let Ok(unit) = fs_err::read_to_string(&file) {
            machine.start(as_the_unit_says(machine, &unit));
        }
        let output = installing.join().expect("it has failed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        file
    })
}

fn verify(machine: &Machine, unit: &Path, scope: &str) {
    let mut systemd = machine.command("systemd-analyze");
    systemd
        .args([scope, "verify", "--recursive-errors=no"])
        .arg(unit)
        .env("XDG_RUNTIME_DIR", machine.user_home());
    assert_eq!(Outcome::of(&mut systemd, machine).to_string(), "exit 0");
}

#[test]
fn worker_that_has_only_its_units_environment_finds_its_engine_and_its_key() {
    require!(Need::Namespaces, Tool::NatsServer, Need::Installed("systemd-analyze"));
    let (home, mut mini) = (solo(), with_manager());
    let (tools, gate) = (mini.folder().join(ODD), Gate::new(&mini, "gate"));
    program(&tools.join("odd-shell"), "#!/bin/sh\nexec sh \"$@\"\n");
    let script = format!(
        "#!/usr/bin/env odd-shell\necho \"started with ${{#ODD_KEY}}\"\n{}\nfleet agent done Done\n",
        gate.pass()
    );
    program(&tools.join("odd"), &script);
    mini.configure("pass_env = ['ODD_KEY']\n[engines.odd]\nprotocol = 'stdin'");
    let mut join = mini.fleet(&["join", &home.run(&["invite"]), "--name", "mini", "--service"]);
    join.env("PATH", format!("{}:{}:/usr/bin:/bin", mini.programs().display(), tools.display()))
        .env("ODD_KEY", "sesame");

    let file = install(&mut mini, join);

    let (unit, name) = (fs_err::read_to_string(&file).unwrap(), file.file_stem().unwrap().display());
    verify(&mini, &file, "--user");
    assert!(!unit.contains("sesame") && file.starts_with(mini.user_home()));
    assert!(
        calls(&mini).contains(&format!("--user enable {name}")) && calls(&mini).contains("enable-linger")
    );
    assert_eq!(mini.json(&["service", "status"])["running"], true);

    let task = home.run(&["run", "Work", "--no-repo", "--engine", "odd"]);
    home.logged(&task, "started with 6");
    assert!(mini.terminate().success(), "a clean stop would be taken for a crash");
    mini.start(as_the_unit_says(&mini, &unit));
    gate.open();
    assert_eq!(attempts(&home.settled(&task)), ["work mini succeeded"]);

    home.run(&["worker", "remove", "mini"]);
    assert!(mini.exit_status().success(), "a removed worker would be started again and again");
    mini.run(&["service", "uninstall"]);
    assert!(!file.exists() && calls(&mini).contains("disable --now"));
    assert!(!mini.home().join("service-environment.json").exists());
}

#[test]
fn fleet_can_be_founded_as_a_service() {
    require!(Need::Namespaces, Tool::NatsServer);
    let mut home = with_manager();
    assert!(home.outcome(&["service", "install"]).stderr.contains("belongs to no fleet"));

    let up = home.fleet(&["up", "--listen", "127.0.0.1:0", "--name", "home", "--service"]);
    install(&mut home, up);

    assert_eq!(attempts(&home.settled(&home.script("true", &[]))), ["work home succeeded"]);
}

#[test]
fn invitation_is_not_spent_where_there_is_no_service_manager() {
    require!(Tool::NatsServer);
    let (home, mut mini) = (solo(), machine());
    program(&mini.programs().join("systemctl"), "#!/bin/sh\necho 'Failed to connect to bus' >&2; exit 1\n");
    let token = home.run(&["invite"]);

    let outcome = mini.outcome(&["join", &token, "--service"]);

    assert!(outcome.code == 1 && outcome.stderr.contains("Failed to connect to bus"), "{outcome}");
    mini.start(mini.fleet(&["join", &token]));
}

#[test]
fn files_for_root_and_for_launchd_are_well_formed_whatever_the_path() {
    require!(Need::Namespaces, Need::Installed("systemd-analyze"), Need::Installed("python3"));
    let mut machine = machine();
    machine.set_variable("FLEET_HOME", &machine.folder().join(ODD).to_string_lossy());
    write(&machine.folder().join("fleet.service"), machine.run(&["service", "print"]));
    write(&machine.folder().join("plist"), machine.run(&["service", "print", "--for", "launchd"]));

    verify(&machine, &machine.folder().join("fleet.service"), "--system");
    let mut python = machine.command("python3");
    python.args(["-c", "import json, plistlib; print(json.dumps(plistlib.load(open('plist', 'rb'))))"]);
    let job: Value = serde_json::from_str(&Outcome::of(&mut python, &machine).stdout).unwrap();
    assert_eq!(job["EnvironmentVariables"]["FLEET_HOME"], format!("…/{ODD}"));
    assert_eq!(
        (&job["KeepAlive"], &job["AbandonProcessGroup"]),
        (&json!({ "SuccessfulExit": false }), &json!(true))
    );
}

#[test]
fn machine_is_kept_awake_only_while_it_has_a_session() {
    require!(Tool::NatsServer);
    let mut home = machine();
    program(
        &home.programs().join("systemd-inhibit"),
        "#!/bin/sh\necho \"$$ $*\" >>\"$HOME/calls\"\nshift 3\nexec \"$@\"\n",
    );
    home.found(&["--slots", "1"]);
    let gate = Gate::new(&home, "gate");
    assert_eq!(calls(&home), "");

    home.script(&gate.pass(), &[]);
    let holder = eventually("the lock", || calls(&home).split_once(" --what=idle ")?.0.parse().ok());
    assert!(is_alive(holder));
    gate.open();

    eventually("the lock to be let go", || (!is_alive(holder)).then_some(()));
}
