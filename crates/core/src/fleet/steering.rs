//! Following a running agent, talking to it, and handing its task to a fresh one.

use super::Fleet;
use crate::attempt::{Attempt, AttemptState};
use crate::brief::NO_NOTE;
use crate::decision::Change;
use crate::event::EventKind;
use crate::id::{AttemptId, MemberId, TaskId};
use crate::limits;
use crate::protocol::Order;
use crate::rejection::Rejection;
use crate::steering::{Progress, Steer};
use crate::task::Task;
use crate::text::{clip, headline};
use crate::thread::MessageKind;

impl Fleet {
    /// As its node last told it.
    pub fn progress(&self, id: AttemptId) -> Option<&Progress> {
        self.nodes.get(&self.attempts.get(&id)?.node)?.progress.get(&id)
    }

    pub fn running_agent(&self, task: &Task) -> Option<&Attempt> {
        self.attempts.get(&task.state.attempt()?).filter(|attempt| attempt.engine.is_agent())
    }

    /// It goes into the thread too, so a later session reads it whether or not this one does.
    pub(super) fn say_to_agent(&mut self, task: &Task, words: &str) -> Result<(), Rejection> {
        Rejection::check_note("the message", words)?;
        if self.running_agent(task).is_some() {
            self.steer(task, Steer::Say(words.into()))?;
        }
        self.say(task.id, MessageKind::Message, words);
        self.record_about(task, EventKind::TaskCommented, headline(words));
        Ok(())
    }

    pub(super) fn ask_for_handoff(&mut self, task: &Task) -> Result<(), Rejection> {
        self.steer(task, Steer::HandOff)?;
        self.record_about(task, EventKind::HandoffAsked, "");
        Ok(())
    }

    fn steer(&mut self, task: &Task, steer: Steer) -> Result<(), Rejection> {
        let mut attempt = self.running_agent(task).ok_or(Rejection::NoAgent)?.clone();
        if attempt.steers.len() >= limits::STEERS {
            return Err(Rejection::SteeredEnough);
        }
        attempt.steers.push(steer);
        self.save(Change::Attempt(Box::new(attempt.clone())));
        let id = attempt.id;
        self.attempts.insert(id, attempt);
        self.send_steers(id);
        Ok(())
    }

    /// Those that the session has not said that it has.
    pub(super) fn send_steers(&mut self, id: AttemptId) {
        let Some(attempt) = self.attempts.get(&id).filter(|it| it.state == AttemptState::Current) else {
            return;
        };
        let (node, taken) = (attempt.node, self.progress(id).map_or(0, |progress| progress.steered));
        for (place, steer) in attempt.steers.iter().cloned().enumerate().skip(taken).collect::<Vec<_>>() {
            self.order(node, Order::Steer { attempt: id, place, steer });
        }
    }

    pub(super) fn note_progress(&mut self, from: MemberId, id: AttemptId, progress: Progress) {
        let Some(attempt) = self.attempts.get(&id).filter(|attempt| attempt.node == from).cloned() else {
            return;
        };
        self.note_usage(id, progress.usage);
        if progress.usage.tokens > 0 {
            self.served(&attempt);
        }
        if progress.steered > self.progress(id).map_or(0, |earlier| earlier.steered) {
            let detail =
                if progress.queued > 0 { "it is queued for the end of the turn" } else { "it is delivered" };
            self.record_for(attempt.task, EventKind::AgentSteered, detail);
        }
        self.decision.has_progress |= self.progress(id) != Some(&progress);
        self.nodes.entry(from).and_modify(|node| _ = node.progress.insert(id, progress));
    }

    pub(super) fn handed_off(&mut self, id: TaskId, why: &str, note: &str) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        let earlier = task.handoff.take().filter(|_| note.starts_with(NO_NOTE));
        let note = earlier
            .map_or(note.into(), |earlier| format!("{earlier}\n\nA later session handed off too. {note}"));
        (task.handoff, task.session) = (Some(clip(&note, 2 * limits::NOTE_BYTES).into_owned()), None);
        if task.spent.handoffs >= limits::HANDOFFS {
            let reason = format!("it has been handed off {} times, and now {why}", limits::HANDOFFS);
            if !self.split_if_planned(id, &reason) {
                self.block(id, reason);
            }
            return;
        }
        self.record_for(id, EventKind::TaskHandedOff, why);
        self.release(id, |task| task.spent.handoffs += 1);
    }
}
