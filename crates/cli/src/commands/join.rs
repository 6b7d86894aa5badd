//! `fleet join`

use fleet_core::member::MemberRole;
use fleet_link::client::Client;
use fleet_link::config::Config;
use fleet_link::enrol::{Wish, enrol};
use fleet_link::home::Home;
use fleet_link::identity::Identity;
use fleet_link::token;

use super::service;
use crate::failure::{Exit, Failure};
use crate::machine::{self, NodeArgs, Remembered};
use crate::telemetry::Telemetry;

pub(super) const NEXT: &str = "\
Ready. Leave this running; after a stop, `fleet up` starts it again, and `fleet service install` does so at every boot.
`fleet status` on the controller shows this machine.
";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What `fleet invite` printed
    token: String,
    #[command(flatten)]
    node: NodeArgs,
}

/// All that can fail on this machine is tried before the invitation is spent.
pub(crate) async fn run(args: Args, json: bool) -> Result<Exit, Failure> {
    let (token, home) = (token::decode(&args.token)?, Home::from_env()?);
    let lock = home.lock()?;
    let (config, settings) = (Config::load(&home)?, Remembered::load(&home, &args.node)?);
    refuse_second_identity(&home, MemberRole::Node, "start it with `fleet up`").await?;
    fleet_worker_node::check_requirements(&settings.node_options()).await?;
    if args.node.service {
        service::check(&home)?;
    }

    enrol(&home, token, MemberRole::Node, Wish::new(args.node.name)).await?;
    settings.save(&home)?;
    if args.node.service {
        drop(lock);
        return service::install(&home).await.map(|()| Exit::Success);
    }
    let _telemetry = Telemetry::for_machine(&home, json);
    machine::run_node(&home, config, &settings, &machine::stop_signal()?, NEXT).await
}

/// An identity is replaced only if its own controller says that it has been removed, or has lapsed.
pub(super) async fn refuse_second_identity(
    home: &Home,
    role: MemberRole,
    instead: &str,
) -> Result<(), Failure> {
    let Some(identity) = Identity::find(home, role)? else { return Ok(()) };
    let answer = async { Ok(Client::renewed(&identity).await?.hub().ping(()).await?) }.await;
    if matches!(answer, Err(fleet_link::Error::Call(status)) if status.code() == tonic::Code::Unauthenticated)
    {
        return Ok(());
    }

    let message =
        format!("{} already belongs to a fleet, as {}", home.path().display(), identity.membership.name);
    Err(Failure::new(message).hint(format!("{instead}, or set another FLEET_HOME for another fleet")))
}
