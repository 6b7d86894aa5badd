//! A stand-in for the controller's database, which knows only what decisions saved.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_core::attempt::{Attempt, AttemptState};
use fleet_core::brief::Dossier;
use fleet_core::decision::Change;
use fleet_core::delivery::Delivery;
use fleet_core::device::DeviceRecord;
use fleet_core::hash::Digest;
use fleet_core::id::{AttemptId, Epoch, MemberId, ProposalId, RepoId, TaskId};
use fleet_core::member::{Invitation, Member, Registration};
use fleet_core::memory::{Fact, Scope};
use fleet_core::name::Name;
use fleet_core::past::Past;
use fleet_core::path::RepoPath;
use fleet_core::plan::PlanRecord;
use fleet_core::rejection::{Kind, Rejection};
use fleet_core::repo::{Branch, Landed, Repo, Target};
use fleet_core::role::Role;
use fleet_core::schedule::Schedule;
use fleet_core::skill::Skill;
use fleet_core::task::{Status, Task, Tree};
use fleet_core::text::Text;
use fleet_core::thread::{Message, ThreadSize};
use fleet_core::usage::Expense;
use fleet_core::wiki::Proposal;
use fleet_core::{Controls, Snapshot};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Default)]
pub struct Store {
    pub tasks: BTreeMap<TaskId, Task>,
    pub attempts: BTreeMap<AttemptId, Attempt>,
    pub deliveries: BTreeMap<u64, Delivery>,
    pub messages: Vec<Message>,
    pub landings: Vec<Landed>,
    pub expenses: Vec<Expense>,
    /// How many changes it has been given.
    pub writes: usize,
    pub facts: Vec<Fact>,
    proposals: BTreeMap<ProposalId, Proposal>,
    schedules: BTreeMap<Name, Schedule>,
    plans: Vec<PlanRecord>,
    trees: BTreeMap<TaskId, Tree>,
    roles: BTreeMap<Name, Arc<Role>>,
    skills: BTreeMap<Name, Skill>,
    controls: Controls,
    members: BTreeMap<MemberId, Member>,
    registrations: BTreeMap<MemberId, Registration>,
    invitations: BTreeMap<Digest, Invitation>,
    repos: BTreeMap<RepoId, Repo>,
    branches: BTreeMap<Target, Branch>,
    devices: BTreeMap<Name, DeviceRecord>,
    pub epoch: u64,
    pub term: u64,
}

impl Store {
    pub fn save(&mut self, change: Change) {
        self.writes += 1;
        match change {
            Change::Task(it) => _ = self.tasks.insert(it.id, *it),
            Change::Links { .. } | Change::LinksRemoved(_) => {}
            Change::Message(it) => self.messages.push(it),
            Change::Tree(it) => _ = self.trees.insert(it.root, it),
            Change::Plan(it) => {
                self.plans.retain(|earlier| it.source.is_none() || earlier.source != it.source);
                self.plans.push(it);
            }
            Change::Role(it) => _ = self.roles.insert(it.id.name.clone(), it),
            Change::Skill(it) => _ = self.skills.insert(it.card.name.clone(), it),
            Change::SkillRemoved(name) => _ = self.skills.remove(&name),
            Change::RoleRemoved(name) => _ = self.roles.remove(&name),
            Change::Controls(it) => self.controls = it,
            Change::Attempt(it) => _ = self.attempts.insert(it.id, *it),
            Change::Member(it) => _ = self.members.insert(it.id, it),
            Change::MemberRemoved(id) => _ = (self.members.remove(&id), self.registrations.remove(&id)),
            Change::Registration(it) => _ = self.registrations.insert(it.node, it),
            Change::Invitation(it) => _ = self.invitations.insert(it.secret, it),
            Change::InvitationRemoved(secret) => _ = self.invitations.remove(&secret),
            Change::Repo(it) => _ = self.repos.insert(it.id, it),
            Change::Branch(it) => _ = self.branches.insert(it.target.clone(), it),
            Change::BranchRemoved(target) => _ = self.branches.remove(&target),
            Change::Expense(it) => self.expenses.push(it),
            Change::Landed(it) => self.landings.push(it),
            Change::Device(it) => _ = self.devices.insert(it.device.name.clone(), it),
            Change::DeviceRemoved(name) => _ = self.devices.remove(&name),
            Change::Fact(it) => self.facts.push(*it),
            Change::FactRemoved(id) => self.facts.retain(|fact| fact.id != id),
            Change::Proposal(it) => _ = self.proposals.insert(it.id, *it),
            Change::ProposalRemoved(id) => _ = self.proposals.remove(&id),
            Change::Schedule(it) => _ = self.schedules.insert(it.name.clone(), *it),
            Change::ScheduleRemoved(name) => _ = self.schedules.remove(&name),
            Change::Delivery(it) => _ = self.deliveries.insert(it.seq, *it),
        }
    }

