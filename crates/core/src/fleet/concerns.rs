//! What won't move until a person acts.

use super::{Fleet, Node};
use crate::device::Contact;
use crate::member::Sandbox;
use crate::name::Name;
use crate::task::Task;

const NO_SANDBOX: &str =
    "it has no sandbox, so it takes no work until its config.toml sets `enabled = false` under `[sandbox]`";

#[derive(Debug, PartialEq)]
pub struct Concern<'a> {
    pub subject: Subject<'a>,
    pub reason: String,
}

#[derive(Debug, PartialEq)]
pub enum Subject<'a> {
    Task(&'a Task),
    Worker(&'a Name),
    Device(&'a Name),
    Fleet,
}

impl Fleet {
    pub fn concerns(&self) -> Vec<Concern<'_>> {
        let queued = self.lanes.values().flat_map(|lane| lane.queued()).filter_map(|id| self.tasks.get(&id));
        let stalled = self.graph.stalled().filter_map(|id| self.tasks.get(&id));
        let mut stuck: Vec<_> = queued.filter(|task| !self.can_check(task)).chain(stalled).collect();
        stuck.sort_by_key(|task| task.seq);
        let stuck = stuck.into_iter().map(|task| (Subject::Task(task), self.reason(task)));

        let halted = self.halted().map(|(task, waiters)| {
            let others = if waiters == 1 { "a task waits".into() } else { format!("{waiters} tasks wait") };
            (Subject::Task(task), format!("{others} for it to be retried: {}", self.reason(task)))
        });

        let homeless = self.ready.groups().filter(|(demand, ..)| !self.can_place(demand));
        let homeless = homeless.filter_map(|(demand, first, count)| {
            let others =
                if count > 1 { format!(" ({} more wait for the same)", count - 1) } else { String::new() };
            Some((Subject::Task(self.tasks.get(&first)?), self.lack(demand) + &others))
        });

        let is_exposed = |node: &&Node| {
            node.profile().is_some_and(|it| it.slots > 0 && it.sandbox == Sandbox::Unavailable)
        };
        let exposed =
            self.nodes().filter(is_exposed).map(|node| (Subject::Worker(&node.name), NO_SANDBOX.into()));

        let full = self.nodes().filter(|node| node.is_online()).filter_map(|node| {
            Some((
                Subject::Worker(&node.name),
                format!("it {}, so it takes no work; see `fleet gc`", node.shortage()?),
            ))
        });

        let logins = self.bad_logins().map(|(node, reason)| (Subject::Worker(&node.name), reason));
        let unfunded = self.ready.groups().filter_map(|(demand, first, _)| {
            Some((Subject::Task(self.tasks.get(&first)?), self.budget_obstacle(&demand.engine)?))
        });

        let asking = self
            .devices()
            .map(|it| &it.device.name)
            .filter(|name| self.contact(name) == Contact::Unauthorised);
        let asking =
            asking.filter_map(|name| Some((Subject::Device(name), Contact::Unauthorised.trouble()?)));

        let unwatched = self
            .failed_chores()
            .chain(self.failed_pushes())
            .chain(self.forge_troubles())
            .chain(self.stuck_schedules())
            .chain(self.old_proposals());

        let all = stuck
            .chain(halted)
            .chain(homeless)
            .chain(exposed)
            .chain(full)
            .chain(logins)
            .chain(unfunded.take(1))
            .chain(asking)
            .chain(unwatched.map(|reason| (Subject::Fleet, reason)));
        all.map(|(subject, reason)| Concern { subject, reason }).collect()
    }
}
