//! A stand-in for a node's shell. Its sessions and installs run until a test ends them.

use std::collections::BTreeMap;

use fleet_core::attempt::{AttemptResult, Ending};
use fleet_core::device::{Contact, Device};
use fleet_core::errand::Errand;
use fleet_core::hash::CommitId;
use fleet_core::id::{AttemptId, MemberId};
use fleet_core::member::{Incarnation, Profile};
use fleet_core::node::{NodeAction, NodeInput, NodeState};
use fleet_core::protocol::{Assignment, FromNode, Install, NO_MEMBER};
use fleet_core::steering::Steer;

pub struct Machine {
    pub id: MemberId,
    pub incarnation: Incarnation,
    /// Nothing reaches it or leaves it.
    pub is_cut: bool,
    pub ignores_stops: bool,
    /// Every session that it has started.
    pub started: Vec<Assignment>,
    /// The attempts that it has files for, with the results of those that have ended.
    pub disk: BTreeMap<AttemptId, Option<AttemptResult>>,
    /// What it sees of any phone that it watches.
    pub contact: Contact,
    pub watching: Vec<Device>,
    pub installing: Vec<Install>,
    pub errands: Vec<Errand>,
    pub steers: Vec<(usize, Steer)>,
    /// Why its node isn't running. Its sessions go on.
    pub quit: Option<String>,
    /// Its node dies once it has done this many more things.
    pub actions_left: Option<usize>,
    /// The work of each attempt whose files it has deleted.
    pub forgotten: Vec<(AttemptId, CommitId)>,
    profile: Profile,
    state: NodeState,
}

impl Machine {
    pub fn new(id: MemberId, profile: Profile) -> Self {
        let incarnation = Incarnation { number: 1, nonce: 0 };
        Self {
            id,
            incarnation,
            is_cut: false,
            ignores_stops: false,
            started: Vec::new(),
            disk: BTreeMap::new(),
            contact: super::online(),
            watching: Vec::new(),
            installing: Vec::new(),
            errands: Vec::new(),
            steers: Vec::new(),
            quit: None,
            actions_left: None,
            forgotten: Vec::new(),
            state: NodeState::new(incarnation, profile.clone(), []),
            profile,
        }
    }

    pub fn running(&self) -> impl Iterator<Item = &Assignment> {
        self.started.iter().filter(|it| self.disk.get(&it.attempt) == Some(&None))
    }

    /// Sessions and their results outlive a restart. Installs don't.
    pub fn restart(&mut self) -> Vec<FromNode> {
        self.incarnation.number += 1;
        self.state = NodeState::new(self.incarnation, self.profile.clone(), self.disk.keys().copied());
        self.watching.clear();
        self.installing.clear();
        self.quit = None;

        let results =
            self.disk.clone().into_iter().filter_map(|(id, result)| Some(NodeInput::Finished(id, result?)));
        [NodeInput::Connected].into_iter().chain(results).flat_map(|input| self.handle(input)).collect()
    }

    /// Returns what it sends.
    pub fn handle(&mut self, input: NodeInput) -> Vec<FromNode> {
        if let NodeInput::Finished(attempt, result) = &input {
            self.disk.insert(*attempt, Some(result.clone()));
        }
        self.state.handle(input).into_iter().flat_map(|action| self.perform(action)).collect()
    }

    pub fn look_at_phones(&mut self) -> Vec<FromNode> {
        let devices = self.watching.clone().into_iter();
        devices.flat_map(|device| self.handle(NodeInput::Seen(device, self.contact.clone()))).collect()
    }

    fn perform(&mut self, action: NodeAction) -> Vec<FromNode> {
        if self.actions_left.take_if(|left| *left == 0).is_some() {
            self.quit = Some("it was killed".into());
            self.installing.clear();
        }
        self.actions_left = self.actions_left.map(|left| left - 1);

        match action {
            _ if self.quit.is_some() => {}
            NodeAction::Send(message) => return vec![message],
            NodeAction::Start(assignment) => {
                self.disk.insert(assignment.attempt, None);
                self.started.push(*assignment);
            }
            NodeAction::Stop(_) if self.ignores_stops => {}
            NodeAction::Stop(id) => return self.handle(NodeInput::Finished(id, Ending::Stopped.into())),
            NodeAction::Forget(attempt) => {
                let work = self.disk.remove(&attempt).flatten().and_then(|result| result.work);
                self.forgotten.extend(work.map(|work| (attempt, work)));
            }
            NodeAction::Watch(devices) => {
                self.watching = devices;
                return self.look_at_phones();
            }
            NodeAction::Install(install) => self.installing.push(install),
            NodeAction::Errand { errand, .. } => self.errands.push(errand),
            NodeAction::Steer { place, steer, .. } => self.steers.push((place, steer)),
            NodeAction::Admitted | NodeAction::Prefetch { .. } | NodeAction::Sweep(_) => {}
            NodeAction::Quit { reason } => self.quit = Some(reason),
            NodeAction::Leave => self.quit = Some(NO_MEMBER.into()),
            NodeAction::StartAgain => return self.restart(),
        }
        Vec::new()
    }
}
