//! Things die or go silent, and each task still runs once and lands once.

mod controller;
mod phones;

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use fleet_testkit::{Machine, Need, Network, Tool, eventually, require};
use rustix::process::Signal;

use crate::support::{
    Checkout, FLEET, Gate, Operator, attempts, await_collection, children, is_alive, kill, machine, pair,
    write,
};

/// A task that has started, and will add a line to a file once the gate opens.
fn held_task(home: &Machine, gate: &Gate) -> String {
    let id = home.script(
        &format!("echo started; {}; echo $FLEET_WORKER >> ran", gate.pass()),
        &["--repo", "app", "--name", "job"],
    );
    home.logged(&id, "started");
    id
}

#[track_caller]
fn assert_ran_once_on_mini(home: &Machine, checkout: &Checkout) {
    assert_eq!(attempts(&home.settled("job")), ["work mini succeeded"]);
    assert_eq!(checkout.pull(home), ["Start", "job"]);
    assert_eq!((checkout.read("ran").as_str(), home.run(&["logs", "job"]).as_str()), ("mini\n", "started"));
}

#[test]
fn a_restarted_worker_adopts_its_running_session() {
    require!(Tool::NatsServer);
    let (home, mut mini) = pair();
    let (checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&mini, "gate"));
    held_task(&home, &gate);
    let queued = home.script("true", &["--after", "job"]);

    assert!(mini.terminate().success());
    mini.restart();
    mini.kill();
    mini.restart();
    gate.open();

    assert_ran_once_on_mini(&home, &checkout);
    assert_eq!(attempts(&home.settled(&queued)), ["work mini succeeded"]);
}

#[test]
fn an_adopted_session_can_be_cancelled() {
    require!(Tool::NatsServer);
    let (home, mut mini) = pair();
    let id = home.script(&format!("echo $$; {}", Gate::new(&mini, "gate").pass()), &[]);
    let session = eventually("the session to start", || home.run(&["logs", &id]).parse().ok());

    mini.kill();
    home.run(&["cancel", &id]);
    mini.restart();

    eventually("the session to end", || (!is_alive(session)).then_some(()));
    assert_eq!(home.settled(&home.script("true", &[]))["state"], "done");
}

#[test]
fn the_done_event_travels_on_the_bus_and_a_dead_bus_is_restarted() {
    require!(Tool::NatsServer);
    let (home, mini) = pair();
    let (checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&mini, "gate"));
    held_task(&home, &gate);
    let bus = children(home.pid(), "nats-server")[0];

    kill(bus, Signal::STOP);
    gate.open();
    eventually("the work to reach the hub", || {
        checkout.git(&home, &["ls-remote", "fleet"]).contains("attempts").then_some(())
    });
    assert_eq!(home.show("job")["state"], "running");
    kill(bus, Signal::KILL);

    assert_ran_once_on_mini(&home, &checkout);
}

#[test]
fn the_bus_ends_with_its_controller_and_a_wait_rides_out_the_restart() {
    require!(Tool::NatsServer);
    let (mut home, mini) = pair();
    let gate = Gate::new(&mini, "gate");
    let mut run = home.fleet(&["run", "--no-repo", "--engine", "shell", "--name", "job", "--follow"]);
    let output = home.folder().join("output");
    run.arg(format!("echo before; {}; echo after", gate.pass())).stderr(Stdio::null());
    let mut run = run.stdout(std::fs::File::create(&output).unwrap()).spawn().unwrap();
    eventually("the first line", || {
        fs_err::read_to_string(&output).unwrap().contains("before").then_some(())
    });
    let bus = children(home.pid(), "nats-server")[0];

    home.kill();
    eventually("the bus to end", || (!is_alive(bus)).then_some(()));
    gate.open();
    home.restart();

    assert!(run.wait().unwrap().success());
    assert_eq!(
        fs_err::read_to_string(&output).unwrap().lines().skip(1).collect::<Vec<_>>(),
        ["before", "after"]
    );
}

#[test]
fn a_controller_killed_just_after_trunk_moves_lands_the_work_once() {
    require!(Tool::NatsServer);
    let (mut home, mini) = pair();
    let (checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&mini, "gate"));
    let git = home.programs().join("git");
    let real = which::which_in("git", Some("/usr/bin:/bin"), "/").unwrap();
    write(
        &git,
        format!(
            "#!/bin/sh\n{real:?} \"$@\" || exit\ncase \"$*\" in *'update-ref refs/heads/main'*) kill -9 $PPID; esac\n"
        ),
    );
    fs_err::set_permissions(&git, PermissionsExt::from_mode(0o755)).unwrap();
    home.terminate();
    home.restart();

    held_task(&home, &gate);
    gate.open();
    assert_eq!(home.exit_status().code(), None);
    fs_err::remove_file(git).unwrap();

    home.restart();

    assert_ran_once_on_mini(&home, &checkout);
}

#[test]
fn a_result_made_while_cut_off_survives_its_workers_death() {
    require!(Need::Namespaces, Tool::NatsServer);
    let network = Network::new(2);
    let [mut home, mut mini] = [0, 1].map(|index| Machine::new(FLEET, Some(network.host(index))));
    home.found(&["--name", "home", "--slots", "0"]);
    mini.join(&home, &["--name", "mini"]);
    let (checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&mini, "gate"));
    held_task(&home, &gate);

    network.host(1).set_link(false);
    gate.open();
    await_collection(&mini);
    mini.kill();
    mini.spawn(mini.fleet(&["up"]));
    eventually("mini to show offline", || {
        (home.json(&["status"])["workers"][1]["state"] == "offline").then_some(())
    });
    network.host(1).set_link(true);

    assert_ran_once_on_mini(&home, &checkout);
    assert_eq!(home.json(&["worker", "show", "mini"])["running"], 0);
}

#[test]
fn a_silent_workers_task_moves_and_its_late_work_is_kept_but_never_lands() {
    require!(Tool::NatsServer);
    let (mut home, mut mini, mut attic) = (machine(), machine(), machine());
    home.configure("reassign_after = '1s'");
    home.found(&["--name", "home", "--slots", "0"]);
    mini.join(&home, &["--name", "mini"]);
    let (checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&mini, "gate"));
    let id = held_task(&home, &gate);

    kill(mini.pid(), Signal::STOP);
    gate.open();
    attic.join(&home, &["--name", "attic"]);
    assert_eq!(attempts(&home.settled(&id)), ["work mini lost", "work attic succeeded"]);
    kill(mini.pid(), Signal::CONT);

    eventually("the late work to be kept", || {
        home.show(&id)["attempts"][0]["work_ref"].is_string().then_some(())
    });
    assert_eq!(checkout.pull(&home), ["Start", "job"]);
    assert_eq!(checkout.read("ran"), "attic\n");
}
