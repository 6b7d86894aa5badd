//! Enrolling, describing and removing machines.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fleet_testkit::{Tool, eventually, require};
use serde_json::json;

use crate::support::{Gate, Operator, attempts, entries, is_alive, machine, pair, solo, text, write};

#[test]
fn a_worker_reports_what_really_starts_there_and_remembers_its_options() {
    require!(Tool::NatsServer);
    let (home, mut mini) = (solo(), machine());
    let broken = mini.folder().join("claude");
    write(&broken, "#!/usr/bin/env no-such-interpreter\n");
    fs_err::set_permissions(&broken, PermissionsExt::from_mode(0o755)).unwrap();
    mini.configure(&format!("[engines.claude]\ncommand = {broken:?}"));

    mini.join(&home, &["--name", "mini", "--slots", "3", "--label", "gpu=big"]);
    assert!(
        mini.log().contains("no claude:") && mini.log().contains("no-such-interpreter"),
        "{}",
        mini.log()
    );
    assert!(mini.terminate().success());
    mini.restart();

    let worker = &home.json(&["worker", "list"])[1];
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(
        [&worker["name"], &worker["state"], &worker["slots"]],
        [&json!("mini"), &json!("online"), &json!(3)]
    );
    assert_eq!([&worker["os"], &worker["cores"]], [&json!(std::env::consts::OS), &json!(cores)]);
    assert_eq!([&worker["engines"], &worker["labels"]["gpu"]], [&json!(["shell"]), &json!("big")]);
    assert!(text(&worker["labels"]["cc"]).starts_with(char::is_numeric), "{worker}");

    assert_eq!(
        attempts(&home.settled(&home.script("true", &["--needs", "gpu=big"]))),
        ["work mini succeeded"]
    );
}

#[test]
fn an_operator_on_another_machine_commands_the_fleet_and_a_worker_cannot() {
    require!(Tool::NatsServer);
    let ((home, mini), laptop) = (pair(), machine());

    laptop.run(&["login", &home.run(&["invite", "--operator"])]);

    assert_eq!(laptop.settled(&laptop.script("true", &[]))["state"], "done");
    assert!(mini.outcome(&["status"]).stderr.contains("has no operator identity"));
}

#[test]
fn keys_are_private() {
    require!(Tool::NatsServer);
    let (home, mini) = pair();

    let keys = ["identity/operator/key.pem", "controller/authority-key.pem", "controller/tls/key.pem"];
    for key in
        keys.map(|key| home.home().join(key)).into_iter().chain([mini.home().join("identity/node/key.pem")])
    {
        assert_eq!(fs_err::metadata(&key).unwrap().permissions().mode() & 0o077, 0, "{key:?}");
    }
}

#[test]
fn a_removed_worker_stops_its_sessions_and_can_join_again() {
    require!(Tool::NatsServer);
    let (home, mut mini) = pair();
    let gate = Gate::new(&mini, "gate");
    let id = home.script(&format!("echo $$; {}", gate.pass()), &[]);
    let session = eventually("the session to start", || home.run(&["logs", &id]).parse().ok());

    home.run(&["worker", "remove", "mini"]);

    assert_eq!(mini.exit_status().code(), Some(1));
    assert!(mini.log().contains("error: this machine has been removed from the fleet"), "{}", mini.log());
    assert!(!is_alive(session));

    gate.open();
    mini.join(&home, &["--name", "mini"]);
    assert_eq!(attempts(&home.settled(&id)), ["work mini lost", "work mini succeeded"]);
    eventually("its old session to go", || {
        entries(&mini.home().join("node/sessions")).is_empty().then_some(())
    });
}

#[test]
fn a_controller_with_no_nats_server_gets_its_own() {
    // Only apt can fetch adbd, so having that shows that apt works here.
    require!(Tool::Adbd);
    let mut home = machine();
    let mut up = home.fleet(&["up", "--listen", "127.0.0.1:0"]);
    up.env("PATH", "/usr/bin:/bin");

    home.start(up);

    assert_eq!(home.settled(&home.script("true", &[]))["state"], "done");
    let is_installed =
        ["/usr/sbin", "/usr/bin"].iter().any(|folder| Path::new(folder).join("nats-server").exists());
    assert_eq!(home.home().join("tools/nats-server").exists(), !is_installed);
}
