//! Listing tasks. No list costs more for the finished tasks that it leaves out.

use std::sync::Arc;

use fleet_core::limits;
use fleet_core::task::{Status, Task};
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
        let mut tasks = self.archive.read(current).await?;
        while !tasks.is_empty() {
            let page = tasks.drain(..PAGE.min(tasks.len())).collect();
            out.send(pb::TaskPage { tasks: self.summarise(page).await? }).await?;
        }
        Ok(())
    }

    pub(super) async fn graph(&self, request: pb::GraphRequest) -> Result<pb::TaskPage, Error> {
        let named = self.identify(request.tasks, Scope::Fleet).await?;
        let most = request.most.map_or(usize::MAX, |most| most as usize).min(LARGEST_GRAPH + 1);
        let read = move |history: History| {
            let seeds: Vec<_> =
                if named.is_empty() { current(history)?.iter().map(|task| task.id).collect() } else { named };
            history.connected(&seeds, most)
        };

        let tasks = self.archive.read(read).await?;
        if tasks.len() > LARGEST_GRAPH {
            return Err(Error::BadRequest(format!("that graph is over the limit of {LARGEST_GRAPH} tasks")));
        }
        Ok(pb::TaskPage { tasks: self.summarise(tasks).await? })
    }
}

/// The unfinished tasks and the newest finished ones, oldest first.
pub(super) fn current(history: History) -> rusqlite::Result<Vec<Task>> {
    let (mut open, mut finished) = (Vec::new(), Vec::new());
    for &status in Status::VARIANTS {
        match status.is_finished() {
            true => finished.extend(history.newest_tasks(status, FINISHED_SHOWN)?),
            false => open.extend(history.newest_tasks(status, u32::MAX as usize)?),
        }
    }
    finished.sort_by_key(|task| task.seq);
    open.extend(finished.into_iter().rev().take(FINISHED_SHOWN));
    open.sort_by_key(|task| task.seq);
    Ok(open)
}
