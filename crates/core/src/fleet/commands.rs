//! What people and agents tell a task, and which of it an agent may.

use jiff::Timestamp;

use super::Fleet;
use crate::actor::Actor;
use crate::attempt::{Attempt, AttemptState, Outcome, Purpose};
use crate::decision::Change;
use crate::event::EventKind;
use crate::id::{AttemptId, TaskId};
use crate::input::Command;
use crate::limits;
use crate::past::Past;
use crate::rejection::Rejection;
use crate::stage::Stage;
use crate::task::{Spent, Status, Task, TaskState};
use crate::text::{clip, headline};
use crate::thread::{Message, MessageKind};

pub(super) const NOT_FOR_SESSIONS: Rejection =
    Rejection::NotAllowed("change only its own task, and cancel only the subtasks that it made");

impl Fleet {
    pub(super) fn command(
        &mut self,
        id: TaskId,
        command: Command,
        words: &str,
        seen: Option<Timestamp>,
        past: &dyn Past,
    ) -> Result<(), Rejection> {
        let task = self.recall(id, past)?.into_owned();
        self.authorise(&task, command)?;
        self.check_guests_command(&task, command)?;
        if seen.is_some_and(|seen| seen != task.since) {
            return Err(Rejection::MovedOn(task.status()));
        }
        if !words.trim().is_empty()
            || matches!(command, Command::Comment | Command::Say | Command::Block | Command::Reject)
        {
            Rejection::check_text("the text", words)?;
        }

        let refuse = |verb| Err(Rejection::WrongState { verb, status: task.status() });
        match (command, task.state.status()) {
            (Command::Comment, _) => self.comment(&task, words, past)?,
            (Command::Say, status) if status.is_finished() => return Err(Rejection::Finished),
            (Command::Say, _) => self.say_to_agent(&task, words)?,
            (Command::HandOff, _) => self.ask_for_handoff(&task)?,
            (Command::Block | Command::Cancel, Status::Landing) => return Err(Rejection::Landing),
            (Command::Cancel, Status::Cancelled) => {}
            (Command::Cancel, Status::Done | Status::Failed) => return Err(Rejection::Finished),
            (Command::Cancel, _) => self.cancel(&task, words, past),
            (Command::Block, Status::Todo | Status::Ready | Status::Running | Status::Checking) => {
                self.hold_back(&task, words);
            }
            (Command::Block, _) => return refuse("blocked"),
            (Command::Unblock, Status::Blocked) => self.unblock(&task, words),
            (Command::Unblock, _) => return refuse("unblocked"),
            (Command::Approve { result }, Status::Review) => self.approve(&task, result, words, past)?,
            (Command::Approve { .. }, _) => return refuse("approved"),
            (Command::Reject, Status::Review) => self.reject(&task, words, past),
            (Command::Reject, _) => return refuse("rejected"),
            (Command::Allow, status) if status.is_finished() => return Err(Rejection::Finished),
            (Command::Allow, _) => self.allow(&task, words)?,
            (Command::Retry { fresh }, Status::Blocked | Status::Failed | Status::Cancelled) => {
                self.check_overlap(&task)?;
                self.revive(task, fresh, words, past);
            }
            (Command::Retry { .. }, _) => return refuse("retried"),
        }
        Ok(())
    }

    /// The task of a session that may still act.
    pub fn session(&self, attempt: AttemptId) -> Result<&Task, Rejection> {
        let attempt = self.attempts.get(&attempt);
        let current = attempt.filter(|it| it.state == AttemptState::Current && it.purpose != Purpose::Check);
        current.and_then(|attempt| self.tasks.get(&attempt.task)).ok_or(Rejection::SessionOver)
    }

    /// The same, unless it reviews or plans, and so may change nothing.
    pub(super) fn work_session(&self, attempt: AttemptId) -> Result<&Task, Rejection> {
        let task = Some(self.session(attempt)?).filter(|task| task.stage == Stage::Work);
        task.ok_or(Rejection::NotAllowed("change nothing while it reviews or plans"))
    }

    fn authorise(&self, task: &Task, command: Command) -> Result<(), Rejection> {
        let Actor::Agent { attempt, .. } = self.actor else { return Ok(()) };
        let own = self.work_session(attempt)?;
        match command {
            Command::Comment if task.repo() == own.repo() => Ok(()),
            Command::Comment => Err(Rejection::NotAllowed("comment only on the tasks of its own repository")),
            Command::Cancel if task.state == TaskState::Held => {
                Err(Rejection::NotAllowed("not cancel a subtask that waits for a person"))
            }
            Command::Cancel if task.creator() == Some(own.id) => Ok(()),
            _ => Err(NOT_FOR_SESSIONS),
        }
    }

