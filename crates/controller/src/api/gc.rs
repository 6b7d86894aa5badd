//! Freeing disk: the controller's own, and the workers' at its word.
//!
//! Only what belongs to a task that ended long ago is deleted. One that failed or was cancelled loses its logs and
//! artifacts, and keeps its work, since it can be retried.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fleet_core::actor::Actor;
use fleet_core::attempt::{checkpoint_ref, work_ref};
use fleet_core::hash::CommitId;
use fleet_core::id::RepoId;
use fleet_core::input::Input;
use fleet_core::protocol::Sweep;
use fleet_core::retention::Verdict;
use fleet_core::{Fleet, limits, wiki};
use fleet_link::{crypto, disk};
use fleet_proto as pb;
use jiff::{SignedDuration, Timestamp};

use super::Api;
use super::lists::PAGE;
use crate::Error;
use crate::error::blocking;
use crate::store::History;

const DAY: Duration = Duration::from_hours(24);
/// Soon enough for a machine that is never up for long.
const FIRST_AFTER: Duration = Duration::from_mins(10);
const WORKERS_TIMEOUT: Duration = Duration::from_secs(120);
/// A blob is uploaded a moment before anything names it.
const YOUNGEST_BLOB: Duration = Duration::from_hours(1);
const KEPT_REFS: &str = "refs/fleet/kept";

impl Api {
    pub(crate) async fn collect_daily(self: Arc<Self>) -> Result<(), Error> {
        tokio::time::sleep(FIRST_AFTER).await;
        loop {
            if let Err(error) = self.collect(self.keep_for(), false).await {
                tracing::warn!(%error, "old files could not be deleted");
            }
            tokio::time::sleep(DAY).await;
        }
    }

    pub(super) async fn gc(&self, by: Actor, request: pb::GcRequest) -> Result<pb::GcReply, Error> {
        let age = request.older_than_seconds.map(|seconds| SignedDuration::from_secs(seconds.into()));
        let sweep =
            Sweep { id: u32::from_ne_bytes(crypto::random()), idle_for: age, dry_run: request.dry_run };
        self.state.decide(by, Input::Sweep(sweep)).await?;
        let mut uses =
            self.collect(age.map_or(self.keep_for(), |age| age.unsigned_abs()), request.dry_run).await?;

        let answers = move |fleet: &Fleet| {
            let online = fleet.nodes().filter(|node| node.is_online());
            online
                .map(|node| (node.name.to_string(), node.swept.filter(|it| it.id == sweep.id)))
                .collect::<BTreeMap<_, _>>()
        };
        let answered = self.state.until(move |fleet| answers(fleet).values().all(Option::is_some));
        tokio::time::timeout(WORKERS_TIMEOUT, answered).await.unwrap_or(Ok(()))?;

        let mut silent = Vec::new();
        for (machine, swept) in self.state.read(answers).await? {
            match swept {
                Some(it) => uses.push(pb::DiskUse {
                    machine,
                    what: "workspaces".into(),
                    used: it.used,
                    freed: it.freed,
                }),
                None => silent.push(machine),
            }
        }
        Ok(pb::GcReply { uses, silent })
    }

    fn keep_for(&self) -> Duration {
        self.config.keep_for.unwrap_or(limits::KEEP_FOR).unsigned_abs()
    }

