//! Phones: which node reaches each, what is known of it, and who may use it.

use std::collections::BTreeMap;
use std::mem::discriminant;

use jiff::Timestamp;

use super::Fleet;
use crate::actor::Actor;
use crate::attempt::{Attempt, AttemptState};
use crate::decision::Change;
use crate::delivery::{Delivery, DeliveryState, Transfer};
use crate::device::{Contact, Device, DeviceRecord};
use crate::errand::{Action, Errand};
use crate::event::EventKind;
use crate::hash::Digest;
use crate::id::{AttemptId, MemberId};
use crate::limits;
use crate::member::MemberRole;
use crate::name::Name;
use crate::protocol::Order;
use crate::rejection::{Kind, Rejection};

#[derive(Debug)]
pub(super) struct Phone {
    pub(super) record: DeviceRecord,
    pub(super) contact: Contact,
    /// Its unfinished deliveries, by `seq`.
    pub(super) queue: BTreeMap<u64, Delivery>,
    /// Of the one that is being installed.
    pub(super) transfer: Transfer,
    /// A broken install may have left files on it.
    pub(super) is_littered: bool,
    /// The session that last used it, and when.
    user: Option<(AttemptId, Timestamp)>,
}

impl Phone {
    pub(super) fn new(record: DeviceRecord) -> Self {
        // What broke off under an earlier start of the controller isn't known.
        let is_littered = record.facts.is_some();
        let (contact, queue, transfer) = Default::default();
        Self { record, contact, queue, transfer, is_littered, user: None }
    }
}

impl Fleet {
    pub fn devices(&self) -> impl Iterator<Item = &DeviceRecord> {
        self.phones.values().map(|phone| &phone.record)
    }

    pub fn device_named(&self, name: &Name) -> Result<&DeviceRecord, Rejection> {
        let found = self.phones.get(name).map(|phone| &phone.record);
        found.ok_or_else(|| {
            Rejection::unknown(Kind::Device, name.as_str(), self.phones.keys().map(Name::as_str))
        })
    }

    /// What is known of a phone, which is nothing unless its node is there to tell.
    pub fn contact(&self, name: &Name) -> Contact {
        let Some(phone) = self.phones.get(name) else { return Contact::Unknown };
        let via = &phone.record.device.via;
        match self.node_named(via) {
            Ok(node) if node.is_online() => phone.contact.clone(),
            Ok(_) => Contact::Offline { reason: format!("{via}, which reaches it, is offline") },
            Err(_) => Contact::Offline { reason: format!("{via}, which reached it, was removed") },
        }
    }

    /// The node of the controller's own machine.
    pub fn home_node(&self) -> Option<&Name> {
        self.founder(MemberRole::Node).map(|member| &member.name)
    }

    /// A phone that has the name already is moved, and keeps what waits for it.
    pub(super) fn add_device(&mut self, device: Device) -> Result<(), Rejection> {
        let node = self.node_named(&device.via)?.id;
        let twin = self.devices().map(|it| &it.device).find(|it| it.name != device.name && it.is_at(&device));
        if let Some(twin) = twin {
            return Err(Rejection::SamePhone(twin.name.clone()));
        }

        self.record(EventKind::DeviceAdded, &device.name, format!("{} via {}", device.address, device.via));
        let phone =
            self.phones.entry(device.name.clone()).or_insert_with(|| Phone::new(device.clone().into()));
        if phone.record.device != device {
            (phone.record.device, phone.contact) = (device, Contact::Unknown);
        }
        self.decision.changes.push(Change::Device(phone.record.clone()));
        self.order(node, Order::Watch { devices: self.devices_of(node) });
        Ok(())
    }

    pub(super) fn remove_device(&mut self, name: &Name) -> Result<(), Rejection> {
        self.device_named(name)?;

        for id in self.deliveries_where(|delivery| delivery.device == *name) {
            self.set_delivery(id, DeliveryState::Failed { reason: "the device was removed".into() });
        }
        self.phones.remove(name);
        self.record(EventKind::DeviceRemoved, name, "");
        self.save(Change::DeviceRemoved(name.clone()));
        Ok(())
    }

    fn devices_of(&self, node: MemberId) -> Vec<Device> {
        let name = self.nodes.get(&node).map(|node| &node.name);
        self.devices().map(|it| &it.device).filter(|device| Some(&device.via) == name).cloned().collect()
    }

    pub(super) fn reconcile_phones(&mut self, node: MemberId, watched: &[(Device, Contact)]) {
        let devices = self.devices_of(node);
        for device in &devices {
            let seen = watched.iter().find(|(watched, _)| watched == device);
            self.set_contact(&device.name, seen.map_or_default(|(_, contact)| contact.clone()));
        }
        if !watched.iter().map(|(device, _)| device).eq(&devices) {
            self.order(node, Order::Watch { devices });
        }
    }

