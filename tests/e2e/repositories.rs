//! Repositories as people really have them.

use fleet_testkit::{Machine, Tool, require};

use crate::support::{Checkout, Operator, events, machine, solo, text, write};

/// Runs a script as the machine's user, who has git-lfs if the tests do.
#[track_caller]
fn shell(machine: &Machine, script: &str) {
    write(&machine.user_home().join(".gitconfig"), "[user]\nname = Test\nemail = test@fleet.invalid\n");
    let output = machine.command("sh").args(["-ec", script]).output().expect("cannot run sh");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// A fleet that follows the checkout `app` as its upstream.
fn following() -> (Machine, Checkout) {
    let home = solo();
    let upstream = Checkout::new(&home, &[]);
    home.run(&["repo", "add", &format!("file://{}", upstream.path.display())]);
    (home, upstream)
}

#[test]
fn a_repository_with_no_commits_and_any_trunk_name_takes_work() {
    require!(Tool::NatsServer);
    let home = solo();
    shell(&home, "git init -q -b ствол/1 app");
    home.run(&["repo", "add", "app"]);

    home.work("git branch --show-current > branch", &[]);

    shell(&home, "cd app; git pull -q fleet ствол/1; test $(cat branch) = ствол/1");
}

#[test]
fn new_work_starts_from_upstream_merged_with_what_has_landed() {
    require!(Tool::NatsServer);
    let (home, upstream) = following();
    home.work("touch landed", &[]);
    upstream.commit(&home, "Add a spec", &[("spec", "")]);

    assert_eq!(home.work("ls landed spec", &["--retries", "0"])["state"], "done");
    upstream.commit(&home, "Add more", &[("more", "")]);
    assert_eq!(home.work("ls landed more", &["--retries", "0", "--branch", "new"])["state"], "done");
    assert_eq!(upstream.git(&home, &["log", "--all", "--format=%s"]), "Add more\nAdd a spec\nStart");
}

#[test]
fn a_conflict_with_upstream_waits_for_a_person_whose_push_lets_the_work_go_on() {
    require!(Tool::NatsServer);
    let (home, upstream) = following();
    home.work("echo ours > README", &[]);
    upstream.commit(&home, "Theirs", &[("README", "theirs\n")]);

    let task = home.work("grep both README", &["--name", "next"]);
    assert!(
        text(&task["reason"]).starts_with("main from upstream conflicts with the hub's in README; merge")
    );

    shell(&home, &format!("git clone -q file://{} clone", upstream.path.display()));
    home.run(&["repo", "add", "clone", "--name", "app"]);
    shell(
        &home,
        "cd clone; ! git pull --no-rebase fleet main; echo both > README; git commit -qam Merge; git push fleet main",
    );
    assert_eq!(home.settled("next")["state"], "done");
}

#[test]
fn an_upstream_that_cannot_be_fetched_is_reported_and_stops_no_work() {
    require!(Tool::NatsServer);
    let (home, upstream) = following();
    fs_err::remove_dir_all(&upstream.path).unwrap();

    assert_eq!(home.work("touch new", &[])["state"], "done");
    assert!(events(&home).iter().any(|event| event["kind"] == "upstream_unreachable"));
}

#[test]
fn a_submission_whose_commits_conflict_with_the_hub_is_refused() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    home.work("echo agent > README", &[]);
    checkout.commit(&home, "Mine", &[("README", "person\n")]);

    let refusal = checkout.outcome(&home, home.fleet(&["run", "--engine", "shell", "true"]));

    assert!(refusal.code == 1 && refusal.stderr.contains("conflicts with the hub's in README"), "{refusal}");
    assert_eq!(home.json(&["list", "--all"]).as_array().map(Vec::len), Some(1));
}

const WITH_SUBMODULE: &str = "git init -q lib; cd lib; echo one > file; git add .; git commit -qm One; cd ..
    git init -q -b main app; cd app; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm Start";

