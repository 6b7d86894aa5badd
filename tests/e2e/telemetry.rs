//! Traces and logs. The trace of the main job is in `main_job`.

use std::net::TcpListener;

use fleet_testkit::{Collector, Machine, Tool, eventually, require};
use serde_json::Value;

use crate::support::{Operator, machine, text};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const CALLER: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn founded_with(variables: &[(&str, &str)]) -> Machine {
    let mut home = machine();
    variables.iter().for_each(|(name, value)| home.set_variable(name, value));
    home.found(&["--slots", "1"]);
    home
}

fn place_of_a_session(home: &Machine) -> String {
    let id = home.script("echo \"[$TRACEPARENT]\"", &[]);
    home.logged(&id, "]").split(['[', ']']).nth(1).expect("no output").into()
}

#[test]
fn session_is_given_its_place_in_the_callers_trace_and_no_span_has_its_words() {
    require!(Tool::NatsServer);
    let collector = Collector::serve(TcpListener::bind("127.0.0.1:0").unwrap());
    let home = founded_with(&[
        (ENDPOINT, &collector.endpoint()),
        ("TRACEPARENT", CALLER),
        ("OTEL_BSP_SCHEDULE_DELAY", "50"),
    ]);

    let place = place_of_a_session(&home);

    let find = |name| eventually(name, || collector.spans().into_iter().find(|span| span.name == name));
    assert_eq!(hex::encode(find("fleet run").parent_span_id), CALLER[36..52]);
    assert_eq!(place, format!("{}{}-01", &CALLER[..36], hex::encode(find("session").span_id)));
    assert!(find("task").end_time_unix_nano > 0 && !format!("{:?}", collector.spans()).contains("echo"));
}

#[test]
fn collector_that_never_answers_holds_up_nothing() {
    require!(Tool::NatsServer);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let hour = "3600000";
    let mut home = founded_with(&[
        (ENDPOINT, &endpoint),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", hour),
        ("OTEL_BSP_SCHEDULE_DELAY", "1"),
    ]);

    assert_eq!(home.settled(&home.script("true", &[]))["state"], "done");

    assert!(silent.accept().is_ok() && home.terminate().success());
}

#[test]
fn nothing_is_traced_unless_that_is_asked_for_and_can_be_done() {
    require!(Tool::NatsServer);
    let endpoint = (ENDPOINT, "http://127.0.0.1:1");
    let cases: [&[_]; _] =
        [&[], &[endpoint, ("OTEL_SDK_DISABLED", "true")], &[endpoint, ("OTEL_TRACES_EXPORTER", "none")]];
    for variables in cases {
        assert_eq!(place_of_a_session(&founded_with(variables)), "");
    }

    let home = founded_with(&[endpoint, ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]);
    assert!(place_of_a_session(&home).is_empty() && home.log().contains("must be http/protobuf"));
}

#[test]
fn log_file_has_a_line_of_json_for_each_start_and_end_and_says_why_a_service_stopped() {
    require!(Tool::NatsServer);
    let mut home = founded_with(&[]);
    let id = home.settled(&home.script("echo chatter", &[]))["id"].clone();
    home.terminate();
    home.configure("slotz = 1");
    home.outcome(&["service", "run"]);

    let log = fs_err::read_to_string(home.home().join("fleet.log")).unwrap();
    let is_of_a_slow_start =
        |line: &str| line.contains("keeps trying") || line.contains("connected to the controller");
    let lines = log.lines().filter(|line| !is_of_a_slow_start(line));
    let lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let messages: Vec<_> = lines.iter().map(|line| text(&line["message"])).collect();
    assert_eq!(messages, ["work is under way", "work has ended", "Fleet has stopped"]);
    assert!(
        lines[1]["task"] == id && lines[1]["ending"] == "done" && text(&lines[2]["error"]).contains("slotz")
    );
}
