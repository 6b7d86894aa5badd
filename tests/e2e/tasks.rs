//! Submitting, following and ending tasks from the command line.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use fleet_testkit::{Tool, require};
use serde_json::{Value, json};

use crate::support::{Checkout, Gate, Operator, attempts, events, events_since, pair, solo, text, write};

#[test]
fn a_task_is_found_by_its_id_a_prefix_or_the_newest_use_of_its_name() {
    require!(Tool::NatsServer);
    let home = solo();
    let (old, new) = (home.script("true", &["--name", "job"]), home.script("true", &["--name", "job"]));

    for (typed, id) in [(&old[..], &old), (&old[..9], &old), (&old[2..9], &old), ("job", &new)] {
        assert_eq!(home.show(typed)["id"], **id);
    }
}

#[test]
fn wait_exits_by_how_the_tasks_stand() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &["--check", "false"]);
    let gate = Gate::new(&home, "gate");
    let wait = |task: &str| home.outcome(&["wait", task, "--timeout", "60s"]).code;

    assert_eq!(wait(&home.script("true", &[])), 0);
    assert_eq!(wait(&home.script("exit 3", &[])), 1);
    assert_eq!(wait(&home.script("touch new", &["--repo", "app", "--fix-rounds", "0"])), 3);

    let held = home.script(&gate.pass(), &[]);
    assert_eq!(home.outcome(&["wait", "--all", "--timeout", "200ms"]).code, 124);
    home.run(&["cancel", &held]);
    assert_eq!((wait(&held), home.outcome(&["wait", "--all"]).code), (1, 3));
}

#[test]
fn a_failing_script_is_tried_three_times_and_then_needs_a_person() {
    require!(Tool::NatsServer);
    let home = solo();

    let task = home.settled(&home.script("echo \"try $FLEET_ATTEMPT\"; exit 3", &["--name", "flaky"]));

    assert_eq!(attempts(&task), ["work home failed"; 3]);
    assert_eq!(task["reason"], "the script exited with status 3\ntry 3");
    assert_eq!(home.run(&["logs", "flaky"]), "try 1\ntry 2\ntry 3");
    assert_eq!(home.json(&["status"])["attention"][0]["task"]["name"], "flaky");
}

#[test]
fn status_shows_what_each_machine_is_doing_and_what_needs_a_person() {
    require!(Tool::NatsServer);
    let (home, mini) = pair();
    Checkout::added(&home, &[], &[]);
    let busy = home.script(&Gate::new(&mini, "gate").pass(), &["--name", "busy"]);
    let stuck = home.outcome(&["run", "--no-repo", "--name", "stuck", "Anything"]);
    assert_eq!(stuck.stderr, "warning: no worker has claude; set one up and restart it, or invite another\n");

    let status = home.json(&["status"]);
    let shown = home.run(&["status"]).replace(&busy, "t-BUSY").replace(stuck.stdout.trim(), "t-STUCK");
    let shown = shown.replace(&text(&status["repos"][0]["tip"])[..8], "COMMIT");
    let (before, after) = shown.split_once("(shell, ").unwrap();

    insta::assert_snapshot!(format!("{before}(shell, AGE{}", after.trim_start_matches(|c| c != ')')), @r"
    Needs you
      t-STUCK  stuck  ready  no worker has claude; set one up and restart it, or invite another

    Machines
      home  online  0/0  runs no agents
      mini  online  1/2  t-BUSY  busy (shell, AGE)

    Repositories
      app  main  COMMIT  no check: any change lands

    Tasks
      1 ready, 1 running
    ");
    assert_eq!([&status["workers"][1]["running"], &status["tasks"]["running"]], [&json!(1), &json!(1)]);
}

#[test]
fn list_shows_unfinished_and_recent_tasks_unless_asked_for_more() {
    require!(Tool::NatsServer);
    let home = solo();
    let waiting = home.script("true", &["--needs", "gpu"]);
    let last = (0..22).map(|_| home.script("true", &["--wait"])).collect::<Vec<_>>().pop().unwrap();
    let ids = |options: &[&str]| -> Vec<Value> {
        home.json(&[&["list"], options].concat())
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["id"].clone())
            .collect()
    };

    let current = ids(&[]);
    assert_eq!((current.len(), &current[0], &current[20]), (21, &json!(waiting), &json!(last)));
    assert_eq!(ids(&["--all"]).len(), 23);
    assert_eq!(ids(&["--state", "ready"]), [waiting]);
}

#[test]
fn logs_are_followed_live_and_cannot_command_the_terminal() {
    require!(Tool::NatsServer);
    let (home, mini) = pair();
    let gate = Gate::new(&mini, "gate");
    let id = home.script(&format!("printf '\\033[2Jfirst\\n'; {}; echo last >&2", gate.pass()), &[]);

    let mut follower =
        home.fleet(&["logs", "-f", &id]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);

    assert_eq!(lines.next().unwrap(), "first");
    gate.open();
    assert_eq!(lines.collect::<Vec<_>>(), ["last"]);
    assert!(follower.wait().unwrap().success());
}

#[test]
fn watch_resumes_after_a_cursor() {
    require!(Tool::NatsServer);
    let home = solo();
    let id = home.script("true", &["--wait"]);

    let all = events(&home);
    let kinds: Vec<_> =
        all.iter().filter(|event| event["task"] == id).map(|event| text(&event["kind"])).collect();

    assert_eq!(kinds, ["task_submitted", "attempt_started", "attempt_ended", "task_done"]);
    assert_eq!(events_since(&home, text(&all[3]["cursor"]))[..3], all[4..]);
}

#[test]
fn a_script_saved_on_windows_runs_like_a_clean_one() {
    require!(Tool::NatsServer);
    let home = solo();
    let script = "\u{feff}if true; then\r\n  echo größe\r\nfi\r\n";
    write(&home.folder().join("utf8"), script);
    write(&home.folder().join("utf16"), script.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    for file in ["utf8", "utf16"] {
        let output = home.run(&["run", "--no-repo", "--engine", "shell", "--goal-file", file, "--follow"]);
        assert_eq!(output.lines().nth(1), Some("größe"));
    }
}
