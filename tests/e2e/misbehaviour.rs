//! A node that doesn't keep to the protocol harms nobody else.

use std::process::Stdio;

use async_nats::Event;
use fleet_proto::uploads_client::UploadsClient;
use fleet_proto::{NameRequest, WorkPart, work_part};
use fleet_testkit::{Disk, Machine, Need, Tool, eventually, require};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tonic::Code;

use crate::support::outsider::{Outsider, soon};
use crate::support::{Checkout, Gate, Operator, attempts, entries, machine, pair, peak_memory, text, write};

/// A fleet, and a second worker with a session, whose identity the test then uses.
fn fleet_with_rogue() -> (Machine, Machine, Machine, Checkout, Value) {
    let ((home, mini), mut rogue) = (pair(), machine());
    rogue.join(&home, &["--name", "rogue"]);
    let checkout = Checkout::added(&home, &[], &[]);
    let script = format!("echo started; {}", Gate::new(&rogue, "gate").pass());
    let id = home.script(&script, &["--repo", "app", "--on", "rogue"]);
    home.logged(&id, "started");
    let task = home.show(&id);
    (home, mini, rogue, checkout, task)
}

/// The controller has 128 MiB.
fn pair_with_small_disk() -> (Machine, Machine, Disk) {
    let (mut home, mut mini) = (machine(), machine());
    let disk = Disk::mount(&home.home(), 128);
    home.configure("");
    home.found(&["--slots", "0"]);
    mini.join(&home, &["--slots", "2"]);
    (home, mini, disk)
}

#[track_caller]
fn assert_unharmed(home: &Machine, checkout: &Checkout) {
    assert_eq!(
        attempts(&home.work("touch new", &["--on", "mini", "--name", "job"])),
        ["work mini succeeded"]
    );
    assert_eq!(checkout.pull(home), ["Start", "job"]);
    assert!(peak_memory(home.pid()).is_some_and(|bytes| bytes < 256 << 20));
    home.run(&["usage"]);
}

#[tokio::test]
async fn malformed_oversized_and_absurd_messages_change_nothing_for_others() {
    require!(Tool::NatsServer);
    let (home, _mini, mut rogue, checkout, task) = fleet_with_rogue();
    rogue.kill();
    let (node, attempt) = (Outsider::of(&rogue, "node"), text(&task["attempts"][0]["id"]));
    let (bus, _events) = node.bus().await.unwrap();

    let holding = |attempts| json!({ "attempts": attempts, "progress": {}, "deliveries": [], "devices": [] });
    let hello = |slots: u32, attempts| {
        let profile = json!({
            "version": "", "os": "\u{1b}[2J", "arch": "", "cores": 1, "slots": slots, "labels": {},
            "engines": [], "accounts": {}, "sandbox": "off", "ticket_key": "",
        });
        json!({ "hello": { "version": fleet_core::protocol::VERSION, "profile": profile, "holding": holding(attempts) } })
    };
    let crowd = Value::from_iter((0..20_000).map(|number| (format!("a-{number:012}"), "running")));
    let usage = json!({ "runs": 0, "tokens": u64::MAX, "priced": 0, "micro_usd": u64::MAX });
    let result = json!({
        "ending": { "done": {} }, "work": "f".repeat(40), "artifacts": [], "apks": [], "usage": usage, "turns": 0,
    });
    let reports = [
        hello(1, json!({ attempt: "running" })),
        json!({ "heartbeat": { "holding": holding(crowd) } }),
        json!({ "finished": { "attempt": attempt, "result": result } }),
        hello(u32::MAX, json!({})),
    ];
    let numbered = reports.into_iter().zip(1_u32..).map(|(report, seq)| {
        json!({ "incarnation": { "number": 9 + seq / 4, "nonce": 0 }, "seq": seq, "report": report })
            .to_string()
    });
    for message in
        [String::new(), "{".into(), "[".repeat(1_000_000), "null".into()].into_iter().chain(numbered)
    {
        bus.publish(format!("fleet.from.{}.v1", node.id()), message.into()).await.unwrap();
    }
    bus.flush().await.unwrap();

    eventually("its own task to be blocked", || {
        (home.show(text(&task["id"]))["state"] == "blocked").then_some(())
    });
    assert_unharmed(&home, &checkout);
    assert_eq!(home.json(&["worker", "show", "rogue"])["slots"], 1);
    assert!(!home.run(&["worker", "show", "rogue"]).contains('\u{1b}'));
}

