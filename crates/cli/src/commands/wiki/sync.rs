//! `fleet wiki sync`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fleet_core::event::EventKind;
use fleet_core::wiki::PageName;
use fleet_link::client::Client;
use fleet_proto::page_update::Outcome;
use fleet_proto::{Event, PageUpdate, WatchRequest};
use notify::{RecursiveMode, Watcher};
use serde::Serialize;
use tokio::sync::Notify;
use tonic::{Status, Streaming};

use super::vault::{Vault, is_hidden};
use crate::failure::{Exit, Failure};
use crate::output::{count, note, print_as, safe, warn};

/// An editor may save a file in several steps.
const SETTLE: Duration = Duration::from_millis(300);
const RETRY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only its `.md` files count, and none that is hidden
    dir: PathBuf,
    /// Keep running, and sync whenever either side changes
    #[arg(long)]
    watch: bool,
}

#[derive(Default, Serialize)]
struct Report {
    sent: Vec<String>,
    received: Vec<String>,
    /// Why each of these files is still out of step.
    unsettled: BTreeMap<String, String>,
}

pub(super) async fn run(client: &Client, args: Args, json: bool) -> Result<Exit, Failure> {
    client.hub().ping(()).await?;
    let mut vault = Vault::open(&args.dir)?;
    if args.watch {
        return watch(client, vault, json).await;
    }
    let report = sync(client, &mut vault).await?;
    tell(&report, json)?;
    Ok(if report.unsettled.is_empty() { Exit::Success } else { Exit::NeedsPerson })
}

async fn watch(client: &Client, mut vault: Vault, json: bool) -> Result<Exit, Failure> {
    let changed = Arc::new(Notify::new());
    let _watcher = watch_files(vault.root(), changed.clone()).map_err(Failure::new)?;

    let mut is_away = false;
    loop {
        let failure = match client.fleet().watch(WatchRequest::default()).await {
            Ok(events) => {
                is_away = false;
                tokio::select! {
                    Err(failure) = listen(events.into_inner(), &changed) => failure,
                    Err(failure) = follow(client, &mut vault, &changed, json) => failure,
                }
            }
            Err(status) => status.into(),
        };
        if !failure.is_outage() {
            return Err(failure);
        }
        if !std::mem::replace(&mut is_away, true) {
            warn("the controller has gone away; waiting for it to come back");
        }
        tokio::time::sleep(RETRY).await;
    }
}

async fn listen(mut events: Streaming<Event>, changed: &Notify) -> Result<!, Failure> {
    while let Some(event) = events.message().await? {
        if event.kind == EventKind::WikiChanged.to_string() {
            changed.notify_one();
        }
    }
    Err(Status::unavailable("the events have ended").into())
}

/// All the changes that come during one round make one more.
async fn follow(client: &Client, vault: &mut Vault, changed: &Notify, json: bool) -> Result<!, Failure> {
    let mut unsettled = None;
    loop {
        let report = sync(client, vault).await?;
        if unsettled.as_ref() != Some(&report.unsettled)
            || !report.sent.is_empty()
            || !report.received.is_empty()
        {
            tell(&report, json)?;
        }
        unsettled = Some(report.unsettled);
        changed.notified().await;
        tokio::time::sleep(SETTLE).await;
    }
}

fn watch_files(folder: &Path, changed: Arc<Notify>) -> notify::Result<impl Watcher + use<>> {
    let root = folder.to_owned();
    let is_news = move |event: notify::Event| {
        let is_seen = |path: &PathBuf| !is_hidden(path.strip_prefix(&root).unwrap_or(path));
        event.need_rescan() || !event.kind.is_access() && event.paths.iter().any(is_seen)
    };
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<_>| {
        if event.map_or(true, &is_news) {
            changed.notify_one();
        }
    })?;
    watcher.watch(folder, RecursiveMode::Recursive).map(|()| watcher)
}

/// A page whose base the wiki doesn't know goes round again, as a new one.
async fn sync(client: &Client, vault: &mut Vault) -> Result<Report, Failure> {
    let mut report = Report::default();
    loop {
        let held = futures_util::stream::iter(vault.survey()?);
        let updates = client.wiki().sync_pages(held).await?.into_inner().updates;
        let is_last = !updates.iter().any(|update| matches!(update.outcome, Some(Outcome::Unknown(()))));

        for PageUpdate { page: name, outcome, taken } in updates {
            let page: PageName = name.parse()?;
            match outcome.map_or(Ok(false), |outcome| apply(vault, &page, outcome)) {
                Ok(has_changed) => report.received.extend(has_changed.then(|| name.clone())),
                Err(trouble) => _ = vault.troubles.insert(page.file(), trouble.message),
            }
            report.sent.extend(taken.then_some(name));
        }
        vault.save()?;
        if is_last {
            return Ok(Report { unsettled: vault.troubles.clone(), ..report });
        }
    }
}

/// Returns whether its file has changed.
fn apply(vault: &mut Vault, page: &PageName, outcome: Outcome) -> Result<bool, Failure> {
    match outcome {
        Outcome::Text(text) => return vault.replace(page, Some(&text)),
        Outcome::Removed(()) => return vault.replace(page, None),
        Outcome::Refusal(reason) => return Err(Failure::new(reason)),
        Outcome::Conflict(text) => vault.show_conflict(page, &text)?,
        Outcome::Agreed(()) => vault.agree(page),
        Outcome::Unknown(()) => vault.forget(page),
    }
    Ok(false)
}

fn tell(report: &Report, json: bool) -> Result<(), Failure> {
    print_as(json, report, |Report { sent, received, .. }| match (sent.len(), received.len()) {
        (0, 0) => "Nothing has changed.\n".into(),
        (sent, received) => format!("Sent {}, and received {received}.\n", count(sent, "change")),
    })?;
    for (file, trouble) in &report.unsettled {
        note(safe(&format!("{file} is not in step: {trouble}")));
    }
    Ok(())
}
