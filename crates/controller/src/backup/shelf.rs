//! The folder of regular backups. One is there whole or not at all, and an old one goes only once a new one has come.

use std::io;
use std::path::{Path, PathBuf};

use fleet_core::hash::Digest;
use fleet_core::text::size;
use fleet_link::disk;
use fleet_link::home::Home;
use jiff::Timestamp;
use tempfile::NamedTempFile;

use crate::Error;

const PARTIAL: &str = ".partial-";
const NAME: (&str, &str) = ("fleet-", ".tar.gz");

pub(crate) struct Shelf(PathBuf);

impl Shelf {
    /// A chosen folder must exist, since it may be a disk that isn't mounted. Each fleet has its own within that.
    pub(crate) fn open(home: &Home, chosen: Option<&Path>, fleet: Digest) -> Result<Self, Error> {
        let folder = match chosen {
            Some(chosen) => fs_err::canonicalize(chosen)?.join(format!("fleet-{fleet:.8}")),
            None => home.path().join("backups"),
        };
        disk::create_private_dir(&folder)?;
        home.keep_private(&folder)?;
        Ok(Self(folder))
    }

    /// A file for the next backup, if that would leave `spare` bytes free.
    pub(crate) fn make_room(&self, bytes: u64, spare: u64) -> Result<NamedTempFile, Error> {
        self.files(|name| name.starts_with(PARTIAL))?.iter().try_for_each(fs_err::remove_file)?;

        let (free, needed) = (disk::free(&self.0)?, bytes + spare);
        if free < needed {
            let problem = format!("{} has {} free, and needs {}", self.0.display(), size(free), size(needed));
            return Err(io::Error::new(io::ErrorKind::StorageFull, problem).into());
        }
        Ok(NamedTempFile::with_prefix_in(PARTIAL, &self.0)?)
    }

    pub(crate) fn put(&self, file: NamedTempFile, keep: usize) -> Result<(), Error> {
        let time = Timestamp::now().to_string().replace([':', '-'], "");
        let newest = self.0.join(format!("{}{time:.15}Z{}", NAME.0, NAME.1));
        disk::persist(file, &newest)?;

        let is_regular = |name: &str| {
            let time = name.strip_prefix(NAME.0).and_then(|rest| rest.strip_suffix(NAME.1));
            time.is_some_and(|time| time.parse::<Timestamp>().is_ok())
        };
        let earlier = self.files(is_regular)?.into_iter().rev().filter(|path| *path != newest);
        Ok(earlier.skip(keep.saturating_sub(1)).try_for_each(fs_err::remove_file)?)
    }

    /// In the order of their names.
    fn files(&self, is_meant: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
        let entries =
            fs_err::read_dir(&self.0)?.flatten().filter(|it| is_meant(&it.file_name().to_string_lossy()));
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.sort();
        Ok(files)
    }
}
