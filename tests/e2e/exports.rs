//! `fleet export`

use fleet_testkit::{Machine, Tool, eventually, require};

use crate::support::{Checkout, Operator, Outcome, entries, machine, solo, write};

const ROLE: &str = "---
engine: claude
turf: [e2e/]
mcp_servers:
  tracker: {url: 'https://tracker.invalid/mcp', headers: {Authorization: 'Bearer role-secret'}}
---
Test it. The word is vault-secret.
";

fn furnished(config: &str) -> Machine {
    let mut home = machine();
    home.configure(&format!(
        "keep_for = '9d' # comment-secret\n{config}\n[engines.shell]\nenv.A_KEY = 'config-secret'"
    ));
    home.found(&["--name", "home", "--slots", "0"]);
    Checkout::added(&home, &[], &["--check", "make test"]);
    write(&home.folder().join("value"), "vault-secret");
    home.run(&["secret", "set", "WORD", "--file", "value"]);
    write(&home.folder().join("qa.md"), ROLE);
    home.run(&["role", "add", "qa", "--file", "qa.md"]);
    home
}

#[test]
fn export_has_the_settings_and_no_secret_and_its_roles_can_be_added_again() {
    require!(Tool::NatsServer);
    let (home, other) = (furnished(""), solo());

    let files = home.json(&["export", "out"]);

    assert_eq!(files, serde_json::json!(["README.md", "config.toml", "fleet.toml", "roles/qa.md"]));
    let read = |name: &str| fs_err::read_to_string(home.folder().join("out").join(name)).unwrap();
    let all = ["config.toml", "fleet.toml", "roles/qa.md"].map(read).concat();
    assert!(
        !all.contains("-secret") && ["9d", "make test", "WORD", "A_KEY"].iter().all(|it| all.contains(it)),
        "{all}"
    );
    other.run(&["role", "add", "qa", "--file", &home.folder().join("out/roles/qa.md").to_string_lossy()]);
    assert_eq!(other.json(&["role", "list"]), home.json(&["role", "list"]));

    home.run(&["role", "remove", "qa"]);
    home.run(&["export", "out"]);
    assert_eq!(entries(&home.folder().join("out/roles")), [""; 0]);
    assert!(home.outcome(&["export", "app"]).stderr.contains("has other files"));
}

#[test]
fn export_is_pushed_by_itself_with_one_commit_for_each_change() {
    require!(Tool::NatsServer);
    let server = machine();
    let git = |arguments: &[&str]| Outcome::of(server.command("git").args(arguments), &server).stdout;
    git(&["init", "--bare"]);
    let home = furnished(&format!("[export]\nremote = '{}'\nevery = '1s'", server.folder().display()));

    eventually("the role to be pushed", || {
        git(&["show", "fleet-export:roles/qa.md"]).contains("Test it").then_some(())
    });
    let before = git(&["rev-parse", "fleet-export"]);
    assert!(home.run(&["export", "--push"]).contains("up to date"));
    home.run(&["role", "remove", "qa"]);
    home.run(&["export", "--push"]);

    assert_eq!(git(&["rev-parse", "fleet-export^"]), before);
    assert_eq!(
        git(&["ls-tree", "-r", "--name-only", "fleet-export"]),
        "README.md\nconfig.toml\nfleet.toml\n"
    );
}
