//! Each everyday call through each interface that has it, on a small fleet and on one with a thousand times as much in it.

mod world;

use fleet_proto::StatusRequest;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use fleet_proto as pb;
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use self::world::{REPO, World};
use crate::report::print_table;
use crate::samples::median;

struct Feature {
    /// As the CLI has it. Its first words name it.
    command: &'static [&'static str],
    page: Option<&'static str>,
    tool: Option<(&'static str, Value)>,
}

fn features() -> Vec<Feature> {
    let feature = |command, page, tool| Feature { command, page, tool };
    let subject = || json!({ "task": "subject" });
    let only_cli: [&[_]; 10] = [
        &["artifact", "get", "subject", "built", "-o", "-"],
        &["briefing"],
        &["context", "subject"],
        &["why", "last"],
        &["edit", "last", "--priority", "1"],
        &["timeline"],
        &["comment", "task-9", "A comment"],
        &["export", "exported"],
        &["gc", "--dry-run"],
        &["backup", "-"],
    ];
    let with_more = [
        feature(&["status"], Some("/"), Some(("status", json!({})))),
        feature(&["list"], Some("/tasks?state=todo"), Some(("list", json!({})))),
        feature(&["graph"], Some("/graph"), None),
        feature(&["show", "subject"], Some("/tasks/subject"), Some(("show", subject()))),
        feature(&["logs", "subject"], None, Some(("logs", subject()))),
        feature(&["diff", "subject"], Some("/tasks/subject/diff"), Some(("diff", subject()))),
        feature(&["run", ":", "--repo", REPO], None, Some(("run", json!({ "goal": ":", "repo": REPO })))),
        feature(&["memory", "recall", "note 7"], None, Some(("memory_recall", json!({ "query": "note 7" })))),
        feature(&["wiki", "read", "Page 7"], None, Some(("wiki_read", json!({ "page": "Page 7" })))),
    ];
    with_more.into_iter().chain(only_cli.map(|command| feature(command, None, None))).collect()
}

pub async fn measure(program: &Path) -> Result<()> {
    let mut table = vec![["Median ms, small / large", "gRPC", "CLI", "Web", "MCP"].map(String::from)];
    let mut worlds = [World::make(program, 10).await?, World::make(program, 10_000).await?];
    for feature in features() {
        let [small, large] = &mut worlds;
        let times = [time(small, &feature).await?, time(large, &feature).await?];
        let cell = |place: usize| {
            times[0][place].zip(times[1][place]).map_or_default(|(a, b)| format!("{a:.1} / {b:.1}"))
        };
        table.push([
            feature.command[..feature.command.len().min(2)].join(" "),
            cell(0),
            cell(1),
            cell(2),
            cell(3),
        ]);
    }
    print_table(&table);
    Ok(())
}

async fn time(world: &mut World, feature: &Feature) -> Result<[Option<f64>; 4]> {
    let mut times = [None; 4];
    if call(world, feature.command).await? {
        times[0] = Some(median(async || timed(call(world, feature.command)).await).await?);
    }
    times[1] = Some(median(async || world.cluster.time_cli(feature.command)).await?);
    if let Some(page) = feature.page {
        times[2] = Some(median(async || timed(world.load(page)).await).await?);
    }
    if let Some((tool, input)) = &feature.tool {
        let mut use_tool = async || {
            let answer = world.mcp.call(tool, input.clone());
            ensure!(!answer.starts_with("error") && !answer.is_empty(), "{tool} answered {answer:?}");
            Ok(())
        };
        times[3] = Some(median(async || timed(use_tool()).await).await?);
    }
    Ok(times)
}

async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<Duration> {
    let start = Instant::now();
    work.await.map(|_| start.elapsed())
}

/// Makes the command's call of the API, unless it is timed only as a command.
async fn call(world: &World, command: &[&str]) -> Result<bool> {
    let (client, word) = (world.cluster.client(), |place: usize| command[place].to_owned());
    let mut fleet = client.fleet();
    match command[0] {
        "status" => drop(fleet.status(StatusRequest::BRIEF).await?),
        "list" => drain(fleet.list(pb::ListRequest::default()).await?).await?,
        "graph" => drop(fleet.graph(pb::GraphRequest::default()).await?),
        "show" => drop(fleet.show(pb::TaskRequest { task: word(1) }).await?),
        "why" => drop(fleet.why(pb::TaskRequest { task: word(1) }).await?),
        "context" => drop(fleet.context(pb::ContextRequest { task: word(1), ..Default::default() }).await?),
        "logs" => drain(fleet.logs(pb::LogsRequest { task: word(1), ..Default::default() }).await?).await?,
        "diff" => drain(fleet.diff(pb::DiffRequest { task: word(1), stat: false }).await?).await?,
        "timeline" => drop(fleet.timeline(pb::TimelineRequest::default()).await?),
        "comment" => {
            drop(fleet.comment(pb::TellRequest { task: word(1), text: word(2), ..Default::default() }).await?)
        }
        "run" => drop(world.cluster.submit_to(Some(REPO), command[1]).await?),
        "briefing" => drop(client.schedules().get_briefing(pb::BriefingRequest::default()).await?),
        "memory" => {
            drop(client.memory().recall(pb::RecallRequest { query: word(2), ..Default::default() }).await?)
        }
        "wiki" => {
            drop(client.wiki().read_page(pb::ReadPageRequest { page: word(2), ..Default::default() }).await?)
        }
        "artifact" | "edit" | "export" | "gc" | "backup" => return Ok(false),
        other => bail!("no call is known for {other}"),
    }
    Ok(true)
}

async fn drain<T>(reply: tonic::Response<tonic::Streaming<T>>) -> Result<()> {
    Ok(reply.into_inner().try_for_each(async |_| Ok(())).await?)
}