    pub(super) fn set_contact(&mut self, name: &Name, contact: Contact) {
        let Some(phone) = self.phones.get_mut(name) else { return };
        let before = std::mem::replace(&mut phone.contact, contact.clone());
        let is_news = discriminant(&before) != discriminant(&contact);
        let mut is_due = is_news;
        if let Contact::Online(facts) = &contact {
            let minute = |time: Timestamp| time.as_second() / 60;
            is_due |= phone.record.seen.replace(self.now).map(minute) != Some(minute(self.now));
            phone.record.facts = Some(facts.clone());
        }
        self.decision.changes.extend(is_due.then(|| Change::Device(phone.record.clone())));

        match contact {
            Contact::Online(facts) if is_news => self.record(EventKind::DeviceOnline, name, facts.model),
            Contact::Unauthorised if is_news => self.record(EventKind::DeviceUnauthorised, name, ""),
            Contact::Offline { reason } if is_news => self.record(EventKind::DeviceOffline, name, reason),
            _ => {}
        }
    }

    /// The phone that a session means. It need not say if it has only one.
    pub fn granted_device(&self, attempt: AttemptId, wish: Option<&Name>) -> Result<&Name, Rejection> {
        let granted = self.attempt(attempt).map_or(&[][..], |attempt| &attempt.devices);
        let found = match (granted, wish) {
            ([_, _, ..], None) => return Err(Rejection::WhichPhone),
            (_, None) => granted.first(),
            (_, Some(wish)) => granted.iter().find(|name| *name == wish),
        };
        found.ok_or(Rejection::NotAllowed("use only a phone that its role lists under `devices`"))
    }

    /// The session that has been granted one of these phones. Only one runs at a time.
    pub(super) fn phone_holder(&self, devices: &[Name]) -> Option<(&Attempt, Name)> {
        let running = || self.attempts.values().filter(|attempt| attempt.state == AttemptState::Current);
        devices.iter().find_map(|name| Some((running().find(|it| it.devices.contains(name))?, name.clone())))
    }

    /// The session that is testing on the phone, which other builds must not disturb.
    pub(super) fn tester(&self, phone: &Phone) -> Option<&Attempt> {
        let (attempt, _) = phone.user.filter(|(_, last)| self.now < *last + limits::PHONE_HOLD)?;
        self.attempts.get(&attempt).filter(|attempt| attempt.state == AttemptState::Current)
    }

    /// A person may use any phone.
    pub(super) fn take_up_phone(&mut self, name: &Name) -> Result<(), Rejection> {
        self.device_named(name)?;
        if let Actor::Agent { attempt, .. } = self.actor {
            self.work_session(attempt)?;
            self.granted_device(attempt, Some(name))?;
            self.phones.entry(name.clone()).and_modify(|phone| phone.user = Some((attempt, self.now)));
        }
        Ok(())
    }

    pub(super) fn use_device(&mut self, id: u64, name: &Name, action: Action) -> Result<(), Rejection> {
        let device = self.device_named(name)?.device.clone();
        if let Some(trouble) = self.contact(name).trouble() {
            return Err(Rejection::PhoneAway { device: device.name, trouble });
        }
        if matches!((&self.actor, &action), (Actor::Agent { .. }, Action::Uninstall(_))) {
            return Err(Rejection::NotAllowed("not uninstall an app"));
        }
        self.take_up_phone(name)?;

        if let Action::Uninstall(package) = &action {
            self.record(EventKind::UninstallAsked, name, package.to_string());
        }
        self.send_errand(id, &device.via.clone(), Errand::Use { device, action })
    }

    pub(super) fn send_errand(&mut self, id: u64, via: &Name, errand: Errand) -> Result<(), Rejection> {
        let node = self.node_named(via)?;
        let node = node.is_online().then_some(node.id).ok_or_else(|| Rejection::NodeAway(via.clone()))?;
        self.order(node, Order::Errand { id, errand });
        Ok(())
    }

    /// The blob of the keystore that every worker signs debug builds with.
    pub fn debug_key(&self) -> Option<Digest> {
        self.controls.debug_key
    }

    pub(super) fn set_debug_key(&mut self, keystore: Digest, replace: bool) -> Result<(), Rejection> {
        if !replace && self.debug_key().is_some_and(|old| old != keystore) {
            return Err(Rejection::HasDebugKey);
        }
        self.controls.debug_key = Some(keystore);
        self.record_event(EventKind::DebugKeySet, None, None, String::new());
        self.save(Change::Controls(self.controls.clone()));
        Ok(())
    }
}
