//! Tasks that agents make.
//!
//! Every subtask counts against the tree of the task that a person submitted. The first one past a bound is held
//! for that person, and any more are refused, so they are told once.

use std::iter::successors;

use super::Fleet;
use super::submission::distinct;
use crate::actor::Actor;
use crate::attempt::Purpose;
use crate::decision::Change;
use crate::event::EventKind;
use crate::id::TaskId;
use crate::limits;
use crate::name::Name;
use crate::past::Past;
use crate::plan::{Applied, Fate};
use crate::rejection::Rejection;
use crate::spec::{Goal, Options, TaskSpec};
use crate::task::{Origin, Status, Task, TaskState, Tree};

impl Fleet {
    pub(super) fn add_subtask(
        &mut self,
        (goal, options): (Goal, Options),
        after: Vec<TaskId>,
        wait: bool,
        past: &dyn Past,
    ) -> Result<(), Rejection> {
        let Actor::Agent { attempt, .. } = self.actor else { return Err(Rejection::SessionOver) };
        let creator = self.work_session(attempt)?.clone();
        if creator.spec.request().is_some() {
            return Err(Rejection::NotAllowed("not make subtasks if its task was planned"));
        }
        let origin @ Origin { root, depth, .. } = creator.origin_below();
        let mut tree = past.tree(root).unwrap_or_else(|| Tree::new(root));
        if let Some(held) = tree.held {
            return Err(Rejection::TreeFull { held });
        }

        let mut spec = inherit(&creator.spec, goal, options)?;
        spec.name =
            spec.name.and_then(|wish| wish.variants().find(|name| self.is_free_for_subtask(name, past)));
        spec.meet_needs_of(self.repo_of(&creator));
        self.check_spec(&spec, self.repo_of(&creator))?;
        let (id, after) = (self.ids.next(), distinct(after));
        if wait {
            let label = spec.name.as_ref().map_or_else(|| "the subtask".into(), ToString::to_string);
            let waits = creator.dependencies().chain([id]).collect();
            self.check_for_cycle(
                &[(creator.id, (creator.label(), waits)), (id, (label, after.clone()))].into(),
                past,
            )?;
        }

        tree.size += 1;
        tree.held = (tree.size > tree.most || depth > tree.deepest).then_some(id);
        self.save(Change::Tree(tree));
        let excess = self.excess(&spec, &creator);
        let warning = tree.held.map(|_| HELD.into()).or(excess.clone()).or_else(|| self.warning(&spec));
        self.decision.applied.push(Applied { warning, ..Applied::new(id, Fate::Created, after.clone()) });

        let (seq, origin) = (self.next_seq(), Some(origin));
        let task = self.new_task(id, seq, spec, creator.target.clone());
        self.add_task(Task { after, origin, trace: creator.trace.clone(), ..task }, past);
        if tree.held.is_some() {
            self.as_fleet(|fleet| fleet.hold_subtask(id));
        } else if let Some(excess) = excess {
            self.as_fleet(|fleet| fleet.block(id, excess));
        }
        if wait {
            self.await_subtask(creator, id, past);
        }
        Ok(())
    }

    /// An agent writes a subtask's goal, so whatever that is granted would be the agent's to use.
    fn excess(&self, subtask: &TaskSpec, creator: &Task) -> Option<String> {
        let own = self.secrets_for(creator, Purpose::Work);
        let secret = subtask.role.as_ref()?.secrets.iter().find(|name| !own.contains(name));
        let name = secret.or(subtask.devices().iter().find(|name| !creator.spec.devices().contains(name)))?;
        Some(format!("its role has {name}, which {} lacks, so a person must let it run", creator.label()))
    }

    /// A name means the newest task that has it, so an agent must not take one that a person may be about to type.
    pub(super) fn is_free_for_subtask(&self, name: &Name, past: &dyn Past) -> bool {
        let holder = past.find(name.as_str()).and_then(|id| self.recall(id, past));
        holder.map_or(true, |holder| holder.origin.is_some() && holder.state.status().is_finished())
    }

