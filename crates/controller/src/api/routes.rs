//! Leads each RPC to its handler.

mod forges;
mod knowledge;
mod nodes;
mod sessions;
mod surfaces;

use std::sync::Arc;

use fleet_core::input::Command;
use fleet_link::trace;
use fleet_proto as pb;
use fleet_proto::enrolment_server::Enrolment;
use fleet_proto::fleet_server::Fleet;
use tonic::{Request, Response, Status, Streaming};

use super::Api;
use super::access::{actor, address};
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
        reply(self.0.rationed(address(&request)?, self.0.enrol(request.into_inner())).await)
    }

    async fn renew(&self, request: Request<pb::Certificate>) -> Reply<pb::Certificate> {
        reply(self.0.rationed(address(&request)?, async { self.0.renew(request.into_inner()) }).await)
    }
}

#[tonic::async_trait]
impl Fleet for Routes {
    type WatchStream = Replies<pb::Event>;
    type WatchBoardStream = Replies<pb::Board>;
    type BackupStream = Replies<pb::Chunk>;
    type DiffStream = Replies<pb::Chunk>;
    type ListStream = Replies<pb::TaskPage>;
    type LogsStream = Replies<pb::LogChunk>;
    type WaitInstallsStream = Replies<pb::Deliveries>;

    async fn status(&self, request: Request<pb::StatusRequest>) -> Reply<pb::FleetStatus> {
        reply(self.0.status(request.into_inner()).await)
    }

    async fn watch_board(&self, request: Request<pb::BoardRequest>) -> Reply<Self::WatchBoardStream> {
        Ok(Response::new(replies(|out| self.0.clone().watch_board(request.into_inner(), out))))
    }

    async fn watch(&self, request: Request<pb::WatchRequest>) -> Reply<Self::WatchStream> {
        Ok(self.0.clone().watch(request.into_inner()).await?)
    }

    async fn submit(&self, request: Request<pb::SubmitRequest>) -> Reply<pb::SubmitReply> {
        reply(self.0.submit(actor(&request)?, trace::of(&request), request.into_inner()).await)
    }

    async fn ask(&self, request: Request<pb::AskRequest>) -> Reply<pb::SubmitReply> {
        reply(self.0.ask(actor(&request)?, trace::of(&request), request.into_inner()).await)
    }

    async fn apply(&self, request: Request<pb::ApplyRequest>) -> Reply<pb::ApplyReply> {
        reply(self.0.apply(actor(&request)?, trace::of(&request), request.into_inner()).await)
    }

