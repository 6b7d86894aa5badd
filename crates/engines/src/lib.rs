//! Adapters for the programs that do the work. Each turns one program's protocol into [`Event`]s, with no I/O.

pub mod claude;

use std::fmt;

use fleet_core::text::clip;

/// How much of a tool's input or output a transcript shows.
const EXCERPT_BYTES: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// What the agent said.
    Text(String),
    ToolCall {
        name: String,
        input: String,
    },
    ToolResult(String),
    /// What the engine said for itself.
    Notice(String),
    /// The agent has stopped, and waits for another message. That says nothing of whether its goal is met.
    TurnEnded {
        error: Option<String>,
    },
}

/// The event's lines in a transcript.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => writeln!(f, "{}", text.trim_end()),
            Self::ToolCall { name, input } => writeln!(f, "> {name} {}", clip(input, EXCERPT_BYTES)),
            Self::ToolResult(output) => {
                clip(output, EXCERPT_BYTES).lines().try_for_each(|line| writeln!(f, "  {line}"))
            }
            Self::Notice(text) | Self::TurnEnded { error: Some(text) } => writeln!(f, "! {text}"),
            Self::TurnEnded { error: None } => Ok(()),
        }
    }
}