#[tokio::test]
async fn a_node_that_floods_the_bus_is_put_off_it() {
    require!(Tool::NatsServer);
    let (home, _mini, rogue, checkout, _) = fleet_with_rogue();
    let node = Outsider::of(&rogue, "node");
    let (bus, mut events) = node.bus().await.unwrap();

    let flood = async {
        for size in [100, 100_000].into_iter().cycle().take(20_000) {
            bus.publish(format!("fleet.from.{}.v1", node.id()), vec![b'x'; size].into()).await.unwrap();
        }
        std::future::pending().await
    };
    let cut = async { while !matches!(events.recv().await, Some(Event::Disconnected)) {} };
    soon("the node to be put off", async {
        tokio::select! { () = flood => {}, () = cut => {} }
    })
    .await;

    assert!(home.log().contains("rogue floods the bus") && node.bus().await.is_err());
    assert_unharmed(&home, &checkout);
}

#[tokio::test]
async fn a_bundle_moves_no_foreign_ref_and_one_with_bad_objects_leaves_nothing() {
    require!(Tool::NatsServer);
    let (home, _mini, rogue, checkout, task) = fleet_with_rogue();
    let mut operator = fleet_proto::fleet_client::FleetClient::new(Outsider::of(&home, "operator").channel());
    let repo_id = operator.get_repo(NameRequest { name: "app".into() }).await.unwrap().into_inner().id;
    let objects = home.home().join(format!("controller/hub/{repo_id}.git/objects"));
    let files = || (entries(&objects).len(), entries(&objects.join("pack")).len());
    let (own, before) = (Checkout::new(&rogue, &[("own", "")]), files());

    let send = async |commit: &str, bundle: Vec<u8>| {
        let attempt = text(&task["attempts"][0]["id"]).into();
        let header =
            work_part::Header { attempt, repo_id: repo_id.clone(), commit: commit.into(), checkpoint: false };
        let parts = stream::iter([WorkPart { header: Some(header), data: bundle.into() }]).boxed();
        UploadsClient::new(Outsider::of(&rogue, "node").channel())
            .put_work(parts)
            .await
            .map_err(|it| it.code())
            .err()
    };
    let shell = |script: &str| {
        let mut shell = rogue.command("sh");
        shell.args(["-c", script]).current_dir(&own.path).stderr(Stdio::inherit()).output().unwrap().stdout
    };
    let (commit, whole) = (own.git(&rogue, &["rev-parse", "HEAD"]), shell("git bundle create - main"));
    let packed = |objects: &str| {
        shell(&format!("printf '# v2 git bundle\\n\\n'; {objects} | git pack-objects -q --stdout"))
    };
    let bad_bundles = [
        b"not a bundle".to_vec(),
        whole[..whole.len() - 30].to_vec(),
        packed("git rev-parse HEAD"),
        packed("printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:README) | git mktree"),
        packed("echo nonsense | git hash-object -w -t commit --literally --stdin"),
    ];

    for bundle in bad_bundles {
        assert_eq!((send(&commit, bundle).await, files()), (Some(Code::InvalidArgument), before));
    }
    assert_eq!(send(&commit, vec![0; 2 << 20]).await.map(|_| files()), Some(before));
    assert!(send(&own.git(&rogue, &["rev-parse", "HEAD:own"]), whole.clone()).await.is_some());
    assert_eq!(send(&commit, whole).await, None);
    assert_unharmed(&home, &checkout);
}

#[test]
fn an_upload_that_would_fill_the_controllers_disk_waits_and_stops_nothing_else() {
    require!(Need::Namespaces, Tool::NatsServer);
    let (home, mini, _disk) = pair_with_small_disk();
    write(&home.home().join("junk"), vec![0; 40 << 20]);

    let large = home.script("head -c 40M /dev/zero >large", &["--artifact", "large"]);

    eventually("the worker to say why", || {
        mini.log().contains("the controller's disk is full").then_some(())
    });
    assert_eq!(home.settled(&home.script("echo small", &[]))["state"], "done");
    fs_err::remove_file(home.home().join("junk")).unwrap();
    assert_eq!(attempts(&home.settled(&large)).len(), 1);
}

#[test]
fn a_nearly_full_controller_still_hands_out_code_and_a_long_log_does_not_stop_it() {
    require!(Need::Namespaces, Tool::NatsServer);
    let (home, _mini, _disk) = pair_with_small_disk();
    let mut noise = vec![0; 20 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    write(&home.folder().join("app/large"), noise);
    Checkout::added(&home, &[], &[]);
    let junk = home.home().join("junk");
    write(&junk, vec![0; 95 << 20]);

    let id = home.script("yes $(printf %9999s) | head -c 30M; echo; echo last", &["--repo", "app"]);
    eventually("its result to wait", || {
        text(&home.show(&id)["reason"]).starts_with("uploading").then_some(())
    });
    fs_err::remove_file(junk).unwrap();

    assert_eq!(attempts(&home.settled(&id)).len(), 1);
    assert!(home.run(&["logs", &id]).ends_with("last"));
}
