//! A node's half of the protocol.
//!
//! It guarantees that an attempt starts at most once however often it is ordered, and that a result is
//! repeated until the controller has committed it and only then forgotten.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::attempt::{AttemptResult, Ending};
use crate::delivery::{InstallOutcome, Transfer};
use crate::device::{Contact, Device};
use crate::errand::Errand;
use crate::hash::CommitId;
use crate::id::{AttemptId, DeliveryId, RepoId};
use crate::member::{Incarnation, Profile};
use crate::protocol::{
    Assignment, FromNode, Holding, Install, Order, Phase, Report, Stamp, Sweep, Swept, ToNode, VERSION,
};
use crate::steering::{Progress, Steer};

#[derive(Debug)]
pub enum NodeInput {
    /// The bus is up, for the first time or again.
    Connected,
    /// A [heartbeat period](crate::limits::HEARTBEAT) has passed.
    Tick,
    Message(ToNode),
    Progress(AttemptId, Progress),
    Uploading(AttemptId),
    Finished(AttemptId, AttemptResult),
    /// The bytes that are free, if they are too few.
    Disk(Option<u64>),
    Swept(Swept),
    Seen(Device, Contact),
    Transferring(DeliveryId, Transfer),
    Delivered(DeliveryId, InstallOutcome),
}

#[derive(Debug, PartialEq)]
pub enum NodeAction {
    Send(FromNode),
    Start(Box<Assignment>),
    Stop(AttemptId),
    /// The session takes each place once, and in order.
    Steer {
        attempt: AttemptId,
        place: usize,
        steer: Steer,
    },
    /// Delete the attempt's files.
    Forget(AttemptId),
    Watch(Vec<Device>),
    Prefetch {
        repo: RepoId,
        commit: CommitId,
    },
    Sweep(Sweep),
    Install(Install),
    Errand {
        id: u64,
        errand: Errand,
    },
    /// The controller has admitted this start, for the first time or again.
    Admitted,
    Quit {
        reason: String,
    },
    /// Quit, and end the sessions too.
    Leave,
    /// The controller has been restored from a backup. A new start hands in again all that this one holds.
    StartAgain,
}

#[derive(Debug)]
enum Held {
    Open(Phase),
    Finished(AttemptResult),
}

#[derive(Debug)]
pub struct NodeState {
    incarnation: Incarnation,
    profile: Profile,
    welcomed: bool,
    sent: u64,
    last_order: Option<Stamp>,
    attempts: BTreeMap<AttemptId, Held>,
    progress: BTreeMap<AttemptId, Progress>,
    deliveries: BTreeMap<DeliveryId, Option<InstallOutcome>>,
    devices: Vec<(Device, Contact)>,
    short_of_disk: Option<u64>,
    actions: Vec<NodeAction>,
}

impl NodeState {
    /// `adopted` are the attempts that earlier starts left on disk.
    pub fn new(
        incarnation: Incarnation,
        profile: Profile,
        adopted: impl IntoIterator<Item = AttemptId>,
    ) -> Self {
        Self {
            incarnation,
            profile,
            welcomed: false,
            sent: 0,
            last_order: None,
            attempts: adopted.into_iter().map(|id| (id, Held::Open(Phase::Running))).collect(),
            progress: BTreeMap::new(),
            deliveries: BTreeMap::new(),
            devices: Vec::new(),
            short_of_disk: None,
            actions: Vec::new(),
        }
    }

    pub fn handle(&mut self, input: NodeInput) -> Vec<NodeAction> {
        match input {
            NodeInput::Connected => self.introduce(),
            NodeInput::Tick => self.report_everything(),
            NodeInput::Message(message) => self.receive(message),
            NodeInput::Progress(attempt, progress) => self.note_progress(attempt, progress),
            NodeInput::Uploading(attempt) => self.mark_uploading(attempt),
            NodeInput::Finished(attempt, result) => self.finish(attempt, result),
            NodeInput::Disk(shortage) => self.note_disk(shortage),
            NodeInput::Swept(swept) => self.send(Report::Swept(swept)),
            NodeInput::Seen(device, contact) => self.note_contact(&device, contact),
            NodeInput::Transferring(delivery, transfer) => {
                self.send(Report::Transferring { delivery, transfer })
            }
            NodeInput::Delivered(delivery, outcome) => {
                self.deliveries.insert(delivery, Some(outcome.clone()));
                self.send(Report::Delivered { delivery, outcome });
            }
        }
        std::mem::take(&mut self.actions)
    }

    /// Whether a session or an install is under way.
    pub fn is_working(&self) -> bool {
        self.attempts.values().any(|held| matches!(held, Held::Open(Phase::Running)))
            || self.deliveries.values().any(Option::is_none)
    }

