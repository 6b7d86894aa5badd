//! Putting one task on the board.

use std::collections::{BTreeSet, HashSet};

use super::schedule::Demand;
use super::{Fleet, Node};
use crate::attempt::Artifact;
use crate::decision::Change;
use crate::delivery::Launch;
use crate::engine::Engine;
use crate::event::EventKind;
use crate::id::TaskId;
use crate::past::Past;
use crate::plan::{Applied, Draft, Fate};
use crate::proposal::Lead;
use crate::rejection::{Kind, Rejection};
use crate::repo::{Repo, Target};
use crate::spec::TaskSpec;
use crate::stage::{Cast, Stage};
use crate::task::{Spent, Task, TaskState};
use crate::usage::{Budget, Usage};
use crate::{Malformed, limits};

/// A rejection, and the option that caused it.
pub(super) struct Fault(pub(super) &'static str, pub(super) Rejection);

impl From<Fault> for Rejection {
    fn from(Fault(_, rejection): Fault) -> Self {
        rejection
    }
}

impl Fleet {
    pub(super) fn submit(&mut self, mut draft: Draft, past: &dyn Past) -> Result<(), Rejection> {
        if let Some(id) = draft.key.as_deref().and_then(|key| past.keyed(key)) {
            self.decision.applied.push(Applied::new(id, Fate::Unchanged, Vec::new()));
            return Ok(());
        }
        self.check_guests_task(&draft.spec)?;
        let mut target = self.check_draft(&mut draft)?;
        let after =
            distinct(draft.after.iter().map(|typed| past.find(typed)).collect::<Result<Vec<_>, _>>()?);

        let (id, seq) = (self.ids.next(), self.next_seq());
        if let Some(target) = target.as_mut().filter(|_| self.wants_own_branch(&draft)) {
            let earlier = draft.spec.continues.and_then(|earlier| self.open_pull_target(earlier, past));
            target.branch = earlier
                .filter(|it| it.repo == target.repo)
                .map_or_else(|| draft.spec.branch_name(id), |it| it.branch);
        }
        let warning = self.warning(&draft.spec);
        self.decision.applied.push(Applied { warning, ..Applied::new(id, Fate::Created, after.clone()) });
        self.add_task(Task { after, ..self.task_from(draft, id, seq, target) }, past);
        Ok(())
    }

    /// Adds what its repository needs of a worker, and returns where its work would land.
    pub(super) fn check_draft(&self, draft: &mut Draft) -> Result<Option<Target>, Fault> {
        let repo = draft.repo.as_ref().map(|name| self.repo_named(name.as_str()));
        let repo = repo.transpose().map_err(|unknown| Fault("repo", unknown))?;
        let target = match (repo, draft.branch.clone()) {
            (None, Some(_)) => return Err(Fault("branch", Rejection::BranchWithoutRepo)),
            (Some(repo), Some(branch)) => Some(Target { repo: repo.id, branch }),
            (repo, None) => repo.map(Repo::trunk_target),
        };
        target
            .iter()
            .try_for_each(|target| self.check_branch(target, []))
            .map_err(|it| Fault("branch", it))?;
        if let Some(repo) = repo.filter(|_| self.wants_own_branch(draft)) {
            let sample = Target { repo: repo.id, branch: draft.spec.branch_name(TaskId::from_random(0)) };
            self.check_branch(&sample, []).map_err(|clash| Fault("repo", clash))?;
        }
        draft.spec.meet_needs_of(repo);

        match draft.key.as_ref().map(String::len) {
            Some(0) => return Err(Fault("key", Rejection::Empty("the key"))),
            Some(length) if length > limits::KEY_BYTES => {
                return Err(Fault(
                    "key",
                    Rejection::TooLarge { what: "the key", limit: limits::KEY_BYTES as u64 },
                ));
            }
            _ => {}
        }
        self.check_spec(&draft.spec, repo)?;
        Ok(target)
    }

    pub(super) fn check_spec(&self, spec: &TaskSpec, repo: Option<&Repo>) -> Result<(), Fault> {
        if let Some(worker) = &spec.placement.on {
            self.node_named(worker).map_err(|unknown| Fault("on", unknown))?;
        }
        for device in &spec.install_on {
            self.device_named(device).map_err(|unknown| Fault("install_on", unknown))?;
        }
        for device in spec.devices() {
            self.device_named(device).map_err(|unknown| Fault("role", unknown))?;
        }
        if spec.launch != Launch::Never && spec.install_on.is_empty() {
            return Err(Fault("launch", Rejection::LaunchWithoutInstall));
        }
        self.check_cast(&spec.author(), spec.budget).map_err(|fault| match fault {
            Rejection::Unmetered(_) => Fault("budget", fault),
            _ => Fault("engine", fault),
        })?;
        self.check_scrutiny(spec, repo)?;
        if spec.placement.needs.iter().any(|need| need.trim().is_empty()) {
            return Err(Fault("needs", Rejection::Empty("a label")));
        }
        if spec.check.is_some() && repo.is_none() {
            return Err(Fault("check", Rejection::CheckWithoutRepo));
        }
        if !spec.install_on.is_empty() && spec.artifacts.is_empty() {
            return Err(Fault("install_on", Rejection::InstallWithoutArtifact));
        }
        if let Some(role) =
            spec.role.as_ref().filter(|role| role.script().is_some() && spec.engine != Engine::Shell)
        {
            return Err(Fault("engine", Rejection::ScriptRole(role.id.name.clone())));
        }
        if spec.option_bytes() > limits::OPTIONS_BYTES {
            let limit = limits::OPTIONS_BYTES as u64;
            return Err(Fault("", Rejection::TooLarge { what: "the task's list of options", limit }));
        }

        check_attachments(&spec.attachments).map_err(|rejection| Fault("attach", rejection))
    }

    fn check_scrutiny(&self, spec: &TaskSpec, repo: Option<&Repo>) -> Result<(), Fault> {
        let of_a_change = [
            ("check", spec.check.is_some()),
            ("tests", !spec.tests.is_empty()),
            ("artifact", !spec.artifacts.is_empty()),
        ];
        if let Some((option, _)) = of_a_change.into_iter().find(|(_, is_set)| *is_set && spec.is_request()) {
            return Err(Fault(option, Rejection::NotForRequests(option)));
        }
        if let Some(reviewer) = spec.reviewer() {
            let what = if spec.is_request() { "a request" } else { "a review" };
            repo.ok_or(Fault("review", Rejection::NeedsRepo(what)))?;
            self.check_cast(&reviewer, spec.budget).map_err(|fault| Fault("review_by", fault))?;
        }
        if spec.tests.iter().any(|place| place.as_str() == ".") {
            return Err(Fault("tests", Malformed::new(".", "a place that has only tests").into()));
        }
        if !spec.tests.is_empty() && spec.check.as_ref().or(repo.and_then(Repo::check)).is_none() {
            return Err(Fault("tests", Rejection::TestsWithoutCheck));
        }
        Ok(())
    }

    fn check_cast(&self, cast: &Cast, budget: Budget) -> Result<(), Rejection> {
        let has_tools = cast.role.as_ref().is_some_and(|role| role.tools.is_some());
        for engine in cast.engines() {
            self.check_engine(engine)?;
            if !budget.can_bound(engine) {
                return Err(Rejection::Unmetered(engine.clone()));
            }
            if has_tools && engine.is_agent() && *engine != Engine::Claude {
                return Err(Rejection::ToolsUnlimited(engine.clone()));
            }
        }
        Ok(())
    }

    /// It must be built in, or some worker must have it.
    pub fn check_engine(&self, engine: &Engine) -> Result<(), Rejection> {
        let built_in = Engine::BUILT_IN;
        let known = built_in
            .iter()
            .chain(self.nodes().filter_map(Node::profile).flat_map(|profile| &profile.engines));
        let known: Vec<_> = known.map(Engine::name).collect();
        if known.contains(&engine.name()) {
            Ok(())
        } else {
            Err(Rejection::unknown(Kind::Engine, engine.name(), known))
        }
    }

    /// Why no online worker could take such a task, if none could.
    pub fn warning(&self, spec: &TaskSpec) -> Option<String> {
        let reviewer = spec.reviewer().and_then(|cast| self.hindrance(&Demand::for_cast(spec, cast)));
        self.hindrance(&Demand::for_work(spec)).or(reviewer.map(|why| format!("its review can't run: {why}")))
    }

    pub(super) fn task_from(&self, draft: Draft, id: TaskId, seq: u64, target: Option<Target>) -> Task {
        Task { key: draft.key, trace: draft.trace, ..self.new_task(id, seq, draft.spec, target) }
    }

    pub(super) fn new_task(&self, id: TaskId, seq: u64, spec: TaskSpec, target: Option<Target>) -> Task {
        Task {
            id,
            seq,
            submitted: self.now,
            stage: if spec.is_request() { Stage::Plan } else { Stage::Work },
            spec,
            target,
            state: TaskState::Todo,
            since: self.now,
            attempts: 0,
            spent: Spent::default(),
            work: None,
            files: None,
            feedback: None,
            handoff: None,
            used: Usage::default(),
            summary: None,
            metadata: None,
            key: None,
            after: Vec::new(),
            awaits: Vec::new(),
            origin: None,
            is_behind: false,
            has_upstream: false,
            session: None,
            stopped: None,
            starts_afresh: false,
            trace: None,
            lead: Lead::default(),
            objection: None,
            allowed: BTreeSet::new(),
            was_split: false,
        }
    }

    pub(super) fn add_task(&mut self, mut task: Task, past: &dyn Past) {
        self.enter_branch(&task);
        task.session = task.spec.continues.and_then(|earlier| self.recall(earlier, past).ok()?.session);
        if let Some(creator) = task.creator().and_then(|creator| self.recall(creator, past).ok()) {
            task.spec.scheduled.clone_from(&creator.spec.scheduled);
        }
        self.link(task.id, &task.after, &[], past);
        if task.state == TaskState::Todo {
            task.state = self.state_before_session(&task);
        }

        self.record_about(&task, EventKind::TaskSubmitted, task.spec.title.clone());
        if !task.after.is_empty() || task.origin.is_some() {
            self.save(Change::links(&task));
        }
        self.put(task);
    }
}

/// A node writes them side by side in one folder.
fn check_attachments(files: &[Artifact]) -> Result<(), Rejection> {
    let mut names = HashSet::new();
    for Artifact { name, .. } in files {
        if matches!(name.as_str(), "" | "." | "..")
            || name.len() > 255
            || name.contains(|c: char| c == '/' || c.is_control())
        {
            return Err(Malformed::new(name, "a file's name").into());
        }
        if !names.insert(name) {
            return Err(Rejection::Duplicate { what: "attachments are named", name: name.clone() });
        }
    }
    Ok(())
}

/// In order, and each once.
pub(super) fn distinct(ids: impl IntoIterator<Item = TaskId>) -> Vec<TaskId> {
    let mut seen = HashSet::new();
    ids.into_iter().filter(|id| seen.insert(*id)).collect()
}
