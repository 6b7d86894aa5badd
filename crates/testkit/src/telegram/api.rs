//! The Bot API's methods, with the limits that its manual and its FAQ state.

use std::time::{Duration, Instant};

use axum::extract::{FromRequest, Multipart, Path, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Telegram, World};

const LARGEST_FILE: u64 = 50_000_000;

enum Refusal {
    Invalid(&'static str),
    TooFast,
    /// The test asked for it, so it is no breach.
    Throttled(Duration),
}

pub(super) fn routes(world: watch::Sender<World>) -> Router {
    Router::new().route("/{bot}/{method}", post(answer)).with_state(world)
}

async fn answer(
    State(world): State<watch::Sender<World>>,
    Path((bot, method)): Path<(String, String)>,
    request: Request,
) -> Response {
    if world.borrow().is_down {
        return (StatusCode::BAD_GATEWAY, "<h1>502 Bad Gateway</h1>").into_response();
    }
    if bot != format!("bot{}", Telegram::TOKEN) {
        return refuse(401, "Unauthorized", None);
    }
    let parameters = match method.as_str() {
        "sendDocument" => upload(request).await,
        _ => Json::<Value>::from_request(request, &()).await.expect("the call is not JSON").0,
    };

    let mut outcome = Ok(Value::Null);
    match method.as_str() {
        "getUpdates" => outcome = Ok(poll(&world, &parameters).await),
        _ => world.send_modify(|world| outcome = world.call(&method, &parameters)),
    }
    let breach = |what: &str| world.send_modify(|world| world.breaches.push(format!("{method}: {what}")));
    match outcome {
        Ok(result) => Json(json!({ "ok": true, "result": result })).into_response(),
        Err(Refusal::Throttled(delay)) => refuse(429, "Too Many Requests", Some(delay.as_secs())),
        Err(Refusal::TooFast) => {
            breach("too soon");
            refuse(429, "Too Many Requests", Some(1))
        }
        Err(Refusal::Invalid(why)) => {
            breach(why);
            refuse(400, &format!("Bad Request: {why}"), None)
        }
    }
}

fn refuse(code: u16, description: &str, retry_after: Option<u64>) -> Response {
    let mut body = json!({ "ok": false, "error_code": code, "description": description });
    retry_after.into_iter().for_each(|seconds| body["parameters"] = json!({ "retry_after": seconds }));
    (StatusCode::from_u16(code).expect("not a status"), Json(body)).into_response()
}

async fn upload(request: Request) -> Value {
    let (mut form, mut parameters) =
        (Multipart::from_request(request, &()).await.expect("not a form"), json!({}));
    while let Some(field) = form.next_field().await.expect("the form is broken") {
        let (name, file) = (field.name().unwrap_or_default().to_owned(), field.file_name().map(String::from));
        let bytes = field.bytes().await.expect("the form is cut short");
        parameters[name] = match file {
            Some(file) => json!({ "file_name": file, "file_size": bytes.len() }),
            None => serde_json::from_slice(&bytes).unwrap_or_default(),
        };
    }
    parameters
}

async fn poll(world: &watch::Sender<World>, parameters: &Value) -> Value {
    let offset = parameters["offset"].as_i64();
    world.send_modify(|world| world.updates.retain(|update| update["update_id"].as_i64() >= offset));

    let (patience, mut changes) =
        (Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0)), world.subscribe());
    tokio::time::timeout(patience, changes.wait_for(|world| !world.updates.is_empty())).await.ok();
    world.borrow().updates.iter().take(100).cloned().collect()
}

fn length(text: &Value) -> u64 {
    text.as_str().unwrap_or_default().trim().encode_utf16().count() as u64
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn require(holds: bool, or: &'static str) -> Result<(), Refusal> {
    holds.ok_or(Refusal::Invalid(or))
}

impl World {
    fn call(&mut self, method: &str, it: &Value) -> Result<Value, Refusal> {
        match method {
            "getMe" => {
                return Ok(
                    json!({ "id": 123_456, "is_bot": true, "first_name": "Crew", "username": "crew_bot" }),
                );
            }
            "sendMessage" => return check_message(it).and_then(|()| self.post(it)),
            "sendDocument" => {
                require(
                    (1..=LARGEST_FILE).contains(&it["document"]["file_size"].as_u64().unwrap_or(0)),
                    "file is empty or too big",
                )?;
                return self.post(it);
            }
            "setMyCommands" => {
                let fits = |it: &Value| {
                    (1..=32).contains(&length(&it["command"]))
                        && (1..=256).contains(&length(&it["description"]))
                };
                require(items(&it["commands"]).all(fits), "command is invalid")?;
            }
            "answerCallbackQuery" => {
                require(length(&it["text"]) <= 200, "text is too long")?;
                self.toasts.push(it["text"].as_str().unwrap_or_default().into());
            }
            "editMessageReplyMarkup" => {
                let message =
                    self.sent.iter_mut().find(|(_, message)| message["message_id"] == it["message_id"]);
                message.ok_or(Refusal::Invalid("message to edit not found"))?.1["reply_markup"] =
                    it["reply_markup"].clone();
            }
            _ => require(false, "method not found")?,
        }
        Ok(true.into())
    }

    /// A chat takes one message a second, and a group 20 a minute.
    fn post(&mut self, it: &Value) -> Result<Value, Refusal> {
        let (now, chat) = (Instant::now(), it["chat_id"].as_i64().ok_or(Refusal::Invalid("chat not found"))?);
        let within = |seconds| {
            self.sent
                .iter()
                .filter(|(time, sent)| sent["chat_id"] == chat && (now - *time).as_secs() < seconds)
                .count()
        };
        if self.banned_until > Some(now) || within(1) > 0 || (chat < 0 && within(60) >= 20) {
            return Err(Refusal::TooFast);
        }
        if let Some(delay) = self.throttle.take() {
            self.banned_until = Some(now + delay);
            return Err(Refusal::Throttled(delay));
        }

        let mut message = it.clone();
        message["message_id"] = self.next_id().into();
        (message["chat"], message["from"]) =
            (json!({ "id": chat }), json!({ "id": 123_456, "is_bot": true }));
        self.sent.push((now, message.clone()));
        Ok(message)
    }
}

fn check_message(it: &Value) -> Result<(), Refusal> {
    let (size, number) = (length(&it["text"]), |value: &Value| value.as_u64().unwrap_or(0));
    let mut buttons = items(&it["reply_markup"]["inline_keyboard"]).flat_map(items);
    require((1..=4096).contains(&size), "message is empty or too long")?;
    require(
        items(&it["entities"]).all(|it| number(&it["offset"]) + number(&it["length"]) <= size),
        "entity is out of range",
    )?;
    require(
        buttons.all(|it| (1..=64).contains(&it["callback_data"].as_str().unwrap_or_default().len())),
        "BUTTON_DATA_INVALID",
    )
}
