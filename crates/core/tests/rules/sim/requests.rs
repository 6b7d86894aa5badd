//! Requests, plans and reviews.

use fleet_core::attempt::{Ending, Purpose};
use fleet_core::id::TaskId;
use fleet_core::input::Input;
use fleet_core::proposal::Sketch;
use fleet_core::rejection::Rejection;
use fleet_core::spec::{Options, TaskSpec};
use fleet_core::stage::{Kind, Reviewer};

use super::{Sim, done, goal, parse};

impl Sim {
    pub fn ask(&mut self, is_approved_ahead: bool) -> TaskId {
        self.submit_with(|spec| as_request(spec, is_approved_ahead))
    }

    pub fn hand_in(&mut self, task: TaskId, sketch: Sketch) -> Result<(), Rejection> {
        self.decide_as(self.agent(task), Input::Plan(sketch)).map(drop)
    }

    /// Has the task's session hand in a plan, and end.
    #[track_caller]
    pub fn propose(&mut self, task: TaskId, sketch: Sketch) {
        self.hand_in(task, sketch).expect("the plan is accepted");
        self.end(task, done());
    }

    /// The newest of that name.
    #[track_caller]
    pub fn named(&self, name: &str) -> TaskId {
        let named = self.store.tasks.values().filter(|task| task.label() == name);
        named.max_by_key(|task| task.seq).expect("a task has that name").id
    }

    #[track_caller]
    pub fn purpose(&self, task: TaskId) -> Purpose {
        self.assignment(task).job.purpose()
    }

    /// Has a task's work pass both of its reviews.
    #[track_caller]
    pub fn see_through(&mut self, task: TaskId) {
        self.finish(task);
        self.end(task, verdict(true, ""));
        self.end(task, verdict(true, ""));
    }
}

pub fn as_request(spec: &mut TaskSpec, is_approved_ahead: bool) {
    (spec.kind, spec.review) = (Kind::Request { is_approved_ahead }, Some(Reviewer::default()));
}

pub fn answer(text: &str) -> Ending {
    Ending::Done { summary: Some(text.into()), metadata: None }
}

pub fn verdict(passes: bool, text: &str) -> Ending {
    Ending::Verdict { passes, text: text.into() }
}

/// Each task is written as its name, and then its parents.
pub fn sketch(tasks: &[&str]) -> Sketch {
    let task = |written: &&str| {
        let mut words = written.split(' ').map(String::from);
        let name = words.next().unwrap_or_default();
        (
            goal(&format!("Do {name}")),
            Options { name: Some(parse(&name)), ..Options::default() },
            words.collect(),
        )
    };
    Sketch { spec: None, tasks: tasks.iter().map(task).collect(), last_spec: 0 }
}
