//! Setting a repository's autonomy, and pushing its trunk or its pull requests' branches upstream.
//!
//! Only a commit that a task has landed or a person has pushed is sent, and never by force. So a merge into trunk, which
//! no check has seen, goes back there only under work that has passed. A push that fails holds up no landing.

use super::{Fleet, Lane};
use crate::autonomy::{Autonomy, Rebuff, Unsent};
use crate::decision::{Change, Effect};
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::limits;
use crate::name::Name;
use crate::pull::Footing;
use crate::rejection::Rejection;
use crate::repo::{Branch, Repo, Target};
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
        let has_moved = upstream.as_ref().is_some_and(|url| repo.upstream() != Some(url));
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
        self.keep_repo(repo);
        let is_warned = self.branch(&trunk).is_some_and(Branch::is_known_rewritten);
        if has_moved || (is_warned && level == Some(Autonomy::Push)) {
            self.send_afresh(&trunk);
        } else {
            self.owe_again(&trunk);
        }

        let pulls = self
            .branches()
            .filter(|it| it.target.repo == trunk.repo && it.pull.as_ref().is_some_and(|it| !it.has_ended()));
        for target in pulls.map(|branch| branch.target.clone()).collect::<Vec<_>>() {
            self.update_pull(&target, |pull| {
                pull.is_asked &= level.is_none();
                pull.page.take_if(|_| has_moved);
            });
            self.lanes.entry(target.clone()).and_modify(|lane| lane.try_again(self.now));
            self.set_unsent(&target, None);
            if has_moved { self.send_afresh(&target) } else { self.owe_pull(&target) }
        }
        Ok(())
    }

    /// A pull request's branch is tried at once. Only a person who has been told of a rewrite may have it undone.
    pub(super) fn send_again(&mut self, target: &Target, may_be_gone: bool) {
        let Some(branch) = self.branch(target) else { return };
        if branch.is_known_rewritten() {
            return self.send_afresh(target);
        }
        let again = (may_be_gone || branch.unsent.is_some()).then_some(branch.tip);
        self.set_unsent(target, None);
        again.into_iter().for_each(|tip| self.owe(target, tip));
        self.owe_pull(target);
    }

    /// Upstream no longer has what it took. Returns whether that is news, which the caller then tells.
    pub(super) fn note_rewrite(&mut self, target: &Target) -> bool {
        let lane = self.lanes.get_mut(target).filter(|lane| !lane.branch.is_known_rewritten());
        let Some(Lane { branch, .. }) = lane else { return false };
        branch.lost = branch.sent;
        self.decision.changes.push(Change::Branch(branch.clone()));
        true
    }

    /// Forgets what upstream has taken or refused.
    fn send_afresh(&mut self, target: &Target) {
        let Some(Lane { branch, .. }) = self.lanes.get_mut(target) else { return };
        (branch.sent, branch.lost) = (None, None);
        self.owe_again(target);
    }

    /// Forgets only what it has refused.
    fn owe_again(&mut self, target: &Target) {
        let Some(Lane { branch, .. }) = self.lanes.get_mut(target) else { return };
        let owed = branch.unsent.take().map_or(branch.tip, |unsent| unsent.commit);
        self.decision.changes.push(Change::Branch(branch.clone()));
        self.owe_trunk(target, owed);
        self.owe_pull(target);
    }

    /// The commit may leave the fleet, if it is trunk's and the repository's level says so.
    pub(super) fn owe_trunk(&mut self, target: &Target, commit: CommitId) {
        if self.repo(target.repo).is_some_and(|it| it.autonomy == Autonomy::Push && it.trunk == target.branch)
        {
            self.owe(target, commit);
        }
    }

    /// The same for all of a pull request's branch.
    pub(super) fn owe_pull(&mut self, target: &Target) {
        let (Some(pull), Some(repo)) = (self.pull(target), self.repo(target.repo)) else { return };
        let is_due = pull.footing == Footing::Own && !pull.has_ended() && repo.lets_out(pull);
        if let Some(lane) = self.lanes.get(target).filter(|lane| is_due && !lane.is_sent()) {
            self.owe(target, lane.branch.tip);
        }
    }

    fn owe(&mut self, target: &Target, commit: CommitId) {
        let earlier = self.lanes.get(target).and_then(|lane| lane.branch.unsent.clone());
        let (failures, trouble) = earlier.map_or_default(|it| (it.failures, it.trouble));
        self.set_unsent(target, Some(Unsent { commit, not_before: self.now, failures, trouble }));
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
            (lane.branch.sent, lane.branch.lost) = (Some(commit), None);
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
                let trouble = explain(&rebuff, target, self.pull(target).map(|pull| pull.owner));
                let is_news =
                    (rebuff == Rebuff::Rewritten && self.note_rewrite(target)) || unsent.failures == 0;
                if rebuff == Rebuff::Diverged && self.pull(target).is_some() {
                    self.want_upstream(target);
                } else if is_news {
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
            let own: String = branch.pull.iter().map(|_| format!("{} of ", branch.target.branch)).collect();
            Some(format!("{own}{} is not pushed: {trouble}", repo.name))
        })
    }

    pub(super) fn set_unsent(&mut self, target: &Target, unsent: Option<Unsent>) {
        if let Some(lane) = self.lanes.get_mut(target) {
            lane.branch.unsent = unsent;
            self.decision.changes.push(Change::Branch(lane.branch.clone()));
        }
    }
}

fn explain(rebuff: &Rebuff, Target { branch, .. }: &Target, owner: Option<TaskId>) -> String {
    let (cause, words) = match rebuff {
        Rebuff::Diverged if owner.is_some() => {
            return format!("upstream's {branch} has commits that must be merged first");
        }
        Rebuff::Diverged => {
            return format!(
                "upstream's {branch} has commits that the push lacks. It goes with the next landing, whose task starts from both"
            );
        }
        Rebuff::Rewritten => {
            let anyway = owner.map_or("--autonomy push".into(), |owner| format!("fleet pr {owner}"));
            return format!(
                "upstream's {branch} has been rewritten or deleted, and a push would put back what was taken out; `{anyway}` does that even so"
            );
        }
        Rebuff::Login(words) => (
            "upstream refused the git login of the user that the controller runs as, or the forge's token"
                .into(),
            words,
        ),
        Rebuff::Declined(words) => {
            (format!("upstream declined the push, as it does if {branch} is protected"), words)
        }
        Rebuff::Unreachable(words) => ("upstream could not be reached".into(), words),
    };
    format!("{cause}: {}", clip(&words.split_whitespace().collect::<Vec<_>>().join(" "), 1000))
}
