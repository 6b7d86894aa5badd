//! What sessions build: publishing it in mid-session, sending it to phones, and holding a result until it has run there.

use std::collections::BTreeSet;

use super::Fleet;
use crate::actor::Actor;
use crate::apk::{Apk, Build};
use crate::attempt::{Artifact, Attempt};
use crate::brief::quote;
use crate::decision::Change;
use crate::delivery::{Delivery, DeliveryState, Installed, Launch, Mishap, Source};
use crate::event::EventKind;
use crate::id::{AttemptId, DeliveryId, TaskId};
use crate::limits;
use crate::name::Name;
use crate::rejection::Rejection;
use crate::task::{TaskState, WorkResult};
use crate::text::{headline, some_of};
use crate::thread::MessageKind;

impl Fleet {
    /// `apks` are those among the files.
    pub(super) fn publish(&mut self, files: Vec<Artifact>, apks: Vec<Apk>) -> Result<(), Rejection> {
        let Actor::Agent { attempt, .. } = self.actor else { return Err(Rejection::SessionOver) };
        let task = self.work_session(attempt)?.id;
        let names = some_of(files.iter().map(|file| file.name.clone()), files.len());
        let source = self.count_publication(attempt, files.len(), |attempt| {
            attempt.publish(files);
            if !apks.is_empty() {
                attempt.delivered.clone_from(&apks);
            }
        })?;

        self.record_for(task, EventKind::ArtifactPublished, names);
        self.deliver(source, &apks, Launch::Watch);
        Ok(())
    }

    /// From a person, or from a session that was granted the phone.
    pub(super) fn install(
        &mut self,
        device: &Name,
        builds: Vec<(DeliveryId, Build)>,
        launch: Launch,
    ) -> Result<(), Rejection> {
        self.take_up_phone(device)?;
        let source = match self.actor {
            Actor::Agent { attempt, .. } => Some(self.count_publication(attempt, builds.len(), |_| {})?),
            _ => None,
        };
        builds.into_iter().for_each(|build| self.enqueue(build, device, source, launch));
        Ok(())
    }

    fn count_publication(
        &mut self,
        id: AttemptId,
        files: usize,
        note: impl FnOnce(&mut Attempt),
    ) -> Result<Source, Rejection> {
        let attempt = self.attempts.get_mut(&id).ok_or(Rejection::SessionOver)?;
        if attempt.publications + files > limits::ARTIFACTS_PER_ATTEMPT {
            return Err(Rejection::PublishedEnough);
        }
        attempt.publications += files;
        note(attempt);
        self.decision.changes.push(Change::Attempt(Box::new(attempt.clone())));
        Ok(Source { task: attempt.task, attempt: id, commit: attempt.checkout.as_ref().map(|it| it.commit) })
    }

    /// To each of its task's phones, going no further than `most` once it is there.
    fn deliver(&mut self, source: Source, apks: &[Apk], most: Launch) {
        let Some(spec) = self.tasks.get(&source.task).map(|task| &task.spec) else { return };
        let (devices, launch) = (BTreeSet::from_iter(spec.install_on.clone()), spec.launch.min(most));
        for device in &devices {
            for build in Build::sort_out(apks) {
                let id = self.ids.next();
                self.enqueue((id, build), device, Some(source), launch);
            }
        }
    }

    /// A session is done. `apks` are those that it left, and without any its build is the one that it last published.
    pub(super) fn deliver_result(&mut self, attempt: &Attempt, apks: Vec<Apk>, result: WorkResult) {
        let Some(task) = self.tasks.get(&attempt.task) else { return };
        let (apks, work) =
            if apks.is_empty() { (attempt.delivered.clone(), None) } else { (apks, result.commit) };
        let commit = work.or(attempt.checkout.as_ref().map(|checkout| checkout.commit));
        let source = Source { task: task.id, attempt: attempt.id, commit };

        if task.spec.install_on.is_empty() {
            self.submit_result(source.task, result);
        } else if apks.is_empty() {
            self.retry(source.task, "none of its artifacts is an APK, so there is nothing to install".into());
        } else if task.spec.launch == Launch::Check {
            self.submit_result(source.task, WorkResult { untried: Some((source, apks)), ..result });
        } else {
            self.deliver(source, &apks, Launch::Watch);
            self.submit_result(source.task, result);
        }
    }

    /// Returns whether the result must wait for its phones.
    pub(super) fn start_trial(&mut self, id: TaskId, result: &WorkResult) -> bool {
        let is_asked = self.tasks.get(&id).is_some_and(|task| task.spec.launch == Launch::Check);
        let Some((source, apks)) = result.untried.as_ref().filter(|_| is_asked) else { return false };
        self.withdraw(|delivery| delivery.task() == Some(id), "its task made a newer build");
        self.record_for(id, EventKind::TaskChecking, "its build must start without crashing");

        // Its deliveries are all queued before any can decide its fate.
        self.deliver(*source, apks, Launch::Check);
        self.update(id, |task| task.state = TaskState::OnTrial { result: result.clone() });
        if self.trials(id).next().is_none() {
            self.block_trial(id, result.clone(), "its phone was removed".into());
        }
        true
    }

    pub(super) fn trials(&self, task: TaskId) -> impl Iterator<Item = &Delivery> {
        self.deliveries()
            .filter(move |it| it.task() == Some(task) && it.launch == Launch::Check && it.withdrawn.is_none())
    }

    /// A delivery has ended.
    pub(super) fn judge_build(&mut self, delivery: &Delivery) {
        let (device, task) = (&delivery.device, delivery.task());
        let crash = match &delivery.state {
            DeliveryState::Installed(Installed { mishap: Some(Mishap::Crash(log)), .. }) => {
                self.record_event(EventKind::AppCrashed, task, Some(device.clone()), headline(log));
                Some(format!(
                    "{} crashed when it was launched on {device}:\n\n{}",
                    delivery.build.package(),
                    quote(log)
                ))
            }
            _ => None,
        };
        let Some(id) = task else { return };
        let is_trial = delivery.launch == Launch::Check && delivery.withdrawn.is_none();
        let Some(TaskState::OnTrial { result }) =
            self.tasks.get(&id).filter(|_| is_trial).map(|it| it.state.clone())
        else {
            return crash.iter().for_each(|crash| self.say(id, MessageKind::Comment, crash));
        };

        match (crash, &delivery.state) {
            (Some(crash), _) => {
                self.withdraw(|other| other.task() == task, "it crashed on another phone");
                self.send_back(id, &crash, result.commit);
            }
            (
                None,
                DeliveryState::Failed { reason }
                | DeliveryState::Installed(Installed { mishap: Some(Mishap::Unstarted(reason)), .. }),
            ) => self.block_trial(id, result, format!("on {device}, {reason}")),
            _ if self.trials(id).next().is_none() => {
                self.submit_result(id, WorkResult { untried: None, ..result })
            }
            _ => {}
        }
    }

    /// That is seldom its agent's fault, so the result is kept for a person to try again.
    fn block_trial(&mut self, id: TaskId, result: WorkResult, why: String) {
        let reason = format!("its build could not be tried: {why}");
        self.record_for(id, EventKind::TaskBlocked, headline(&reason));
        self.update(id, |task| {
            task.state = TaskState::Blocked { reason, result: Some(result), is_parked: false }
        });
    }
}
