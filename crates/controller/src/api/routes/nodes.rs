//! The RPCs that nodes make.

use fleet_proto as pb;
use fleet_proto::hub_server::Hub;
use fleet_proto::membership_server::Membership;
use fleet_proto::uploads_server::Uploads;
use tonic::{Request, Response, Streaming};

use super::{Reply, Routes, reply};
use crate::api::access::{if_node, member, node};
use crate::api::streams::Replies;

#[tonic::async_trait]
impl Membership for Routes {
    async fn locate(&self, request: Request<()>) -> Reply<pb::Bus> {
        reply(member(&request).map(|member| self.0.locate(member.id, member.role)))
    }

    async fn examine(&self, request: Request<()>) -> Reply<pb::Examination> {
        reply(self.0.examine(member(&request)?).await)
    }
}

#[tonic::async_trait]
impl Hub for Routes {
    type GetBlobStream = Replies<pb::Chunk>;
    type FetchStream = Replies<pb::Chunk>;

    async fn ping(&self, _: Request<()>) -> Reply<()> {
        Ok(Response::new(()))
    }

    async fn put_blob(&self, request: Request<Streaming<pb::BlobPart>>) -> Reply<()> {
        reply(self.0.put_blob(if_node(&request)?, request.into_inner()).await)
    }

    async fn get_blob(&self, request: Request<pb::BlobRequest>) -> Reply<Self::GetBlobStream> {
        reply(self.0.get_blob(if_node(&request)?, request.into_inner()).await)
    }

    async fn fetch(&self, request: Request<pb::FetchRequest>) -> Reply<Self::FetchStream> {
        reply(self.0.fetch(if_node(&request)?, request.into_inner()).await)
    }
}

#[tonic::async_trait]
impl Uploads for Routes {
    async fn confirm_install(
        &self,
        request: Request<pb::ConfirmInstallRequest>,
    ) -> Reply<pb::ConfirmInstallReply> {
        reply(self.0.confirm_install(node(&request)?, request.into_inner()).await)
    }

    async fn answer_errand(&self, request: Request<Streaming<pb::ErrandAnswer>>) -> Reply<()> {
        reply(self.0.answer_errand(request.into_inner()).await)
    }

    async fn get_secrets(&self, request: Request<pb::SecretsRequest>) -> Reply<pb::Secrets> {
        reply(self.0.get_secrets(node(&request)?, request.into_inner()).await)
    }

    async fn append_log(&self, request: Request<pb::AppendLogRequest>) -> Reply<pb::AppendLogReply> {
        reply(self.0.append_log(node(&request)?, request.into_inner()).await)
    }

    async fn put_work(&self, request: Request<Streaming<pb::WorkPart>>) -> Reply<()> {
        reply(self.0.put_work(node(&request)?, request.into_inner()).await)
    }
}
