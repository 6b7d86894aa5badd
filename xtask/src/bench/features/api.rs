//! The gRPC call behind each command that is one.

use anyhow::{Result, bail};
use fleet_proto::{self as pb, TaskRequest};
use futures_util::TryStreamExt;

use super::world::REPO;
use crate::cluster::Cluster;

const WORDS: &str = "Words";

pub async fn call(cluster: &Cluster, command: &str, argument: String) -> Result<()> {
    let (client, task) = (cluster.client(), argument.clone());
    let (mut fleet, mut memory, mut wiki) = (client.fleet(), client.memory(), client.wiki());
    let tell = |task| pb::TellRequest { task, text: WORDS.into(), seen: None };
    match command {
        "status" => _ = client.overview().await?,
        "list" => drain(fleet.list(pb::ListRequest::default()).await?).await?,
        "graph" => _ = fleet.graph(pb::GraphRequest::default()).await?,
        "show" => _ = fleet.show(TaskRequest { task }).await?,
        "logs" => drain(fleet.logs(pb::LogsRequest { task, ..Default::default() }).await?).await?,
        "diff" => drain(fleet.diff(pb::DiffRequest { task, stat: false }).await?).await?,
        "wait" => cluster.finish(vec![task]).await?,
        "why" => _ = fleet.why(TaskRequest { task }).await?,
        "context" => _ = fleet.context(pb::ContextRequest { task, ..Default::default() }).await?,
        "timeline" => _ = fleet.timeline(pb::TimelineRequest::default()).await?,
        "briefing" => _ = client.schedules().get_briefing(pb::BriefingRequest::default()).await?,
        "usage" => _ = fleet.get_usage(pb::UsageRequest { days: 7 }).await?,
        "run" => _ = cluster.submit_to(Some(REPO), &argument).await?,
        "ask" => {
            let task = pb::SubmitRequest { goal: argument, repo: Some(REPO.into()), ..Default::default() };
            fleet.ask(pb::AskRequest { task: Some(task), yes: false }).await?;
        }
        "comment" => _ = fleet.comment(tell(task)).await?,
        "approve" => _ = fleet.approve(pb::ApproveRequest { task, ..Default::default() }).await?,
        "reject" => _ = fleet.reject(tell(task)).await?,
        "block" => _ = fleet.block(tell(task)).await?,
        "unblock" => _ = fleet.unblock(tell(task)).await?,
        "cancel" => cluster.cancel(task).await?,
        "retry" => _ = fleet.retry(pb::RetryRequest { task, ..Default::default() }).await?,
        "say" => _ = fleet.say(tell(task)).await?,
        "memory recall" => {
            _ = memory.recall(pb::RecallRequest { query: argument, ..Default::default() }).await?
        }
        "memory retain" => {
            _ = memory.retain(pb::RetainRequest { text: argument, ..Default::default() }).await?
        }
        "wiki read" => {
            _ = wiki.read_page(pb::ReadPageRequest { page: argument, ..Default::default() }).await?
        }
        "wiki search" => {
            _ = wiki.search_pages(pb::SearchPagesRequest { query: argument, limit: None }).await?
        }
        "wiki write" => {
            let change = Some(pb::page_edit::Change::Append(WORDS.into()));
            wiki.write_page(pb::PageEdit { page: argument, change, ..Default::default() }).await?;
        }
        "role list" => _ = fleet.list_roles(()).await?,
        "skill list" => _ = fleet.list_skills(()).await?,
        "secret list" => _ = fleet.list_secrets(()).await?,
        "schedule list" => _ = client.schedules().list_schedules(()).await?,
        other => bail!("no call is known for {other}"),
    }
    Ok(())
}

async fn drain<T>(reply: tonic::Response<tonic::Streaming<T>>) -> Result<()> {
    Ok(reply.into_inner().try_for_each(async |_| Ok(())).await?)
}
