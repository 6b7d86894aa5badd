//! Small files that are private from creation and survive a power cut whole or not at all.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use crate::Error;

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.map_err(|error| io::Error::new(error.kind(), format!("can't create {}: {error}", path.display())))
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    file.write_all(contents.as_ref())?;
    persist(file, path)
}

/// Syncs a finished file, and then its name.
pub fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(path)?;
    sync_name(path)
}

/// Makes the creation or renaming of `path` durable.
pub fn sync_name(path: &Path) -> io::Result<()> {
    fs_err::File::open(folder_of(path))?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes).map_err(|error| Error::invalid(path, error));
    if_exists(fs_err::read(path))?.map(parse).transpose()
}

/// All that is at or below a path. An agent can nest folders without end, so only so many are open at once.
pub fn walk(path: &Path) -> WalkDir {
    WalkDir::new(path).max_open(32)
}

/// The bytes of all the files at or below a path, following no link.
pub fn usage(path: &Path) -> u64 {
    let entries = walk(path).follow_root_links(false).into_iter().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(|facts| !facts.is_dir())
        .map(|facts| facts.len())
        .sum()
}

/// The bytes that are free on its disk.
pub fn free(path: &Path) -> io::Result<u64> {
    let facts = rustix::fs::statvfs(path)?;
    Ok(facts.f_bavail.saturating_mul(facts.f_frsize))
}

/// Whether it was last changed longer ago than that.
pub fn is_older(path: &Path, than: Duration) -> bool {
    path.metadata()
        .and_then(|facts| facts.modified())
        .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > than))
}

pub fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The text of a file that a person saved, with or without a byte-order mark. Windows' line ends become plain
/// ones, unless the file has both kinds, and so means them.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<String, Error> {
    match encoding_rs::UTF_8.decode(bytes) {
        (_, _, true) => Err(Error::invalid(path, "it isn't UTF-8 text; save it as UTF-8")),
        (text, ..) if text.matches("\r\n").count() == text.matches('\n').count() => {
            Ok(text.replace("\r\n", "\n"))
        }
        (text, ..) => Ok(text.into_owned()),
    }
}

/// The same with its byte-order mark and its line ends, so that UTF-8 is kept byte for byte.
pub fn decode_exactly(path: &Path, bytes: &[u8]) -> Result<String, Error> {
    str::from_utf8(bytes).map_or_else(|_| decode(path, bytes), |text| Ok(text.into()))
}
