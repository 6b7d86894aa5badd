//! Schedules and briefings, on the real clock. The core's own tests have the calendar.

use fleet_testkit::{Agent, Inbox, Machine, Need, Tool, eventually, require};
use serde_json::Value;

use crate::support::{
    Checkout, Operator, add_script_role, asking, crew, finish, listener, solo, states, text, write,
};
use crate::wiki::put;

fn add(home: &Machine, name: &str, options: &[&str]) -> Value {
    home.json(&[&["schedule", "add", name], options].concat())
}

/// Starts a run, and returns its first task once that has settled.
fn run_now(home: &Machine, name: &str) -> Value {
    home.settled(text(&home.json(&["schedule", "run", name])["last_task"]))
}

#[test]
fn goal_runs_by_the_clock_through_a_restart_and_its_answer_goes_to_chat() {
    require!(Tool::NatsServer);
    let (mut home, inbox) = (solo(), Inbox::serve(listener(None)));
    home.run(&["notify", "add", "webhook", &inbox.url("/topic"), "--preset", "ntfy"]);
    let script = "fleet agent done 'All is well'";
    add(&home, "check", &[script, "--engine", "shell", "--no-repo", "--cron", "*/3 * * * * *"]);

    inbox.sees("/topic", "All is well");
    home.kill();
    home.restart();
    let before = states(&home).len();

    eventually("another run", || (states(&home).len() > before).then_some(()));
    home.run(&["schedule", "remove", "check"]);
    assert_eq!(home.run(&["schedule", "list", "--json"]), "[]");
}

#[test]
fn list_shows_the_next_run_in_its_own_zone_and_mistakes_are_refused_at_once() {
    require!(Tool::NatsServer);
    let home = solo();
    add(&home, "summer", &["Go", "--no-repo", "--cron", "30 2 1 jul *", "--tz", "Europe/Berlin"]);

    assert!(home.run(&["schedule", "list"]).contains("-07-01 02:30 CEST"));
    assert!(text(&home.json(&["schedule", "list"])[0]["next"]).ends_with("-07-01T00:30:00Z"));
    for (options, reason) in [
        ("--cron daily", "is not a cron expression"),
        ("--cron @daily --tz Mars/Base", "is not a time zone"),
        ("--cron @daily --role nobody", "no role is named"),
        ("--cron @daily --on nowhere", "no worker is named"),
        ("--cron @daily --key k", "a task with a key runs only once"),
        ("--cron @daily --ask", "a request needs a repository"),
        ("--on-land src", "--on-land needs a repository"),
        ("--on-land ../src --repo none", "no repository is named"),
    ] {
        let words = ["schedule", "add", "bad", "Go"].into_iter().chain(options.split(' '));
        let outcome = home.outcome(&words.collect::<Vec<_>>());
        assert!(outcome.code != 0 && outcome.stderr.contains(reason), "{options}: {outcome}");
    }
}

#[test]
fn plan_is_applied_anew_at_each_run_with_its_files_and_the_roles_of_that_day() {
    require!(Tool::NatsServer);
    let home = solo();
    add_script_role(&home, "say", "fleet agent done old");
    let plan = "[[task]]\nname = 'first'\ngoal = 'x'\nrole = 'say'\n\n\
        [[task]]\nname = 'second'\ngoal = 'test -s $FLEET_ATTACHMENTS/plan.toml'\nengine = 'shell'\nafter = 'first'\nattach = 'plan.toml'";
    write(&home.folder().join("plan.toml"), plan);
    add(&home, "both", &["--plan", "plan.toml", "--no-repo", "--cron", "@yearly"]);

    assert_eq!(run_now(&home, "both")["summary"], "old");
    // A run that is asked for waits for the one before it.
    home.settled("second");
    add_script_role(&home, "say", "fleet agent done new");
    assert_eq!(run_now(&home, "both")["summary"], "new");
    home.settled("second");
    assert_eq!(states(&home), ["first done", "second done"].repeat(2));

    home.run(&["role", "remove", "say"]);
    home.run(&["schedule", "run", "both"]);
    eventually("the trouble to show", || {
        home.run(&["status"]).contains("the schedule both can't start: no role").then_some(())
    });
}

#[test]
fn request_is_answered_by_a_planner() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(Agent::Claude));
    let (home, _models) = crew("", [(Agent::Claude, finish("Nothing is out of date."))]);
    Checkout::added(&home, &[], &[]);
    add(&home, "audit", &["Is anything out of date?", "--ask", "--repo", "app", "--cron", "@yearly"]);

    let task = run_now(&home, "audit");

    assert_eq!(
        (&task["is_request"], text(&task["summary"])),
        (&Value::Bool(true), "Nothing is out of date.")
    );
}

#[test]
fn landing_on_its_paths_starts_a_run_from_the_new_trunk_and_the_runs_own_does_not() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[("site/page", "old")], &[]);
    add(
        &home,
        "build",
        &["cat site/page >>site/built", "--engine", "shell", "--repo", "app", "--on-land", "site"],
    );
    let rests =
        || eventually("it to rest", || home.json(&["schedule", "list"])[0]["next"].is_null().then_some(()));

    home.work("echo x >site-map", &["--name", "elsewhere"]);
    rests();
    home.work("printf new >site/page", &["--name", "edit"]);
    rests();
    home.settled("build");
    rests();

    assert_eq!(states(&home), ["elsewhere done", "edit done", "build done"]);
    checkout.pull(&home);
    assert_eq!(checkout.read("site/built"), "new");
}

#[test]
fn briefing_tells_what_landed_and_what_waits_on_demand_and_by_schedule() {
    require!(Tool::NatsServer);
    let (home, inbox) = (solo(), Inbox::serve(listener(None)));
    Checkout::added(&home, &[], &[]);
    home.work("echo x >made; fleet agent done 'Add the cart'", &[]);
    home.work(&asking("Which colour?", ""), &["--name", "paint"]);
    put(&home, "Rules", "---\nshared-rules: true\n---\n", 0);
    home.run(&["wiki", "propose", "Rules", "--append", "- Be kind.", "--why", "Manners"]);
    home.run(&["notify", "add", "webhook", &inbox.url("/topic"), "--preset", "ntfy"]);

    let briefing = home.run(&["briefing"]);
    add(&home, "morning", &["--briefing", "--cron", "@yearly"]);
    home.run(&["schedule", "run", "morning"]);

    for part in [
        "last 24h: 1\n- app: Add the cart\n",
        "- paint (blocked): ",
        "Which colour?",
        ": Manners\n",
        ": nothing",
    ] {
        assert!(briefing.contains(part), "{part}: {briefing}");
    }
    assert!(inbox.sees("/topic", "Briefing").body.ends_with(&briefing));
}

#[test]
fn adding_one_says_when_no_worker_could_run_it() {
    require!(Tool::NatsServer);
    let home = solo();
    let said = |engine| {
        home.outcome(&[
            "schedule",
            "add",
            "nightly",
            "Tidy up",
            "--cron",
            "0 3 * * *",
            "--engine",
            engine,
            "--no-repo",
        ])
        .stderr
    };
    assert!(said("codex").contains("warning: no worker"), "{}", said("codex"));
    assert!(!said("shell").contains("warning"));
}

#[test]
fn briefing_that_has_no_channel_to_go_to_says_so() {
    require!(Tool::NatsServer);
    let outcome = solo().outcome(&["briefing", "--send"]);
    assert!(outcome.stderr.contains("fleet notify add"), "{outcome}");
}
