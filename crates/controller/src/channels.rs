//! The channels that notices go to. Each has a token or a secret address, so each is a private file and none is in the store.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use fleet_core::name::Name;
use fleet_core::rejection::{Kind, Rejection};
use fleet_link::disk;
use fleet_proto::{Channel, ChannelRecord};
use prost::Message;
use tokio::sync::watch;

use crate::Error;
use crate::error::blocking;

pub(crate) type Records = BTreeMap<Name, ChannelRecord>;

#[derive(Clone)]
pub(crate) struct Channels {
    folder: PathBuf,
    records: watch::Sender<Records>,
    writing: Arc<Mutex<()>>,
}

impl Channels {
    pub(crate) fn open(folder: PathBuf) -> Result<Self, Error> {
        disk::create_private_dir(&folder)?;
        let mut records = Records::new();
        for file in fs_err::read_dir(&folder)? {
            let file = file?;
            if let Ok(name) = file.file_name().to_string_lossy().parse() {
                let record = ChannelRecord::decode(&fs_err::read(file.path())?[..]);
                let damaged =
                    |_| io::Error::other(format!("{} is damaged; delete it", file.path().display()));
                records.insert(name, record.map_err(damaged)?);
            }
        }
        Ok(Self { folder, records: watch::Sender::new(records), writing: Default::default() })
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Records> {
        self.records.subscribe()
    }

    /// Without their secrets.
    pub(crate) fn list(&self) -> Vec<Channel> {
        self.records.borrow().values().filter_map(|record| record.channel.clone()).collect()
    }

    pub(crate) fn get(&self, name: &Name) -> Result<ChannelRecord, Rejection> {
        let records = self.records.borrow();
        let unknown = || Rejection::unknown(Kind::Channel, name.as_str(), records.keys().map(Name::as_str));
        records.get(name).cloned().ok_or_else(unknown)
    }

    /// Puts what `change` makes of a channel in its place, and returns the channel as it was once that is synced.
    pub(crate) async fn change(
        &self,
        name: Name,
        change: impl FnOnce(Result<&ChannelRecord, Rejection>) -> Result<Option<ChannelRecord>, Error>
        + Send
        + 'static,
    ) -> Result<Option<ChannelRecord>, Error> {
        let this = self.clone();
        blocking(move || {
            let _turn = this.writing.lock();
            let (file, before) = (this.folder.join(name.as_str()), this.get(&name));
            match change(before.as_ref().map_err(Clone::clone))? {
                Some(record) => {
                    disk::write(&file, record.encode_to_vec())?;
                    this.records.send_modify(|records| _ = records.insert(name, record));
                }
                None => {
                    fs_err::remove_file(&file).and_then(|()| disk::sync_name(&file))?;
                    this.records.send_modify(|records| _ = records.remove(&name));
                }
            }
            Ok(before.ok())
        })
        .await
    }
}
