//! Each limit of the design, overstepped by far, with the fleet and its commands under a memory cap.

use std::process::Command;

use fleet_proto::fleet_client::FleetClient;
use fleet_proto::hub_client::HubClient;
use fleet_proto::{ApplyRequest, Artifact, BlobPart, SubmitRequest, TellRequest};
use fleet_testkit::{Machine, Tool, require};
use futures_util::stream;

use crate::support::outsider::Outsider;
use crate::support::{FLEET, Operator, Outcome, machine, text, write};

/// The cap is on each process's data, and is less than any limit's worth of an artifact or a log.
fn capped(machine: &Machine, arguments: &[&str]) -> Command {
    let mut command = machine.command("sh");
    command.args(["-c", "ulimit -d 250000 && exec \"$0\" \"$@\"", FLEET]).args(arguments);
    command
}

fn fleet() -> Machine {
    let mut home = machine();
    home.start(capped(&home, &["up", "--listen", "127.0.0.1:0"]));
    home
}

#[test]
fn a_command_refuses_what_is_over_a_limit_and_names_it() {
    require!(Tool::NatsServer);
    let home = fleet();
    let task = home.script("true", &[]);
    fs_err::File::create(home.folder().join("huge")).unwrap().set_len(1 << 40).unwrap();
    let entry = |number| format!("[[task]]\nname = 't{number}'\ngoal = 'true'\n");
    write(&home.folder().join("long.toml"), (0..10_001).map(entry).collect::<String>());
    write(&home.folder().join("longer.toml"), (0..1_000_000).map(entry).collect::<String>());

    for (arguments, refusal) in [
        (&["run", "--no-repo", "-"][..], "the goal is over the limit of 1 MiB"),
        (&["comment", &task, "-"], "is over the limit of 1 MiB"),
        (&["apply", "long.toml", "--no-repo"], "a plan has from 1 to 10000 tasks"),
        (&["apply", "longer.toml", "--no-repo"], "a plan has from 1 to 10000 tasks"),
        (&["apply", "huge", "--no-repo"], "the plan is over the limit of 64 MiB"),
        (&["run", "--no-repo", "true", "--attach", "huge"], "the file is over the limit of 2 GiB"),
        (&["secret", "set", "KEY"], "is over the limit of"),
    ] {
        let endless = std::fs::File::open("/dev/zero").unwrap();
        let outcome = Outcome::of(capped(&home, arguments).stdin(endless), &home);
        assert!(outcome.code == 1 && outcome.stderr.contains(refusal), "{arguments:?}: {outcome}");
    }
    assert_eq!(home.json(&["list", "--all"]).as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn so_does_the_controller() {
    require!(Tool::NatsServer);
    let home = fleet();
    let (channel, task) = (Outsider::of(&home, "operator").channel(), home.script("true", &[]));
    let (mut fleet, mut hub) = (FleetClient::new(channel.clone()), HubClient::new(channel));
    let goal = |bytes| SubmitRequest { goal: "x".repeat(bytes), ..Default::default() };
    let header =
        Some(Artifact { name: "huge".into(), sha256: "0".repeat(64), size: 3 << 30, deleted: false });

    for (answer, refusal) in [
        (fleet.submit(goal(2 << 20)).await.err(), "the goal is over the limit of 1 MiB"),
        (fleet.submit(goal(300 << 20)).await.err(), "the limit is: 67108864 bytes"),
        (
            fleet.comment(TellRequest { task, text: "x".repeat(2 << 20), seen: None }).await.err(),
            "over the limit of 1 MiB",
        ),
        (
            fleet.apply(ApplyRequest { tasks: vec![goal(1); 10_001], ..Default::default() }).await.err(),
            "1 to 10000 tasks",
        ),
        (
            hub.put_blob(stream::iter([BlobPart { header, ..Default::default() }])).await.err(),
            "over the limit of 2 GiB",
        ),
    ] {
        assert!(
            answer.as_ref().is_some_and(|status| status.message().contains(refusal)),
            "{refusal}: {answer:?}"
        );
    }
    home.run(&["status"]);
}

#[test]
fn a_session_that_leaves_too_large_an_artifact_fails_and_too_long_a_log_keeps_its_ends() {
    require!(Tool::NatsServer);
    let home = fleet();

    let hoarder =
        home.settled(&home.script("truncate -s 1T huge", &["--artifact", "huge", "--retries", "0"]));
    assert!(text(&hoarder["reason"]).contains("huge is over the limit of 2 GiB"), "{hoarder:#}");

    let id = home.script("echo first; yes $(printf %9999s) | head -c 300M; echo; echo last", &[]);
    assert_eq!(home.settled(&id)["state"], "done");
    let log = home.folder().join("log");
    assert!(
        capped(&home, &["logs", &id])
            .stdout(std::fs::File::create(&log).unwrap())
            .status()
            .unwrap()
            .success()
    );
    let log = fs_err::read_to_string(log).unwrap();
    assert!(log.len() <= 256 << 20 && log.starts_with("first\n") && log.ends_with("last\n"));
}
