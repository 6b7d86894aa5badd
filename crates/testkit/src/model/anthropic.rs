//! The Anthropic Messages API, streamed or not, as far as Claude Code uses it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::script::{Script, Step};

const INPUT_TOKENS: u32 = 1000;
const OUTPUT_TOKENS: u32 = 50;

pub(super) fn routes() -> Router<Arc<Script>> {
    Router::new()
        .route("/v1/messages", post(create_message))
        .route("/v1/messages/count_tokens", post(async || Json(json!({ "input_tokens": INPUT_TOKENS }))))
}

async fn create_message(
    State(script): State<Arc<Script>>,
    Json(request): Json<Value>,
) -> Result<Response, Failure> {
    let tools = offered_tools(&request);
    let step = if tools.is_empty() { Step::text("Side answer") } else { script.advance(&request) };
    let block = Block::for_step(step, &tools)?;

    Ok(if request["stream"] == true {
        event_stream(&events(&request["model"], &block))
    } else {
        Json(message(&request["model"], Some(&block))).into_response()
    })
}

fn offered_tools(request: &Value) -> Vec<&str> {
    request["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str()).collect()
}

/// The one piece of content in an answer.
enum Block {
    Text(String),
    ToolUse { name: String, input: Value },
}

impl Block {
    fn for_step(step: Step, tools: &[&str]) -> Result<Self, Failure> {
        match step {
            Step::Shell(command) => Self::call(tools, "Bash", json!({ "command": command })),
            Step::Tool { suffix, input } => Self::call(tools, &suffix, input),
            Step::Text(words) => Ok(Self::Text(words)),
            Step::Error(status) => Err(Failure { status, message: format!("scripted error {status}") }),
        }
    }

    /// Calls the closest match, so that an exact name wins over one that merely ends the same.
    fn call(tools: &[&str], suffix: &str, input: Value) -> Result<Self, Failure> {
        match tools.iter().filter(|name| name.ends_with(suffix)).min_by_key(|name| name.len()) {
            Some(name) => Ok(Self::ToolUse { name: name.to_string(), input }),
            None => Err(Failure {
                status: 400,
                message: format!("the script calls {suffix}, but the tools are {}", tools.join(", ")),
            }),
        }
    }

    fn whole(&self) -> Value {
        match self {
            Self::Text(text) => json!({ "type": "text", "text": text }),
            Self::ToolUse { name, input } => {
                json!({ "type": "tool_use", "id": new_id("toolu"), "name": name, "input": input })
            }
        }
    }

    /// The block as it is streamed: first empty, then one delta that fills it.
    fn opening_and_delta(&self) -> (Value, Value) {
        match self {
            Self::Text(text) => {
                (Self::Text(String::new()).whole(), json!({ "type": "text_delta", "text": text }))
            }
            Self::ToolUse { name, input } => (
                Self::ToolUse { name: name.clone(), input: json!({}) }.whole(),
                json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            ),
        }
    }

    fn stop_reason(&self) -> &'static str {
        match self {
            Self::Text(_) => "end_turn",
            Self::ToolUse { .. } => "tool_use",
        }
    }
}

/// A complete message, or without a block, the empty one that opens a stream.
fn message(model: &Value, block: Option<&Block>) -> Value {
    json!({
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": Vec::from_iter(block.map(Block::whole)),
        "stop_reason": block.map(Block::stop_reason),
        "usage": { "input_tokens": INPUT_TOKENS, "output_tokens": block.map_or(1, |_| OUTPUT_TOKENS) },
    })
}

fn events(model: &Value, block: &Block) -> [Value; 6] {
    let (opening, delta) = block.opening_and_delta();
    [
        json!({ "type": "message_start", "message": message(model, None) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": opening }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({
            "type": "message_delta",
            "delta": { "stop_reason": block.stop_reason() },
            "usage": { "output_tokens": OUTPUT_TOKENS },
        }),
        json!({ "type": "message_stop" }),
    ]
}

fn event_stream(events: &[Value]) -> Response {
    let frame = |event: &Value| {
        let name = event["type"].as_str().unwrap_or_default();
        format!("event: {name}\ndata: {event}\n\n")
    };
    let body: String = events.iter().map(frame).collect();
    ([(header::CONTENT_TYPE, "text/event-stream")], body).into_response()
}

/// Claude Code merges messages that share an id, so none is used twice.
fn new_id(prefix: &str) -> String {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{}", ISSUED.fetch_add(1, Ordering::Relaxed))
}

struct Failure {
    status: u16,
    message: String,
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let kind = match self.status {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let status = StatusCode::from_u16(self.status).expect("a scripted status has three digits");
        let body = json!({ "type": "error", "error": { "type": kind, "message": self.message } });
        (status, Json(body)).into_response()
    }
}
