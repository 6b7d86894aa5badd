//! A step of the script, as an answer to one engine's request. Each API only has to put that in its own words.

use std::sync::atomic::{AtomicU64, Ordering};

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::script::Step;

pub(super) const INPUT_TOKENS: u64 = 1000;
pub(super) const OUTPUT_TOKENS: u64 = 50;

/// What engines call their shell tools.
const SHELLS: &[&str] = &["Bash", "bash", "exec_command", "run_shell_command", "shell", "terminal"];

pub(super) struct Answer {
    pub(super) block: Block,
    pub(super) input_tokens: u64,
}

pub(super) enum Block {
    Text(String),
    Call { name: String, input: Value },
}

pub(super) enum Failure {
    Status(u16, String),
    Overflow,
}

impl Answer {
    pub(super) fn for_step(step: Step, tools: &[&str]) -> Result<Self, Failure> {
        let block = match step {
            Step::Shell(command) => {
                let name = SHELLS.iter().find(|shell| tools.contains(shell)).unwrap_or(&SHELLS[0]);
                let input = match *name {
                    "exec_command" => json!({ "cmd": command, "yield_time_ms": 30_000 }),
                    "bash" => json!({ "command": command, "description": "A step" }),
                    _ => json!({ "command": command }),
                };
                Block::call(tools, name, input)?
            }
            Step::Tool { suffix, input } => Block::call(tools, &suffix, input)?,
            Step::Text(words) => Block::Text(words),
            Step::Costing(input_tokens, step) => {
                return Ok(Self { input_tokens, ..Self::for_step(*step, tools)? });
            }
            Step::Error(429) => return Err(Failure::Status(429, "Rate limit reached".into())),
            Step::Error(401) => return Err(Failure::Status(401, "Incorrect API key provided".into())),
            Step::Error(status) => return Err(Failure::Status(status, format!("scripted error {status}"))),
            Step::Overflow => return Err(Failure::Overflow),
        };
        Ok(Self { block, input_tokens: INPUT_TOKENS })
    }
}

impl Block {
    /// Calls the closest match, so that an exact name wins over one that merely ends the same.
    fn call(tools: &[&str], suffix: &str, input: Value) -> Result<Self, Failure> {
        match tools.iter().filter(|name| name.ends_with(suffix)).min_by_key(|name| name.len()) {
            Some(name) => Ok(Self::Call { name: name.to_string(), input }),
            None => Err(Failure::Status(
                400,
                format!("the script calls {suffix}, but the tools are {}", tools.join(", ")),
            )),
        }
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// An event that has a type is named for it.
pub(super) fn event_stream(events: &[Value], end: &str) -> Response {
    let frame = |event: &Value| {
        let name = event["type"].as_str().map_or_default(|name| format!("event: {name}\n"));
        format!("{name}data: {event}\n\n")
    };
    ([(header::CONTENT_TYPE, "text/event-stream")], events.iter().map(frame).collect::<String>() + end)
        .into_response()
}

pub(super) fn refusal(status: u16, body: Value) -> Response {
    // Or OpenCode would go on trying for over a minute.
    let soon = [("retry-after-ms", "50")];
    (StatusCode::from_u16(status).expect("a scripted status has three digits"), soon, Json(body))
        .into_response()
}

/// Engines merge messages that share an id, so none is used twice.
pub(super) fn new_id(prefix: &str) -> String {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{}", ISSUED.fetch_add(1, Ordering::Relaxed))
}
