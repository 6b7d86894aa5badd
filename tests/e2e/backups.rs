//! `fleet backup`, `restore` and `repoint`, and the regular backups.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fleet_testkit::{Machine, Tool, eventually, require};
use serde_json::{Value, json};

use crate::support::{Checkout, Gate, Operator, attempts, entries, machine, pair, solo, text, write};

const TASKS: u64 = 40;

fn back_up(home: &Machine) -> PathBuf {
    home.run(&["backup", "fleet.tar.gz"]);
    home.folder().join("fleet.tar.gz")
}

fn restored(file: &Path) -> (Machine, Value) {
    let new = machine();
    let report = new.json(&["restore", &file.to_string_lossy()]);
    (new, report)
}

/// On another address, with the ports that it had.
fn move_to(new: &mut Machine, others: &[&Machine]) {
    new.start(new.fleet(&["up", "--listen", "127.0.0.2:0"]));
    others.iter().for_each(|other| _ = other.run(&["repoint", "127.0.0.2"]));
    eventually("every worker to be back", || {
        let workers = new.json(&["worker", "list"]);
        workers.as_array()?.iter().all(|worker| worker["state"] == "online").then_some(())
    });
}

fn await_done(home: &Machine, least: u64) {
    eventually("tasks to be done", || {
        (home.json(&["status"])["tasks"]["done"].as_u64()? >= least).then_some(())
    });
}

#[test]
fn backup_taken_under_load_is_restored_elsewhere_and_every_task_in_it_lands_once() {
    require!(Tool::NatsServer);
    let (mut home, [mut mini, mut attic]) = (solo(), [machine(), machine()]);
    mini.join(&home, &["--name", "mini", "--slots", "2"]);
    attic.join(&home, &["--name", "attic", "--slots", "2"]);
    Checkout::added(&home, &[], &["--check", "test -e README"]);
    let task = |n| format!("[[task]]\nname = 't{n}'\ngoal = 'sleep 0.{}; echo {n} >>{n}.txt'\n", n % 5);
    let plan: String = (0..TASKS).map(task).collect();
    write(&home.folder().join("plan.toml"), format!("[defaults]\nrepo = 'app'\nengine = 'shell'\n{plan}"));
    let (invitation, gate) = (home.run(&["invite"]), Gate::new(&mini, "never"));
    home.run(&["apply", "plan.toml"]);

    await_done(&home, 5);
    let file = back_up(&home);
    // The nodes come to know later starts, commits and tasks than the backup does.
    attic.kill();
    attic.restart();
    await_done(&home, TASKS * 3 / 4);
    let script = format!("touch later; echo started; {}", gate.pass());
    home.logged(&home.script(&script, &["--repo", "app", "--on", "mini", "--priority", "9"]), "started");
    home.kill();

    let (mut new, report) = restored(&file);
    assert!((1..=TASKS - 5).contains(&report["unfinished_tasks"].as_u64().unwrap()), "{report}");
    let workers = report["trusted"].as_array().unwrap().iter().filter(|it| it["kind"] == "worker");
    assert_eq!(workers.map(|it| text(&it["name"])).collect::<Vec<_>>(), ["attic", "home", "mini"]);
    move_to(&mut new, &[&mini, &attic]);
    assert_eq!(new.json(&["status"])["paused"], true);
    new.run(&["resume"]);
    new.run(&["wait", "--all", "--timeout", "120s"]);

    let copy = Checkout { path: new.folder().join("app") };
    let tasks = new.json(&["list", "--all"]);
    new.run(&["checkout", text(&new.work("touch last", &[])["id"]), "app"]);
    let landed = copy.git(&new, &["log", "--format=%(trailers:key=Fleet-Task,valueonly)"]);
    for (n, task) in tasks.as_array().unwrap().iter().enumerate() {
        assert_eq!(
            (landed.matches(text(&task["id"])).count(), copy.read(&format!("{n}.txt"))),
            (1, format!("{n}\n"))
        );
    }
    assert_eq!((tasks.as_array().unwrap().len() as u64, copy.path.join("later").exists()), (TASKS, false));
    eventually("the unknown session to end", || {
        entries(&mini.home().join("node/sessions")).is_empty().then_some(())
    });

    // The invitation names the old address, where the new controller now answers too.
    new.kill();
    new.start(new.fleet(&["up", "--listen", "127.0.0.1:0"]));
    assert!(machine().outcome(&["join", &invitation]).stderr.contains("expired"));
}

#[test]
fn session_carries_on_through_a_restore_and_secrets_roles_and_files_come_back() {
    require!(Tool::NatsServer);
    let (mut home, mini) = pair();
    let (laptop, gate) = (machine(), Gate::new(&mini, "gate"));
    laptop.run(&["login", &home.run(&["invite", "--operator"])]);
    write(&home.folder().join("value"), "open sesame");
    home.run(&["secret", "set", "WORD", "--file", "value"]);
    write(&home.folder().join("role.md"), "test \"$WORD\" = \"$(cat \"$FLEET_ATTACHMENTS/value\")\"");
    home.run(&["role", "add", "judge", "--engine", "shell", "--file", "role.md"]);
    let running = home.script(&format!("echo started; {}; fleet agent comment Back", gate.pass()), &[]);
    let options =
        ["--no-repo", "--role", "judge", "--secret", "WORD", "--attach", "value", "--after", &running];
    let waiting = home.run(&[&["run", "Judge"], &options[..]].concat());
    home.logged(&running, "started");

    let refused = laptop.outcome(&["backup", "stolen"]);
    assert!(refused.stderr.contains("only the controller's own machine"), "{refused}");
    let file = back_up(&home);
    home.kill();
    let (mut new, _) = restored(&file);
    move_to(&mut new, &[&mini, &laptop]);
    gate.open();
    laptop.run(&["resume"]);

    assert_eq!(laptop.settled(&waiting)["state"], "done");
    assert_eq!(attempts(&laptop.show(&running)), ["work mini succeeded"]);
    assert!(
        laptop.run(&["show", &running]).contains("Back")
            && laptop.run(&["logs", &running]).contains("started")
    );
}

