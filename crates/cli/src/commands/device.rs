//! `fleet device`

mod add;
mod key;

use std::io::{self, Write};
use std::path::PathBuf;

use fleet_link::client::Client;
use fleet_proto::device::State;
use fleet_proto::use_device_request::{Action, Logcat};
use fleet_proto::{Device, NameRequest, UseDeviceRequest, from_timestamp};

use super::install;
use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, age, count, note, print, print_as, safe, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add a phone whose adb listens on the network, as after `adb tcpip 5555`, or give one a new address
    Add(add::Args),
    /// Pair with a phone's wireless debugging, which Android has from 11 on
    Pair(add::PairArgs),
    /// List the phones
    List,
    /// Forget a phone, and the installs that wait for it
    Remove { name: String },
    /// Save a picture of a phone's screen
    Screenshot {
        name: String,
        /// The file to write, or - for standard output [default: NAME-TIME.png]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print the end of a phone's log
    Logcat {
        name: String,
        /// Only this app's lines, if it is running
        #[arg(long)]
        package: Option<String>,
        /// How many lines, up to 10,000
        #[arg(short = 'n', long, default_value_t = LOG_LINES, value_name = "N")]
        lines: u32,
    },
    /// Remove an app from a phone, and erase its data there
    Uninstall { name: String, package: String },
    /// Show or import the key that every worker signs debug builds with
    #[command(subcommand)]
    Key(key::Command),
}

pub(super) const LOG_LINES: u32 = 200;

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let client = operator::connect().await?;
    match command {
        Command::Add(args) => add::run(&client, args, json).await?,
        Command::Pair(args) => add::pair(&client, args, json).await?,
        Command::Key(command) => key::run(&client, command, json).await?,
        Command::List => {
            let devices = client.overview().await?.devices;
            print_as(json, &devices, |devices| list("", devices))?;
            if devices.is_empty() && !json {
                note("There is no phone. Add one with `fleet device add`.");
            }
            add::suggestions(&devices).await.iter().for_each(|line| note(safe(line)));
        }
        Command::Remove { name } => {
            let request = NameRequest { name: name.clone() };
            let waiting = client.fleet().get_device(request.clone()).await?.get_ref().waiting;
            client.fleet().remove_device(request).await?;
            match waiting {
                0 => note(format_args!("Removed {name}.")),
                _ => note(format_args!(
                    "Removed {name}, and {} with it.",
                    count(waiting as usize, "waiting install")
                )),
            }
        }
        Command::Screenshot { name, output: Some(output) } if output.as_os_str() == "-" => {
            io::stdout().write_all(&act(&client, &name, Action::Screenshot(())).await?)?;
        }
        Command::Screenshot { name, output } => {
            let image = act(&client, &name, Action::Screenshot(())).await?;
            let file = output
                .unwrap_or_else(|| format!("{name}-{}.png", jiff::Timestamp::now().as_millisecond()).into());
            fs_err::write(&file, image)?;
            print_as(json, &file, |file| format!("{}\n", file.display()))?;
        }
        Command::Logcat { name, package, lines } => {
            let log = act(&client, &name, Action::Logcat(Logcat { package, lines })).await?;
            let log = String::from_utf8_lossy(&log);
            if json {
                crate::output::print_json(&log.lines().collect::<Vec<_>>())
            } else {
                print(safe(&log))
            }?;
        }
        Command::Uninstall { name, package } => {
            act(&client, &name, Action::Uninstall(package.clone())).await?;
            note(format_args!("Uninstalled {package} from {name}."));
        }
    }
    Ok(())
}

async fn act(client: &Client, device: &str, action: Action) -> Result<Vec<u8>, Failure> {
    let request = UseDeviceRequest { device: device.into(), action: Some(action) };
    Ok(client.fleet().use_device(request).await?.into_inner().data.into())
}

pub(super) fn list(indent: &str, devices: &[Device]) -> String {
    let rows = devices.iter().map(|device| {
        let kind = device.model.as_ref().map(|model| format!("{model}, Android {}", device.android()));
        let seen = from_timestamp(device.last_contact).filter(|_| device.state() != State::Online);
        let build = device
            .last_build
            .iter()
            .map(|it| format!("got {} {} ago", install::version(it), age(from_timestamp(it.since))));
        let remarks = (seen.map(|seen| format!("last seen {} ago", age(Some(seen)))).into_iter())
            .chain(build)
            .chain((device.waiting > 0).then(|| format!("{} to install", device.waiting)))
            .chain(Some(device.detail.clone()).filter(|detail| !detail.is_empty()));
        [
            Cell::new(BOLD, &device.name),
            Cell::state(device.state()),
            Cell::plain(kind.unwrap_or_default()),
            Cell::new(DIM, format_args!("{} via {}", device.address, device.via)),
            Cell::plain(remarks.collect::<Vec<_>>().join("; ")),
        ]
    });
    table(indent, rows)
}
