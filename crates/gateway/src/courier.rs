//! Takes a channel's notices a burst at a time, and sends each letter until it has arrived.

use std::time::Duration;

use fleet_core::text::{clip, safe};
use fleet_link::http;
use fleet_proto::{Notice, NoticesRequest};
use jiff::Timestamp;
use tokio::time::sleep;

use crate::insist;
use crate::ledger::{Entry, Ledger, Page};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A server that asks for a longer wait than this is not believed.
const LONGEST_WAIT: Duration = Duration::from_hours(24);
const WAITS_IGNORED: u32 = 3;

pub(crate) trait Medium {
    type Letter: Entry;
    type Memory: Entry + Default;
    /// What is learnt by sending a letter.
    type Receipt;

    /// The least time between two letters.
    fn pace(&self) -> Duration;
    async fn compose(&self, notices: Vec<Notice>) -> Vec<Self::Letter>;
    async fn send(&self, letter: &Self::Letter) -> Result<Self::Receipt, Setback>;
    fn note(_memory: &mut Self::Memory, _receipt: Self::Receipt) {}
}

#[derive(Debug)]
pub(crate) enum Setback {
    /// The server has asked for this much rest.
    Wait(Duration),
    /// The fault is the channel's, so the letter is kept.
    Failed(String),
    /// The fault is the letter's, so it must not hold up the next.
    Refused(String),
}

impl Setback {
    /// How long to rest after this one, if it is the last of `failures` in a row.
    pub(crate) fn pause(&self, failures: u32) -> Duration {
        match self {
            Self::Wait(asked) => (*asked).clamp(Duration::from_secs(1), LONGEST_WAIT),
            Self::Failed(_) => Duration::from_secs(1 << failures.min(10)).min(LONGEST_PAUSE),
            Self::Refused(_) => Duration::from_secs(1),
        }
    }

    pub(crate) fn trouble(&self) -> Option<String> {
        match self {
            Self::Wait(asked) => (*asked > LONGEST_PAUSE)
                .then(|| format!("it has asked for a wait of {} minutes", asked.as_secs() / 60)),
            Self::Failed(why) | Self::Refused(why) => Some(clip(&safe(why), 200).into()),
        }
    }
}

impl From<reqwest::Error> for Setback {
    fn from(error: reqwest::Error) -> Self {
        Self::Failed(http::cause(error))
    }
}

/// Says why a channel can't be served at all.
pub(crate) async fn give_up<L: Entry, C: Entry + Default>(ledger: &Ledger<L, C>, why: Setback) -> ! {
    ledger.write(|page| page.mute = why.trouble()).await;
    std::future::pending().await
}

pub(crate) async fn run<M: Medium>(medium: &M, ledger: &Ledger<M::Letter, M::Memory>) -> ! {
    tokio::join!(collect(medium, ledger), deliver(medium, ledger)).0
}

/// While a channel is down its backlog stays in the controller's events, and so comes out grouped.
async fn collect<M: Medium>(medium: &M, ledger: &Ledger<M::Letter, M::Memory>) -> ! {
    loop {
        let next = |page: &Page<_, _>| {
            let channel = page.record.channel.as_ref().filter(|_| page.outbox.is_empty())?.name.clone();
            Some(NoticesRequest { channel, since: page.record.taken.clone() })
        };
        let request = ledger.until(next).await;
        let burst = insist(|| async { ledger.client.surfaces().next_notices(request.clone()).await })
            .await
            .into_inner();

        let letters = if burst.notices.is_empty() { Vec::new() } else { medium.compose(burst.notices).await };
        let take = |page: &mut Page<_, _>| {
            page.outbox.extend(letters);
            page.record.taken = burst.cursor;
        };
        ledger.write(take).await;
    }
}

async fn deliver<M: Medium>(medium: &M, ledger: &Ledger<M::Letter, M::Memory>) -> ! {
    let mut failures = 0;
    loop {
        let (letter, not_before) =
            ledger.until(|page| Some((page.outbox.front()?.clone(), page.not_before))).await;
        sleep(
            Duration::try_from(not_before.duration_since(Timestamp::now()))
                .unwrap_or_default()
                .min(LONGEST_WAIT),
        )
        .await;

        let sent = medium.send(&letter).await;
        let pause = sent.as_ref().err().map_or_default(|setback| setback.pause(failures)).max(medium.pace());
        failures = if sent.is_ok() { 0 } else { failures + 1 };
        let is_stuck = failures > WAITS_IGNORED;
        let trouble = sent
            .as_ref()
            .err()
            .and_then(|it| it.trouble().or(is_stuck.then(|| "it keeps asking for a wait".into())));
        let note = |page: &mut Page<_, _>| {
            (page.not_before, page.mute) = (Timestamp::now() + pause, trouble);
            settle::<M>(page, sent);
        };
        ledger.write(note).await;
    }
}

fn settle<M: Medium>(page: &mut Page<M::Letter, M::Memory>, sent: Result<M::Receipt, Setback>) {
    match sent {
        Ok(receipt) => M::note(&mut page.own, receipt),
        Err(Setback::Refused(_)) => tracing::warn!(error = page.mute, "a notice was refused, and is dropped"),
        Err(Setback::Wait(_) | Setback::Failed(_)) => return,
    }
    page.outbox.pop_front();
}
