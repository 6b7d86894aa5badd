//! Polls for updates, pairs the bot, and lets through only what its owner sends in the paired chat.

use fleet_link::client;
use fleet_proto::from_timestamp;
use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use super::bot::{Message, Press, UPDATES, Update};
use super::commands::{COMMANDS, help, parse};
use super::{Letter, Memory, Owner, Telegram};
use crate::courier::Setback;
use crate::ledger::Page;

const PAIRING_TIME: SignedDuration = SignedDuration::from_hours(1);
/// Any long poll breaks now and then.
const FAILURES_IGNORED: u32 = 3;

impl Telegram {
    pub(super) async fn listen(&self) -> ! {
        let (mut offset, mut failures) = (None, 0);
        loop {
            let polled = self.poll(offset).await;
            let is_new = self.ledger.read(|page| page.own.owner.is_none());
            let trouble = polled
                .as_ref()
                .err()
                .and_then(Setback::trouble)
                .filter(|_| is_new || failures >= FAILURES_IGNORED);
            if self.ledger.read(|page| page.deaf != trouble) {
                self.ledger.write(|page| page.deaf = trouble).await;
            }

            match polled {
                // After a quiet week Telegram numbers updates afresh, so no offset is kept past the poll that it confirms.
                Ok(last) => (offset, failures) = (last.map(|last| last + 1), 0),
                Err(setback) => {
                    sleep(setback.pause(failures)).await;
                    failures += 1;
                }
            }
        }
    }

    /// Returns the id of the last update that it has seen to.
    async fn poll(&self, offset: Option<i64>) -> Result<Option<i64>, Setback> {
        if self.ledger.read(|page| page.record.channel.as_ref().is_none_or(|it| it.bot.is_none())) {
            let name = self.bot.introduce(COMMANDS).await?;
            self.ledger.write(|page| (page.channel().bot, page.deaf) = (Some(name), None)).await;
        }
        let mut last = None;
        for update in self.bot.updates(offset).await? {
            last = Some(update.update_id);
            self.hear(update).await;
        }
        Ok(last)
    }

    async fn hear(&self, Update { update_id, message, callback_query }: Update) {
        let mut memory = self.ledger.read(|page| page.own.clone());
        let Some(owner) = memory.owner else { return self.pair(update_id, message).await };
        if memory.last_update.is_some_and(|last| (last - UPDATES..=last).contains(&update_id)) {
            return;
        }

        let outcome = match (&message, &callback_query) {
            (Some(message), _) if sender(message) == Some(owner) => self.read(message, &mut memory).await,
            (_, Some(press @ Press { message: Some(message), from, .. }))
                if (Owner { chat: message.chat.id, user: from.id }) == owner =>
            {
                Ok(self.press(press, message.message_id).await)
            }
            _ => return,
        };
        let letters = outcome.unwrap_or_else(|refusal| {
            Letter::plain(&format!("Not done: {}", client::explain_call(&refusal)))
        });

        let Memory { repo, last_request, .. } = memory;
        let keep = |page: &mut Page<_, Memory>| {
            (page.own.last_update, page.own.repo, page.own.last_request) =
                (Some(update_id), repo, last_request);
            page.outbox.extend(letters);
        };
        self.ledger.write(keep).await;
    }

    /// A wrong code gets no answer, so a stranger can't tell that anything is listening.
    async fn pair(&self, update: i64, message: Option<Message>) {
        let Some(message) = message else { return };
        let typed = message.text.as_deref().unwrap_or_default().trim();
        let typed = parse(typed).map_or(typed, |command| command.argument);
        let is_right = self.ledger.read(|page| {
            let age = from_timestamp(page.record.added).map(|added| Timestamp::now().duration_since(added));
            typed.eq_ignore_ascii_case(&page.record.pairing_code) && age.is_some_and(|age| age < PAIRING_TIME)
        });
        let Some(owner) = sender(&message).filter(|_| is_right) else { return };

        let admit = |page: &mut Page<_, Memory>| {
            (page.own.owner, page.own.last_update) = (Some(owner), Some(update));
            page.channel().chat = Some(message.chat.title.unwrap_or(owner.chat.to_string()));
            page.record.pairing_code.clear();
            page.outbox.extend(Letter::plain(&format!(
                "Paired. Fleet now listens to you here, and to nobody else.\n\n{}",
                help()
            )));
        };
        self.ledger.write(admit).await;
    }
}

/// A group's anonymous administrators all send as one bot, so a bot is nobody.
fn sender(message: &Message) -> Option<Owner> {
    Some(Owner { chat: message.chat.id, user: message.from.as_ref().filter(|user| !user.is_bot)?.id })
}
