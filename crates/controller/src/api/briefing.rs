//! What has landed, what waits for a person and what has been spent, in a few lines that no model writes.

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::input::Input;
use fleet_core::text::{amount, headline, roughly};
use fleet_proto::concern::Subject;
use fleet_proto::{self as pb, from_timestamp, to_timestamp};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Api;
use crate::Error;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Of each part. All of it then fits in one message of any chat.
const LINES: usize = 5;

impl Api {
    pub(super) async fn get_briefing(
        &self,
        by: Actor,
        request: pb::BriefingRequest,
    ) -> Result<pb::Briefing, Error> {
        let text = self.briefing(from_timestamp(request.since)).await?;
        if request.send {
            self.state.decide(by, Input::Briefing(text.clone())).await?;
        }
        Ok(pb::Briefing { text })
    }

    pub(super) async fn briefing(&self, since: Option<Timestamp>) -> Result<String, Error> {
        let now = Timestamp::now();
        let since = since.unwrap_or(now - DAY);
        let landings = pb::TimelineRequest { since: Some(to_timestamp(since)), ..Default::default() };
        let landed: Vec<_> = self.timeline(landings).await?.landings.iter().rev().map(landing).collect();

        let proposals = |fleet: &Fleet| {
            let old: Vec<_> = fleet.old_proposals().collect();
            (Vec::from_iter(fleet.proposals().iter().map(|it| it.reminder())), old)
        };
        let (proposals, reminders) = self.state.read(proposals).await?;
        let concerns = self.status(pb::StatusRequest::BRIEF).await?.attention;
        let waiting: Vec<_> =
            concerns.iter().filter(|it| !reminders.contains(&it.reason)).map(concern).collect();

        let (zone, length) =
            (TimeZone::system(), roughly(now.duration_since(since) + SignedDuration::from_secs(1)));
        let (first, today) = (zone.to_datetime(since).date(), zone.to_datetime(now).date());
        let days = u32::try_from(today.duration_since(first).as_hours() / 24 + 1).unwrap_or(1);
        let spent = self.usage(pb::UsageRequest { days }).await?.total.unwrap_or_default();

        let parts = [
            part(&format!("Landed in the last {length}"), &landed),
            part("Waiting for you", &waiting),
            part("Open proposals, oldest first", &proposals),
            format!("Spent since the start of {first}: {}", spending(&spent)),
        ];
        Ok(parts.join("\n\n"))
    }
}

fn part(heading: &str, lines: &[String]) -> String {
    let shown: String = lines.iter().take(LINES).map(|line| format!("\n- {line}")).collect();
    match lines.len() {
        0 => format!("{heading}: nothing"),
        count @ ..=LINES => format!("{heading}: {count}{shown}"),
        count => format!("{heading}: {count}{shown}\n- and {} more", count - LINES),
    }
}

fn landing(landing: &pb::Landing) -> String {
    match landing.task {
        Some(_) => format!("{}: {}", landing.repo, landing.what()),
        None => format!(
            "{}: {} ({:.8} on {}, by {})",
            landing.repo,
            landing.what(),
            landing.commit,
            landing.branch,
            landing.by
        ),
    }
}

fn concern(concern: &pb::Concern) -> String {
    let reason = headline(&concern.reason);
    match &concern.subject {
        Some(Subject::Task(task)) => format!("{} ({}): {reason}", task.label(), task.state()),
        Some(Subject::Worker(name) | Subject::Device(name)) => format!("{name}: {reason}"),
        None => reason,
    }
}

fn spending(usage: &pb::Usage) -> String {
    match usage.runs {
        0 => "nothing".into(),
        runs => format!(
            "{} tokens in {runs} session{}; {}",
            amount(usage.tokens),
            if runs == 1 { "" } else { "s" },
            usage.cost
        ),
    }
}
