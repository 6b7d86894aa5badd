//! Only what names a secret gets it, and it goes no further.

use fleet_testkit::{Machine, Tool, eventually, require};

use crate::support::{Checkout, Gate, Operator, events, machine, solo, text, write};

const TOKEN: &str = "made-up-deploy-value";
const SETTINGS: &str = "{\n  \"current_key\": \"made-up-api-value\"\n}\n";

fn set_secrets(home: &Machine) {
    write(&home.folder().join("token"), format!("\u{feff}{TOKEN}\r\n"));
    write(&home.folder().join("settings"), SETTINGS);
    home.run(&["secret", "set", "DEPLOY", "--file", "token"]);
    home.run(&["secret", "set", "firebase", "--file", "settings", "--as", "app/services.json"]);
}

#[test]
fn a_variable_goes_only_to_the_task_role_or_repository_that_names_it() {
    require!(Tool::NatsServer);
    let home = solo();
    set_secrets(&home);
    let script = format!("test \"$DEPLOY\" = {}''{}", &TOKEN[..4], &TOKEN[4..]);
    write(&home.folder().join("role"), &script);
    home.run(&["role", "add", "deployer", "--engine", "shell", "--file", "role", "--secret", "DEPLOY"]);
    Checkout::added(&home, &[(".fleet/config.toml", "secrets = 'DEPLOY'")], &["--check", &script]);

    let options: [&[_]; 4] = [&[], &["--secret", "DEPLOY"], &["--role", "deployer"], &["--repo", "app"]];
    let states =
        options.map(|it| home.settled(&home.script(&format!("touch a; {script}"), it))["state"].clone());

    assert_eq!(states, ["failed", "done", "done", "done"]);
    assert!(
        home.outcome(&["run", "x", "--no-repo", "--secret", "DEPLYO"])
            .stderr
            .contains("did you mean \"DEPLOY\"")
    );
    assert_eq!(home.run(&["secret", "list"]), "DEPLOY    a variable\nfirebase  the file app/services.json");
    home.run(&["secret", "remove", "DEPLOY"]);
    assert_eq!(home.outcome(&["run", "x", "--no-repo", "--role", "deployer"]).code, 1);
}

#[test]
fn a_secret_is_masked_in_all_that_a_session_says_and_is_left_in_no_file() {
    require!(Tool::NatsServer);
    let home = solo();
    set_secrets(&home);
    let script = "key=$(cut -sd'\"' -f4 app/services.json); echo $DEPLOY $key; cat app/services.json
        fleet agent comment \"$DEPLOY $key\"; fleet agent block \"$DEPLOY $key\"";

    let task = home.settled(&home.script(script, &["--secret", "DEPLOY", "--secret", "firebase"]));

    assert_eq!([&task["reason"], &task["thread"][0]["text"]], ["[secret] [secret]"; 2]);
    assert!(
        !format!("{task}{:?}{}", events(&home), home.run(&["logs", text(&task["id"])])).contains("made-up")
    );
    let mut search = home.command("grep");
    let holders =
        search.args(["-rlD", "skip", "made-up", "--exclude-dir=secrets"]).arg(home.home()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&holders.stdout), "");
}

#[test]
fn a_secret_file_is_in_no_checkpoint_commit_or_artifact_and_is_gone_for_the_next_task() {
    require!(Tool::NatsServer);
    for placeholder in [&[("app/services.json", "{}")][..], &[]] {
        let mut home = machine();
        home.configure("checkpoint_every = '100ms'");
        home.found(&["--slots", "1"]);
        set_secrets(&home);
        let (checkout, gate) = (Checkout::added(&home, placeholder, &[]), Gate::new(&home, "gate"));
        let insist =
            "git update-index --no-skip-worktree app/services.json; git add -f .; git commit -qm All";
        let script = format!("grep -c current_key app/services.json > app/seen; {insist}; {}", gate.pass());
        let id = home.script(&script, &["--repo", "app", "--secret", "firebase", "--artifact", "app/*"]);
        eventually("a checkpoint", || home.run(&["diff", &id]).contains("+1").then_some(()));

        gate.open();

        assert_eq!(home.settled(&id)["attempts"][0]["artifacts"].as_array().map(Vec::len), Some(1));
        checkout.git(&home, &["fetch", "fleet", "refs/*:refs/hub/*"]);
        assert!(!checkout.git(&home, &["log", "--all", "--patch", "-m"]).contains("made-up"));
        assert_eq!(checkout.git(&home, &["diff", "--name-only", "main", "hub/heads/main"]), "app/seen");
        assert_eq!(home.work("! grep -r made-up .", &[])["state"], "done");
    }
}

