//! The pages, each in its own file. An element with an `id` keeps its place, focus and typed text when its page is patched.

pub(crate) mod board;
pub(crate) mod diff;
mod forms;
pub(crate) mod frame;
pub(crate) mod graph;
pub(crate) mod list;
pub(crate) mod machines;
pub(crate) mod new;
mod parts;
pub(crate) mod task;
pub(crate) mod transcript;
pub(crate) mod usage;

use fleet_proto::{self as pb, BoardRequest, TaskDetail, TaskRequest};
use maud::Html;
use tonic::Status;

use crate::Board;
use crate::problem::Problem;

type Page = Result<Html, Problem>;

impl Board {
    /// With up to `most` concerns, and tasks of each state.
    async fn view(&self, most: u32) -> Result<pb::Board, Status> {
        let mut views = self.client.fleet().watch_board(BoardRequest { most }).await?.into_inner();
        Ok(views.message().await?.unwrap_or_default())
    }

    pub(crate) async fn show(&self, task: String) -> Result<TaskDetail, Status> {
        Ok(self.client.fleet().show(TaskRequest { task }).await?.into_inner())
    }
}