    fn receive(&mut self, message: ToNode) {
        if message.incarnation != self.incarnation {
            return;
        }
        match self.last_order {
            Some(last) if last.epoch != message.stamp.epoch => {
                return self.actions.push(NodeAction::StartAgain);
            }
            Some(last) if !message.stamp.follows(last) => return,
            _ => {}
        }
        self.last_order = Some(message.stamp);

        match message.order {
            Order::Welcome => {
                self.welcomed = true;
                self.actions.push(NodeAction::Admitted);
            }
            Order::Identify => self.introduce(),
            Order::Refuse { reason } => self.actions.push(NodeAction::Quit { reason }),
            Order::Dismiss => self.actions.push(NodeAction::Leave),
            Order::Start(assignment) => self.start(assignment),
            Order::Stop { attempt } => self.stop(attempt),
            Order::Steer { attempt, place, steer } => {
                self.actions.push(NodeAction::Steer { attempt, place, steer })
            }
            Order::Release { attempt } => self.release(attempt),
            Order::Watch { devices } => self.watch(devices),
            Order::Prefetch { repo, commit } => self.actions.push(NodeAction::Prefetch { repo, commit }),
            Order::Sweep(sweep) => self.actions.push(NodeAction::Sweep(sweep)),
            Order::Install(install) => self.install(install),
            Order::Errand { id, errand } => self.actions.push(NodeAction::Errand { id, errand }),
            Order::Receipt { delivery } => self.deliveries.retain(|id, end| *id != delivery || end.is_none()),
        }
    }

    fn start(&mut self, assignment: Box<Assignment>) {
        if let Entry::Vacant(entry) = self.attempts.entry(assignment.attempt) {
            entry.insert(Held::Open(Phase::Running));
            self.actions.push(NodeAction::Start(assignment));
        }
    }

    fn stop(&mut self, attempt: AttemptId) {
        match self.attempts.get(&attempt) {
            Some(Held::Open(Phase::Running)) => self.actions.push(NodeAction::Stop(attempt)),
            Some(Held::Open(Phase::Uploading) | Held::Finished(_)) => {}
            // Its start was lost, and is now too stale to be taken.
            None => self.finish(attempt, Ending::Stopped.into()),
        }
    }

    fn note_progress(&mut self, attempt: AttemptId, progress: Progress) {
        if self.progress.insert(attempt, progress.clone()).as_ref() != Some(&progress) {
            self.send(Report::Progress { attempt, progress });
        }
    }

    fn note_disk(&mut self, shortage: Option<u64>) {
        if std::mem::replace(&mut self.short_of_disk, shortage).is_some() != shortage.is_some() {
            self.report_holding();
        }
    }

    fn mark_uploading(&mut self, attempt: AttemptId) {
        if let Some(Held::Open(phase)) = self.attempts.get_mut(&attempt) {
            *phase = Phase::Uploading;
        }
    }

    fn finish(&mut self, attempt: AttemptId, result: AttemptResult) {
        self.progress.remove(&attempt);
        self.attempts.insert(attempt, Held::Finished(result.clone()));
        self.send(Report::Finished { attempt, result });
    }

    fn release(&mut self, attempt: AttemptId) {
        if matches!(self.attempts.get(&attempt), Some(Held::Finished(_))) {
            self.attempts.remove(&attempt);
            self.actions.push(NodeAction::Forget(attempt));
        }
    }

    fn watch(&mut self, devices: Vec<Device>) {
        let known = std::mem::take(&mut self.devices);
        let contact_of =
            |device: &Device| known.iter().find(|(old, _)| old == device).map(|(_, c)| c.clone());
        self.devices = devices.iter().map(|new| (new.clone(), contact_of(new).unwrap_or_default())).collect();
        self.actions.push(NodeAction::Watch(devices));
    }

    fn note_contact(&mut self, device: &Device, contact: Contact) {
        let Some((_, known)) = self.devices.iter_mut().find(|(watched, _)| watched == device) else { return };
        if *known != contact {
            *known = contact;
            self.report_holding();
        }
    }

    fn install(&mut self, install: Install) {
        if let Entry::Vacant(entry) = self.deliveries.entry(install.delivery) {
            entry.insert(None);
            self.actions.push(NodeAction::Install(install));
        }
    }

    fn introduce(&mut self) {
        self.welcomed = false;
        self.report_everything();
    }

    fn report_everything(&mut self) {
        self.report_holding();

        let results = self.attempts.iter().filter_map(|(&attempt, held)| match held {
            Held::Finished(result) => Some(Report::Finished { attempt, result: result.clone() }),
            Held::Open(_) => None,
        });
        let outcomes = self.deliveries.iter().filter_map(|(&delivery, outcome)| {
            Some(Report::Delivered { delivery, outcome: outcome.clone()? })
        });
        for report in results.chain(outcomes).collect::<Vec<_>>() {
            self.send(report);
        }
    }

    fn report_holding(&mut self) {
        let phase = |held: &Held| if let Held::Open(phase) = held { *phase } else { Phase::Uploading };
        let holding = Holding {
            attempts: self.attempts.iter().map(|(&id, held)| (id, phase(held))).collect(),
            progress: self.progress.clone(),
            deliveries: self.deliveries.keys().copied().collect(),
            devices: self.devices.clone(),
            short_of_disk: self.short_of_disk,
        };
        self.send(if self.welcomed {
            Report::Heartbeat { holding }
        } else {
            Report::Hello {
                version: VERSION,
                profile: Box::new(self.profile.clone()),
                holding,
                heard: self.last_order,
            }
        });
    }

    fn send(&mut self, report: Report) {
        self.sent += 1;
        self.actions.push(NodeAction::Send(FromNode {
            incarnation: self.incarnation,
            seq: self.sent,
            report,
        }));
    }
}
