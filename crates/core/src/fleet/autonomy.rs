//! Setting a repository's autonomy, and pushing its trunk upstream.
//!
//! Only a commit that a task has landed or a person has pushed is sent, and never by force. So a merge of upstream, which
//! no check has seen, goes back there only under work that has passed. A push that fails holds up no landing.

use super::{Fleet, Lane};
use crate::autonomy::{Autonomy, Rebuff, Unsent};
use crate::decision::{Change, Effect};
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::limits;
use crate::name::Name;
use crate::rejection::Rejection;
use crate::repo::{Repo, Target};
use crate::text::clip;

impl Fleet {
    /// To set `push` sends trunk at once, and so is also how a push that failed is tried again.
    pub(super) fn set_autonomy(
        &mut self,
        name: &Name,
        level: Option<Autonomy>,
        upstream: Option<String>,
    ) -> Result<(), Rejection> {
        let mut repo = self.repo_named(name.as_str())?.clone();
        repo.autonomy = level.unwrap_or(repo.autonomy);
        if let Some(url) = upstream {
            Rejection::check_text("the upstream", &url)?;
            (repo.origin, repo.has_upstream) = (Some(url), true);
        }
        repo.check_autonomy()?;

        let (trunk, upstream) = (repo.trunk_target(), repo.upstream().map_or("none", |url| url));
        self.record(
            EventKind::RepoChanged,
            name,
            format!("autonomy: {}; upstream: {upstream}", repo.autonomy),
        );
        self.save(Change::Repo(repo.clone()));
        self.repos.insert(repo.id, repo);

        let Some(Lane { branch, .. }) = self.lanes.get_mut(&trunk) else { return Ok(()) };
        let owed = branch.unsent.take().map_or(branch.tip, |unsent| unsent.commit);
        branch.sent = None;
        self.decision.changes.push(Change::Branch(branch.clone()));
        self.owe_upstream(&trunk, owed);
        Ok(())
    }

    /// The commit may leave the fleet, if it is trunk's and the repository's level says so.
    pub(super) fn owe_upstream(&mut self, target: &Target, commit: CommitId) {
        let repo = self
            .repos
            .get(&target.repo)
            .filter(|it| it.autonomy == Autonomy::Push && it.trunk == target.branch);
        let Some(lane) = repo.and(self.lanes.get(target)) else { return };

        let first = Unsent { commit, not_before: self.now, failures: 0, trouble: None };
        let unsent = lane.branch.unsent.clone().map_or(first, |earlier| Unsent {
            commit,
            not_before: self.now,
            ..earlier
        });
        self.set_unsent(target, Some(unsent));
    }

    pub(super) fn push_upstream(&mut self) {
        for lane in self.lanes.values_mut().filter(|lane| !lane.is_sending) {
            let (target, unsent) = (&lane.branch.target, lane.branch.unsent.as_ref());
            if let Some(unsent) = unsent.filter(|unsent| unsent.not_before <= self.now)
                && let Some(url) = self.repos.get(&target.repo).and_then(Repo::upstream)
            {
                self.decision.effects.push(Effect::Send {
                    target: target.clone(),
                    url: url.clone(),
                    commit: unsent.commit,
                    after: lane.branch.sent,
                });
                lane.is_sending = true;
            }
        }
    }

    pub(super) fn sent(
        &mut self,
        target: &Target,
        (url, commit): (&str, CommitId),
        result: Result<(), Rebuff>,
    ) {
        let (Some(lane), Some(repo)) = (self.lanes.get_mut(target), self.repos.get(&target.repo)) else {
            return;
        };
        lane.is_sending = false;
        let is_meant = repo.upstream().is_some_and(|upstream| upstream == url);
        if is_meant && result.is_ok() {
            lane.branch.sent = Some(commit);
        }
        let (name, unsent) = (repo.name.clone(), lane.branch.unsent.clone().filter(|_| is_meant));

        match (result, unsent) {
            (Ok(()), unsent) => {
                self.record(EventKind::UpstreamPushed, &name, format!("{} is at {commit:.8}", target.branch));
                let later =
                    |it: Unsent| (it.commit != commit).then_some(Unsent { failures: 0, trouble: None, ..it });
                unsent.into_iter().for_each(|unsent| self.set_unsent(target, later(unsent)));
            }
            (Err(rebuff), Some(unsent)) if unsent.commit == commit => {
                let trouble = explain(&rebuff, target);
                if unsent.failures == 0 {
                    self.record(EventKind::PushFailed, &name, trouble.clone());
                }
                let pause = (limits::PUSH_PAUSE * (1 << unsent.failures.min(16))).min(limits::LONGEST_PAUSE);
                let failures = unsent.failures + 1;
                self.set_unsent(
                    target,
                    Some(Unsent { commit, not_before: self.now + pause, failures, trouble: Some(trouble) }),
                );
            }
            (Err(_), _) => {}
        }
    }

    pub(super) fn failed_pushes(&self) -> impl Iterator<Item = String> {
        self.branches().filter_map(|branch| {
            let (trouble, repo) = (branch.unsent.as_ref()?.trouble.as_ref()?, self.repo(branch.target.repo)?);
            Some(format!("{} is not pushed: {trouble}", repo.name))
        })
    }

    fn set_unsent(&mut self, target: &Target, unsent: Option<Unsent>) {
        if let Some(lane) = self.lanes.get_mut(target) {
            lane.branch.unsent = unsent;
            self.decision.changes.push(Change::Branch(lane.branch.clone()));
        }
    }
}

fn explain(rebuff: &Rebuff, Target { branch, .. }: &Target) -> String {
    let (cause, words) = match rebuff {
        Rebuff::Diverged => {
            return format!(
                "upstream's {branch} has commits that the push lacks. It goes with the next landing, whose task starts from both"
            );
        }
        Rebuff::Rewritten => {
            return format!(
                "upstream's {branch} has been rewritten, and a push would put back what was taken out; `--autonomy push` does that even so"
            );
        }
        Rebuff::Login(words) => {
            ("upstream refused the git login of the user that the controller runs as".into(), words)
        }
        Rebuff::Declined(words) => {
            (format!("upstream declined the push, as it does if {branch} is protected"), words)
        }
        Rebuff::Unreachable(words) => ("upstream could not be reached".into(), words),
    };
    format!("{cause}: {}", clip(&words.split_whitespace().collect::<Vec<_>>().join(" "), 1000))
}
