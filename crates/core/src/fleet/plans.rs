//! Applying a plan: all of it or none.

mod earlier;

use std::collections::{HashMap, HashSet};

use self::earlier::Matching;
use super::Fleet;
use super::graph::parents_first;
use super::submission::Fault;
use super::turfs::Claim;
use crate::decision::Change;
use crate::hash::Digest;
use crate::id::TaskId;
use crate::limits;
use crate::name;
use crate::past::Past;
use crate::plan::{Applied, Draft, Entry, Fate, Fingerprint, Plan, PlanRecord};
use crate::rejection::{Kind, Rejection};
use crate::repo::Target;
use crate::task::Task;

/// A draft that has passed its checks.
struct Step {
    draft: Draft,
    print: Fingerprint,
    /// What it is known by from one application to the next.
    handle: String,
    target: Option<Target>,
    parents: Vec<Parent>,
}

#[derive(Clone, Copy)]
pub(super) enum Parent {
    Planned(usize),
    Outside(TaskId),
}

impl Step {
    fn planned_parents(&self) -> impl Iterator<Item = usize> {
        self.parents
            .iter()
            .filter_map(|parent| if let Parent::Planned(place) = parent { Some(*place) } else { None })
    }

    fn entry(&self, task: TaskId) -> (String, Entry) {
        (self.handle.clone(), Entry { task, repo: self.draft.repo.clone(), print: self.print })
    }

    fn label(&self) -> String {
        self.draft.spec.name.as_ref().map_or_else(|| self.draft.spec.title.clone(), ToString::to_string)
    }
}

impl Fleet {
    pub(super) fn apply(&mut self, plan: Plan, past: &dyn Past) -> Result<(), Rejection> {
        let Plan { tasks, digest, source, again, dry_run } = plan;
        let earlier = if again { None } else { past.plan(digest, source.as_deref()) };
        let mut steps = self.check_plan(tasks, past)?;
        self.place_steps(&mut steps, earlier.as_ref(), past);
        let order = parents_first(0..steps.len(), |place| steps[place].planned_parents().collect());
        let order = order.map_err(|cycle| {
            Rejection::Cycle(cycle.iter().map(|place| steps[*place].label()).collect()).at(cycle[0], "after")
        })?;

        let mut matching = Matching::new(earlier.as_ref(), past);
        for &place in &order {
            let matched = self.match_step(place, &mut steps[place], &mut matching);
            matched.map_err(|Fault(key, rejection)| rejection.at(place, key))?;
        }
        let mut applied: Vec<_> = matching.fates.into_values().collect();
        self.check_changes(&steps, &applied, past)?;
        self.check_branches(&steps)?;
        self.name_overlaps(&steps, &mut applied);

        let (left_over, dropped) = self.left_over(earlier.as_ref(), &steps);
        let entries = steps.iter().zip(&applied).map(|(step, it)| step.entry(it.id));
        let record = PlanRecord { digest, source, tasks: entries.chain(left_over).collect() };
        if !dry_run {
            self.carry_out(steps, &order, &applied, past);
            self.decision.changes.extend((earlier.as_ref() != Some(&record)).then_some(Change::Plan(record)));
        }
        applied.extend(dropped);
        self.decision.applied = applied;
        Ok(())
    }

    fn check_plan(&self, tasks: Vec<(Draft, Fingerprint)>, past: &dyn Past) -> Result<Vec<Step>, Rejection> {
        if !(1..=limits::PLAN_TASKS).contains(&tasks.len()) {
            return Err(Rejection::PlanSize { count: tasks.len() });
        }
        let names = tasks.iter().map(|(draft, _)| draft.spec.name.as_ref().map(ToString::to_string));
        let named = index(names, "name", "tasks are named")?;
        index(tasks.iter().map(|(draft, _)| draft.key.clone()), "key", "tasks have the key")?;

        let mut twins: HashMap<Digest, usize> = HashMap::new();
        let check = |(place, (mut draft, print)): (usize, (Draft, Fingerprint))| {
            let target =
                self.check_draft(&mut draft).map_err(|Fault(key, rejection)| rejection.at(place, key))?;
            let parents = draft.after.iter().map(|typed| find_parent(typed, &named, past));
            let parents = parents.collect::<Result<_, _>>().map_err(|unknown| unknown.at(place, "after"))?;
            let mut unnamed = || {
                format!(
                    "{} {}",
                    print.substance,
                    twins.entry(print.substance).and_modify(|n| *n += 1).or_default()
                )
            };
            let name = draft.spec.name.as_ref().map_or_else(&mut unnamed, ToString::to_string);
            let branch: String = draft.branch.iter().map(|branch| format!(":{branch}")).collect();
            let handle = format!("{}{branch}/{name}", draft.repo.as_ref().map_or("", name::Name::as_str));
            Ok(Step { draft, print, handle, target, parents })
        };
        tasks.into_iter().enumerate().map(check).collect()
    }