    pub fn counts(&self) -> BTreeMap<Status, u64> {
        let mut counts = BTreeMap::new();
        for task in self.tasks.values() {
            *counts.entry(task.status()).or_default() += 1;
        }
        counts
    }

    pub fn open_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.values().filter(|attempt| !matches!(attempt.state, AttemptState::Ended { .. }))
    }

    pub fn dossier(&self, id: TaskId, checks: Vec<String>, turf: Vec<RepoPath>) -> Dossier {
        let task = self.tasks[&id].clone();
        let text = |text: &Text| {
            if let Text::Inline(text) = text { text.clone() } else { panic!("the text is a blob") }
        };
        let mut attempts: Vec<_> = self.attempts.values().filter(|it| it.task == id).cloned().collect();
        attempts.sort_by_key(|attempt| attempt.number);
        Dossier {
            goal: text(&task.spec.goal),
            persona: task.cast().role.map(|role| text(&role.persona)),
            purpose: task.spec.purpose.as_ref().map(text),
            checks,
            turf,

            creator: task.creator().map(|creator| self.tasks[&creator].clone()),
            parents: task.after.iter().map(|parent| self.tasks[parent].clone()).collect(),
            subtasks: self.tasks.values().filter(|it| it.creator() == Some(id)).cloned().collect(),
            attempts,
            thread: self.messages.iter().filter(|it| it.task == id).cloned().collect(),
            ..Dossier::of(task)
        }
    }

    pub fn start_term(&mut self) -> Snapshot {
        self.term += 1;
        self.snapshot()
    }

    pub fn snapshot(&self) -> Snapshot {
        let places = self.tasks.values().map(|task| task.seq).chain(self.deliveries.keys().copied());
        Snapshot {
            epoch: Epoch::from_random(self.epoch << 8),
            term: self.term,
            last_seq: places.max().unwrap_or(0),
            counts: self.counts(),
            controls: self.controls.clone(),
            roles: reread(self.roles.values()),
            skills: reread(self.skills.values()),
            proposals: reread(self.proposals.values()),
            schedules: reread(self.schedules.values()),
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

impl Past for Store {
    fn task(&self, id: TaskId) -> Option<Task> {
        self.tasks.get(&id).cloned()
    }

    fn find(&self, typed: &str) -> Result<TaskId, Rejection> {
        let meant = self.tasks.values().filter(|task| task.label() == typed || task.id.to_string() == typed);
        let names = self.tasks.values().filter_map(|task| Some(task.spec.name.as_ref()?.as_str()));
        meant
            .max_by_key(|task| task.seq)
            .map(|task| task.id)
            .ok_or_else(|| Rejection::unknown(Kind::Task, typed, names))
    }

    fn keyed(&self, key: &str) -> Option<TaskId> {
        self.tasks.values().find(|task| task.key.as_deref() == Some(key)).map(|task| task.id)
    }

    fn attempt(&self, id: AttemptId) -> Option<Attempt> {
        self.attempts.get(&id).cloned()
    }

    fn tree(&self, root: TaskId) -> Option<Tree> {
        self.trees.get(&root).copied()
    }

    fn plan(&self, digest: Digest, source: Option<&str>) -> Option<PlanRecord> {
        let from_source =
            self.plans.iter().rfind(|plan| source.is_some() && plan.source.as_deref() == source);
        from_source.or_else(|| self.plans.iter().rfind(|plan| plan.digest == digest)).cloned()
    }

    fn fact(&self, scope: &Scope, name: &str) -> Option<Fact> {
        let is_meant =
            |it: &&Fact| it.id.to_string() == name || it.scope == *scope && it.doc.as_deref() == Some(name);
        self.facts.iter().find(is_meant).cloned()
    }

    fn facts_from(&self, task: TaskId) -> usize {
        self.facts.iter().filter(|fact| fact.task == Some(task)).count()
    }

    fn thread_size(&self, task: TaskId) -> ThreadSize {
        let sizes = self.messages.iter().filter(|it| it.task == task).map(|it| it.text.len() as u64);
        ThreadSize { messages: sizes.clone().count() as u64, bytes: sizes.sum() }
    }
}

/// The records as they come back from their serialised form.
fn reread<'a, T: Serialize + DeserializeOwned + 'a>(records: impl Iterator<Item = &'a T>) -> Vec<T> {
    let json = records.map(|record| serde_json::to_string(record).expect("a record serialises"));
    json.map(|json| serde_json::from_str(&json).expect("a record reads back")).collect()
}
