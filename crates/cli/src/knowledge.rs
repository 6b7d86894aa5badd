//! The memory and the wiki as tools, which sessions and guests share.

use fleet_core::guest::Right;
use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::Value;

use crate::answer::Answer;
use crate::caller::Caller;
use crate::commands::{MemoryCall, WikiCall};
use crate::failure::Failure;
use crate::mcp::tools_of;

pub(crate) fn tools() -> Vec<Tool> {
    [tools_of::<MemoryCall>(), tools_of::<WikiCall>()].concat()
}

/// Nothing if it is no tool of theirs.
pub(crate) fn right_for(tool: &str) -> Option<Right> {
    tool.split_once('_')?.0.parse().ok()
}

/// `call` has one key, the tool's name, over its input.
pub(crate) fn is_for(call: &Value) -> Option<Right> {
    right_for(call.as_object()?.keys().next()?)
}

pub(crate) async fn make(call: Value, caller: &Caller) -> Result<Answer, Failure> {
    match is_for(&call) {
        Some(Right::Memory) => MemoryCall::deserialize(call).map_err(Failure::new)?.make(caller).await,
        _ => WikiCall::deserialize(call).map_err(Failure::new)?.make(caller).await,
    }
}
