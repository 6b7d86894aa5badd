//! Submitting tasks, looking at them, and ending their attempts.

use std::collections::HashSet;

use fleet_core::attempt::{AttemptResult, AttemptState, Outcome};
use fleet_core::brief::Length;
use fleet_core::hash::CommitId;
use fleet_core::id::{AttemptId, TaskId};
use fleet_core::input::Input;
use fleet_core::node::NodeInput;
use fleet_core::plan::Draft;
use fleet_core::protocol::Assignment;
use fleet_core::rejection::Rejection;
use fleet_core::spec::TaskSpec;
use fleet_core::steering::{Activity, Progress};
use fleet_core::task::{Status, Task};
use fleet_core::usage::Usage;

use super::{Sim, artifact, desk, done, for_phone, parse, spec, trunk};

impl Sim {
    pub fn submit(&mut self) -> TaskId {
        self.submit_with(|_| {})
    }

    pub fn submit_on(&mut self, worker: &str) -> TaskId {
        self.submit_with(|spec| spec.placement.on = Some(parse(worker)))
    }

    /// Submits a task whose APKs go to `phone`.
    pub fn submit_build(&mut self) -> TaskId {
        self.submit_with(for_phone)
    }

    pub fn submit_with(&mut self, change: impl FnOnce(&mut TaskSpec)) -> TaskId {
        self.submit_to(Some("app"), spec(change)).expect("the task is accepted")
    }

    pub fn submit_to(&mut self, repo: Option<&str>, spec: TaskSpec) -> Result<TaskId, Rejection> {
        let draft =
            Draft { repo: repo.map(parse), branch: None, key: None, after: Vec::new(), spec, trace: None };
        Ok(self.decide_as(desk(), Input::Submit(Box::new(draft)))?[0].id)
    }

    /// The task as it was last saved.
    pub fn task(&self, task: TaskId) -> &Task {
        &self.store.tasks[&task]
    }

    pub fn status(&self, task: TaskId) -> Status {
        self.task(task).status()
    }

    pub fn reason(&self, task: TaskId) -> String {
        self.fleet.reason(self.task(task))
    }

    #[track_caller]
    pub fn attempt(&self, task: TaskId) -> AttemptId {
        self.task(task).state.attempt().expect("the task has a current attempt")
    }

    #[track_caller]
    pub fn worker(&self, task: TaskId) -> &str {
        self.store.attempts[&self.attempt(task)].worker.as_str()
    }

    /// The task's current attempt, as its machine was given it.
    #[track_caller]
    pub fn assignment(&self, task: TaskId) -> &Assignment {
        let (attempt, machine) = (self.attempt(task), &self.machines[self.worker(task)]);
        machine.running().find(|it| it.attempt == attempt).expect("the attempt is running")
    }

    pub fn checkout(&self, task: TaskId) -> CommitId {
        self.assignment(task).checkout.as_ref().expect("the task has a repository").commit
    }

    pub fn feedback(&self, task: TaskId) -> &str {
        self.task(task).feedback.as_deref().unwrap_or_default()
    }

    pub fn brief(&self, task: TaskId) -> String {
        let (checks, turf) =
            (self.fleet.checks(self.task(task)), self.fleet.turf(self.task(task)).into_paths());
        self.store.dossier(task, checks, turf).brief(Length::Bounded)
    }

    pub fn outcome(&self, attempt: AttemptId) -> Option<(Outcome, Option<CommitId>)> {
        let AttemptState::Ended { outcome, work, .. } = self.store.attempts[&attempt].state else {
            return None;
        };
        Some((outcome, work))
    }

    pub fn end_attempt(&mut self, attempt: AttemptId, result: AttemptResult) {
        let worker = self.store.attempts[&attempt].worker.clone();
        self.tell(worker.as_str(), NodeInput::Finished(attempt, result));
    }

    #[track_caller]
    pub fn end(&mut self, task: TaskId, result: impl Into<AttemptResult>) {
        self.end_attempt(self.assignment(task).attempt, result.into());
    }

    /// Has the task's session say how far it has come.
    #[track_caller]
    pub fn report(&mut self, task: TaskId, progress: Progress) {
        let (worker, attempt) = (self.worker(task).to_owned(), self.attempt(task));
        self.tell(&worker, NodeInput::Progress(attempt, progress));
    }

    /// Has the task's session say that it has used this many tokens in all.
    #[track_caller]
    pub fn spend(&mut self, task: TaskId, tokens: u64) {
        let usage = Usage { tokens, ..Usage::default() };
        self.report(task, Progress { activity: Activity::Working, usage, ..Progress::default() });
    }

    /// A result that changes the repository and has built these files.
    pub fn work(&mut self, files: &[&str]) -> AttemptResult {
        let artifacts = files.iter().map(|name| artifact(name)).collect();
        let apks =
            files.iter().map(|name| super::phones::apk(name)).filter(|apk| apk.file.is_apk()).collect();
        AttemptResult { work: Some(self.hub.commit()), artifacts, apks, ..done().into() }
    }

    #[track_caller]
    pub fn finish(&mut self, task: TaskId) {
        self.build(task, &[]);
    }

    #[track_caller]
    pub fn build(&mut self, task: TaskId, files: &[&str]) {
        let result = self.work(files);
        self.end(task, result);
    }

    pub fn tip(&self) -> CommitId {
        self.fleet.tip(&trunk()).expect("the repository has a trunk")
    }

    pub fn push(&mut self) -> Result<CommitId, Rejection> {
        let (old, new) = (self.tip(), self.hub.commit());
        self.decide(Input::Push { target: trunk(), old: Some(old), new }).map(|()| new)
    }

    /// The tasks whose work trunk has moved to, in order.
    pub fn landed(&self) -> Vec<TaskId> {
        let mut seen = HashSet::new();
        let commits =
            self.hub.trunk.iter().flat_map(|tip| self.hub.line_to(*tip)).filter(|it| seen.insert(*it));
        commits.map(|commit| self.hub.merges[&commit].request.task).collect()
    }
}
