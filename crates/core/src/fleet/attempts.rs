//! Starting, superseding and ending attempts.
//!
//! Only the result of a task's current attempt moves the task. Any other result is recorded, and that is all.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::Fleet;
use super::endings::Left;
use super::schedule::Place;
use crate::attempt::{Artifact, Attempt, AttemptResult, AttemptState, Ending, Outcome, Purpose};
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::{AttemptId, MemberId, TaskId};
use crate::limits;
use crate::name::Name;
use crate::past::Past;
use crate::protocol::{Assignment, Job, Order, Work};
use crate::repo::{Checkout, Repo, Setup};
use crate::stage::Stage;
use crate::task::{Session, Task, TaskState};
use crate::text::headline;
use crate::usage::Usage;

impl Fleet {
    /// An attempt that its node has not yet reported as ended.
    pub fn attempt(&self, id: AttemptId) -> Option<&Attempt> {
        self.attempts.get(&id)
    }

    /// Starts its check, or else its next session, whose purpose follows from its stage.
    pub(super) fn start_attempt(&mut self, task: TaskId, (node, engine): Place, purpose: Purpose) {
        let is_check = purpose == Purpose::Check;
        if !is_check && self.block_if_spent(task) {
            return;
        }
        let id = self.ids.next();
        let (Some(task), Some(node)) = (self.tasks.get(&task), self.nodes.get(&node)) else { return };
        let Some(incarnation) = node.incarnation() else { return };
        let purpose = if is_check { purpose } else { task.stage.purpose() };
        let (is_work, converses) = (purpose == Purpose::Work, !is_check && task.stage.has_conversation());
        let attempt = Attempt {
            id,
            task: task.id,
            number: task.attempts + 1,
            purpose,
            engine,
            role: task.cast().role.filter(|_| !is_check).map(|role| role.id.clone()),
            node: node.id,
            worker: node.name.clone(),
            incarnation,
            checkout: self.checkout_for(task),
            resumes: task.session.filter(|last| converses && last.node == node.id).map(|last| last.attempt),
            checkpoint: None,
            usage: Usage::default(),
            steers: Vec::new(),
            secrets: self.secrets_for(task, purpose),
            debug_key: self.debug_key(),
            devices: task.spec.devices().iter().filter(|_| is_work).cloned().collect(),
            published: Vec::new(),
            delivered: Vec::new(),
            publications: 0,
            proposal: None,
            turns: 0,
            started: self.now,
            state: AttemptState::Current,
        };

        self.graph.unlink(attempt.task);
        self.update(attempt.task, |task| {
            task.attempts += 1;
            (task.stopped, task.starts_afresh) = (None, false);
            if let TaskState::Checking { attempt, .. } = &mut task.state {
                *attempt = Some(id);
            } else {
                task.state = TaskState::Running { attempt: id };
            }
            if converses {
                task.session = Some(Session { attempt: id, node: attempt.node });
                (task.awaits, task.is_behind) = (Vec::new(), false);
            }
        });
        self.record_for(attempt.task, EventKind::AttemptStarted, describe(&attempt));
        self.save(Change::Attempt(Box::new(attempt.clone())));
        let warmed = attempt.checkout.as_ref().filter(|_| !is_check).map(|it| (attempt.node, it.target.repo));
        let run = if attempt.engine.is_agent() { Usage::RUN } else { Usage::default() };
        self.lease(attempt);
        self.note_usage(id, run);
        warmed.into_iter().for_each(|(node, repo)| self.note_warm_slot(node, repo));
        self.send_assignment(id);
    }

    /// A check runs an agent's code, perhaps for several tasks at once, so it gets only its repository's.
    pub fn secrets_for(&self, task: &Task, purpose: Purpose) -> Vec<Name> {
        let role = task.cast().role.filter(|_| purpose != Purpose::Check);
        let own = task.spec.secrets.iter().filter(|_| purpose == Purpose::Work);
        let shared = self.repo_of(task).into_iter().flat_map(|repo| &repo.rules.secrets);
        let all = own.chain(role.iter().flat_map(|role| &role.secrets)).chain(shared);
        BTreeSet::from_iter(all.cloned()).into_iter().collect()
    }