    /// Adds to the thread, unless there is nothing to add.
    pub(super) fn say(&mut self, task: TaskId, kind: MessageKind, words: &str) {
        if !words.trim().is_empty() {
            let (time, by) = (self.now, self.actor.clone());
            self.save(Change::Message(Message { task, time, by, kind, text: words.into() }));
        }
    }

    /// A comment moves nothing, so no exchange of them can start a run.
    fn comment(&mut self, task: &Task, words: &str, past: &dyn Past) -> Result<(), Rejection> {
        // Agents can't use up the room that people have.
        let (size, shares) = (
            past.thread_size(task.id),
            if matches!(self.actor, Actor::Agent { .. } | Actor::Guest(_)) { 1 } else { 2 },
        );
        if size.messages >= shares * limits::THREAD_MESSAGES
            || size.bytes + words.len() as u64 > shares * limits::THREAD_BYTES
        {
            return Err(Rejection::ThreadFull);
        }
        self.say(task.id, MessageKind::Comment, words);
        self.record_about(task, EventKind::TaskCommented, headline(words));
        Ok(())
    }

    pub(super) fn hold_back(&mut self, task: &Task, words: &str) {
        self.say(task.id, MessageKind::Block, words);
        self.stop(task, Outcome::Blocked, "a person blocked its task");
        self.record_about(task, EventKind::TaskBlocked, headline(words));

        let reason = clip(words, limits::NOTE_BYTES).into_owned();
        let result = self.leave_review(task.id).or(task.state.result().cloned());
        self.update(task.id, |task| task.state = TaskState::Blocked { reason, result, is_parked: false });
    }

    /// A finished result goes on its way, unless there is now something for its agent to read.
    fn unblock(&mut self, task: &Task, answer: &str) {
        self.say(task.id, MessageKind::Answer, answer);
        self.record_about(task, EventKind::TaskUnblocked, headline(answer));
        self.doubt_breakage(task);
        self.tasks.entry(task.id).and_modify(|task| task.spent = Spent::default());
        match &task.state {
            TaskState::Blocked { result: Some(result), .. } if answer.trim().is_empty() => {
                self.submit_result(task.id, result.clone());
            }
            _ => self.release(task.id, |_| {}),
        }
    }

    /// Its subtasks go with it, so that a cancelled task spends nothing more.
    pub(super) fn cancel(&mut self, task: &Task, words: &str, past: &dyn Past) {
        self.say(task.id, MessageKind::Cancellation, words);
        self.call_off(task, &headline(words));

        for subtask in self.descendants(task, past) {
            self.call_off(&subtask, &format!("{} was cancelled", task.label()));
        }
    }

    pub(super) fn call_off(&mut self, task: &Task, why: &str) {
        self.stop(task, Outcome::Cancelled, "its task was cancelled");
        self.withdraw(|delivery| delivery.task() == Some(task.id), "its task was cancelled");
        self.record_about(task, EventKind::TaskCancelled, why);
        self.update(task.id, |task| task.state = TaskState::Cancelled);
    }

    /// Stops the task's current attempt, if it has one. Its next state is the caller's business.
    pub(super) fn stop(&mut self, task: &Task, outcome: Outcome, detail: &str) {
        let Some(attempt) = task.state.attempt() else { return };
        self.supersede(attempt, outcome, detail);
        self.tasks.entry(task.id).and_modify(|task| task.stopped = Some(attempt));
    }

    /// The task keeps its id, so its children go on waiting for it.
    fn revive(&mut self, mut task: Task, fresh: bool, words: &str, past: &dyn Past) {
        let id = task.id;
        // An attempt that ended while its task was cancelled had no task to leave its work with.
        let stopped = task.stopped.filter(|it| !self.attempts.contains_key(it));
        if let Some(Attempt { purpose, state: AttemptState::Ended { work, artifacts, .. }, .. }) =
            stopped.and_then(|it| past.attempt(it))
        {
            task.take_back(purpose, work, &artifacts);
        }
        if fresh {
            (task.work, task.files, task.feedback, task.session) = (None, None, None, None);
            (task.handoff, task.starts_afresh) = (None, true);
            if matches!(task.stage, Stage::Review { .. } | Stage::Split) {
                task.stage = Stage::Work;
            }
        }
        task.spent = Spent::default();

        self.say(id, MessageKind::Retry, words);
        self.record_about(&task, EventKind::TaskRetried, headline(words));
        let is_held =
            task.origin.and_then(|origin| past.tree(origin.root)).is_some_and(|it| it.held == Some(id));
        self.link(id, &task.after, &task.awaits, past);
        self.enter_branch(&task);
        let creator = task.creator();
        self.tasks.insert(id, task);
        if is_held {
            self.hold_subtask(id)
        } else {
            self.release(id, |_| {})
        }
        self.as_fleet(|fleet| fleet.rejoin(id, past));
        creator.into_iter().for_each(|creator| self.as_fleet(|fleet| fleet.await_again(creator, id, past)));
    }
}
