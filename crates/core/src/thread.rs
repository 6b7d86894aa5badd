//! What people and agents say about a task. The core writes a thread and never holds one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::actor::Actor;
use crate::id::TaskId;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub task: TaskId,
    pub time: Timestamp,
    pub by: Actor,
    pub kind: MessageKind,
    pub text: String,
}

impl Message {
    /// An agent's comment, which matters less than a question or anything that a person says.
    pub fn is_aside(&self) -> bool {
        self.kind == MessageKind::Comment && matches!(self.by, Actor::Agent { .. })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MessageKind {
    Comment,
    /// What a person said to its agent.
    Message,
    Question,
    /// Why a person blocked the task.
    Block,
    Answer,
    Approval,
    Rejection,
    /// Why a review failed.
    Finding,
    /// What a reviewer said that blocks nothing.
    Remark,
    /// A person overruled a finding.
    Allowance,
    Retry,
    Cancellation,
}

/// How much a thread holds.
#[derive(Debug, Clone, Copy, Default)]
pub struct ThreadSize {
    pub messages: u64,
    pub bytes: u64,
}
