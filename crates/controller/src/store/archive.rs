//! Queries over all that has been committed, finished or not.

use std::sync::{Arc, Mutex, PoisonError};

use fleet_core::attempt::Attempt;
use fleet_core::device::Delivery;
use fleet_core::event::Event;
use fleet_core::id::{AttemptId, DeliveryId, TaskId};
use fleet_core::name::Name;
use fleet_core::rejection::{Kind, Rejection};
use fleet_core::task::{Status, Task};
use rusqlite::{Connection, Result};

use super::{Json, records};
use crate::Error;
use crate::error::blocking;

#[derive(Clone)]
pub(crate) struct Archive(Arc<Mutex<Connection>>);

impl Archive {
    pub(super) fn new(connection: Connection) -> Self {
        Self(Arc::new(Mutex::new(connection)))
    }

    /// All of `query` sees the same commit.
    pub(crate) async fn read<T, E>(
        &self,
        query: impl FnOnce(History<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        Error: From<E>,
    {
        let connection = self.0.clone();
        blocking(move || {
            let mut connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            let transaction = connection.transaction().map_err(Error::Store)?;
            Ok(query(History(&transaction))?)
        })
        .await
    }
}

#[derive(Clone, Copy)]
pub(crate) struct History<'a>(&'a Connection);

impl History<'_> {
    /// The task with this id, or else the newest with this name, or else the only one whose id starts so.
    pub(crate) fn find(self, typed: &str) -> Result<Task, Error> {
        let exact = match typed.parse::<TaskId>() {
            Ok(_) => "SELECT record FROM tasks WHERE id = ?",
            Err(_) => "SELECT record FROM tasks WHERE name = ? ORDER BY seq DESC LIMIT 1",
        };
        if let Some(task) = records(self.0, exact, [typed])?.pop() {
            return Ok(task);
        }

        let prefix = format!("t-{}", typed.strip_prefix("t-").unwrap_or(typed));
        let starting = "SELECT record FROM tasks WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != 't-' LIMIT 2";
        let mut found = records(self.0, starting, [prefix])?;
        match (found.pop(), found.is_empty()) {
            (Some(task), true) => Ok(task),
            (Some(_), false) => Err(Error::Ambiguous { prefix: typed.into() }),
            (None, _) => {
                Err(Rejection::unknown(Kind::Task, typed, self.recent_names()?.iter().map(String::as_str))
                    .into())
            }
        }
    }

    fn recent_names(self) -> Result<Vec<String>> {
        let sql =
            "SELECT name FROM (SELECT name FROM tasks ORDER BY seq DESC LIMIT 1000) WHERE name IS NOT NULL";
        self.0.prepare_cached(sql)?.query_map([], |row| row.get(0))?.collect()
    }

    /// Oldest first.
    pub(crate) fn tasks_after(self, seq: u64, status: Option<Status>, limit: usize) -> Result<Vec<Task>> {
        match status.map(<&str>::from) {
            None => {
                records(self.0, "SELECT record FROM tasks WHERE seq > ? ORDER BY seq LIMIT ?", (seq, limit))
            }
            Some(status) => {
                let sql = "SELECT record FROM tasks WHERE status = ? AND seq > ? ORDER BY seq LIMIT ?";
                records(self.0, sql, (status, seq, limit))
            }
        }
    }

    /// Newest first.
    pub(crate) fn newest_tasks(self, status: Status, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT record FROM tasks WHERE status = ? ORDER BY seq DESC LIMIT ?";
        records(self.0, sql, (<&str>::from(status), limit))
    }

    pub(crate) fn attempt(self, id: AttemptId) -> Result<Option<Attempt>> {
        Ok(records(self.0, "SELECT record FROM attempts WHERE id = ?", [id.to_string()])?.pop())
    }

    pub(crate) fn attempts_of(self, task: TaskId) -> Result<Vec<Attempt>> {
        records(self.0, "SELECT record FROM attempts WHERE task = ? ORDER BY rowid", [task.to_string()])
    }

    pub(crate) fn delivery(self, id: DeliveryId) -> Result<Option<Delivery>> {
        Ok(records(self.0, "SELECT record FROM deliveries WHERE id = ?", [id.to_string()])?.pop())
    }

    pub(crate) fn deliveries_of(self, task: TaskId) -> Result<Vec<Delivery>> {
        records(self.0, "SELECT record FROM deliveries WHERE task = ? ORDER BY seq", [task.to_string()])
    }

    pub(crate) fn last_delivery_to(self, device: &Name) -> Result<Option<Delivery>> {
        let sql = "SELECT record FROM deliveries WHERE device = ? ORDER BY seq DESC LIMIT 1";
        Ok(records(self.0, sql, [device.as_str()])?.pop())
    }

    pub(crate) fn last_event(self) -> Result<u64> {
        self.0.query_row("SELECT ifnull(max(seq), 0) FROM events", [], |row| row.get(0))
    }

    pub(crate) fn events_after(self, seq: u64, limit: usize) -> Result<Vec<(u64, Event)>> {
        let mut query =
            self.0.prepare_cached("SELECT seq, record FROM events WHERE seq > ? ORDER BY seq LIMIT ?")?;
        query.query_map((seq, limit), |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?.collect()
    }
}