    /// Only a task that was already on the board can close a circle through tasks outside the plan.
    fn check_changes(&self, steps: &[Step], applied: &[Applied], past: &dyn Past) -> Result<(), Rejection> {
        let Some(first) = applied.iter().position(|it| it.fate == Fate::Changed) else { return Ok(()) };
        let changed =
            steps.iter().zip(applied).filter(|(_, it)| it.fate != Fate::Unchanged).map(|(step, it)| {
                let awaits = self.tasks.get(&it.id).into_iter().flat_map(|task| &task.awaits);
                (it.id, (step.label(), it.after.iter().chain(awaits).copied().collect()))
            });
        self.check_for_cycle(&changed.collect(), past).map_err(|cycle| {
            let members: HashSet<_> =
                if let Rejection::Cycle(labels) = &cycle { labels.iter().collect() } else { HashSet::new() };
            let closes_it =
                |(step, it): (&Step, &Applied)| it.fate == Fate::Changed && members.contains(&step.label());
            let place = steps.iter().zip(applied).position(closes_it).unwrap_or(first);
            cycle.at(place, "after")
        })
    }

    fn check_branches(&self, steps: &[Step]) -> Result<(), Rejection> {
        let mut planned = HashSet::new();
        for (place, target) in
            steps.iter().enumerate().filter_map(|(place, it)| Some((place, it.target.as_ref()?)))
        {
            if planned.insert(target) {
                self.check_branch(target, planned.iter().copied())
                    .map_err(|clash| clash.at(place, "branch"))?;
            }
        }
        Ok(())
    }

    fn name_overlaps(&self, steps: &[Step], applied: &mut [Applied]) {
        let open = steps
            .iter()
            .zip(&*applied)
            .filter(|(_, it)| it.fate == Fate::Created || self.tasks.contains_key(&it.id));
        let claims = open.filter(|(step, _)| !step.draft.spec.turf.is_empty()).filter_map(|(step, it)| {
            Some(Claim {
                task: it.id,
                label: step.label(),
                target: step.target.as_ref()?,
                paths: &step.draft.spec.turf,
            })
        });
        let mut overlaps = self.overlaps(&claims.collect::<Vec<_>>());
        applied.iter_mut().for_each(|it| it.overlaps = overlaps.remove(&it.id).unwrap_or_default());
    }

    /// Parents go first, and yet the board lists the tasks as the plan does.
    fn carry_out(&mut self, steps: Vec<Step>, order: &[usize], applied: &[Applied], past: &dyn Past) {
        let seqs = applied.iter().map(|it| if it.fate == Fate::Created { self.next_seq() } else { 0 });
        let mut steps: Vec<_> = seqs.zip(steps).map(Some).collect();
        for &place in order {
            let Some((seq, Step { draft, target, .. })) = steps[place].take() else { continue };
            let Applied { id, fate, after, .. } = applied[place].clone();
            match fate {
                Fate::Created => {
                    self.add_task(Task { after, ..self.task_from(draft, id, seq, target) }, past)
                }
                Fate::Changed => self.change(id, draft.spec, after, past),
                Fate::Unchanged | Fate::Dropped => {}
            }
        }
    }
}

/// The place of each value that is there, which must be its only one.
pub(super) fn index(
    values: impl Iterator<Item = Option<String>>,
    key: &'static str,
    what: &'static str,
) -> Result<HashMap<String, usize>, Rejection> {
    let mut places = HashMap::new();
    for (place, value) in values.enumerate().filter_map(|(place, value)| Some((place, value?))) {
        if places.insert(value.clone(), place).is_some() {
            return Err(Rejection::Duplicate { what, name: value }.at(place, key));
        }
    }
    Ok(places)
}

pub(super) fn find_parent(
    typed: &str,
    planned: &HashMap<String, usize>,
    past: &dyn Past,
) -> Result<Parent, Rejection> {
    let place = typed.parse::<name::Name>().ok().and_then(|name| planned.get(name.as_str()));
    match place.map_or_else(|| past.find(typed).map(Parent::Outside), |place| Ok(Parent::Planned(*place))) {
        Err(Rejection::Unknown { name, closest, .. }) => {
            let mut known: Vec<_> = planned.keys().map(String::as_str).collect();
            known.sort_unstable();
            Err(Rejection::Unknown {
                kind: Kind::Task,
                closest: name::closest(typed, known).or(closest),
                name,
            })
        }
        found => found,
    }
}
