//! Each call through each interface that has it, on a small fleet and on one with a thousand times as much in it.

mod api;
mod chat;
mod journeys;
mod list;
mod world;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fleet_testkit::Need;

use self::chat::Chat;
use self::list::{FEATURES, Feature};
use self::world::World;
use crate::cluster::{self, Cluster};
use crate::report::print_table;
use crate::samples::{ROUNDS, median};

const INTERFACES: [&str; 4] = ["gRPC", "CLI", "Web", "MCP"];
/// The most times that one feature is used.
const USES: usize = ROUNDS * INTERFACES.len();

pub async fn measure(program: &Path) -> Result<()> {
    let [grpc, cli, web, mcp] = INTERFACES;
    let mut table = vec![["Median ms, small / large", grpc, cli, web, mcp].map(String::from)];
    let [mut small, mut large] = [World::make(program, 10).await?, World::make(program, 10_000).await?];
    for feature in FEATURES {
        let (small, large) = (time(&mut small, feature).await?, time(&mut large, feature).await?);
        let cell = |place: usize| small[place].zip(large[place]).map_or_default(|(a, b)| pair([a, b]));
        table.push([feature.name.into(), cell(0), cell(1), cell(2), cell(3)]);
    }
    print_table(&table);

    let mut table = vec![["", "Median ms, small / large"].map(String::from)];
    let mut row = |name: &str, times| table.push([name.into(), pair(times)]);
    row("restore", [small.time_restore(program).await?, large.time_restore(program).await?]);
    let chats = [Chat::pair(&small.cluster).await?, Chat::pair(&large.cluster).await?];
    for words in ["/status", "/show subject", "/briefing"] {
        row(&format!("{words} in chat"), [chats[0].time(words).await?, chats[1].time(words).await?]);
    }
    drop((small, large, chats));
    row("ask, 1 / 40 tasks", [journeys::ask(program, 1).await?, journeys::ask(program, 40).await?]);
    if Need::Namespaces.check().is_ok() {
        row(
            "pr, 10 / 10,000 files",
            [journeys::pr(program, 10).await?, journeys::pr(program, 10_000).await?],
        );
    }
    print_table(&table);
    Ok(())
}

fn pair([small, large]: [f64; 2]) -> String {
    format!("{small:.1} / {large:.1}")
}

/// In the order of [`INTERFACES`].
async fn time(world: &mut World, feature: &Feature) -> Result<[Option<f64>; 4]> {
    let mut uses = 0;
    let mut next = |text: &str| {
        uses += 1;
        text.replace('#', &uses.to_string())
    };

    let mut times = [None; 4];
    if feature.is_one_call {
        let call = async || timed(api::call(&world.cluster, feature.name, next(feature.argument))).await;
        times[0] = Some(median(call).await?);
    }
    let command = format!("{} {} {}", feature.name, feature.argument, feature.options);
    times[1] = Some(median(async || time_line(&world.cluster, &next(&command))).await?);
    if let Some((page, form)) = feature.page {
        times[2] = Some(median(async || timed(world.visit(&next(page), form)).await).await?);
    }
    if let Some((tool, input)) = feature.tool {
        let mut use_tool = async || {
            let answer = world.mcp.call(tool, serde_json::from_str(&next(input))?);
            ensure!(!answer.starts_with("error") && !answer.is_empty(), "{tool} answered {answer:?}");
            Ok(())
        };
        times[3] = Some(median(async || timed(use_tool()).await).await?);
    }
    Ok(times)
}

fn time_line(cluster: &Cluster, line: &str) -> Result<Duration> {
    cluster::time(cluster.cli(&[]).args(shlex::split(line).context("a quote is left open")?))
}

async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<Duration> {
    let start = Instant::now();
    work.await.map(|_| start.elapsed())
}