    fn checkout_for(&self, task: &Task) -> Option<Checkout> {
        let target = task.target.clone()?;
        let commit = match (&task.state, &task.stage) {
            (TaskState::Checking { candidate, failure: Some(_), .. }, _) => candidate.onto,
            (TaskState::Checking { candidate, .. }, _) => task.tests_to_prove().unwrap_or(candidate.commit),
            (_, Stage::Work) => task.work.or_else(|| self.tip(&target))?,
            (_, Stage::Review { result, .. }) => result.merged().or_else(|| self.tip(&target))?,
            _ => self.tip(&target)?,
        };
        let Repo { origin, rules, .. } = self.repo_of(task)?;
        let setup = rules.setup.clone().map(|command| Setup { command, inputs: rules.shared.clone() });
        Some(Checkout { target, commit, origin: origin.clone(), setup })
    }

    /// It becomes the task's work only if the attempt is lost, since its agent may yet undo it.
    pub(super) fn checkpoint(&mut self, id: AttemptId, commit: CommitId) {
        let Some(attempt) =
            self.attempts.get_mut(&id).filter(|it| it.purpose == Purpose::Work && it.checkout.is_some())
        else {
            return;
        };
        attempt.checkpoint = Some(commit);
        self.decision.changes.push(Change::Attempt(Box::new(attempt.clone())));
    }

    pub(super) fn lease(&mut self, attempt: Attempt) {
        if let Some(node) = self.nodes.get_mut(&attempt.node) {
            node.leases.insert(attempt.id, attempt.purpose);
        }
        self.attempts.insert(attempt.id, attempt);
    }

    pub(super) fn send_assignment(&mut self, id: AttemptId) {
        let Some(attempt) = self.attempts.get(&id) else { return };
        let Some(task) = self.tasks.get(&attempt.task) else { return };
        let (job, timeout) = if attempt.purpose == Purpose::Check {
            let (commands, timeout) = self.check_job(task);
            (Job::Check { commands }, timeout)
        } else {
            (Job::Work(self.work_for(task, attempt).into()), self.time_limit(task, attempt))
        };
        let assignment = Assignment {
            attempt: id,
            number: attempt.number,
            task: task.id,
            worker: attempt.worker.clone(),
            checkout: attempt.checkout.clone(),
            timeout,
            secrets: attempt.secrets.clone(),
            debug_key: attempt.debug_key,
            job,
            trace: task.trace.clone(),
        };
        self.order(attempt.node, Order::Start(Box::new(assignment)));
    }

    fn work_for(&self, task: &Task, attempt: &Attempt) -> Work {
        let (cast, is_work) = (task.cast(), attempt.purpose == Purpose::Work);
        Work {
            purpose: attempt.purpose,
            engine: attempt.engine.clone(),
            model: cast.model.filter(|_| attempt.engine == cast.engine),
            goal: task.spec.goal.clone(),
            role: cast.role,
            attachments: task.spec.attachments.clone(),
            files: task.files.clone(),
            resumes: attempt.resumes,
            artifacts: task.spec.artifacts.iter().filter(|_| is_work).cloned().collect(),
            bounds: self.bounds(task),
            delivers: is_work && !task.spec.install_on.is_empty(),
            wiki: self.controls.wiki,
        }
    }

    /// Unless a person has set a limit, an agent has time to hand off.
    fn time_limit(&self, task: &Task, attempt: &Attempt) -> SignedDuration {
        match task.spec.timeout.filter(|_| task.stage.has_conversation()) {
            Some(timeout) => timeout,
            None if attempt.engine.is_agent() => {
                self.bounds(task).handoff_after() + 2 * limits::HANDOFF_GRACE
            }
            None => limits::ATTEMPT_TIMEOUT,
        }
    }

    /// Takes a current attempt from its task, whose next state is the caller's business.
    pub(super) fn supersede(&mut self, id: AttemptId, outcome: Outcome, detail: &str) {
        let Some(attempt) = self.attempts.get_mut(&id) else { return };
        attempt.state = AttemptState::Superseded { outcome, detail: detail.into() };
        let attempt = attempt.clone();

        self.record_for(
            attempt.task,
            EventKind::AttemptSuperseded,
            format!("{}: {detail}", describe(&attempt)),
        );
        self.order(attempt.node, Order::Stop { attempt: id });
        self.withdraw(|delivery| delivery.attempt() == Some(id), detail);
        self.save(Change::Attempt(Box::new(attempt)));
    }

    pub(super) fn finished(&mut self, from: MemberId, id: AttemptId, result: AttemptResult, past: &dyn Past) {
        if self.attempts.get(&id).is_some_and(|attempt| attempt.node == from) {
            self.end_attempt(id, result, past);
        }
        self.order(from, Order::Release { attempt: id });
    }

