//! What a task is asked to do, and the options that shape it.

use std::sync::Arc;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::attempt::Artifact;
use crate::delivery::Launch;
use crate::engine::Engine;
use crate::id::TaskId;
use crate::limits;
use crate::name::Name;
use crate::path::RepoPath;
use crate::pattern::Pattern;
use crate::repo::Repo;
use crate::role::Role;
use crate::schedule::Scheduled;
use crate::stage::{Kind, Reviewer};
use crate::task::Task;
use crate::text::Text;
use crate::usage::Budget;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskSpec {
    pub name: Option<Name>,
    /// The goal's first line.
    pub title: String,
    pub goal: Text,
    pub engine: Engine,
    pub model: Option<String>,
    pub placement: Placement,
    pub check: Option<String>,
    pub artifacts: Vec<Pattern>,
    pub install_on: Vec<Name>,
    pub launch: Launch,
    pub timeout: Option<SignedDuration>,
    pub retries: u32,
    pub fix_rounds: u32,
    /// As it was when the task named it, so that a plan runs as it was approved.
    pub role: Option<Arc<Role>>,
    /// What the plan that it belongs to is for.
    pub purpose: Option<Text>,
    /// The highest starts first.
    pub priority: i32,
    /// Its result waits for a person's approval.
    pub gate: bool,
    /// A lost attempt may have done its work, so a person decides whether another is made.
    pub at_most_once: bool,
    pub turf: Vec<RepoPath>,
    /// What to read first.
    pub read: Vec<RepoPath>,
    pub attachments: Vec<Artifact>,
    /// For all of its sessions together.
    pub budget: Budget,
    /// How many tools one session may call.
    pub max_turns: Option<u32>,
    pub secrets: Vec<Name>,
    /// The task whose conversation it carries on.
    pub continues: Option<TaskId>,
    /// For a request, the task that it follows up. Its planner is told of that, and doesn't wait for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<TaskId>,
    pub review: Option<Reviewer>,
    /// Where its new tests are, which must fail without the rest of its change.
    pub tests: Vec<RepoPath>,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduled: Option<Scheduled>,
    /// No other task's session can see it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_private: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Goal {
    pub title: String,
    pub text: Text,
}

/// The options of a submission or an edit. A value replaces the task's, and a list adds to it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    pub name: Option<Name>,
    pub role: Option<Arc<Role>>,
    pub engine: Option<Engine>,
    pub model: Option<String>,
    pub on: Option<Name>,
    pub needs: Vec<String>,
    pub check: Option<String>,
    pub artifacts: Vec<Pattern>,
    pub install_on: Vec<Name>,
    pub launch: Launch,
    pub timeout: Option<SignedDuration>,
    pub retries: Option<u32>,
    pub fix_rounds: Option<u32>,
    pub priority: Option<i32>,
    pub gate: bool,
    pub at_most_once: bool,
    pub turf: Vec<RepoPath>,
    pub read: Vec<RepoPath>,
    pub attachments: Vec<Artifact>,
    pub budget: Option<Budget>,
    pub max_turns: Option<u32>,
    pub secrets: Vec<Name>,
    pub review: Option<Reviewer>,
    pub tests: Vec<RepoPath>,
}

/// An option that an edit can take away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Field {
    After,
    Artifact,
    AtMostOnce,
    Attach,
    Budget,
    Check,
    Gate,
    InstallOn,
    Launch,
    MaxTurns,
    Model,
    Needs,
    On,
    Read,
    Review,
    Role,
    Secret,
    Tests,
    Turf,
}

impl TaskSpec {
    pub fn new(goal: Goal) -> Self {
        Self {
            name: None,
            title: goal.title,
            goal: goal.text,
            engine: Engine::default(),
            model: None,
            placement: Placement::default(),
            check: None,
            artifacts: Vec::new(),
            install_on: Vec::new(),
            launch: Launch::Never,
            timeout: None,
            retries: limits::RETRIES,
            fix_rounds: limits::FIX_ROUNDS,
            role: None,
            purpose: None,
            priority: 0,
            gate: false,
            at_most_once: false,
            turf: Vec::new(),
            read: Vec::new(),
            attachments: Vec::new(),
            budget: Budget::default(),
            max_turns: None,
            secrets: Vec::new(),
            continues: None,
            follows: None,
            review: None,
            tests: Vec::new(),
            kind: Kind::Plain,
            scheduled: None,
            is_private: false,
        }
    }

