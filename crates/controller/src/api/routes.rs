//! Leads each RPC to its handler.

use std::sync::Arc;

use fleet_proto as pb;
use fleet_proto::enrolment_server::Enrolment;
use fleet_proto::fleet_server::Fleet;
use fleet_proto::hub_server::Hub;
use fleet_proto::uploads_server::Uploads;
use tonic::{Request, Response, Status, Streaming};

use super::Api;
use super::access::caller;
use super::streams::{Replies, replies};
use crate::Error;

#[derive(Clone)]
pub(super) struct Routes(pub(super) Arc<Api>);

type Reply<T> = Result<Response<T>, Status>;

fn reply<T>(result: Result<T, Error>) -> Reply<T> {
    Ok(Response::new(result?))
}

#[tonic::async_trait]
impl Enrolment for Routes {
    async fn enrol(&self, request: Request<pb::EnrolRequest>) -> Reply<pb::EnrolReply> {
        reply(self.0.enrol(request.into_inner()).await)
    }
}

#[tonic::async_trait]
impl Fleet for Routes {
    type WatchStream = Replies<pb::Event>;
    type ListStream = Replies<pb::TaskPage>;
    type LogsStream = Replies<pb::LogChunk>;

    async fn status(&self, _: Request<()>) -> Reply<pb::FleetStatus> {
        reply(self.0.status().await)
    }

    async fn watch(&self, request: Request<pb::WatchRequest>) -> Reply<Self::WatchStream> {
        Ok(self.0.clone().watch(request.into_inner()).await?)
    }

    async fn submit(&self, request: Request<pb::SubmitRequest>) -> Reply<pb::SubmitReply> {
        reply(self.0.submit(request.into_inner()).await)
    }

    async fn show(&self, request: Request<pb::TaskRequest>) -> Reply<pb::TaskDetail> {
        reply(self.0.show(request.into_inner()).await)
    }

    async fn list(&self, request: Request<pb::ListRequest>) -> Reply<Self::ListStream> {
        Ok(Response::new(replies(|out| self.0.clone().list(request.into_inner(), out))))
    }

    async fn logs(&self, request: Request<pb::LogsRequest>) -> Reply<Self::LogsStream> {
        Ok(Response::new(replies(|out| self.0.clone().logs(request.into_inner(), out))))
    }

    async fn wait(&self, request: Request<pb::WaitRequest>) -> Reply<pb::WaitReply> {
        reply(self.0.wait(request.into_inner()).await)
    }

    async fn cancel(&self, request: Request<pb::TaskRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.cancel(request.into_inner()).await)
    }

    async fn unblock(&self, request: Request<pb::UnblockRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.unblock(request.into_inner()).await)
    }

    async fn invite(&self, request: Request<pb::InviteRequest>) -> Reply<pb::InviteReply> {
        reply(self.0.invite(request.into_inner()).await)
    }

    async fn remove_worker(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_worker(request.into_inner()).await)
    }

    async fn add_repo(&self, request: Request<Streaming<pb::AddRepoPart>>) -> Reply<pb::Repo> {
        reply(self.0.add_repo(request.into_inner()).await)
    }

    async fn get_repo(&self, request: Request<pb::NameRequest>) -> Reply<pb::Repo> {
        reply(self.0.get_repo(request.into_inner()).await)
    }

    async fn set_check(&self, request: Request<pb::SetCheckRequest>) -> Reply<pb::Repo> {
        reply(self.0.set_check(request.into_inner()).await)
    }

    async fn list_refs(&self, request: Request<pb::NameRequest>) -> Reply<pb::Refs> {
        reply(self.0.list_refs(request.into_inner()).await)
    }

    async fn push(&self, request: Request<Streaming<pb::PushPart>>) -> Reply<()> {
        reply(self.0.push(request.into_inner()).await)
    }

    async fn add_device(&self, request: Request<pb::AddDeviceRequest>) -> Reply<pb::Device> {
        reply(self.0.add_device(request.into_inner()).await)
    }

    async fn get_device(&self, request: Request<pb::NameRequest>) -> Reply<pb::Device> {
        reply(self.0.get_device(request.into_inner()).await)
    }

    async fn remove_device(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_device(request.into_inner()).await)
    }

    async fn install(&self, request: Request<pb::InstallRequest>) -> Reply<pb::Deliveries> {
        reply(self.0.install(request.into_inner()).await)
    }

    async fn wait_installs(&self, request: Request<pb::WaitInstallsRequest>) -> Reply<pb::Deliveries> {
        reply(self.0.wait_installs(request.into_inner()).await)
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
        reply(self.0.put_blob(request.into_inner()).await)
    }

    async fn get_blob(&self, request: Request<pb::BlobRequest>) -> Reply<Self::GetBlobStream> {
        reply(self.0.get_blob(request.into_inner()).await)
    }

    async fn fetch(&self, request: Request<pb::FetchRequest>) -> Reply<Self::FetchStream> {
        reply(self.0.fetch(request.into_inner()).await)
    }
}

#[tonic::async_trait]
impl Uploads for Routes {
    async fn append_log(&self, request: Request<pb::AppendLogRequest>) -> Reply<pb::AppendLogReply> {
        reply(self.0.append_log(caller(&request)?, request.into_inner()).await)
    }

    async fn put_work(&self, request: Request<Streaming<pb::WorkPart>>) -> Reply<()> {
        reply(self.0.put_work(caller(&request)?, request.into_inner()).await)
    }
}
