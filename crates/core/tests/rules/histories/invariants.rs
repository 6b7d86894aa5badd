//! The guarantees of `docs/guarantees.md`, by their numbers there. They are judged by what clients were told and what machines and
//! the hub did, never by asking the rules.

use std::collections::{BTreeMap, BTreeSet};

use fleet_core::Fleet;
use fleet_core::attempt::{AttemptState, Outcome, Purpose};
use fleet_core::event::EventKind;
use fleet_core::hash::CommitId;
use fleet_core::id::{AttemptId, DeliveryId, MemberId, TaskId};
use fleet_core::input::{Command, Input};
use fleet_core::plan::{Applied, Plan};
use fleet_core::protocol::{Assignment, Job};
use fleet_core::task::{Status, Task, TaskState};

use super::History;

/// What an outsider knows.
#[derive(Default)]
pub(super) struct Witness {
    pub(super) pushes: BTreeSet<CommitId>,
    submitted: BTreeSet<TaskId>,
    cancelled: BTreeSet<TaskId>,
    comments: BTreeMap<TaskId, usize>,
    superseded: BTreeSet<AttemptId>,
    /// How far the fleet had come when it was last checked.
    mark: [usize; 4],
}

impl Witness {
    /// The input was acknowledged.
    pub(super) fn believe(&mut self, input: &Input, applied: &[Applied]) {
        self.doubt(input);
        match *input {
            Input::Apply(Plan { dry_run: true, .. }) => {}
            Input::Command { task, command: Command::Cancel, .. } => _ = self.cancelled.insert(task),
            Input::Command { task, command: Command::Comment, .. } => {
                *self.comments.entry(task).or_default() += 1
            }
            _ => self.submitted.extend(applied.iter().map(|task| task.id)),
        }
    }

    /// The input may have been taken.
    pub(super) fn doubt(&mut self, input: &Input) {
        if let Input::Command { task, command: Command::Retry { .. }, .. } = input {
            self.cancelled.remove(task);
        }
    }
}

impl History {
    pub(super) fn check(&mut self) {
        let forgotten = self.sim.machines.values().map(|machine| machine.forgotten.len()).sum();
        let mark = [self.sim.store.writes, self.sim.hub.trunk.len(), self.sim.runs(), forgotten];
        if std::mem::replace(&mut self.witness.mark, mark) == mark {
            return;
        }
        let superseded = self.sim.store.open_attempts().filter(|it| it.state != AttemptState::Current);
        self.witness.superseded.extend(superseded.map(|attempt| attempt.id));

        self.check_promises();
        self.check_memory();
        self.check_attempts();
        self.check_landings();
        self.check_trunk();
        self.check_machines();
        self.check_board();
        if self.sim.store.writes.is_multiple_of(16) {
            self.check_restart();
        }
    }

    fn check_promises(&self) {
        let (store, told) = (&self.sim.store, &self.witness);
        for task in &told.submitted {
            assert!(store.tasks.contains_key(task), "1: {task} was acknowledged, and is lost");
        }
        for task in &told.cancelled {
            assert_eq!(self.sim.status(*task), Status::Cancelled, "1: the cancel of {task} is lost");
        }
        for (task, count) in &told.comments {
            let kept = store.messages.iter().filter(|message| message.task == *task).count();
            assert!(kept >= *count, "1: a comment on {task} is lost");
        }
    }

    /// Whatever is only in memory would not survive.
    fn check_memory(&self) {
        let (fleet, store) = (&self.sim.fleet, &self.sim.store);
        for task in store.tasks.values() {
            let unfinished = Some(task).filter(|task| !task.state.status().is_finished());
            assert_eq!(fleet.task(task.id), unfinished, "1: a task differs from its record");
        }
        for attempt in store.open_attempts() {
            assert_eq!(fleet.attempt(attempt.id), Some(attempt), "1: an attempt differs from its record");
        }
        let waiting = store.deliveries.values().filter(|delivery| !delivery.state.is_finished());
        assert!(fleet.deliveries().eq(waiting), "1: a delivery differs from its record");
    }

    fn check_restart(&self) {
        let sim = &self.sim;
        let mut counts = sim.fleet.counts().clone();
        counts.retain(|_, count| *count > 0);
        assert_eq!(counts, sim.store.counts(), "1: the counts have drifted");

        let restored = Fleet::restore(sim.store.snapshot(), sim.settings, 0, sim.now, &sim.store);
        let view = |fleet: &Fleet, task: &Task| {
            let obstacle = fleet.obstacle(task.id).map(|it| it.id);
            (fleet.task(task.id).cloned(), fleet.can_move(task.id), fleet.unmet_count(task.id), obstacle)
        };
        for task in sim.store.tasks.values() {
            assert_eq!(view(&sim.fleet, task), view(&restored, task), "1: a restart would change the board");
        }
    }

    fn check_attempts(&self) {
        for attempt in self.sim.store.open_attempts() {
            let is_named = self.sim.task(attempt.task).state.attempt() == Some(attempt.id);
            assert_eq!(attempt.state == AttemptState::Current, is_named, "2: {attempt:?}");
        }
        for task in self.sim.store.tasks.values() {
            let current = task.state.attempt().map(|id| &self.sim.store.attempts[&id].state);
            assert!(current.is_none_or(|state| *state == AttemptState::Current), "2: {task:?}");
            let result = task.state.result().map(|result| result.attempt);
            assert!(
                result.is_none_or(|it| !self.witness.superseded.contains(&it)),
                "2: {task:?} took a late result"
            );
        }
    }

