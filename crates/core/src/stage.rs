//! What a task's next session is for, and who runs it.
//!
//! A task is ready, running or blocked in the same way at every stage. So a reviewer or a planner waits for a slot, a quota or an
//! answer, and survives a lost machine, by the very rules that an implementer does.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::attempt::Purpose;
use crate::engine::Engine;
use crate::hash::Digest;
use crate::id::TaskId;
use crate::path::RepoPath;
use crate::role::Role;
use crate::spec::TaskSpec;
use crate::task::{Task, WorkResult};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Work,
    /// `result` has passed its checks.
    Review { result: Box<WorkResult>, aspect: Aspect },
    /// A request is to be answered or planned.
    Plan,
    /// All of a request's tasks are to be reviewed together, once they are done.
    Integration,
    /// A planned task has proved too large.
    Split,
    /// It has been split, and is done when its pieces are.
    Gather,
}

impl Stage {
    pub fn purpose(&self) -> Purpose {
        match self {
            Self::Work | Self::Gather => Purpose::Work,
            Self::Review { .. } | Self::Integration => Purpose::Review,
            Self::Plan | Self::Split => Purpose::Plan,
        }
    }

    /// Whether its sessions carry on one conversation. Any other starts fresh, and leaves that one alone.
    pub fn has_conversation(&self) -> bool {
        matches!(self, Self::Work | Self::Plan)
    }
}

/// The two reviews of a result, in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Aspect {
    /// Whether it does what was asked, no more and no less.
    Scope,
    Quality,
}

/// How a task came to be.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Plain,
    /// From `fleet ask`. It lands nothing itself.
    Request { is_approved_ahead: bool },
    /// `planner` is who would split it, unless it is a piece of a split already.
    Planned { request: TaskId, spec_file: RepoPath, planner: Option<Cast> },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reviewer {
    pub role: Option<Arc<Role>>,
    /// The engine and the model wherever the role names none, if they aren't the task's own.
    pub usual: Option<(Engine, Option<String>)>,
}

impl Reviewer {
    pub fn by(role: Arc<Role>) -> Self {
        Self { role: Some(role), usual: None }
    }
}

/// Who runs a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cast {
    pub role: Option<Arc<Role>>,
    pub engine: Engine,
    pub model: Option<String>,
}

impl Cast {
    /// Its own, and then those that it may move to.
    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        let fallback = self.role.iter().flat_map(|role| &role.fallback);
        [&self.engine].into_iter().chain(fallback.filter(|it| self.engine.is_agent() && **it != self.engine))
    }
}

impl TaskSpec {
    pub fn author(&self) -> Cast {
        Cast { role: self.role.clone(), engine: self.engine.clone(), model: self.model.clone() }
    }

    pub fn reviewer(&self) -> Option<Cast> {
        let Reviewer { role, usual } = self.review.clone()?;
        let (usual, usual_model) = usual.unwrap_or_else(|| self.usual_agent());
        let engine = role.as_ref().and_then(|role| role.engine.clone()).unwrap_or(usual.clone());
        let model =
            role.as_ref().and_then(|role| role.model.clone()).or(usual_model.filter(|_| engine == usual));
        Some(Cast { role, engine, model })
    }

    /// The same reviewer, for a task that is planned on its behalf.
    pub(crate) fn review_to_pass_on(&self) -> Option<Reviewer> {
        let review = self.review.clone()?;
        Some(Reviewer { usual: Some(review.usual.unwrap_or_else(|| self.usual_agent())), ..review })
    }

    fn usual_agent(&self) -> (Engine, Option<String>) {
        if self.engine.is_agent() { (self.engine.clone(), self.model.clone()) } else { Default::default() }
    }

    pub fn planner(&self) -> Option<&Cast> {
        if let Kind::Planned { planner, .. } = &self.kind { planner.as_ref() } else { None }
    }

    /// The request that it was planned for.
    pub fn request(&self) -> Option<TaskId> {
        if let Kind::Planned { request, .. } = self.kind { Some(request) } else { None }
    }

    pub fn is_request(&self) -> bool {
        matches!(self.kind, Kind::Request { .. })
    }

    /// Every role that one of its sessions may take.
    pub fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        let others = [self.review.as_ref().map(|it| &it.role), self.planner().map(|it| &it.role)];
        self.role.iter().chain(others.into_iter().flatten().flatten())
    }
}

impl Task {
    /// Who runs its next session.
    pub fn cast(&self) -> Cast {
        let other = match self.stage {
            Stage::Work | Stage::Plan | Stage::Gather => None,
            Stage::Review { .. } | Stage::Integration => self.spec.reviewer(),
            Stage::Split => self.spec.planner().cloned(),
        };
        other.unwrap_or_else(|| self.spec.author())
    }

    /// A result that changes nothing has no quality to judge.
    pub(crate) fn next_review(&self, result: &WorkResult) -> Option<Aspect> {
        self.spec.review.as_ref().and(match result.reviewed {
            None => Some(Aspect::Scope),
            Some(Aspect::Scope) if result.merged().is_some() => Some(Aspect::Quality),
            Some(_) => None,
        })
    }
}

/// What last held a task back, that a person may overrule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objection {
    /// The fingerprints of what looked like secrets.
    Leaks(Vec<Digest>),
    Findings,
}
