//! Queries over all that has been committed, finished or not.

use fleet_core::attempt::Attempt;
use fleet_core::delivery::Delivery;
use fleet_core::event::{Event, EventKind};
use fleet_core::id::{AttemptId, DeliveryId, RepoId, TaskId};
use fleet_core::name::Name;
use fleet_core::repo::Landed;
use fleet_core::task::{Status, Task};
use fleet_core::thread::Message;
use fleet_core::usage::Usage;
use jiff::civil::Date;
use rusqlite::{Connection, Result, Row};

use super::{Json, Scope, Shared, records};
use crate::Error;

#[derive(Clone)]
pub(crate) struct Archive(Shared);

impl Archive {
    pub(super) fn new(connection: Connection) -> Self {
        Self(Shared::new(connection))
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
        self.0.transact(|db| query(History(db))).await
    }
}

#[derive(Clone, Copy)]
pub(crate) struct History<'a>(pub(super) &'a Connection);

impl History<'_> {
    pub(crate) fn task(self, id: TaskId) -> Result<Option<Task>> {
        Ok(records(self.0, "SELECT record FROM tasks WHERE id = ?", [id.to_string()])?.pop())
    }

    pub(crate) fn has_key(self, key: &str) -> Result<bool> {
        self.0.prepare_cached("SELECT 1 FROM tasks WHERE key = ?")?.exists([key])
    }

    pub(crate) fn tasks(self, ids: &[TaskId]) -> Result<Vec<Task>> {
        ids.iter().filter_map(|id| self.task(*id).transpose()).collect()
    }

    /// A task's children and subtasks, oldest first.
    pub(crate) fn tasks_following(self, id: TaskId) -> Result<Vec<Task>> {
        let sql = "SELECT record FROM links CROSS JOIN tasks ON id = later WHERE earlier = ? ORDER BY seq";
        records(self.0, sql, [id.to_string()])
    }

    /// Oldest first.
    pub(crate) fn subtasks_of(self, id: TaskId) -> Result<Vec<Task>> {
        let sql = "SELECT record FROM tasks WHERE creator = ? ORDER BY seq";
        records(self.0, sql, [id.to_string()])
    }

    /// Oldest first.
    pub(crate) fn connected(self, seeds: &[TaskId], limit: usize) -> Result<Vec<Task>> {
        records(self.0, include_str!("connected.sql"), (Json(seeds), limit))
    }

    /// Newest first.
    pub(crate) fn newest_in(self, repo: RepoId, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT record FROM tasks WHERE repo = ? AND repo != '' ORDER BY seq DESC LIMIT ?";
        records(self.0, sql, (Scope::Repo(Some(repo)), limit))
    }

    pub(crate) fn thread(self, task: TaskId) -> Result<Vec<Message>> {
        records(self.0, "SELECT record FROM messages WHERE task = ? ORDER BY seq", [task.to_string()])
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

    /// Of the newest failed tasks, those that no later one of the same name has replaced.
    pub(crate) fn standing_failures(self, limit: usize) -> Result<Vec<Task>> {
        /// So that `fleet status` takes no longer as failures pile up.
        const NEWEST: usize = 100;

        let sql =
            "SELECT record FROM (SELECT * FROM tasks WHERE status = ? ORDER BY seq DESC LIMIT ?) AS failed
            WHERE NOT EXISTS (
                SELECT 1 FROM tasks INDEXED BY tasks_by_name WHERE name = failed.name AND seq > failed.seq
                    AND repo = failed.repo AND creator IS failed.creator AND status != ?)
            ORDER BY seq DESC LIMIT ?";
        records(self.0, sql, (<&str>::from(Status::Failed), NEWEST, <&str>::from(Status::Cancelled), limit))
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

    /// Newest first.
    pub(crate) fn landings(self, repo: Option<RepoId>, limit: usize) -> Result<Vec<Landed>> {
        match repo.map(|repo| repo.to_string()) {
            Some(repo) => records(
                self.0,
                "SELECT record FROM landings WHERE repo = ? ORDER BY seq DESC LIMIT ?",
                (repo, limit),
            ),
            None => records(self.0, "SELECT record FROM landings ORDER BY seq DESC LIMIT ?", [limit]),
        }
    }

    /// The sum for each value of a column of `expenses`, from a day on. The most tokens come first.
    pub(crate) fn usage_by(
        self,
        column: &'static str,
        since: Date,
        limit: u32,
    ) -> Result<Vec<(String, Usage)>> {
        let sql = format!(
            "SELECT {column}, sum(runs), sum(tokens), sum(priced), sum(micro_usd) FROM expenses
             WHERE day >= ? GROUP BY 1 ORDER BY 3 DESC LIMIT ?"
        );
        let row = |row: &Row| {
            let (key, runs, tokens, priced, micro_usd) = row.try_into()?;
            Ok((key, Usage { runs, tokens, priced, micro_usd }))
        };
        self.0.prepare(&sql)?.query_map((since.to_string(), limit), row)?.collect()
    }

    pub(crate) fn last_event(self) -> Result<u64> {
        self.0.query_row("SELECT ifnull(max(seq), 0) FROM events", [], |row| row.get(0))
    }

    pub(crate) fn last_event_before_restore(self) -> Result<u64> {
        let sql = "SELECT ifnull(max(seq) - 1, 0) FROM events WHERE record ->> 'kind' = ?";
        self.0.query_row(sql, [<&str>::from(EventKind::FleetRestored)], |row| row.get(0))
    }

    pub(crate) fn events_after(self, seq: u64, limit: usize) -> Result<Vec<(u64, Event)>> {
        let mut query =
            self.0.prepare_cached("SELECT seq, record FROM events WHERE seq > ? ORDER BY seq LIMIT ?")?;
        query.query_map((seq, limit), |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?.collect()
    }
}
