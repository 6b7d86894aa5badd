//! `fleet say` and `fleet attach`

use std::io;

use fleet_link::client::Client;
use fleet_proto::{TaskRequest, TellRequest};
use tokio::sync::mpsc;

use super::{list, logs};
use crate::failure::Failure;
use crate::output::{DIM, note, paint, print_as, safe, warn};
use crate::{operator, read};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or a name
    task: String,
}

#[derive(clap::Args)]
pub(crate) struct SayArgs {
    /// An id, the start of one, or a name
    task: String,
    /// `-` reads it from standard input
    text: String,
}

pub(crate) async fn say(SayArgs { task, text }: SayArgs, json: bool) -> Result<(), Failure> {
    let request = TellRequest { task, text: read::argument(text, "the message")?, seen: None };
    let reply = operator::connect().await?.fleet().say(request).await?;
    Ok(print_as(json, reply.get_ref(), |reply| format!("{}\n", reply.fate()))?)
}

pub(crate) async fn run(Args { task }: Args, json: bool) -> Result<(), Failure> {
    let client = operator::connect().await?;
    let id = stand(&client, task).await?;
    note(paint(DIM, "Each line that you type goes to its agent. Ctrl-C leaves it running."));

    tokio::select! {
        followed = logs::print_logs(&client, &id, true, json) => followed.map(drop)?,
        never = forward(&client, &id) => never,
    }
    stand(&client, id).await.map(drop)
}

/// Says how the task stands, and returns its id.
async fn stand(client: &Client, task: String) -> Result<String, Failure> {
    let task = client.fleet().why(TaskRequest { task }).await?.into_inner().task.unwrap_or_default();
    note(list::row(&task).trim_end());
    Ok(task.id)
}

async fn forward(client: &Client, task: &str) -> ! {
    // The runtime's own standard input would keep the program from ending until another line was typed.
    let (typed, mut lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| typed.blocking_send(line))
    });

    while let Some(text) = lines.recv().await {
        if !text.trim().is_empty() {
            match client.fleet().say(TellRequest { task: task.into(), text, seen: None }).await {
                Ok(reply) => note(paint(DIM, reply.get_ref().fate())),
                Err(refusal) => warn(safe(&format!("that was not sent: {}", refusal.message()))),
            }
        }
    }
    std::future::pending().await
}