#[test]
fn a_secret_file_is_still_withheld_when_its_folder_is_renamed_or_it_is_copied() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.configure("checkpoint_every = '100ms'");
    home.found(&["--slots", "1"]);
    set_secrets(&home);
    let files = [("app/code", "1"), (".gitignore", "/app/services.json\n/ignored\n")];
    let (checkout, gate) = (Checkout::added(&home, &files, &[]), Gate::new(&home, "gate"));
    let script = format!(
        "cp app/services.json ignored; git mv app android; git add -A; git commit -qm Move; {}",
        gate.pass()
    );
    let id = home.script(&script, &["--repo", "app", "--secret", "firebase", "--artifact", "android/*"]);
    eventually("a checkpoint", || home.run(&["diff", &id]).contains("android/code").then_some(()));

    gate.open();

    assert_eq!(home.settled(&id)["attempts"][0]["artifacts"].as_array().map(Vec::len), Some(1));
    checkout.git(&home, &["fetch", "fleet", "refs/*:refs/hub/*"]);
    assert!(!checkout.git(&home, &["log", "--all", "--patch", "-m"]).contains("made-up"));
    assert_eq!(home.work("test -f android/code && ! grep -r made-up .", &[])["state"], "done");
}

#[test]
fn a_task_waits_for_a_person_if_its_secret_is_gone_or_its_creator_lacks_it() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.found(&[]);
    set_secrets(&home);
    write(&home.folder().join("role"), "test -f app/services.json");
    home.run(&["role", "add", "deployer", "--engine", "shell", "--file", "role", "--secret", "firebase"]);

    home.settled(&home.script("fleet agent subtask Deploy --role deployer --name deploy", &[]));
    assert!(text(&home.settled("deploy")["reason"]).contains("its role has firebase"));

    home.run(&["secret", "remove", "firebase"]);
    home.run(&["unblock", "deploy"]);
    let task = home.settled("deploy");
    assert!(text(&task["reason"]).contains("fleet secret set") && task["attempts"][1].is_null(), "{task}");

    set_secrets(&home);
    home.run(&["unblock", "deploy"]);
    assert_eq!(home.settled("deploy")["state"], "done");
}

#[test]
fn what_cannot_be_a_secret_is_refused() {
    require!(Tool::NatsServer);
    let home = solo();
    write(&home.folder().join("value"), "x");
    let set = |words: &[_]| home.outcome(&[&["secret", "set", "--file", "value"], words].concat());

    assert!(set(&["services.json"]).stderr.contains("add --as PATH"));
    let refusals = [&["PATH"][..], &["a", "--as", "../x"], &["a", "--as", ".git/config"]];
    assert_eq!(refusals.map(|words| set(words).code), [1; 3]);
    assert!(home.outcome(&["secret", "set", "EMPTY"]).stderr.contains("the secret is empty"));
}

#[test]
fn adding_a_repository_names_the_ignored_settings_that_workers_will_lack() {
    require!(Tool::NatsServer);
    let home = solo();
    let files = [".env", "app/google-services.json", "build/output", "app/main.o"].map(|file| (file, ""));
    Checkout::new(&home, &[&files[..], &[(".gitignore", ".env\n*.json\n*.o\nbuild/\n")]].concat());

    let said = home.outcome(&["repo", "add", "app"]).stderr;

    assert!(
        said.contains("git ignores .env and app/google-services.json, so workers will lack that"),
        "{said}"
    );
}
