//! Watches the phones that a node reaches, and installs APKs on them.

mod adb;
pub mod helper;
mod watch;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use fleet_core::device::{Contact, Device, InstallOutcome};
use fleet_core::name::Name;
use fleet_core::node::NodeInput;
use fleet_core::protocol::Install;
use fleet_link::client::Client;
use fleet_link::{disk, transfer};
use tokio::sync::{Notify, mpsc};
use tokio::task::{AbortHandle, JoinSet};

use crate::adb::Adb;

/// Dropping it ends every watch and install.
pub struct DeviceAgent {
    shared: Arc<Shared>,
    watches: HashMap<Name, Watch>,
    tasks: JoinSet<()>,
}

struct Shared {
    adb: Adb,
    downloads: PathBuf,
    client: Client,
    reports: mpsc::Sender<NodeInput>,
}

struct Watch {
    device: Device,
    /// Tells the watch that the phone may have gone.
    doubt: Arc<Notify>,
    task: AbortHandle,
}

impl DeviceAgent {
    /// `program` is the one whose `internal adb` command runs [`helper::main`].
    pub fn new(
        folder: PathBuf,
        program: PathBuf,
        client: Client,
        reports: mpsc::Sender<NodeInput>,
    ) -> std::io::Result<Self> {
        let downloads = folder.join("downloads");
        disk::if_exists(fs_err::remove_dir_all(&downloads))?;
        disk::create_private_dir(&downloads)?;

        let shared =
            Shared { adb: Adb::new(program, folder.join("adb-key.pem")), downloads, client, reports };
        Ok(Self { shared: shared.into(), watches: HashMap::new(), tasks: JoinSet::new() })
    }

    /// Watches exactly these phones from now on.
    pub fn watch(&mut self, devices: Vec<Device>) {
        for (_, dropped) in self.watches.extract_if(|_, watch| !devices.contains(&watch.device)) {
            dropped.task.abort();
        }
        for device in devices {
            self.watches.entry(device.name.clone()).or_insert_with(|| {
                let doubt = Arc::new(Notify::new());
                let task = self.tasks.spawn(watch::watch(self.shared.clone(), device.clone(), doubt.clone()));
                Watch { device, doubt, task }
            });
        }
    }

    pub fn install(&mut self, install: Install) {
        while self.tasks.try_join_next().is_some() {}
        let doubt = self.watches.get(&install.device.name).map(|watch| watch.doubt.clone());
        self.tasks.spawn(self.shared.clone().deliver(install, doubt.unwrap_or_default()));
    }
}

impl Shared {
    async fn deliver(self: Arc<Self>, install: Install, doubt: Arc<Notify>) {
        let Install { delivery, device, artifact } = &install;
        let outcome = match self.download(&install).await {
            Ok(apk) => self.adb.install(&device.address, &apk, artifact.digest).await,
            Err(error) => {
                InstallOutcome::Interrupted { reason: format!("its node could not fetch it: {error}") }
            }
        };

        match &outcome {
            InstallOutcome::Installed => tracing::info!("installed {} on {}", artifact.name, device.name),
            InstallOutcome::Refused { reason } => {
                tracing::warn!("{} refused {}: {reason}", device.name, artifact.name)
            }
            InstallOutcome::Interrupted { reason } => {
                self.report(NodeInput::Seen(device.clone(), Contact::Offline { reason: reason.clone() }))
                    .await;
                doubt.notify_one();
            }
        }
        self.report(NodeInput::Delivered(*delivery, outcome)).await;
    }

    async fn download(&self, install: &Install) -> Result<tempfile::TempPath, fleet_link::Error> {
        let path = tempfile::NamedTempFile::new_in(&self.downloads)?.into_temp_path();
        let fetch = || async {
            let file = fs_err::tokio::File::create(&*path).await?;
            transfer::get_blob(&self.client, install.artifact.digest, file).await
        };
        transfer::persist(transfer::is_outage, fetch).await?;
        Ok(path)
    }

    async fn report(&self, input: NodeInput) {
        // Nobody listens only when the node is stopping.
        let _ = self.reports.send(input).await;
    }
}
