//! A backup: a gzipped tar file, laid out like the folder that it is of.
//!
//! The store comes first. Whatever it names was synced before it did, and so is among the hubs and blobs that follow. The
//! manifest comes last, so that a backup which was cut short has none.

mod restore;
mod shelf;

use std::io::{BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use fleet_link::config::Config;
use fleet_link::home::Home;
use fleet_link::{disk, transfer};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

pub use self::restore::{Restored, restore};
pub(crate) use self::shelf::Shelf;
use crate::layout::Layout;
use crate::{Error, room, store};

const MANIFEST: &str = "backup.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    taken: Timestamp,
}

/// About the most that a backup takes.
pub(crate) fn size(home: &Home) -> u64 {
    let layout = Layout::of(home);
    [layout.store(), layout.hub(), layout.blobs()].iter().map(|path| disk::usage(path)).sum()
}

/// `scratch` is a folder for the copy of the store.
pub(crate) fn write(home: &Home, scratch: &Path, out: impl Write) -> Result<(), Error> {
    let (layout, manifest) = (Layout::of(home), Manifest { format: FORMAT, taken: Timestamp::now() });
    let out = GzEncoder::new(BufWriter::with_capacity(transfer::CHUNK_BYTES, out), Compression::fast());
    let mut archive = Archive { root: home.path(), tar: tar::Builder::new(out) };
    archive.tar.sparse(false);

    room::require(scratch, disk::usage(&layout.store()))?;
    let copy = NamedTempFile::new_in(scratch)?;
    store::copy(&layout.store(), copy.path())?;
    archive.add_as(copy.path(), &layout.store())?;
    drop(copy);

    archive.add_all(&layout.hub(), |name| name.starts_with("tmp_") || name.ends_with(".lock"))?;
    let keys =
        [layout.secrets(), layout.channels(), layout.forges(), layout.server().0, layout.authority_key()];
    for path in [layout.blobs()].into_iter().chain(keys).chain([Config::path(home), home.settings()]) {
        archive.add_all(&path, |name| name.starts_with(".tmp"))?;
    }

    let mut note = NamedTempFile::new_in(scratch)?;
    serde_json::to_writer(&mut note, &manifest).map_err(std::io::Error::from)?;
    archive.add_as(note.path(), &home.path().join(MANIFEST))?;
    Ok(archive.tar.into_inner()?.finish()?.flush()?)
}

struct Archive<'a, W: Write> {
    root: &'a Path,
    tar: tar::Builder<W>,
}

impl<W: Write> Archive<'_, W> {
    /// Leaves out what is still being written. A repository's objects come after its refs, so they include all that those reach.
    fn add_all(&mut self, path: &Path, is_passing: fn(&str) -> bool) -> Result<(), Error> {
        let walk = WalkDir::new(path).follow_links(true).sort_by_key(|entry| entry.file_name() == "objects");
        for entry in walk.into_iter().filter_entry(|entry| !is_passing(&entry.file_name().to_string_lossy()))
        {
            if let Some(entry) = disk::if_exists(entry.map_err(Into::into))? {
                self.add_as(entry.path(), entry.path())?;
            }
        }
        Ok(())
    }

    /// A file that has gone since it was listed was a passing one.
    fn add_as(&mut self, file: &Path, place: &Path) -> Result<(), Error> {
        let Some(file) = disk::if_exists(fs_err::File::open(file))? else { return Ok(()) };
        let name = place.strip_prefix(self.root).unwrap_or(place);
        match file.metadata()?.is_dir() {
            true => Ok(self.tar.append_dir(name, file.path())?),
            false => Ok(self.tar.append_file(name, &mut file.into())?),
        }
    }
}
