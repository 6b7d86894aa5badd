//! Waiting until tasks can't move without a person.

use std::collections::{BTreeMap, HashSet};

use fleet_core::Fleet;
use fleet_core::id::TaskId;
use fleet_core::task::Task;
use fleet_proto as pb;

use super::Api;
use crate::Error;
use crate::store::History;

impl Api {
    pub(super) async fn wait(&self, request: pb::WaitRequest) -> Result<pb::WaitReply, Error> {
        let mut tasks = self.find_all(request.tasks).await?;
        if request.all {
            tasks = self.wait_for_all(tasks, request.installs).await?;
        }
        let ids: Vec<_> = tasks.iter().map(|task| task.id).collect();

        // A task that was seen blocked may have been unblocked while others were waited for.
        while tasks.iter().any(is_moving) {
            let mut left = ids.clone();
            let are_still = move |fleet: &Fleet| {
                while left.pop_if(|id| !fleet.task(*id).is_some_and(is_moving)).is_some() {}
                left.is_empty()
            };
            self.state.until(are_still).await?;
            tasks = self.find_all(ids.iter().map(TaskId::to_string).collect()).await?;
        }

        if request.installs {
            let ids: HashSet<_> = ids.iter().copied().map(Some).collect();
            self.state.until(move |fleet| !fleet.deliveries().any(|it| ids.contains(&it.task))).await?;
        }
        let read = move |history: History| {
            ids.iter().map(|id| history.deliveries_of(*id)).collect::<Result<Vec<_>, _>>()
        };
        let installs = self.describe_deliveries(self.archive.read(read).await?.concat()).await?.installs;
        Ok(pb::WaitReply { tasks: self.summarise(tasks).await?, installs })
    }

    /// Waits until nothing moves, and returns `named` with every task that was unfinished at any point of that.
    async fn wait_for_all(&self, named: Vec<Task>, installs: bool) -> Result<Vec<Task>, Error> {
        let open = move |fleet: &Fleet| {
            let delivering = fleet.deliveries().filter_map(|delivery| delivery.task).filter(|_| installs);
            (fleet.tasks().map(|task| task.id).chain(delivering).collect::<Vec<_>>(), fleet.last_seq())
        };
        let (open, last_seq) = self.state.read(open).await?;
        self.state
            .until(|fleet| fleet.counts().iter().all(|(status, count)| !status.is_moving() || *count == 0))
            .await?;

        let earlier = open.into_iter().chain(named.iter().map(|task| task.id)).map(|id| id.to_string());
        let earlier = self.find_all(earlier.collect()).await?;
        let later =
            self.archive.read(move |history| history.tasks_after(last_seq, None, u32::MAX as usize)).await?;
        let by_seq: BTreeMap<_, _> = earlier.into_iter().chain(later).map(|task| (task.seq, task)).collect();
        Ok(by_seq.into_values().collect())
    }

    async fn find_all(&self, typed: Vec<String>) -> Result<Vec<Task>, Error> {
        self.archive
            .read(move |history| typed.iter().map(|typed| history.find(typed)).collect::<Result<_, _>>())
            .await
    }
}

fn is_moving(task: &Task) -> bool {
    task.state.status().is_moving()
}
