//! Who waits for whom.
//!
//! A task's record lists all that it depends on. The graph holds only what is still unmet, so finishing a task
//! costs as much as it has waiters, and releases them in the same decision.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::hash::Hash;

use super::Fleet;
use crate::decision::Change;
use crate::event::EventKind;
use crate::id::TaskId;
use crate::past::Past;
use crate::rejection::Rejection;
use crate::task::{Status, Task, TaskState};

#[derive(Debug, Default)]
pub(super) struct Graph {
    unmet: HashMap<TaskId, BTreeSet<TaskId>>,
    waiters: HashMap<TaskId, BTreeSet<TaskId>>,
    /// Failed and cancelled tasks, for as long as any waits for them.
    halted: BTreeMap<TaskId, Task>,
    /// Unfinished tasks that wait for a person.
    stalled: BTreeSet<TaskId>,
    /// For each task that can't start until a person acts, the nearest halted or stalled one in its way.
    obstacles: HashMap<TaskId, TaskId>,
    are_obstacles_stale: bool,
}

impl Graph {
    pub(super) fn is_waiting(&self, id: TaskId) -> bool {
        self.unmet.contains_key(&id)
    }

    pub(super) fn stalled(&self) -> impl Iterator<Item = TaskId> {
        self.stalled.iter().copied()
    }

    /// Takes note of the state that a task has just been given.
    pub(super) fn observe(&mut self, task: &Task) {
        let status = task.state.status();
        let was_obstacle = self.stalled.remove(&task.id) | self.halted.remove(&task.id).is_some();
        if status.waits_for_person() {
            self.stalled.insert(task.id);
        }
        let was_held_up = self.obstacles.contains_key(&task.id);
        self.are_obstacles_stale |=
            was_obstacle || was_held_up || status.waits_for_person() || status == Status::Todo;
    }

    fn connect(&mut self, waiter: TaskId, awaited: TaskId) {
        self.unmet.entry(waiter).or_default().insert(awaited);
        self.waiters.entry(awaited).or_default().insert(waiter);
        self.are_obstacles_stale = true;
    }

    fn disconnect(&mut self, waiter: TaskId, awaited: TaskId) {
        take_out(&mut self.unmet, waiter, awaited);
        take_out(&mut self.waiters, awaited, waiter);
        if !self.waiters.contains_key(&awaited) {
            self.halted.remove(&awaited);
        }
        let behind = self.obstacles.get(&awaited).unwrap_or(&awaited);
        self.are_obstacles_stale |= self.obstacles.get(&waiter) == Some(behind);
    }

    /// Lets go of all that a task waits for.
    pub(super) fn unlink(&mut self, id: TaskId) {
        for awaited in self.unmet.get(&id).cloned().unwrap_or_default() {
            self.disconnect(id, awaited);
        }
    }
}

fn take_out(sets: &mut HashMap<TaskId, BTreeSet<TaskId>>, key: TaskId, member: TaskId) {
    if sets.get_mut(&key).is_some_and(|set| set.remove(&member) && set.is_empty()) {
        sets.remove(&key);
    }
}

impl Fleet {
    /// The parents and subtasks that a task still waits for.
    pub fn unmet(&self, id: TaskId) -> impl Iterator<Item = &Task> {
        self.graph.unmet.get(&id).into_iter().flatten().filter_map(|id| self.awaited(*id))
    }

    pub fn unmet_count(&self, id: TaskId) -> usize {
        self.graph.unmet.get(&id).map_or(0, BTreeSet::len)
    }

    fn awaited(&self, id: TaskId) -> Option<&Task> {
        self.tasks.get(&id).or_else(|| self.graph.halted.get(&id))
    }

    /// The task that a person must see to before this one can start, however far up the graph that is.
    pub fn obstacle(&self, id: TaskId) -> Option<&Task> {
        self.awaited(*self.graph.obstacles.get(&id)?)
    }

    /// Whether the task is unfinished, and needs no person to go on.
    pub fn can_move(&self, id: TaskId) -> bool {
        self.tasks.get(&id).is_some_and(|task| match task.state.status() {
            Status::Todo => !self.graph.obstacles.contains_key(&id),
            status => status.is_active(),
        })
    }

    /// Each failed or cancelled task that others wait for, and how many do.
    pub(super) fn halted(&self) -> impl Iterator<Item = (&Task, usize)> {
        self.graph
            .halted
            .values()
            .map(|task| (task, self.graph.waiters.get(&task.id).map_or(0, BTreeSet::len)))
    }

    /// Works out afresh what a task waits for. Every unfinished task that it names must be held already.
    pub(super) fn link(&mut self, id: TaskId, after: &[TaskId], awaits: &[TaskId], past: &dyn Past) {
        self.graph.unlink(id);
        for &awaited in after.iter().chain(awaits).filter(|it| self.tasks.contains_key(it)) {
            self.graph.connect(id, awaited);
        }

        let finished = after
            .iter()
            .filter(|it| !self.tasks.contains_key(it))
            .filter_map(|it| self.recall(*it, past).ok());
        let halted = finished.filter(|parent| parent.state.status() != Status::Done).map(Cow::into_owned);
        for parent in halted.collect::<Vec<_>>() {
            self.graph.connect(id, parent.id);
            self.graph.halted.insert(parent.id, parent);
        }
    }

