//! Tests first: before its own check, a result's tests are run on the tip without the rest of it, and must fail.

use crate::attempt::Ending;
use crate::event::EventKind;
use crate::fleet::Fleet;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::path::RepoPath;
use crate::repo::Repo;
use crate::task::{Task, TaskState, WorkResult};
use crate::text::some_of;

impl Task {
    pub(super) fn unproven_tests(&self, result: &WorkResult) -> &[RepoPath] {
        if result.is_proven { &[] } else { &self.spec.tests }
    }

    /// The commit that its check is to fail on, if that comes next.
    pub fn tests_to_prove(&self) -> Option<CommitId> {
        let TaskState::Checking { result, candidate, .. } = &self.state else { return None };
        candidate.tests_only.filter(|_| !result.is_proven)
    }
}

impl Fleet {
    /// Its own check is the likelier to run just those tests.
    pub(super) fn proving_check<'a>(&'a self, task: &'a Task) -> Option<&'a String> {
        task.spec.check.as_ref().or(self.repo_of(task).and_then(Repo::check))
    }

    /// A run that ends in any other way than by its command's failing, such as by a timeout, proves nothing.
    pub(in crate::fleet) fn proved(&mut self, id: TaskId, end: Ending) {
        let evidence = match end {
            Ending::Unmet { is_unrun: false, .. } => {
                self.record_for(id, EventKind::TaskChecking, "its tests fail without the rest of its change");
                return self.update(id, |task| {
                    if let TaskState::Checking { result, attempt, .. } = &mut task.state {
                        (result.is_proven, *attempt) = (true, None);
                    }
                });
            }
            Ending::Unmet { reason, .. } | Ending::Failed { reason } => {
                format!("its tests could not be run without the rest of its change: {reason}")
            }
            _ => {
                "its tests pass without the rest of its change\nWrite one that fails unless the goal is met."
                    .into()
            }
        };
        self.return_to_agent(id, &evidence);
    }

    pub(super) fn lacks_tests(&mut self, id: TaskId) {
        let Some(Task { spec, work, .. }) = self.tasks.get(&id) else { return };
        let places = some_of(spec.tests.iter().map(ToString::to_string), spec.tests.len());
        self.send_back(id, &format!("it adds no test in {places}"), *work);
    }
}
