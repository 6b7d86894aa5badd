//! Adding phones, and what is installed on them, through the real adbd.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use fleet_testkit::apk::{self, Variant};
use fleet_testkit::{Machine, Need, Network, Phone, Tool, eventually, phone, require};
use serde_json::{Value, json};

use crate::support::{FLEET, Operator, fleet_with_phone, text, write};

fn build(home: &Machine, name: &str, variant: Variant) {
    variant.build(&home.folder().join(name));
}

fn await_state(home: &Machine, state: &str) -> Value {
    let look = || Some(home.json(&["device", "list"])[0].clone()).filter(|it| it["state"] == state);
    eventually(&format!("the phone to be {state}"), look)
}

#[test]
fn builds_wait_for_an_offline_phone_across_a_restart_and_the_one_accepted_last_wins() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (mut home, mut phone) = fleet_with_phone(2);
    phone.stop();

    ["1.apk", "2.apk"].into_iter().for_each(|file| _ = home.run(&["install", file, "--on", "pixel"]));
    assert!(text(&await_state(&home, "offline")["detail"]).ends_with("a reboot undoes `adb tcpip 5555`"));
    home.kill();
    home.restart();
    assert!(home.run(&["device", "list"]).contains("Test Phone, Android 14"));
    phone.restart();

    let last = eventually("an install", || {
        Some(home.json(&["device", "list"])[0]["last_build"].clone()).filter(Value::is_object)
    });
    let [only] = &phone.installs()[..] else { panic!("{:?}", phone.installs()) };
    assert_eq!(
        (only.version, &last["version_name"], text(&last["artifact"]["sha256"])),
        (2, &json!("2.0"), &*only.sha256)
    );
}

#[test]
fn a_refusal_is_named_with_its_remedy_and_nothing_is_retried_or_uninstalled_unasked() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, phone) = fleet_with_phone(2);
    home.run(&["install", "1.apk", "--on", "pixel", "--wait"]);
    phone.refuse("INSTALL_FAILED_UPDATE_INCOMPATIBLE");

    let refused = home.outcome(&["install", "2.apk", "--on", "pixel", "--wait"]);

    assert!(refused.code == 1 && refused.stdout.contains("signed with another key"), "{refused}");
    assert_eq!(home.json(&["status"])["attention"][0]["device"], "pixel");
    assert!(phone.staged_files().is_empty() && phone.data("app").join(apk::PACKAGE).exists());

    let remedy = refused.stdout.split('`').find(|part| part.starts_with("fleet device uninstall")).unwrap();
    home.run(&remedy.split(' ').skip(1).collect::<Vec<_>>());
    assert!(!phone.data("app").join(apk::PACKAGE).exists());
    assert!(home.outcome(&["device", "uninstall", "pixel", apk::PACKAGE]).stderr.contains("not installed"));
    phone.accept();
    home.run(&["install", "2.apk", "--on", "pixel", "--wait"]);
    assert_eq!(home.json(&["status"])["attention"], json!([]));
}

#[test]
fn a_file_that_is_no_apk_or_could_not_run_is_refused_before_it_is_sent() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, phone) = fleet_with_phone(0);
    write(&home.folder().join("page.apk"), "PK<html>Not found</html>");
    build(&home, "pc.apk", Variant { library: Some(("x86_64", b"code")), ..Variant::default() });
    build(&home, "next.apk", Variant { min_sdk: Some(35), ..Variant::default() });
    let before = phone.link().carried();

    let outcomes = ["page.apk", "pc.apk", "next.apk"]
        .map(|file| home.outcome(&["install", file, "--on", "pixel", "--wait"]).to_string());

    insta::assert_snapshot!(outcomes.join("\n"), @r"
    error: page.apk is not an APK
    hint: name a file that a build made
    exit 1
    pixel  pc.apk  com.example.hello 0.0 (0)  failed  it has native code for x86_64, and the phone runs arm64-v8a, armeabi-v7a; build it for that
    exit 1
    pixel  next.apk  com.example.hello 0.0 (0)  failed  it needs API level 35, and the phone has 34 (Android 14); lower its minSdk
    exit 1
    ");
    assert_eq!(phone.link().carried(), before);
    let task = home.settled(
        &home.script("echo > a.apk", &["--artifact", "a.apk", "--install-on", "pixel", "--retries", "0"]),
    );
    assert_eq!(task["reason"], "the artifact a.apk is not an APK");
}

