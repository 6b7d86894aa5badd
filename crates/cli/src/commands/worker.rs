//! `fleet worker`

use fleet_proto::{NameRequest, Worker};

use crate::failure::Failure;
use crate::output::{BOLD, Cell, DIM, note, print_as, table};
use crate::{machine, operator};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the machines and what each can do
    List,
    /// Shut a machine out for good; its tasks go to the others
    Remove { name: String },
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect()?.fleet();
    match command {
        Command::List => {
            print_as(json, &fleet.status(()).await?.into_inner().workers, |workers| list(workers))?
        }
        Command::Remove { name } => {
            fleet.remove_worker(NameRequest { name: name.clone() }).await?;
            note(format_args!("Removed {name}."));
        }
    }
    Ok(())
}

pub(super) fn list(workers: &[Worker]) -> String {
    let heading =
        ["NAME", "STATE", "BUSY", "CORES", "SANDBOX", "ENGINES", "LABELS"].map(|word| Cell::new(DIM, word));
    let rows = workers.iter().map(|worker| {
        [
            Cell::new(BOLD, &worker.name),
            Cell::state(worker.state()),
            Cell::plain(load(worker)),
            Cell::plain(worker.cores),
            Cell::plain(&worker.sandbox),
            Cell::plain(worker.engines.join(", ")),
            Cell::plain(machine::labels(&worker.labels)),
        ]
    });
    table("", [heading].into_iter().chain(rows))
}

/// Slots in use. A check has a slot of its own.
pub(super) fn load(worker: &Worker) -> String {
    format!(
        "{}/{}",
        worker.sessions.iter().filter(|session| session.activity != "check").count(),
        worker.slots
    )
}
