//! Carries notices to Telegram and to webhooks, and a person's messages back from Telegram.
//!
//! It is a client of the API and keeps nothing itself. What it has yet to send is saved with the controller before it is
//! sent, and struck off after, so a crash loses nothing and repeats at most one message.

mod courier;
mod ledger;
mod telegram;
mod webhook;
mod wording;

use std::collections::HashMap;

use fleet_link::client::{self, Client};
use fleet_link::transfer;
use fleet_proto::ChannelRecord;
use fleet_proto::channel::Kind;
use futures_util::StreamExt;
use futures_util::future::{AbortHandle, abortable};
use futures_util::stream::FuturesUnordered;
use tonic::Status;

/// Serves every channel, as they are added and removed.
pub async fn run(client: Client) -> ! {
    insist(|| serve_all(&client)).await
}

async fn serve_all(client: &Client) -> Result<!, Status> {
    let mut news = client.surfaces().watch_channels(()).await?.into_inner();
    let (mut handles, mut running) = (HashMap::<String, AbortHandle>::new(), FuturesUnordered::new());
    loop {
        let records = tokio::select! {
            news = news.message() => news?.ok_or(Status::unavailable("the controller is stopping"))?.records,
            Some(_) = running.next() => continue,
        };
        let gone = handles.extract_if(|id, _| records.iter().all(|record| record.id != *id));
        gone.for_each(|(_, handle)| handle.abort());
        for record in records {
            handles.entry(record.id.clone()).or_insert_with(|| {
                let (serving, handle) = abortable(serve(client, record));
                running.push(serving);
                handle
            });
        }
    }
}

async fn serve(client: &Client, record: ChannelRecord) -> ! {
    match record.channel.as_ref().map(|channel| channel.kind()) {
        Some(Kind::Telegram) => telegram::serve(client, record).await,
        kind => webhook::serve(client, kind.unwrap_or_default(), record).await,
    }
}

/// Repeats a call to the controller until it succeeds. There is nobody to hand a failure to.
async fn insist<T, F: Future<Output = Result<T, Status>>>(mut call: impl FnMut() -> F) -> T {
    let report = |status: &Status| {
        if !client::is_unreachable(status) {
            tracing::warn!(error = status.message(), "notices are held up");
        }
        true
    };
    loop {
        if let Ok(answer) = transfer::persist(report, &mut call).await {
            return answer;
        }
    }
}
