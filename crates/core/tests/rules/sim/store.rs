//! A stand-in for the controller's database, which knows only what decisions saved.

use std::collections::BTreeMap;

use fleet_core::Snapshot;
use fleet_core::attempt::{Attempt, AttemptState};
use fleet_core::decision::Change;
use fleet_core::device::{Delivery, Device};
use fleet_core::hash::Digest;
use fleet_core::id::{AttemptId, Epoch, MemberId, RepoId, TaskId};
use fleet_core::member::{Invitation, Member, Registration};
use fleet_core::name::Name;
use fleet_core::repo::{Branch, Repo, Target};
use fleet_core::task::{Status, Task};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Default)]
pub struct Store {
    pub tasks: BTreeMap<TaskId, Task>,
    pub attempts: BTreeMap<AttemptId, Attempt>,
    pub deliveries: BTreeMap<u64, Delivery>,
    members: BTreeMap<MemberId, Member>,
    registrations: BTreeMap<MemberId, Registration>,
    invitations: BTreeMap<Digest, Invitation>,
    repos: BTreeMap<RepoId, Repo>,
    branches: BTreeMap<Target, Branch>,
    devices: BTreeMap<Name, Device>,
    term: u64,
}

impl Store {
    pub fn save(&mut self, change: Change) {
        match change {
            Change::Task(it) => _ = self.tasks.insert(it.id, *it),
            Change::Attempt(it) => _ = self.attempts.insert(it.id, *it),
            Change::Member(it) => _ = self.members.insert(it.id, it),
            Change::MemberRemoved(id) => _ = (self.members.remove(&id), self.registrations.remove(&id)),
            Change::Registration(it) => _ = self.registrations.insert(it.node, it),
            Change::Invitation(it) => _ = self.invitations.insert(it.secret, it),
            Change::InvitationRemoved(secret) => _ = self.invitations.remove(&secret),
            Change::Repo(it) => _ = self.repos.insert(it.id, it),
            Change::Branch(it) => _ = self.branches.insert(it.target.clone(), it),
            Change::Device(it) => _ = self.devices.insert(it.name.clone(), it),
            Change::DeviceRemoved(name) => _ = self.devices.remove(&name),
            Change::Delivery(it) => _ = self.deliveries.insert(it.seq, it),
        }
    }

    pub fn counts(&self) -> BTreeMap<Status, u64> {
        let mut counts = BTreeMap::new();
        for task in self.tasks.values() {
            *counts.entry(task.state.status()).or_default() += 1;
        }
        counts
    }

    pub fn open_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.values().filter(|attempt| !matches!(attempt.state, AttemptState::Ended { .. }))
    }

    pub fn start_term(&mut self) -> Snapshot {
        self.term += 1;
        let places = self.tasks.values().map(|task| task.seq).chain(self.deliveries.keys().copied());
        Snapshot {
            epoch: Epoch::from_random(0),
            term: self.term,
            last_seq: places.max().unwrap_or(0),
            counts: self.counts(),
            members: reread(self.members.values()),
            registrations: reread(self.registrations.values()),
            invitations: reread(self.invitations.values()),
            repos: reread(self.repos.values()),
            branches: reread(self.branches.values()),
            devices: reread(self.devices.values()),
            deliveries: reread(self.deliveries.values().filter(|it| !it.state.is_finished())),
            tasks: reread(self.tasks.values().filter(|it| !it.state.status().is_finished())),
            attempts: reread(self.open_attempts()),
        }
    }
}

/// The records as they come back from their serialised form.
fn reread<'a, T: Serialize + DeserializeOwned + 'a>(records: impl Iterator<Item = &'a T>) -> Vec<T> {
    let json = records.map(|record| serde_json::to_string(record).expect("a record serialises"));
    json.map(|json| serde_json::from_str(&json).expect("a record reads back")).collect()
}
