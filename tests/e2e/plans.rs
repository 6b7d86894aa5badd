//! Graphs of tasks, from files and from options.

use fleet_testkit::{Machine, Tool, require};
use insta::assert_snapshot;

use crate::support::{Checkout, Gate, Operator, Outcome, machine, pair, solo, states, text, write};

const DEFAULTS: &str = "[defaults]\nengine = \"shell\"\nno-repo = true\n";

/// The first line of `tasks` is the file's fourth.
fn apply(home: &Machine, tasks: &str, options: &[&str]) -> Outcome {
    write(&home.folder().join("plan.toml"), format!("{DEFAULTS}{tasks}"));
    home.outcome(&[&["apply", "plan.toml"], options].concat())
}

#[test]
fn each_task_of_a_diamond_on_two_workers_starts_with_its_parents_files() {
    require!(Tool::NatsServer);
    let (home, _mini) = pair();
    let mut attic = machine();
    attic.join(&home, &["--name", "attic"]);
    let checkout = Checkout::added(&home, &[], &[]);
    let plan = r#"task = [
        { name = "join", after = ["left", "right"], goal = "cat left right > join", repo = "app" },
        { name = "left", after = "top", on = "mini", goal = "sed s/top/left/ top > left", repo = "app" },
        { name = "right", after = "top", on = "attic", goal = "sed s/top/right/ top > right", repo = "app" },
        { name = "top", goal = "echo top > top", repo = "app" },
    ]"#;
    write(&home.folder().join("plan.toml"), format!("{plan}\n{DEFAULTS}"));

    home.run(&["apply", "plan.toml", "--wait"]);

    assert_eq!(checkout.pull(&home).len(), 5);
    assert_eq!(checkout.read("join"), "left\nright\n");
    assert_eq!(home.run(&["graph", "left", "--mermaid"]).matches(" --> ").count(), 4);
}

