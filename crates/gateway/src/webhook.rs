//! Webhooks: Discord's, Slack's and ntfy's, and JSON that is signed as Standard Webhooks describes.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use fleet_link::client::Client;
use fleet_link::http;
use fleet_proto::channel::Kind;
use fleet_proto::{ChannelRecord, Notice};
use jiff::Timestamp;
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, StatusCode};
use ring::hmac;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::courier::{self, Medium, Setback};
use crate::ledger::Ledger;
use crate::wording::{defuse, fit, is_told_whole, tell, waits_for_person};

const TIMEOUT: Duration = Duration::from_secs(15);
const NOTICES_PER_POST: usize = 50;
const DISCORD_CHARACTERS: usize = 2000;
/// Slack splits or cuts a longer one.
const SLACK_CHARACTERS: usize = 4000;
/// ntfy makes an attachment of 4,096 bytes.
const NTFY_BYTES: usize = 4000;
const DISCORD_NO_EMBEDS: u32 = 1 << 2;

struct Webhook {
    http: reqwest::Client,
    kind: Kind,
    url: String,
    key: hmac::Key,
}

#[derive(Clone, Serialize, Deserialize)]
struct Post {
    /// The same on every try, so that a receiver can drop a repeat.
    id: String,
    body: String,
    is_urgent: bool,
}

pub(crate) async fn serve(client: &Client, kind: Kind, record: ChannelRecord) -> ! {
    let key = BASE64_STANDARD.decode(record.secret.trim_start_matches("whsec_")).unwrap_or_default();
    let (url, key) = (record.url.clone(), hmac::Key::new(hmac::HMAC_SHA256, &key));
    let ledger = Ledger::open(client.clone(), record);
    match http::client() {
        Ok(http) => courier::run(&Webhook { http, kind, url, key }, &ledger).await,
        Err(error) => courier::give_up(&ledger, error.into()).await,
    }
}

impl Medium for Webhook {
    type Letter = Post;
    type Memory = ();
    type Receipt = ();

    fn pace(&self) -> Duration {
        Duration::from_secs(if self.kind == Kind::Webhook { 0 } else { 1 })
    }

    async fn compose(&self, notices: Vec<Notice>) -> Vec<Post> {
        let post = |notices: &[Notice]| Post {
            id: format!("msg_{}", notices[0].id.replace('.', "_")),
            body: body(self.kind, notices),
            is_urgent: notices.iter().any(waits_for_person),
        };
        if self.kind == Kind::Webhook {
            return notices.chunks(NOTICES_PER_POST).map(post).collect();
        }
        notices.chunk_by(|one, next| !is_told_whole(one) && !is_told_whole(next)).map(post).collect()
    }

    async fn send(&self, post: &Post) -> Result<(), Setback> {
        let response = self.request(post).body(post.body.clone()).timeout(TIMEOUT).send().await?;
        let complaint = format!("it answered {}", response.status());
        match (response.status(), http::retry_after(response.headers())) {
            (status, _) if status.is_success() => Ok(()),
            (StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE, Some(wait)) => {
                Err(Setback::Wait(wait))
            }
            (
                StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY,
                _,
            ) => Err(Setback::Refused(complaint)),
            _ => Err(Setback::Failed(complaint)),
        }
    }
}

impl Webhook {
    fn request(&self, post: &Post) -> RequestBuilder {
        let request = self.http.post(&self.url);
        match self.kind {
            Kind::Ntfy => request
                .header("title", "Fleet")
                .header("priority", if post.is_urgent { "high" } else { "default" }),
            Kind::Webhook => {
                let time = Timestamp::now().as_second();
                let signature = hmac::sign(&self.key, format!("{}.{time}.{}", post.id, post.body).as_bytes());
                request
                    .header(CONTENT_TYPE, "application/json")
                    .header("webhook-id", &post.id)
                    .header("webhook-timestamp", time)
                    .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
            }
            _ => request.header(CONTENT_TYPE, "application/json"),
        }
    }
}

fn body(kind: Kind, notices: &[Notice]) -> String {
    let text = || defuse(&tell(notices));
    match kind {
        Kind::Ntfy => fit(&text(), NTFY_BYTES, char::len_utf8),
        Kind::Discord => {
            let size = |c: char| c.len_utf16() + usize::from(is_markdown(c));
            let content: String = fit(&text(), DISCORD_CHARACTERS, size)
                .split_inclusive(char::is_whitespace)
                .flat_map(escape)
                .collect();
            json!({ "content": content, "allowed_mentions": { "parse": [] }, "flags": DISCORD_NO_EMBEDS })
                .to_string()
        }
        Kind::Slack => {
            let size = |c: char| if "&<>".contains(c) { "&amp;".len() } else { c.len_utf16() };
            let text = fit(&text(), SLACK_CHARACTERS, size)
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;");
            json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false }).to_string()
        }
        _ => json!({ "type": "fleet.notices", "notices": notices }).to_string(),
    }
}

/// A backslash would become part of a link.
fn escape(word: &str) -> impl Iterator<Item = char> {
    let is_link = word.starts_with("https://") || word.starts_with("http://");
    let needs_it = move |c| is_markdown(c) && !(is_link && "_-#~".contains(c));
    word.chars().flat_map(move |c| needs_it(c).then_some('\\').into_iter().chain([c]))
}

fn is_markdown(c: char) -> bool {
    r"\*_~`|<>[]#-".contains(c)
}
