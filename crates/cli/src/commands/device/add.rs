//! `fleet device add` and `fleet device pair`

use std::time::{Duration, Instant};

use fleet_core::device::parse_address;
use fleet_core::name::Name;
use fleet_link::client::Client;
use fleet_link::tailscale::{self, Peer};
use fleet_proto::device::State;
use fleet_proto::{AddDeviceRequest, Device, NameRequest, PairDeviceRequest};

use super::{key, list};
use crate::failure::Failure;
use crate::output::{note, print_as, print_json, safe};

/// How long a person is given to find the phone and tap Allow.
const ALLOW_PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to call it
    name: String,
    /// Its IP address or name, such as its Tailscale one; the port defaults to 5555
    #[arg(value_name = "HOST[:PORT]")]
    address: Option<String>,
    /// The machine that is to reach it [default: whichever can]
    #[arg(long, value_name = "NODE")]
    via: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct PairArgs {
    /// As under Developer options, Wireless debugging, "Pair device with pairing code"
    #[arg(value_name = "HOST:PORT")]
    address: String,
    /// The six digits there
    code: String,
    /// The machine that is to reach it, which needs adb [default: whichever can]
    #[arg(long, value_name = "NODE")]
    via: Option<String>,
}

pub(super) async fn run(
    client: &Client,
    Args { name, address, via }: Args,
    json: bool,
) -> Result<(), Failure> {
    let known = client.overview().await?.devices;
    let Some(address) = address else {
        let found = suggestions(&known).await;
        let hint = found.into_iter().reduce(|all, line| format!("{all}\n{line}"));
        return Err(Failure::new("give the phone's address").hint(hint.unwrap_or(
            "it is in the phone's Tailscale app, or under Wireless debugging in its settings".into(),
        )));
    };
    let (name, address) = (name.parse::<Name>()?.to_string(), parse_address(&address)?);
    key::offer_import(client).await?;

    note("Trying the phone. If it asks, tick \"Always allow\" and tap Allow.");
    let mut device = client.fleet().add_device(AddDeviceRequest { name, address, via }).await?.into_inner();
    if device.state() == State::Unauthorised {
        note(format_args!(
            "{} is waiting for you: unlock it, tick \"Always allow from this computer\", and tap Allow.",
            device.name
        ));
    }
    let start = Instant::now();
    while device.state() == State::Unauthorised && start.elapsed() < ALLOW_PATIENCE {
        tokio::time::sleep(Duration::from_millis(250)).await;
        device = client.fleet().get_device(NameRequest { name: device.name }).await?.into_inner();
    }

    print_as(json, &device, |device| list("", std::slice::from_ref(device)))?;
    if let Some(old) = known.iter().find(|old| old.name == device.name && old.address != device.address) {
        note(safe(&format!("It was at {}.", old.address)));
    }
    if device.state() != State::Online {
        note("It is added all the same, and installs will wait until it is online.");
    }
    Ok(())
}

pub(super) async fn pair(
    client: &Client,
    PairArgs { address, code, via }: PairArgs,
    json: bool,
) -> Result<(), Failure> {
    let host = address.rsplit_once(':').map(|(host, _)| host.to_owned());
    let host = host.ok_or_else(|| {
        Failure::new("pairing needs a port").hint("give it as the phone's pairing dialog does")
    })?;
    let reply = client.fleet().pair_device(PairDeviceRequest { address, code, via }).await?.into_inner();
    json.then(|| print_json(&reply)).transpose()?;
    note("Paired. Close the dialog, and add the phone with the port that Wireless debugging then shows:");
    note(format_args!("  fleet device add NAME {host}:PORT --via {}", reply.via));
    Ok(())
}

/// A line for each Android device on this machine's tailnet that the fleet lacks.
pub(super) async fn suggestions(devices: &[Device]) -> Vec<String> {
    let is_added = |peer: &Peer| {
        devices.iter().filter_map(|it| it.address.rsplit_once(':')).any(|(host, _)| peer.is_at(host))
    };
    let status = tailscale::Status::ask().await.unwrap_or_default();
    let suggest = |peer: &Peer| {
        let state = if peer.is_online { "online" } else { "offline" };
        format!("On your tailnet, {state}: fleet device add {} {}", peer.short_name(), peer.name())
    };
    status.phones().filter(|peer| !is_added(peer)).map(suggest).collect()
}
