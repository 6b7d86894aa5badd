//! The queue of builds for each phone.
//!
//! A phone is sent one build at a time, and only while its node reports it online. Of one app's builds, only the one
//! that was accepted last is installed. One from a running session only hides the others, since it may yet be withdrawn.

use std::collections::BTreeSet;

use super::Fleet;
use super::phones::Phone;
use crate::apk::Build;
use crate::decision::Change;
use crate::delivery::{Delivery, DeliveryState, InstallOutcome, Installed, Launch, Mishap, Source, Transfer};
use crate::device::Contact;
use crate::errand::{Action, Errand};
use crate::event::EventKind;
use crate::id::{DeliveryId, MemberId};
use crate::limits;
use crate::member::Incarnation;
use crate::name::Name;
use crate::protocol::{Install, Order};

const REPLACED: &str = "a newer build took its place";

impl Fleet {
    /// The unfinished deliveries.
    pub fn deliveries(&self) -> impl Iterator<Item = &Delivery> {
        self.phones.values().flat_map(|phone| phone.queue.values())
    }

    pub fn transfer(&self, delivery: &Delivery) -> Option<Transfer> {
        let is_under_way = matches!(delivery.state, DeliveryState::Installing { .. });
        self.phones.get(&delivery.device).filter(|_| is_under_way).map(|phone| phone.transfer)
    }

    /// A node asks this just before it calls the package manager.
    pub fn may_install(&self, node: MemberId, id: DeliveryId) -> bool {
        self.installing_on(node, id).is_some_and(|delivery| delivery.withdrawn.is_none())
    }

    pub(super) fn enqueue(
        &mut self,
        (id, build): (DeliveryId, Build),
        device: &Name,
        source: Option<Source>,
        launch: Launch,
    ) {
        let state = match self.phones.contains_key(device) {
            true => DeliveryState::Pending,
            false => DeliveryState::Failed { reason: "the device was removed".into() },
        };
        let (seq, device, since) = (self.next_seq(), device.clone(), self.now);
        let delivery = Delivery {
            id,
            seq,
            device,
            build,
            source,
            launch,
            state,
            since,
            interruptions: 0,
            withdrawn: None,
            trace: source.and_then(|it| self.tasks.get(&it.task)?.trace.clone()),
        };

        match delivery.attempt().filter(|attempt| self.attempts.contains_key(attempt)) {
            Some(own) => self.withdraw(|it| delivery.replaces(it) && it.attempt() == Some(own), REPLACED),
            None => self.replace_by(&delivery),
        }
        self.put_delivery(delivery);
    }

    /// It spares the build that a session is about to test.
    fn replace_by(&mut self, newer: &Delivery) {
        let tester = self.phones.get(&newer.device).and_then(|phone| self.tester(phone)).map(|it| it.id);
        self.withdraw(|it| newer.replaces(it) && (tester.is_none() || it.attempt() != tester), REPLACED);
    }

    /// One that is being sent ends when its node next asks or reports.
    pub(super) fn withdraw(&mut self, test: impl Fn(&Delivery) -> bool, reason: &str) {
        let unwanted = self.phones.values_mut().flat_map(|phone| phone.queue.values_mut());
        let mut waiting = Vec::new();
        for delivery in unwanted.filter(|it| it.withdrawn.is_none() && test(it)) {
            delivery.withdrawn = Some(reason.into());
            match delivery.state {
                DeliveryState::Pending => waiting.push(delivery.id),
                _ => self.decision.changes.push(Change::Delivery(Box::new(delivery.clone()))),
            }
        }
        waiting
            .into_iter()
            .for_each(|id| self.set_delivery(id, DeliveryState::Superseded { reason: reason.into() }));
    }

    pub(super) fn start_installs(&mut self) {
        for name in self.phones.keys().cloned().collect::<Vec<_>>() {
            while self.serve_phone(&name).is_some() {}
        }
    }

