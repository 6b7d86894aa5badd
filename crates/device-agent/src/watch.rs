//! Keeps the controller told whether a phone is there. A phone can't announce itself, so it is asked.

use std::sync::Arc;
use std::time::Duration;

use fleet_core::device::{Contact, Device};
use fleet_core::node::NodeInput;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::{Shared, adb};

const WHILE_ONLINE: Duration = Duration::from_secs(30);
const WHILE_AWAY: Duration = Duration::from_secs(3);

pub(crate) async fn watch(shared: Arc<Shared>, device: Device, doubt: Arc<Notify>) {
    let mut is_known_online = false;
    loop {
        // Once a phone has let us in, seeing that it still listens is enough, and spares its battery.
        let contact = match adb::locate(&device.address).await {
            Ok(_) if is_known_online => None,
            Ok(address) => Some(shared.adb.probe(address).await),
            Err(reason) => Some(Contact::Offline { reason }),
        };
        if let Some(contact) = contact {
            is_known_online = matches!(contact, Contact::Online { .. });
            shared.report(NodeInput::Seen(device.clone(), contact)).await;
        }

        if !is_known_online || timeout(WHILE_ONLINE, doubt.notified()).await.is_ok() {
            is_known_online = false;
            sleep(WHILE_AWAY).await;
        }
    }
}
