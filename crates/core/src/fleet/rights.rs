//! What a node may read of the hub and the blobs, and when it may add to them: only as its own attempts and installs need.

use super::Fleet;
use crate::attempt::{Attempt, Purpose};
use crate::delivery::DeliveryState;
use crate::hash::{CommitId, Digest};
use crate::id::{MemberId, RepoId};
use crate::task::Task;
use crate::text::Text;
use crate::wiki;

impl Fleet {
    /// One that an attempt of its starts from, that it was told its last work has landed as, or of the wiki while it has a session.
    pub fn may_fetch(&self, node: MemberId, repo: RepoId, commit: CommitId) -> bool {
        let mut checkouts = self.attempts_on(node).filter_map(|attempt| attempt.checkout.as_ref());
        checkouts.any(|it| it.target.repo == repo && it.commit == commit)
            || repo == wiki::REPO && self.has_attempts(node)
            || self.nodes.get(&node).is_some_and(|node| node.prefetch == Some((repo, commit)))
    }

    pub fn may_read_blob(&self, node: MemberId, digest: Digest) -> bool {
        let is_needed_by = |attempt: &Attempt| {
            let task = self.tasks.get(&attempt.task).filter(|_| attempt.purpose != Purpose::Check);
            let skills = self.skills().filter(|skill| skill.is_trusted).map(|skill| skill.archive);
            attempt.debug_key == Some(digest)
                || task.is_some_and(|task| inputs(task).chain(skills).any(|it| it == digest))
        };
        let installs = self
            .deliveries()
            .filter(|it| matches!(it.state, DeliveryState::Installing { node: via, .. } if via == node));

        self.attempts_on(node).any(is_needed_by)
            || installs.flat_map(|it| it.build.apks()).any(|apk| apk.file.digest == digest)
    }

    pub fn has_attempts(&self, node: MemberId) -> bool {
        self.attempts_on(node).next().is_some()
    }

    pub fn has_worked_on(&self, node: MemberId, repo: RepoId) -> bool {
        let registration = self.nodes.get(&node).and_then(|node| node.registration.as_ref());
        registration.is_some_and(|it| it.warm.contains_key(&repo))
    }

    fn attempts_on(&self, node: MemberId) -> impl Iterator<Item = &Attempt> {
        self.nodes
            .get(&node)
            .into_iter()
            .flat_map(|node| node.attempts())
            .filter_map(|id| self.attempts.get(&id))
    }
}

/// The blobs that its sessions start from.
fn inputs(task: &Task) -> impl Iterator<Item = Digest> {
    let texts = [&task.spec.goal].into_iter().chain(task.spec.roles().map(|role| &role.persona));
    let texts = texts.filter_map(|text| if let Text::Blob(digest) = text { Some(*digest) } else { None });
    task.spec.attachments.iter().chain(&task.files).map(|file| file.digest).chain(texts)
}
