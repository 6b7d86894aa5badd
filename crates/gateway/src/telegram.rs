//! A Telegram bot that talks with one person in one chat. It polls, so it needs no open port.

mod bot;
mod cards;
mod commands;
mod listening;
mod replies;

use std::collections::VecDeque;
use std::time::Duration;

use fleet_link::client::{Client, Voice};
use fleet_proto::{Artifact, ChannelRecord, Notice, TaskState, TaskSummary, from_timestamp};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::bot::Bot;
use crate::courier::{self, Medium, Setback};
use crate::ledger::Ledger;

/// Telegram takes a message a second in a private chat, and 20 a minute in a group.
const PACE: Duration = Duration::from_millis(1050);
const GROUP_PACE: Duration = Duration::from_millis(3050);
/// How many of its latest messages about tasks can be replied to.
const MESSAGES_REMEMBERED: usize = 500;

struct Telegram {
    bot: Bot,
    ledger: Ledger<Letter, Memory>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    owner: Option<Owner>,
    last_update: Option<i64>,
    repo: Option<String>,
    /// The request that the next one follows.
    last_request: Option<String>,
    /// By the id of each message, oldest first.
    topics: VecDeque<(i64, Topic)>,
}

/// Who paired the bot, and where.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Owner {
    chat: i64,
    user: i64,
}

/// A task, as it stood when a message told of it.
#[derive(Clone, Serialize, Deserialize)]
struct Topic {
    task: String,
    state: i32,
    since: Timestamp,
}

impl Topic {
    fn of(task: &TaskSummary) -> Self {
        Self {
            task: task.id.clone(),
            state: task.state,
            since: from_timestamp(task.since).unwrap_or_default(),
        }
    }

    fn state(&self) -> TaskState {
        self.state.try_into().unwrap_or_default()
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Letter {
    Text {
        text: String,
        /// Its first line is bold.
        has_heading: bool,
        topic: Option<Topic>,
        /// It has the buttons, or opens the reply, that its topic calls for.
        asks: bool,
    },
    File {
        name: String,
        sha256: String,
        size: u64,
    },
    /// Takes the buttons off a message.
    Settle(i64),
}

pub(crate) async fn serve(client: &Client, record: ChannelRecord) -> ! {
    let bot = Bot::new(&record.url, &record.secret);
    let ledger = Ledger::open(client.speaking(Voice::Surface("telegram")), record);
    let telegram = match bot {
        Ok(bot) => Telegram { bot, ledger },
        Err(setback) => courier::give_up(&ledger, setback).await,
    };
    let speak = async {
        telegram.ledger.until(|page| page.own.owner).await;
        courier::run(&telegram, &telegram.ledger).await
    };
    tokio::join!(telegram.listen(), speak).0
}

impl Telegram {
    fn client(&self) -> &Client {
        &self.ledger.client
    }

    fn chat(&self) -> i64 {
        self.ledger.read(|page| page.own.owner).map_or(0, |owner| owner.chat)
    }
}

impl Medium for Telegram {
    type Letter = Letter;
    type Memory = Memory;
    type Receipt = Option<(i64, Topic)>;

    fn pace(&self) -> Duration {
        // Only a group's id is negative.
        if self.chat() < 0 { GROUP_PACE } else { PACE }
    }

    async fn compose(&self, notices: Vec<Notice>) -> Vec<Letter> {
        cards::for_burst(self.client(), notices).await
    }

    async fn send(&self, letter: &Letter) -> Result<Self::Receipt, Setback> {
        match letter {
            Letter::Text { text, has_heading, topic, asks } => {
                let markup = topic.as_ref().filter(|_| *asks).and_then(replies::markup);
                let id = self.bot.send_text(self.chat(), text, *has_heading, markup).await?;
                Ok(topic.clone().map(|topic| (id, topic)))
            }
            Letter::File { name, sha256, size } => {
                let file =
                    Artifact { name: name.clone(), sha256: sha256.clone(), size: *size, deleted: false };
                match self.bot.send_file(self.chat(), self.client(), &file).await {
                    // Its task's message says how to fetch it, so it must not hold up a question.
                    Err(Setback::Failed(why)) => Err(Setback::Refused(why)),
                    sent => sent.map(|()| None),
                }
            }
            Letter::Settle(message) => match self.bot.take_buttons(self.chat(), *message).await {
                // They have gone already, or the whole message has.
                Ok(()) | Err(Setback::Refused(_)) => Ok(None),
                Err(setback) => Err(setback),
            },
        }
    }

    fn note(memory: &mut Memory, receipt: Self::Receipt) {
        memory.topics.extend(receipt);
        memory.topics.drain(..memory.topics.len().saturating_sub(MESSAGES_REMEMBERED));
    }
}
