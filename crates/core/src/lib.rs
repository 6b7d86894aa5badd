//! Fleet's ids, states and rules. Nothing here does I/O, reads a clock or draws entropy.
//!
//! [`Fleet`] is the controller's half of the rules and [`node::NodeState`] is a node's half. They speak
//! the messages in [`protocol`], and each turns an input into a list of things for its shell to do.

pub mod actor;
pub mod apk;
pub mod attempt;
pub mod autonomy;
pub mod brief;
pub mod decision;
pub mod delivery;
pub mod device;
pub mod engine;
pub mod errand;
pub mod event;
mod fleet;
pub mod forge;
pub mod guest;
pub mod hash;
pub mod id;
pub mod input;
pub mod leak;
pub mod lens;
pub mod limits;
pub mod mask;
pub mod member;
pub mod memory;
pub mod merge;
pub mod name;
pub mod node;
pub mod notice;
pub mod past;
pub mod path;
pub mod pattern;
pub mod plan;
pub mod proposal;
pub mod protocol;
pub mod pull;
pub mod rejection;
pub mod repo;
pub mod report;
pub mod retention;
pub mod role;
pub mod rules;
pub mod schedule;
pub mod scrub;
pub mod search;
pub mod secret;
pub mod skill;
pub mod spec;
pub mod stack;
pub mod stage;
pub mod steering;
pub mod task;
pub mod text;
pub mod thread;
pub mod trace;
pub mod turf;
pub mod usage;
pub mod wiki;
pub mod written;

pub use fleet::{Chore, ChoreRecord, Concern, Controls, Fleet, Node, Settings, Snapshot, Subject};

/// A value that doesn't have the form its type requires.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct Malformed {
    text: String,
    expected: &'static str,
}

impl Malformed {
    pub fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text::clip(text, 80).into_owned(), expected }
    }
}
