//! The supervisor: a small process that owns a session's processes and outlives the node that started it.
//!
//! Each slot has one, which runs that slot's sessions one after another so that none waits for it to start.
//! It and the node talk through two named pipes in the slot's folder, which a restarted node can open again:
//! [`Order`]s go one way as JSON lines, and the other way a byte says that the log or the journal has grown.

mod dialogue;
mod engine;
mod handle;
mod log;
mod output;
mod run;

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use fleet_core::attempt::Ending;
use fleet_core::steering::Steer;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::pipe;
use tokio::task::JoinSet;
use tokio::time::sleep;

pub(crate) use self::handle::Supervisor;
use crate::journal::{Journal, Record};
use crate::launch::Launch;
use crate::sandbox::Groundwork;

const ORDERS: &str = "orders";
const BELL: &str = "bell";
/// What it usually takes, at most, for the controller to commit a result.
const REPORT_TIME: Duration = Duration::from_millis(100);
/// A file that is deleted keeps its space on disk for as long as there is a rule for it.
const GROUNDWORK_KEPT: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
enum Order {
    Run(Box<Launch>),
    /// Ends the running session, if there is one.
    Stop,
    Steer {
        place: usize,
        steer: Steer,
    },
    /// Take no more sessions.
    Retire,
}

/// The supervisor's own `main`. Its standard input and output are the two pipes of the slot in `slot`.
pub async fn main(slot: &Path) -> io::Result<()> {
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    let input = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    let mut orders = Orders { lines: BufReader::new(input).lines(), is_retired: false };
    let (mut laid, mut syncs) = (None, JoinSet::new());
    loop {
        let launch = tokio::select! {
            launch = orders.next_launch() => launch,
            () = sleep(GROUNDWORK_KEPT), if laid.is_some() => {
                laid = None;
                continue;
            }
        };
        let Some(mut launch) = launch else { break };
        // While this end is open too, the node's going away doesn't read as the end of the orders.
        let _open = pipe::OpenOptions::new().open_sender(slot.join(ORDERS))?;

        let journal = launch.session.journal();
        let ending = run::run(&mut launch, laid, &mut orders).await;
        let ending =
            ending.unwrap_or_else(|error| Ending::Lost { reason: format!("its supervisor failed: {error}") });
        journal.append(&Record::Ended(ending))?;
        ring();
        while syncs.try_join_next().is_some() {}
        syncs.spawn(sync_if_kept(journal));
        laid = launch.sandbox.and_then(|policy| Groundwork::lay(&policy));
    }
    syncs.join_all().await;
    Ok(())
}

/// Nothing waits for this. It is for when the controller can't take the result, since the session is deleted once it has.
async fn sync_if_kept(journal: Journal) {
    sleep(REPORT_TIME).await;
    let _ = journal.sync();
}

/// Never waits. If the node is away or behind, it looks at the files when it catches up.
fn ring() {
    let _ = rustix::io::write(io::stdout(), b"!");
}

struct Orders {
    lines: Lines<BufReader<pipe::Receiver>>,
    is_retired: bool,
}

impl Orders {
    /// A node that died may have left half a line, which counts as its goodbye. Safe to cancel.
    async fn next(&mut self) -> Option<Order> {
        let line = self.lines.next_line().await.ok()??;
        let order = serde_json::from_str(&line).unwrap_or(Order::Retire);
        self.is_retired |= matches!(order, Order::Retire);
        Some(order)
    }

    /// Returns when the session is to stop. Safe to cancel.
    async fn stop(&mut self) {
        while !matches!(self.next().await, Some(Order::Stop) | None) {}
    }

    /// Safe to cancel.
    async fn next_launch(&mut self) -> Option<Box<Launch>> {
        while !self.is_retired {
            if let Order::Run(launch) = self.next().await? {
                return Some(launch);
            }
        }
        None
    }
}
