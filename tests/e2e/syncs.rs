//! The order of syncs, which decides what a power cut loses and which no kill can show.
//!
//! A fleet runs under `strace`, which makes every sync slow, so that whatever doesn't wait for one overtakes it.

use std::path::Path;

use fleet_testkit::{Machine, Need, Tool, eventually, require};

use crate::support::{Checkout, FLEET, Gate, Operator, machine, text};

const CALLS: &str = "write,pwrite64,fsync,fdatasync,rename,renameat,renameat2,link,linkat,unlink,unlinkat";
const WAL: &str = "fleet.db-wal>";

/// Returns what reads the trace so far.
fn found_traced(home: &mut Machine) -> impl Fn() -> Trace + use<> {
    let log = home.folder().join("trace");
    let mut traced = home.command("strace");
    traced.args([
        "--daemonize",
        "--follow-forks",
        "--successful-only",
        "--decode-fds=path",
        "--string-limit=4096",
    ]);
    traced
        .args([&format!("--trace={CALLS}"), "--inject=fsync,fdatasync:delay_enter=60ms", "--output"])
        .arg(&log);
    traced.args([FLEET, "up", "--listen", "127.0.0.1:0"]);
    home.start(traced);
    move || Trace(fs_err::read_to_string(&log).unwrap().lines().map(String::from).collect())
}

#[test]
fn ending_that_no_controller_takes_is_synced() {
    require!(Tool::NatsServer, Need::Installed("strace"));
    let mut home = machine();
    let (read, gate) = (found_traced(&mut home), Gate::new(&home, "gate"));
    home.logged(&home.script(&format!("echo running; {}", gate.pass()), &[]), "running");

    home.kill();
    gate.open();

    let ended = eventually("the ending", || read().find(0, &["write", "/journal>", "ended"]));
    eventually("its sync", || read().find(ended, &["sync(", "/journal>"]));
}

#[test]
fn nothing_is_said_or_done_before_what_it_rests_on_is_synced() {
    require!(Tool::NatsServer, Need::Installed("strace"));
    let mut home = machine();
    let (read, gate) = (found_traced(&mut home), Gate::new(&home, "gate"));
    let checkout = Checkout::added(&home, &[], &[]);
    let start = read().0.len();

    let script = format!("echo running; {}; mkdir new; echo new | tee new/file >kept", gate.pass());
    let id = home.script(&script, &["--repo", "app", "--artifact", "kept"]);
    let acknowledged = read().0.len() - start;
    home.logged(&id, "running");
    // So that the landing is a true merge, which makes objects of its own.
    checkout.commit(&home, "Meanwhile", &[("other", "")]);
    checkout.git(&home, &["push", "fleet", "main"]);
    let pushed = read().0.len() - start;
    gate.open();
    let attempt = text(&home.settled(&id)["attempts"][0]["id"]).to_owned();
    let trace = eventually("the session to be deleted", || {
        Some(Trace(read().0.split_off(start))).filter(|trace| trace.find(0, &["unlink", "journal"]).is_some())
    });

    let (journal, work) = (format!("{attempt}/journal>"), format!("refs/fleet/attempts/{attempt}\""));
    let (result, intent, done) = (r#"\"ended\":{"#, r#"\"intent\":{"#, r#"\"done\":{"#);
    let moved = trace.at(pushed, &["rename", "refs/heads/main\""]);
    let order = [
        (trace.synced(0, WAL, &id), acknowledged, "the task, before it is acknowledged"),
        (
            trace.synced(0, WAL, &attempt),
            trace.at(0, &[&journal]),
            "the attempt, before its node hears of it",
        ),
        (
            trace.synced(0, &journal, "prepared"),
            trace.at(0, &["write(", "running\\n"]),
            "the journal, before the script",
        ),
        (
            trace.synced(pushed, "bundle>", ""),
            trace.at(0, &[&journal, "collected"]),
            "the work, before its slot is free",
        ),
        (
            trace.synced(0, &journal, "collected"),
            trace.at(0, &["rename", &work]),
            "the result, before it is uploaded",
        ),
        (trace.synced(pushed, WAL, intent), moved, "the intent, before trunk moves"),
        (
            trace.synced(pushed, WAL, result),
            trace.at(0, &["unlink", "journal"]),
            "the result, before its node forgets it",
        ),
    ];
    for (synced, next, what) in order {
        assert!(synced < next, "not synced: {what}");
    }
    for record in [result, intent, done] {
        let written = trace.at(pushed, &[WAL, record]);
        assert_eq!(trace.unsynced_files(written), [""; 0], "not synced before the store has {record}");
    }
}

/// The calls, in the order in which they returned.
struct Trace(Vec<String>);

impl Trace {
    fn find(&self, from: usize, words: &[&str]) -> Option<usize> {
        (from..self.0.len()).find(|place| words.iter().all(|word| self.0[*place].contains(word)))
    }

    #[track_caller]
    fn at(&self, from: usize, words: &[&str]) -> usize {
        self.find(from, words).unwrap_or_else(|| panic!("no call has {words:?}"))
    }

    /// When the first write of those words to that file was synced.
    #[track_caller]
    fn synced(&self, from: usize, file: &str, words: &str) -> usize {
        self.find(self.at(from, &["write", file, words]), &["sync(", file]).unwrap_or(usize::MAX)
    }

    /// The files that the controller has put in place by then, and of which a power cut could take the contents or the name.
    fn unsynced_files(&self, until: usize) -> Vec<&str> {
        let placed = self.0[..until].iter().enumerate().filter_map(|(place, call)| {
            let is_placing = call.contains(" rename") || call.contains(" link");
            let [from, to] = call.split('"').skip(1).step_by(2).collect::<Vec<_>>()[..] else { return None };
            (is_placing && to.contains("/controller/")).then_some((place, from, to))
        });
        let is_synced = |path: &Path, calls: &[String]| {
            calls.iter().any(|call| call.contains("sync(") && call.contains(&format!("<{}>", path.display())))
        };
        let is_safe = |&(place, from, to): &(usize, &str, &str)| {
            let last_write =
                self.0[..place].iter().rposition(|call| call.contains("write") && call.contains(from));
            let folder = Path::new(to).parent().expect("a file has a folder");
            is_synced(Path::new(from), &self.0[last_write.unwrap_or(0)..place])
                && is_synced(folder, &self.0[place..until])
        };
        placed.filter(|file| !is_safe(file)).map(|(.., to)| to).collect()
    }
}