    /// Takes the next step for an idle phone. Returns nothing once there is none.
    fn serve_phone(&mut self, name: &Name) -> Option<()> {
        let phone = self.phones.get(name).filter(|it| it.is_littered || !it.queue.is_empty())?;
        let node = self.node_named(&phone.record.device.via).ok()?;
        let (Contact::Online(facts), Some(incarnation)) = (self.contact(name), node.incarnation()) else {
            return None;
        };
        if phone.queue.is_empty() {
            let errand = Errand::Use { device: phone.record.device.clone(), action: Action::Tidy };
            self.order(node.id, Order::Errand { id: 0, errand });
            self.phones.get_mut(name)?.is_littered = false;
            return None;
        }

        // Until its node has dropped the last try's outcome, that would be taken for the next try's.
        let (next, node) =
            (self.next_for(phone).filter(|it| !node.deliveries.contains(&it.id))?.clone(), node.id);
        match next.build.for_phone(&facts) {
            Ok(build) => {
                self.put_delivery(Delivery {
                    build,
                    state: DeliveryState::Installing { node, incarnation },
                    ..next
                });
                self.phones.get_mut(name)?.transfer = Transfer::default();
                self.send_install(node, next.id);
            }
            Err(reason) => self.set_delivery(next.id, DeliveryState::Failed { reason }),
        }
        Some(())
    }

