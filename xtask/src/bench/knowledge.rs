//! Recall from a large memory, and the wiki with a small vault and a large one.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fleet_proto::page_edit::Change;
use fleet_proto::{FactFilter, PageEdit, ReadPageRequest, RecallRequest, RetainRequest, SearchPagesRequest};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::cluster::{Cluster, Layout};
use crate::samples::Samples;

pub const FACTS: usize = 100_000;
pub const VAULTS: [usize; 2] = [50, 5000];
const IN_FLIGHT: usize = 64;
const TAGS: usize = 100;
/// Words are drawn from these as often as they occur there, so the common ones are very common.
const PROSE: [&str; 3] = [
    include_str!("../../../README.md"),
    include_str!("../../../ARCHITECTURE.md"),
    include_str!("../../../docs/guarantees.md"),
];

pub struct Memory {
    pub retained_a_second: f64,
    pub retain: Samples,
    pub recall: Samples,
    /// Of one tag in a hundred.
    pub tagged_recall: Samples,
    pub recall_by_cli: Samples,
}

pub struct Wiki {
    pub adoption: Duration,
    pub idle_sync: Samples,
    pub read: Samples,
    pub search: Samples,
    pub write: Samples,
}

pub struct Knowledge {
    pub memory: Memory,
    pub wikis: Vec<Wiki>,
}

impl Knowledge {
    pub async fn measure(program: &Path) -> Result<Self> {
        let mut prose = Prose::new();
        let mut wikis = Vec::new();
        for pages in VAULTS {
            wikis.push(
                wiki(&Cluster::start(program, Layout::Single, &[], None).await?, pages, &mut prose).await?,
            );
        }
        Ok(Self {
            memory: memory(&Cluster::start(program, Layout::Single, &[], None).await?, &mut prose).await?,
            wikis,
        })
    }
}

struct Prose(Vec<&'static str>, fastrand::Rng);

impl Prose {
    fn new() -> Self {
        let words = PROSE.iter().flat_map(|text| text.split(|c: char| !c.is_alphabetic()));
        Self(words.filter(|word| !word.is_empty()).collect(), fastrand::Rng::with_seed(1))
    }

    /// Of half as many words up to half as many again.
    fn sentence(&mut self, words: usize) -> String {
        let count = self.1.usize(words / 2..=words * 3 / 2);
        (0..count).map(|_| self.0[self.1.usize(..self.0.len())]).collect::<Vec<_>>().join(" ")
    }
}

async fn timed<T>(call: impl Future<Output = Result<T, impl Into<anyhow::Error>>>) -> Result<Duration> {
    let start = Instant::now();
    call.await.map(|_| start.elapsed()).map_err(Into::into)
}

async fn memory(cluster: &Cluster, prose: &mut Prose) -> Result<Memory> {
    let fact = |text, place: usize| RetainRequest {
        text,
        tags: vec![format!("t{}", place % TAGS)],
        ..Default::default()
    };
    let retain = async |fact| cluster.client().memory().retain(fact).await.map(drop);
    let facts = stream::iter(0..FACTS).map(|place| retain(fact(prose.sentence(24), place)));
    let took = timed(facts.buffer_unordered(IN_FLIGHT).try_collect::<()>()).await?;

    let recall = async |query, tags: &[&str]| {
        let filter =
            Some(FactFilter { tags: tags.iter().map(|tag| tag.to_string()).collect(), ..Default::default() });
        let found = cluster.client().memory().recall(RecallRequest { query, filter, budget: None }).await?;
        ensure!(!found.get_ref().facts.is_empty(), "nothing was recalled");
        Ok(())
    };
    Ok(Memory {
        retained_a_second: FACTS as f64 / took.as_secs_f64(),
        recall: Samples::take(async || timed(recall(prose.sentence(10), &[])).await).await?,
        tagged_recall: Samples::take(async || timed(recall(prose.sentence(10), &["t7"])).await).await?,
        recall_by_cli: Samples::take(async || cluster.time_cli(&["memory", "recall", &prose.sentence(10)]))
            .await?,
        retain: Samples::take(async || timed(retain(fact(prose.sentence(24), 0))).await).await?,
    })
}

async fn wiki(cluster: &Cluster, pages: usize, prose: &mut Prose) -> Result<Wiki> {
    let (vault, name) =
        (cluster.folder().join("vault"), |place: usize| format!("Folder {}/Page {place}", place % 20));
    for place in 0..pages {
        let text: String = (0..40).map(|_| prose.sentence(16) + "\n").collect();
        let file = vault.join(name(place) + ".md");
        fs_err::create_dir_all(file.with_file_name(""))?;
        fs_err::write(file, format!("{text}[[Page {}]]\n", place / 2))?;
    }

    let (mut client, mut any) = (cluster.client().wiki(), (0..pages).step_by(7).cycle().map(name));
    let sync = || cluster.time_cli(&["wiki", "sync", &vault.to_string_lossy()]);
    let mut page = || any.next().unwrap_or_default();
    let line = |page, text| PageEdit { page, change: Some(Change::Append(text)), ..Default::default() };
    Ok(Wiki {
        adoption: sync()?,
        idle_sync: Samples::take(async || sync()).await?,
        read: Samples::take(async || {
            timed(client.read_page(ReadPageRequest { page: page(), version: None })).await
        })
        .await?,
        search: Samples::take(async || {
            timed(client.search_pages(SearchPagesRequest { query: prose.sentence(10), limit: None })).await
        })
        .await?,
        write: Samples::take(async || timed(client.write_page(line(page(), prose.sentence(16)))).await)
            .await?,
    })
}
