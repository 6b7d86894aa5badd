//! Joining, cutting off and restarting machines.

use fleet_core::hash::Digest;
use fleet_core::input::Input;
use fleet_core::member::{Member, MemberRole, Profile};
use fleet_core::node::NodeInput;
use fleet_core::protocol::FromNode;
use jiff::SignedDuration;

use super::machine::Machine;
use super::{Packet, Sim, parse, profile};

impl Sim {
    pub fn invite(&mut self, role: MemberRole) -> Digest {
        self.serial += 1;
        let secret = parse(&format!("{:064x}", self.serial));
        self.accept(Input::Invite { secret, role, ttl: SignedDuration::from_hours(1), guest: None });
        secret
    }

    pub fn member(&mut self, name: &str, role: MemberRole) -> Member {
        Member { id: self.id(), name: parse(name), role, founder: false, guest: None }
    }

    pub fn join(&mut self, name: &'static str, change: impl FnOnce(&mut Profile)) {
        let (secret, member) = (self.invite(MemberRole::Node), self.member(name, MemberRole::Node));
        let mut profile = profile();
        change(&mut profile);

        self.machines.insert(name, Machine::new(member.id, profile));
        self.accept(Input::Enrol { secret, member, rename: false });
        self.tell(name, NodeInput::Connected);
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.machines.keys().copied().collect()
    }

    pub fn machine(&mut self, name: &str) -> &mut Machine {
        self.machines.get_mut(name).expect("the machine has joined")
    }

    pub(super) fn drive(&mut self, name: &str, act: impl FnOnce(&mut Machine) -> Vec<FromNode>) {
        let machine = self.machine(name);
        let (id, sent) = (machine.id, act(machine));
        self.bus.send(sent.into_iter().map(|message| Packet::Up(id, message)));
        self.settle();
    }

    pub fn tell(&mut self, name: &str, input: NodeInput) {
        self.drive(name, |machine| machine.handle(input));
    }

    pub fn cut(&mut self, name: &str) {
        self.machine(name).is_cut = true;
    }

    pub fn reconnect(&mut self, name: &str) {
        self.machine(name).is_cut = false;
        self.tell(name, NodeInput::Connected);
    }

    pub fn restart(&mut self, name: &str) {
        self.drive(name, Machine::restart);
    }

    /// Restarts a machine that has lost its sessions and their files.
    pub fn wipe(&mut self, name: &str) {
        self.machine(name).disk.clear();
        self.restart(name);
    }

    pub fn is_online(&self, name: &str) -> bool {
        self.fleet.nodes().any(|node| node.name.as_str() == name && node.is_online())
    }

    /// How many sessions have started, on all machines together.
    pub fn runs(&self) -> usize {
        self.machines.values().map(|machine| machine.started.len()).sum()
    }
}
