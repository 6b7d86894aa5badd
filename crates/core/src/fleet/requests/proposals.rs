//! A plan between its planner and its approval.
//!
//! Its tasks go on the board at once, where a person can look at them and edit them, and wait for the task that proposed them.
//! Accepting it turns that round: they go ahead, and it waits for them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::event::EventKind;
use crate::fleet::Fleet;
use crate::fleet::submission::distinct;
use crate::id::{AttemptId, TaskId};
use crate::limits;
use crate::past::Past;
use crate::proposal::Proposal;
use crate::rejection::Rejection;
use crate::stage::{Kind, Stage};
use crate::task::{Task, TaskState};

impl Fleet {
    pub(super) fn propose(&mut self, owner: &Task, attempt: AttemptId, proposal: Proposal, past: &dyn Past) {
        let origin = Some(owner.origin_below());
        let doubt = proposal.excess.or_else(|| self.doubt_about_plan(owner, proposal.tasks.len()));

        let mut tasks: Vec<TaskId> = Vec::new();
        for (mut spec, parents) in proposal.tasks {
            spec.name =
                spec.name.and_then(|wish| wish.variants().find(|name| self.is_free_for_subtask(name, past)));
            let after = parents.iter().map(|place| tasks[*place]).chain([owner.id]).collect();
            let (id, seq) = (self.ids.next(), self.next_seq());
            let task = self.new_task(id, seq, spec, owner.target.clone());
            self.add_task(Task { after, origin, trace: owner.trace.clone(), ..task }, past);
            tasks.push(id);
        }

        if owner.stage == Stage::Integration {
            self.tasks.entry(owner.id).and_modify(|task| task.spent.fix_rounds += 1);
        }
        self.record_for(owner.id, EventKind::PlanProposed, format!("{} tasks", tasks.len()));
        match doubt {
            None => self.accept_plan(owner.id, &tasks, past),
            Some(why) => {
                self.record_for(owner.id, EventKind::TaskInReview, why.clone());
                self.update(owner.id, |task| task.state = TaskState::Proposed { attempt, tasks, why });
            }
        }
    }

    /// If an edited task's plan waits for approval, that is now another plan than anyone has seen.
    pub(in crate::fleet) fn propose_anew(&mut self, edited: &Task) {
        let lists_it = |owner: &&Task| matches!(&owner.state, TaskState::Proposed { tasks, .. } if tasks.contains(&edited.id));
        if let Some(owner) =
            edited.creator().and_then(|id| self.tasks.get(&id)).filter(lists_it).map(|it| it.id)
        {
            self.record_for(owner, EventKind::TaskInReview, format!("{} was edited", edited.label()));
            let now = self.now;
            self.update(owner, |task| task.since = now);
        }
    }

    /// Why a person must see a plan of that many tasks, if they must.
    fn doubt_about_plan(&self, owner: &Task, count: usize) -> Option<String> {
        let request = owner.spec.request().and_then(|id| self.tasks.get(&id)).unwrap_or(owner);
        if request.lead.spec_file.is_none()
            && request.spec.kind != (Kind::Request { is_approved_ahead: true })
        {
            Some("its plan waits for a person's approval".into())
        } else if owner.stage == Stage::Integration && owner.spent.fix_rounds >= owner.spec.fix_rounds {
            Some("the review of the whole has used its rounds, so a person must approve the tasks that it adds".into())
        } else {
            let is_large = request.lead.unseen_tasks as usize + count > limits::SUBTASKS as usize;
            is_large.then(|| {
                format!("its request would pass {} tasks that no person has approved", limits::SUBTASKS)
            })
        }
    }

    /// A person may have made one of a plan's tasks wait for something that waits for its owner.
    pub(in crate::fleet) fn check_acceptance(
        &self,
        owner: &Task,
        tasks: &[TaskId],
        past: &dyn Past,
    ) -> Result<(), Rejection> {
        let freed = |task: &Task| (task.label(), task.dependencies().filter(|it| *it != owner.id).collect());
        let all = tasks.iter().filter_map(|id| Some((*id, freed(&*self.recall(*id, past).ok()?))));
        let waits = owner.dependencies().chain(tasks.iter().copied()).collect();
        let changed: BTreeMap<_, _> = all.chain([(owner.id, (owner.label(), waits))]).collect();
        self.check_for_cycle(&changed, past)
    }

