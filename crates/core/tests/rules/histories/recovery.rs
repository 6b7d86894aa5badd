//! The end of a history: the faults stop, and a person does whatever the fleet says would move each task.

use fleet_core::attempt::{Ending, Purpose};
use fleet_core::input::{Command, Edit, Input};
use fleet_core::spec::Field;
use fleet_core::task::{Status, Task, TaskState};
use jiff::SignedDuration;

use super::{History, WORKERS};
use crate::sim::phones::INSTALLED;
use crate::sim::{answer, command, desk, done, failed, lost, unmet, verdict};

/// More than the bounds on any task's runs allow, for all the tasks of a history one after another.
const LONGEST_RUN: usize = 300;

impl History {
    pub(super) fn recover(&mut self) {
        self.faults.push((self.sim.events.len(), "the faults stop"));
        self.sim.crashes.clear();
        self.sim.hub.next_merge = None;
        self.sim.release();
        self.sim.hold(None, false);
        for worker in WORKERS {
            self.mend(worker);
            self.sim.hold(Some(worker), false);
        }

        // However badly every agent does, nothing runs for ever.
        let handoff = Ending::HandedOff { why: "it is full".into(), note: "Go on".into() };
        let ending = self.pick([
            done(),
            done(),
            failed("exit 1"),
            lost(),
            handoff,
            Ending::Yielded,
            verdict(false, "No"),
        ]);
        self.run_until_quiet(&ending.unwrap_or_else(done));

        for _ in 0..LONGEST_RUN {
            self.run_until_quiet(&done());
            let Some(task) = self.sim.fleet.tasks().min_by_key(|task| task.seq) else {
                return self.assert_nothing_is_left();
            };
            self.follow_remedy(self.sim.fleet.obstacle(task.id).unwrap_or(task).clone());
        }
        panic!("the board never clears");
    }

    fn run_until_quiet(&mut self, ending: &Ending) {
        let mut quiet_rounds = 0;
        for _ in 0..LONGEST_RUN {
            let events = self.sim.events.len();
            self.pass(2);
            for session in self.sessions() {
                let ending = match session.job.purpose() {
                    Purpose::Check if self.sim.task(session.task).tests_to_prove().is_some() => unmet(),
                    Purpose::Check => done(),
                    Purpose::Review if *ending == done() => verdict(true, ""),
                    Purpose::Plan if *ending == done() => answer("Nothing is to be done"),
                    _ => ending.clone(),
                };
                self.end(&session, ending);
            }
            self.end_install(INSTALLED);
            self.check();

            quiet_rounds = if self.sim.events.len() == events { quiet_rounds + 1 } else { 0 };
            match quiet_rounds {
                // Any pause of an account is over by then.
                2 => self.sim.now += SignedDuration::from_hours(10 * 24),
                4 => return self.assert_all_waits_are_for_a_person(),
                _ => {}
            }
        }
        panic!("9: the work never ends");
    }

    fn assert_all_waits_are_for_a_person(&self) {
        let fleet = &self.sim.fleet;
        for task in fleet.tasks() {
            let reason = fleet.reason(task);
            assert!(!fleet.can_move(task.id), "{} is stuck: {reason}", task.id);
            assert!(
                !reason.is_empty() && !fleet.remedies(task).is_empty(),
                "no reason or remedy for {task:?}"
            );
        }
    }

    fn follow_remedy(&mut self, task: Task) {
        for task in [Some(task.id), task.spec.request()].into_iter().flatten() {
            if self.sim.task(task).spec.budget != Default::default() {
                let edit = Box::new(Edit { clear: vec![Field::Budget], ..Edit::default() });
                self.offer(desk(), Input::Edit { task, edit });
            }
        }
        let order = match task.state.status() {
            Status::Blocked => Command::Unblock,
            Status::Review => Command::Approve { result: None },
            _ => Command::Retry { fresh: false },
        };
        self.offer(desk(), command(task.id, order, ""));
        // An edit may have made it a plan that can't be approved.
        if matches!(task.state, TaskState::Proposed { .. }) && self.sim.task(task.id).state == task.state {
            self.offer(desk(), command(task.id, Command::Reject, "It goes in a circle"));
        }
    }

    fn assert_nothing_is_left(&self) {
        assert_eq!(self.sim.store.open_attempts().next(), None, "an attempt never ended");
        assert_eq!(self.sim.fleet.deliveries().next(), None, "a delivery never ended");
        for (name, machine) in &self.sim.machines {
            assert!(machine.disk.is_empty() && machine.quit.is_none(), "7: something is left on {name}");
        }
    }
}
