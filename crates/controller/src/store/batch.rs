//! One transaction of decisions. Each is written as it is made, so the next finds it in the core's [`Past`].

use std::cell::RefCell;

use fleet_core::attempt::Attempt;
use fleet_core::decision::Decision;
use fleet_core::hash::Digest;
use fleet_core::id::{AttemptId, TaskId};
use fleet_core::memory::{self, Fact};
use fleet_core::past::Past;
use fleet_core::plan::PlanRecord;
use fleet_core::rejection::{Kind, Rejection};
use fleet_core::task::{Task, Tree};
use fleet_core::thread::ThreadSize;
use rusqlite::{OptionalExtension, Result, Transaction};

use super::find::Scope;
use super::{History, Store, records, write};

const PLAN: &str = "SELECT record FROM plans WHERE source = ?1 AND ?1 != '' OR digest = ?2
    ORDER BY source = ?1 DESC, seq DESC LIMIT 1";

pub(crate) struct Batch<'a> {
    transaction: Transaction<'a>,
    /// The first read that failed. The core was then told wrong, so nothing may be committed.
    failure: RefCell<Option<rusqlite::Error>>,
}

impl Store {
    pub(crate) fn begin(&mut self) -> Result<Batch<'_>> {
        Ok(Batch { transaction: self.connection.transaction()?, failure: RefCell::default() })
    }
}

impl Batch<'_> {
    pub(crate) fn write(&self, decision: &Decision) -> Result<()> {
        write::decision(&self.transaction, decision)
    }

    /// Touches the disk only if something was written.
    pub(crate) fn commit(self) -> Result<()> {
        self.failure.into_inner().map_or_else(|| self.transaction.commit(), Err)
    }

    fn history(&self) -> History<'_> {
        History(&self.transaction)
    }

    fn answer<T>(&self, read: Result<Option<T>>) -> Option<T> {
        read.map_err(|error| _ = self.failure.borrow_mut().get_or_insert(error)).ok()?
    }
}

impl Past for Batch<'_> {
    fn task(&self, id: TaskId) -> Option<Task> {
        self.answer(self.history().task(id))
    }

    fn find(&self, typed: &str) -> Result<TaskId, Rejection> {
        let found = self.answer(self.history().identify(typed, Scope::Fleet).map(Some));
        found.unwrap_or_else(|| Err(Rejection::unknown(Kind::Task, typed, [])))
    }

    fn keyed(&self, key: &str) -> Option<TaskId> {
        let found = records(&self.transaction, "SELECT json_quote(id) FROM tasks WHERE key = ?", [key]);
        self.answer(found.map(|mut ids| ids.pop()))
    }

    fn attempt(&self, id: AttemptId) -> Option<Attempt> {
        self.answer(self.history().attempt(id))
    }

    fn tree(&self, root: TaskId) -> Option<Tree> {
        let found = records(&self.transaction, "SELECT record FROM trees WHERE key = ?", [root.to_string()]);
        self.answer(found.map(|mut trees| trees.pop()))
    }

    fn plan(&self, digest: Digest, source: Option<&str>) -> Option<PlanRecord> {
        let found = records(&self.transaction, PLAN, (source.unwrap_or_default(), digest.to_string()));
        self.answer(found.map(|mut plans| plans.pop()))
    }

    fn fact(&self, scope: &memory::Scope, name: &str) -> Option<Fact> {
        self.answer(self.history().fact(scope, name))
    }

    fn facts_from(&self, task: TaskId) -> usize {
        self.answer(self.history().facts_from(task).map(Some)).unwrap_or_default()
    }

    fn thread_size(&self, task: TaskId) -> ThreadSize {
        let sql = "SELECT count(*), ifnull(sum(bytes), 0) FROM messages WHERE task = ?";
        let size = self.transaction.query_row(sql, [task.to_string()], |row| row.try_into()).optional();
        self.answer(size).map_or_default(|(messages, bytes)| ThreadSize { messages, bytes })
    }
}
