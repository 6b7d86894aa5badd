//! Turf, the landing queue, branches, and looking at what changed.

use fleet_testkit::{Machine, Tool, eventually, require};

use crate::support::{Checkout, Gate, Operator, attempts, machine, solo, states, text, write};

/// Submits each script to `app`, and lets them all end while no check can start.
fn ready_together(home: &Machine, scripts: &[String], options: &[&str]) -> Vec<String> {
    let gate = Gate::new(home, "together");
    let submit =
        |script| home.script(&format!("{}; {script}", gate.pass()), &[&["--repo", "app"], options].concat());
    let ids: Vec<_> = scripts.iter().map(submit).collect();
    home.run(&["pause"]);
    gate.open();
    eventually("every result", || (home.json(&["status"])["tasks"]["checking"] == ids.len()).then_some(()));
    home.run(&["resume"]);
    ids
}

fn wide(slots: &str) -> Machine {
    let mut home = machine();
    home.found(&["--name", "home", "--slots", slots]);
    home
}

#[test]
fn tasks_whose_turfs_overlap_take_turns_and_shared_paths_do_not_count() {
    require!(Tool::NatsServer);
    let (home, rules) = (wide("4"), [(".fleet/config.toml", "shared = ['lock']")]);
    let (_checkout, gate) = (Checkout::added(&home, &rules, &[]), Gate::new(&home, "gate"));
    let submit = |name, turf: &[&str], script: &str| {
        let turf = turf.iter().flat_map(|path| ["--turf", path]);
        let options: Vec<_> = ["--repo", "app", "--name", name].into_iter().chain(turf).collect();
        home.script(&format!("{}; {script}", gate.pass()), &options)
    };

    submit("api", &["api/", "lock"], "mkdir api; touch api/routes");
    submit("routes", &["api/routes"], "test -e api/routes && echo more > api/routes");
    submit("web", &["web", "api2", "lock"], "touch web api2");
    submit("docs", &["docs"], "touch docs lock");
    submit("anywhere", &[], "touch anything");

    let running = ["api running", "routes ready", "web running", "docs running", "anywhere running"];
    assert_eq!(states(&home), running);
    assert_eq!(home.show("routes")["reason"], "waiting for api, whose turf also has api/routes");
    gate.open();
    home.run(&["wait", "--all"]);
}

#[test]
fn no_kind_of_change_outside_the_turf_lands() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[("mine/a", "a"), ("theirs/b", "b")], &[]);
    let trespasses = [
        ("echo more >> theirs/b", "theirs/b"),
        ("mv theirs/b mine", "theirs/b"),
        ("git mv mine/a theirs; git commit -qm Move", "theirs/a"),
        ("rm theirs/b", "theirs/b"),
        ("chmod +x theirs/b", "theirs/b"),
        ("ln -s mine link", "link"),
        ("touch mine2", "mine2"),
    ];

    for (script, path) in trespasses {
        let task = home.work(script, &["--turf", "mine", "--fix-rounds", "0"]);

        let expected = format!("it changes {path} outside its turf");
        assert_eq!(text(&task["reason"]).lines().next(), Some(expected.as_str()), "{script}");
    }
    assert_eq!(checkout.pull(&home), ["Start"]);
}

#[test]
fn a_trespass_goes_back_with_its_list_and_a_wider_turf_lands_it_without_another_session() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let task = home.work("touch mine theirs; fleet agent context", &["--turf", "mine", "--name", "greedy"]);
    assert!(home.run(&["logs", "greedy"]).contains("it changes theirs outside its turf"));
    assert_eq!(home.work("touch other", &["--turf", ".", "--name", "other"])["state"], "done");

    home.run(&["edit", "greedy", "--turf", "theirs"]);
    home.run(&["unblock", "greedy"]);

    assert_eq!(attempts(&home.settled("greedy")), attempts(&task));
    assert_eq!(checkout.pull(&home), ["Start", "other", "greedy"]);
}

#[test]
fn a_dry_run_names_the_tasks_that_would_take_turns() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    let task = |name, turf| format!("[[task]]\nname = '{name}'\ngoal = 'true'\nturf = ['{turf}']\n");
    let plan = [task("all", "src"), task("some", "src/a"), task("apart", "docs")].concat();
    write(&home.folder().join("plan.toml"), format!("[defaults]\nrepo = 'app'\nengine = 'shell'\n{plan}"));

    insta::assert_snapshot!(home.outcome(&["apply", "plan.toml", "--dry-run"]), @r"
    all    new
    some   new
    apart  new
    The turf of all overlaps with that of some, so they won't run together.
    Dry run: would create 3 tasks.
    exit 0
    ");
}

