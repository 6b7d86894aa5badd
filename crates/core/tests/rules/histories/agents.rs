//! What sessions and installs do.

use fleet_core::actor::Actor;
use fleet_core::attempt::{AttemptResult, Ending, Purpose, Refusal};
use fleet_core::delivery::{InstallOutcome, Installed, Mishap};
use fleet_core::input::Input;
use fleet_core::node::NodeInput;
use fleet_core::protocol::Assignment;
use fleet_core::steering::{Activity, Progress};
use fleet_core::usage::Usage;

use super::{History, WORKERS};
use crate::sim::phones::{INSTALLED, apk};
use crate::sim::{done, failed, goal, interrupted, lost, question, sketch, unmet, verdict};

impl History {
    pub(super) fn work(&mut self) {
        if !self.sim.installing("a").is_empty() && self.one_in(3) {
            let outcome = self.any_outcome();
            return self.end_install(outcome);
        }
        let sessions = self.sessions();
        let Some(session) = self.pick(sessions) else { return self.pass(2) };
        let (Assignment { task, attempt, .. }, worker) = (&session, session.worker.as_str());
        let (agent, attempt) = (Actor::Agent { task: *task, attempt: *attempt }, *attempt);

        match (session.job.purpose(), self.rng.u8(..16)) {
            (Purpose::Work, 0) => {
                let (after, wait) = (self.any_task().filter(|_| self.one_in(4)), self.rng.bool());
                let (goal, options) = (goal("Help"), Box::default());
                self.offer(agent, Input::Subtask { goal, options, after: Vec::from_iter(after), wait });
            }
            (Purpose::Work, 1) => {
                self.offer(
                    agent,
                    Input::Publish { files: vec![apk("app1.apk").file], apks: vec![apk("app1.apk")] },
                );
            }
            (Purpose::Work, 2) => {
                let commit = self.sim.hub.commit();
                self.offer(Actor::Fleet, Input::Checkpoint { attempt, commit });
            }
            (Purpose::Work, 3) => {
                let usage = Usage { tokens: self.rng.u64(..2000), ..Usage::default() };
                let progress = Progress { activity: Activity::Working, usage, ..Progress::default() };
                self.sim.tell(worker, NodeInput::Progress(attempt, progress));
            }
            (Purpose::Plan, 0..12) | (Purpose::Review, 0) => {
                let tasks: &[_] = if self.rng.bool() { &["x"] } else { &["x", "y x"] };
                self.offer(agent, Input::Plan(sketch(tasks)));
                if self.sessions().contains(&session) {
                    self.end(&session, done());
                }
            }
            _ => {
                let ending = self.any_ending(&session);
                self.end(&session, ending);
            }
        }
    }

    pub(super) fn sessions(&self) -> Vec<Assignment> {
        WORKERS.iter().flat_map(|name| self.sim.machines[name].running()).cloned().collect()
    }

    pub(super) fn any_ending(&mut self, session: &Assignment) -> Ending {
        let refused = |refusal| Ending::Refused { refusal, reason: "not now".into() };
        match (session.job.purpose(), self.rng.u8(..24)) {
            (_, 0 | 1) => failed("exit 1"),
            (_, 2) => lost(),
            (Purpose::Check, 3..6) => unmet(),
            (Purpose::Check, 6..20) if self.sim.task(session.task).tests_to_prove().is_some() => unmet(),
            (Purpose::Review, 6..) => verdict(!self.one_in(4), "A finding"),
            (Purpose::Work | Purpose::Plan | Purpose::Review, 3) => question("Which one?"),
            (Purpose::Work, 4) => Ending::HandedOff { why: "it is full".into(), note: "Go on".into() },
            (Purpose::Work, 5) if self.one_in(3) => refused(Refusal::Quota { until: None }),
            (Purpose::Work, 6) if self.one_in(6) => refused(Refusal::Login),
            (Purpose::Work, 7..20) if !self.sim.task(session.task).awaits.is_empty() => Ending::Yielded,
            _ => done(),
        }
    }

    /// Most leave work, and all leave a build.
    pub(super) fn end(&mut self, session: &Assignment, ending: Ending) {
        let mut result = AttemptResult { ending, ..self.sim.work(&["app2.apk"]) };
        let can_change = session.checkout.is_some() && session.job.purpose() == Purpose::Work;
        result.work.take_if(|_| !can_change || self.one_in(8));
        self.sim.tell(session.worker.as_str(), NodeInput::Finished(session.attempt, result));
        self.check();
    }

    fn any_outcome(&mut self) -> InstallOutcome {
        match self.rng.u8(..8) {
            0 => InstallOutcome::Refused { reason: "it is full".into() },
            1 => InstallOutcome::Installed(Installed {
                sent: 0,
                mishap: Some(Mishap::Crash("no theme".into())),
            }),
            2 | 3 => interrupted(),
            _ => INSTALLED,
        }
    }

    /// A node asks the controller just before it installs.
    pub(super) fn end_install(&mut self, outcome: InstallOutcome) {
        let node = &self.sim.machines["a"];
        let Some(id) = node.installing.last().map(|install| install.delivery) else { return };
        let is_wanted = self.sim.fleet.may_install(node.id, id);
        if is_wanted {
            self.check_install(id);
        }
        self.sim.end_install("a", if is_wanted { outcome } else { InstallOutcome::Withdrawn });
    }
}
