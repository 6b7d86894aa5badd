//! The SQLite store. A commit is on disk before it returns.
//!
//! Each row holds one of the core's records as JSON, beside the few columns that it is looked up by.

mod archive;
mod batch;
mod facts;
mod find;
mod load;
mod shared;
#[cfg(test)]
mod tests;
mod write;

use std::path::{Path, PathBuf};

use fleet_link::disk;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use rusqlite::{Connection, OpenFlags, Params};
use rusqlite_migration::{M, Migrations};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

pub(crate) use self::archive::{Archive, History};
pub(crate) use self::facts::Filter;
pub(crate) use self::find::Scope;
pub(crate) use self::shared::Shared;
use crate::Error;

const MIGRATIONS: &[M] = &[M::up(include_str!("store/migrations/1-initial.sql"))];

pub(crate) struct Store {
    connection: Connection,
    path: PathBuf,
}

impl Store {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        Self::open_at_last_of(MIGRATIONS, path)
    }

    fn open_at_last_of(migrations: &[M], path: &Path) -> Result<Self, Error> {
        let mut connection = Connection::open(path)?;
        let version: usize = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
        if version > migrations.len() {
            return Err(Error::StoreTooNew);
        }
        if (1..migrations.len()).contains(&version) {
            back_up(path, &path.with_extension(format!("schema-{version}.db")))?;
        }
        Migrations::from_slice(migrations).to_latest(&mut connection).map_err(Error::Migration)?;
        connection
            .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")?;
        connection.set_prepared_statement_cache_capacity(48);
        Ok(Self { connection, path: path.into() })
    }

    /// A second connection, so that reading history never holds up a commit.
    pub(crate) fn archive(&self) -> Result<Archive, Error> {
        let connection = open_to_read(&self.path)?;
        // Every commit empties this connection's cache, so a large one would only hold memory.
        connection.pragma_update(None, "cache_size", 64)?;
        connection.set_prepared_statement_cache_capacity(32);
        Ok(Archive::new(connection))
    }
}

fn open_to_read(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

/// Fills an empty file with the store as of one commit, while others go on.
pub(crate) fn copy(store: &Path, to: &Path) -> rusqlite::Result<()> {
    open_to_read(store)?.execute("VACUUM INTO ?", [to.to_string_lossy()]).map(drop)
}

fn back_up(store: &Path, to: &Path) -> Result<(), Error> {
    let file = NamedTempFile::new_in(to.with_file_name(""))?;
    copy(store, file.path())?;
    disk::persist(file, to)?;
    tracing::info!("the store is being upgraded, and {} is a copy of it as it was", to.display());
    Ok(())
}

/// A record in a `record` column.
struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let json = serde_json::to_string(&self.0);
        json.map(Into::into).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Json).map_err(FromSqlError::other)
    }
}

/// The records in the first column of a query's rows.
fn records<T: DeserializeOwned>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<T>> {
    connection.prepare_cached(sql)?.query_map(params, |row| row.get(0).map(|Json(record)| record))?.collect()
}