    /// Gives a task other parents. Its state is the caller's business.
    pub(super) fn set_parents(&mut self, id: TaskId, after: Vec<TaskId>, past: &dyn Past) {
        let Some(task) = self.tasks.get(&id).map(|task| Task { after, ..task.clone() }) else { return };
        self.relink(&task, past);
        self.update(id, |own| own.after = task.after);
    }

    /// Brings the graph and the store's links in step with the parents that the task is about to have.
    pub(super) fn relink(&mut self, task: &Task, past: &dyn Past) {
        self.link(task.id, &task.after, &task.awaits, past);
        self.save(Change::LinksRemoved(task.id));
        self.save(Change::links(task));
    }

    /// Releases whatever waited only for a task that has just ended. A child needs its parent to be done.
    pub(super) fn pass_on(&mut self, ended: &Task) {
        self.graph.unlink(ended.id);
        let status = ended.state.status();

        for id in self.graph.waiters.get(&ended.id).cloned().unwrap_or_default() {
            let Some(waiter) = self.tasks.get(&id) else { continue };
            if status != Status::Done && waiter.after.contains(&ended.id) {
                self.graph.halted.entry(ended.id).or_insert_with(|| ended.clone());
                self.graph.are_obstacles_stale = true;
                continue;
            }

            let is_todo = waiter.state == TaskState::Todo;
            if waiter.spec.continues == Some(ended.id) && waiter.attempts == 0 {
                self.update(id, |task| task.session = ended.session);
            }
            self.graph.disconnect(id, ended.id);
            if is_todo && !self.graph.is_waiting(id) {
                self.record_for(id, EventKind::TaskReady, format!("{} has ended: {status}", ended.label()));
                self.release(id, |_| {});
            }
        }
    }

    /// Costs as much as there is behind obstacles, which is mostly nothing.
    pub(super) fn find_obstacles(&mut self) {
        let Graph { waiters, halted, stalled, obstacles, are_obstacles_stale, .. } = &mut self.graph;
        if !std::mem::take(are_obstacles_stale) {
            return;
        }

        obstacles.clear();
        let mut reached: VecDeque<_> = halted.keys().chain(&*stalled).map(|id| (*id, *id)).collect();
        while let Some((id, obstacle)) = reached.pop_front() {
            for waiter in waiters.get(&id).into_iter().flatten() {
                let is_todo = self.tasks.get(waiter).is_some_and(|task| task.state == TaskState::Todo);
                if is_todo && !obstacles.contains_key(waiter) {
                    obstacles.insert(*waiter, obstacle);
                    reached.push_back((*waiter, obstacle));
                }
            }
        }
    }

    /// Refuses a change that would close a circle. `changed` has the label and all the dependencies of each task
    /// that is new or different. Failed and cancelled tasks count, since they can be retried.
    pub(super) fn check_for_cycle(
        &self,
        changed: &BTreeMap<TaskId, (String, Vec<TaskId>)>,
        past: &dyn Past,
    ) -> Result<(), Rejection> {
        let dependencies = |id| match changed.get(&id) {
            Some((_, dependencies)) => dependencies.clone(),
            None => {
                let task = self.recall(id, past).ok().filter(|task| task.state.status() != Status::Done);
                task.iter().flat_map(|task| task.dependencies()).collect()
            }
        };
        let label = |id| match changed.get(&id) {
            Some((label, _)) => label.clone(),
            None => self.recall(id, past).map_or_default(|task| task.label()),
        };
        let order = parents_first(changed.keys().copied(), dependencies);
        order.map(drop).map_err(|cycle| Rejection::Cycle(cycle.into_iter().map(label).collect()))
    }
}

/// All that `starts` reach, each after its parents; or else a cycle, in which each is followed by a parent.
pub(super) fn parents_first<T: Copy + Eq + Hash>(
    starts: impl IntoIterator<Item = T>,
    parents: impl Fn(T) -> Vec<T>,
) -> Result<Vec<T>, Vec<T>> {
    let (mut order, mut is_placed) = (Vec::new(), HashMap::new());
    // A chain can be as long as a plan, which is too deep for the call stack.
    let mut path: Vec<(T, std::vec::IntoIter<T>)> = Vec::new();
    let mut starts = starts.into_iter();

    loop {
        let next = path.last_mut().map_or_else(|| starts.next(), |(_, parents)| parents.next());
        match next.map(|node| (node, is_placed.get(&node))) {
            Some((_, Some(true))) => {}
            Some((node, Some(false))) => {
                return Err(path.iter().map(|(step, _)| *step).skip_while(|step| *step != node).collect());
            }
            Some((node, None)) => {
                is_placed.insert(node, false);
                path.push((node, parents(node).into_iter()));
            }
            None => {
                let Some((node, _)) = path.pop() else { return Ok(order) };
                is_placed.insert(node, true);
                order.push(node);
            }
        }
    }
}
