//! From a checkout to the hub, through a workspace and a check, and home again.

use fleet_testkit::{Tool, eventually, require};

use crate::support::{
    Checkout, Gate, Operator, attempts, await_collection, machine, pair, solo, text, write,
};

#[test]
fn all_that_a_session_leaves_lands_as_one_commit() {
    require!(Tool::NatsServer);
    let (home, _mini) = pair();
    let checkout = Checkout::added(&home, &[("old", "x"), (".gitignore", "build/\n")], &[]);
    let script = "git checkout -q --detach && echo 1 > committed && git add . && git commit -qm wip
        echo 2 > 'loose file'; rm old; chmod +x README; ln -s /etc/hostname link; mkdir build; touch build/output
        git init -q inner && echo 3 > inner/file && fleet agent done 'Tidy up

Because it was untidy.'";

    let task = home.work(script, &[]);

    assert_eq!(checkout.pull(&home), ["Start", "Tidy up"]);
    let files = checkout.git(&home, &["ls-tree", "-r", "--format=%(objectmode) %(path)", "HEAD"]);
    insta::assert_snapshot!(files, @r"
    100644 .gitignore
    100755 README
    100644 committed
    100644 inner/file
    120000 link
    100644 loose file
    ");
    let trailers = format!("Fleet-Task: {}\nFleet-Engine: shell\nFleet-Worker: mini", text(&task["id"]));
    assert_eq!(
        checkout.git(&home, &["log", "-1", "--format=%b"]),
        format!("Because it was untidy.\n\n{trailers}")
    );
    checkout.git(&home, &["fsck", "--strict"]);
}

#[test]
fn a_workspace_keeps_ignored_files_for_the_next_task_but_a_check_never_sees_them() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[(".gitignore", "cache\n")], &[]);
    home.work("touch cache stray; echo spoilt > README; exit 1", &["--retries", "0"]);

    let warm = home.work(
        "test -e cache && test -z \"$(git status --porcelain)\" && touch new",
        &["--check", "test ! -e cache"],
    );

    assert_eq!(attempts(&warm), ["work home succeeded", "check home succeeded"]);
}

#[test]
fn settings_and_hooks_that_a_session_plants_never_run() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let mark = home.folder().join("escaped");
    let plant = format!(
        "git init -q inner; echo '* filter=x' | tee .gitattributes > inner/.gitattributes
        for repo in . inner; do
            git -C $repo config filter.x.clean 'touch {0}; cat'; git -C $repo config core.fsmonitor 'touch {0}'
        done",
        mark.display()
    );

    home.work(&plant, &["--name", "plant"]);
    home.work("touch next", &["--name", "next"]);

    assert_eq!(checkout.pull(&home), ["Start", "plant", "next"]);
    assert!(!mark.exists());
}

#[test]
fn work_that_fails_its_check_never_lands_but_is_kept_and_can_be_unblocked() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let check = "echo 4 lines wanted; test $(wc -l < lines) = 4";

    let task = home.work("echo more >> lines", &["--name", "grow", "--check", check]);

    assert_eq!(task["state"], "blocked");
    assert!(text(&task["reason"]).ends_with("\n4 lines wanted"), "{task:#}");
    assert_eq!(checkout.pull(&home), ["Start"]);
    checkout.git(&home, &["fetch", "fleet", text(&task["attempts"][4]["work_ref"])]);
    assert_eq!(checkout.git(&home, &["show", "FETCH_HEAD:lines"]), "more\nmore\nmore");

    home.run(&["unblock", "grow", "One more"]);
    assert_eq!(home.settled("grow")["state"], "done");
    assert_eq!(checkout.pull(&home), ["Start", "grow"]);
}

#[test]
fn of_two_changes_that_fail_only_together_one_lands() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &["--check", "! ls a b"]);
    let gate = Gate::new(&home, "gate");
    let tasks = ["a", "b"].map(|file| {
        home.script(&format!("{}; touch {file}", gate.pass()), &["--repo", "app", "--fix-rounds", "0"])
    });

    gate.open();

    let mut states = tasks.map(|task| text(&home.settled(&task)["state"]).to_owned());
    states.sort();
    assert_eq!(states, ["blocked", "done"]);
    assert_eq!(checkout.pull(&home).len(), 2);
}

#[test]
fn conflict_markers_never_land() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);

    let task = home.work(
        "printf '<<<<<<< ours\\na\\n=======\\nb\\n>>>>>>> theirs\\n' > 'my notes'",
        &["--fix-rounds", "0"],
    );

    assert_eq!(task["reason"], "conflict markers are left in my notes");
    assert_eq!(checkout.pull(&home), ["Start"]);
}

#[test]
fn a_cancelled_tasks_work_stays_reachable() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let id = home
        .script(&format!("echo half | tee half; {}", Gate::new(&home, "gate").pass()), &["--repo", "app"]);
    home.logged(&id, "half");

    home.run(&["cancel", &id]);

    let kept = eventually("its work to be kept", || {
        home.show(&id)["attempts"][0]["work_ref"].as_str().map(String::from)
    });
    assert!(home.run(&["show", &id]).contains(&format!("git fetch fleet {kept}")));
    checkout.git(&home, &["fetch", "fleet", &kept]);
    assert_eq!(checkout.git(&home, &["show", "FETCH_HEAD:half"]), "half");
    assert_eq!(checkout.pull(&home), ["Start"]);
}

