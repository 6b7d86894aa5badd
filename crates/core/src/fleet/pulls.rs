//! The branches that become pull requests: which work has one, and how it keeps step with that work.

mod fixes;
mod reasons;
mod sightings;

use super::{Fleet, Lane};
use crate::autonomy::Autonomy;
use crate::decision::Change;
use crate::event::EventKind;
use crate::id::TaskId;
use crate::input::Copied;
use crate::past::Past;
use crate::plan::Draft;
use crate::pull::{Footing, Phase, Pull};
use crate::rejection::Rejection;
use crate::repo::{Branch, BranchName, Intent, Repo, Target};
use crate::spec::TaskSpec;
use crate::task::{Status, Task};

impl Fleet {
    pub fn pull(&self, target: &Target) -> Option<&Pull> {
        self.branch(target)?.pull.as_deref()
    }

    /// The branch of the pull request that the task works for, or that has a copy of its work.
    pub fn pull_of(&self, task: &Task) -> Option<&Branch> {
        let own = self.branch(task.target.as_ref()?);
        let has = |branch: &&Branch, is_own: bool| {
            branch.pull.as_ref().is_some_and(|pull| {
                !pull.missed.contains(&task.id)
                    && (is_own || pull.owner == task.id || pull.landed.contains(&task.id))
            })
        };
        own.filter(|branch| has(branch, true)).or_else(|| self.branches().find(|branch| has(branch, false)))
    }

    /// Those that the shell is to follow on their forges.
    pub fn followed_pulls(&self) -> impl Iterator<Item = (&Repo, &Branch, &Pull)> {
        self.branches().filter_map(|branch| {
            let (pull, repo) = (branch.pull.as_deref()?, self.repo(branch.target.repo)?);
            let is_untold = pull.issue.is_some_and(|issue| !issue.is_told);
            (repo.lets_out(pull) && (branch.is_on_forge() || is_untold)).then_some((repo, branch, pull))
        })
    }

    /// Whether nothing more will come of it unless a person acts.
    pub fn is_over(&self, target: &Target) -> bool {
        let (Some(lane), Some(pull)) = (self.lanes.get(target), self.pull(target)) else { return true };
        pull.has_ended() || (lane.open.is_empty() && pull.footing != Footing::Own)
    }

    /// Whether a task that names no branch gets one of its own.
    pub(super) fn wants_own_branch(&self, draft: &Draft) -> bool {
        let repo = draft.repo.as_ref().and_then(|name| self.repo_named(name.as_str()).ok());
        draft.branch.is_none() && repo.is_some_and(|repo| repo.autonomy == Autonomy::Pr)
    }

    /// The task's, if more work can join its pull request.
    pub(super) fn open_pull_target(&self, task: TaskId, past: &dyn Past) -> Option<Target> {
        let branch = self.pull_of(&*self.recall(task, past).ok()?)?;
        branch.pull.as_ref().filter(|pull| !pull.has_ended()).map(|_| branch.target.clone())
    }

    /// Makes the task's branch if that is new, and holds back any pull request of it until the task has ended.
    pub(super) fn enter_branch(&mut self, task: &Task) {
        let Some((target, repo)) = task.target.clone().zip(self.repo_of(task)) else { return };
        let is_new_pull =
            repo.autonomy == Autonomy::Pr && target.branch.is_fleets() && !self.lanes.contains_key(&target);
        if let Some(tip) = self.tip(&repo.trunk_target()).filter(|_| is_new_pull) {
            let branch = Branch { pull: Some(Pull::new(task.id).into()), ..Branch::new(target.clone(), tip) };
            self.save(Change::Branch(branch.clone()));
            self.lanes.insert(target.clone(), Lane::new(branch));
        }

        self.open_branch(&target, None);
        self.update_pull(&target, |pull| {
            pull.halted.remove(&task.id);
            pull.retell();
            pull.stir();
        });
    }

    pub(super) fn leave_branch(&mut self, task: &Task) {
        if let Some(target) = task.target.as_ref().filter(|_| task.status() != Status::Done) {
            self.halt_pull(target, std::slice::from_ref(task));
        }
    }

    /// It waits for these to be retried, except that a subtask's creator answers for it.
    fn halt_pull(&mut self, target: &Target, tasks: &[Task]) {
        let Some(pull) = self.pull(target) else { return };
        let own = tasks.iter().filter(|task| task.origin.is_none() || pull.fixes.contains(&task.id));
        let new: Vec<_> = own.map(|task| task.id).filter(|id| !pull.halted.contains(id)).collect();
        if !new.is_empty() {
            self.update_pull(target, |pull| pull.halted.extend(new));
        }
    }

    /// Its branch has moved, by those tasks' work or from outside.
    pub(super) fn pull_moved(&mut self, target: &Target, landed: Vec<TaskId>) {
        if self.pull(target).is_some_and(Pull::is_merged) {
            let tasks = landed.iter().filter_map(|id| self.tasks.get(id)).cloned().collect();
            return self.miss_merge(target, tasks);
        }
        self.update_pull(target, |pull| {
            pull.footing = Footing::Own;
            pull.add_landed(landed);
            pull.stir();
        });
        self.owe_pull(target);
    }

