//! What a session is given, what it is kept from, and what it leaves.

use fleet_testkit::{Machine, Tool, eventually, require};
use rustix::process::Signal;

use crate::support::{Gate, Operator, attempts, entries, is_alive, kill, machine, parent, solo, text};

/// Starts one child that ignores SIGTERM and one in a new session, and prints their ids and its own.
const UNRULY: &str = "(trap '' TERM; exec sleep 300) & a=$!; setsid sleep 300 & echo \"pids $$ $a $! .\"";

fn unruly_pids(home: &Machine, task: &str) -> Vec<u32> {
    home.logged(task, " .").split(' ').filter_map(|word| word.parse().ok()).take(3).collect()
}

#[test]
fn a_session_gets_only_allowed_variables() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.configure("pass_env = ['COLOUR', 'DEPLOY_TOKEN']");
    let mut up = home.fleet(&["up", "--listen", "127.0.0.1:0", "--name", "home"]);
    up.envs([
        ("COLOUR", "blue"),
        ("DEPLOY_TOKEN", "made-up-token"),
        ("AWS_SECRET_ACCESS_KEY", "x"),
        ("ANTHROPIC_API_KEY", "x"),
    ]);
    home.start(up);

    let id = home.script("env; cat /proc/$PPID/environ", &["--retries", "0"]);
    home.settled(&id);
    let log = home.run(&["logs", &id]);

    for given in [
        &format!("FLEET_TASK={id}"),
        "FLEET_ATTEMPT=1",
        "FLEET_WORKER=home",
        "COLOUR=blue",
        "DEPLOY_TOKEN=[secret]",
    ] {
        assert!(log.lines().any(|line| line == given), "{given} is not in {log}");
    }
    assert!(["AWS_", "ANTHROPIC", "FLEET_HOME"].iter().all(|kept| !log.contains(kept)), "{log}");
}

#[test]
fn the_done_command_and_the_done_file_are_one_signal() {
    require!(Tool::NatsServer);
    let home = solo();

    for script in ["fleet agent done 'All good'", "echo 'All good' > \"$FLEET_DONE\""] {
        assert_eq!(home.settled(&home.script(script, &[]))["summary"], "All good");
    }
    assert!(home.outcome(&["agent", "done", "x"]).stderr.contains("only inside a Fleet session"));
}

#[test]
fn no_process_is_left_after_an_exit_a_time_out_or_a_cancel() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.found(&["--slots", "3"]);
    let lasting = format!("{UNRULY}; sleep 300");
    let tasks = [
        home.script(UNRULY, &[]),
        home.script(&lasting, &["--timeout", "5s", "--retries", "0"]),
        home.script(&lasting, &[]),
    ];
    let pids: Vec<_> = tasks.iter().flat_map(|task| unruly_pids(&home, task)).collect();

    home.run(&["cancel", &tasks[2]]);

    let reasons =
        tasks.each_ref().map(|task| text(&home.settled(task)["reason"]).lines().take(1).collect::<String>());
    assert_eq!(reasons, ["finished", "the script ran out of time after 5s", "it was cancelled"]);
    eventually("the slots to be free", || {
        (home.json(&["status"])["workers"][0]["running"] == 0).then_some(())
    });
    assert!(pids.len() == 9 && !pids.iter().copied().any(is_alive), "{pids:?}");
    eventually("their files to go", || entries(&home.home().join("node/sessions")).is_empty().then_some(()));
}

#[test]
fn when_a_supervisor_dies_its_processes_are_ended_and_the_task_runs_again() {
    require!(Tool::NatsServer);
    let home = solo();
    let gate = Gate::new(&home, "gate");
    let id = home.script(&format!("[ $FLEET_ATTEMPT = 2 ] && exit; {UNRULY}; {}", gate.pass()), &[]);
    let pids = unruly_pids(&home, &id);

    kill(parent(pids[0]).unwrap(), Signal::KILL);

    assert_eq!(attempts(&home.settled(&id)), ["work home lost", "work home succeeded"]);
    assert!(!pids.into_iter().any(is_alive));
}