    /// A follow-up has the same agent, unless its options name another, and the secrets that its conversation may hold.
    pub fn continuing(self, earlier: &Task) -> Self {
        let Self { engine, model, role, secrets, .. } = earlier.spec.clone();
        Self { engine, model, role, secrets, continues: Some(earlier.id), ..self }
    }

    /// A role gives the engine, the model and the turf wherever the options give none.
    pub fn with(mut self, options: Options) -> Self {
        if let Some(role) = options.role {
            self.drop_role();
            self.switch_engine(role.engine.clone());
            self.model = role.model.clone().or(self.model);
            if self.turf.is_empty() && options.turf.is_empty() {
                self.turf.clone_from(&role.turf);
            }
            self.role = Some(role);
        }
        self.switch_engine(options.engine);

        // Nor is it run again after a failure, unless that is asked for.
        if options.at_most_once && !std::mem::replace(&mut self.at_most_once, true) {
            (self.retries, self.fix_rounds) = (0, 0);
        }

        self.name = options.name.or(self.name);
        self.model = options.model.or(self.model);
        self.placement.on = options.on.or(self.placement.on);
        self.check = options.check.or(self.check);
        self.timeout = options.timeout.or(self.timeout);
        self.retries = options.retries.unwrap_or(self.retries);
        self.fix_rounds = options.fix_rounds.unwrap_or(self.fix_rounds);
        self.priority = options.priority.unwrap_or(self.priority);
        self.gate |= options.gate;
        self.review = options.review.or(self.review);
        self.launch = self.launch.max(options.launch);
        self.budget = options.budget.unwrap_or(self.budget);
        self.max_turns = options.max_turns.or(self.max_turns);

        self.attachments.retain(|old| options.attachments.iter().all(|new| new.name != old.name));
        add(&mut self.attachments, options.attachments);
        add(&mut self.placement.needs, options.needs);
        add(&mut self.artifacts, options.artifacts);
        add(&mut self.install_on, options.install_on);
        add(&mut self.turf, options.turf);
        add(&mut self.read, options.read);
        add(&mut self.tests, options.tests);
        add(&mut self.secrets, options.secrets);
        self.cover_tests();
        self
    }

    /// A task with a turf may write its tests too.
    pub(crate) fn cover_tests(&mut self) {
        let is_outside = |place: &&RepoPath| !self.turf.iter().any(|own| own.holds(place.as_str()));
        let outside: Vec<_> =
            self.tests.iter().filter(is_outside).filter(|_| !self.turf.is_empty()).cloned().collect();
        self.turf.extend(outside);
    }

    /// What the role gave goes with it, or a goal that was written for a script role would be run as a script.
    fn drop_role(&mut self) {
        let Some(role) = self.role.take() else { return };
        self.model.take_if(|model| role.model.as_ref() == Some(model));
        if role.engine.as_ref() == Some(&self.engine) {
            self.switch_engine(Some(Engine::default()));
        }
        if role.turf == self.turf {
            self.turf.clear();
        }
    }

    /// One engine's model means nothing to another.
    fn switch_engine(&mut self, engine: Option<Engine>) {
        if let Some(engine) = engine.filter(|engine| *engine != self.engine) {
            (self.engine, self.model) = (engine, None);
        }
    }

    /// Whether its goal is a script, and not words for an agent or for a role's script.
    pub fn runs_goal(&self) -> bool {
        self.engine == Engine::Shell && self.role.as_ref().is_none_or(|role| role.script().is_none())
    }

    /// The phones that its sessions may use.
    pub fn devices(&self) -> &[Name] {
        self.role.as_ref().map_or(&[], |role| &role.devices)
    }