#[test]
fn submitting_from_a_checkout_merges_its_commits_and_warns_of_what_is_uncommitted() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let submit = |script| {
        checkout.outcome(&home, home.fleet(&["run", "--engine", "shell", script, "--name", "it"])).stderr
    };
    assert_eq!(submit("touch landed"), "");
    home.settled("it");

    checkout.commit(&home, "Add a spec", &[("spec", "Be fast.")]);
    write(&checkout.path.join("draft"), "");
    insta::assert_snapshot!(submit("ls spec landed && test ! -e draft"), @r"
    Merged 1 new commit of main into the hub.
    warning: this checkout has uncommitted changes, which agents won't see
    ");

    assert_eq!(home.settled("it")["state"], "done");
    assert_eq!(checkout.git(&home, &["log", "-1", "--format=%s"]), "Add a spec");
}

#[test]
fn a_push_cannot_take_landed_work_off_trunk() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    home.work("touch theirs", &["--name", "theirs"]);
    checkout.commit(&home, "mine", &[("mine", "")]);

    assert_ne!(checkout.try_git(&home, &["push", "fleet", "main"]).code, 0);
    checkout.git(&home, &["fetch", "fleet"]);
    assert_ne!(checkout.try_git(&home, &["push", "--force", "fleet", "main"]).code, 0);
    assert_ne!(checkout.try_git(&home, &["push", "fleet", ":main"]).code, 0);

    checkout.git(&home, &["pull", "--rebase", "fleet", "main"]);
    checkout.git(&home, &["push", "fleet", "main"]);
    assert_eq!(home.json(&["repo", "list"])[0]["tip"], checkout.git(&home, &["rev-parse", "HEAD"]));
    assert_eq!(checkout.pull(&home), ["Start", "theirs", "mine"]);
}

#[test]
fn adding_a_repository_suggests_a_check_and_adding_a_clone_of_it_only_links_that() {
    require!(Tool::NatsServer);
    let (home, laptop) = (solo(), machine());
    let checkout = Checkout::new(&home, &[("Cargo.toml", "")]);
    assert!(home.outcome(&["repo", "add", "app"]).stderr.contains("fleet repo set app --check 'cargo test'"));

    let clone = Checkout { path: laptop.folder().join("app") };
    checkout.git(&home, &["clone", ".", &clone.path.to_string_lossy()]);
    laptop.run(&["login", &home.run(&["invite", "--operator"])]);
    laptop.run(&["repo", "add", "app"]);
    home.work("touch new", &["--name", "new"]);

    assert_eq!(clone.pull(&laptop), ["Start", "new"]);
}

#[test]
fn an_earlier_tasks_build_or_a_link_is_never_taken_for_an_artifact() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[(".gitignore", "out\n")], &[]);
    let options = ["--artifact", "out/*.pem", "--retries", "0"];
    let keys = home.home().join("identity/operator");

    assert_eq!(
        home.work("mkdir out; echo 1 > out/key.pem", &options)["attempts"][0]["artifacts"][0]["name"],
        "out/key.pem"
    );
    for script in [
        "true".into(),
        format!("ln -s {}/key.pem out", keys.display()),
        format!("rm -r out; ln -s {} out", keys.display()),
        "true".into(),
    ] {
        assert_eq!(home.work(&script, &options)["reason"], "no file matches the artifact pattern out/*.pem");
    }
    assert!(keys.join("key.pem").exists());
}

#[test]
fn ignored_files_that_the_agent_adds_on_purpose_land() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[(".gitignore", "*.jar\nbuild/\n")], &[]);

    home.work("touch wrapper.jar junk.jar; git add -f wrapper.jar; mkdir build; git mv README build", &[]);

    checkout.pull(&home);
    assert_eq!(checkout.git(&home, &["ls-files"]), ".gitignore\nbuild/README\nwrapper.jar");
}

#[test]
fn commits_left_on_another_branch_or_in_the_stash_are_kept_and_do_not_pass_for_no_change() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);

    for hide in ["git switch -qc side && git commit -qam side && git switch -q main", "git stash -q"] {
        let task = home.work(&format!("echo hidden > README; {hide}"), &["--retries", "0"]);

        assert!(text(&task["reason"]).starts_with("it changed no file, but left commit"), "{task:#}");
        checkout.git(&home, &["fetch", "fleet", text(&task["attempts"][0]["work_ref"])]);
        assert_eq!(checkout.git(&home, &["show", "FETCH_HEAD^2:README"]), "hidden");
    }
}

#[test]
fn what_a_failed_check_built_cannot_turn_a_later_one_green() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[(".gitignore", "built\n")], &[]);

    for check in ["touch built; false", "test -e built"] {
        assert_eq!(home.work("touch new", &["--check", check, "--fix-rounds", "0"])["state"], "blocked");
    }
}

#[test]
fn work_that_cannot_be_collected_is_set_aside_and_its_slot_is_never_collected_again() {
    require!(Tool::NatsServer);
    let (mut home, mut mini) = pair();
    Checkout::added(&home, &[], &[]);
    let gate = Gate::new(&mini, "gate");
    let script = format!("echo mine > precious; mkdir .GIT; touch .GIT/x; echo ready; {}", gate.pass());
    let id = home.script(&script, &["--repo", "app", "--retries", "0"]);
    home.logged(&id, "ready");

    home.kill();
    gate.open();
    await_collection(&mini);
    mini.kill();
    home.restart();
    mini.restart();

    let task = home.settled(&id);
    let (_, kept) = text(&task["reason"]).split_once("It is kept on mini in ").expect("it is not kept");
    assert_eq!(fs_err::read_to_string(format!("{kept}/precious")).unwrap(), "mine\n");
    assert_eq!(home.work("touch next", &[])["state"], "done");
}