#[test]
fn a_bad_plan_is_refused_whole_with_its_line_and_a_suggestion() {
    require!(Tool::NatsServer);
    let home = solo();
    home.run(&["role", "add", "quality"]);
    let refusals = [
        "name = 'build'",
        "after = ['biuld']",
        "afetr = ['build']",
        "name = 'test'\nafter = ['build', 'test']",
        "role = 'qualty'",
        "on = 'hme'",
        "engine = 'shel'",
        "artifact = 'a.apk'\ninstall-on = 'pixel'",
        "after = 3",
        "attach = 'nothing.png'",
    ]
    .map(|keys| {
        apply(
            &home,
            &format!("[[task]]\nname = 'build'\ngoal = 'true'\n[[task]]\ngoal = 'true'\n{keys}"),
            &[],
        )
    });

    assert_snapshot!(refusals.map(|outcome| outcome.to_string()).join("\n"), @r#"
    error: plan.toml:9: two tasks are named "build"
    hint: rename one of them
    exit 1
    error: plan.toml:9: no task is named "biuld"
    hint: did you mean "build"? List tasks with `fleet list --all`.
    exit 1
    error: plan.toml:9: a task has no key "afetr"
    hint: did you mean "after"?
    exit 1
    error: plan.toml:10: tasks would wait for each other for ever: test after test
    hint: drop one of those waits
    exit 1
    error: plan.toml:9: no role is named "qualty"
    hint: did you mean "quality"? List roles with `fleet role list`.
    exit 1
    error: plan.toml:9: no worker is named "hme"
    hint: did you mean "home"? List workers with `fleet worker list`.
    exit 1
    error: plan.toml:9: no engine is named "shel"
    hint: did you mean "shell"? `fleet worker list` shows each machine's engines.
    exit 1
    error: plan.toml:10: no device is named "pixel"
    hint: List devices with `fleet device list`.
    exit 1
    error: plan.toml:9: invalid type: integer `3`, expected text or a list of texts
    exit 1
    error: plan.toml:9: failed to open file `nothing.png`: No such file or directory (os error 2)
    exit 1
    "#);
    assert_eq!(states(&home), [""; 0]);
}

#[test]
fn a_mistyped_role_or_parent_is_refused_at_once() {
    require!(Tool::NatsServer);
    let home = solo();
    home.run(&["role", "add", "quality"]);
    home.script("true", &["--name", "templates", "--wait"]);

    for (option, typed, meant) in [("--role", "qaulity", "quality"), ("--after", "tempaltes", "templates")] {
        let refused = home.outcome(&["run", "Test it", "--no-repo", option, typed]);
        assert!(
            refused.code == 1 && refused.stderr.contains(&format!("did you mean {meant:?}?")),
            "{refused}"
        );
    }
    assert_eq!(states(&home), ["templates done"]);
}

#[test]
fn a_plan_is_the_same_plan_however_and_wherever_it_was_saved() {
    require!(Tool::NatsServer);
    let home = solo();
    let tasks = "[[task]]\nname = 'café'\ngoal = '''\nif true; then\n  echo 日本語\nfi'''\n\
        [[task]]\nname = 'проверка'\nafter = 'cafe\u{301}'\ngoal_file = 'goal.sh'\n";
    write(&home.folder().join("goal.sh"), "true\ntrue\n");
    assert_eq!(apply(&home, tasks, &["--wait"]).code, 0);

    let windows = format!("\u{feff}{DEFAULTS}{tasks}").replace('\n', "\r\n");
    write(&home.folder().join("goal.sh"), "\u{feff}true\r\ntrue\r\n");
    write(&home.folder().join("utf8.toml"), &windows);
    write(
        &home.folder().join("utf16.toml"),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );

    for file in ["plan.toml", "utf8.toml", "utf16.toml"] {
        let again = home.outcome(&["apply", file]);
        assert!(again.stderr.contains("already applied"), "{file}: {again}");
    }
    assert_eq!(states(&home), ["café done", "проверка done"]);
    assert_eq!(home.run(&["logs", "café"]), "日本語");

    home.run(&["apply", "plan.toml", "--again", "--wait"]);
    assert_eq!(states(&home).len(), 4);
}

#[test]
fn a_mended_plan_runs_the_failed_task_anew_and_its_child_follows() {
    require!(Tool::NatsServer);
    let home = solo();
    let plan = |goal| {
        format!(
            "[[task]]\nname = 'a'\ngoal = '{goal}'\nretries = 0\n[[task]]\nname = 'b'\ngoal = 'true'\nafter = 'a'"
        )
    };
    assert_eq!(apply(&home, &plan("false"), &["--wait"]).code, 1);
    assert!(home.run(&["status"]).contains("Needs you"));

    let mended = apply(&home, &plan("true"), &["--wait"]);

    assert!(mended.code == 0 && mended.stderr.contains("Created 1 task; 1 changed."), "{mended}");
    assert_eq!(states(&home), ["a failed", "b done", "a done"]);
    assert!(!home.run(&["status"]).contains("Needs you"));
}

#[test]
fn children_of_a_failed_or_cancelled_parent_say_why_and_go_on_once_that_is_seen_to() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let flaky = home.script("[ $FLEET_ATTEMPT = 2 ]", &["--name", "flaky", "--retries", "0"]);
    home.script(&Gate::new(&home, "never").pass(), &["--name", "slow"]);
    home.script("true", &["--name", "child", "--after", "flaky", "--after", "slow"]);
    home.script("true", &["--name", "grandchild", "--after", "child"]);

    assert_eq!(home.outcome(&["wait", "grandchild"]).code, 3);
    home.kill();
    home.restart();
    assert_eq!(
        home.show("grandchild")["reason"],
        format!("waiting for flaky, which failed; `fleet retry {flaky}` would move it")
    );

    home.run(&["retry", "flaky"]);
    home.run(&["cancel", "slow"]);
    home.run(&["wait", "flaky"]);
    let why = home.json(&["why", "child"]);
    assert!(text(&why["reason"]).starts_with("waiting for slow, which was cancelled;"), "{why}");
    assert_eq!(home.show("child")["attempts"], serde_json::json!([]));

    home.run(&text(&why["next"][1]).split(' ').skip(1).collect::<Vec<_>>());
    assert_eq!(home.settled("grandchild")["state"], "done");
}

