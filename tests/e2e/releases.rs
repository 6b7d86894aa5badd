//! What each release has stored still opens whole. `releases/make.sh` writes a release's archive, which is never written again.

use std::path::Path;

use fleet_testkit::{Machine, Need, Network, Tool, require};

use crate::support::{FLEET, Operator, column, entries, states};

const ARCHIVES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/releases");

fn opens_whole(archive: &Path) {
    let mut home = Machine::new(FLEET, Some(Network::new(1).host(0)));
    assert!(
        home.command("tar")
            .args(["--extract", "--touch", "--file"])
            .arg(archive)
            .status()
            .is_ok_and(|it| it.success())
    );
    home.restart();

    let stranded = home.settled("stranded");
    assert_eq!(column(&stranded["attempts"], "purpose"), ["work", "check"]);
    let stored =
        ["landed done", "failed failed", "gated review", "asking blocked", "child todo", "stranded done"];
    assert_eq!(states(&home), stored);
    let shows = [
        (&["logs", "landed"][..], "Working"),
        (&["artifact", "get", "landed", "one", "-o", "-"], "one"),
        (&["role", "show", "terse"], "Be brief."),
        (&["wiki", "read", "Habits"], "Ship on Fridays."),
        (&["memory", "recall", "tests"], "The app has no tests"),
        (&["schedule", "list"], "yearly"),
    ];
    shows.into_iter().for_each(|(command, words)| assert!(home.run(command).contains(words), "{command:?}"));

    home.run(&["approve", "gated"]);
    home.run(&["unblock", "asking", "That one"]);
    home.run(&["wait", "gated", "child"]);
    let last = home.work("true", &["--check", "test -e one -a -e two -a -e gated && grep -x 12 copy"]);
    assert_eq!(last["state"], "done");
}

#[test]
fn the_store_hub_and_node_folder_of_every_release_open_and_work_goes_on() {
    require!(Tool::NatsServer, Need::Namespaces);
    let archives: Vec<_> =
        entries(Path::new(ARCHIVES)).into_iter().filter(|name| name.ends_with(".tar.gz")).collect();
    assert!(!archives.is_empty());
    archives.iter().for_each(|name| opens_whole(&Path::new(ARCHIVES).join(name)));
}
