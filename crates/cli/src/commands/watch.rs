//! `fleet watch`

use fleet_link::client::Client;
use fleet_proto::{CURSOR_KEY, Event, WatchRequest, from_timestamp};
use jiff::tz::TimeZone;

use crate::failure::Failure;
use crate::operator::{self, Patience};
use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, WAITING, paint, print_as, safe};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Start after this event, whose cursor --json printed; 0 starts from the first
    #[arg(long, value_name = "CURSOR")]
    since: Option<String>,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    follow(&operator::connect().await?, args.since, |event| print_as(json, event, describe).map(|()| true))
        .await
}

/// Hands each event to `take`, with no gap or repeat across reconnects, for as long as that returns true.
pub(super) async fn follow(
    client: &Client,
    mut since: Option<String>,
    mut take: impl FnMut(&Event) -> std::io::Result<bool>,
) -> Result<(), Failure> {
    let mut patience = Patience::new(client).await?;
    loop {
        let response = patience
            .call(|| async { client.fleet().watch(WatchRequest { since: since.clone() }).await })
            .await?;
        since = response.metadata().get(CURSOR_KEY).and_then(|cursor| cursor.to_str().ok()).map(String::from);

        let mut events = response.into_inner();
        while let Some(Some(event)) = patience.bear(events.message().await).await? {
            if !take(&event)? {
                return Ok(());
            }
            since = Some(event.cursor);
        }
    }
}

pub(super) fn describe(event: &Event) -> String {
    let time = from_timestamp(event.time)
        .map(|time| time.to_zoned_datetime(TimeZone::system()).strftime("%T").to_string());
    let style = match event.kind.split_once('_').map_or("", |(_, what)| what) {
        "done" | "online" => GOOD,
        "failed" | "offline" => BAD,
        "blocked" | "in_review" | "rejected" | "sent_back" | "retried" => WAITING,
        _ => PLAIN,
    };
    let gap = if event.detail.is_empty() { "" } else { "  " };
    let is_deliberate = ["operator:", "guest:", "agent:"].iter().any(|kind| event.by.starts_with(kind));
    let by = is_deliberate.then(|| paint(DIM, format_args!("{gap}by {}", safe(&event.by))));
    let line = format!(
        "{}  {}  {}  {}{}",
        paint(DIM, time.unwrap_or_default()),
        paint(BOLD, format_args!("{:14}", safe(event.name.as_deref().unwrap_or(event.task())))),
        paint(style, format_args!("{:18}", safe(&event.kind).replace('_', " "))),
        safe(&event.detail).replace('\n', " "),
        by.unwrap_or_default(),
    );
    format!("{}\n", line.trim_end())
}
