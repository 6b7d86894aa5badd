//! Who did something.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::id::{AttemptId, TaskId};
use crate::name::Name;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// The rules themselves.
    #[default]
    Fleet,
    /// A person, by the name of the machine or the surface that they command from.
    Operator(Name),
    /// An outside agent.
    Guest(Name),
    Worker(Name),
    /// A session.
    Agent {
        task: TaskId,
        attempt: AttemptId,
    },
}

impl Actor {
    pub fn is_person(&self) -> bool {
        matches!(self, Self::Operator(_))
    }

    /// As an agent is told it.
    pub(crate) fn in_words(&self) -> String {
        match self {
            Self::Operator(_) => "a person".into(),
            Self::Guest(name) => format!("the outside agent {name}"),
            Self::Agent { task, .. } => format!("the agent of {task}"),
            Self::Fleet | Self::Worker(_) => "Fleet".into(),
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fleet => write!(f, "fleet"),
            Self::Operator(name) => write!(f, "operator:{name}"),
            Self::Guest(name) => write!(f, "guest:{name}"),
            Self::Worker(name) => write!(f, "worker:{name}"),
            Self::Agent { task, .. } => write!(f, "agent:{task}"),
        }
    }
}
