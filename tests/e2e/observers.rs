//! What outside programs can read: the stream of events, and the metrics.

use std::process::Stdio;
use std::time::Duration;

use fleet_testkit::{Machine, Need, Network, Tool, eventually, require};
use rustix::process::Signal;
use serde_json::Value;

use crate::support::observer::Observer;
use crate::support::outsider::Outsider;
use crate::support::{FLEET, Operator, Outcome, children, events, kill, machine, solo, text, write};

async fn assert_stream_is_the_record(home: &Machine, observer: &Observer) {
    let record = events(home);
    assert_eq!(observer.replay("fleet.events.>", record.len()).await, record);
}

#[tokio::test]
async fn stream_has_every_event_once_from_before_its_first_observer_and_through_crashes() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let mut done = vec![home.settled(&home.script("true", &[]))["id"].clone()];
    assert!(!home.home().join("controller/jetstream").exists());
    let observer = Observer::add(&home, "board");
    assert_stream_is_the_record(&home, &observer).await;

    let id = home.script("true", &[]);
    kill(children(home.pid(), "nats-server")[0], Signal::KILL);
    done.push(home.settled(&id)["id"].clone());
    let id = home.script("true", &[]);
    home.kill();
    home.restart();
    done.push(home.settled(&id)["id"].clone());

    assert_stream_is_the_record(&home, &observer).await;
    let replayed = observer.replay("fleet.events.task_done", 3).await;
    assert_eq!(replayed.iter().map(|event| event["task"].clone()).collect::<Vec<_>>(), done);
}

#[tokio::test]
async fn observer_can_change_nothing_and_is_shut_out_when_it_is_removed() {
    require!(Tool::NatsServer, Tool::NewerNatsServer);
    for program in [Tool::NatsServer, Tool::NewerNatsServer] {
        let mut home = machine();
        home.configure(&format!("nats_server = '{}'", program.path().display()));
        home.found(&["--slots", "0"]);
        let (observer, other) = (Observer::add(&home, "board"), Observer::add(&home, "other"));
        assert_stream_is_the_record(&home, &observer).await;
        let client = observer.connect().await.unwrap();
        let created = async || {
            let info = client.request("$JS.fleet.API.STREAM.INFO.FLEET_EVENTS", "".into()).await.unwrap();
            serde_json::from_slice::<Value>(&info.payload).unwrap()["created"].as_str().unwrap().to_owned()
        };
        let before = created().await;

        let calls = ["DELETE", "PURGE"].map(|verb| format!("API.STREAM.{verb}.FLEET_EVENTS"));
        let calls = calls.iter().flat_map(|call| [format!("$JS.{call}"), format!("$JS.fleet.{call}")]);
        for subject in calls.chain(["fleet.events.task_done".into()]) {
            client.publish(subject.clone(), "".into()).await.unwrap();
            client
                .publish_with_reply("$JS.fleet.API.STREAM.INFO.FLEET_EVENTS", subject, "".into())
                .await
                .unwrap();
        }

        assert_eq!(created().await, before);
        assert_stream_is_the_record(&home, &observer).await;
        home.run(&["observer", "remove", "board"]);
        assert!(observer.connect().await.is_err());
        assert_stream_is_the_record(&home, &other).await;
    }
}

fn curl(home: &Machine, url: &str, identity: Option<&std::path::Path>) -> Outcome {
    let mut curl = home.command("curl");
    let place = url.trim_start_matches("https://").trim_end_matches("/metrics");
    curl.args([
        "--silent",
        "--fail-with-body",
        "--http1.1",
        "--cacert",
        "fleet/controller/tls/authority.pem",
    ]);
    curl.args(["--connect-to", &format!("::{place}"), "https://controller.fleet/metrics"]);
    if let Some(folder) = identity {
        curl.arg("--cert").arg(folder.join("certificate.pem")).arg("--key").arg(folder.join("key.pem"));
    }
    Outcome::of(&mut curl, home)
}

#[test]
fn promtool_accepts_the_metrics_which_only_observers_and_operators_get() {
    require!(Tool::NatsServer, Tool::Prometheus, Need::Installed("curl"));
    let home = solo();
    home.settled(&home.script("true", &[]));
    let observer = Observer::add(&home, "prometheus");
    let url = text(&observer.connection["metrics"]);

    let page = curl(&home, url, Some(&observer.folder)).stdout;

    let lines = [
        r#"fleet_tasks{state="done"} 1"#,
        r#"fleet_worker_slots{worker="home"} 2"#,
        r#"fleet_events_total{kind="task_done"} 1"#,
        r#"fleet_attempt_duration_seconds_count{outcome="succeeded",purpose="work"} 1"#,
    ];
    assert!(lines.iter().all(|line| page.lines().any(|it| it == *line)), "{page}");
    write(&home.folder().join("page"), &page);
    let mut promtool = home.command(Tool::Prometheus.path().with_file_name("promtool"));
    let page = std::fs::File::open(home.folder().join("page")).unwrap();
    assert_eq!(Outcome::of(promtool.args(["check", "metrics"]).stdin(page), &home).to_string(), "exit 0");

    let others =
        [Some("operator"), Some("node"), None].map(|role| role.and_then(|it| Outsider::of(&home, it).folder));
    assert_eq!(others.map(|folder| curl(&home, url, folder.as_deref()).code), [0, 22, 22]);
}

#[test]
fn prometheus_scrapes_a_fleet_with_the_example_settings() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Prometheus, Need::Installed("curl"));
    let mut home = Machine::new(FLEET, Some(Network::new(1).host(0)));
    home.start(home.fleet(&["up", "--listen", "127.0.0.1:7420", "--slots", "3"]));
    home.run(&["observer", "add", "prometheus", "fleet-credentials"]);
    write(
        &home.folder().join("prometheus.yml"),
        include_str!("../../deploy/prometheus.yml").replace("15s", "1s"),
    );
    write(&home.folder().join("prometheus-alerts.yml"), include_str!("../../deploy/prometheus-alerts.yml"));

    let mut server = Machine::new(FLEET, home.host());
    let mut prometheus = home.command(Tool::Prometheus.path());
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:9090",
    ]);
    server.spawn(prometheus);

    let slots = eventually("a scrape", || {
        std::thread::sleep(Duration::from_millis(100));
        let mut curl = home.command("curl");
        let answer =
            curl.arg("http://127.0.0.1:9090/api/v1/query?query=fleet_worker_slots").stderr(Stdio::null());
        let answer: Value = serde_json::from_slice(&answer.output().ok()?.stdout).ok()?;
        answer["data"]["result"][0]["value"][1].as_str().map(String::from)
    });
    assert_eq!(slots, "3");
}
