//! `fleet worker`

use fleet_proto::{NameRequest, StatusRequest, Worker};

use super::{hold, status};
use crate::failure::Failure;
use crate::output::{BOLD, Cell, DIM, note, print_as, table};
use crate::{machine, operator};
use fleet_core::rejection::{Kind, Rejection};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the machines and what each can do
    List,
    /// Show a machine and its sessions
    Show { name: String },
    /// Let a machine finish what it has, and give it no more
    Drain {
        name: String,
        #[command(flatten)]
        args: hold::Args,
    },
    /// Undo `fleet worker drain`
    Resume {
        name: String,
        #[command(flatten)]
        args: hold::Args,
    },
    /// Shut a machine out for good; its tasks go to the others
    Remove { name: String },
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect().await?.fleet();
    match command {
        Command::List => {
            print_as(json, &fleet.status(StatusRequest::WHOLE).await?.into_inner().workers, |workers| {
                list(workers)
            })?
        }
        Command::Show { name } => {
            let workers = fleet.status(StatusRequest::WHOLE).await?.into_inner().workers;
            let unknown =
                || Rejection::unknown(Kind::Worker, &name, workers.iter().map(|it| it.name.as_str()));
            print_as(json, workers.iter().find(|worker| worker.name == name).ok_or_else(unknown)?, describe)?;
        }
        Command::Drain { name, args } => hold::run(args, Some(name), true).await?,
        Command::Resume { name, args } => hold::run(args, Some(name), false).await?,
        Command::Remove { name } => {
            fleet.remove_worker(NameRequest { name: name.clone() }).await?;
            note(format_args!("Removed {name}."));
        }
    }
    Ok(())
}

fn describe(worker: &Worker) -> String {
    let facts = [
        ("system", format!("{} on {}, {} cores", worker.os, worker.arch, worker.cores)),
        ("version", worker.version.clone()),
        ("sandbox", worker.sandbox.clone()),
        ("engines", worker.engines.join(", ")),
        ("labels", machine::labels(&worker.labels)),
    ];
    table("", status::machine(worker))
        + &table("  ", facts.map(|(what, value)| [Cell::new(DIM, what), Cell::plain(value)]))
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
    format!("{}/{}", worker.busy, worker.slots)
}
