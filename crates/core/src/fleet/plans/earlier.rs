//! Matching a plan's tasks with those of its last application, so that none is made twice.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Fleet, Parent, Step};
use crate::fleet::submission::{Fault, distinct};
use crate::id::TaskId;
use crate::past::Past;
use crate::plan::{Applied, Entry, Fate, PlanRecord};
use crate::rejection::Rejection;
use crate::spec::TaskSpec;
use crate::task::{Status, Task};

const KEY_TAKEN: &str = "its key is that of an earlier task, which stays as it is";

/// What is known while a plan's steps are matched, parents first.
pub(super) struct Matching<'a> {
    earlier: Option<&'a PlanRecord>,
    past: &'a dyn Past,
    /// By the step's place in the plan.
    pub(super) fates: BTreeMap<usize, Applied>,
    /// The task that now stands for each one which has been made anew.
    successors: HashMap<TaskId, TaskId>,
}

impl<'a> Matching<'a> {
    pub(super) fn new(earlier: Option<&'a PlanRecord>, past: &'a dyn Past) -> Self {
        Self { earlier, past, fates: BTreeMap::new(), successors: HashMap::new() }
    }

    fn entry(&self, step: &Step) -> Option<&'a Entry> {
        self.earlier?.tasks.get(&step.handle)
    }

    fn parents(&self, step: &Step) -> Vec<TaskId> {
        distinct(step.parents.iter().map(|parent| match parent {
            Parent::Planned(place) => self.fates[place].id,
            Parent::Outside(id) => *id,
        }))
    }

    /// A file that was applied to a repository is easily applied again from outside it.
    fn check_repo(&self, step: &Step) -> Result<(), Fault> {
        let is_all_in_repos = |earlier: &PlanRecord| earlier.tasks.values().all(|entry| entry.repo.is_some());
        let namesake =
            self.earlier.filter(|it| step.target.is_none() && is_all_in_repos(it)).and_then(|earlier| {
                earlier.tasks.iter().find(|(handle, _)| handle.ends_with(&step.handle))?.1.repo.clone()
            });
        namesake.map_or(Ok(()), |repo| Err(Fault("repo", Rejection::AppliedElsewhere(repo))))
    }
}

impl Fleet {
    /// An unfinished task stays on its branch. With `pr`, the rest share one in each repository, as they are one piece of work.
    pub(super) fn place_steps(&mut self, steps: &mut [Step], earlier: Option<&PlanRecord>, past: &dyn Past) {
        let entry = |step: &Step| earlier?.tasks.get(&step.handle).map(|entry| entry.task);
        let wanting = steps.iter().filter(|step| self.wants_own_branch(&step.draft));
        let open = wanting.filter_map(|step| self.open_pull_target(entry(step)?, past));
        let mut shared: HashMap<_, _> = open.map(|target| (target.repo, target.branch)).collect();

        for step in steps.iter_mut().filter(|step| step.draft.branch.is_none()) {
            let held = entry(step).and_then(|id| self.tasks.get(&id));
            let (held, wants_own) =
                (held.and_then(|task| task.target.clone()), self.wants_own_branch(&step.draft));
            let Some(target) = &mut step.target else { continue };
            if let Some(held) =
                held.filter(|held| held.repo == target.repo && (wants_own || held.branch.is_fleets()))
            {
                *target = held;
            } else if wants_own {
                let own = || step.draft.spec.branch_name(self.ids.next());
                target.branch = shared.entry(target.repo).or_insert_with(own).clone();
            }
        }
    }

