//! Makes a controller's folder from a backup. All is done beside it, and one rename makes it count.

use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;
use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::input::Input;
use fleet_core::member::Member;
use fleet_link::config::Config;
use fleet_link::disk;
use fleet_link::home::Home;
use fleet_link::identity::Identity;
use jiff::Timestamp;
use walkdir::WalkDir;

use super::{FORMAT, MANIFEST, Manifest};
use crate::hub::Hub;
use crate::keyring::Keyring;
use crate::layout::Layout;
use crate::store::Store;
use crate::vault::Vault;
use crate::{Error, GIT_VERSION};

pub struct Restored {
    pub taken: Timestamp,
    /// All whom it trusts.
    pub members: Vec<Member>,
    pub unfinished_tasks: usize,
    /// The folder had a `config.toml` of its own, which stands.
    pub kept_config: bool,
}

/// The caller holds the folder's lock.
pub async fn restore(home: &Home, backup: impl Read) -> Result<Restored, Error> {
    if home.controller().exists() {
        return Err(Error::Occupied(home.path().into()));
    }
    fleet_git::require_version(GIT_VERSION).await?;
    let staging = Home::at(home.path().join("restoring"))?;
    disk::if_exists(fs_err::remove_dir_all(staging.path()))?;
    disk::create_private_dir(&staging.controller())?;

    let restored = restore_through(&staging, home, backup).await;
    fs_err::remove_dir_all(staging.path())?;
    restored
}

async fn restore_through(staging: &Home, home: &Home, backup: impl Read) -> Result<Restored, Error> {
    let Manifest { taken, .. } = unpack(backup, staging)?;
    let fleet = begin_epoch(&Layout::of(staging), taken)?;
    let is_founder = |identity: &Identity| fleet.member(identity.membership.id).is_some_and(|it| it.founder);
    if !Identity::all(home)?.iter().all(|(_, identity)| is_founder(identity)) {
        return Err(Error::Occupied(home.path().into()));
    }
    let layout = Layout::of(staging);
    Hub::open(layout.hub(), Vault::open(layout.secrets())?, Keyring::open(layout.forges())?)?
        .rewind_to(&fleet)
        .await?;

    for entry in WalkDir::new(staging.path()) {
        fs_err::File::open(entry.map_err(io::Error::from)?.path())?.sync_all()?;
    }
    let read = |home| std::fs::read(Config::path(home)).ok();
    let kept_config = read(home).is_some_and(|own| read(staging).is_some_and(|theirs| theirs != own));
    let config = if kept_config { home.path().join("config.restored.toml") } else { Config::path(home) };
    disk::if_exists(fs_err::rename(Config::path(staging), config))?;
    disk::if_exists(fs_err::rename(staging.settings(), home.settings()))?;
    fs_err::rename(staging.controller(), home.controller())?;
    disk::sync_name(&home.controller())?;

    let (members, unfinished_tasks) = (fleet.members().cloned().collect(), fleet.tasks().count());
    Ok(Restored { taken, members, unfinished_tasks, kept_config })
}

fn unpack(backup: impl Read, staging: &Home) -> Result<Manifest, Error> {
    let store = Layout::of(staging).store();
    extract(backup, staging.path(), &store).map_err(|error| match error.kind() {
        io::ErrorKind::StorageFull => Error::Io(error),
        io::ErrorKind::UnexpectedEof if store.exists() => Error::BadBackup("it has been cut short"),
        _ if store.exists() => Error::BadBackup("it is damaged"),
        _ => Error::BadBackup("it is not a backup of a fleet"),
    })?;

    match disk::read_json::<Manifest>(&staging.path().join(MANIFEST))? {
        None => Err(Error::BadBackup("it has been cut short")),
        Some(manifest) if manifest.format > FORMAT => Err(Error::StoreTooNew),
        Some(manifest) => Ok(manifest),
    }
}

/// Stops at once unless `first` is what comes first.
fn extract(backup: impl Read, folder: &Path, first: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(BufReader::new(backup)));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        let is_in_turn = first.exists() || folder.join(entry.path()?) == first;
        if !(is_in_turn && (kind.is_file() || kind.is_dir()) && entry.unpack_in(folder)?) {
            return Err(io::ErrorKind::InvalidData.into());
        }
    }
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

fn begin_epoch(layout: &Layout, taken: Timestamp) -> Result<Fleet, Error> {
    let mut store = Store::open(&layout.store())?;
    store.start_epoch()?;
    let mut fleet = store.load(Default::default())?;

    let batch = store.begin()?;
    batch.write(&fleet.decide(Input::Restored { taken }, Actor::Fleet, Timestamp::now(), &batch)?)?;
    batch.commit()?;
    Ok(fleet)
}