#[test]
fn a_phone_gets_the_apk_for_its_abi_or_the_splits_that_it_needs() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, phone) = fleet_with_phone(1);
    for (abi, version) in [("x86_64", 41), ("arm64-v8a", 21)] {
        let (library, split) = (Some((abi, &b"code"[..])), format!("config.{}", abi.replace('-', "_")));
        build(&home, &format!("{abi}.apk"), Variant { version, library, ..Variant::default() });
        build(
            &home,
            &format!("split-{abi}.apk"),
            Variant { version: 1, library, split: Some(&split), min_sdk: None },
        );
    }

    home.run(&["install", "arm64-v8a.apk", "x86_64.apk", "--on", "pixel", "--wait"]);
    for _ in 0..2 {
        home.run(&["install", "split-x86_64.apk", "split-arm64-v8a.apk", "1.apk", "--on", "pixel", "--wait"]);
    }

    let installs: Vec<_> = phone.installs().into_iter().map(|it| (it.version, it.splits.join(" "))).collect();
    assert_eq!(installs, [(21, String::new()), (1, "config.arm64_v8a".into())]);
}

#[test]
fn adding_a_phone_waits_for_allow_and_the_key_that_was_allowed_is_kept() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Adbd);
    let host = Network::new(1).host(0);
    let (mut home, phone) = (Machine::new(FLEET, Some(host.clone())), Phone::start(&host));
    phone.gate().lock();
    home.found(&[]);

    let mut add = home.fleet(&["device", "add", "pixel", &phone.address().to_string(), "--json"]);
    let add = add.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the phone to need its owner", || {
        text(&home.json(&["status"])["attention"][0]["reason"]).starts_with("tap Allow").then_some(())
    });
    eventually("it to ask again", || (phone.gate().prompts() == 2).then_some(()));
    phone.gate().tap_allow();

    let added = add.wait_with_output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&added.stdout).unwrap()["state"], "online");
    assert!(String::from_utf8_lossy(&added.stderr).contains("pixel is waiting for you"));
    home.kill();
    home.restart();
    await_state(&home, "online");
    assert_eq!(phone.gate().prompts(), 2);
}

#[test]
fn a_phone_that_hangs_is_named_and_gets_its_build_when_it_recovers() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, phone) = fleet_with_phone(1);
    phone.link().freeze(true);

    home.run(&["install", "1.apk", "--on", "pixel"]);

    assert_eq!(await_state(&home, "offline")["detail"], "adb on the phone stopped answering");
    assert_eq!(home.settled(&home.script("true", &[]))["state"], "done");
    phone.link().freeze(false);
    eventually("the install", || (phone.installs().len() == 1).then_some(()));
}

/// No tailnet can run here, so its command is a script and its peers are on loopback.
#[test]
fn tailscale_suggests_phones_tells_why_one_is_away_and_names_the_controller() {
    require!(Need::Namespaces, Tool::NatsServer);
    let host = Network::new(1).host(0);
    let mut home = Machine::new(FLEET, Some(host.clone()));
    let peer = |name: &str, system, is_online, ip| {
        let name = format!("{name}.tail.ts.net.");
        json!({ "DNSName": name, "OS": system, "Online": is_online, "TailscaleIPs": [ip] })
    };
    let peers = json!({
        "a": peer("asleep", "android", false, "127.0.0.2"),
        "b": peer("awake", "android", true, "127.0.0.3"),
        "c": peer("mac", "macOS", true, "127.0.0.4"),
    });
    let own = peer("home", "linux", true, &host.address().to_string());
    let status = json!({ "BackendState": "Running", "Self": own, "Peer": peers });
    let program = home.programs().join("tailscale");
    write(&program, format!("#!/bin/sh\necho '{status}'"));
    fs_err::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    home.found(&[]);

    let asleep = home.json(&["device", "add", "asleep", "127.0.0.2"]);
    let suggested = home.outcome(&["device", "list"]).stderr;
    let awake = home.json(&["device", "add", "awake", "127.0.0.3"]);

    assert!(text(&asleep["detail"]).starts_with("asleep is off the tailnet"), "{asleep}");
    assert!(text(&awake["detail"]).starts_with("adb is not listening"), "{awake}");
    assert_eq!(suggested, "On your tailnet, online: fleet device add awake awake.tail.ts.net\n");
    assert_eq!(home.json(&["invite"])["hosts"], json!([host.address(), "home.tail.ts.net"]));
}

/// The other end of a pairing is in Android's system server, so only a failure can be had here.
#[test]
fn pairing_goes_through_an_adb_server_and_a_failure_is_named() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Adbd);
    let (home, phone) = fleet_with_phone(0);
    let pair = |code| home.outcome(&["device", "pair", &phone.address().to_string(), code]).stderr;
    assert!(pair("12345").contains("six digits"));
    phone::install_adb(&home.programs());
    let before = phone.link().carried();

    let said = pair("123456");

    assert!(said.starts_with("error: check the code and the port. adb says: "), "{said}");
    assert!(phone.link().carried() > before && !home.user_home().join(".android").exists());
}
