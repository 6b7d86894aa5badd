//! Gathers what a brief is made from.

use std::io::Read;

use fleet_core::attempt::Attempt;
use fleet_core::brief::{Diff, Dossier, Exchange, Landscape, Length};
use fleet_core::hash::CommitId;
use fleet_core::id::RepoId;
use fleet_core::lens::Lens;
use fleet_core::proposal::SPECS;
use fleet_core::stage::Stage;
use fleet_core::task::{Task, TaskState};
use fleet_core::text::Text;
use fleet_core::{Fleet, limits};
use fleet_proto as pb;

use super::Api;
use super::requests::offspring;
use super::sessions::Session;
use crate::Error;
use crate::error::blocking;
use crate::store::{History, Scope};

const PATCH_BYTES: u64 = 160 << 10;
const RECORDS: &[&str] =
    &[SPECS, "docs/adr", "docs/decisions", "docs/architecture/decisions", "doc/adr", "adr"];
const RECORDS_SHOWN: usize = 200;
/// How far back to look for tasks of agents, and how many of those to show.
const TASKS_SEARCHED: usize = 300;
const TASKS_SHOWN: usize = 20;

/// A repository, and the commit whose files count.
pub(super) type Place = Option<(RepoId, CommitId)>;

impl Api {
    /// Sessions start from this very call, so a person sees just what an agent does.
    pub(super) async fn context(
        &self,
        request: pb::ContextRequest,
        reader: Option<&Session>,
    ) -> Result<pb::Brief, Error> {
        let scope = reader.map_or(Scope::Fleet, |session| session.scope);
        let length = if request.full { Length::Full } else { Length::Bounded };
        let mut dossier = self.archive.read(move |history| dossier(history, &request.task, scope)).await?;

        let task = dossier.task.clone();
        dossier.goal = self.blobs.get_text(&task.spec.goal).await?;
        dossier.persona = self.text(task.cast().role.as_ref().map(|role| &role.persona)).await?;
        dossier.purpose = self.text(task.spec.purpose.as_ref()).await?;
        for exchange in &mut dossier.exchanges {
            // Clean-up may have taken a long one.
            exchange.goal = self
                .blobs
                .get_text(&exchange.task.spec.goal)
                .await
                .unwrap_or(exchange.task.spec.title.clone());
        }
        let terms = move |fleet: &Fleet| {
            let tip = tip_of(fleet, &task);
            let trunk = task.repo().and_then(|id| Some((id, fleet.tip(&fleet.repo(id)?.trunk_target())?)));
            let secrets = fleet.secrets_for(&task, task.stage.purpose());
            ((fleet.checks(&task), fleet.turf(&task).into_paths(), secrets), tip, trunk)
        };
        let (tip, trunk);
        ((dossier.checks, dossier.turf, dossier.secrets), tip, trunk) = self.state.read(terms).await?;

        dossier.diff = self.diff_to_review(&dossier).await?;
        if let (Stage::Plan | Stage::Split | Stage::Integration, Some(tip)) = (&dossier.task.stage, tip) {
            dossier.landscape = self.landscape(tip, trunk).await?;
        }
        for (lens, why) in Lens::choose(&dossier.task, &dossier.diff.paths, &dossier.diff.patch) {
            dossier.lenses.push((lens, why, self.lens_for(lens, trunk).await?));
        }
        dossier.knowledge.rules = self.wiki.rules().await?;
        // Another task's notes may be of a role that the reader lacks.
        if reader.is_none_or(|session| session.task == dossier.task.id) {
            dossier.knowledge.notes = self.notes_for(dossier.task.clone(), &dossier.goal).await?;
        }
        let skills;
        (dossier.skills, skills) = self.offer_skills(&dossier.task, tip, trunk).await?;
        Ok(pb::Brief { text: blocking(move || Ok(dossier.brief(length))).await?, skills })
    }

    async fn text(&self, text: Option<&Text>) -> Result<Option<String>, Error> {
        let Some(text) = text else { return Ok(None) };
        self.blobs.get_text(text).await.map(Some)
    }

