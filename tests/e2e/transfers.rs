//! How an APK gets to a phone: in pieces, over a bad link, and only where it has changed.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use fleet_link::crypto::sha256;
use fleet_testkit::apk::{self, Variant};
use fleet_testkit::phone::Fault;
use fleet_testkit::{Machine, Need, Phone, Tool, eventually, require};

use crate::support::{children, fleet_with_phone, peak_memory};

const MB: u64 = 1_000_000;

fn noise(megabytes: u64) -> Vec<u8> {
    let mut bytes = vec![0; (megabytes * MB) as usize];
    fastrand::Rng::with_seed(megabytes).fill(&mut bytes);
    bytes
}

/// Builds `VERSION.apk`, and returns its SHA-256.
fn build(home: &Machine, version: u32, library: &[u8]) -> String {
    let file = home.folder().join(format!("{version}.apk"));
    Variant { version, library: Some(("arm64-v8a", library)), ..Variant::default() }.build(&file);
    sha256(&fs_err::read(file).expect("it was built")).to_string()
}

/// Returns the bytes that crossed the link.
fn install(home: &Machine, phone: &Phone, version: u32) -> u64 {
    let before = phone.link().carried();
    home.run(&["install", &format!("{version}.apk"), "--on", "pixel", "--wait"]);
    assert_eq!(phone.staged_files(), [""; 0]);
    phone.link().carried() - before
}

fn hashes(phone: &Phone) -> Vec<String> {
    phone.installs().into_iter().map(|install| install.sha256).collect()
}

#[test]
fn a_large_apk_arrives_whole_over_a_link_that_stalls_and_breaks_and_in_little_memory() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, phone) = fleet_with_phone(0);
    let hash = build(&home, 1, &noise(144));
    let stall = Fault::Stall(Duration::from_secs(8));
    phone.link().schedule(&[
        (30 * MB, Fault::Cut),
        (60 * MB, stall),
        (90 * MB, Fault::Cut),
        (120 * MB, Fault::Cut),
    ]);

    let mut install =
        home.fleet(&["install", "1.apk", "--on", "pixel", "--wait"]).stdout(Stdio::null()).spawn().unwrap();
    let mut peaks = BTreeMap::new();
    while install.try_wait().unwrap().is_none() {
        let processes = [install.id(), home.pid()].into_iter().chain(children(home.pid(), "fleet"));
        peaks.extend(processes.filter_map(|pid| Some((pid, peak_memory(pid)?))));
        std::thread::sleep(Duration::from_millis(20));
    }

    assert_eq!((hashes(&phone), phone.staged_files()), (vec![hash], vec![]));
    assert!((144 * MB..180 * MB).contains(&phone.link().carried()), "{}", phone.link().carried());
    assert!(peaks.len() >= 6 && peaks.values().all(|bytes| *bytes < 96 << 20), "{peaks:?}");
}

#[test]
fn only_what_changed_is_sent_and_any_doubt_gives_a_whole_push() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, phone) = fleet_with_phone(0);
    let mut library = [noise(12), b"code that compresses ".repeat(300_000)].concat();
    let expected = [1, 2, 3].map(|version| {
        library.splice(5_000_000..5_000_100, [version as u8; 70_001]);
        build(&home, version, &library)
    });

    assert!((12 * MB..13 * MB).contains(&install(&home, &phone, 1)));
    assert!(install(&home, &phone, 2) < MB / 2);
    assert!(install(&home, &phone, 2) < MB / 100);

    // The installed file is no longer what it seems.
    let folder =
        fs_err::read_dir(phone.data("app").join(apk::PACKAGE)).unwrap().next().unwrap().unwrap().path();
    let installed = fs_err::OpenOptions::new().write(true).open(folder.join("base.apk")).unwrap().into_file();
    let time = installed.metadata().unwrap().modified().unwrap();
    assert_eq!(hashes(&phone), expected[..2]);
    std::os::unix::fs::FileExt::write_all_at(&installed, b"damage", 2 * MB).unwrap();
    installed.set_modified(time).unwrap();

    assert!(install(&home, &phone, 3) > 18 * MB);
    assert_eq!(hashes(&phone)[2], expected[2]);
}

#[test]
fn a_phone_that_cannot_count_bytes_from_a_stream_is_still_sent_only_what_changed() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, phone) = fleet_with_phone(0);
    let expected = [1, 2].map(|version| build(&home, version, &noise(4)));
    phone.lack("head");

    install(&home, &phone, 1);

    assert!(install(&home, &phone, 2) < MB / 2);
    assert_eq!(hashes(&phone), expected);
}

#[test]
fn after_a_crash_a_build_that_the_phone_already_has_is_not_installed_again() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (mut home, phone) = fleet_with_phone(1);
    phone.hold_answers(true);
    home.run(&["install", "1.apk", "--on", "pixel"]);
    eventually("the phone to install it", || (phone.installs().len() == 1).then_some(()));

    home.kill();
    home.restart();

    eventually("a receipt", || home.json(&["device", "list"])[0]["last_build"].is_object().then_some(()));
    assert_eq!((phone.installs().len(), phone.staged_files()), (1, vec![]));
}

#[test]
fn a_build_that_is_cancelled_on_its_way_is_not_installed_and_leaves_nothing_even_if_the_link_broke() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let (home, mut phone) = fleet_with_phone(0);
    build(&home, 1, &noise(8));
    phone.link().limit(16_000_000);
    let script = format!("cp {}/1.apk .; fleet agent artifact 1.apk; sleep 600", home.folder().display());

    for breaks in [false, true] {
        let before = phone.link().carried();
        let id = home.run(&[
            "run",
            "--engine",
            "shell",
            &script,
            "--no-repo",
            "--artifact",
            "*.apk",
            "--install-on",
            "pixel",
        ]);
        eventually("it to be on its way", || (phone.link().carried() > before + MB).then_some(()));

        phone.link().freeze(true);
        home.run(&["cancel", &id]);
        phone.link().freeze(false);
        breaks.then(|| phone.restart());

        eventually("it to end", || {
            (home.json(&["show", &id])["installs"][0]["state"] == "superseded").then_some(())
        });
        eventually("the phone to be tidy", || phone.staged_files().is_empty().then_some(()));
        assert_eq!(phone.installs(), []);
    }
}
