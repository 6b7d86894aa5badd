//! Claude Code, spoken to in stream-json in both directions.

pub mod invocation;

use fleet_core::steering::Context;
use serde_json::{Value, json};

use crate::event::texts;
use crate::trouble::{Kind, Trouble};
use crate::{Adapter, Event, Wire};

/// Left to itself it tries for three minutes. A few tries get it past a blip, and through a refresh of its login.
const RETRIES: u64 = 3;

#[derive(Default)]
pub(crate) struct Claude {
    /// What the conversation had cost before this session, in dollars. Unknown until a resumed one has said.
    earlier_cost: Option<f64>,
    is_asking: bool,
    window: Option<u64>,
    used: u64,
    /// The last response whose input has been counted. Each of its blocks comes as a message of its own.
    counted: Value,
    reset: Option<i64>,
}

impl Claude {
    pub(crate) fn open(is_resumed: bool, wire: &mut Wire) -> Self {
        let mut claude = Self { earlier_cost: (!is_resumed).then_some(0.0), ..Self::default() };
        is_resumed.then(|| claude.ask_for_usage(wire));
        claude
    }

    fn ask_for_usage(&mut self, wire: &mut Wire) {
        if !std::mem::replace(&mut self.is_asking, true) {
            let request = json!({ "subtype": "get_usage", "skip_behaviors": true });
            wire.send(&json!({ "type": "control_request", "request_id": "usage", "request": request }));
        }
    }

    fn count_input(&mut self, message: &Value, is_main: bool, wire: &mut Wire) {
        let kinds = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let input: u64 = kinds.iter().filter_map(|kind| message["usage"][kind].as_u64()).sum();
        if input == 0 || std::mem::replace(&mut self.counted, message["id"].clone()) == message["id"] {
            return;
        }
        wire.tell(Event::Tokens(input));
        if is_main {
            self.used = input;
            wire.tell(Event::Context(Context { used: input, window: self.window }));
        }
    }

    fn note_totals(&mut self, cost: &Value, models: &Value, wire: &mut Wire) {
        let earlier = *self.earlier_cost.get_or_insert(cost.as_f64().unwrap_or_default());
        wire.events.extend(cost.as_f64().map(|total| Event::cost(total, earlier)));

        let windows =
            models.as_object().into_iter().flatten().filter_map(|(_, it)| it["contextWindow"].as_u64());
        self.window = windows.max().or(self.window);
        wire.events.extend(
            (self.used > 0).then_some(Event::Context(Context { used: self.used, window: self.window })),
        );
    }

    fn retrying(&self, line: &Value) -> Event {
        let status = line["error_status"].as_u64();
        let answer = status.map_or("didn't answer".into(), |status| format!("answered {status}"));
        let trouble = Trouble::read(&format!("the model's API {answer}"), status).lasting_until(self.reset);
        if trouble.kind != Kind::Other && line["attempt"].as_u64() >= Some(RETRIES) {
            return Event::TurnEnded(Some(trouble));
        }
        Event::Retrying(format!("{}; retrying", trouble.message))
    }

    /// A failed turn can have the subtype "success", so only `is_error` is believed.
    fn trouble(&self, result: &Value) -> Option<Trouble> {
        let message = result["result"].as_str().or(result["subtype"].as_str()).unwrap_or_default();
        let trouble = match result["terminal_reason"].as_str() {
            Some("prompt_too_long") => Trouble::new(Kind::Overflow, message),
            _ => Trouble::read(message, result["api_error_status"].as_u64()),
        };
        (result["is_error"] == true).then(|| trouble.lasting_until(self.reset))
    }
}

impl Adapter for Claude {
    fn hear(&mut self, line: &str, wire: &mut Wire) {
        let line: Value = serde_json::from_str(line).unwrap_or_default();
        let blocks = line["message"]["content"].as_array().into_iter().flatten();
        match (line["type"].as_str().unwrap_or_default(), line["subtype"].as_str()) {
            ("system", Some("init")) => {
                wire.events.extend(line["session_id"].as_str().map(|id| Event::Opened(id.into())))
            }
            ("system", Some("api_retry")) => wire.tell(self.retrying(&line)),
            // It words its own errors as the model's, and then repeats them in the result.
            ("assistant", _) if line["message"]["model"] == "<synthetic>" => {}
            ("assistant", _) => {
                self.count_input(&line["message"], line["parent_tool_use_id"].is_null(), wire);
                wire.events.extend(blocks.filter_map(said));
            }
            ("user", _) => wire.events.extend(blocks.filter_map(tool_result)),
            ("stream_event", _) if let Some(output) = line["event"]["usage"]["output_tokens"].as_u64() => {
                wire.tell(Event::Tokens(output));
                self.ask_for_usage(wire);
            }
            ("control_response", _) => {
                // A release that doesn't know the question is not asked again.
                self.is_asking = line["response"]["subtype"] != "success";
                let session = &line["response"]["response"]["session"];
                self.note_totals(&session["total_cost_usd"], &session["model_usage"], wire);
            }
            ("rate_limit_event", _) => {
                let limit = &line["rate_limit_info"];
                self.reset = limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected");
            }
            ("result", _) => {
                self.note_totals(&line["total_cost_usd"], &line["modelUsage"], wire);
                wire.tell(Event::TurnEnded(self.trouble(&line)));
            }
            _ => {}
        }
    }

    fn say(&mut self, text: &str, wire: &mut Wire) -> bool {
        let message = json!({ "type": "user", "message": { "role": "user", "content": text } });
        self.earlier_cost.map(|_| wire.send(&message)).is_some()
    }
}

fn said(block: &Value) -> Option<Event> {
    match block["type"].as_str()? {
        "text" => Some(Event::Text(block["text"].as_str()?.into())),
        "tool_use" => Some(Event::call(block["name"].as_str()?, &block["input"])),
        _ => None,
    }
}

fn tool_result(block: &Value) -> Option<Event> {
    let content = (block["type"] == "tool_result").then_some(&block["content"])?;
    Some(Event::ToolResult(content.as_str().map_or_else(|| texts(content), String::from)))
}