    async fn diff_to_review(&self, dossier: &Dossier) -> Result<Diff, Error> {
        let landed = |task: &Task| if let TaskState::Done { commit } = task.state { commit } else { None };
        let commits: Vec<_> = match &dossier.task.stage {
            Stage::Review { result, .. } => result.merged().into_iter().collect(),
            Stage::Integration => dossier.subtasks.iter().filter_map(landed).collect(),
            _ => Vec::new(),
        };
        let Some(repo) = dossier.task.repo().filter(|_| !commits.is_empty()) else {
            return Ok(Diff::default());
        };

        let (repository, mut paths, mut patch) = (self.hub.repository(repo), Vec::new(), Vec::new());
        for commit in &commits {
            paths.extend(repository.changed_paths(format!("{commit}^"), &commit.to_string()).await?);
            let mut file = self.hub.scratch_file()?;
            repository.diff(None, *commit, false, &mut file).await?;
            file.take((PATCH_BYTES + 1).saturating_sub(patch.len() as u64)).read_to_end(&mut patch)?;
        }
        let is_whole = patch.len() as u64 <= PATCH_BYTES;
        Ok(Diff { commits, paths, patch: String::from_utf8_lossy(&patch).into(), is_whole })
    }

    async fn landscape(&self, (repo, tip): (RepoId, CommitId), trunk: Place) -> Result<Landscape, Error> {
        let mut roles = self.state.read(|fleet| fleet.roles().cloned().collect::<Vec<_>>()).await?;
        for entry in self.hub.roles(repo, trunk.map_or(tip, |(_, commit)| commit)).await? {
            // One that can't be read can't be given a task either.
            if let Ok((id, file)) = self.hub.read_role(repo, &entry).await {
                roles.retain(|role| role.id.name != id.name);
                roles.push(file.to_role(id, Text::Inline(String::new())).into());
            }
        }

        let records = self.hub.repository(repo).tree(tip, RECORDS).await?;
        let records = records.into_iter().rev().take(RECORDS_SHOWN).rev().map(|file| file.path).collect();
        let history = self.archive.read(move |history| track_record(history, repo)).await?;
        Ok(Landscape { roles, records, history })
    }
}

pub(super) fn tip_of(fleet: &Fleet, task: &Task) -> Place {
    task.target.as_ref().and_then(|target| Some((target.repo, fleet.tip(target)?)))
}

fn track_record(history: History, repo: RepoId) -> Result<Vec<(Task, Vec<Attempt>)>, Error> {
    let is_telling = |task: &Task| {
        let has_ended =
            matches!(task.state, TaskState::Done { .. } | TaskState::Failed { .. }) || task.was_split;
        has_ended && task.spec.engine.is_agent() && !task.spec.is_request()
    };
    let tasks = history.newest_in(repo, TASKS_SEARCHED)?.into_iter().filter(is_telling).take(TASKS_SHOWN);
    tasks.map(|task| Ok(history.attempts_of(task.id).map(|attempts| (task, attempts))?)).collect()
}

/// The part of it that the store has.
fn dossier(history: History, typed: &str, scope: Scope) -> Result<Dossier, Error> {
    let task = history.find(typed, scope)?;
    Ok(Dossier {
        creator: history.tasks(task.creator().as_slice())?.pop(),
        parents: history.tasks(&task.after)?,
        subtasks: offspring(history, &task)?,
        attempts: history.attempts_of(task.id)?,
        thread: history.thread(task.id)?,
        exchanges: exchanges(history, &task)?,
        ..Dossier::of(task)
    })
}

/// A session sees only its own repository's tasks, so a conversation reaches back only as far as those do.
fn exchanges(history: History, request: &Task) -> Result<Vec<Exchange>, Error> {
    let (mut exchanges, mut earlier) = (Vec::new(), request.spec.follows);
    while exchanges.len() < limits::EXCHANGES
        && let Some(task) = history.tasks(earlier.as_slice())?.pop().filter(|it| it.repo() == request.repo())
    {
        earlier = task.spec.follows;
        exchanges.insert(0, Exchange { thread: history.thread(task.id)?, goal: String::new(), task });
    }
    Ok(exchanges)
}
