//! What a session may ask of the controller, and the tasks that agents make.

use fleet_testkit::{Machine, Tool, require};

use crate::support::{
    Checkout, Gate, Operator, Outcome, attempts, events, machine, solo, states, text, write,
};

fn add_script_role(home: &Machine, name: &str, script: &str) {
    write(&home.folder().join("role.sh"), script);
    home.run(&["role", "add", name, "--engine", "shell", "--file", "role.sh"]);
}

#[test]
fn a_creator_gives_up_the_only_slot_and_resumes_with_its_own_files_and_the_subtasks() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.found(&["--name", "home", "--slots", "1"]);
    let checkout = Checkout::added(&home, &[], &[]);
    add_script_role(
        &home,
        "designer",
        r#"cp "$FLEET_GOAL" logo; fleet agent done Drawn --metadata '{"size": 64}'"#,
    );
    let script = r#"if [ -e page ]; then cat logo >> page; fleet agent context | grep size; exit; fi
        echo heading > page; fleet agent subtask 'a loaf' --role designer --name logo --wait > /dev/null"#;

    let id = home.script(script, &["--repo", "app", "--name", "page", "--wait"]);

    assert_eq!(attempts(&home.show(&id)), ["work home yielded", "work home succeeded"]);
    assert!(home.run(&["logs", &id]).contains(r#"> {"size":64}"#));
    assert_eq!(checkout.pull(&home), ["Start", "Drawn", "page"]);
    assert_eq!(checkout.read("page"), "heading\na loaf");
}

#[test]
fn waiting_for_a_subtask_that_comes_after_its_creator_is_refused() {
    require!(Tool::NatsServer);
    let home = solo();

    let id = home
        .script("fleet agent subtask true --after $FLEET_TASK --wait || true", &["--name", "top", "--wait"]);

    assert!(home.run(&["logs", &id]).contains("would wait for each other for ever"));
    assert_eq!(states(&home), ["top done"]);
}

#[test]
fn an_agent_that_always_comments_and_adds_a_subtask_stops_at_a_stated_bound_with_one_notice() {
    require!(Tool::NatsServer);
    let home = solo();
    add_script_role(&home, "eager", "fleet agent comment 'More to do'; fleet agent subtask 'Go on'");
    let notices =
        || events(&home).into_iter().filter(|event| event["kind"] == "task_in_review").collect::<Vec<_>>();

    home.run(&["run", "Begin", "--role", "eager", "--no-repo"]);
    assert_eq!(home.outcome(&["wait", "--all"]).code, 3);

    let (status, held) = (home.json(&["status"]), notices());
    assert_eq!((&status["tasks"]["done"], &status["tasks"]["review"], held.len()), (&4.into(), &1.into(), 1));
    assert!(text(&status["attention"][0]["reason"]).contains("50 more tasks, or 3 more levels"), "{status}");

    home.run(&["approve", text(&held[0]["task"])]);
    assert_eq!(home.outcome(&["wait", "--all"]).code, 3);
    assert_eq!((&home.json(&["status"])["tasks"]["done"], notices().len()), (&7.into(), 2));
}

#[test]
fn a_session_sees_only_its_own_repository_and_changes_only_its_own_subtasks() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    let parked = ["--needs", "gpu", "--name"];
    home.script("# the neighbour's goal", &[&parked[..], &["neighbour", "--repo", "app"]].concat());
    let stranger = home.script("true", &[&parked[..], &["stranger"]].concat());
    let script = format!(
        r#"try() {{ "$@" > /dev/null 2> "$TMPDIR/said" && echo yes || head -n 1 "$TMPDIR/said"; }}
        fleet agent context neighbour | grep -c "^# the neighbour's goal"
        fleet agent list | grep -c stranger
        try fleet agent comment Hello --task neighbour
        try fleet agent cancel neighbour
        try fleet agent context stranger
        try fleet agent comment Hello --task {stranger}
        try fleet agent subtask true --after stranger
        try fleet agent subtask true --after neighbour --name mine
        try fleet agent cancel mine
        fleet cancel neighbour 2> /dev/null || echo no"#
    );

    let id = home.script(&script, &["--repo", "app", "--name", "agent", "--wait"]);

    insta::assert_snapshot!(home.run(&["logs", &id]).replace(&stranger, "ID"), @r#"
    1
    0
    yes
    error: a session may change only its own task, and cancel only the subtasks that it made
    error: no task is named "stranger"
    error: no task is named "ID"
    error: no task is named "stranger"
    yes
    yes
    no
    "#);
    assert_eq!(states(&home), ["neighbour ready", "stranger ready", "agent done", "mine cancelled"]);
    assert_eq!(home.show("neighbour")["thread"][0]["by"], format!("agent:{id}"));
}

#[test]
fn a_ticket_is_good_only_as_issued_and_only_while_its_session_runs_even_across_a_restart() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let gate = Gate::new(&home, "gate");
    let id = home.script(&format!("cat \"${{FLEET_DONE%/*}}/ticket\"; {}", gate.pass()), &[]);
    let ticket = home.logged(&id, "proof");
    home.terminate();
    home.restart();
    let comment = |ticket: &str| {
        write(&home.folder().join("copy/ticket"), ticket);
        Outcome::of(
            home.fleet(&["agent", "comment", "Hi"]).env("FLEET_DONE", home.folder().join("copy/done")),
            &home,
        )
    };

    assert_eq!(comment(&ticket).code, 0);
    assert!(
        comment(&ticket.replace("\"}", "00\"}")).stderr.contains("needs the ticket of a running session")
    );
    gate.open();
    home.settled(&id);
    assert!(comment(&ticket).stderr.contains("this session has ended"));
}

#[test]
fn a_secret_is_masked_in_all_that_an_agent_says() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.configure("engines.shell.env.DEPLOY_TOKEN = \"hunter2hunter2\"\n");
    home.found(&[]);
    let script = r##"fleet agent comment "$DEPLOY_TOKEN"; fleet agent subtask "# $DEPLOY_TOKEN"
        [ $FLEET_ATTEMPT = 1 ] && exec fleet agent block "$DEPLOY_TOKEN"
        fleet agent done Done --metadata "{\"token\": \"$DEPLOY_TOKEN\"}""##;
    let id = home.script(script, &[]);
    home.settled(&id);
    home.run(&["unblock", &id]);

    let said = format!("{} {:?}", home.settled(&id), events(&home));

    assert!(!said.contains("hunter2"), "{said}");
    assert_eq!(home.show(&id)["metadata"]["token"], "[secret]");
}

#[test]
fn a_subtask_takes_no_name_that_is_in_use_and_gets_a_gate_that_its_creator_is_given_later() {
    require!(Tool::NatsServer);
    let home = solo();
    let gate = Gate::new(&home, "gate");
    let release = home.script("true", &["--name", "release", "--gate"]);
    let script =
        format!("fleet agent subtask true --name release --after $FLEET_TASK; echo made; {}", gate.pass());
    let creator = home.script(&script, &["--name", "creator"]);
    home.logged(&creator, "made");

    home.run(&["edit", &creator, "--gate"]);
    gate.open();
    home.settled(&creator);
    home.run(&["approve", &creator]);

    assert_eq!(home.settled("release")["id"], release);
    assert_eq!(home.settled("release-2")["state"], "review");
}
