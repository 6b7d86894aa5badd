//! Telling tasks and workers what to do.

use std::time::Duration;

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::engine::Engine;

use fleet_core::id::TaskId;
use fleet_core::input::{Command, Input};
use fleet_proto::{self as pb, from_timestamp};
use jiff::Timestamp;
use tokio::time::timeout;

use super::Api;
use super::intake::parse_one;
use crate::Error;

/// Enough for a message that was lost to be sent again.
const SAY_TIMEOUT: Duration = Duration::from_secs(3);

impl Api {
    pub(super) async fn tell(
        &self,
        by: Actor,
        command: Command,
        request: pb::TellRequest,
    ) -> Result<pb::TaskSummary, Error> {
        let task = self.find(request.task).await?.id;
        self.command(by, task, command, request.text, from_timestamp(request.seen)).await
    }

    pub(super) async fn say(&self, by: Actor, request: pb::TellRequest) -> Result<pb::SayReply, Error> {
        let found = self.find(request.task).await?;
        let (task, is_script) = (found.id, found.spec.engine == Engine::Shell);
        let input = Input::Command {
            task,
            command: Command::Say,
            words: request.text.clone(),
            seen: from_timestamp(request.seen),
        };
        let sent =
            move |fleet: &Fleet, _| fleet.running_agent(fleet.task(task)?).map(|it| (it.id, it.steers.len()));

        let (sent, mut delivered) = (self.state.decide_then(by.clone(), input, sent).await?, false);
        self.learn(by, task, Command::Say, &request.text).await?;
        if let Some((attempt, count)) = sent {
            let queued = move |fleet: &Fleet| {
                fleet.progress(attempt).filter(|it| it.steered >= count).map(|it| it.queued)
            };
            let answered =
                self.state.until(move |fleet| queued(fleet).is_some() || fleet.attempt(attempt).is_none());
            timeout(SAY_TIMEOUT, answered).await.unwrap_or(Ok(()))?;
            delivered = self.state.read(queued).await? == Some(0);
        }
        Ok(pb::SayReply { task: Some(self.summary(task).await?), delivered, is_script })
    }

    pub(super) async fn approve(
        &self,
        by: Actor,
        request: pb::ApproveRequest,
    ) -> Result<pb::TaskSummary, Error> {
        let (task, purpose) = self.find(request.task).await.map(|task| (task.id, task.stage.purpose()))?;
        let attempts = self.archive.read(move |history| history.attempts_of(task)).await?;
        let named = request.attempt.map(|number| {
            // A check's or a review's number stands for the work that it looked at.
            let work = attempts.iter().take(number as usize).rfind(|attempt| attempt.purpose == purpose);
            let attempt = work.filter(|_| number as usize <= attempts.len()).map(|attempt| attempt.id);
            attempt.ok_or_else(|| Error::BadRequest(format!("the task has no attempt #{number}")))
        });
        let command = Command::Approve { result: named.transpose()? };
        self.command(by, task, command, request.text, from_timestamp(request.seen)).await
    }

    pub(super) async fn retry(&self, by: Actor, request: pb::RetryRequest) -> Result<pb::TaskSummary, Error> {
        let pb::RetryRequest { task, text, fresh, seen } = request;
        self.tell(by, Command::Retry { fresh }, pb::TellRequest { task, text, seen }).await
    }

    pub(super) async fn command(
        &self,
        by: Actor,
        task: TaskId,
        command: Command,
        words: String,
        seen: Option<Timestamp>,
    ) -> Result<pb::TaskSummary, Error> {
        let input = Input::Command { task, command, words: words.clone(), seen };
        self.state.decide_between_landings(by.clone(), input, |_, _| ()).await?;
        self.learn(by, task, command, &words).await?;
        self.summary(task).await
    }

    pub(super) async fn hold(&self, by: Actor, request: pb::HoldRequest) -> Result<(), Error> {
        let worker = parse_one(&request.worker)?;
        self.state.decide(by, Input::Hold { worker, is_held: request.held, reason: request.reason }).await
    }
}
