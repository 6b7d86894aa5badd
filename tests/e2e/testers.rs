//! Sessions that build for a phone, and test on it.

use base64::prelude::{BASE64_STANDARD, Engine};
use fleet_testkit::phone::SCREEN;
use fleet_testkit::{Agent, Machine, Need, Network, Phone, Step, Tool, apk, eventually, require};
use serde_json::json;

use crate::support::{
    Checkout, FLEET, Gate, Operator, Outcome, attempts, equip_with_claude, finish, fleet_with_phone, text,
    write,
};

#[test]
fn claude_on_one_node_tests_on_a_phone_that_only_another_can_reach() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude), Tool::ApkTools, Tool::Adbd);
    let network = Network::new(3);
    let [mut home, mut builder, mut shelf] =
        [0, 1, 2].map(|index| Machine::new(FLEET, Some(network.host(index))));
    let words = "it's $(reboot); 100%sure `x` \\";
    let script = [
        Step::shell(format!("sh {}/build.sh app.apk 7", builder.folder().display())),
        Step::tool("install", json!({ "paths": ["app.apk"] })),
        Step::tool("launch", json!({})),
        Step::tool("input", json!({ "tap": "5,6", "text": words, "key": "enter" })),
        Step::tool("logcat", json!({ "package": apk::PACKAGE })),
        Step::tool("screenshot", json!({})),
    ];
    let model = equip_with_claude(&builder, &network.host(1), [script.to_vec(), finish("It works")].concat());
    apk::write_project(builder.folder());
    home.found(&["--name", "home", "--slots", "0"]);
    builder.join(&home, &["--name", "builder"]);
    shelf.join(&home, &["--name", "shelf", "--slots", "0"]);
    let phone = Phone::start(&network.host(2));
    assert_eq!(home.json(&["device", "add", "pixel", &phone.address().to_string()])["via"], "shelf");
    home.run(&["role", "add", "tester", "--device", "pixel"]);

    let task = home.settled(&home.run(&["run", "Try the app.", "--no-repo", "--role", "tester"]));

    assert_eq!(attempts(&task), ["work builder succeeded"]);
    assert_eq!((phone.installs()[0].version, &task["installs"][0]["state"]), (7, &json!("installed")));
    let typed = ["input [text] [it's $(reboot); 100%]", "input [text] [sure `x` \\]"];
    assert_eq!(
        phone.actions(),
        [
            "am start com.example.hello/.Main",
            "input [tap] [5] [6]",
            typed[0],
            typed[1],
            "input [keyevent] [ENTER]"
        ]
    );
    let seen = model.requests()[6].to_string();
    for words in [
        "did not crash",
        "Start proc for com.example.hello",
        "10 by 13 pixels",
        &BASE64_STANDARD.encode(SCREEN),
    ] {
        assert!(seen.contains(words), "{words}");
    }

    home.run(&["device", "screenshot", "pixel", "-o", "seen.png"]);
    assert_eq!(fs_err::read(home.folder().join("seen.png")).unwrap(), SCREEN);
    assert!(home.run(&["device", "logcat", "pixel"]).ends_with("Start proc for com.example.hello"));
}

#[test]
fn every_worker_signs_with_the_fleets_key_be_it_made_or_imported() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, _phone) = fleet_with_phone(0);
    let mut mini = Machine::new(FLEET, home.host());
    mini.join(&home, &["--name", "mini"]);
    let project = home.folder().join("project");
    apk::write_project(&project);
    let signer = |worker| {
        let script =
            format!("KEYSTORE=$ANDROID_USER_HOME/debug.keystore sh {}/build.sh app.apk 1", project.display());
        let id = home.script(&script, &["--on", worker, "--artifact", "app.apk"]);
        home.settled(&id);
        home.run(&["artifact", "get", &id, "app.apk", "-o", "got.apk"]);
        apk::verify(&home.folder().join("got.apk")).unwrap()
    };
    let shown = || text(&home.json(&["device", "key", "show"])["sha256"]).replace(':', "").to_lowercase();
    let made = shown();
    assert_eq!([signer("home"), signer("mini")], [made.clone(), made.clone()]);

    for (file, words) in
        [("project/build.sh", "not a debug keystore"), ("project/debug.keystore", "--replace")]
    {
        let refused = home.outcome(&["device", "key", "import", file]);
        assert!(refused.code == 1 && refused.stderr.contains(words), "{refused}");
    }
    home.run(&["device", "key", "import", "project/debug.keystore", "--replace"]);
    home.run(&["gc", "--older-than", "1s"]);

    assert!(signer("mini") == shown() && shown() != made);
}

