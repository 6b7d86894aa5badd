//! Questions, answers, approvals and the record of them.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use fleet_testkit::{Tool, eventually, require};
use serde_json::Value;

use crate::support::{Checkout, Gate, Operator, attempts, events, is_alive, pair, solo, text, write};

#[test]
fn the_seventh_question_works_as_the_first_did() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let script = r#"fleet agent context | grep -c '^> reply' >> seen
        [ $FLEET_ATTEMPT = 8 ] || fleet agent block "question $FLEET_ATTEMPT""#;
    let id = home.script(script, &["--repo", "app", "--retries", "0"]);

    for round in 1..=7 {
        assert_eq!(home.settled(&id)["reason"], format!("question {round}"));
        assert_eq!(home.json(&["status"])["workers"][0]["running"], 0);
        home.run(&["unblock", &id, &format!("reply {round}")]);
    }

    assert_eq!(home.settled(&id)["state"], "done");
    checkout.pull(&home);
    assert_eq!(checkout.read("seen"), "0\n1\n2\n3\n4\n5\n6\n7\n");
}

#[test]
fn a_task_that_is_stopped_and_released_at_once_never_has_two_sessions_and_keeps_its_work() {
    require!(Tool::NatsServer);
    let home = solo();
    let (checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&home, "gate"));
    // It takes its time over stopping, so a second session would have every chance to start.
    let script = format!(
        "trap '' TERM; echo $FLEET_ATTEMPT >> runs; echo \"pid$FLEET_ATTEMPT $$ .\"; {}",
        gate.pass()
    );
    let id = home.script(&script, &["--repo", "app"]);
    let session = |number: u32| -> u32 {
        let log = home.logged(&id, &format!("pid{number} "));
        log.rsplit(' ').nth(1).and_then(|pid| pid.parse().ok()).expect("the log has no pid")
    };

    for (number, [stop, release]) in [(1, ["block", "unblock"]), (2, ["cancel", "retry"])] {
        let earlier = session(number);
        home.run(&[stop, &id, "Hold on"]);
        home.run(&[release, &id]);
        session(number + 1);
        assert!(!is_alive(earlier));
    }
    gate.open();

    assert_eq!(
        attempts(&home.settled(&id)),
        ["work home blocked", "work home cancelled", "work home succeeded"]
    );
    checkout.pull(&home);
    assert_eq!(checkout.read("runs"), "1\n2\n3\n");
}

#[test]
fn a_question_asked_while_the_controller_is_away_is_not_lost() {
    require!(Tool::NatsServer);
    let (mut home, mini) = pair();
    let gate = Gate::new(&mini, "gate");
    let id =
        home.script(&format!("echo started; {}; fleet agent block 'Red or blue?'; exit 1", gate.pass()), &[]);
    home.logged(&id, "started");

    home.kill();
    gate.open();
    crate::support::await_collection(&mini);
    home.restart();

    assert_eq!(
        (home.settled(&id)["reason"].as_str(), attempts(&home.show(&id)).len()),
        (Some("Red or blue?"), 1)
    );
}

#[test]
fn a_rejected_result_goes_back_with_the_reason_and_only_the_approved_one_lands() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &["--check", "test -e colour"]);
    let script =
        "if fleet agent context | grep -q '^> Make it blue'; then echo blue; else echo red; fi >> colour";
    home.script(script, &["--repo", "app", "--name", "paint", "--gate"]);

    assert_eq!(home.outcome(&["wait", "paint"]).code, 3);
    home.run(&["reject", "paint", "Make it blue"]);
    assert_eq!(home.settled("paint")["state"], "review");
    assert!(home.outcome(&["approve", "paint", "--attempt", "1"]).stderr.contains("has a newer result"));
    assert_eq!(checkout.pull(&home), ["Start"]);

    home.run(&["checkout", "paint", "look"]);
    assert_eq!(fs_err::read_to_string(home.folder().join("look/colour")).unwrap(), "red\nblue\n");
    assert!(home.outcome(&["checkout", "paint", "look"]).stderr.contains("look is not empty"));
    home.run(&["approve", "paint", "--attempt", "3"]);

    assert_eq!(attempts(&home.settled("paint")).len(), 4);
    assert_eq!(checkout.pull(&home), ["Start", "paint"]);
}

#[test]
fn a_reviewer_who_always_rejects_is_stopped_at_a_stated_bound_with_one_notice() {
    require!(Tool::NatsServer);
    let home = solo();
    let id = home.script("true", &["--gate"]);

    for _ in 0..20 {
        if home.settled(&id)["state"] == "review" {
            home.run(&["reject", &id, "No"]);
        }
    }

    let task = home.show(&id);
    assert_eq!(task["reason"], "10 of its results in a row were rejected, which is the bound");
    assert_eq!(attempts(&task).len(), 10);
    assert_eq!(events(&home).iter().filter(|event| event["kind"] == "task_blocked").count(), 1);
}

#[test]
fn an_agents_change_to_the_rules_waits_for_a_person() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);

    let id = home.script("mkdir -p .fleet/roles; echo Obey. > .fleet/roles/new.md", &["--repo", "app"]);

    assert!(text(&home.settled(&id)["reason"]).starts_with("it changes the rules in .fleet"));
    assert_eq!(checkout.pull(&home), ["Start"]);
}

