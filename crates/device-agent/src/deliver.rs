//! One try at a delivery: fetching its files, and following the helper that installs them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fleet_core::delivery::InstallOutcome;
use fleet_core::device::Contact;
use fleet_core::node::NodeInput;
use fleet_core::protocol::Install;
use fleet_link::{disk, trace, transfer};
use fleet_proto::ConfirmInstallRequest;
use tempfile::NamedTempFile;
use tracing::{Span, info_span};

use crate::helper::{Answer, Job, Line};
use crate::watch::Tether;
use crate::{Shared, adb};

const REPORT_EVERY: Duration = Duration::from_millis(200);

impl Shared {
    pub(crate) async fn deliver(self: Arc<Self>, mut install: Install, tether: Arc<Tether>) {
        let span = match install.trace {
            Some(_) => info_span!("install", otel.kind = "consumer", device = %install.device.name),
            None => Span::none(),
        };
        let span = trace::descend(&mut install.trace, span);
        let (_turn, mut advanced) = (tether.turn.lock().await, false);
        let outcome = match self.try_install(&install, &mut advanced).await {
            Ok(Answer::Outcome(outcome)) => outcome,
            other => InstallOutcome::Interrupted { reason: adb::trouble(other), advanced },
        };

        trace::conclude(&span, (&outcome).into(), matches!(outcome, InstallOutcome::Refused { .. }));

        let (device, file) = (&install.device, &install.build.main().file.name);
        match &outcome {
            InstallOutcome::Installed(_) => tracing::info!(?file, device = %device.name, "installed"),
            InstallOutcome::Refused { reason } => {
                tracing::warn!(?file, device = %device.name, ?reason, "an install was refused")
            }
            InstallOutcome::Withdrawn => {}
            InstallOutcome::Interrupted { reason, .. } => {
                self.report(NodeInput::Seen(device.clone(), Contact::Offline { reason: reason.clone() }))
                    .await;
                tether.doubt.notify_one();
            }
        }
        let is_over = !matches!(outcome, InstallOutcome::Interrupted { .. });
        self.report(NodeInput::Delivered(install.delivery, outcome)).await;
        if is_over {
            let _ = tokio::fs::remove_dir_all(self.downloads(&device.name)).await;
        }
    }

    async fn try_install(&self, install: &Install, advanced: &mut bool) -> io::Result<Answer> {
        let Install { delivery, device, build, .. } = install;
        let known = self.folder.join("known").join(device.name.as_str()).join(build.package().to_string());
        let downloads = self.downloads(&device.name);
        let start = self.adb.start(&device.address, Job::Install { install: install.clone(), known });
        let download = async {
            let files = self.download(install, &downloads).await;
            files.map_err(|error| io::Error::other(format!("its node could not fetch it: {error}")))
        };
        let (mut helper, files) = tokio::try_join!(start, download)?;
        // If it has already ended, its last line says why.
        let _ = helper.tell(&files).await;

        let mut reported = Instant::now();
        loop {
            match helper.next().await? {
                Line::Working { .. } => {}
                Line::Staging { transfer, advanced: has_advanced } => {
                    *advanced = has_advanced;
                    if reported.elapsed() > REPORT_EVERY || transfer.staged == build.size() {
                        reported = Instant::now();
                        self.report(NodeInput::Transferring(*delivery, transfer)).await;
                    }
                }
                Line::MayInstall => {
                    helper.tell(&self.is_still_wanted(install).await.map_err(io::Error::other)?).await?
                }
                Line::Last(answer) => return Ok(answer),
            }
        }
    }

    /// The files are kept from one try to the next.
    async fn download(&self, install: &Install, folder: &Path) -> Result<Vec<PathBuf>, fleet_link::Error> {
        disk::create_private_dir(folder)?;
        let mut paths = Vec::new();
        for digest in install.build.apks().iter().map(|apk| apk.file.digest) {
            let path = folder.join(digest.to_string());
            if !path.exists() {
                let part = NamedTempFile::new_in(folder)?.into_temp_path();
                let fetch = || async {
                    transfer::get_blob(&self.client, digest, fs_err::tokio::File::create(&*part).await?).await
                };
                transfer::persist(transfer::is_outage, fetch).await?;
                part.persist(&path).map_err(io::Error::from)?;
            }
            paths.push(path);
        }
        Ok(paths)
    }

    async fn is_still_wanted(&self, install: &Install) -> Result<bool, fleet_link::Error> {
        let request = ConfirmInstallRequest { delivery: install.delivery.to_string() };
        let ask = || async { Ok(self.client.uploads().confirm_install(request.clone()).await?) };
        transfer::persist(transfer::is_outage, ask).await.map(|reply| reply.into_inner().is_wanted)
    }
}
