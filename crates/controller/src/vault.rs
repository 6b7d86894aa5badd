//! Secrets, each in a private file of its own. They are never in the store, so no event or history can hold one.

use std::path::PathBuf;

use fleet_core::name::Name;
use fleet_core::rejection::{Kind, Rejection};
use fleet_link::disk;
use fleet_proto::Secret;
use prost::Message;

use crate::Error;
use crate::error::blocking;

#[derive(Clone)]
pub(crate) struct Vault(PathBuf);

impl Vault {
    pub(crate) fn open(folder: PathBuf) -> Result<Self, Error> {
        disk::create_private_dir(&folder)?;
        Ok(Self(folder))
    }

    pub(crate) fn names(&self) -> Result<Vec<Name>, Error> {
        let files = fs_err::read_dir(&self.0)?.flatten();
        let mut names: Vec<_> = files.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect();
        names.sort();
        Ok(names)
    }

    pub(crate) fn get(&self, name: &Name) -> Result<Secret, Error> {
        let Some(bytes) = disk::if_exists(fs_err::read(self.0.join(name.as_str())))? else {
            return Err(Rejection::unknown(
                Kind::Secret,
                name.as_str(),
                self.names()?.iter().map(Name::as_str),
            )
            .into());
        };
        Ok(Secret::decode(&bytes[..]).map_err(std::io::Error::other)?)
    }

    pub(crate) async fn texts(&self) -> Result<Vec<(Name, String)>, Error> {
        let vault = self.clone();
        let read = move || {
            let text =
                |name: Name| vault.get(&name).map(|it| (name, String::from_utf8_lossy(&it.value).into()));
            vault.names()?.into_iter().map(text).collect()
        };
        blocking(read).await
    }

    pub(crate) fn set(&self, name: &Name, secret: &Secret) -> Result<(), Error> {
        Ok(disk::write(&self.0.join(name.as_str()), secret.encode_to_vec())?)
    }

    pub(crate) fn remove(&self, name: &Name) -> Result<(), Error> {
        let file = self.0.join(name.as_str());
        self.get(name)?;
        fs_err::remove_file(&file)?;
        Ok(disk::sync_name(&file)?)
    }
}
