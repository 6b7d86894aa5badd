//! Writes a decision in one transaction.

use std::fmt::Display;

use fleet_core::attempt::AttemptState;
use fleet_core::decision::{Change, Decision};
use rusqlite::{Connection, Params, Result};
use serde::Serialize;

use super::{Json, Store};

const PUT_TASK: &str = "INSERT INTO tasks (seq, id, name, status, record) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (seq) DO UPDATE SET status = excluded.status, record = excluded.record";
const PUT_ATTEMPT: &str = "INSERT INTO attempts (id, task, ended, record) VALUES (?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET ended = excluded.ended, record = excluded.record";
const PUT_DELIVERY: &str =
    "INSERT INTO deliveries (seq, id, task, device, ended, record) VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (seq) DO UPDATE SET ended = excluded.ended, record = excluded.record";

impl Store {
    pub(crate) fn commit(&mut self, decision: &Decision) -> Result<()> {
        let transaction = self.connection.transaction()?;
        for change in &decision.changes {
            apply(&transaction, change)?;
        }
        for event in &decision.events {
            run(&transaction, "INSERT INTO events (record) VALUES (?)", [Json(event)])?;
        }
        transaction.commit()
    }
}

fn apply(db: &Connection, change: &Change) -> Result<()> {
    match change {
        Change::Task(task) => {
            let name = task.spec.name.as_ref().map(|name| name.as_str());
            let status: &str = task.state.status().into();
            run(db, PUT_TASK, (task.seq, task.id.to_string(), name, status, Json(task)))
        }
        Change::Attempt(attempt) => {
            let ended = matches!(attempt.state, AttemptState::Ended { .. });
            run(db, PUT_ATTEMPT, (attempt.id.to_string(), attempt.task.to_string(), ended, Json(attempt)))
        }
        Change::Delivery(it) => {
            let (task, ended) = (it.task.map(|task| task.to_string()), it.state.is_finished());
            run(db, PUT_DELIVERY, (it.seq, it.id.to_string(), task, it.device.as_str(), ended, Json(it)))
        }
        Change::Member(member) => put(db, "members", member.id, member),
        Change::MemberRemoved(id) => remove(db, "members", id).and_then(|()| remove(db, "registrations", id)),
        Change::Registration(registration) => put(db, "registrations", registration.node, registration),
        Change::Invitation(invitation) => put(db, "invitations", invitation.secret, invitation),
        Change::InvitationRemoved(secret) => remove(db, "invitations", secret),
        Change::Repo(repo) => put(db, "repos", repo.id, repo),
        Change::Branch(it) => {
            put(db, "branches", format_args!("{}/{}", it.target.repo, it.target.branch), it)
        }
        Change::Device(device) => put(db, "devices", &device.name, device),
        Change::DeviceRemoved(name) => remove(db, "devices", name),
    }
}

fn put(db: &Connection, table: &'static str, key: impl Display, record: &impl Serialize) -> Result<()> {
    run(db, &format!("REPLACE INTO {table} (key, record) VALUES (?, ?)"), (key.to_string(), Json(record)))
}

fn remove(db: &Connection, table: &'static str, key: impl Display) -> Result<()> {
    run(db, &format!("DELETE FROM {table} WHERE key = ?"), [key.to_string()])
}

fn run(db: &Connection, sql: &str, params: impl Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(params).map(drop)
}