    /// Decides what becomes of the step, and leaves in it the spec that its task is to have.
    pub(super) fn match_step(
        &mut self,
        place: usize,
        step: &mut Step,
        matching: &mut Matching,
    ) -> Result<(), Fault> {
        let entry = matching.entry(step);
        // Its key may have led to a task of another repository, which this plan's options weren't checked for.
        let own = |entry: &Entry| self.tasks.get(&entry.task).filter(|task| task.target == step.target);
        let applied = match entry.and_then(|entry| Some((entry, own(entry)?))) {
            Some((entry, task)) => self.match_unfinished(step, task, entry, matching)?,
            None => {
                // One look is enough, as the whole plan has the same default.
                if place == 0 {
                    matching.check_repo(step)?;
                }
                self.match_ended(step, entry, matching)
            }
        };
        matching.successors.extend(entry.map(|entry| (entry.task, applied.id)));
        matching.fates.insert(place, applied);
        Ok(())
    }

    /// Unless its own part of the file has changed, it keeps whatever `fleet edit` has made of it.
    fn match_unfinished(
        &self,
        step: &mut Step,
        task: &Task,
        entry: &Entry,
        matching: &Matching,
    ) -> Result<Applied, Fault> {
        let after = if entry.print == step.print {
            step.draft.spec = TaskSpec { purpose: step.draft.spec.purpose.take(), ..task.spec.clone() };
            distinct(task.after.iter().map(|parent| *matching.successors.get(parent).unwrap_or(parent)))
        } else if step.draft.key.is_some() && step.draft.key != task.key {
            return Err(Fault("key", Rejection::KeyChanged(task.label())));
        } else {
            matching.parents(step)
        };

        let changes = self.check_change(task, &step.draft.spec, &after)?;
        let fate = if changes.is_empty() { Fate::Unchanged } else { Fate::Changed };
        let warning = if changes.is_empty() { None } else { self.warning(&step.draft.spec) };
        Ok(Applied { changes, warning, ..Applied::new(task.id, fate, after) })
    }

    /// Work that is done is not paid for again just because it would now be run differently.
    fn match_ended(&mut self, step: &Step, entry: Option<&Entry>, matching: &Matching) -> Applied {
        let is_done = |id| matching.past.task(id).is_some_and(|task| task.state.status() == Status::Done);
        let has_new_parent = step.planned_parents().any(|place| matching.fates[&place].fate == Fate::Created);
        let same = entry.filter(|entry| {
            let is_same_work = entry.print.substance == step.print.substance;
            !has_new_parent && (entry.print == step.print || (is_same_work && is_done(entry.task)))
        });
        let keyed = || matching.past.keyed(step.draft.key.as_deref()?);

        let (id, fate, warning) = match (same, keyed()) {
            (Some(entry), _) => (entry.task, Fate::Unchanged, None),
            (None, Some(id)) => (id, Fate::Unchanged, Some(KEY_TAKEN.into())),
            (None, None) => (self.ids.next(), Fate::Created, self.warning(&step.draft.spec)),
        };
        Applied { warning, ..Applied::new(id, fate, matching.parents(step)) }
    }

    /// The earlier entries that the plan no longer has and that must be remembered, and of those the dropped tasks.
    /// The rest are from its application to another repository.
    pub(super) fn left_over(
        &self,
        earlier: Option<&PlanRecord>,
        steps: &[Step],
    ) -> (Vec<(String, Entry)>, Vec<Applied>) {
        let handles: HashSet<_> = steps.iter().map(|step| &step.handle).collect();
        let repos: HashSet<_> = steps.iter().map(|step| &step.draft.repo).collect();
        let gone =
            earlier.iter().flat_map(|record| &record.tasks).filter(|(handle, _)| !handles.contains(handle));
        let kept: Vec<_> = gone
            .filter(|(_, entry)| self.tasks.contains_key(&entry.task) || !repos.contains(&entry.repo))
            .map(|(handle, entry)| (handle.clone(), entry.clone()))
            .collect();

        let dropped = kept.iter().filter(|(_, entry)| repos.contains(&entry.repo));
        let dropped = dropped.map(|(_, entry)| Applied::new(entry.task, Fate::Dropped, Vec::new())).collect();
        (kept, dropped)
    }
}
