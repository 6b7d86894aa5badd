//! Leads each RPC of a session to its handler, once its ticket has been checked.

use fleet_core::input::Command;

use fleet_proto as pb;
use fleet_proto::sessions_server::Sessions;
use tonic::{Request, Response, Streaming};

use super::{Reply, Routes, reply};
use crate::api::access::session;
use crate::api::streams::{Replies, replies};

#[tonic::async_trait]
impl Sessions for Routes {
    type WaitInstallsStream = Replies<pb::Deliveries>;

    async fn ping(&self, _: Request<()>) -> Reply<()> {
        reply(Ok(()))
    }

    async fn context(&self, request: Request<pb::ContextRequest>) -> Reply<pb::Brief> {
        reply(self.0.context_for(session(&request)?, request.into_inner()).await)
    }

    async fn list(&self, request: Request<()>) -> Reply<pb::TaskPage> {
        reply(self.0.list_for(session(&request)?).await)
    }

    async fn timeline(&self, request: Request<pb::TimelineRequest>) -> Reply<pb::Landings> {
        reply(self.0.timeline_for(session(&request)?, request.into_inner()).await)
    }

    async fn comment(&self, request: Request<pb::TellRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.tell_for(session(&request)?, Command::Comment, request.into_inner()).await)
    }

    async fn subtask(&self, request: Request<pb::SubtaskRequest>) -> Reply<pb::SubmitReply> {
        reply(self.0.subtask(session(&request)?, request.into_inner()).await)
    }

    async fn plan(&self, request: Request<pb::PlanRequest>) -> Reply<pb::PlanReply> {
        reply(self.0.plan(session(&request)?, request.into_inner()).await)
    }

    async fn cancel(&self, request: Request<pb::TellRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.tell_for(session(&request)?, Command::Cancel, request.into_inner()).await)
    }

    async fn put_blob(&self, request: Request<Streaming<pb::BlobPart>>) -> Reply<()> {
        reply(self.0.put_blob(None, request.into_inner()).await)
    }

    async fn publish(&self, request: Request<pb::PublishRequest>) -> Reply<()> {
        reply(self.0.publish(session(&request)?.actor, request.into_inner()).await)
    }

    async fn install(&self, request: Request<pb::InstallRequest>) -> Reply<pb::Deliveries> {
        reply(self.0.install(session(&request)?.actor, request.into_inner()).await)
    }

    async fn wait_installs(
        &self,
        request: Request<pb::WaitInstallsRequest>,
    ) -> Reply<Self::WaitInstallsStream> {
        let by = session(&request)?.actor;
        Ok(Response::new(replies(|out| self.0.clone().follow_installs(by, request.into_inner(), out))))
    }

    async fn use_device(&self, request: Request<pb::UseDeviceRequest>) -> Reply<pb::Chunk> {
        reply(self.0.use_device(session(&request)?.actor, request.into_inner()).await)
    }
}
