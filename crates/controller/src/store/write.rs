//! The rows that a decision comes to.

use std::fmt::Display;

use fleet_core::attempt::AttemptState;
use fleet_core::decision::{Change, Decision};
use fleet_core::repo::Target;
use fleet_core::usage::Expense;
use rusqlite::{Connection, Params, Result};
use serde::Serialize;

use super::{Json, Scope, facts};

const PUT_TASK: &str = "INSERT INTO tasks (seq, id, name, status, repo, key, creator, record)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (seq) DO UPDATE SET name = excluded.name, status = excluded.status, record = excluded.record";
const PUT_LINK: &str = "INSERT OR IGNORE INTO links (earlier, later) VALUES (?, ?)";
const FORGET_PLAN: &str = "DELETE FROM plans WHERE source = ?1 AND (?1 != '' OR digest = ?2)";
const PUT_ATTEMPT: &str = "INSERT INTO attempts (id, task, ended, record) VALUES (?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET ended = excluded.ended, record = excluded.record";
const PUT_DELIVERY: &str =
    "INSERT INTO deliveries (seq, id, task, device, ended, record) VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (seq) DO UPDATE SET ended = excluded.ended, record = excluded.record";

const ADD_EXPENSE: &str = "INSERT INTO expenses VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET runs = runs + excluded.runs, tokens = tokens + excluded.tokens,
        priced = priced + excluded.priced, micro_usd = micro_usd + excluded.micro_usd";

pub(super) fn decision(db: &Connection, decision: &Decision) -> Result<()> {
    decision.changes.iter().try_for_each(|change| apply(db, change))?;
    decision
        .events
        .iter()
        .try_for_each(|event| run(db, "INSERT INTO events (record) VALUES (?)", [Json(event)]))
}

fn apply(db: &Connection, change: &Change) -> Result<()> {
    match change {
        Change::Task(task) => {
            let name = task.spec.name.as_ref().map(|name| name.as_str());
            let creator = task.creator().map(|creator| creator.to_string());
            let status: &str = task.status().into();
            run(
                db,
                PUT_TASK,
                (
                    task.seq,
                    task.id.to_string(),
                    name,
                    status,
                    Scope::of(task),
                    &task.key,
                    creator,
                    Json(task),
                ),
            )
        }
        Change::Links { task, from } => {
            let (mut insert, later) = (db.prepare_cached(PUT_LINK)?, task.to_string());
            from.iter().try_for_each(|earlier| insert.execute((earlier.to_string(), &later)).map(drop))
        }
        Change::LinksRemoved(task) => run(db, "DELETE FROM links WHERE later = ?", [task.to_string()]),
        Change::Message(it) => {
            let row = (it.task.to_string(), it.text.len(), Json(it));
            run(db, "INSERT INTO messages (task, bytes, record) VALUES (?, ?, ?)", row)
        }
        Change::Plan(plan) => {
            let (source, digest) = (plan.source.as_deref().unwrap_or_default(), plan.digest.to_string());
            run(db, FORGET_PLAN, (source, &digest))?;
            run(
                db,
                "INSERT INTO plans (source, digest, record) VALUES (?, ?, ?)",
                (source, digest, Json(plan)),
            )
        }
        Change::Landed(it) => run(
            db,
            "INSERT INTO landings (repo, record) VALUES (?, ?)",
            (it.target.repo.to_string(), Json(it)),
        ),
        Change::Expense(Expense { day, task, role, engine, usage }) => {
            // No engine's word may be too large for a column, or for a sum of them.
            let [runs, tokens, priced, cost] =
                [usage.runs, usage.tokens, usage.priced, usage.micro_usd].map(|it| it.min(1 << 40));
            let role = role.as_ref().map_or("", |role| role.as_str());
            run(
                db,
                ADD_EXPENSE,
                (day.to_string(), task.to_string(), engine.name(), role, runs, tokens, priced, cost),
            )
        }
        Change::Fact(fact) => facts::put(db, fact),
        Change::FactRemoved(id) => run(db, "DELETE FROM facts WHERE id = ?", [id.to_string()]),
        Change::Proposal(it) => put(db, "proposals", it.id, it),
        Change::ProposalRemoved(id) => remove(db, "proposals", id),
        Change::Schedule(it) => put(db, "schedules", &it.name, it),
        Change::ScheduleRemoved(name) => remove(db, "schedules", name),
        Change::Tree(tree) => put(db, "trees", tree.root, tree),
        Change::Role(role) => put(db, "roles", &role.id.name, role),
        Change::Skill(skill) => put(db, "skills", &skill.card.name, skill),
        Change::SkillRemoved(name) => remove(db, "skills", name),
        Change::RoleRemoved(name) => remove(db, "roles", name),
        Change::Controls(controls) => put(db, "controls", "fleet", controls),
        Change::Attempt(attempt) => {
            let ended = matches!(attempt.state, AttemptState::Ended { .. });
            run(db, PUT_ATTEMPT, (attempt.id.to_string(), attempt.task.to_string(), ended, Json(attempt)))
        }
        Change::Delivery(it) => {
            let (task, ended) = (it.task().map(|task| task.to_string()), it.state.is_finished());
            run(db, PUT_DELIVERY, (it.seq, it.id.to_string(), task, it.device.as_str(), ended, Json(it)))
        }
        Change::Member(member) => put(db, "members", member.id, member),
        Change::MemberRemoved(id) => remove(db, "members", id).and_then(|()| remove(db, "registrations", id)),
        Change::Registration(registration) => put(db, "registrations", registration.node, registration),
        Change::Invitation(invitation) => put(db, "invitations", invitation.secret, invitation),
        Change::InvitationRemoved(secret) => remove(db, "invitations", secret),
        Change::Repo(repo) => put(db, "repos", repo.id, repo),
        Change::Branch(it) => put(db, "branches", branch_key(&it.target), it),
        Change::BranchRemoved(target) => remove(db, "branches", branch_key(target)),
        Change::Device(record) => put(db, "devices", &record.device.name, record),
        Change::DeviceRemoved(name) => remove(db, "devices", name),
    }
}

fn branch_key(target: &Target) -> String {
    format!("{}/{}", target.repo, target.branch)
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
