//! Reads notices out of the events, a burst at a time. The events are the only queue, so a restart loses none.

use std::time::Duration;

use fleet_core::Fleet;
use fleet_core::event::Event;
use fleet_core::id::Epoch;
use fleet_core::name::Name;
use fleet_core::notice::Notice;
use fleet_core::task::Task;
use fleet_proto::notice::Kind;
use fleet_proto::{self as pb, to_timestamp};
use jiff::tz::TimeZone;
use tokio::time::{Instant, sleep};

use super::follow::{EVENTS_PER_READ, cursor};
use super::{Api, view};
use crate::Error;
use crate::store::History;

/// A burst ends with this much quiet, or when it has lasted or grown to its limit.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_BURST: Duration = Duration::from_secs(10);
const LARGEST_BURST: usize = 500;

struct Found {
    seq: u64,
    notice: Notice,
    event: Event,
}

impl Api {
    pub(super) async fn next_notices(&self, request: pb::NoticesRequest) -> Result<pb::Notices, Error> {
        let (channel, epoch) = (request.channel.parse()?, self.state.read(Fleet::epoch).await?);
        let mut after = self.resume_after(&request.since, epoch).await?;
        let burst = self.gather(&channel, &mut after).await?;

        let burst = self.archive.read(|history| still_standing(history, burst)).await?;
        let describe = move |fleet: &Fleet| burst.into_iter().map(|it| describe(fleet, epoch, it)).collect();
        Ok(pb::Notices { notices: self.state.read(describe).await?, cursor: cursor(epoch, after) })
    }

    async fn gather(&self, channel: &Name, after: &mut u64) -> Result<Vec<Found>, Error> {
        let (mut commits, mut burst, mut began) = (self.state.commits(), Vec::new(), None);
        loop {
            let known = burst.len();
            self.catch_up(channel, after, &mut burst).await?;
            if burst.is_empty() {
                commits.next().await?;
            } else if [known, LARGEST_BURST].contains(&burst.len())
                || began.get_or_insert_with(Instant::now).elapsed() > LONGEST_BURST
            {
                return Ok(burst);
            }
            // A busy fleet is looked at no more often than this.
            sleep(if burst.is_empty() { QUIET / 10 } else { QUIET }).await;
        }
    }

    async fn catch_up(&self, channel: &Name, after: &mut u64, burst: &mut Vec<Found>) -> Result<(), Error> {
        loop {
            let start = *after;
            let events =
                self.archive.read(move |history| history.events_after(start, EVENTS_PER_READ)).await?;
            let is_last = events.len() < EVENTS_PER_READ;
            for (seq, event) in events {
                *after = seq;
                burst.extend(Notice::of(&event, channel).map(|notice| Found { seq, notice, event }));
                if burst.len() == LARGEST_BURST {
                    return Ok(());
                }
            }
            if is_last {
                return Ok(());
            }
        }
    }
}

fn still_standing(history: History, burst: Vec<Found>) -> Result<Vec<(Found, Option<Task>)>, Error> {
    let mut standing = Vec::new();
    for found in burst {
        let task = history.tasks(found.event.task.as_slice())?.pop();
        if task.as_ref().is_none_or(|task| found.notice.stands(&found.event, task)) {
            standing.push((found, task));
        }
    }
    Ok(standing)
}

fn describe(
    fleet: &Fleet,
    epoch: Epoch,
    (Found { seq, notice, event }, task): (Found, Option<Task>),
) -> pb::Notice {
    let summary = task.as_ref().map(|task| view::task(fleet, task));
    let label = summary.as_ref().map_or_default(|task| task.label().to_owned());
    let reason = task.as_ref().map_or_default(|task| fleet.reason(task));
    let result = task.and_then(|task| task.summary).unwrap_or(reason.clone());
    let subject = event.name.map(|name| name.to_string());

    let (kind, title, text) = match notice {
        Notice::Done => (Kind::Done, label, result),
        Notice::Failed => (Kind::Failed, label, reason),
        Notice::Blocked => (Kind::Blocked, label, reason),
        Notice::Review => (Kind::Review, label, result),
        Notice::Installed => {
            (Kind::Installed, format!("{} on {}", event.detail, subject.unwrap_or_default()), String::new())
        }
        Notice::Pull => (Kind::Pull, label, event.detail),
        Notice::Trouble => {
            let place = subject.map_or_default(|name| format!(" on {name}"));
            (Kind::Trouble, event.kind.to_string().replace('_', " ") + &place, event.detail)
        }
        Notice::Proposal => (
            Kind::Proposal,
            "a proposal has been open for 14 days".into(),
            format!("{}\n\nSee `fleet wiki proposals`.", event.detail),
        ),
        Notice::Briefing => (
            Kind::Briefing,
            TimeZone::system().to_datetime(event.time).strftime("%A %F").to_string(),
            event.detail,
        ),
        Notice::Test => (Kind::Test, "notices from Fleet arrive here".into(), String::new()),
    };
    let time = Some(to_timestamp(event.time));
    pb::Notice { id: cursor(epoch, seq), time, kind: kind.into(), task: summary, title, text }
}
