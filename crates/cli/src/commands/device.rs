//! `fleet device`

use fleet_proto::device::State;
use fleet_proto::{AddDeviceRequest, Device, NameRequest};

use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, note, print_as, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add a phone whose adb listens on the network, as after `adb tcpip 5555`
    Add {
        name: String,
        /// Its IP address or name, such as its Tailscale one; the port defaults to 5555
        #[arg(value_name = "HOST[:PORT]")]
        address: String,
        /// The machine that can reach it [default: the controller's]
        #[arg(long, value_name = "NODE")]
        via: Option<String>,
    },
    /// List the phones
    List,
    /// Forget a phone, and the installs that wait for it
    Remove { name: String },
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect()?.fleet();
    match command {
        Command::Add { name, address, via } => {
            note("Trying the phone. If it asks, tick \"Always allow\" and tap Allow.");
            let device = fleet.add_device(AddDeviceRequest { name, address, via }).await?.into_inner();
            print_as(json, &device, |device| list("", std::slice::from_ref(device)))?;
            if device.state() != State::Online {
                note("It is added all the same, and installs will wait until it is online.");
            }
        }
        Command::List => {
            print_as(json, &fleet.status(()).await?.into_inner().devices, |devices| list("", devices))?
        }
        Command::Remove { name } => {
            fleet.remove_device(NameRequest { name: name.clone() }).await?;
            note(format_args!("Removed {name}."));
        }
    }
    Ok(())
}

pub(super) fn list(indent: &str, devices: &[Device]) -> String {
    let rows = devices.iter().map(|device| {
        [
            Cell::new(BOLD, &device.name),
            Cell::state(device.state()),
            Cell::new(DIM, format_args!("{} via {}", device.address, device.via)),
            Cell::plain(if device.waiting > 0 {
                format!("{} to install", device.waiting)
            } else {
                String::new()
            }),
            Cell::plain(&device.detail),
        ]
    });
    table(indent, rows)
}