    async fn edit(&self, request: Request<pb::EditRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.edit(actor(&request)?, request.into_inner()).await)
    }

    async fn show(&self, request: Request<pb::TaskRequest>) -> Reply<pb::TaskDetail> {
        reply(self.0.show(request.into_inner()).await)
    }

    async fn why(&self, request: Request<pb::TaskRequest>) -> Reply<pb::Explanation> {
        reply(self.0.why(request.into_inner()).await)
    }

    async fn context(&self, request: Request<pb::ContextRequest>) -> Reply<pb::Brief> {
        reply(self.0.context(request.into_inner(), None).await)
    }

    async fn diff(&self, request: Request<pb::DiffRequest>) -> Reply<Self::DiffStream> {
        reply(self.0.diff(request.into_inner()).await)
    }

    async fn graph(&self, request: Request<pb::GraphRequest>) -> Reply<pb::TaskPage> {
        reply(self.0.graph(request.into_inner()).await)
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

    async fn comment(&self, request: Request<pb::TellRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.tell(actor(&request)?, Command::Comment, request.into_inner()).await)
    }

    async fn say(&self, request: Request<pb::TellRequest>) -> Reply<pb::SayReply> {
        reply(self.0.say(actor(&request)?, request.into_inner()).await)
    }

    async fn hand_off(&self, request: Request<pb::TaskRequest>) -> Reply<pb::TaskSummary> {
        let (by, task) = (actor(&request)?, request.into_inner().task);
        reply(self.0.tell(by, Command::HandOff, pb::TellRequest { task, ..Default::default() }).await)
    }

    async fn block(&self, request: Request<pb::TellRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.tell(actor(&request)?, Command::Block, request.into_inner()).await)
    }

    async fn unblock(&self, request: Request<pb::TellRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.tell(actor(&request)?, Command::Unblock, request.into_inner()).await)
    }

    async fn approve(&self, request: Request<pb::ApproveRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.approve(actor(&request)?, request.into_inner()).await)
    }

    async fn reject(&self, request: Request<pb::TellRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.tell(actor(&request)?, Command::Reject, request.into_inner()).await)
    }

    async fn allow(&self, request: Request<pb::TellRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.tell(actor(&request)?, Command::Allow, request.into_inner()).await)
    }

    async fn retry(&self, request: Request<pb::RetryRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.retry(actor(&request)?, request.into_inner()).await)
    }

    async fn cancel(&self, request: Request<pb::TellRequest>) -> Reply<pb::TaskSummary> {
        reply(self.0.tell(actor(&request)?, Command::Cancel, request.into_inner()).await)
    }

    async fn get_usage(&self, request: Request<pb::UsageRequest>) -> Reply<pb::UsageReport> {
        reply(self.0.usage(request.into_inner()).await)
    }

    async fn set_secret(&self, request: Request<pb::Secret>) -> Reply<()> {
        reply(self.0.set_secret(actor(&request)?, request.into_inner()).await)
    }

    async fn list_secrets(&self, _: Request<()>) -> Reply<pb::Secrets> {
        reply(self.0.list_secrets())
    }

    async fn remove_secret(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_secret(actor(&request)?, request.into_inner()).await)
    }

    async fn add_role(&self, request: Request<pb::AddRoleRequest>) -> Reply<pb::AddRoleReply> {
        reply(self.0.add_role(actor(&request)?, request.into_inner()).await)
    }

    async fn get_role(&self, request: Request<pb::RoleRequest>) -> Reply<pb::Role> {
        reply(self.0.get_role(request.into_inner()).await)
    }

    async fn list_roles(&self, _: Request<()>) -> Reply<pb::Roles> {
        reply(self.0.list_roles().await)
    }

    async fn remove_role(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_role(actor(&request)?, request.into_inner()).await)
    }

    async fn add_skill(&self, request: Request<pb::AddSkillRequest>) -> Reply<pb::Skill> {
        reply(self.0.add_skill(actor(&request)?, request.into_inner()).await)
    }

    async fn get_skill(&self, request: Request<pb::NameRequest>) -> Reply<pb::Skill> {
        reply(self.0.get_skill(&request.into_inner().name).await)
    }

    async fn list_skills(&self, _: Request<()>) -> Reply<pb::Skills> {
        reply(self.0.list_skills().await)
    }

    async fn trust_skill(&self, request: Request<pb::TrustSkillRequest>) -> Reply<pb::Skill> {
        reply(self.0.trust_skill(actor(&request)?, request.into_inner()).await)
    }

    async fn remove_skill(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_skill(actor(&request)?, request.into_inner()).await)
    }

    async fn list_lenses(&self, _: Request<()>) -> Reply<pb::Lenses> {
        reply(self.0.list_lenses().await)
    }

    async fn set_lens(&self, request: Request<pb::Lens>) -> Reply<()> {
        reply(self.0.set_lens(actor(&request)?, request.into_inner()).await)
    }

    async fn hold(&self, request: Request<pb::HoldRequest>) -> Reply<()> {
        reply(self.0.hold(actor(&request)?, request.into_inner()).await)
    }

    async fn invite(&self, request: Request<pb::InviteRequest>) -> Reply<pb::InviteReply> {
        reply(self.0.invite(actor(&request)?, request.into_inner()).await)
    }

    async fn remove_worker(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_worker(actor(&request)?, request.into_inner()).await)
    }

    async fn list_operators(&self, _: Request<()>) -> Reply<pb::Operators> {
        Ok(Response::new(self.0.list_operators()))
    }

    async fn remove_operator(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_operator(actor(&request)?, request.into_inner()).await)
    }

    async fn offer_sign_in(&self, request: Request<()>) -> Reply<pb::SignInLinks> {
        reply(self.0.offer_sign_in(actor(&request)?).await)
    }

    async fn sign_out_browsers(&self, request: Request<()>) -> Reply<()> {
        reply(self.0.sign_out(actor(&request)?, None).await)
    }

    async fn add_channel(&self, request: Request<pb::AddChannelRequest>) -> Reply<pb::AddChannelReply> {
        reply(self.0.add_channel(actor(&request)?, request.into_inner()).await)
    }

    async fn list_channels(&self, _: Request<()>) -> Reply<pb::Channels> {
        Ok(Response::new(pb::Channels { channels: self.0.channels.list() }))
    }

    async fn test_channel(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.test_channel(actor(&request)?, request.into_inner()).await)
    }

    async fn remove_channel(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_channel(actor(&request)?, request.into_inner()).await)
    }

    async fn add_observer(&self, request: Request<pb::AddObserverRequest>) -> Reply<pb::AddObserverReply> {
        reply(self.0.add_observer(actor(&request)?, request.into_inner()).await)
    }

    async fn list_observers(&self, _: Request<()>) -> Reply<pb::Observers> {
        Ok(Response::new(self.0.list_observers()))
    }

    async fn remove_observer(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_observer(actor(&request)?, request.into_inner()).await)
    }

    async fn backup(&self, _: Request<()>) -> Reply<Self::BackupStream> {
        Ok(Response::new(self.0.clone().backup()))
    }

    async fn export(&self, _: Request<()>) -> Reply<pb::ExportReply> {
        reply(self.0.export().await)
    }

    async fn push_export(&self, _: Request<()>) -> Reply<pb::PushExportReply> {
        reply(self.0.push_export().await)
    }

    async fn add_repo(&self, request: Request<Streaming<pb::AddRepoPart>>) -> Reply<pb::Repo> {
        reply(self.0.add_repo(actor(&request)?, request.into_inner()).await)
    }

    async fn clone_repo(&self, request: Request<pb::CloneRepoRequest>) -> Reply<pb::Repo> {
        reply(self.0.clone_repo(actor(&request)?, request.into_inner()).await)
    }

    async fn get_repo(&self, request: Request<pb::NameRequest>) -> Reply<pb::Repo> {
        reply(self.0.get_repo(request.into_inner()).await)
    }

    async fn set_autonomy(&self, request: Request<pb::SetAutonomyRequest>) -> Reply<pb::Repo> {
        reply(self.0.set_autonomy(actor(&request)?, request.into_inner()).await)
    }

    async fn set_check(&self, request: Request<pb::SetCheckRequest>) -> Reply<pb::Repo> {
        reply(self.0.set_check(actor(&request)?, request.into_inner()).await)
    }

    async fn list_refs(&self, request: Request<pb::NameRequest>) -> Reply<pb::Refs> {
        reply(self.0.list_refs(request.into_inner()).await)
    }

    async fn push(&self, request: Request<Streaming<pb::PushPart>>) -> Reply<pb::PushReply> {
        reply(self.0.push(actor(&request)?, request.into_inner()).await)
    }

    async fn timeline(&self, request: Request<pb::TimelineRequest>) -> Reply<pb::Landings> {
        reply(self.0.timeline(request.into_inner()).await)
    }

    async fn gc(&self, request: Request<pb::GcRequest>) -> Reply<pb::GcReply> {
        reply(self.0.gc(actor(&request)?, request.into_inner()).await)
    }

    async fn add_device(&self, request: Request<pb::AddDeviceRequest>) -> Reply<pb::Device> {
        reply(self.0.add_device(actor(&request)?, request.into_inner()).await)
    }

    async fn get_device(&self, request: Request<pb::NameRequest>) -> Reply<pb::Device> {
        reply(self.0.get_device(request.into_inner()).await)
    }

    async fn remove_device(&self, request: Request<pb::NameRequest>) -> Reply<()> {
        reply(self.0.remove_device(actor(&request)?, request.into_inner()).await)
    }

    async fn install(&self, request: Request<pb::InstallRequest>) -> Reply<pb::Deliveries> {
        reply(self.0.install(actor(&request)?, request.into_inner()).await)
    }

    async fn wait_installs(
        &self,
        request: Request<pb::WaitInstallsRequest>,
    ) -> Reply<Self::WaitInstallsStream> {
        let by = actor(&request)?;
        Ok(Response::new(replies(|out| self.0.clone().follow_installs(by, request.into_inner(), out))))
    }

    async fn use_device(&self, request: Request<pb::UseDeviceRequest>) -> Reply<pb::Chunk> {
        reply(self.0.use_device(actor(&request)?, request.into_inner()).await)
    }

    async fn pair_device(&self, request: Request<pb::PairDeviceRequest>) -> Reply<pb::PairDeviceReply> {
        reply(self.0.pair_device(actor(&request)?, request.into_inner()).await)
    }

    async fn get_debug_key(&self, _: Request<()>) -> Reply<pb::DebugKey> {
        reply(self.0.get_debug_key().await)
    }

    async fn set_debug_key(&self, request: Request<pb::SetDebugKeyRequest>) -> Reply<pb::DebugKey> {
        reply(self.0.set_debug_key(actor(&request)?, request.into_inner()).await)
    }
}