    async fn collect(&self, age: Duration, dry_run: bool) -> Result<Vec<pb::DiskUse>, Error> {
        let turn = self.clean_up.clone().lock_owned().await;
        let verdict = self.judge(age).await?;
        let logs: Vec<_> = verdict.old_logs.iter().map(|attempt| self.logs.path(*attempt)).collect();
        let (log_folder, blob_folder) = (self.logs.folder().to_owned(), self.blobs.folder().to_owned());
        let hub = self.prune_hub(&verdict, dry_run).await?;

        blocking(move || {
            let _turn = turn;
            let blobs = fs_err::read_dir(&blob_folder)?.flatten().map(|entry| entry.path()).filter(|path| {
                let digest = path.file_name().and_then(|name| name.to_str()?.parse().ok());
                let is_old = |digest| verdict.old_blobs.contains(&digest) && disk::is_older(path, age);
                digest.is_some_and(|it| {
                    !verdict.needed_blobs.contains(&it)
                        && (is_old(it) || disk::is_older(path, age.max(YOUNGEST_BLOB)))
                })
            });
            Ok(vec![
                delete("logs", &log_folder, logs, dry_run)?,
                delete("artifacts", &blob_folder, blobs.collect(), dry_run)?,
                hub,
            ])
        })
        .await
    }

    /// Reads history a page at a time, so that no other reader waits long.
    async fn judge(&self, age: Duration) -> Result<Verdict, Error> {
        let cutoff = Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN);
        let (mut verdict, mut after) =
            (self.state.read(move |fleet| Verdict::new(fleet, cutoff)).await?, Some(0));
        while let Some(seq) = after {
            let read = move |history: History| {
                let tasks = history.tasks_after(seq, None, PAGE)?;
                for task in &tasks {
                    verdict.add(task, &history.attempts_of(task.id)?);
                }
                Ok::<_, Error>((verdict, tasks.last().map(|task| task.seq)))
            };
            (verdict, after) = self.archive.read(read).await?;
        }
        Ok(verdict)
    }

    async fn prune_hub(&self, verdict: &Verdict, dry_run: bool) -> Result<pb::DiskUse, Error> {
        let (mut used, mut left) = (0, 0);
        let repos = self.state.read(|fleet| fleet.repos().map(|repo| repo.id).collect::<Vec<_>>()).await?;
        for repo in repos.into_iter().chain(self.wiki.exists().then_some(wiki::REPO)) {
            let path = self.hub.repository(repo).path().to_owned();
            used += usage(path.clone()).await?;
            if !dry_run {
                self.hub.prune(repo, &self.ref_changes(repo, verdict).await?).await?;
            }
            left += usage(path).await?;
        }
        Ok(of_controller("repositories", used, used.saturating_sub(left)))
    }

    /// A merge that a task goes on from has no ref of its own, so it is given one.
    async fn ref_changes(
        &self,
        repo: RepoId,
        verdict: &Verdict,
    ) -> Result<Vec<(String, Option<CommitId>)>, Error> {
        let needed = verdict.needed_commits.iter().filter(|(its, _)| *its == repo).map(|(_, commit)| *commit);
        let needed = self.hub.repository(repo).known(&needed.collect::<Vec<_>>()).await?;
        let mut changes: BTreeMap<_, _> =
            needed.into_iter().map(|it| (format!("{KEPT_REFS}/{it}"), Some(it))).collect();

        let old: HashSet<_> =
            verdict.old_work.iter().flat_map(|it| [work_ref(*it), checkpoint_ref(*it)]).collect();
        for name in self.hub.repository(repo).refs(&["refs/fleet"]).await?.into_keys() {
            if old.contains(&name) || name.starts_with(KEPT_REFS) {
                changes.entry(name).or_insert(None);
            }
        }
        Ok(changes.into_iter().collect())
    }
}

async fn usage(path: PathBuf) -> Result<u64, Error> {
    blocking(move || Ok(disk::usage(&path))).await
}

fn delete(what: &str, folder: &Path, files: Vec<PathBuf>, dry_run: bool) -> Result<pb::DiskUse, Error> {
    let usage = of_controller(what, disk::usage(folder), files.iter().map(|file| disk::usage(file)).sum());
    for file in files.iter().filter(|_| !dry_run) {
        disk::if_exists(fs_err::remove_file(file))?;
    }
    Ok(usage)
}

fn of_controller(what: &str, used: u64, freed: u64) -> pb::DiskUse {
    pb::DiskUse { machine: "controller".into(), what: what.into(), used, freed }
}
