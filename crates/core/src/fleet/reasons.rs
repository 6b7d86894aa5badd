//! Why each thing is where it is, and what needs a person.

use super::schedule::Demand;
use super::{Fleet, Node};
use crate::attempt::Purpose;
use crate::device::{Contact, Delivery, DeliveryState};
use crate::id::{AttemptId, TaskId};
use crate::member::Sandbox;
use crate::name::Name;
use crate::task::{Status, Task, TaskState};
use crate::text::roughly;

/// Something that won't move until a person acts.
#[derive(Debug, PartialEq)]
pub struct Concern {
    pub subject: Subject,
    pub reason: String,
}

#[derive(Debug, PartialEq)]
pub enum Subject {
    Task(TaskId),
    Worker(Name),
    Device(Name),
}

/// Why an attempt has not been started.
#[derive(Debug, PartialEq)]
pub enum Waiting {
    ForSlot,
    /// No online worker could take it, for this reason.
    ForWorker(String),
}

impl Fleet {
    /// What the task is doing or waiting for, or how it ended. The first line can stand alone.
    pub fn reason(&self, task: &Task) -> String {
        let branch = task.target.as_ref().map(|target| target.branch.to_string()).unwrap_or_default();
        match &task.state {
            TaskState::Ready => match self.waiting(task, Purpose::Work) {
                Waiting::ForSlot => "waiting for a free slot".into(),
                Waiting::ForWorker(reason) => reason,
            },
            TaskState::Running { attempt } | TaskState::Checking { attempt: Some(attempt), .. } => {
                self.progress(*attempt)
            }
            TaskState::Queued { .. } if self.can_check(task) => {
                format!("waiting its turn to land on {branch}")
            }
            TaskState::Queued { .. } | TaskState::Checking { .. } => match self.waiting(task, Purpose::Check)
            {
                Waiting::ForSlot => "waiting for a free check slot".into(),
                Waiting::ForWorker(reason) => format!("its check can't run: {reason}"),
            },
            TaskState::Landing => format!("landing on {branch}"),
            TaskState::Blocked { reason } | TaskState::Failed { reason } => reason.clone(),
            TaskState::Done { commit: Some(commit) } => format!("landed on {branch} as {commit:.8}"),
            TaskState::Done { commit: None } if task.target.is_some() => "finished with no change".into(),
            TaskState::Done { commit: None } => "finished".into(),
            TaskState::Cancelled => "cancelled by a person".into(),
        }
    }

    pub fn waiting(&self, task: &Task, purpose: Purpose) -> Waiting {
        let demand = Demand::of(task, purpose);
        if self.can_place(&demand) { Waiting::ForSlot } else { Waiting::ForWorker(self.lack(&demand)) }
    }

    fn lack(&self, demand: &Demand) -> String {
        let Demand { engine, placement } = demand;
        let wants =
            [engine.to_string()].iter().chain(&placement.needs).cloned().collect::<Vec<_>>().join(" and ");

        match (self.nodes().find(|node| demand.suits(node)), &placement.on) {
            (Some(node), Some(_)) => self.absence(node),
            (Some(node), None) => format!("no online worker has {wants}; {}", self.absence(node)),
            (None, Some(name)) if self.node_named(name).is_err() => {
                format!("it must run on {name}, which was removed from the fleet")
            }
            (None, Some(name)) => format!("it must run on {name}, which has no slot with {wants}"),
            (None, None) => format!("no worker has {wants}; set one up and restart it, or invite another"),
        }
    }

    fn absence(&self, node: &Node) -> String {
        match node.heard {
            Some(heard) => {
                format!("{} went offline {} ago", node.name, roughly(self.now.duration_since(heard)))
            }
            None => format!("{} is offline", node.name),
        }
    }

    fn progress(&self, id: AttemptId) -> String {
        let Some(attempt) = self.attempts.get(&id) else { return String::new() };
        match self.nodes.get(&attempt.node) {
            Some(node) if !node.is_online() => {
                let limit = self.settings.reassign_after;
                format!(
                    "{}; the task moves after {limit:#} of silence, if another can take it",
                    self.absence(node)
                )
            }
            Some(node) if node.uploading.contains(&id) => format!("uploading from {}", node.name),
            _ if attempt.purpose == Purpose::Check => format!("being checked on {}", attempt.worker),
            _ => format!("{} is working on {}", attempt.engine, attempt.worker),
        }
    }

    pub fn delivery_reason(&self, delivery: &Delivery) -> String {
        match &delivery.state {
            DeliveryState::Pending => match self.contact(&delivery.device) {
                Contact::Online { .. } => "waiting for an earlier install".into(),
                Contact::Unknown => "waiting for the phone".into(),
                Contact::Unauthorised => ALLOW.into(),
                Contact::Offline { reason } => format!("waiting for the phone: {reason}"),
            },
            DeliveryState::Installing { .. } | DeliveryState::Installed => String::new(),
            DeliveryState::Superseded { reason } | DeliveryState::Failed { reason } => reason.clone(),
        }
    }

    pub fn concerns(&self) -> Vec<Concern> {
        let is_stuck = |task: &&Task| match task.state {
            TaskState::Queued { .. } => !self.can_check(task),
            _ => task.state.status() == Status::Blocked,
        };
        let mut stuck: Vec<_> = self.tasks().filter(is_stuck).collect();
        stuck.sort_by_key(|task| task.seq);
        let stuck = stuck.into_iter().map(|task| (Subject::Task(task.id), self.reason(task)));

        let homeless = self.ready.groups().filter(|(demand, ..)| !self.can_place(demand));
        let homeless = homeless.map(|(demand, first, count)| {
            let others =
                if count > 1 { format!(" ({} more wait for the same)", count - 1) } else { String::new() };
            (Subject::Task(first), self.lack(demand) + &others)
        });

        let is_exposed = |node: &&Node| {
            node.profile().is_some_and(|it| it.slots > 0 && it.sandbox == Sandbox::Unavailable)
        };
        let exposed = self
            .nodes()
            .filter(is_exposed)
            .map(|node| (Subject::Worker(node.name.clone()), NO_SANDBOX.into()));

        let asking = self.devices().filter(|device| self.contact(&device.name) == Contact::Unauthorised);
        let asking = asking.map(|device| (Subject::Device(device.name.clone()), ALLOW.into()));

        let all = stuck.chain(homeless).chain(exposed).chain(asking);
        all.map(|(subject, reason)| Concern { subject, reason }).collect()
    }
}

const ALLOW: &str = "tap Allow on the phone, with \"Always allow from this computer\" ticked";
const NO_SANDBOX: &str =
    "it has no sandbox, so it takes no work until its config.toml sets `enabled = false` under `[sandbox]`";