    fn await_subtask(&mut self, mut creator: Task, subtask: TaskId, past: &dyn Past) {
        creator.awaits.push(subtask);
        self.link(creator.id, &creator.after, &creator.awaits, past);
        self.update(creator.id, |task| (task.awaits, task.is_behind) = (creator.awaits, true));
    }

    /// A subtask has been retried. If its creator waited for it and has not resumed since, it waits again.
    pub(super) fn await_again(&mut self, id: TaskId, subtask: TaskId, past: &dyn Past) {
        let Some(creator) = self.tasks.get(&id).filter(|it| it.awaits.contains(&subtask)).cloned() else {
            return;
        };
        self.link(id, &creator.after, &creator.awaits, past);
        self.update(id, |task| task.is_behind = true);

        if creator.state.status() == Status::Ready {
            self.record_for(id, EventKind::TaskWaiting, "a subtask that it waited for was retried");
            self.release(id, |_| {});
        }
    }

    pub(super) fn hold_subtask(&mut self, id: TaskId) {
        self.record_for(id, EventKind::TaskInReview, held_reason());
        self.update(id, |task| task.state = TaskState::Held);
    }

    pub(super) fn let_tree_grow(&mut self, held: &Task, past: &dyn Past) {
        if let Some((origin, tree)) = held.origin.and_then(|origin| Some((origin, past.tree(origin.root)?))) {
            let most = tree.most.max(tree.size - 1 + limits::SUBTASKS);
            let deepest = tree.deepest + if origin.depth > tree.deepest { limits::SUBTASK_DEPTH } else { 0 };
            self.save(Change::Tree(Tree { most, deepest, held: None, ..tree }));
        }
        self.release(held.id, |_| {});
    }

    /// The subtasks below a task that can still be stopped, oldest first. Those between may have ended.
    pub(super) fn descendants(&self, ancestor: &Task, past: &dyn Past) -> Vec<Task> {
        let root = ancestor.origin.map_or(ancestor.id, |origin| origin.root);
        let descends = |origin: Origin| {
            let mut creators = successors(Some(origin.creator), |id| self.recall(*id, past).ok()?.creator());
            origin.root == root && creators.any(|creator| creator == ancestor.id)
        };
        let subtasks =
            self.tasks().filter(|task| task.state != TaskState::Landing && task.origin.is_some_and(descends));
        let mut subtasks: Vec<_> = subtasks.cloned().collect();
        subtasks.sort_by_key(|task| task.seq);
        subtasks
    }
}

const HELD: &str = "its tree of subtasks has reached a bound, so it waits for a person's approval";

pub(super) fn held_reason() -> String {
    let (count, depth) = (limits::SUBTASKS, limits::SUBTASK_DEPTH);
    format!(
        "its tree of subtasks has reached a bound; an approval allows {count} more tasks, or {depth} more levels"
    )
}

/// A subtask is like its creator unless it names a role. It always keeps the gate and the review, or it would be a way round them.
fn inherit(creator: &TaskSpec, goal: Goal, options: Options) -> Result<TaskSpec, Rejection> {
    if options.engine.is_some() && creator.role.as_ref().is_some_and(|role| role.tools.is_some()) {
        return Err(Rejection::NotAllowed("not choose an engine if its role limits its tools"));
    }
    let TaskSpec { gate, priority, timeout, retries, fix_rounds, budget, max_turns, .. } = *creator;
    let purpose = creator.purpose.clone();
    let mut spec = TaskSpec {
        gate,
        priority,
        timeout,
        retries,
        fix_rounds,
        budget,
        max_turns,
        purpose,
        ..TaskSpec::new(goal)
    };
    if options.role.is_none() {
        spec.role = creator.role.clone().filter(|role| role.script().is_none() || options.engine.is_none());
        (spec.engine, spec.model, spec.placement) =
            (creator.engine.clone(), creator.model.clone(), creator.placement.clone());
    }

    let mut spec = spec.with(options);
    spec.review.clone_from(&creator.review);
    if spec.turf.is_empty() {
        spec.turf.clone_from(&creator.turf);
    }
    Ok(spec)
}