    /// For a script or a check.
    pub fn time_limit(&self) -> SignedDuration {
        self.timeout.unwrap_or(limits::ATTEMPT_TIMEOUT)
    }

    /// The secrets and phones that it is given.
    pub fn grants(&self) -> impl Iterator<Item = &Name> {
        let of_role = self.role.iter().flat_map(|role| &role.secrets);
        self.secrets.iter().chain(of_role).chain(self.devices()).chain(&self.install_on)
    }

    pub(crate) fn meet_needs_of(&mut self, repo: Option<&Repo>) {
        add(&mut self.placement.needs, repo.map_or_default(|repo| repo.rules.needs.clone()));
    }

    pub fn clear(&mut self, field: Field) {
        match field {
            // Parents belong to the board, not to the spec.
            Field::After => {}
            Field::Artifact => self.artifacts.clear(),
            Field::AtMostOnce => self.at_most_once = false,
            Field::Attach => self.attachments.clear(),
            Field::Budget => self.budget = Budget::default(),
            Field::MaxTurns => self.max_turns = None,
            Field::Secret => self.secrets.clear(),
            Field::Check => self.check = None,
            Field::Gate => self.gate = false,
            Field::InstallOn => self.install_on.clear(),
            Field::Launch => self.launch = Launch::Never,
            Field::Model => self.model = None,
            Field::Needs => self.placement.needs.clear(),
            Field::On => self.placement.on = None,
            Field::Read => self.read.clear(),
            Field::Review => self.review = None,
            Field::Role => self.drop_role(),
            Field::Tests => self.tests.clear(),
            Field::Turf => self.turf.clear(),
        }
    }

    /// The options in which the two differ, as commands spell them.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let compared = [
            ("name", self.name == other.name),
            ("goal", self.goal == other.goal),
            ("spec", self.purpose == other.purpose),
            ("role", self.role == other.role),
            ("engine", self.engine == other.engine),
            ("model", self.model == other.model),
            ("on", self.placement.on == other.placement.on),
            ("needs", self.placement.needs == other.placement.needs),
            ("check", self.check == other.check),
            ("artifact", self.artifacts == other.artifacts),
            ("install-on", self.install_on == other.install_on),
            ("launch", self.launch == other.launch),
            ("timeout", self.timeout == other.timeout),
            ("retries", self.retries == other.retries),
            ("fix-rounds", self.fix_rounds == other.fix_rounds),
            ("priority", self.priority == other.priority),
            ("gate", self.gate == other.gate),
            ("at-most-once", self.at_most_once == other.at_most_once),
            ("turf", self.turf == other.turf),
            ("read", self.read == other.read),
            ("attach", self.attachments == other.attachments),
            ("budget", self.budget == other.budget),
            ("max-turns", self.max_turns == other.max_turns),
            ("secret", self.secrets == other.secrets),
            ("review", self.review == other.review),
            ("tests", self.tests == other.tests),
        ];
        compared.into_iter().filter(|(_, is_same)| !is_same).map(|(option, _)| option).collect()
    }

    /// The size of all that has no limit of its own.
    pub(crate) fn option_bytes(&self) -> usize {
        let words = self.check.iter().chain(&self.model).chain(&self.placement.needs).map(String::as_str);
        let paths = self.turf.iter().chain(&self.read).chain(&self.tests).map(RepoPath::as_str);
        let files = self
            .attachments
            .iter()
            .map(|file| file.name.as_str())
            .chain(self.secrets.iter().map(Name::as_str));
        let all = words.chain(paths).chain(files).chain(self.artifacts.iter().map(Pattern::as_str));
        all.map(|option| option.len() + 1).sum()
    }
}

fn add<T: PartialEq>(list: &mut Vec<T>, mut more: Vec<T>) {
    more.retain(|item| !list.contains(item));
    list.append(&mut more);
}

/// Which workers may run a task and its checks.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Placement {
    pub on: Option<Name>,
    /// Labels that the worker must have, each `KEY` or `KEY=VALUE`.
    pub needs: Vec<String>,
}
