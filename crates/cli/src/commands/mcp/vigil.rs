//! The wait of an outside agent. It remembers what it has shown, so nothing that happens between two waits is missed.

use std::collections::HashMap;
use std::time::Duration;

use fleet_link::client::Client;
use fleet_proto::{ListRequest, TaskRequest, TaskState, TaskSummary, WaitRequest, from_timestamp};
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::commands::{list, show, wait};
use crate::failure::Failure;

const TASKS_SHOWN: usize = 3;
const TASKS_LISTED: usize = 100;

pub(super) struct Vigil {
    began: Timestamp,
    /// When each task that has been shown entered the state that it was shown in.
    shown: Mutex<HashMap<String, Option<Timestamp>>>,
}

impl Vigil {
    pub(super) fn begin() -> Self {
        Self { began: Timestamp::now(), shown: Mutex::default() }
    }

    pub(super) async fn wait(
        &self,
        client: &Client,
        mut tasks: Vec<String>,
        seconds: u64,
    ) -> Result<String, Failure> {
        if tasks.is_empty() {
            let current = list::fetch(client, ListRequest::default()).await?;
            let missed = self.missed(&current).await;
            if !missed.is_empty() {
                return self.show(client, missed).await;
            }
            let moving = current.iter().filter(|task| !task.needs_person && !task.state().is_finished());
            tasks = moving.map(|task| task.id.clone()).collect();
            if tasks.is_empty() {
                return Ok(format!("No task is under way.\n{}", newest(&current)));
            }
        }
        let waited = wait::wait(client, WaitRequest { tasks, any: true, ..Default::default() });
        match timeout(Duration::from_secs(seconds), waited).await {
            Ok(outcome) => self.show(client, outcome?.tasks).await,
            Err(_) => {
                Ok(format!("Nothing new after {seconds} s. The tasks carry on, and you can wait again."))
            }
        }
    }

    async fn missed(&self, tasks: &[TaskSummary]) -> Vec<TaskSummary> {
        let shown = self.shown.lock().await;
        let is_news = |task: &&TaskSummary| {
            let (state, since) = (task.state(), from_timestamp(task.since));
            let matters = matches!(state, TaskState::Blocked | TaskState::Review)
                || (state.is_finished() && since > Some(self.began));
            matters && shown.get(&task.id) != Some(&since)
        };
        tasks.iter().filter(is_news).take(TASKS_LISTED).cloned().collect()
    }

    async fn show(&self, client: &Client, tasks: Vec<TaskSummary>) -> Result<String, Failure> {
        let ((in_full, listed), mut answer) = (tasks.split_at(tasks.len().min(TASKS_SHOWN)), String::new());
        for task in in_full {
            answer +=
                &show::describe(client.fleet().show(TaskRequest { task: task.id.clone() }).await?.get_ref());
            answer += "\n";
        }
        self.shown
            .lock()
            .await
            .extend(tasks.iter().map(|task| (task.id.clone(), from_timestamp(task.since))));
        Ok(answer + &newest(listed))
    }
}

pub(super) fn newest(tasks: &[TaskSummary]) -> String {
    let (earlier, latest) = tasks.split_at(tasks.len().saturating_sub(TASKS_LISTED));
    let gap = (!earlier.is_empty()).then(|| format!("({} earlier ones are left out.)\n", earlier.len()));
    gap.unwrap_or_default() + &list::rows(latest)
}
