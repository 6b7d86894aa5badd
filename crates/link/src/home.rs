//! `FLEET_HOME`: one machine's folder.

use std::collections::BTreeSet;
use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_core::member::MemberRole;

use crate::{Error, disk};

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

/// Proof that no other Fleet runs in the folder. It ends with the process, however that ends.
#[derive(Debug)]
pub struct Lock {
    folder: fs_err::File,
    is_new: bool,
}

/// A command that failed before it wrote anything leaves no folder behind.
impl Drop for Lock {
    fn drop(&mut self) {
        if self.is_new {
            let _ = std::fs::remove_dir(self.folder.path());
        }
    }
}

impl Home {
    pub fn at(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self(std::path::absolute(path)?))
    }

    pub fn from_env() -> Result<Self, Error> {
        let chosen = std::env::var_os("FLEET_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        Self::at(chosen.or_else(Self::default_path).ok_or(Error::NoHome)?)
    }

    pub fn default_path() -> Option<PathBuf> {
        dirs::data_dir().map(|data| data.join("fleet"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn identity(&self, role: MemberRole) -> PathBuf {
        self.0.join("identity").join(role.to_string())
    }

    /// Exists only on the machine that founded the fleet.
    pub fn controller(&self) -> PathBuf {
        self.0.join("controller")
    }

    pub fn node(&self) -> PathBuf {
        self.0.join("node")
    }

    /// Has the options that `fleet up` remembers.
    pub fn settings(&self) -> PathBuf {
        self.0.join("settings.json")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("fleet.log")
    }

    /// What lies outside the folder but is as secret as it, such as a backup. Sessions can't read these.
    pub fn private_paths(&self) -> Result<BTreeSet<PathBuf>, Error> {
        let mut paths: BTreeSet<PathBuf> = disk::read_json(&self.private_list())?.unwrap_or_default();
        paths.retain(|path| path.exists());
        Ok(paths)
    }

    pub fn keep_private(&self, path: &Path) -> Result<(), Error> {
        let (mut paths, path) = (self.private_paths()?, fs_err::canonicalize(path)?);
        if !path.starts_with(fs_err::canonicalize(&self.0)?) && paths.insert(path) {
            disk::write_json(&self.private_list(), &paths)?;
        }
        Ok(())
    }

    fn private_list(&self) -> PathBuf {
        self.0.join("private.json")
    }

    pub fn is_running(&self) -> bool {
        let folder = std::fs::File::open(&self.0);
        folder.is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Creates the folder if it is new, and claims it.
    pub fn lock(&self) -> Result<Lock, Error> {
        let is_new = !self.0.exists();
        disk::create_private_dir(&self.0)?;
        let folder = fs_err::File::open(&self.0)?;
        let mut claim = folder.file().try_lock();
        if claim.is_err() {
            // Another process may only have been asking whether Fleet runs here.
            std::thread::sleep(Duration::from_millis(50));
            claim = folder.file().try_lock();
        }
        match claim {
            Ok(()) => Ok(Lock { folder, is_new }),
            Err(TryLockError::WouldBlock) => Err(Error::Locked(self.0.clone())),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}