    pub(super) fn end_attempt(&mut self, id: AttemptId, result: AttemptResult, past: &dyn Past) {
        self.note_usage(id, result.usage);
        let Some(mut attempt) = self.attempts.remove(&id) else { return };
        if let Some(node) = self.nodes.get_mut(&attempt.node) {
            node.leases.remove(&id);
            node.progress.remove(&id);
        }

        self.note_ending(&attempt, &result.ending);

        let was_current = attempt.state == AttemptState::Current;
        let (outcome, detail) = match (&attempt.state, &result.ending) {
            (AttemptState::Superseded { outcome, detail }, _) => (*outcome, detail.clone()),
            (_, Ending::Done { .. } | Ending::Verdict { .. }) => (Outcome::Succeeded, String::new()),
            (_, Ending::Blocked { question }) => (Outcome::Blocked, question.clone()),
            (_, Ending::Yielded) => (Outcome::Yielded, String::new()),
            (_, Ending::Failed { reason } | Ending::Unmet { reason, .. }) => {
                (Outcome::Failed, reason.clone())
            }
            (_, Ending::Lost { reason }) => (Outcome::Lost, reason.clone()),
            (_, Ending::HandedOff { why, .. }) => (Outcome::HandedOff, why.clone()),
            (_, Ending::Refused { reason, .. }) => (Outcome::Refused, reason.clone()),
            (_, Ending::OverBudget) => (Outcome::OverBudget, String::new()),
            (_, Ending::Stopped) => (Outcome::Lost, "it was stopped on its machine".into()),
        };
        self.record_for(attempt.task, EventKind::AttemptEnded, format!("{}: {outcome}", describe(&attempt)));

        let AttemptResult { ending, work, artifacts, apks, usage, turns } = result;
        attempt.turns = turns;
        attempt.publish(artifacts);
        let artifacts = std::mem::take(&mut attempt.published);
        self.as_fleet(|fleet| match &ending {
            Ending::Refused { refusal, reason } => fleet.refused(&attempt, *refusal, reason),
            _ if usage.tokens > 0 || outcome == Outcome::Succeeded => fleet.served(&attempt),
            _ => {}
        });
        // Its machine may have lost its files with it.
        let work = work.or(attempt.checkpoint.filter(|_| matches!(ending, Ending::Lost { .. })));
        // Whatever a node says, only an implementer's files count.
        let work = work.filter(|_| attempt.purpose == Purpose::Work);
        if was_current {
            let left = Left { detail: &detail, work, files: &artifacts, apks };
            self.as_fleet(|fleet| fleet.accept(&attempt, ending, left, past));
        } else {
            self.take_back(&attempt, work, &artifacts);
        }
        attempt.proposal = None;
        attempt.state = AttemptState::Ended { at: self.now, outcome, detail, work, artifacts };
        self.save(Change::Attempt(Box::new(attempt)));
    }

    /// A session that a person stopped has ended. Its task keeps the work, and may now start another.
    fn take_back(&mut self, attempt: &Attempt, work: Option<CommitId>, files: &[Artifact]) {
        let Some(task) = self.tasks.get(&attempt.task).filter(|task| task.stopped == Some(attempt.id)) else {
            return;
        };
        let is_waiting = task.state == TaskState::Stopping;

        self.update(attempt.task, |task| task.take_back(attempt.purpose, work, files));
        if is_waiting {
            self.release(attempt.task, |_| {});
        }
    }

    /// A machine lost the task's current attempt. That costs no retry, but it can't go on for ever.
    pub(super) fn recover(&mut self, id: TaskId, reason: &str) {
        let Some(task) = self.tasks.get(&id) else { return };
        let is_check = matches!(task.state, TaskState::Checking { .. });
        if task.spec.at_most_once && !is_check && task.stage == Stage::Work {
            return self
                .block(id, format!("it may run only once, and may or may not have done its work: {reason}"));
        }
        if task.spent.losses + 1 >= limits::LOSSES {
            return self.block(id, format!("lost {} attempts; the last because {reason}", limits::LOSSES));
        }

        self.record_for(id, EventKind::TaskRetried, headline(reason));
        self.tasks.entry(id).and_modify(|task| task.spent.losses += 1);
        if is_check { self.forget_check(id) } else { self.release(id, |_| {}) }
    }
}

fn describe(attempt: &Attempt) -> String {
    format!("{} #{} on {}", attempt.purpose, attempt.number, attempt.worker)
}
