//! Rebuilds a [`Fleet`] from what its decisions saved.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Controls, Fleet, Graph, Lane, Node, Phone, ReadyQueue, Settings};
use crate::actor::Actor;
use crate::attempt::Attempt;
use crate::decision::Decision;
use crate::delivery::Delivery;
use crate::device::DeviceRecord;
use crate::id::{Epoch, IdSource};
use crate::member::{Invitation, Member, MemberRole, Registration};
use crate::past::Past;
use crate::protocol::Stamp;
use crate::repo::{Branch, Repo};
use crate::role::Role;
use crate::schedule::Schedule;
use crate::skill::Skill;
use crate::task::{Status, Task};
use crate::wiki::Proposal;

/// The saved records, without finished tasks, attempts and deliveries.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub epoch: Epoch,
    /// Higher than at any earlier start in this epoch.
    pub term: u64,
    /// The highest `seq` of any task or delivery, finished or not.
    pub last_seq: u64,
    /// How many tasks are in each state, finished or not.
    pub counts: BTreeMap<Status, u64>,
    pub controls: Controls,
    pub roles: Vec<Arc<Role>>,
    pub skills: Vec<Skill>,
    pub proposals: Vec<Proposal>,
    pub schedules: Vec<Schedule>,
    pub members: Vec<Member>,
    pub registrations: Vec<Registration>,
    pub invitations: Vec<Invitation>,
    pub repos: Vec<Repo>,
    pub branches: Vec<Branch>,
    pub devices: Vec<DeviceRecord>,
    pub deliveries: Vec<Delivery>,
    pub tasks: Vec<Task>,
    pub attempts: Vec<Attempt>,
}

impl Fleet {
    /// The first decision asks again for every ref move and catch-up that was never answered.
    pub fn restore(
        snapshot: Snapshot,
        settings: Settings,
        seed: u64,
        now: Timestamp,
        past: &dyn Past,
    ) -> Self {
        let nodes = snapshot.members.iter().filter(|member| member.role == MemberRole::Node);
        let mut fleet = Self {
            settings,
            ids: IdSource::new(seed),
            stamp: Stamp { epoch: snapshot.epoch, term: snapshot.term, seq: 0 },
            last_seq: snapshot.last_seq,
            now,
            listening_since: now,
            nodes: nodes.map(|member| (member.id, Node::new(member))).collect(),
            members: snapshot.members.into_iter().map(|member| (member.id, member)).collect(),
            invitations: snapshot.invitations.into_iter().map(|it| (it.secret, it)).collect(),
            repos: snapshot.repos.into_iter().map(|repo| (repo.id, repo)).collect(),
            lanes: snapshot.branches.into_iter().map(|it| (it.target.clone(), Lane::new(it))).collect(),
            phones: snapshot.devices.into_iter().map(|it| (it.device.name.clone(), Phone::new(it))).collect(),
            controls: snapshot.controls,
            roles: snapshot.roles.into_iter().map(|role| (role.id.name.clone(), role)).collect(),
            skills: snapshot.skills.into_iter().map(|skill| (skill.card.name.clone(), skill)).collect(),
            proposals: snapshot.proposals.into_iter().map(|it| (it.id, it)).collect(),
            schedules: snapshot.schedules.into_iter().map(|it| (it.name.clone(), it)).collect(),
            preparing: BTreeSet::new(),
            tasks: BTreeMap::new(),
            graph: Graph::default(),
            actor: Actor::Fleet,
            attempts: HashMap::new(),
            ready: ReadyQueue::default(),
            counts: snapshot.counts,
            decision: Decision::default(),
            just_finished: HashMap::new(),
        };

        for registration in snapshot.registrations {
            if let Some(node) = fleet.nodes.get_mut(&registration.node) {
                node.registration = Some(registration);
            }
        }
        for delivery in snapshot.deliveries {
            if let Some(phone) = fleet.phones.get_mut(&delivery.device) {
                phone.queue.insert(delivery.seq, delivery);
            }
        }
        snapshot.tasks.iter().for_each(|task| fleet.shelve(task.clone()));
        snapshot.attempts.into_iter().for_each(|attempt| fleet.lease(attempt));
        snapshot.tasks.iter().for_each(|task| fleet.link(task.id, &task.after, &task.awaits, past));
        fleet.find_obstacles();

        let catch_ups = snapshot.tasks.iter().filter_map(|task| fleet.catch_up(task));
        fleet.decision.effects =
            fleet.lanes.values().filter_map(Lane::promised_move).chain(catch_ups).collect();
        fleet
    }
}
