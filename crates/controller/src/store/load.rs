//! Reads back the unfinished work when the controller starts.

use std::collections::BTreeMap;

use fleet_core::id::Epoch;
use fleet_core::task::Status;
use fleet_core::{Fleet, Settings, Snapshot};
use fleet_link::crypto::{random, random_id};
use jiff::Timestamp;
use rusqlite::Connection;
use serde::de::DeserializeOwned;
use strum::VariantArray;

use super::{Store, records};
use crate::Error;

const LAST_SEQ: &str =
    "SELECT max(ifnull((SELECT max(seq) FROM tasks), 0), ifnull((SELECT max(seq) FROM deliveries), 0))";

impl Store {
    /// Commits the start of a new term, and returns the fleet as it then stands.
    pub(crate) fn load(&mut self, settings: Settings) -> Result<Fleet, Error> {
        let (snapshot, past) = (self.start_term()?, self.begin()?);
        let fleet = Fleet::restore(snapshot, settings, u64::from_ne_bytes(random()), Timestamp::now(), &past);
        past.commit()?;
        Ok(fleet)
    }

    pub(crate) fn start_epoch(&self) -> Result<(), Error> {
        let epoch: Epoch = random_id();
        self.connection.execute("UPDATE fleet SET epoch = ?, term = 0", [epoch.to_string()])?;
        Ok(())
    }

    pub(super) fn start_term(&mut self) -> Result<Snapshot, Error> {
        let db = self.connection.transaction()?;
        let first: Epoch = random_id();
        db.execute(
            "INSERT INTO fleet SELECT ?, 0 WHERE NOT EXISTS (SELECT 1 FROM fleet)",
            [first.to_string()],
        )?;
        let (epoch, term): (String, u64) =
            db.query_row("UPDATE fleet SET term = term + 1 RETURNING epoch, term", [], |row| row.try_into())?;

        let (mut counts, mut tasks) = (BTreeMap::new(), Vec::new());
        for &status in Status::VARIANTS {
            let word = [<&str>::from(status)];
            counts.insert(
                status,
                db.query_row("SELECT count(*) FROM tasks WHERE status = ?", word, |row| row.get(0))?,
            );
            if !status.is_finished() {
                tasks.extend(records(&db, "SELECT record FROM tasks WHERE status = ?", word)?);
            }
        }

        let snapshot = Snapshot {
            epoch: epoch.parse()?,
            term,
            last_seq: db.query_row(LAST_SEQ, [], |row| row.get(0))?,
            counts,
            controls: all(&db, "controls")?.pop().unwrap_or_default(),
            roles: all(&db, "roles")?,
            skills: all(&db, "skills")?,
            proposals: all(&db, "proposals")?,
            schedules: all(&db, "schedules")?,
            members: all(&db, "members")?,
            registrations: all(&db, "registrations")?,
            invitations: all(&db, "invitations")?,
            repos: all(&db, "repos")?,
            branches: all(&db, "branches")?,
            devices: all(&db, "devices")?,
            deliveries: records(&db, "SELECT record FROM deliveries WHERE NOT ended", [])?,
            attempts: records(&db, "SELECT record FROM attempts WHERE NOT ended", [])?,
            tasks,
        };
        db.commit()?;
        Ok(snapshot)
    }
}

fn all<T: DeserializeOwned>(db: &Connection, table: &'static str) -> rusqlite::Result<Vec<T>> {
    records(db, &format!("SELECT record FROM {table}"), [])
}
