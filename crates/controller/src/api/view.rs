//! The core's records, as the API describes them.

use fleet_core::attempt::{Attempt, AttemptState, Outcome, Purpose, work_ref};
use fleet_core::device::{Contact, Delivery, DeliveryState, Device};
use fleet_core::repo::Repo;
use fleet_core::task::{Status, Task};
use fleet_core::text::clip;
use fleet_core::{Fleet, Node};
use fleet_link::transfer;
use fleet_proto::{self as pb, to_timestamp};

pub(super) fn state(status: Status) -> pb::TaskState {
    match status {
        Status::Ready => pb::TaskState::Ready,
        Status::Running => pb::TaskState::Running,
        Status::Checking => pb::TaskState::Checking,
        Status::Landing => pb::TaskState::Landing,
        Status::Blocked => pb::TaskState::Blocked,
        Status::Done => pb::TaskState::Done,
        Status::Failed => pb::TaskState::Failed,
        Status::Cancelled => pb::TaskState::Cancelled,
    }
}

pub(super) fn first_line(text: &str) -> String {
    clip(text.lines().next().unwrap_or_default(), 300).into_owned()
}

pub(super) fn task(fleet: &Fleet, task: &Task) -> pb::TaskSummary {
    pb::TaskSummary {
        id: task.id.to_string(),
        name: task.spec.name.as_ref().map(ToString::to_string),
        title: task.spec.title.clone(),
        state: state(task.state.status()).into(),
        reason: first_line(&fleet.reason(task)),
        submitted: Some(to_timestamp(task.submitted)),
        since: Some(to_timestamp(task.since)),
    }
}

pub(super) fn purpose(purpose: Purpose) -> pb::attempt::Purpose {
    match purpose {
        Purpose::Work => pb::attempt::Purpose::Work,
        Purpose::Check => pb::attempt::Purpose::Check,
    }
}

pub(super) fn attempt(attempt: &Attempt) -> pb::Attempt {
    let mut view = pb::Attempt {
        id: attempt.id.to_string(),
        number: attempt.number,
        purpose: purpose(attempt.purpose).into(),
        worker: attempt.worker.to_string(),
        engine: attempt.engine.to_string(),
        outcome: pb::attempt::Outcome::Running.into(),
        started: Some(to_timestamp(attempt.started)),
        ..Default::default()
    };
    if let AttemptState::Superseded { outcome, detail } | AttemptState::Ended { outcome, detail, .. } =
        &attempt.state
    {
        view.detail.clone_from(detail);
        view.set_outcome(match outcome {
            Outcome::Succeeded => pb::attempt::Outcome::Succeeded,
            Outcome::Failed => pb::attempt::Outcome::Failed,
            Outcome::Lost => pb::attempt::Outcome::Lost,
            Outcome::Cancelled => pb::attempt::Outcome::Cancelled,
        });
    }
    if let AttemptState::Ended { at, work, artifacts, .. } = &attempt.state {
        view.ended = Some(to_timestamp(*at));
        view.work_ref = work.map(|_| work_ref(attempt.id));
        view.artifacts = artifacts.iter().map(transfer::describe).collect();
    }
    view
}

pub(super) fn delivery(fleet: &Fleet, delivery: &Delivery) -> pb::Delivery {
    let state = match delivery.state {
        DeliveryState::Pending => pb::delivery::State::Pending,
        DeliveryState::Installing { .. } => pb::delivery::State::Installing,
        DeliveryState::Installed => pb::delivery::State::Installed,
        DeliveryState::Superseded { .. } => pb::delivery::State::Superseded,
        DeliveryState::Failed { .. } => pb::delivery::State::Failed,
    };
    pb::Delivery {
        id: delivery.id.to_string(),
        device: delivery.device.to_string(),
        state: state.into(),
        reason: fleet.delivery_reason(delivery),
        artifact: Some(transfer::describe(&delivery.artifact)),
        since: Some(to_timestamp(delivery.since)),
    }
}

pub(super) fn device(fleet: &Fleet, device: &Device) -> pb::Device {
    let (state, detail) = match fleet.contact(&device.name) {
        Contact::Unknown => (pb::device::State::Unknown, String::new()),
        Contact::Online { model, android } => {
            (pb::device::State::Online, format!("{model}, Android {android}"))
        }
        Contact::Unauthorised => (pb::device::State::Unauthorised, "tap Allow on the phone".into()),
        Contact::Offline { reason } => (pb::device::State::Offline, reason),
    };
    pb::Device {
        name: device.name.to_string(),
        state: state.into(),
        address: device.address.clone(),
        via: device.via.to_string(),
        detail,
        waiting: fleet.deliveries().filter(|delivery| delivery.device == device.name).count() as u32,
    }
}

pub(super) fn repo(fleet: &Fleet, repo: &Repo) -> pb::Repo {
    pb::Repo {
        id: repo.id.to_string(),
        name: repo.name.to_string(),
        trunk: repo.trunk.to_string(),
        tip: fleet.tip(&repo.trunk_target()).map(|tip| tip.to_string()).unwrap_or_default(),
        check: repo.check.clone(),
    }
}

pub(super) fn worker(fleet: &Fleet, node: &Node) -> pb::Worker {
    let profile = node.profile().cloned().unwrap_or_default();
    let mut attempts: Vec<_> = node.attempts().filter_map(|id| fleet.attempt(id)).collect();
    attempts.sort_by_key(|attempt| attempt.started);

    pb::Worker {
        name: node.name.to_string(),
        state: if node.is_online() { pb::worker::State::Online } else { pb::worker::State::Offline }.into(),
        slots: profile.slots,
        running: attempts.len() as u32,
        sessions: attempts.into_iter().map(|attempt| session(fleet, attempt)).collect(),
        os: profile.os,
        arch: profile.arch,
        cores: profile.cores,
        labels: profile.labels,
        engines: profile.engines.iter().map(ToString::to_string).collect(),
        sandbox: profile.sandbox.to_string(),
        version: profile.version,
        last_heard: node.heard.map(to_timestamp),
    }
}

fn session(fleet: &Fleet, attempt: &Attempt) -> pb::Session {
    let spec = fleet.task(attempt.task).map(|task| &task.spec);
    let title = spec.map(|spec| spec.name.as_ref().map_or_else(|| spec.title.clone(), ToString::to_string));
    let activity = match (&attempt.state, attempt.purpose) {
        (AttemptState::Current, Purpose::Work) => attempt.engine.to_string(),
        (AttemptState::Current, Purpose::Check) => "check".into(),
        _ => "stopping".into(),
    };
    let started = Some(to_timestamp(attempt.started));
    pb::Session { task: attempt.task.to_string(), title: title.unwrap_or_default(), activity, started }
}