#[test]
fn a_build_from_mid_session_is_installed_at_once_and_a_stale_one_never_is() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, phone) = fleet_with_phone(1);
    let (checkout, gate) =
        (Checkout::added(&home, &[(".gitignore", "build/\n")], &[]), Gate::new(&home, "gate"));
    let build = format!("mkdir -p build && cp -p {}/1.apk build/app.apk", home.folder().display());
    let for_phone = ["--repo", "app", "--install-on", "pixel", "--retries", "0", "--artifact", "log"];
    home.work(&build, &[]);

    let id = home.script("fleet agent artifact build/app.apk", &["--repo", "app", "--retries", "0"]);
    assert!(text(&home.settled(&id)["reason"]).contains("build/app.apk is from before this session"));

    let script = format!(
        "test ! -e build/app.apk && {build} && fleet agent artifact build/app.apk && touch log; {}",
        gate.pass()
    );
    let id = home.script(&script, &for_phone);
    let receipt = eventually("a receipt", || {
        Some(home.show(&id)["installs"][0].clone()).filter(|it| it["state"] == "installed")
    });
    assert_eq!(
        (text(&receipt["task"]), text(&receipt["commit"])),
        (&*id, &*checkout.git(&home, &["rev-parse", "HEAD"]))
    );
    assert_eq!(home.json(&["artifact", "list", &id])[0]["name"], "build/app.apk");
    gate.open();

    assert_eq!((&home.settled(&id)["state"], phone.installs().len()), (&json!("done"), 1));
    home.run(&["artifact", "get", &id, "app.apk"]);
    assert!(
        fs_err::read(home.folder().join("app.apk")).unwrap()
            == fs_err::read(home.folder().join("1.apk")).unwrap()
    );
    assert!(home.outcome(&["artifact", "get", &id, "app.apk"]).stderr.contains("is there already"));
}

#[test]
fn a_crash_goes_back_to_its_task_as_a_failed_check() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, phone) = fleet_with_phone(2);
    phone.crash(1);
    let script = format!("cp {}/$FLEET_ATTEMPT.apk app.apk; fleet agent context", home.folder().display());

    let id = home.script(&script, &["--artifact", "app.apk", "--install-on", "pixel", "--check-launch"]);

    let task = home.settled(&id);
    assert_eq!((&task["state"], attempts(&task).len()), (&json!("done"), 2));
    assert!(
        text(&task["installs"][0]["crash"]).contains("no theme") && task["installs"][1]["crash"].is_null()
    );

    let by_hand = home.outcome(&["install", "1.apk", "--on", "pixel", "--launch", "--wait"]);
    assert!(by_hand.code == 1 && by_hand.stdout.matches("IllegalStateException").count() == 1, "{by_hand}");

    phone.quit(2);
    let silent = home.outcome(&["install", "2.apk", "--on", "pixel", "--launch", "--wait"]);
    assert!(silent.code == 1 && silent.stdout.contains("wasn't running after"), "{silent}");
}

#[test]
fn the_first_phone_brings_an_offer_to_take_the_owners_key() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Need::Installed("script"));
    for (answer, is_taken) in [("", true), ("n", false)] {
        let mut home = Machine::new(FLEET, Some(Network::new(1).host(0)));
        home.found(&[]);
        apk::write_project(&home.user_home().join(".android"));

        let typed =
            format!("echo {answer} | script -qec '{FLEET} device add pixel 127.0.0.1:5555' /dev/null");
        let added = Outcome::of(home.command("sh").args(["-c", &typed]), &home);

        assert!(added.code == 0 && added.stdout.contains("[Y/n]"), "{added}");
        assert_eq!(home.outcome(&["device", "key", "import"]).code == 0, is_taken);
    }
}

#[test]
fn a_session_publishes_no_secret_and_uses_no_phone_that_it_was_not_granted() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Adbd);
    let (home, _phone) = fleet_with_phone(0);
    write(&home.folder().join("key"), "made-up-key");
    home.run(&["secret", "set", "key", "--file", "key", "--as", "key.txt"]);

    for (call, words) in [
        ("artifact key.txt", "holds a secret"),
        ("device screenshot --device pixel", "only a phone that its role lists"),
    ] {
        let task = home
            .settled(&home.script(&format!("fleet agent {call}"), &["--secret", "key", "--retries", "0"]));
        assert!(text(&task["reason"]).contains(words), "{task:#}");
    }
}
