//! Adding, testing and removing the channels that notices go to, and keeping what the gateway knows of them.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use fleet_core::actor::Actor;
use fleet_core::input::{ChannelNews, Input};
use fleet_core::name::Name;
use fleet_link::crypto::{random, random_secret};
use fleet_proto::channel::Kind;
use fleet_proto::{self as pb, ChannelRecord, to_timestamp};
use jiff::Timestamp;
use tokio::time::timeout;
use url::Url;

use super::Api;
use super::follow::place_of;
use super::streams::Outlet;
use crate::Error;
use crate::channels::Records;

const PATIENCE: Duration = Duration::from_secs(20);
const PAIRING_DIGITS: usize = 12;

impl Api {
    pub(super) async fn add_channel(
        &self,
        by: Actor,
        request: pb::AddChannelRequest,
    ) -> Result<pb::AddChannelReply, Error> {
        let name: Name = request.name.parse()?;
        let fresh = record(&name, request, self.latest_cursor().await?)?;
        let has_same_bot = |(other, it): (&Name, &ChannelRecord)| {
            (*other != name && !it.secret.is_empty() && it.secret == fresh.secret).then(|| other.clone())
        };
        if let Some(other) = self.channels.watch().borrow().iter().find_map(has_same_bot) {
            return Err(Error::BadRequest(format!(
                "the channel {other} has that bot, and a bot can serve only one"
            )));
        }
        let mut reply = pb::AddChannelReply {
            channel: fresh.channel.clone(),
            pairing_code: Some(fresh.pairing_code.clone()).filter(|code| !code.is_empty()),
            signing_secret: (kind(&fresh) == Kind::Webhook).then(|| fresh.secret.clone()),
        };
        let take_over = move |earlier: Result<&ChannelRecord, _>| {
            let start = earlier.map_or(fresh.delivered.clone(), |it| it.delivered.clone());
            Ok(Some(ChannelRecord { taken: start.clone(), delivered: start, ..fresh }))
        };
        self.channels.change(name.clone(), take_over).await?;
        self.note_channel(by, name.clone(), ChannelNews::Added).await?;

        if reply.pairing_code.is_some() {
            let has_answered = |it: &pb::Channel| it.bot.is_some() || it.trouble.is_some();
            reply.channel =
                self.await_channel(&name, |it| it.channel.as_ref().is_some_and(has_answered)).await?.channel;
        }
        Ok(reply)
    }

    pub(super) async fn test_channel(&self, by: Actor, request: pb::NameRequest) -> Result<(), Error> {
        let name: Name = request.name.parse()?;
        let before = self.channels.get(&name)?.channel.unwrap_or_default();
        if before.kind() == Kind::Telegram && before.chat.is_none() {
            return Err(Error::Undelivered(before.trouble.unwrap_or("no chat has been paired yet".into())));
        }

        let start = self.latest_cursor().await?;
        self.note_channel(by, name.clone(), ChannelNews::Tested).await?;
        let has_arrived = |it: &ChannelRecord| {
            place_of(&it.delivered)
                .zip(place_of(&start))
                .is_some_and(|(it, start)| it.0 == start.0 && it.1 > start.1)
        };
        let trouble = |it: &ChannelRecord| it.channel.as_ref()?.trouble.clone();
        let after = self
            .await_channel(&name, |it| {
                has_arrived(it) || trouble(it).is_some_and(|it| Some(it) != before.trouble)
            })
            .await?;
        match trouble(&after) {
            None if has_arrived(&after) => Ok(()),
            trouble => Err(Error::Undelivered(trouble.unwrap_or("it has yet to be answered".into()))),
        }
    }

    pub(super) async fn remove_channel(&self, by: Actor, request: pb::NameRequest) -> Result<(), Error> {
        let name: Name = request.name.parse()?;
        self.channels.change(name.clone(), |record| Ok(record.map(|_| None)?)).await?;
        self.note_channel(by, name, ChannelNews::Removed).await
    }

    pub(super) async fn watch_channels(
        self: Arc<Self>,
        out: Outlet<pb::ChannelRecords>,
    ) -> Result<(), Error> {
        let ids = |records: &Records| records.values().map(|it| it.id.clone()).collect::<Vec<_>>();
        let (mut records, mut told) = (self.channels.watch(), None);
        loop {
            let news =
                records.wait_for(|it| Some(ids(it)) != told).await.map_err(|_| Error::Stopping)?.clone();
            told = Some(ids(&news));
            out.send(pb::ChannelRecords { records: news.into_values().collect() }).await?;
        }
    }

    pub(super) async fn save_channel(&self, by: Actor, record: ChannelRecord) -> Result<(), Error> {
        let pb::Channel { name, chat, .. } = record.channel.clone().unwrap_or_default();
        let keep = |kept: Result<&ChannelRecord, _>| match kept?.id == record.id {
            true => Ok(Some(record)),
            false => Err(Error::BadRequest("the channel has been replaced".into())),
        };
        let before = self.channels.change(name.parse()?, keep).await?;
        if before.and_then(|it| it.channel?.chat) != chat {
            self.note_channel(by, name.parse()?, ChannelNews::Paired).await?;
        }
        Ok(())
    }

    /// Returns the channel once `holds` does, or after a while.
    async fn await_channel(
        &self,
        name: &Name,
        holds: impl Fn(&ChannelRecord) -> bool,
    ) -> Result<ChannelRecord, Error> {
        let mut records = self.channels.watch();
        let _ = timeout(PATIENCE, records.wait_for(|records| records.get(name).is_none_or(&holds))).await;
        Ok(self.channels.get(name)?)
    }

    async fn note_channel(&self, by: Actor, name: Name, news: ChannelNews) -> Result<(), Error> {
        self.state.decide(by, Input::Channel { name, news }).await
    }
}

fn kind(record: &ChannelRecord) -> Kind {
    record.channel.as_ref().map_or_default(pb::Channel::kind)
}

/// No refusal repeats the address or the token.
fn record(name: &Name, request: pb::AddChannelRequest, cursor: String) -> Result<ChannelRecord, Error> {
    let refuse = |why: &str| Error::BadRequest(why.into());
    let url = Url::parse(request.url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| refuse("the address must be a URL that starts with https:// or http://"))?;

    let (secret, pairing_code) = match (request.kind(), request.token.trim()) {
        (Kind::Unspecified, _) => return Err(refuse("a channel needs a kind")),
        (Kind::Telegram, token) if is_bot_token(token) => {
            (token.into(), random_secret()[..PAIRING_DIGITS].into())
        }
        (Kind::Telegram, _) => return Err(refuse("that is not a bot's token, which is like 123456:ABC-def")),
        (Kind::Webhook, _) => (format!("whsec_{}", BASE64_STANDARD.encode(random::<32>())), String::new()),
        (Kind::Discord | Kind::Slack | Kind::Ntfy, _) => Default::default(),
    };
    let host = url.host_str().unwrap_or_default().into();
    Ok(ChannelRecord {
        id: random_secret(),
        channel: Some(pb::Channel { name: name.to_string(), kind: request.kind, host, ..Default::default() }),
        url: url.into(),
        secret,
        pairing_code,
        added: Some(to_timestamp(Timestamp::now())),
        delivered: cursor,
        ..Default::default()
    })
}

fn is_bot_token(text: &str) -> bool {
    let is_key =
        |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    text.split_once(':').is_some_and(|(bot, key)| bot.parse::<u64>().is_ok() && is_key(key))
}
