//! Leads each RPC of the memory, the wiki and the schedules to its handler.

use fleet_proto as pb;
use fleet_proto::memory_server::Memory;
use fleet_proto::schedules_server::Schedules;
use fleet_proto::wiki_server::Wiki;
use tonic::{Request, Streaming};

use super::{Reply, Routes, reply};
use crate::api::access::actor;

#[tonic::async_trait]
impl Memory for Routes {
    async fn retain(&self, request: Request<pb::RetainRequest>) -> Reply<pb::Fact> {
        reply(self.0.retain(actor(&request)?, request.into_inner()).await)
    }

    async fn recall(&self, request: Request<pb::RecallRequest>) -> Reply<pb::Facts> {
        reply(self.0.recall(&actor(&request)?, request.into_inner()).await)
    }

    async fn list_facts(&self, request: Request<pb::FactFilter>) -> Reply<pb::Facts> {
        reply(self.0.list_facts(&actor(&request)?, request.into_inner()).await)
    }

    async fn forget(&self, request: Request<pb::ForgetRequest>) -> Reply<()> {
        reply(self.0.forget(actor(&request)?, request.into_inner()).await)
    }

    async fn reflect(&self, request: Request<pb::ReflectRequest>) -> Reply<pb::Reflection> {
        reply(self.0.reflect(actor(&request)?, request.into_inner()).await)
    }
}

#[tonic::async_trait]
impl Wiki for Routes {
    async fn list_pages(&self, _: Request<()>) -> Reply<pb::Revisions> {
        reply(self.0.list_pages().await)
    }

    async fn read_page(&self, request: Request<pb::ReadPageRequest>) -> Reply<pb::Page> {
        reply(self.0.read_page(request.into_inner()).await)
    }

    async fn write_page(&self, request: Request<pb::PageEdit>) -> Reply<pb::Written> {
        reply(self.0.write_page(actor(&request)?, request.into_inner()).await)
    }

    async fn search_pages(&self, request: Request<pb::SearchPagesRequest>) -> Reply<pb::Revisions> {
        reply(self.0.search_pages(request.into_inner()).await)
    }

    async fn page_log(&self, request: Request<pb::PageLogRequest>) -> Reply<pb::Revisions> {
        reply(self.0.page_log(request.into_inner()).await)
    }

    async fn get_rules(&self, _: Request<()>) -> Reply<pb::SharedRules> {
        reply(self.0.shared_rules().await)
    }

    async fn propose(&self, request: Request<pb::PageEdit>) -> Reply<pb::Proposal> {
        reply(self.0.propose(actor(&request)?, request.into_inner()).await)
    }

    async fn list_proposals(&self, _: Request<()>) -> Reply<pb::Proposals> {
        reply(self.0.list_proposals().await)
    }

    async fn discuss(&self, request: Request<pb::DiscussRequest>) -> Reply<pb::Proposal> {
        reply(self.0.discuss(actor(&request)?, request.into_inner()).await)
    }

    async fn resolve(&self, request: Request<pb::ResolveRequest>) -> Reply<pb::Revisions> {
        reply(self.0.resolve(actor(&request)?, request.into_inner()).await)
    }

    async fn sync_pages(&self, request: Request<Streaming<pb::HeldPage>>) -> Reply<pb::PageUpdates> {
        reply(self.0.sync_pages(actor(&request)?, request.into_inner()).await)
    }
}

#[tonic::async_trait]
impl Schedules for Routes {
    async fn add_schedule(&self, request: Request<pb::AddScheduleRequest>) -> Reply<pb::Schedule> {
        reply(self.0.add_schedule(actor(&request)?, request.into_inner()).await)
    }

    async fn list_schedules(&self, _: Request<()>) -> Reply<pb::ScheduleList> {
        reply(self.0.list_schedules().await)
    }

    async fn run_schedule(&self, request: Request<pb::ScheduleName>) -> Reply<pb::Schedule> {
        reply(self.0.run_schedule(actor(&request)?, &request.get_ref().name).await)
    }

    async fn remove_schedule(&self, request: Request<pb::ScheduleName>) -> Reply<()> {
        reply(self.0.remove_schedule(actor(&request)?, &request.get_ref().name).await)
    }

    async fn get_briefing(&self, request: Request<pb::BriefingRequest>) -> Reply<pb::Briefing> {
        reply(self.0.get_briefing(actor(&request)?, request.into_inner()).await)
    }
}
