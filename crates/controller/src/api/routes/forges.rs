//! Leads each RPC about forges to its handler.

use fleet_proto as pb;
use fleet_proto::forges_server::Forges;
use tonic::Request;

use super::{Reply, Routes, reply};
use crate::api::access::actor;

#[tonic::async_trait]
impl Forges for Routes {
    async fn log_in(&self, request: Request<pb::ForgeLogin>) -> Reply<pb::Forge> {
        reply(self.0.log_in(actor(&request)?, request.into_inner()).await)
    }

    async fn list_forges(&self, _: Request<()>) -> Reply<pb::ForgeList> {
        reply(Ok(self.0.list_forges()))
    }

    async fn log_out(&self, request: Request<pb::Forge>) -> Reply<()> {
        reply(self.0.log_out(actor(&request)?, &request.get_ref().host).await)
    }

    async fn open_pull(&self, request: Request<pb::TaskRequest>) -> Reply<pb::Pull> {
        reply(self.0.open_pull(actor(&request)?, request.into_inner()).await)
    }
}