    fn next_for<'a>(&self, phone: &'a Phone) -> Option<&'a Delivery> {
        let is_idle = phone.queue.values().all(|it| it.state == DeliveryState::Pending);
        let tester = self.tester(phone).map(|attempt| attempt.id);
        let due =
            || phone.queue.values().filter(|it| is_idle && (tester.is_none() || it.attempt() == tester));
        due().find(|it| !due().any(|newer| newer.replaces(it)))
    }

    fn send_install(&mut self, node: MemberId, id: DeliveryId) {
        let Some(delivery) = self.delivery(id) else { return };
        let Ok(record) = self.device_named(&delivery.device) else { return };
        let install = Install {
            delivery: id,
            device: record.device.clone(),
            build: delivery.build.clone(),
            launches: delivery.launch != Launch::Never,
            trace: delivery.trace.clone(),
        };
        self.order(node, Order::Install(install));
    }

    pub(super) fn note_transfer(&mut self, from: MemberId, id: DeliveryId, transfer: Transfer) {
        if let Some(device) = self.installing_on(from, id).map(|delivery| delivery.device.clone()) {
            self.phones.entry(device).and_modify(|phone| phone.transfer = transfer);
            self.decision.has_progress = true;
        }
    }

    pub(super) fn delivered(&mut self, from: MemberId, id: DeliveryId, outcome: InstallOutcome) {
        match outcome {
            _ if self.installing_on(from, id).is_none() => {}
            InstallOutcome::Installed(installed) => {
                self.set_delivery(id, DeliveryState::Installed(installed))
            }
            InstallOutcome::Refused { reason } => self.set_delivery(id, DeliveryState::Failed { reason }),
            InstallOutcome::Withdrawn => self.put_back(id, "it was no longer wanted", false),
            InstallOutcome::Interrupted { reason, advanced } => self.interrupt(id, &reason, advanced),
        }
        self.order(from, Order::Receipt { delivery: id });
    }

    /// An install broke off. It is tried again when the phone is next reported online.
    pub(super) fn interrupt(&mut self, id: DeliveryId, reason: &str, advanced: bool) {
        let Some(device) = self.delivery(id).map(|delivery| delivery.device.clone()) else { return };
        self.set_contact(&device, Contact::Offline { reason: reason.into() });
        self.phones.entry(device).and_modify(|phone| phone.is_littered = true);
        self.put_back(id, reason, advanced);
    }

    fn put_back(&mut self, id: DeliveryId, reason: &str, advanced: bool) {
        let Some(mut delivery) = self.delivery(id).cloned() else { return };
        delivery.interruptions = if advanced { 0 } else { delivery.interruptions + 1 };
        delivery.state = match (delivery.withdrawn.clone(), delivery.interruptions) {
            (Some(reason), _) => DeliveryState::Superseded { reason },
            (None, ..limits::INTERRUPTIONS) => DeliveryState::Pending,
            (None, times) => {
                DeliveryState::Failed { reason: format!("it broke off {times} times; the last: {reason}") }
            }
        };
        self.put_delivery(delivery);
    }

    pub(super) fn reconcile_installs(
        &mut self,
        node: MemberId,
        start: Incarnation,
        held: &BTreeSet<DeliveryId>,
    ) {
        for (id, sent_to) in self.installs_on(node) {
            match held.contains(&id) {
                true => {}
                false if sent_to == start => self.send_install(node, id),
                false => self.interrupt(id, "its node restarted", false),
            }
        }
    }

    /// The deliveries that a node is installing, each with the start that it was sent to.
    pub(super) fn installs_on(&self, id: MemberId) -> Vec<(DeliveryId, Incarnation)> {
        let installing = self.deliveries().filter_map(|delivery| match delivery.state {
            DeliveryState::Installing { node, incarnation } if node == id => Some((delivery.id, incarnation)),
            _ => None,
        });
        installing.collect()
    }

    fn installing_on(&self, from: MemberId, id: DeliveryId) -> Option<&Delivery> {
        self.delivery(id)
            .filter(|it| matches!(it.state, DeliveryState::Installing { node, .. } if node == from))
    }

    fn delivery(&self, id: DeliveryId) -> Option<&Delivery> {
        self.deliveries().find(|delivery| delivery.id == id)
    }

    pub(super) fn deliveries_where(&self, test: impl Fn(&Delivery) -> bool) -> Vec<DeliveryId> {
        self.deliveries().filter(|delivery| test(delivery)).map(|delivery| delivery.id).collect()
    }

    pub(super) fn set_delivery(&mut self, id: DeliveryId, state: DeliveryState) {
        if let Some(delivery) = self.delivery(id) {
            self.put_delivery(Delivery { state, ..delivery.clone() });
        }
    }

    fn put_delivery(&mut self, mut delivery: Delivery) {
        delivery.since = self.now;
        let file = &delivery.build.main().file.name;
        let (kind, detail) = match &delivery.state {
            DeliveryState::Pending => (EventKind::InstallQueued, file.clone()),
            DeliveryState::Installing { .. } => (EventKind::InstallStarted, file.clone()),
            DeliveryState::Installed(_) => (EventKind::InstallDone, file.clone()),
            DeliveryState::Superseded { reason } => {
                (EventKind::InstallSuperseded, format!("{file}: {reason}"))
            }
            DeliveryState::Failed { reason } => (EventKind::InstallFailed, format!("{file}: {reason}")),
        };
        self.record_event(kind, delivery.task(), Some(delivery.device.clone()), detail);
        self.save(Change::Delivery(Box::new(delivery.clone())));

        if let Some(phone) = self.phones.get_mut(&delivery.device) {
            if !delivery.state.is_finished() {
                phone.queue.insert(delivery.seq, delivery);
                return;
            }
            phone.queue.remove(&delivery.seq);
            if matches!(delivery.state, DeliveryState::Installed(_)) {
                phone.record.last_build = Some(Box::new(delivery.clone()));
                self.decision.changes.push(Change::Device(phone.record.clone()));
                self.replace_by(&delivery);
            }
        }
        self.as_fleet(|fleet| fleet.judge_build(&delivery));
    }

    pub fn delivery_reason(&self, delivery: &Delivery) -> String {
        let tester = self.phones.get(&delivery.device).and_then(|phone| self.tester(phone));
        let tester =
            tester.filter(|it| Some(it.id) != delivery.attempt()).and_then(|it| self.tasks.get(&it.task));
        match (&delivery.state, self.contact(&delivery.device).trouble(), tester) {
            (DeliveryState::Pending, Some(trouble), _) => format!("waiting for the phone: {trouble}"),
            (DeliveryState::Pending, None, Some(task)) => {
                format!("waiting for {}, which is testing on the phone", task.label())
            }
            (DeliveryState::Pending, None, None) => "waiting for another install".into(),
            (DeliveryState::Installed(Installed { mishap: Some(mishap), .. }), ..) => match mishap {
                Mishap::Crash(_) => "it crashed when it was launched".into(),
                Mishap::Unstarted(why) => format!("it could not be launched: {why}"),
            },
            (DeliveryState::Installing { .. } | DeliveryState::Installed(_), ..) => String::new(),
            (DeliveryState::Superseded { reason } | DeliveryState::Failed { reason }, ..) => reason.clone(),
        }
    }
}
