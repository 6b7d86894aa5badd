//! Replies to messages about a task, and their buttons. Each says which state it was meant for, and the controller refuses it in any later one.

use fleet_link::client;
use fleet_proto::{
    ApproveRequest, RetryRequest, TaskRequest, TaskState, TaskSummary, TellRequest, to_timestamp,
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tonic::Status;

use super::bot::{Message, Press};
use super::{Letter, Memory, Telegram, Topic, cards};

const NO_REASON: &str = "It was rejected with a button. If nothing above says why, ask before you change it.";

pub(super) fn markup(topic: &Topic) -> Option<Value> {
    let data = |text: &str| format!("{} {} {}", text.to_lowercase(), topic.task, topic.since.as_nanosecond());
    let button = |text: &str| json!({ "text": text, "callback_data": data(text) });
    match topic.state() {
        TaskState::Review => Some(json!({ "inline_keyboard": [[button("Approve"), button("Reject")]] })),
        TaskState::Blocked => Some(json!({ "force_reply": true, "input_field_placeholder": "Your answer" })),
        _ => None,
    }
}

impl Telegram {
    pub(super) async fn reply(
        &self,
        message: &Message,
        topic: Topic,
        memory: &mut Memory,
    ) -> Result<Vec<Letter>, Status> {
        let (mut fleet, state) = (self.client().fleet(), topic.state());
        let (task, text, seen) =
            (topic.task, message.text.clone().unwrap_or_default(), Some(to_timestamp(topic.since)));
        let (task, answer) = match state {
            TaskState::Blocked => {
                (fleet.unblock(TellRequest { task, text, seen }).await?.into_inner(), "Answered.")
            }
            TaskState::Failed => {
                let request = RetryRequest { task, text, fresh: false, seen };
                (fleet.retry(request).await?.into_inner(), "It runs again, with your words.")
            }
            _ => {
                let detail = fleet.show(TaskRequest { task: task.clone() }).await?.into_inner();
                match (state.is_finished(), detail.task.is_some_and(|task| task.state().is_finished())) {
                    (true, true) => {
                        return self
                            .ask(message, detail.repo.or(memory.repo.clone()), Some(task), memory)
                            .await;
                    }
                    (false, true) => {
                        let news = Letter::plain("Not done: the task has ended since then.");
                        return Ok([news, cards::for_task(self.client(), task).await?].concat());
                    }
                    (_, false) => {}
                }
                let said = fleet.say(TellRequest { task, text, seen: None }).await?.into_inner();
                (said.task.clone().unwrap_or_default(), said.fate())
            }
        };
        // A reply to this only steers, even if the task has a new question by now.
        Ok(Letter::about(&TaskSummary { state: TaskState::Running.into(), ..task }, answer))
    }

    pub(super) async fn press(&self, press: &Press, message: i64) -> Vec<Letter> {
        let outcome = self.decide(press.data.as_deref().unwrap_or_default()).await;
        let news = outcome.unwrap_or_else(|refusal| format!("Not done: {}", client::explain_call(&refusal)));
        self.bot.toast(press, &news).await;
        Letter::plain(&news).into_iter().chain([Letter::Settle(message)]).collect()
    }

    async fn decide(&self, button: &str) -> Result<String, Status> {
        let unknown = || Status::invalid_argument("Fleet made no such button");
        let [verb, task, since] = button.split(' ').collect::<Vec<_>>()[..] else { return Err(unknown()) };
        let since =
            since.parse().ok().and_then(|it| Timestamp::from_nanosecond(it).ok()).ok_or_else(unknown)?;

        let (mut fleet, task, seen) = (self.client().fleet(), task.to_owned(), Some(to_timestamp(since)));
        let (done, task) = match verb {
            "approve" => {
                ("Approved", fleet.approve(ApproveRequest { task, seen, ..Default::default() }).await?)
            }
            "reject" => ("Rejected", fleet.reject(TellRequest { task, text: NO_REASON.into(), seen }).await?),
            _ => return Err(unknown()),
        };
        Ok(format!("{done}: {}", task.get_ref().label()))
    }
}
