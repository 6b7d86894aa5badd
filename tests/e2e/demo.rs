//! `fleet demo`

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use fleet_testkit::{Agent, Machine, Need, Network, Step, Tool, eventually, require};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{FLEET, Outcome, entries, equip_with_claude, kill, machine, processes_in};

fn demo(machine: &Machine, options: &[&str]) -> Command {
    fs_err::create_dir(machine.folder().join("tmp")).expect("cannot make a folder");
    let mut command = machine.fleet(&[&["demo"], options].concat());
    command.env("TMPDIR", machine.folder().join("tmp"));
    command
}

#[track_caller]
fn assert_nothing_is_left(machine: &Machine) {
    eventually("every process to end", || processes_in(machine.folder()).is_empty().then_some(()));
    assert_eq!([entries(&machine.folder().join("tmp")), entries(&machine.user_home())].concat(), [""; 0]);
    assert_eq!(entries(&machine.home()), ["config.toml"]);
}

#[test]
fn the_demo_lands_its_plan_on_two_workers_and_leaves_nothing_behind() {
    require!(Tool::NatsServer);
    let machine = machine();

    let outcome = Outcome::of(&mut demo(&machine, &[]), &machine);

    assert!(outcome.code == 0 && outcome.stderr.contains("the `shell` engine"), "{outcome}");
    assert!(
        ["on mini", "on attic", "sent back"].iter().all(|words| outcome.stderr.contains(words)),
        "{outcome}"
    );
    assert_eq!(outcome.stdout.lines().filter(|line| line.contains("  Add ")).count(), 4, "{outcome}");
    assert_nothing_is_left(&machine);
}

#[test]
fn an_interrupted_demo_leaves_nothing_behind() {
    require!(Tool::NatsServer);
    let machine = machine();
    let mut demo = demo(&machine, &[]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stderr.take().unwrap()).lines().map(Result::unwrap);

    assert!(lines.any(|line| line.contains("attempt started")));
    kill(demo.id(), Signal::INT);

    assert_eq!(demo.wait().unwrap().code(), Some(1));
    assert_nothing_is_left(&machine);
}

#[test]
fn the_demo_uses_an_agent_only_when_asked_to() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let host = Network::new(1).host(0);
    let [unasked, asked] = [(); 2].map(|()| Machine::new(FLEET, Some(host.clone())));
    let work = Step::shell("touch \"$FLEET_TASK.css\"; fleet agent done 'Add a file'");
    let silent = equip_with_claude(&unasked, &host, vec![Step::tool("done", json!({}))]);
    let _model = equip_with_claude(
        &asked,
        &host,
        vec![work.clone(), work.clone(), work.clone(), work, Step::text("Bye.")],
    );

    assert_eq!(Outcome::of(&mut demo(&unasked, &[]), &unasked).code, 0);
    let outcome = Outcome::of(&mut demo(&asked, &["--engine", "claude"]), &asked);

    assert_eq!(silent.requests().len(), 0);
    assert!(outcome.stderr.contains("spends tokens") && outcome.stdout.contains("Add a file"), "{outcome}");
}
