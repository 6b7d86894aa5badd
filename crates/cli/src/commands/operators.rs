//! `fleet operator`

use fleet_proto::{NameRequest, Operator};

use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, note, print_as, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the machines that can command the fleet
    List,
    /// Shut one out for good, void every open invitation and sign every browser out
    Remove { name: String },
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect().await?.fleet();
    match command {
        Command::List => {
            print_as(json, &fleet.list_operators(()).await?.into_inner().operators, |all| list(all))?
        }
        Command::Remove { name } => {
            fleet.remove_operator(NameRequest { name: name.clone() }).await?;
            note(format_args!("Removed {name}. Any machine that it has invited in is still there."));
        }
    }
    Ok(())
}

fn list(operators: &[Operator]) -> String {
    let remark = |operator: &Operator| match &operator.guest {
        Some(guest) => format!("a guest, with the rights {}", guest.rights.join(", ")),
        None if operator.founder => "the controller's own".into(),
        None => String::new(),
    };
    table("", operators.iter().map(|it| [Cell::new(BOLD, &it.name), Cell::new(DIM, remark(it))]))
}
