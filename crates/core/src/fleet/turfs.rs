//! Keeping tasks whose turfs overlap from running together.

use std::collections::HashMap;

use super::Fleet;
use super::schedule::Demand;
use crate::id::TaskId;
use crate::path::RepoPath;
use crate::repo::Target;
use crate::stage::Stage;
use crate::task::{Status, Task};
use crate::turf::{self, Turf};

/// How many of the tasks that overlap with one are named.
const NAMED: usize = 5;

/// A task's turf, whether or not the task is on the board yet.
pub(super) struct Claim<'a> {
    pub(super) task: TaskId,
    pub(super) label: String,
    pub(super) target: &'a Target,
    pub(super) paths: &'a [RepoPath],
}

impl Task {
    /// From the start of a session until its result has landed, unless it has to wait for someone.
    pub(super) fn holds_turf(&self) -> bool {
        let is_at_work = match self.status() {
            Status::Running => self.stage == Stage::Work,
            status => matches!(status, Status::Checking | Status::Landing),
        };
        is_at_work && !self.spec.turf.is_empty()
    }
}

impl Fleet {
    pub fn turf(&self, task: &Task) -> Turf {
        Turf {
            own: task.spec.turf.clone(),
            shared: task.target.iter().flat_map(|it| self.shared(it)).cloned().collect(),
        }
    }

    fn shared(&self, target: &Target) -> &[RepoPath] {
        self.repos.get(&target.repo).map_or(&[], |repo| &repo.rules.shared)
    }

    /// A task that holds some of the turf in demand, and which part.
    pub(super) fn occupant<'a>(&'a self, demand: &'a Demand) -> Option<(&'a Task, &'a RepoPath)> {
        let (target, paths) = demand.turf.as_ref()?;
        let mut holders = self.lanes.get(target)?.holders.iter().filter_map(|id| self.tasks.get(id));
        holders
            .find_map(|holder| Some((holder, turf::overlap(paths, &holder.spec.turf, self.shared(target))?)))
    }

    /// For each claim, some of the other claims and unfinished tasks that hold one of its paths.
    pub(super) fn overlaps(&self, claims: &[Claim]) -> HashMap<TaskId, Vec<String>> {
        let claimed: HashMap<_, _> = claims.iter().map(|claim| (claim.task, claim)).collect();
        let others =
            self.tasks().filter(|task| !task.spec.turf.is_empty() && !claimed.contains_key(&task.id));
        let mut others: Vec<_> = others.collect();
        others.sort_by_key(|task| task.seq);
        let others: Vec<_> = others
            .into_iter()
            .filter_map(|it| {
                Some(Claim {
                    task: it.id,
                    label: it.label(),
                    target: it.target.as_ref()?,
                    paths: &it.spec.turf,
                })
            })
            .collect();

        let mut owners: HashMap<_, Vec<&Claim>> = HashMap::new();
        for claim in claims.iter().chain(&others) {
            claim
                .paths
                .iter()
                .for_each(|path| owners.entry((claim.target, path.as_str())).or_default().push(claim));
        }

        let mut overlaps: HashMap<_, Vec<String>> = HashMap::new();
        for inner in claims.iter().chain(&others) {
            let own = inner
                .paths
                .iter()
                .filter(|path| !self.shared(inner.target).iter().any(|it| it.holds(path.as_str())));
            let outers = own
                .flat_map(RepoPath::ancestors)
                .filter_map(|path| owners.get(&(inner.target, path)))
                .flatten();
            for outer in outers.filter(|outer| outer.task != inner.task).take(NAMED) {
                for (one, other) in [(inner, *outer), (*outer, inner)] {
                    let named = overlaps.entry(one.task).or_default();
                    named.extend(
                        (named.len() < NAMED && !named.contains(&other.label)).then(|| other.label.clone()),
                    );
                }
            }
        }
        overlaps
    }
}