    pub(super) fn check_install(&self, id: DeliveryId) {
        let delivery = self.sim.store.deliveries.values().find(|delivery| delivery.id == id);
        let attempt = delivery.expect("1: a delivery is lost").attempt();
        assert!(
            attempt.is_none_or(|it| !self.witness.superseded.contains(&it)),
            "2: {id} is of a superseded attempt"
        );
    }

    fn check_landings(&self) {
        let landed = self.sim.landed();
        for task in self.sim.store.tasks.values() {
            let times = landed.iter().filter(|id| **id == task.id).count();
            let is_right = match task.state {
                TaskState::Done { commit } => times == usize::from(commit.is_some()),
                TaskState::Landing => times <= 1,
                _ => times == 0,
            };
            assert!(is_right, "3: {task:?} has landed {times} times");

            if let TaskState::Done { commit: Some(commit) } = task.state {
                let request = &self.sim.hub.merges[&commit].request;
                assert!(
                    !self.witness.superseded.contains(&request.result),
                    "2: {} landed a late result",
                    task.id
                );
                assert_eq!(request.turf.own, task.spec.turf, "5: {} was judged by other turf", task.id);
                assert_eq!(self.sim.store.attempts[&request.result].purpose, Purpose::Work, "10: {task:?}");
                assert!(
                    task.spec.review.is_none() || self.passes_since_work(task.id) >= 2,
                    "10: {task:?} is unreviewed"
                );
            }
        }
    }

    fn passes_since_work(&self, task: TaskId) -> usize {
        let events = self.sim.events.iter().rev().filter(|event| event.task == Some(task));
        let since =
            events.take_while(|it| !(it.kind == EventKind::AttemptStarted && it.detail.starts_with("work")));
        since
            .filter(|event| matches!(event.kind, EventKind::ReviewPassed | EventKind::FindingAllowed))
            .count()
    }

    fn check_trunk(&self) {
        let hub = &self.sim.hub;
        let Some((new, earlier)) = hub.trunk.split_last() else { return };
        assert!(!earlier.contains(new), "4: trunk went back to {new}");
        if self.witness.pushes.contains(new) {
            return;
        }

        let checks = self.sim.store.attempts.values().filter(|it| it.purpose == Purpose::Check);
        let mut passes = checks.filter(|it| matches!(self.sim.outcome(it.id), Some((Outcome::Succeeded, _))));
        assert!(
            passes.any(|it| it.checkout.as_ref().is_some_and(|it| it.commit == *new)),
            "4: {new} passed no check"
        );
        let is_forward = |old| hub.line_to(*new).iter().any(|commit| hub.merges[commit].onto == old);
        assert!(earlier.last().copied().is_none_or(is_forward), "4: trunk went sideways to {new}");
    }

    fn check_machines(&self) {
        let (mut started, mut tasks) = (BTreeSet::new(), BTreeSet::new());
        for machine in self.sim.machines.values() {
            for session in &machine.started {
                assert!(started.insert(session.attempt), "2: {} started twice", session.attempt);
            }
            for (attempt, work) in &machine.forgotten {
                let kept = self.sim.outcome(*attempt).and_then(|(_, work)| work);
                assert_eq!(kept, Some(*work), "6: the work of {attempt} was deleted unrecorded");
            }
            assert!(machine.running().count() <= 3, "a machine has more sessions than slots");

            for session in machine.running() {
                self.check_rights(machine.id, session);
                let attempt = self.sim.store.attempts.get(&session.attempt);
                match attempt.expect("1: a session runs for an attempt that is lost").state {
                    AttemptState::Ended { .. } => panic!("7: {} has ended, and still runs", session.attempt),
                    AttemptState::Superseded { outcome: Outcome::Lost, .. } => {}
                    _ if session.job.purpose() == Purpose::Check => {}
                    _ => assert!(tasks.insert(session.task), "2: {} has two sessions", session.task),
                }
            }
        }
    }

    /// A node must be able to get all that its current attempts start from.
    fn check_rights(&self, node: MemberId, session: &Assignment) {
        let fleet = &self.sim.fleet;
        if fleet.attempt(session.attempt).is_some_and(|attempt| attempt.state == AttemptState::Current) {
            let may_fetch =
                session.checkout.iter().all(|it| fleet.may_fetch(node, it.target.repo, it.commit));
            let Job::Work(work) = &session.job else {
                return assert!(may_fetch, "a check is refused its tree");
            };
            let may_read = work.attachments.iter().all(|file| fleet.may_read_blob(node, file.digest));
            assert!(may_fetch && may_read, "{} is refused what it starts from", session.attempt);
        }
    }

    fn check_board(&self) {
        let sim = &self.sim;
        for task in sim.store.tasks.values() {
            let status = task.state.status();
            let are_parents_done = task.after.iter().all(|parent| sim.status(*parent) == Status::Done);
            let have_subtasks_ended = task.awaits.iter().all(|subtask| sim.status(*subtask).is_finished());
            let has_begun = status.is_active() || status == Status::Done;

            assert!(are_parents_done || !has_begun, "{task:?} is ahead of its parents");
            if matches!(status, Status::Todo | Status::Ready) {
                assert_eq!(status == Status::Ready, are_parents_done && have_subtasks_ended, "{task:?}");
            }
        }
    }
}
