//! `fleet comment`, `block`, `unblock`, `approve`, `reject`, `allow`, `retry`, `handoff` and `cancel`

use fleet_proto::{ApproveRequest, RetryRequest, TaskRequest, TaskState, TaskSummary, TellRequest};

use super::list;
use crate::failure::Failure;
use crate::output::{note, print_as};
use crate::{operator, read};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add to a task's thread, which its next session reads
    Comment(MustSay),
    /// Stop a task until you unblock it; its work is kept
    Block(MustSay),
    /// Answer a blocked task, and let it go on
    Unblock(MaySay),
    /// Let a result land, a plan start, or a tree of subtasks grow
    Approve {
        #[command(flatten)]
        words: MaySay,
        /// Only if the result is that of this attempt
        #[arg(long, value_name = "N")]
        attempt: Option<u32>,
    },
    /// Send a result or a plan back to its agent
    Reject(MustSay),
    /// Overrule the review, or the scan for secrets, that holds a task back
    Allow(MaySay),
    /// Run a failed, cancelled or blocked task again; its children go on waiting for it
    Retry {
        #[command(flatten)]
        words: MaySay,
        /// Start over, and not from its work so far
        #[arg(long)]
        fresh: bool,
    },
    /// Have the running agent write a note, and a fresh session carry on from that
    Handoff {
        /// An id, the start of one, or a name
        task: String,
    },
    /// Stop a task and its subtasks; their work is kept
    Cancel(MaySay),
}

#[derive(clap::Args)]
pub(crate) struct MustSay {
    /// An id, the start of one, or a name
    task: String,
    /// It goes into the task's thread; `-` reads it from standard input
    text: String,
}

#[derive(clap::Args)]
pub(crate) struct MaySay {
    /// An id, the start of one, or a name
    task: String,
    /// It goes into the task's thread; `-` reads it from standard input
    text: Option<String>,
}

impl MustSay {
    fn request(self) -> Result<TellRequest, Failure> {
        Ok(TellRequest { task: self.task, text: read::argument(self.text, "the text")?, seen: None })
    }
}

impl MaySay {
    fn request(self) -> Result<TellRequest, Failure> {
        MustSay { task: self.task, text: self.text.unwrap_or_default() }.request()
    }
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let (mut fleet, is_comment) =
        (operator::connect().await?.fleet(), matches!(command, Command::Comment(_)));
    let reply = match command {
        Command::Comment(words) => fleet.comment(words.request()?).await,
        Command::Block(words) => fleet.block(words.request()?).await,
        Command::Unblock(words) => fleet.unblock(words.request()?).await,
        Command::Reject(words) => fleet.reject(words.request()?).await,
        Command::Allow(words) => fleet.allow(words.request()?).await,
        Command::Handoff { task } => fleet.hand_off(TaskRequest { task }).await,
        Command::Cancel(words) => fleet.cancel(words.request()?).await,
        Command::Approve { words, attempt } => {
            let TellRequest { task, text, seen } = words.request()?;
            fleet.approve(ApproveRequest { task, text, attempt, seen }).await
        }
        Command::Retry { words, fresh } => {
            let TellRequest { task, text, seen } = words.request()?;
            fleet.retry(RetryRequest { task, text, fresh, seen }).await
        }
    };

    let task = reply?.into_inner();
    print_as(json, &task, list::row)?;
    is_comment.then(|| say_who_reads(&task));
    Ok(())
}

fn say_who_reads(task: &TaskSummary) {
    match task.state() {
        TaskState::Blocked => note(format_args!("It stays blocked until `fleet unblock {}`.", task.id)),
        TaskState::Running => note("The running agent sees this only if it asks; `fleet say` tells it now."),
        _ => {}
    }
}