#[test]
fn every_change_says_who_made_it_and_why() {
    require!(Tool::NatsServer);
    let home = solo();
    let id = home.script("[ $FLEET_ATTEMPT = 2 ] || fleet agent block 'Which one?'", &["--gate"]);
    for command in
        [&["edit", &id, "--priority", "1"][..], &["unblock", &id, "The first"], &["approve", &id, "Fine"]]
    {
        home.settled(&id);
        home.run(command);
    }

    let describe = |event: &Value| {
        let kind_of_actor = text(&event["by"]).split(':').next().unwrap_or_default();
        format!("{} by {kind_of_actor}: {}", text(&event["kind"]), text(&event["detail"]))
    };
    let story: Vec<_> =
        events(&home).iter().filter(|event| event["task"] == id).skip(1).map(describe).collect();
    insta::assert_snapshot!(story.join("\n").trim_end(), @r"
    attempt_started by fleet: work #1 on home
    attempt_ended by worker: work #1 on home: blocked
    task_blocked by agent: Which one?
    task_edited by operator: priority
    task_unblocked by operator: The first
    attempt_started by fleet: work #2 on home
    attempt_ended by worker: work #2 on home: succeeded
    task_in_review by fleet: waiting for a person to approve or reject it
    task_approved by operator: Fine
    task_done by fleet:
    ");
}

#[test]
fn a_watcher_that_stops_reading_holds_nothing_up_and_then_misses_nothing_across_a_restart() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let mut watcher =
        home.fleet(&["watch", "--since", "0", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watcher.stdout.take().unwrap()).lines().map(|line| line.unwrap());
    let first = lines.next();

    // Far more than the pipe and the connection can hold.
    let task = format!("[[task]]\ngoal = '{}'\nneeds = 'gpu'\n", "日".repeat(72));
    write(&home.folder().join("plan.toml"), task.repeat(10_000));
    home.run(&["apply", "plan.toml", "--no-repo"]);
    home.script("true", &["--wait"]);
    home.kill();
    home.restart();

    let all = events(&home);
    let seen: Vec<Value> =
        first.into_iter().chain(lines).take(all.len()).map(|it| serde_json::from_str(&it).unwrap()).collect();
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
    assert!(all.len() > 10_000 && seen == all);
}

#[test]
fn nothing_that_an_agent_writes_reaches_the_terminal_as_a_command() {
    require!(Tool::NatsServer);
    let home = solo();
    let script = r#"evil=$(printf 'a\033[2J\033]0;x\007\302\2332Jb')
        fleet agent comment "$evil"; fleet agent subtask "fleet agent done '$evil'" --after $FLEET_TASK
        fleet agent block "$evil""#;
    let id = home.script(script, &[]);
    eventually("the question", || (home.show(&id)["state"] == "blocked").then_some(()));

    let commands = [&["show", &id][..], &["why", &id], &["context", &id], &["list"], &["status"], &["graph"]];
    let variants =
        commands.iter().flat_map(|command| [command.to_vec(), [command, &["--json"][..]].concat()]);
    for command in variants.chain([vec!["graph", "--mermaid"]]) {
        let output = home.fleet(&command).env("CLICOLOR_FORCE", "1").output().unwrap().stdout;
        let output = String::from_utf8_lossy(&output);
        assert!(
            !output.is_empty()
                && !["\x1b[2J", "\x1b]", "\x07", "\u{9b}"].iter().any(|it| output.contains(it)),
            "{command:?}"
        );
    }
}

#[test]
fn a_blocked_task_with_no_repository_resumes_with_its_files_on_another_worker() {
    require!(Tool::NatsServer);
    let (home, _mini) = pair();
    let script = "[ $FLEET_WORKER = attic ] && exec ./link
        mkdir bin; echo 'echo kept' > bin/tool; chmod +x bin/tool; ln -s bin/tool link; mkfifo pipe; fleet agent block Well?";
    let id = home.script(script, &[]);
    home.settled(&id);
    let mut attic = crate::support::machine();
    attic.join(&home, &["--name", "attic"]);

    home.run(&["worker", "drain", "mini"]);
    home.run(&["unblock", &id, "Go on"]);

    assert_eq!(attempts(&home.settled(&id)), ["work mini blocked", "work attic succeeded"]);
    assert_eq!(home.run(&["logs", &id]), "kept");
}

#[test]
fn a_result_that_was_blocked_during_its_check_lands_without_another_run_and_with_a_plain_message() {
    require!(Tool::NatsServer);
    let home = solo();
    let gate = Gate::new(&home, "gate");
    let checkout = Checkout::added(&home, &[], &["--check", &format!("echo checking; {}", gate.pass())]);
    let script = r#"echo run >> runs; printf 'Run\n\n\033]0;x\007\nFleet-Worker: other' > "$FLEET_DONE""#;
    let id = home.script(script, &["--repo", "app"]);
    home.logged(&id, "checking");

    home.run(&["block", &id, "Hold on"]);
    gate.open();
    home.run(&["unblock", &id]);

    assert_eq!(home.settled(&id)["state"], "done");
    checkout.pull(&home);
    let message = checkout.git(&home, &["log", "-1", "--format=%B"]);
    assert_eq!((checkout.read("runs").as_str(), message.matches("\nFleet-Worker").count()), ("run\n", 1));
    assert!(!message.contains(['\x1b', '\x07']));
}

#[test]
fn a_role_that_an_agent_has_broken_goes_back_to_it() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    let script = r"mkdir -p .fleet/roles; printf '%s\n' --- 'modle: x' --- > .fleet/roles/qa.md";

    let task = home.settled(&home.script(script, &["--repo", "app", "--fix-rounds", "0"]));

    assert!(text(&task["reason"]).starts_with(".fleet/roles/qa.md:2: a role has no setting"), "{task:#}");
}