#[test]
fn submodules_are_fetched_for_sessions_and_checks_and_can_be_moved_to_a_published_commit() {
    require!(Tool::NatsServer);
    let home = solo();
    shell(&home, WITH_SUBMODULE);
    home.run(&["repo", "add", "app", "--check", "cmp lib/file copy"]);
    assert_eq!(home.work("cp lib/file copy", &["--turf", "copy"])["state"], "done");

    shell(&home, "cd lib; echo two > file; git commit -qam Two");
    let update = "git -C lib fetch -q; git -C lib checkout -q origin/HEAD; cp lib/file copy";
    assert_eq!(home.work(update, &[])["state"], "done");

    home.run(&["repo", "set", "app", "--check", ""]);
    home.work("git mv lib moved", &[]);
    let task = home.work("git ls-files -s moved | grep ^160000 && grep two moved/file", &[]);
    assert_eq!(task["reason"], "finished with no change");
}

#[test]
fn a_change_inside_a_submodule_is_refused_and_kept_and_its_settings_never_run() {
    require!(Tool::NatsServer);
    let home = solo();
    shell(&home, WITH_SUBMODULE);
    home.run(&["repo", "add", "app"]);
    let mark = home.folder().join("escaped");
    home.work(&format!("git -C lib config core.fsmonitor 'touch {}'; touch new", mark.display()), &[]);

    for commit in ["true", "git -C lib -c user.name=A -c user.email=a@fleet.invalid commit -qam Mine"] {
        let task = home.work(&format!("echo mine > lib/file; {commit}"), &["--retries", "0"]);

        let (reason, kept) =
            text(&task["reason"]).split_once("\nIt is kept on home in ").expect("it is not kept");
        assert!(reason.ends_with("it changes the submodule lib in a way that only that repository can take"));
        assert_eq!(fs_err::read_to_string(format!("{kept}/lib/file")).unwrap(), "mine\n");
    }
    assert!(!mark.exists());
}

#[test]
fn a_submodule_that_cannot_be_fetched_names_the_cause() {
    require!(Tool::NatsServer);
    let home = solo();
    shell(&home, &format!("{WITH_SUBMODULE}; rm -rf ../lib"));
    home.run(&["repo", "add", "app"]);

    let task = home.work("touch new", &["--retries", "0"]);

    let reason = text(&task["reason"]);
    assert!(
        reason.contains("/lib' does not appear to be a git repository")
            && reason.ends_with("a submodule could not be fetched"),
        "{reason}"
    );
}

#[test]
fn lfs_files_are_fetched_and_stay_pointers_and_a_worker_without_git_lfs_says_so() {
    require!(Tool::NatsServer, Tool::GitLfs);
    let (mut home, mut bare) = (machine(), machine());
    let path = format!("{}:/usr/bin:/bin", Tool::GitLfs.path().with_file_name("").display());
    home.configure(&format!("engines.shell.env.PATH = {path:?}"));
    home.found(&["--name", "home", "--slots", "1"]);
    let make =
        "git init -q -b main app; cd app; git lfs install --local; git lfs track '*.bin'; echo large > a.bin";
    shell(
        &home,
        &format!("export PATH={path}; {make}; git add .; git commit -qm Start; git lfs uninstall --local"),
    );
    home.run(&["repo", "add", "app", "--check", "grep large a.bin"]);

    for name in ["cold", "warm"] {
        let task = home.work(&format!("grep large a.bin > {name}"), &["--turf", name, "--retries", "0"]);
        assert_eq!(task["state"], "done", "{task:#}");
    }

    if which::which_in("git-lfs", Some("/usr/bin:/bin"), "/").is_err() {
        bare.join(&home, &["--name", "bare"]);
        let task = home.work("true", &["--on", "bare", "--retries", "0"]);
        assert!(text(&task["reason"]).ends_with("git-lfs is not installed on bare"), "{task:#}");
    }
}