#[test]
fn a_key_gives_the_first_task_even_after_it_has_finished() {
    require!(Tool::NatsServer);
    let home = solo();

    let first = home.script("true", &["--key", "nightly", "--wait"]);

    assert_eq!(home.script("false", &["--key", "nightly", "--wait"]), first);
    assert_eq!(states(&home).len(), 1);
}

#[test]
fn attached_files_reach_the_worker_and_cannot_be_changed() {
    require!(Tool::NatsServer);
    let (home, _mini) = pair();
    write(&home.folder().join("mock ups/größe.txt"), "12 px");

    let script = r#"cd "$FLEET_ATTACHMENTS"; ! touch new 2>/dev/null && cat größe.txt"#;
    let id = home.script(script, &["--attach", "mock ups/größe.txt", "--wait"]);

    assert_eq!(home.run(&["logs", &id]), "12 px");
    assert!(home.run(&["context", &id]).contains("$FLEET_ATTACHMENTS/größe.txt"));
}

#[test]
fn wait_any_returns_with_the_first_task_to_end() {
    require!(Tool::NatsServer);
    let home = solo();
    home.script(&Gate::new(&home, "never").pass(), &["--name", "slow"]);
    home.script("true", &["--name", "quick"]);

    let ended = home.json(&["wait", "slow", "quick", "--any"]);

    assert_eq!((text(&ended["tasks"][0]["name"]), ended["tasks"].get(1)), ("quick", None));
}

#[test]
fn a_pause_and_a_drain_outlast_a_restart_and_the_highest_priority_then_starts_first() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.found(&["--name", "home", "--slots", "1"]);
    home.run(&["pause"]);
    home.run(&["worker", "drain", "home"]);
    for (name, priority) in [("low", "-1"), ("plain", "0"), ("raised", "0"), ("high", "5")] {
        home.script("true", &["--name", name, "--priority", priority]);
    }
    home.run(&["edit", "raised", "--priority", "9"]);

    home.kill();
    home.restart();
    assert_eq!(home.json(&["status"])["workers"][0]["state"], "draining");
    home.run(&["worker", "resume", "home"]);
    assert_eq!(home.show("high")["reason"], "the fleet is paused, until `fleet resume`");
    home.run(&["resume"]);
    home.run(&["wait", "--all"]);

    let mut names = ["low", "plain", "raised", "high"];
    names.sort_by_cached_key(|name| {
        text(&home.show(name)["attempts"][0]["started"]).trim_end_matches('Z').to_owned()
    });
    assert_eq!(names, ["raised", "high", "plain", "low"]);
}

#[test]
fn applying_a_file_again_keeps_edits_and_repeats_no_work() {
    require!(Tool::NatsServer);
    let home = solo();
    let first = "[[task]]\nname = 'first'\ngoal = 'true'\n";
    let rest = |goal| {
        format!(
            "[[task]]\nname = 'build'\ngoal = '{goal}'\n[[task]]\nname = 'deploy'\ngoal = 'true'\nafter = 'build'\n"
        )
    };
    let spare = "[[task]]\nname = 'spare'\ngoal = 'true'\nneeds = 'gpu'\n";
    apply(&home, &format!("{first}{}{spare}", rest("false")), &[]);
    home.outcome(&["wait", "first", "build"]);
    home.run(&["edit", "deploy", "--gate"]);

    let mended = apply(&home, &format!("{first}retries = 5\n{}", rest("true")), &["--wait"]);
    assert!(
        mended.stdout.contains("its after changed") && mended.stderr.contains("spare: the plan no longer"),
        "{mended}"
    );
    apply(&home, &format!("{first}{}{spare}", rest("true")), &[]);

    assert_eq!(states(&home), ["first done", "build failed", "deploy review", "spare ready", "build done"]);
}

#[test]
fn a_plan_that_was_applied_to_a_repository_is_not_made_again_outside_it() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    write(&home.folder().join("plan.toml"), "[[task]]\nname = 'a'\ngoal = 'true'\nengine = 'shell'");
    home.run(&["apply", "plan.toml", "--repo", "app", "--wait"]);

    let outside = home.outcome(&["apply", "plan.toml"]);

    assert!(outside.code == 1 && outside.stderr.contains("pass --repo app"), "{outside}");
    assert_eq!(states(&home), ["a done"]);
}
