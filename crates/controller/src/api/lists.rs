//! Listing tasks. No list costs more for the finished tasks that it leaves out.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_core::id::TaskId;
use fleet_core::task::{Status, Task};
use fleet_core::{Fleet, limits};
use fleet_proto as pb;
use strum::VariantArray;

use super::streams::Outlet;
use super::{Api, view};
use crate::Error;
use crate::store::{History, Scope};

pub(super) const PAGE: usize = 1000;
const FINISHED_SHOWN: usize = 20;
const LARGEST_GRAPH: usize = 5 * limits::PLAN_TASKS;

impl Api {
    pub(super) async fn list(
        self: Arc<Self>,
        request: pb::ListRequest,
        out: Outlet<pb::TaskPage>,
    ) -> Result<(), Error> {
        let is_asked_for = |status: &Status| request.state == Some(view::state(*status).into());
        let status = Status::VARIANTS.iter().copied().find(is_asked_for);
        if request.state.is_some() && status.is_none() {
            return Err(Error::BadRequest("no task can be in that state".into()));
        }
        if !request.all && status.is_none() {
            return self.list_current(out).await;
        }

        let mut after = 0;
        loop {
            let tasks = self.archive.read(move |history| history.tasks_after(after, status, PAGE)).await?;
            let Some(last) = tasks.last() else { return Ok(()) };
            after = last.seq;
            out.send(pb::TaskPage { tasks: self.summarise(tasks).await? }).await?;
        }
    }

    async fn list_current(&self, out: Outlet<pb::TaskPage>) -> Result<(), Error> {
        for page in self.current(Scope::Fleet).await?.chunks(PAGE) {
            out.send(self.page(page).await?).await?;
        }
        Ok(())
    }

    /// Only the finished ones are read from the store.
    pub(super) async fn page(&self, ids: &[TaskId]) -> Result<pb::TaskPage, Error> {
        let sought = ids.to_vec();
        let held =
            move |fleet: &Fleet| sought.iter().map(|id| Some(view::task(fleet, fleet.task(*id)?))).collect();
        let held: Vec<_> = self.state.read(held).await?;

        let ended = ids.iter().zip(&held).filter(|(_, task)| task.is_none()).map(|(id, _)| *id).collect();
        let mut ended = self.summaries(ended).await?.into_iter();
        Ok(pb::TaskPage { tasks: held.into_iter().filter_map(|it| it.or_else(|| ended.next())).collect() })
    }

    /// Those in the scope of the unfinished tasks and the newest finished ones, oldest first.
    pub(super) async fn current(&self, scope: Scope) -> Result<Vec<TaskId>, Error> {
        let place = move |task: &Task| {
            [Scope::Fleet, Scope::of(task)].contains(&scope).then_some((task.seq, task.id))
        };
        let mut tasks: BTreeMap<_, _> =
            self.state.read(move |fleet| fleet.tasks().filter_map(place).collect()).await?;
        tasks.extend(self.archive.read(newest_finished).await?.iter().filter_map(place));
        Ok(tasks.into_values().collect())
    }

    pub(super) async fn graph(&self, request: pb::GraphRequest) -> Result<pb::TaskPage, Error> {
        let most = request.most.map_or(usize::MAX, |most| most as usize).min(LARGEST_GRAPH + 1);
        let seeds = match (request.tasks.is_empty(), request.most) {
            (false, _) => self.identify(request.tasks, Scope::Fleet).await?,
            (true, Some(_)) => self.state.read(move |fleet| linked(fleet, most)).await?,
            (true, None) => self.current(Scope::Fleet).await?,
        };

        let tasks = self.archive.read(move |history| history.connected(&seeds, most)).await?;
        if tasks.len() > LARGEST_GRAPH {
            return Err(Error::BadRequest(format!("that graph is over the limit of {LARGEST_GRAPH} tasks")));
        }
        Ok(pb::TaskPage { tasks: self.summarise(tasks).await? })
    }
}

/// Enough to draw `most` tasks: the oldest unfinished ones that have an edge, each before those that it comes after.
fn linked(fleet: &Fleet, most: usize) -> Vec<TaskId> {
    let mut tasks: Vec<_> =
        fleet.tasks().filter(|task| !task.after.is_empty() || task.origin.is_some()).collect();
    tasks.sort_unstable_by_key(|task| task.seq);
    let ends = |task: &Task| {
        [task.id]
            .into_iter()
            .chain(task.after.iter().copied().take(most))
            .chain(task.creator())
            .collect::<Vec<_>>()
    };
    tasks.into_iter().take(most).flat_map(ends).collect()
}

fn newest_finished(history: History) -> rusqlite::Result<Vec<Task>> {
    let mut finished = Vec::new();
    for &status in Status::VARIANTS.iter().filter(|status| status.is_finished()) {
        finished.extend(history.newest_tasks(status, FINISHED_SHOWN)?);
    }
    finished.sort_by_key(|task| Reverse(task.seq));
    finished.truncate(FINISHED_SHOWN);
    Ok(finished)
}
