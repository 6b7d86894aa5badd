//! What `up` and `join` share: the settings that a machine remembers, and running its node in the foreground.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use fleet_core::limits;
use fleet_core::member::{Profile, Sandbox};
use fleet_core::name::Name;
use fleet_link::config::Config;
use fleet_link::disk;
use fleet_link::home::Home;
use fleet_worker_node::{Departure, Node};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::failure::{Exit, Failure};
use crate::output::{Cell, DIM, note, section, table, warn};
use crate::parse;

#[derive(clap::Args)]
pub(crate) struct NodeArgs {
    /// What to call this machine [default: its host name]
    #[arg(long)]
    pub(crate) name: Option<Name>,
    /// How many agents to run here at once; 0 runs no agents or checks [default: one a core, up to 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(limits::SLOTS)))]
    slots: Option<u32>,
    /// A label that tasks can ask for with --needs; these replace the remembered ones
    #[arg(long = "label", value_name = "K=V", value_parser = parse::label)]
    labels: Vec<(String, String)>,
    /// Set the machine up, and then run it as a service instead of in the foreground
    #[arg(long)]
    pub(crate) service: bool,
}

/// The options that this machine was last started with.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Remembered {
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) bus_port: Option<u16>,
    pub(crate) web_port: Option<u16>,
    pub(crate) advertise: Option<String>,
    slots: Option<u32>,
    labels: BTreeMap<String, String>,
}

impl Remembered {
    pub(crate) fn read(home: &Home) -> Result<Self, Failure> {
        Ok(disk::read_json(&home.settings())?.unwrap_or_default())
    }

    /// With `args` in place of what they override.
    pub(crate) fn load(home: &Home, args: &NodeArgs) -> Result<Self, Failure> {
        let mut settings = Self::read(home)?;
        settings.slots = args.slots.or(settings.slots);
        if !args.labels.is_empty() {
            settings.labels = args.labels.iter().cloned().collect();
        }
        Ok(settings)
    }

    pub(crate) fn save(&self, home: &Home) -> Result<(), Failure> {
        Ok(disk::write_json(&home.settings(), self)?)
    }

    pub(crate) fn node_options(&self) -> fleet_worker_node::Options {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4) as u32);
        fleet_worker_node::Options { slots: self.slots.unwrap_or(cores), labels: self.labels.clone() }
    }
}

/// Cancelled by Ctrl-C, or by a service manager's stop.
pub(crate) fn stop_signal() -> std::io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move { signals.recv().await.map(|()| stop.cancel()) });
    }
    Ok(stop)
}

/// Says what the node found, and `next` once the controller has admitted it.
pub(crate) async fn run_node(
    home: &Home,
    config: Config,
    settings: &Remembered,
    stop: &CancellationToken,
    next: &str,
) -> Result<Exit, Failure> {
    let node = Node::start(home, config, settings.node_options()).await?;
    note(section(&format!("Machine {}", node.name), &findings(&node)).unwrap_or_default());
    if node.profile.slots > 0 && node.profile.sandbox == Sandbox::Unavailable {
        let config = Config::path(home);
        warn(format_args!(
            "this system has no sandbox (that needs Linux 5.19 or later, with Landlock), so this machine takes \
             no work. To let agents run here unconfined, put `enabled = false` under `[sandbox]` in {}\n",
            config.display()
        ));
    }

    let mut admitted = node.admitted();
    let announce = async {
        if admitted.wait_for(|admitted| *admitted).await.is_ok() {
            note(next);
        }
    };
    match tokio::join!(node.run(stop.clone()), announce).0? {
        Departure::Stopped => Ok(Exit::Success),
        Departure::Outdated => {
            tracing::info!("the controller has moved or been restored, so this node starts again");
            stop.cancel();
            Ok(Exit::StartAgain)
        }
    }
}

fn findings(node: &Node) -> String {
    let Profile { os, arch, cores, slots, sandbox, .. } = &node.profile;
    let mut rows = vec![("system", format!("{os} on {arch}, {cores} cores"))];
    if *slots == 0 {
        rows.push(("slots", "none, so no agents or checks run here".into()));
    } else {
        let engines: Vec<_> = node.profile.engines.iter().map(ToString::to_string).collect();
        rows.extend([("slots", format!("{slots}, and one for checks")), ("sandbox", sandbox.to_string())]);
        rows.push(("engines", engines.join(", ")));
        rows.extend(node.missing.iter().map(|(engine, reason)| ("", format!("no {engine}: {reason}"))));
        rows.push(("labels", labels(&node.profile.labels)));
    }
    table("  ", rows.into_iter().map(|(key, value)| [Cell::new(DIM, key), Cell::plain(value)]))
}

pub(crate) fn labels(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}
