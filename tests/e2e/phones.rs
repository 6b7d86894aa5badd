//! Installs, through the real adbd.

use fleet_testkit::{Machine, Need, Network, Phone, apk, eventually, require};

use crate::support::{FLEET, Operator, text, write};

/// A fleet with the phone `pixel`, and the files `1.apk` and so on, each of that version.
fn fleet_with_builds(builds: u32) -> (Machine, Phone) {
    let host = Network::new(1).host(0);
    let (mut home, phone) = (Machine::new(FLEET, Some(host.clone())), Phone::start(&host));
    (1..=builds).for_each(|version| apk::build_apk(&home.folder().join(format!("{version}.apk")), version));
    home.found(&["--name", "home"]);
    assert_eq!(home.json(&["device", "add", "pixel", &phone.address().to_string()])["state"], "online");
    (home, phone)
}

#[test]
fn builds_wait_for_an_offline_phone_and_arrive_in_order_across_a_restart() {
    require!(Need::Namespaces, Need::NatsServer, Need::ApkTools, Need::Adbd);
    let (mut home, mut phone) = fleet_with_builds(2);
    let key = home.home().join("node/devices/adb-key.pem");
    let first_key = fs_err::read(&key).unwrap();
    phone.stop();

    home.run(&["install", "1.apk", "2.apk", "--on", "pixel"]);
    let device = eventually("the phone to show offline", || {
        Some(home.json(&["device", "list"])).filter(|it| it[0]["state"] == "offline")
    });
    assert!(text(&device[0]["detail"]).starts_with("adb is not listening"), "{device}");
    home.kill();
    home.restart();
    phone.restart();

    eventually("both to be installed", || (home.json(&["device", "list"])[0]["waiting"] == 0).then_some(()));
    assert_eq!(phone.installs().iter().map(|install| install.version).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(fs_err::read(&key).unwrap(), first_key);
}

#[test]
fn a_refusal_is_named_and_not_retried() {
    require!(Need::Namespaces, Need::NatsServer, Need::ApkTools, Need::Adbd);
    let (home, phone) = fleet_with_builds(1);
    phone.refuse("INSTALL_FAILED_UPDATE_INCOMPATIBLE");

    let refused = home.outcome(&["install", "1.apk", "--on", "pixel", "--wait"]);

    assert!(refused.code == 1 && refused.stdout.contains("INSTALL_FAILED_UPDATE_INCOMPATIBLE"), "{refused}");
    assert_eq!(home.json(&["status"])["attention"][0]["device"], "pixel");
    assert_eq!(phone.staged_files(), [""; 0]);

    phone.accept();
    home.run(&["install", "1.apk", "--on", "pixel", "--wait"]);
    assert_eq!(phone.installs().len(), 1);
    assert_eq!(home.json(&["status"])["attention"], serde_json::json!([]));
}

#[test]
fn a_file_that_is_no_apk_is_refused_before_it_is_sent() {
    require!(Need::Namespaces, Need::NatsServer, Need::Adbd);
    let (home, _phone) = fleet_with_builds(0);
    write(&home.folder().join("page.apk"), "<html>Not found</html>");

    insta::assert_snapshot!(home.outcome(&["install", "page.apk", "--on", "pixel"]), @r"
    error: page.apk is not an APK
    hint: name a file that a build made
    exit 1
    ");
}
