//! `fleet logs`

use fleet_link::client::Client;
use fleet_link::transcript::{Passage, Transcript};
use fleet_proto::{LogChunk, LogsRequest};
use serde_json::json;

use crate::failure::Failure;
use crate::operator::{self, Patience};
use crate::output::{DIM, note, paint, print, print_json, safe};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or a name
    task: String,
    /// Go on printing until the task can't move without you
    #[arg(short, long)]
    follow: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let has_log = print_logs(&operator::connect().await?, &args.task, args.follow, json).await?;
    if !has_log && !json {
        note("It has written nothing, or its log has been deleted as old.");
    }
    Ok(())
}

/// Returns whether there were any.
pub(super) async fn print_logs(
    client: &Client,
    task: &str,
    follow: bool,
    json: bool,
) -> Result<bool, Failure> {
    let mut has_log = false;
    let mut patience = Patience::new(client).await?;
    let mut transcript = Transcript::new(LogsRequest { task: task.into(), follow, ..Default::default() });

    loop {
        let mut chunks = patience
            .call(|| async { client.fleet().logs(transcript.request.clone()).await })
            .await?
            .into_inner();
        while let Some(next) = patience.bear(chunks.message().await).await? {
            let Some(chunk) = next else { return Ok(has_log) };
            has_log = true;
            show(&chunk, transcript.read(&chunk), json)?;
        }
    }
}

fn show(chunk: &LogChunk, Passage { heading, text }: Passage, json: bool) -> std::io::Result<()> {
    if json {
        return print_json(
            &json!({ "attempt": chunk.attempt, "purpose": chunk.purpose(), "worker": chunk.worker, "text": text }),
        );
    }
    heading.iter().for_each(|heading| note(paint(DIM, safe(heading))));
    print(safe(&text))
}