    fn miss_merge(&mut self, target: &Target, tasks: Vec<Task>) {
        for task in tasks {
            let advice = format!(
                "its work came too late for its pull request's merge; `fleet pr {}` opens another",
                task.id
            );
            self.record_about(&task, EventKind::PullStuck, advice);
            self.update_pull(target, |pull| _ = pull.missed.insert(task.id));
        }
    }

    pub(super) fn drop_branch(&mut self, target: &Target) {
        self.lanes.remove(target);
        self.save(Change::BranchRemoved(target.clone()));
    }

    /// Whether a copy of the task's work is to have all of its branch, which is so once for a branch that a person has named.
    pub fn copies_branch(&self, task: &Task) -> bool {
        task.target.as_ref().zip(self.repo_of(task)).is_some_and(|(target, repo)| {
            let copy = target.branch.carried().map(|branch| Target { repo: repo.id, branch });
            target.branch != repo.trunk
                && self.pull(target).is_none()
                && copy.is_ok_and(|it| !self.lanes.contains_key(&it))
        })
    }

    /// Where a copy of the task's work would go.
    pub fn copy_target(&self, task: &Task) -> Result<Target, Rejection> {
        let (target, repo) =
            task.target.as_ref().zip(self.repo_of(task)).ok_or(Rejection::NeedsRepo("a pull request"))?;
        repo.upstream().ok_or_else(|| Rejection::NoUpstream(repo.name.clone()))?;
        if task.status() != Status::Done {
            return Err(Rejection::NothingToPull("the task is not done"));
        }
        let own = task.spec.branch_name(task.id);
        let branch = match self.copies_branch(task) {
            true => target.branch.carried()?,
            false if own == target.branch => own.carried()?,
            false => own,
        };
        let copy = Target { repo: repo.id, branch };
        self.check_branch(&copy, []).map(|()| copy)
    }

    /// For one that exists, it renews the fix rounds and tries again whatever has failed.
    pub(super) fn ask_for_pull(
        &mut self,
        id: TaskId,
        copy: Option<Copied>,
        past: &dyn Past,
    ) -> Result<(), Rejection> {
        let task = self.recall(id, past)?.into_owned();
        let target = match self.pull_of(&task) {
            Some(branch) => branch.target.clone(),
            None => self.adopt_copy(&task, copy)?,
        };
        if self.pull(&target).is_some_and(|pull| pull.footing != Footing::Own) {
            return Err(Rejection::NothingToPull("nothing has landed on its branch"));
        }
        if self.pull(&target).is_some_and(Pull::is_merged) {
            return Err(Rejection::NothingToPull("its pull request is merged"));
        }

        let was_closed = self.pull(&target).is_some_and(|pull| pull.phase == Phase::Closed);
        self.record_about(&task, EventKind::PullAsked, target.branch.to_string());
        self.update_pull(&target, |pull| {
            if pull.phase == Phase::Closed {
                pull.ended = pull.page.take().map_or(pull.ended, |page| page.number);
            }
            if pull.phase != Phase::Ready {
                pull.phase = Phase::Working;
            }
            (pull.is_asked, pull.rounds, pull.blamed) = (true, 0, None);
            pull.halted.clear();
            pull.retell();
        });
        self.send_again(&target, was_closed);
        self.wake_parked(&target);
        Ok(())
    }

    fn adopt_copy(&mut self, task: &Task, copy: Option<Copied>) -> Result<Target, Rejection> {
        let target = self.copy_target(task)?;
        let Copied { tip, tasks } =
            copy.ok_or(Rejection::NothingToPull("upstream has all that it changed"))?;
        if self.lanes.contains_key(&target) {
            return Err(Rejection::BranchClash(target.branch.clone(), target.branch));
        }

        let mut pull = Pull { footing: Footing::Own, ..Pull::new(task.id) };
        pull.add_landed(tasks);
        let branch = Branch { pull: Some(pull.into()), ..Branch::new(target.clone(), tip) };
        self.lanes.insert(target.clone(), Lane::new(branch));
        self.promise(&target, Intent::from_outside(tip));
        Ok(target)
    }

    pub(super) fn update_pull(&mut self, target: &Target, change: impl FnOnce(&mut Pull)) {
        let Some(Lane { branch, .. }) = self.lanes.get_mut(target) else { return };
        let Some(pull) = &mut branch.pull else { return };
        let before = pull.clone();
        change(pull);
        if *pull != before {
            self.decision.changes.push(Change::Branch(branch.clone()));
        }
    }
}

impl TaskSpec {
    pub(super) fn branch_name(&self, mark: TaskId) -> BranchName {
        BranchName::for_work(self.name.as_ref().map_or(&self.title, |name| name.as_str()), mark)
    }
}