#[test]
fn setup_runs_again_only_when_what_it_depends_on_has_changed() {
    require!(Tool::NatsServer);
    let home = solo();
    let rules = [(".fleet/config.toml", "setup = 'echo >> runs'"), (".gitignore", "runs\n")];
    Checkout::added(&home, &rules, &[]);
    let runs =
        |script| home.work(&format!("{script}; fleet agent done $(wc -l < runs)"), &[])["summary"].clone();

    let counts = ["touch a", "touch b", "touch package-lock.json", "touch c", "touch d"].map(runs);

    assert_eq!(counts, ["1", "1", "1", "2", "2"]);
}

#[test]
fn setup_runs_again_when_what_it_made_has_been_deleted() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[(".fleet/config.toml", "setup = 'touch deps'"), (".gitignore", "deps\n")], &[]);
    home.work("git clean -fdx", &[]);

    assert_eq!(home.work("ls deps", &["--retries", "0"])["state"], "done");
}

#[test]
fn a_setup_that_fails_or_leaves_files_fails_checks_but_keeps_no_task_from_mending_it() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout =
        Checkout::added(&home, &[(".fleet/config.toml", "setup = 'sh setup'")], &["--check", "true"]);

    for (setup, evidence) in [("echo no network; false", "no network"), ("touch stray", "?? stray")] {
        checkout.commit(&home, "Set up", &[("setup", setup)]);
        checkout.git(&home, &["push", "fleet", "main"]);
        let task = home.work("echo more >> new", &[]);
        let reason = text(&task["reason"]);
        assert!(reason.starts_with("main fails its check without") && reason.ends_with(evidence), "{reason}");

        assert_eq!(home.work("echo true > setup", &[])["state"], "done");
        assert_eq!(home.settled(text(&task["id"]))["state"], "done");
        checkout.pull(&home);
    }
    assert!(!checkout.path.join("stray").exists());
}

#[test]
fn line_ends_that_predate_their_attributes_are_no_change_of_a_task() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::new(&home, &[("old.txt", "a\r\n")]);
    shell(
        &home,
        "cd app; echo '*.txt text' > .gitattributes; git add .gitattributes; git commit -qm Attributes",
    );
    home.run(&["repo", "add", &checkout.path.to_string_lossy()]);

    assert_eq!(home.work("touch new old.txt", &["--turf", "new"])["state"], "done");
}

#[test]
fn a_file_that_is_untracked_and_ignored_leaves_the_repository() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[(".env", "A=1")], &[]);

    home.work("git rm -q --cached .env; echo .env > .gitignore; echo B=2 >> .env", &[]);

    checkout.pull(&home);
    assert_eq!(checkout.git(&home, &["ls-files"]), ".gitignore\nREADME");
}

#[test]
fn rules_with_a_mistake_are_refused_with_their_line() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::new(&home, &[(".fleet/config.toml", "\u{feff}check = 'true'\r\nshard = ['lock']\r\n")]);

    insta::assert_snapshot!(home.outcome(&["repo", "add", "app"]), @r#"
    error: .fleet/config.toml:2: a repository has no setting "shard"; did you mean "shared"?
    exit 1
    "#);
}

#[test]
fn the_users_git_settings_and_hooks_change_nothing() {
    require!(Tool::NatsServer);
    let mut home = machine();
    let checkout = Checkout::new(&home, &[]);
    let hostile = "mkdir hooks; echo '*.txt' > ignore
        for hook in pre-commit post-checkout reference-transaction; do ln -s /bin/false hooks/$hook; done
        git config --global core.hooksPath $PWD/hooks; git config --global core.excludesFile $PWD/ignore
        git config --global core.autocrlf true; git config --global commit.gpgSign true
        git config --global diff.noprefix true; git config --global color.ui always";
    shell(&home, hostile);
    home.found(&["--slots", "1"]);
    home.run(&["repo", "add", "app"]);

    let task = home.work("printf 'a\\r\\n' > new.txt", &["--turf", "new.txt"]);

    checkout.git(&home, &["-c", "core.hooksPath=/dev/null", "fetch", "fleet", "main"]);
    assert_eq!(checkout.git(&home, &["cat-file", "-s", "FETCH_HEAD:new.txt"]), "3");
    assert!(home.run(&["diff", text(&task["id"])]).starts_with("diff --git a/new.txt b/new.txt"));
}
