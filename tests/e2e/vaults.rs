//! `fleet wiki sync`

use std::path::PathBuf;
use std::process::Stdio;

use fleet_testkit::{Machine, Tool, eventually, require};
use serde_json::json;

use crate::support::{Operator, Outcome, column, entries, solo, write};
use crate::wiki::{put, read};

struct Vault(PathBuf);

impl Vault {
    fn new(home: &Machine, files: &[(&str, &str)]) -> Self {
        let vault = Self(home.folder().join("vault"));
        files.iter().for_each(|(name, text)| vault.save(name, text));
        vault
    }

    fn save(&self, name: &str, text: &str) {
        write(&self.0.join(name), text);
    }

    fn read(&self, name: &str) -> Option<String> {
        fs_err::read_to_string(self.0.join(name)).ok()
    }

    fn delete(&self, name: &str) {
        fs_err::remove_file(self.0.join(name)).expect("cannot delete");
    }

    fn sync(&self, home: &Machine) -> Outcome {
        home.outcome(&["wiki", "sync", &self.0.display().to_string()])
    }
}

#[test]
fn vault_is_adopted_as_it_is_and_edits_and_removals_go_both_ways() {
    require!(Tool::NatsServer);
    let home = solo();
    let saved = "\u{feff}one\r\ntwo\r\n";
    let others = [(".obsidian/app.md", "x"), (".trash/Old.md", "x"), ("photo.png", "x")];
    let pages = [
        ("Мои заметки/План года.md", saved),
        ("Here.md", "x"),
        ("There.md", "x"),
        ("Both.md", "x"),
        ("Empty.md", ""),
    ];
    let vault = Vault::new(&home, &[&pages[..], &others].concat());
    put(&home, "Hub/Own", "From the hub.", 0);

    assert_eq!(vault.sync(&home).to_string(), "Sent 5 changes, and received 1.\nexit 0");
    assert_eq!(
        (read(&home, "План года"), vault.read("Hub/Own.md").unwrap()),
        (saved.into(), "From the hub.".into())
    );
    assert_eq!(vault.sync(&home).stdout, "Nothing has changed.\n");

    vault.save(pages[0].0, &saved.replace("one", "ONE"));
    put(&home, "Мои заметки/План года", &saved.replace("two", "TWO"), 1);
    vault.delete("Here.md");
    vault.delete("Both.md");
    home.run(&["wiki", "write", "There", "--remove", "--if-version", "1"]);
    put(&home, "Both", "edited", 1);
    assert_eq!(vault.sync(&home).code, 0);

    assert_eq!([vault.read(pages[0].0).unwrap(), read(&home, "План года")], ["\u{feff}ONE\r\nTWO\r\n"; 2]);
    assert_eq!(
        column(&home.json(&["wiki", "list"]), "page"),
        ["Both", "Empty", "Hub/Own", "Мои заметки/План года"]
    );
    assert_eq!(
        ["Here.md", "There.md", "Both.md"].map(|name| vault.read(name)),
        [None, None, Some("edited".into())]
    );
}

#[test]
fn conflict_overwrites_neither_side_and_waits_for_the_person() {
    require!(Tool::NatsServer);
    let home = solo();
    let vault = Vault::new(&home, &[("Plan.md", "one\nend\n")]);
    vault.sync(&home);
    vault.save("Plan.md", "mine\nend\n");
    put(&home, "Plan", "theirs\nend\n", 1);

    for _ in 0..2 {
        let outcome = vault.sync(&home);
        assert!(outcome.code == 3 && outcome.stderr.contains("from Plan.fleet-conflict.md"), "{outcome}");
        let texts = [
            vault.read("Plan.md").unwrap(),
            vault.read("Plan.fleet-conflict.md").unwrap(),
            read(&home, "Plan"),
        ];
        assert_eq!(texts, ["mine\nend\n", "theirs\nend\n", "theirs\nend\n"]);
    }

    put(&home, "Plan", "theirs\nEND\n", 2);
    vault.save("Plan.md", "ours\nend\n");
    vault.delete("Plan.fleet-conflict.md");
    assert_eq!(vault.sync(&home).code, 0);
    assert_eq!([vault.read("Plan.md").unwrap(), read(&home, "Plan")], ["ours\nEND\n"; 2]);
}

#[test]
fn wiki_that_lacks_what_was_agreed_takes_nothing_from_the_vault() {
    require!(Tool::NatsServer);
    let (home, restored) = (solo(), solo());
    let vault = Vault::new(&home, &[("Plan.md", "new"), ("Later.md", "later")]);
    vault.sync(&home);
    put(&restored, "Plan", "old", 0);

    assert_eq!(vault.sync(&restored).code, 3);

    assert_eq!(
        [vault.read("Plan.md").unwrap(), vault.read("Later.md").unwrap(), read(&restored, "Later")],
        ["new", "later", "later"]
    );
}

#[test]
fn file_that_can_not_be_a_page_is_named_and_left_and_no_link_is_followed() {
    require!(Tool::NatsServer);
    let home = solo();
    let vault = Vault::new(&home, &[("Fine.md", "x"), ("Latin.md", "x"), ("twin.md", "1"), ("Twin.md", "2")]);
    vault.sync(&home);
    write(&vault.0.join("Latin.md"), b"caf\xe9");
    write(&home.folder().join("outside/Private.md"), "private");
    fs_err::os::unix::fs::symlink("../outside", vault.0.join("Linked")).unwrap();
    fs_err::os::unix::fs::symlink("../outside/Private.md", vault.0.join("Link.md")).unwrap();
    put(&home, "Linked/Planted", "x", 0);

    let outcome = home.outcome(&["wiki", "sync", "vault", "--json"]);

    let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    let files: Vec<_> = report["unsettled"].as_object().unwrap().keys().map(|it| it.to_lowercase()).collect();
    assert_eq!(json!(files), json!(["latin.md", "link.md", "linked/planted.md", "twin.md"]), "{outcome}");
    assert_eq!(column(&home.json(&["wiki", "list"]), "page"), ["Fine", "Latin", "Linked/Planted"]);
    assert_eq!(entries(&home.folder().join("outside")), ["Private.md"]);
}

#[test]
fn watch_follows_both_sides_through_a_restart_of_the_controller() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let vault = Vault::new(&home, &[("Plan.md", "1")]);
    let mut watcher = home
        .fleet(&["wiki", "sync", "vault", "--watch"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let arrives =
        |home: &Machine, page, text: &str| eventually(page, || (read(home, page) == text).then_some(()));
    arrives(&home, "Plan", "1");
    assert!(vault.sync(&home).stderr.contains("another sync has"));

    vault.save("New/Folder/Page.md", "2");
    arrives(&home, "Page", "2");
    home.kill();
    vault.save("Plan.md", "3");
    home.restart();
    arrives(&home, "Plan", "3");
    put(&home, "Plan", "4", 2);

    eventually("the edit to come back", || vault.read("Plan.md").filter(|text| text == "4"));
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
}
