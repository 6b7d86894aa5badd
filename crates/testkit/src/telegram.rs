//! A stand-in for Telegram's Bot API, and the people who write to its one bot.

mod api;

use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::watch;

use crate::eventually;
use crate::server::Server;

/// It refuses what Telegram documents that it refuses. When it is dropped, having had to fails the test.
pub struct Telegram {
    world: watch::Sender<World>,
    server: Server,
}

/// A user in a chat. A private chat has its user's id, and a group's is negative.
#[derive(Debug, Clone, Copy)]
pub struct Person {
    pub chat: i64,
    pub user: i64,
}

#[derive(Default)]
struct World {
    /// Those that the bot hasn't confirmed.
    updates: Vec<Value>,
    last_id: i64,
    /// Each as it now stands.
    sent: Vec<(Instant, Value)>,
    toasts: Vec<String>,
    breaches: Vec<String>,
    /// The next message is answered 429, with this delay.
    throttle: Option<Duration>,
    banned_until: Option<Instant>,
    is_down: bool,
}

impl World {
    fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Telegram {
    pub const TOKEN: &str = "123456:made-up_token";

    pub fn serve(listener: TcpListener) -> Self {
        let world = watch::Sender::default();
        Self { server: Server::start(listener, api::routes(world.clone())).expect("cannot serve"), world }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address())
    }

    pub fn say(&self, from: Person, text: &str) {
        self.reply(from, &Value::Null, text);
    }

    pub fn reply(&self, from: Person, to: &Value, text: &str) {
        let chat = json!({ "id": from.chat, "first_name": "Tester" });
        self.update("message", |id| json!({ "message_id": id, "chat": chat, "from": user(from), "text": text, "reply_to_message": to }));
    }

    /// Presses a button that the message had when the test saw it, in that person's chat.
    #[track_caller]
    pub fn press(&self, from: Person, message: &Value, label: &str) {
        let row = message["reply_markup"]["inline_keyboard"][0].as_array().expect("it has no buttons");
        let data =
            &row.iter().find(|button| button["text"] == label).expect("no such button")["callback_data"];
        let message = json!({ "message_id": message["message_id"], "chat": { "id": from.chat } });
        self.update(
            "callback_query",
            |id| json!({ "id": id.to_string(), "from": user(from), "message": message, "data": data }),
        );
    }

    fn update(&self, kind: &str, content: impl FnOnce(i64) -> Value) {
        self.world.send_modify(|world| {
            let id = world.next_id();
            world.updates.push(json!({ "update_id": id, kind: content(id) }));
        });
    }

    /// Waits until the bot has confirmed every update.
    pub fn await_reading(&self) {
        eventually("the bot to read its updates", || self.world.borrow().updates.is_empty().then_some(()));
    }

    /// All that the bot has sent. A file has `document` in place of `text`.
    pub fn messages(&self) -> Vec<Value> {
        self.world.borrow().sent.iter().map(|(_, message)| message.clone()).collect()
    }

    /// How many it has sent.
    pub fn count(&self) -> usize {
        self.world.borrow().sent.len()
    }

    pub fn messages_with(&self, words: &str) -> Vec<Value> {
        self.messages()
            .into_iter()
            .filter(|it| it["text"].as_str().is_some_and(|text| text.contains(words)))
            .collect()
    }

    /// Waits for a message with these words, and returns the latest.
    #[track_caller]
    pub fn sees(&self, words: &str) -> Value {
        eventually(&format!("a message with {words:?}"), || self.messages_with(words).pop())
    }

    /// What the bot has answered presses with.
    pub fn toasts(&self) -> Vec<String> {
        self.world.borrow().toasts.clone()
    }

    pub fn throttle(&self, delay: Duration) {
        self.world.send_modify(|world| world.throttle = Some(delay));
    }

    pub fn has_throttled(&self) -> bool {
        self.world.borrow().banned_until.is_some()
    }

    /// While it is, every new call is answered by a proxy's error page.
    pub fn set_down(&self, is_down: bool) {
        self.world.send_modify(|world| world.is_down = is_down);
    }
}

impl Drop for Telegram {
    fn drop(&mut self) {
        match std::thread::panicking() {
            true => self
                .messages()
                .iter()
                .for_each(|message| eprintln!("--- the bot sent {:.300}", message["text"].to_string())),
            false => assert_eq!(self.world.borrow().breaches, [""; 0], "the bot broke Telegram's limits"),
        }
    }
}

fn user(person: Person) -> Value {
    json!({ "id": person.user, "is_bot": false, "first_name": "Tester" })
}
