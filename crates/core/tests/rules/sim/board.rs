//! What people and agents do on the board.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use fleet_core::actor::Actor;
use fleet_core::attempt::{AttemptResult, Ending};
use fleet_core::hash::{CommitId, Digest};
use fleet_core::id::{AttemptId, TaskId};
use fleet_core::input::{Command, Edit, Input};
use fleet_core::plan::{Applied, Draft, Fingerprint, Plan};
use fleet_core::protocol::Job;
use fleet_core::rejection::Rejection;
use fleet_core::role::{Role, RoleFile, RoleId};
use fleet_core::spec::{Goal, Options, TaskSpec};
use fleet_core::text::{Text, headline};

use super::{Sim, command, desk, parse};

/// People.
impl Sim {
    /// Submits a named task that comes after these.
    #[track_caller]
    pub fn add(&mut self, name: &str, after: &[&str]) -> TaskId {
        self.submit_draft(draft(name, after)).expect("the task is accepted").id
    }

    pub fn submit_draft(&mut self, draft: Draft) -> Result<Applied, Rejection> {
        Ok(self.decide_as(desk(), Input::Submit(Box::new(draft)))?.remove(0))
    }

    pub fn submit_as(&mut self, role: &Arc<Role>) -> TaskId {
        let options = Options { role: Some(role.clone()), ..Options::default() };
        self.submit_with(|spec| *spec = spec.clone().with(options))
    }

    pub fn apply(&mut self, plan: Plan) -> Result<Vec<Applied>, Rejection> {
        self.decide_as(desk(), Input::Apply(plan))
    }

    pub fn edit(&mut self, task: TaskId, change: impl FnOnce(&mut Edit)) -> Result<(), Rejection> {
        let mut edit = Box::<Edit>::default();
        change(&mut edit);
        self.decide(Input::Edit { task, edit })
    }

    #[track_caller]
    pub fn order(&mut self, task: TaskId, order: Command, words: &str) {
        self.accept(command(task, order, words));
    }

    #[track_caller]
    pub fn approve(&mut self, task: TaskId) {
        self.order(task, Command::Approve { result: None }, "");
    }

    #[track_caller]
    pub fn retry(&mut self, task: TaskId) {
        self.order(task, Command::Retry { fresh: false }, "");
    }

    /// Drains or resumes a worker, or with none pauses or resumes the fleet.
    pub fn hold(&mut self, worker: Option<&str>, is_held: bool) {
        self.accept(Input::Hold { worker: worker.map(parse), is_held, reason: "maintenance".into() });
    }

    /// Expects a refusal that leaves no trace.
    #[track_caller]
    pub fn refuse(&mut self, by: Actor, input: Input) -> Rejection {
        let before = (self.store.writes, self.events.len());
        let rejection = self.decide_as(by, input).expect_err("the input is refused");
        self.accept(Input::Tick);
        assert_eq!((self.store.writes, self.events.len()), before, "{rejection}");
        rejection
    }
}

/// Agents.
impl Sim {
    #[track_caller]
    pub fn agent(&self, task: TaskId) -> Actor {
        Actor::Agent { task, attempt: self.attempt(task) }
    }

    /// Has the task's session ask for a subtask.
    #[track_caller]
    pub fn delegate(
        &mut self,
        task: TaskId,
        options: Options,
        after: &[TaskId],
        wait: bool,
    ) -> Result<TaskId, Rejection> {
        let input =
            Input::Subtask { goal: goal("Help out"), options: Box::new(options), after: after.into(), wait };
        Ok(self.decide_as(self.agent(task), input)?[0].id)
    }

    #[track_caller]
    pub fn subtask(&mut self, task: TaskId) -> TaskId {
        self.delegate(task, Options::default(), &[], false).expect("the subtask is accepted")
    }

    #[track_caller]
    pub fn awaited_subtask(&mut self, task: TaskId) -> TaskId {
        self.delegate(task, Options::default(), &[], true).expect("the subtask is accepted")
    }

    /// Ends a session that has changed files, and returns its work.
    pub fn leave(&mut self, attempt: AttemptId, ending: Ending) -> CommitId {
        let work = self.hub.commit();
        self.end_attempt(attempt, AttemptResult { work: Some(work), ..ending.into() });
        work
    }

    /// Has every session of the task fail, until it has no retry left.
    pub fn fail(&mut self, task: TaskId) {
        for _ in 0..=self.task(task).spec.retries {
            self.end(task, super::failed("exit 1"));
        }
    }

    /// The attempt whose conversation the task's session carries on.
    #[track_caller]
    pub fn resumes(&self, task: TaskId) -> Option<AttemptId> {
        let Job::Work(work) = &self.assignment(task).job else { panic!("the task is being checked") };
        work.resumes
    }
}

pub fn question(text: &str) -> Ending {
    Ending::Blocked { question: text.into() }
}

pub fn goal(text: &str) -> Goal {
    Goal { title: headline(text), text: Text::Inline(text.into()) }
}

pub fn draft(name: &str, after: &[&str]) -> Draft {
    let spec = TaskSpec { name: Some(parse(name)), ..TaskSpec::new(goal(&format!("Do {name}"))) };
    Draft {
        repo: Some(parse("app")),
        branch: None,
        key: None,
        trace: None,
        after: after.iter().map(|it| (*it).into()).collect(),
        spec,
    }
}

/// As read from `plan.toml`.
pub fn plan(drafts: impl IntoIterator<Item = Draft>) -> Plan {
    let print = |draft: &Draft| {
        let substance = Draft { spec: TaskSpec { retries: 0, ..draft.spec.clone() }, ..draft.clone() };
        Fingerprint { whole: digest(format!("{draft:?}")), substance: digest(format!("{substance:?}")) }
    };
    let tasks: Vec<_> = drafts.into_iter().map(|draft| (draft.clone(), print(&draft))).collect();
    let digest = digest(tasks.iter().map(|(_, print)| print.whole.0).collect::<Vec<_>>());
    Plan { tasks, digest, source: Some("plan.toml".into()), again: false, dry_run: false }
}

fn digest(value: impl Hash) -> Digest {
    let (mut hasher, mut bytes) = (DefaultHasher::new(), [0; 32]);
    value.hash(&mut hasher);
    bytes[..8].copy_from_slice(&hasher.finish().to_le_bytes());
    Digest(bytes)
}

/// A role of the whole fleet, from its YAML settings.
pub fn role(name: &str, settings: &str) -> Arc<Role> {
    let file =
        RoleFile::parse(&format!("---\n{settings}\n---\nBe thorough.")).expect("the role is well formed");
    Arc::new(file.to_role(RoleId { name: parse(name), repo: None }, Text::Inline(file.persona.clone())))
}