    pub(in crate::fleet) fn approve_plan(&mut self, owner: &Task, tasks: &[TaskId], past: &dyn Past) {
        self.as_fleet(|fleet| fleet.accept_plan(owner.id, tasks, past));
        self.update(owner.spec.request().unwrap_or(owner.id), |request| request.lead.unseen_tasks = 0);
    }

    fn accept_plan(&mut self, id: TaskId, tasks: &[TaskId], past: &dyn Past) {
        let Some(owner) = self.tasks.get(&id).cloned() else { return };
        let tasks: Vec<_> =
            tasks.iter().filter_map(|task| self.recall(*task, past).ok()).map(Cow::into_owned).collect();
        self.adopt(&owner, &tasks, past);

        let spec_file = tasks.iter().find_map(|task| match &task.spec.kind {
            Kind::Planned { spec_file, .. } => Some(spec_file.clone()),
            _ => None,
        });
        self.update(owner.spec.request().unwrap_or(id), |request| {
            request.lead.spec_file = request.lead.spec_file.take().or(spec_file);
            request.lead.unseen_tasks += tasks.len() as u32;
        });
        self.tasks.entry(id).and_modify(|task| (task.feedback, task.objection) = (None, None));
        self.record_for(id, EventKind::TaskWaiting, format!("for {} tasks", tasks.len()));
        self.release_as(id, if owner.spec.is_request() { Stage::Integration } else { Stage::Gather });
    }

    /// The tasks no longer wait for their owner, and it waits for those that a person hasn't cancelled.
    fn adopt(&mut self, owner: &Task, tasks: &[Task], past: &dyn Past) {
        let scribe =
            tasks.iter().find(|task| task.lands_spec() && task.may_yet_be_done()).map(|task| task.id);
        for task in tasks.iter().filter(|task| task.after.contains(&owner.id)) {
            let mut after: Vec<_> = task.after.iter().copied().filter(|parent| *parent != owner.id).collect();
            after.extend(
                scribe.filter(|scribe| {
                    after.is_empty() && *scribe != task.id && self.unmet_count(*scribe) == 0
                }),
            );
            // A cancelled one is taken up just long enough to be saved again.
            self.tasks.entry(task.id).or_insert_with(|| task.clone());
            self.set_parents(task.id, after, past);
            if task.state == TaskState::Todo && !self.graph.is_waiting(task.id) {
                self.record_for(task.id, EventKind::TaskReady, "its plan was accepted");
                self.release(task.id, |_| {});
            }
        }
        let live = tasks.iter().filter(|task| task.may_yet_be_done()).map(|task| task.id);
        self.set_parents(owner.id, distinct(owner.after.iter().copied().chain(live)), past);
    }

    /// A planned task has been retried. Unless its owner has gone on without it, that waits for it.
    pub(in crate::fleet) fn rejoin(&mut self, id: TaskId, past: &dyn Past) {
        let Some(task) = self.tasks.get(&id).filter(|task| task.spec.request().is_some()).cloned() else {
            return;
        };
        let is_gathering = |owner: &&Task| {
            owner.state == TaskState::Todo && matches!(owner.stage, Stage::Integration | Stage::Gather)
        };
        if let Some(owner) = task.creator().and_then(|it| self.tasks.get(&it)).filter(is_gathering).cloned()
            && self.check_acceptance(&owner, &[id], past).is_ok()
        {
            self.adopt(&owner, &[task], past);
        }
    }

    /// A plan has been rejected, so its tasks go.
    pub(in crate::fleet) fn drop_plan(&mut self, tasks: &[TaskId]) {
        for task in tasks.iter().rev().filter_map(|id| self.tasks.get(id).cloned()).collect::<Vec<_>>() {
            self.call_off(&task, "its plan was rejected");
        }
    }
}
