//! Five agents on three workers, a hundred tasks, and every way to collide.

use std::collections::BTreeSet;
use std::fmt::Write;

use fleet_testkit::{Tool, require};

use crate::support::{Checkout, events, machine, text, write};

/// No two files in `claims` may say the same.
const CHECK: &str = "test -z \"$(cat claims/* | sort | uniq -d)\"";
const TASKS: usize = 100;

/// Every script leaves `done/N`, and mends its fault when it is run again.
fn script_and_turf(number: usize, starts: &str) -> (String, String) {
    // The two of a pair start from the same trunk, so neither sees the other's work.
    let pair = number / 2;
    let meet = format!("touch {starts}/{number}; until [ -e {starts}/{} ]; do sleep 0.02; done", number ^ 1);
    let (script, turf) = match pair % 5 {
        0 => (format!("{meet}; echo {number} >> lists/{pair}"), String::new()),
        1 => {
            let claim =
                format!("if [ -e claims/{number} ]; then echo task {number}; else echo pair {pair}; fi");
            (format!("{meet}; word=$({claim}); echo $word > claims/{number}"), format!("'claims/{number}',"))
        }
        2 => (format!("rm stray-{number} || touch stray-{number}"), "'nothing',".into()),
        _ => (format!("echo {number} >> areas/{}", number % 3), format!("'areas/{}',", number % 3)),
    };
    let turf = if turf.is_empty() { turf } else { format!("{turf} 'done/{number}'") };
    (format!("{script}; touch done/{number}"), turf)
}

#[test]
fn a_hundred_colliding_tasks_all_land_and_trunk_is_never_red() {
    require!(Tool::NatsServer);
    let (mut home, mut workers) = (machine(), [machine(), machine(), machine()]);
    let starts = home.folder().join("starts");
    write(&starts.join("none"), "");
    home.found(&["--slots", "0"]);
    for (worker, (name, slots)) in workers.iter_mut().zip([("a", "2"), ("b", "2"), ("c", "1")]) {
        worker.configure(&format!("sandbox.write = [{starts:?}]"));
        worker.join(&home, &["--name", name, "--slots", slots]);
    }
    let folders = ["areas/keep", "claims/keep", "done/keep", "lists/keep"].map(|file| (file, ""));
    let checkout = Checkout::added(&home, &folders, &["--check", CHECK]);
    let mut plan = "[defaults]\nrepo = 'app'\nengine = 'shell'\n".to_owned();
    for number in 0..TASKS {
        let (script, turf) = script_and_turf(number, &starts.to_string_lossy());
        writeln!(plan, "[[task]]\nname = 't{number}'\ngoal = {script:?}\nturf = [{turf}]").unwrap();
    }
    write(&home.folder().join("plan.toml"), plan);

    home.run(&["apply", "plan.toml"]);
    home.run(&["wait", "--all", "--timeout", "5m"]);

    let events = events(&home);
    let details =
        |kind: &'static str| events.iter().filter(move |it| it["kind"] == kind).map(|it| text(&it["detail"]));
    let sent_back = |words| details("task_sent_back").filter(|detail| detail.contains(words)).count();
    assert_eq!(["conflicts with", "the check exited", "outside its turf"].map(sent_back), [10, 10, 20]);
    let workers: BTreeSet<_> = details("attempt_started").filter_map(|it| it.rsplit(' ').next()).collect();
    assert_eq!(workers, ["a", "b", "c"].into());

    assert_eq!(checkout.pull(&home).len(), TASKS + 1);
    let shell = |script: &str| {
        let mut shell = home.command("sh");
        shell.args(["-ec", script]);
        checkout.outcome(&home, shell).to_string()
    };
    assert_eq!(
        shell("ls done | wc -l; cat lists/* | wc -l; cat claims/* | wc -l; cat areas/* | wc -l"),
        "101\n20\n20\n40\nexit 0"
    );
    assert_eq!(checkout.git(&home, &["log", "--format=%s", "--", "stray-*"]), "");
    for tip in details("task_landing").map(|detail| &detail[..8]).collect::<BTreeSet<_>>() {
        assert_eq!(shell(&format!("git checkout -q {tip}; {CHECK}")), "exit 0", "{tip}");
    }
    let hubs = home.home().join("controller/hub");
    assert_eq!(
        shell(&format!("git --git-dir {}/*.git fsck --strict --no-dangling 2>/dev/null", hubs.display())),
        "exit 0"
    );
}
