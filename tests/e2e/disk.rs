//! Disks and memory level off, and nothing that only one machine has is deleted.

use fleet_testkit::{Machine, Tool, eventually, require};

use crate::support::{Checkout, Gate, Operator, machine, peak_memory, solo, text};

const MIB: u64 = 1 << 20;

/// The bytes of `what` that `fleet gc` finds, and how many it frees.
fn gc(home: &Machine, options: &[&str], what: &str) -> (u64, u64) {
    let reply = home.json(&[&["gc"], options].concat());
    let found =
        reply["uses"].as_array().into_iter().flatten().find(|it| it["what"] == what).expect("no such use");
    ["used", "freed"].map(|key| found[key].as_u64().expect("not a size")).into()
}

#[test]
fn a_hundred_tasks_that_leave_build_output_and_a_flood_fill_neither_disk_nor_memory() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[(".gitignore", "build/\n")], &[]);
    let build = || home.work("mkdir -p build; head -c 1M /dev/zero > build/$FLEET_TASK", &[]);
    (0..20).for_each(|_| _ = build());
    let warm = peak_memory(home.pid()).unwrap();

    (20..100).for_each(|_| _ = build());
    let flood = home.work("head -c 300M /dev/zero | tr '\\0' x; echo; echo the end", &[]);

    assert_eq!(flood["state"], "done");
    assert!(gc(&home, &["--dry-run"], "logs").0 <= 257 * MIB);
    eventually("the flood to be forgotten", || {
        (gc(&home, &["--dry-run"], "workspaces").0 < 25 * MIB).then_some(())
    });
    let peak = peak_memory(home.pid()).unwrap();
    assert!(peak < warm + 32 * MIB, "{warm} grew to {peak}");
}

#[test]
fn gc_frees_what_is_old_and_spares_work_that_has_not_landed() {
    require!(Tool::NatsServer);
    let home = solo();
    let (checkout, gate) =
        (Checkout::added(&home, &[(".gitignore", "big\n")], &[]), Gate::new(&home, "gate"));
    let running = home.script(&format!("echo busy | tee busy; {}", gate.pass()), &["--repo", "app"]);
    home.logged(&running, "busy");
    let failed = home.work("echo mine > file; false", &["--retries", "0"]);
    home.work("head -c 2M /dev/zero > big; echo built | tee new", &["--artifact", "big", "--name", "old"]);
    assert_eq!(gc(&home, &[], "artifacts"), (2 * MIB, 0));

    let (everything, dry) = (["--older-than", "1s"], ["--older-than", "1s", "--dry-run"]);
    eventually("the artifact to be old", || {
        (gc(&home, &dry, "artifacts") == (2 * MIB, 2 * MIB)).then_some(())
    });
    assert!(gc(&home, &everything, "workspaces").1 >= 2 * MIB);

    let logs = home.outcome(&["logs", "old"]);
    assert_eq!((gc(&home, &dry, "artifacts").0, logs.stdout.as_str()), (0, ""));
    assert!(logs.stderr.contains("or its log has been deleted"), "{logs}");
    assert!(home.run(&["artifact", "list", "old"]).contains("deleted as old"));
    assert_eq!(checkout.git(&home, &["ls-remote", "fleet", "refs/fleet/attempts/*"]).lines().count(), 1);
    checkout.git(&home, &["fetch", "fleet", text(&failed["attempts"][0]["work_ref"])]);
    gate.open();
    assert_eq!(home.settled(&running)["state"], "done");
    assert_eq!(home.work("ls busy new", &[])["state"], "done");
}

#[test]
fn a_worker_that_is_short_of_disk_takes_no_work_and_says_so() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.configure("min_free_gib = 4_000_000_000");
    home.found(&["--name", "home", "--slots", "1"]);

    let id = home.script("true", &[]);

    assert!(text(&home.show(&id)["reason"]).contains("home is short of disk, with "));
    assert!(home.run(&["status"]).contains("short of disk"));
    home.terminate();
    home.configure("");
    home.restart();
    assert_eq!(home.settled(&id)["state"], "done");
}
