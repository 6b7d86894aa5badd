//! `fleet lens`

use std::path::PathBuf;

use fleet_core::limits;
use fleet_core::rejection::{Kind, Rejection};
use fleet_proto::Lens;

use crate::failure::Failure;
use crate::output::{BOLD, Cell, DIM, note, print_as, safe, table};
use crate::{operator, read};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the checklists that go into briefs; a repository's own are in its .fleet/lenses
    List,
    /// Print one
    Show { name: String },
    /// Replace one for the whole fleet; an empty file turns it off
    Set { name: String, file: PathBuf },
    /// Go back to the built-in one
    Reset { name: String },
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect().await?.fleet();
    let (name, text) = match command {
        Command::List => {
            let row = |it: &Lens| {
                [Cell::new(BOLD, &it.name), Cell::new(DIM, if it.replaced { "replaced" } else { "built in" })]
            };
            return Ok(print_as(json, &fleet.list_lenses(()).await?.into_inner().lenses, |all| {
                table("", all.iter().map(row))
            })?);
        }
        Command::Show { name } => {
            let lenses = fleet.list_lenses(()).await?.into_inner().lenses;
            let unknown = || Rejection::unknown(Kind::Lens, &name, lenses.iter().map(|it| it.name.as_str()));
            return Ok(print_as(
                json,
                lenses.iter().find(|it| it.name == name).ok_or_else(unknown)?,
                |it| safe(it.text()),
            )?);
        }
        Command::Set { name, file } => {
            (name, Some(read::file(&file, "the lens", limits::NOTE_BYTES as u64)?))
        }
        Command::Reset { name } => (name, None),
    };
    fleet.set_lens(Lens { name: name.clone(), text, replaced: false }).await?;
    note(format_args!("Sessions that start from now on get that as the lens {name}."));
    Ok(())
}
