//! The fleet as a live view shows it. A view's size is bounded however many tasks there are, and none is made while nothing happens.

use std::sync::Arc;
use std::time::Duration;

use fleet_core::task::{Status, Task};
use fleet_proto as pb;
use strum::VariantArray;
use tokio::time::sleep;

use super::Api;
use super::streams::Outlet;
use crate::Error;
use crate::store::History;

const MOST: u32 = 500;
/// The changes within this long are shown together.
const FRAME: Duration = Duration::from_millis(200);

impl Api {
    pub(super) async fn watch_board(
        self: Arc<Self>,
        request: pb::BoardRequest,
        out: Outlet<pb::Board>,
    ) -> Result<(), Error> {
        let (mut stirrings, mut channels) = (self.state.stirrings(), self.channels.watch());
        loop {
            out.send(self.board(request.most.min(MOST) as usize).await?).await?;
            sleep(FRAME).await;
            tokio::select! {
                stirred = stirrings.next() => stirred?,
                _ = channels.changed() => {}
            }
        }
    }

    async fn board(&self, most: usize) -> Result<pb::Board, Error> {
        let cursor = self.latest_cursor().await?;
        let tasks =
            self.summarise(self.archive.read(move |history| first_tasks(history, most)).await?).await?;
        let (status, more) = self.status_with(pb::StatusRequest::WHOLE, most).await?;
        Ok(pb::Board { status: Some(status), more_concerns: more as u32, tasks, cursor })
    }
}

fn first_tasks(history: History, most: usize) -> rusqlite::Result<Vec<Task>> {
    let of = |&status: &Status| match status.is_finished() {
        true => history.newest_tasks(status, most),
        false => history.tasks_after(0, Some(status), most),
    };
    Status::VARIANTS
        .iter()
        .map(of)
        .collect::<Result<Vec<_>, _>>()
        .map(|each| each.into_iter().flatten().collect())
}