#[test]
fn a_conflict_is_named_and_sent_back_while_an_independent_task_lands() {
    require!(Tool::NatsServer);
    let home = wide("3");
    let checkout = Checkout::added(&home, &[("line", "old\n")], &["--check", "true"]);
    let scripts = ["echo $FLEET_TASK > line", "echo $FLEET_TASK > line", "touch other"].map(String::from);

    let ids = ready_together(&home, &scripts, &["--fix-rounds", "0"]);

    let mut reasons: Vec<_> = ids.iter().map(|id| text(&home.settled(id)["reason"]).to_owned()).collect();
    assert!(reasons.remove(2).starts_with("landed on main"));
    reasons.sort();
    assert_eq!((reasons[0].as_str(), checkout.pull(&home).len()), ("it conflicts with main in line", 3));
}

#[test]
fn sixteen_results_share_their_checks_and_each_lands_as_its_own_commit() {
    require!(Tool::NatsServer);
    let home = wide("16");
    let checkout = Checkout::added(&home, &[], &["--check", "true"]);
    let scripts: Vec<_> = (0..16).map(|number| format!("touch {number}")).collect();

    let ids = ready_together(&home, &scripts, &["--check", "test -e README"]);

    let all: Vec<_> = ids.iter().flat_map(|id| attempts(&home.settled(id))).collect();
    let checks = all.iter().filter(|attempt| attempt.starts_with("check")).count();
    assert!((1..=2).contains(&checks), "{all:?}");
    assert_eq!(checkout.pull(&home).len(), 17);
}

#[test]
fn a_batch_that_fails_is_split_until_only_the_culprit_is_left_out() {
    require!(Tool::NatsServer);
    let home = wide("8");
    let checkout = Checkout::added(&home, &[], &["--check", "! ls 5"]);
    let scripts: Vec<_> = (0..8).map(|number| format!("touch {number}")).collect();

    let ids = ready_together(&home, &scripts, &["--fix-rounds", "0"]);

    let unlanded: Vec<_> = ids.iter().filter(|id| home.settled(id)["state"] != "done").collect();
    assert_eq!((unlanded, checkout.pull(&home).len()), (vec![&ids[5]], 8));
}

#[test]
fn a_task_is_not_blamed_for_a_broken_trunk_and_lands_once_another_has_mended_that() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &["--check", "test ! -e broken"]);
    checkout.commit(&home, "Break it", &[("broken", "")]);
    checkout.git(&home, &["push", "fleet", "main"]);

    let innocent = home.work("touch new", &["--name", "innocent"]);
    assert!(text(&innocent["reason"]).starts_with("main fails its check without this task"), "{innocent:#}");
    home.work("rm broken", &["--name", "repair"]);

    let sessions = attempts(&home.settled("innocent")).into_iter().filter(|it| it.starts_with("work"));
    assert_eq!(sessions.count(), 1);
    assert_eq!(checkout.pull(&home), ["Start", "Break it", "repair", "innocent"]);
}

#[test]
fn a_check_that_hangs_runs_out_of_time_and_the_queue_goes_on() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);

    let task = home.work("touch a", &["--check", "sleep 600", "--timeout", "2s", "--fix-rounds", "0"]);

    assert!(text(&task["reason"]).starts_with("the check ran out of time after 2s"), "{task:#}");
    assert_eq!(home.work("touch b", &["--check", "true"])["state"], "done");
}

#[test]
fn a_branch_is_made_from_trunk_and_has_its_own_queue_and_turf() {
    require!(Tool::NatsServer);
    let home = solo();
    let (checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&home, "gate"));
    home.script(&format!("{}; touch a", gate.pass()), &["--repo", "app", "--turf", "a", "--name", "trunk"]);

    for name in ["first", "second"] {
        home.work("echo more >> a", &["--branch", "try/it", "--turf", "a", "--name", name]);
    }
    gate.open();
    home.settled("trunk");

    assert_eq!(checkout.pull(&home), ["Start", "trunk"]);
    checkout.git(&home, &["fetch", "fleet"]);
    assert_eq!(checkout.git(&home, &["log", "--format=%s", "fleet/try/it"]), "second\nfirst\nStart");
    let clash = home.outcome(&["run", "--repo", "app", "--engine", "shell", "true", "--branch", "try"]);
    insta::assert_snapshot!(clash, @r"
    error: git can't have a branch try beside the branch try/it
    hint: choose another name
    exit 1
    ");
}

