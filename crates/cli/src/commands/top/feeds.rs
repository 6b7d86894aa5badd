//! The streams that `top` lives on. Each is opened again for as long as it is wanted.

use std::collections::HashMap;
use std::time::Duration;

use fleet_link::client::{self, Client};
use fleet_link::transcript::Transcript;
use fleet_proto::{BoardRequest, LogsRequest};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use tonic::Status;

use super::app::News;
use super::calls::Call;

/// Of each state.
pub(super) const TASKS_LISTED: u32 = 100;
const TAIL_BYTES: u64 = 64 << 10;
const PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Feeds {
    line: Line,
    running: JoinSet<()>,
    tails: HashMap<String, AbortHandle>,
}

#[derive(Clone)]
struct Line {
    client: Client,
    out: mpsc::Sender<News>,
    /// Is told of each new board.
    boards: watch::Sender<()>,
}

impl Feeds {
    pub(super) fn start(client: Client, out: mpsc::Sender<News>) -> Self {
        let (line, mut running) = (Line { client, out, boards: watch::Sender::new(()) }, JoinSet::new());
        running.spawn(line.clone().keep_board());
        Self { line, running, tails: HashMap::new() }
    }

    /// Follows the logs of these tasks, and of no other.
    pub(super) fn follow(&mut self, tasks: &[String]) {
        while self.running.try_join_next().is_some() {}
        self.tails.extract_if(|task, _| !tasks.contains(task)).for_each(|(_, tail)| tail.abort());
        for task in tasks {
            self.tails
                .entry(task.clone())
                .or_insert_with(|| self.running.spawn(self.line.clone().keep_tail(task.clone())));
        }
    }

    pub(super) fn make(&mut self, call: Call) {
        let line = self.line.clone();
        self.running.spawn(async move { line.tell(call.make(&line.client).await).await });
    }
}

impl Line {
    async fn tell(&self, news: News) {
        let _ = self.out.send(news).await;
    }

    async fn keep_board(self) {
        loop {
            if let Err(status) = self.read_board().await {
                self.tell(News::Outage(client::explain_call(&status))).await;
            }
            sleep(PAUSE).await;
        }
    }

    async fn read_board(&self) -> Result<(), Status> {
        let mut boards =
            self.client.fleet().watch_board(BoardRequest { most: TASKS_LISTED }).await?.into_inner();
        while let Some(board) = boards.message().await? {
            self.tell(News::Board(board.into())).await;
            self.boards.send_replace(());
        }
        Ok(())
    }

    /// A log that has broken off or come to its end is asked for again when the board next changes.
    async fn keep_tail(self, task: String) {
        let mut transcript =
            Transcript::new(LogsRequest { task, follow: true, tail: Some(TAIL_BYTES), ..Default::default() });
        let mut boards = self.boards.subscribe();
        loop {
            let _ = self.read_tail(&mut transcript).await;
            let _ = boards.changed().await;
        }
    }

    async fn read_tail(&self, transcript: &mut Transcript) -> Result<(), Status> {
        let mut chunks = self.client.fleet().logs(transcript.request.clone()).await?.into_inner();
        while let Some(chunk) = chunks.message().await? {
            self.tell(News::Passage(transcript.request.task.clone(), transcript.read(&chunk))).await;
        }
        Ok(())
    }
}
