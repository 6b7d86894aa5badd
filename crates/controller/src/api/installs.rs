//! Taking in builds, and following them to their phones.

use std::sync::Arc;

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::apk::{Apk, Build};
use fleet_core::attempt::Artifact;
use fleet_core::delivery::{Delivery, Launch};
use fleet_core::id::{DeliveryId, MemberId};
use fleet_core::input::Input;
use fleet_core::limits;
use fleet_core::path::RepoPath;
use fleet_core::text::clip;
use fleet_device_agent::manifest;
use fleet_link::crypto::random_id;
use fleet_proto as pb;

use super::intake::parse_all;
use super::streams::Outlet;
use super::{Api, view};
use crate::Error;
use crate::store::History;

impl Api {
    pub(super) async fn install(
        &self,
        by: Actor,
        request: pb::InstallRequest,
    ) -> Result<pb::Deliveries, Error> {
        let device = self.device_meant(&by, &request.device).await?;
        let apks = self.apks(self.stored(request.artifacts)?.iter()).await?;
        let builds: Vec<_> = Build::sort_out(&apks).into_iter().map(|build| (random_id(), build)).collect();

        let ids = builds.iter().map(|(id, _)| *id).collect();
        let launch = if request.launch { Launch::Watch } else { Launch::Never };
        self.state.decide(by, Input::Install { device, builds, launch }).await?;
        self.deliveries(ids).await
    }

    pub(super) async fn publish(&self, by: Actor, request: pb::PublishRequest) -> Result<(), Error> {
        request.artifacts.iter().try_for_each(|file| file.name.parse::<RepoPath>().map(drop))?;
        let files = self.stored(request.artifacts)?;
        let apks = self.apks(files.iter().filter(|file| file.is_apk())).await?;
        self.state.decide(by, Input::Publish { files, apks }).await
    }

    fn stored(&self, files: Vec<pb::Artifact>) -> Result<Vec<Artifact>, Error> {
        if !(1..=limits::ARTIFACTS_PER_ATTEMPT).contains(&files.len()) {
            return Err(Error::BadRequest(format!("name from 1 to {} files", limits::ARTIFACTS_PER_ATTEMPT)));
        }
        let find = |pb::Artifact { name, sha256, .. }| {
            let digest = sha256.parse()?;
            Ok(Artifact { name: clip(&name, 1024).into_owned(), digest, size: self.blobs.size(digest)? })
        };
        files.into_iter().map(find).collect()
    }

    async fn apks(&self, files: impl Iterator<Item = &Artifact>) -> Result<Vec<Apk>, Error> {
        let mut apks = Vec::new();
        for file in files {
            let manifest = manifest::inspect(&self.blobs.path(file.digest)).await?;
            let manifest =
                manifest.ok_or_else(|| Error::BadRequest(format!("{} is not an APK", file.name)))?;
            apks.push(Apk { file: file.clone(), manifest });
        }
        Ok(apks)
    }

    pub(super) async fn confirm_install(
        &self,
        node: MemberId,
        request: pb::ConfirmInstallRequest,
    ) -> Result<pb::ConfirmInstallReply, Error> {
        let id = request.delivery.parse()?;
        Ok(pb::ConfirmInstallReply {
            is_wanted: self.state.read(move |fleet| fleet.may_install(node, id)).await?,
        })
    }

    /// A session may follow only its own.
    pub(super) async fn follow_installs(
        self: Arc<Self>,
        by: Actor,
        request: pb::WaitInstallsRequest,
        out: Outlet<pb::Deliveries>,
    ) -> Result<(), Error> {
        let (ids, mut stirrings, mut told) = (parse_all(&request.ids)?, self.state.stirrings(), None);
        loop {
            let deliveries = self.stored_deliveries(ids.clone()).await?;
            if let Actor::Agent { task, .. } = by
                && deliveries.iter().any(|it| it.task() != Some(task))
            {
                return Err(Error::NotYours);
            }
            let is_over = deliveries.iter().all(|delivery| delivery.state.is_finished());
            let news = self.describe_deliveries(deliveries).await?;
            if told.replace(news.clone()).as_ref() != Some(&news) {
                out.send(news).await?;
            }
            if is_over {
                return Ok(());
            }
            stirrings.next().await?;
        }
    }

    async fn deliveries(&self, ids: Vec<DeliveryId>) -> Result<pb::Deliveries, Error> {
        self.describe_deliveries(self.stored_deliveries(ids).await?).await
    }

    async fn stored_deliveries(&self, ids: Vec<DeliveryId>) -> Result<Vec<Delivery>, Error> {
        let read = move |history: History| {
            let unknown = |id| Error::BadRequest(format!("there is no delivery {id}"));
            ids.into_iter()
                .map(|id| history.delivery(id)?.ok_or_else(|| unknown(id)))
                .collect::<Result<_, _>>()
        };
        self.archive.read(read).await
    }

    pub(super) async fn describe_deliveries(
        &self,
        deliveries: Vec<Delivery>,
    ) -> Result<pb::Deliveries, Error> {
        let describe = move |fleet: &Fleet| deliveries.iter().map(|it| view::delivery(fleet, it)).collect();
        Ok(pb::Deliveries { installs: self.state.read(describe).await? })
    }
}