#[test]
fn a_push_while_a_task_is_being_checked_loses_neither() {
    require!(Tool::NatsServer);
    let home = solo();
    let gate = Gate::new(&home, "gate");
    let checkout = Checkout::added(&home, &[], &["--check", &format!("ls; {}", gate.pass())]);
    let id = home.script("touch agents", &["--repo", "app", "--name", "agent"]);
    home.logged(&id, "README\nagents");

    checkout.commit(&home, "Mine", &[("persons", "")]);
    checkout.git(&home, &["push", "fleet", "main"]);
    gate.open();

    home.settled(&id);
    home.logged(&id, "agents\npersons");
    assert_eq!(checkout.pull(&home), ["Start", "Mine", "agent"]);
}

#[test]
fn a_diff_shows_only_the_tasks_own_change_at_every_stage() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.configure("checkpoint_every = '100ms'");
    home.found(&["--slots", "2"]);
    let (_checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&home, "gate"));
    let id = home.script(&format!("echo Better. > README; {}", gate.pass()), &["--repo", "app", "--gate"]);
    let diff = || home.run(&["diff", &id]);

    let running = eventually("a checkpoint", || Some(diff()).filter(|diff| diff.contains("Better")));
    home.work("touch unrelated", &[]);
    gate.open();
    assert_eq!((&home.settled(&id)["state"], diff()), (&"review".into(), running.clone()));
    home.run(&["approve", &id]);

    assert_eq!((&home.settled(&id)["state"], diff()), (&"done".into(), running.clone()));
    assert!(running.ends_with("-An app.\n+Better."));
}

#[test]
fn the_timeline_says_what_landed_by_whom_and_why_and_keeps_agents_text_from_being_markup() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    home.work(
        "touch a; fleet agent done \"$(printf 'Add <a>\\n\\nIt was [wanted](x).')\" # Why",
        &["--name", "add"],
    );
    checkout.pull(&home);
    checkout.commit(&home, "Mine", &[("b", "")]);
    checkout.git(&home, &["push", "fleet", "main"]);

    let (landings, markdown) = (home.json(&["timeline"]), home.run(&["timeline", "--markdown"]));

    let commits = [0, 1].map(|place| text(&landings[place]["commit"])).join("\n");
    assert_eq!(commits, checkout.git(&home, &["rev-parse", "HEAD^", "HEAD"]));
    for words in [
        r"**Add \<a\>**",
        "add, by shell on home",
        "  - Goal: touch a",
        r"  - It was \[wanted\](x).",
        "**Pushed**",
    ] {
        assert!(markdown.contains(words), "{markdown}");
    }
}

#[test]
fn a_trunk_that_once_passed_is_tried_again_before_a_task_is_blamed() {
    require!(Tool::NatsServer);
    let home = solo();
    let outage = home.folder().join("outage");
    Checkout::added(&home, &[], &["--check", &format!("test ! -e {}", outage.display())]);
    home.work("touch a", &[]);
    write(&outage, "");

    assert!(text(&home.work("touch b", &[])["reason"]).starts_with("main fails its check without this task"));
}

#[test]
fn a_check_that_rewrites_files_cannot_turn_the_next_one_green() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[("value", "")], &["--check", "echo good | tee value > new"]);

    let task = home.work("echo bad > value", &["--check", "grep good value || ls new", "--fix-rounds", "0"]);

    assert_eq!(task["state"], "blocked");
}

#[test]
fn a_branch_that_was_merged_in_a_checkout_reaches_trunk_with_the_next_submission() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    home.work("touch spec", &["--branch", "draft"]);
    checkout.git(&home, &["fetch", "fleet"]);
    checkout.git(&home, &["merge", "fleet/draft"]);

    let run = home.fleet(&["run", "--engine", "shell", "ls spec", "--retries", "0", "--wait"]);

    assert_eq!(checkout.outcome(&home, run).code, 0);
}