#[test]
fn work_that_was_pulled_after_the_backup_can_be_pushed_back() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    back_up(&home);
    home.work("echo kept >later", &[]);
    checkout.pull(&home);
    home.kill();
    fs_err::rename(home.home().join("controller"), home.home().join("controller.old")).unwrap();
    home.run(&["restore", "fleet.tar.gz"]);
    home.restart();

    checkout.git(&home, &["push", "fleet", "HEAD"]);

    assert_eq!(home.json(&["repo", "list"])[0]["tip"], checkout.git(&home, &["rev-parse", "HEAD"]).trim());
}

#[test]
fn backup_is_private_even_from_the_sessions_beside_it() {
    require!(Tool::NatsServer);
    let home = solo();
    write(&home.folder().join("notes"), "");
    let read =
        |file: &Path| home.settled(&home.script(&format!("wc -c <{}", file.display()), &["--retries", "0"]));
    assert_eq!(read(&home.folder().join("notes"))["state"], "done");

    let file = back_up(&home);

    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(
        [read(&file), read(&home.folder().join("notes"))].map(|it| it["state"].clone()),
        ["failed", "done"]
    );
    assert!(home.outcome(&["backup", "fleet.tar.gz"]).stderr.contains("exists already"));
}

#[test]
fn restore_refuses_a_bad_file_or_a_folder_in_use_and_leaves_nothing() {
    require!(Tool::NatsServer);
    let (mut home, mut mini) = pair();
    Checkout::added(&home, &[], &[]);
    let file = back_up(&home);
    let (whole, new) = (fs_err::read(&file).unwrap(), machine());
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;

    let cases = [
        (&whole[..whole.len() - 200], "cut short"),
        (&whole[..whole.len() - 2], "cut short"),
        (&flipped, "damaged"),
        (b"", "not a backup"),
        (b"Dear diary", "not a backup"),
    ];
    for (bytes, complaint) in cases {
        write(&new.folder().join("file"), bytes);
        let outcome = new.outcome(&["restore", "file"]);
        assert!(outcome.code == 1 && outcome.stderr.contains(complaint), "{outcome}");
        assert_eq!(entries(&new.home()), ["config.toml"]);
    }

    for machine in [&mut home, &mut mini] {
        machine.kill();
        let outcome = machine.outcome(&["restore", &file.to_string_lossy()]);
        assert!(outcome.stderr.contains("already belongs to a fleet"), "{outcome}");
    }
    fs_err::rename(home.home().join("controller"), home.folder().join("broken")).unwrap();
    home.run(&["restore", "fleet.tar.gz"]);
    home.restart();
    assert_eq!(home.json(&["repo", "list"])[0]["name"], "app");
}

#[test]
fn repoint_changes_nothing_unless_its_own_controller_answers() {
    require!(Tool::NatsServer);
    let ((_home, mini), stranger) = (pair(), solo());
    let membership = |machine: &Machine| -> Value {
        serde_json::from_slice(&fs_err::read(machine.home().join("identity/node/membership.json")).unwrap())
            .unwrap()
    };
    let before = membership(&mini);

    let outcome =
        mini.outcome(&["repoint", &format!("127.0.0.1:{}", membership(&stranger)["controller"]["port"])]);

    assert!(outcome.code == 4 && outcome.stderr.contains("not this fleet's controller"), "{outcome}");
    assert_eq!(membership(&mini), before);
}

#[test]
fn regular_backups_level_off_and_a_failure_shows_until_it_is_mended() {
    require!(Tool::NatsServer);
    let mut home = machine();
    let disk = home.folder().join("disk");
    home.configure(&format!("[backup]\nfolder = '{}'\nkeep = 2\nevery = '1s'", disk.display()));
    home.found(&["--slots", "0"]);
    let attention = || home.json(&["status"])["attention"].clone();
    let reason = eventually("the failure to show", || attention()[0]["reason"].as_str().map(String::from));
    assert!(reason.contains("backup failed") && reason.contains("disk"), "{reason}");

    fs_err::create_dir(&disk).unwrap();
    let shelf = disk.join(eventually("a folder", || entries(&disk).pop()));
    write(&shelf.join("fleet-mine.tar.gz"), "");
    let regular =
        || entries(&shelf).into_iter().filter(|name| name.starts_with("fleet-2")).collect::<Vec<_>>();
    let first = eventually("a backup", || regular().pop());
    eventually("the first to go", || (!regular().contains(&first) && regular().len() == 2).then_some(()));

    assert_eq!(attention(), json!([]));
    home.kill();
    assert!(shelf.join("fleet-mine.tar.gz").exists());
    restored(&shelf.join(&regular()[0]));
}
