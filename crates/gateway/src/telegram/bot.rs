//! The few methods of the Bot API that Fleet calls. No text is sent with a parse mode, so none of it is markup.

use std::time::Duration;

use fleet_link::client::Client;
use fleet_link::http;
use fleet_proto::{Artifact, BlobRequest};
use futures_util::TryStreamExt;
use reqwest::multipart::{Form, Part};
use reqwest::{Body, RequestBuilder};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::courier::Setback;
use crate::wording::fit;

/// In UTF-16 units.
pub(super) const LONGEST_TEXT: usize = 4096;
const LONGEST_TOAST: usize = 200;
pub(super) const LARGEST_FILE: u64 = 50_000_000;
/// How many updates one poll may bring.
pub(super) const UPDATES: i64 = 100;

const POLL: Duration = Duration::from_secs(50);
const TIMEOUT: Duration = Duration::from_secs(30);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);

pub(super) struct Bot {
    http: reqwest::Client,
    /// It has the token in it.
    base: String,
}

#[derive(Deserialize)]
struct Answer<T> {
    result: Option<T>,
    description: Option<String>,
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    retry_after: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Update {
    pub(super) update_id: i64,
    pub(super) message: Option<Message>,
    pub(super) callback_query: Option<Press>,
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub(super) message_id: i64,
    pub(super) chat: Party,
    pub(super) from: Option<Party>,
    pub(super) text: Option<String>,
    pub(super) reply_to_message: Option<Box<Self>>,
}

/// A chat or a user.
#[derive(Deserialize)]
pub(super) struct Party {
    pub(super) id: i64,
    #[serde(default)]
    pub(super) is_bot: bool,
    pub(super) username: Option<String>,
    #[serde(alias = "first_name")]
    pub(super) title: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Press {
    pub(super) id: String,
    pub(super) from: Party,
    pub(super) message: Option<Message>,
    pub(super) data: Option<String>,
}

impl Bot {
    pub(super) fn new(server: &str, token: &str) -> Result<Self, Setback> {
        Ok(Self { http: http::client()?, base: format!("{}/bot{token}", server.trim_end_matches('/')) })
    }

    /// Sets the menu of commands, and returns the bot's user name.
    pub(super) async fn introduce(&self, commands: &[(&str, &str)]) -> Result<String, Setback> {
        let me: Party = self.call("getMe", json!({})).await?;
        let commands = commands.iter().map(|(name, what)| json!({ "command": name, "description": what }));
        self.call::<IgnoredAny>("setMyCommands", json!({ "commands": Value::from_iter(commands) })).await?;
        Ok(me.username.unwrap_or_default())
    }

    /// Telegram forgets every update before `offset`.
    pub(super) async fn updates(&self, offset: Option<i64>) -> Result<Vec<Update>, Setback> {
        let kinds = ["message", "callback_query"];
        let mut request = json!({ "limit": UPDATES, "timeout": POLL.as_secs(), "allowed_updates": kinds });
        offset.into_iter().for_each(|offset| request["offset"] = offset.into());
        answer(self.post("getUpdates").json(&request).timeout(POLL + TIMEOUT)).await
    }

    /// Returns the message's id. Telegram is not to fetch a link that an agent wrote, so there is no preview.
    pub(super) async fn send_text(
        &self,
        chat: i64,
        text: &str,
        has_heading: bool,
        markup: Option<Value>,
    ) -> Result<i64, Setback> {
        let mut request =
            json!({ "chat_id": chat, "text": text, "link_preview_options": { "is_disabled": true } });
        if let Some(heading) = text.lines().next().filter(|_| has_heading) {
            request["entities"] =
                json!([{ "type": "bold", "offset": 0, "length": heading.encode_utf16().count() }]);
        }
        markup.into_iter().for_each(|markup| request["reply_markup"] = markup);
        self.call("sendMessage", request).await.map(|sent: Message| sent.message_id)
    }

    pub(super) async fn send_file(&self, chat: i64, client: &Client, file: &Artifact) -> Result<(), Setback> {
        let blob = client.hub().get_blob(BlobRequest { sha256: file.sha256.clone() }).await;
        let blob = blob.map_err(|status| Setback::Refused(status.message().into()))?.into_inner();
        let contents =
            Part::stream_with_length(Body::wrap_stream(blob.map_ok(|chunk| chunk.data)), file.size);

        let form = Form::new()
            .text("chat_id", chat.to_string())
            .text("disable_notification", "true")
            .part("document", contents.file_name(file.file_name().replace(char::is_control, " ")));
        answer::<IgnoredAny>(self.post("sendDocument").multipart(form).timeout(UPLOAD_TIMEOUT))
            .await
            .map(drop)
    }

    pub(super) async fn take_buttons(&self, chat: i64, message: i64) -> Result<(), Setback> {
        let request = json!({ "chat_id": chat, "message_id": message });
        self.call::<IgnoredAny>("editMessageReplyMarkup", request).await.map(drop)
    }

    /// Ends a button's spinner. It is of no use later, so a failure is let go.
    pub(super) async fn toast(&self, press: &Press, text: &str) {
        let request =
            json!({ "callback_query_id": press.id, "text": fit(text, LONGEST_TOAST, char::len_utf16) });
        let _ = self.call::<IgnoredAny>("answerCallbackQuery", request).await;
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, request: Value) -> Result<T, Setback> {
        answer(self.post(method).json(&request).timeout(TIMEOUT)).await
    }

    fn post(&self, method: &str) -> RequestBuilder {
        self.http.post(format!("{}/{method}", self.base))
    }
}

async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Setback> {
    let response = request.send().await?;
    let status = response.status();
    let answer = serde_json::from_slice::<Answer<T>>(&response.bytes().await?).ok();
    let (result, description, parameters) =
        answer.map_or_default(|it| (it.result, it.description, it.parameters));

    let why = description.unwrap_or_else(|| format!("it answered {status}, and not as the Bot API does"));
    match (result, parameters.and_then(|it| it.retry_after), status.as_u16()) {
        (Some(result), ..) => Ok(result),
        (_, Some(seconds), _) => Err(Setback::Wait(Duration::from_secs(seconds))),
        (_, _, 401 | 404) => Err(Setback::Failed(format!("Telegram doesn't know the bot's token ({why})"))),
        // A chat that has gone or changed its id is also a bad request, and is no fault of the letter's.
        (_, _, 400 | 413) if !why.contains("chat") => Err(Setback::Refused(why)),
        _ => Err(Setback::Failed(why)),
    }
}
