//! What the controller still needs of all that it has stored.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::Fleet;
use crate::attempt::{Attempt, AttemptState};
use crate::hash::{CommitId, Digest};
use crate::id::{AttemptId, RepoId};
use crate::schedule::Schedule;
use crate::task::{Status, Task};
use crate::text::Text;

#[derive(Debug, Default)]
pub struct Verdict {
    /// A task that ended before it is old.
    cutoff: Timestamp,
    pub old_logs: Vec<AttemptId>,
    /// Attempts whose tasks have landed, so that their own commits can go.
    pub old_work: Vec<AttemptId>,
    /// Those of old tasks. Another task may need the same one.
    pub old_blobs: HashSet<Digest>,
    pub needed_blobs: HashSet<Digest>,
    pub needed_commits: HashSet<(RepoId, CommitId)>,
}

impl Verdict {
    /// Before any task has been added.
    pub fn new(fleet: &Fleet, cutoff: Timestamp) -> Self {
        let personas = fleet.roles().filter_map(|role| blob(&role.persona));
        let apks = fleet.deliveries().flat_map(|delivery| delivery.build.apks()).map(|apk| apk.file.digest);
        let guides = fleet.skills().map(|skill| skill.archive).chain(fleet.lenses().values().copied());
        let duties = fleet.schedules().flat_map(Schedule::blobs);
        let needed_blobs =
            personas.chain(guides).chain(duties).chain(apks).chain(fleet.debug_key()).collect();
        Self { cutoff, needed_blobs, ..Self::default() }
    }

    pub fn add(&mut self, task: &Task, attempts: &[Attempt]) {
        let (spec, status) = (&task.spec, task.state.status());
        let is_old = status.is_finished() && task.since < self.cutoff;
        let is_over = is_old && status == Status::Done;

        let texts =
            [&spec.goal].into_iter().chain(&spec.purpose).chain(spec.roles().map(|role| &role.persona));
        self.needed_blobs.extend(texts.filter_map(blob));
        spec.attachments.iter().chain(&task.files).for_each(|file| self.add_blob(file.digest, is_over));
        if let Some(repo) = task.repo().filter(|_| status != Status::Done) {
            let passed =
                task.state.result().and_then(|result| Some(result.passed.as_ref()?.candidate.commit));
            let commits = [task.work, task.latest_work(), passed, task.tests_to_prove()];
            self.needed_commits.extend(commits.into_iter().flatten().map(|it| (repo, it)));
        }

        for attempt in attempts {
            for file in attempt.artifacts() {
                self.add_blob(file.digest, if file.is_workspace() { is_over } else { is_old });
            }
            // One that has not ended may still be handing things in.
            if !matches!(attempt.state, AttemptState::Ended { .. }) {
                continue;
            }
            self.old_logs.extend(is_old.then_some(attempt.id));
            self.old_work.extend(is_over.then_some(attempt.id));
        }
    }

    fn add_blob(&mut self, digest: Digest, is_old: bool) {
        if is_old { &mut self.old_blobs } else { &mut self.needed_blobs }.insert(digest);
    }
}

fn blob(text: &Text) -> Option<Digest> {
    if let Text::Blob(digest) = text { Some(*digest) } else { None }
}
