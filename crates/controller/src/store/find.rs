//! Finding the task that someone means.

use fleet_core::id::{RepoId, TaskId};
use fleet_core::name::Name;
use fleet_core::rejection::{Kind, Rejection};
use fleet_core::task::Task;
use rusqlite::Result;
use rusqlite::types::{ToSql, ToSqlOutput};

use super::{History, records};
use crate::Error;

const BY_ID: &str = "SELECT json_quote(id) FROM tasks WHERE id = ?1 AND repo = ifnull(?2, repo)";
const BY_NAME: &str =
    "SELECT json_quote(id) FROM tasks WHERE name = ?1 AND repo = ifnull(?2, repo) ORDER BY seq DESC LIMIT 1";
const BY_PREFIX: &str =
    "SELECT json_quote(id) FROM tasks WHERE id >= ?1 AND id < ?1 || '~' AND repo = ifnull(?2, repo) LIMIT 2";
const RECENT_NAMES: &str = "SELECT name FROM (SELECT name, repo FROM tasks ORDER BY seq DESC LIMIT 1000)
    WHERE name IS NOT NULL AND repo = ifnull(?1, repo)";

/// Without its `t-`, anything shorter is likelier a mistyped name than the start of an id.
const SHORTEST_BARE_PREFIX: usize = 5;

/// The tasks that a caller may see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Fleet,
    /// Those of one repository, or those that have none.
    Repo(Option<RepoId>),
    Only(TaskId),
}

impl Scope {
    /// The one that the task is in, and that its sessions have.
    pub(crate) fn of(task: &Task) -> Self {
        if task.spec.is_private { Self::Only(task.id) } else { Self::Repo(task.repo()) }
    }
}

impl ToSql for Scope {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(match self {
            Self::Fleet => rusqlite::types::Null.into(),
            Self::Repo(repo) => repo.map_or_default(|repo| repo.to_string()).into(),
            Self::Only(task) => task.to_string().into(),
        })
    }
}

impl History<'_> {
    pub(crate) fn find(self, typed: &str, scope: Scope) -> Result<Task, Error> {
        let task = self.task(self.identify(typed, scope)??)?;
        Ok(task.ok_or_else(|| Rejection::unknown(Kind::Task, typed, []))?)
    }

    /// The task with this id, or else the newest with this name, or else the only one whose id starts so.
    pub(crate) fn identify(self, typed: &str, scope: Scope) -> Result<Result<TaskId, Rejection>> {
        let mut found = match (typed.parse::<TaskId>(), typed.parse::<Name>()) {
            (Ok(_), _) => records(self.0, BY_ID, (typed, scope))?,
            (_, Ok(name)) => records(self.0, BY_NAME, (name.as_str(), scope))?,
            _ => Vec::new(),
        };
        let digits = typed.strip_prefix("t-").or(Some(typed).filter(|it| it.len() >= SHORTEST_BARE_PREFIX));
        if let Some(digits) = digits.filter(|digits| found.is_empty() && !digits.is_empty()) {
            found = records(self.0, BY_PREFIX, (format!("t-{digits}"), scope))?;
        }

        Ok(match found[..] {
            [id] => Ok(id),
            [] => Err(Rejection::unknown(
                Kind::Task,
                typed,
                self.recent_names(scope)?.iter().map(String::as_str),
            )),
            _ => Err(Rejection::Ambiguous(typed.into())),
        })
    }

    fn recent_names(self, scope: Scope) -> Result<Vec<String>> {
        self.0.prepare_cached(RECENT_NAMES)?.query_map([scope], |row| row.get(0))?.collect()
    }
}
