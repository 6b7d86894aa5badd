//! What the gateway knows of one channel. A change is seen only once the controller has synced it.

use std::collections::VecDeque;

use fleet_link::client::Client;
use fleet_proto::{Channel, ChannelRecord};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};

use crate::insist;

/// `L` is a letter that the channel can carry, and `C` whatever else its medium remembers.
pub(crate) struct Ledger<L, C> {
    pub(crate) client: Client,
    page: watch::Sender<Page<L, C>>,
    writing: Mutex<()>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Page<L, C> {
    #[serde(skip)]
    pub(crate) record: ChannelRecord,
    pub(crate) outbox: VecDeque<L>,
    pub(crate) not_before: Timestamp,
    /// Why sending fails, and why listening does.
    pub(crate) mute: Option<String>,
    pub(crate) deaf: Option<String>,
    pub(crate) own: C,
}

impl<L, C> Page<L, C> {
    pub(crate) fn channel(&mut self) -> &mut Channel {
        self.record.channel.get_or_insert_default()
    }
}

/// What a ledger can hold.
pub(crate) trait Entry: Clone + Serialize + DeserializeOwned {}
impl<T: Clone + Serialize + DeserializeOwned> Entry for T {}

impl<L: Entry, C: Entry + Default> Ledger<L, C> {
    pub(crate) fn open(client: Client, mut record: ChannelRecord) -> Self {
        let page = serde_json::from_slice(&std::mem::take(&mut record.memory)).unwrap_or_else(|_| {
            record.taken.clone_from(&record.delivered);
            let (record, outbox, not_before, mute, deaf, own) = Default::default();
            Page { record, outbox, not_before, mute, deaf, own }
        });
        Self { client, page: watch::Sender::new(Page { record, ..page }), writing: Mutex::default() }
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Page<L, C>) -> T) -> T {
        look(&self.page.borrow())
    }

    /// Waits until `look` finds something.
    pub(crate) async fn until<T>(&self, look: impl Fn(&Page<L, C>) -> Option<T>) -> T {
        let mut changes = self.page.subscribe();
        loop {
            if let Some(found) = self.read(&look) {
                return found;
            }
            let _ = changes.changed().await;
        }
    }

    pub(crate) async fn write(&self, change: impl FnOnce(&mut Page<L, C>)) {
        let _turn = self.writing.lock().await;
        let mut page = self.read(Page::clone);
        change(&mut page);
        page.channel().trouble = page.mute.clone().or(page.deaf.clone());
        if page.outbox.is_empty() {
            page.record.delivered.clone_from(&page.record.taken);
        }

        let memory = serde_json::to_vec(&page).unwrap_or_default().into();
        let record = ChannelRecord { memory, ..page.record.clone() };
        insist(|| async { self.client.surfaces().save_channel(record.clone()).await }).await;
        self.page.send_replace(page);
    }
}
