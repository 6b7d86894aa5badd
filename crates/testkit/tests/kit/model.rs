//! The scripted model keeps to its script, and the real Claude Code accepts its answers.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use fleet_testkit::{Agent, Model, Need, Network, Step, Tool, require};
use serde_json::{Value, json};
use tempfile::TempDir;

#[test]
fn claude_code_runs_a_scripted_command() {
    require!(Tool::Agent(Agent::Claude), Need::Namespaces);
    let folder = TempDir::new().unwrap();
    let script = vec![Step::shell("echo sum=$((40 + 2)) | tee answer"), Step::text("All done.")];

    let (result, requests) = run_claude(folder.path(), script);

    assert_eq!(result["result"], "All done.");
    assert_eq!(fs::read_to_string(folder.path().join("answer")).unwrap(), "sum=42\n");
    assert_eq!(requests.len(), 2);
    assert!(requests[1]["messages"].to_string().contains("sum=42"));
}

#[test]
fn claude_code_sees_a_scripted_error() {
    require!(Tool::Agent(Agent::Claude), Need::Namespaces);
    let folder = TempDir::new().unwrap();

    let (result, _) = run_claude(folder.path(), vec![Step::Error(429)]);

    assert_eq!(result["is_error"], true);
    assert_eq!(result["api_error_status"], 429);
}

#[test]
fn side_requests_use_no_step_and_the_last_step_repeats() {
    let model = serve(vec![Step::text("first"), Step::text("last")]);
    let words = |tools| ask(&model, tools)["content"][0]["text"].clone();

    assert_eq!(words(&[]), "Side answer");
    assert_eq!([words(&["Bash"]), words(&["Bash"]), words(&["Bash"])], ["first", "last", "last"]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_tool_is_found_by_the_end_of_its_name() {
    let model = serve(vec![Step::tool("done", json!({ "summary": "ok" }))]);

    let answer = ask(&model, &["Bash", "mcp__fleet__done"]);

    assert_eq!(answer["stop_reason"], "tool_use");
    assert_eq!(answer["content"][0]["name"], "mcp__fleet__done");
    assert_eq!(answer["content"][0]["input"], json!({ "summary": "ok" }));
}

#[test]
fn calling_a_tool_that_was_not_offered_is_an_error() {
    let model = serve(vec![Step::shell("true")]);

    let answer = ask(&model, &["Read", "Edit"]);

    assert_eq!(answer["error"]["message"], "the script calls Bash, but the tools are Read, Edit");
}

#[test]
fn a_dropped_model_hangs_up() {
    let model = serve(vec![Step::text("hello")]);
    let mut idle = dial(&model);
    ask(&model, &[]); // Connections are accepted in order, so the idle one now is too.

    drop(model);

    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
}

/// Runs Claude Code on one host against a model on another. Returns its result and the model's requests.
fn run_claude(folder: &Path, script: Vec<Step>) -> (Value, Vec<Value>) {
    let network = Network::new(2);
    let (server, worker) = (network.host(0), network.host(1));
    let model = Model::serve(server.run(|| TcpListener::bind((server.address(), 0))).unwrap(), script);
    let home = TempDir::new().unwrap();

    let output = worker
        .enter(&mut Command::new(Tool::Agent(Agent::Claude).path()))
        .args(["-p", "Do the task.", "--output-format", "json"])
        .args(["--permission-mode", "dontAsk", "--allowedTools", "Bash"])
        .current_dir(folder)
        .env_clear()
        .envs([("PATH", "/usr/bin:/bin"), ("CLAUDE_CODE_MAX_RETRIES", "0")])
        .envs([("HOME", home.path()), ("TMPDIR", home.path())])
        .envs(model.claude_env())
        .output()
        .unwrap();

    let result = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no result: {output:?}"));
    (result, model.requests())
}

fn serve(script: Vec<Step>) -> Model {
    Model::serve(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), script)
}

fn dial(model: &Model) -> TcpStream {
    TcpStream::connect(model.url().trim_start_matches("http://")).unwrap()
}

/// Sends one request that offers `tools`, without streaming, and returns the body of the answer.
fn ask(model: &Model, tools: &[&str]) -> Value {
    let tools: Vec<_> = tools.iter().map(|name| json!({ "name": name })).collect();
    let body = json!({ "model": "any", "messages": [], "tools": tools }).to_string();
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());

    let mut connection = dial(model);
    write!(connection, "POST /v1/messages HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();

    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}
