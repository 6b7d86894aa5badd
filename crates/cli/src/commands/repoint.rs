//! `fleet repoint`

use fleet_core::member::MemberRole;
use fleet_link::client::Client;
use fleet_link::home::Home;
use fleet_link::identity::{Identity, host_and_port};

use crate::failure::Failure;
use crate::output::note;
use crate::parse;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the controller now listens [default port: the one that it had]
    #[arg(value_name = "HOST[:PORT]", value_parser = parse::host_with_port)]
    address: (String, Option<u16>),
}

/// Nothing changes unless this fleet's controller answers there.
pub(crate) async fn run(Args { address: (host, port) }: Args) -> Result<(), Failure> {
    let home = Home::from_env()?;
    if home.controller().exists() {
        let hint = "run this on the other machines. Here, `fleet up --listen HOST:PORT` moves it";
        return Err(Failure::new("this machine is the controller").hint(hint));
    }
    let identities = Identity::all(&home)?;
    if identities.is_empty() {
        return Err(fleet_link::Error::NoIdentity { home: home.path().into(), role: MemberRole::Node }.into());
    }

    for (role, mut identity) in identities {
        let controller = &mut identity.membership.controller;
        (controller.hosts, controller.port) = (vec![host.clone()], port.unwrap_or(controller.port));
        let address = host_and_port(&host, controller.port);
        identity.locate(&Client::renewed(&identity).await?).await?.save()?;
        note(format_args!("The {role} {} now uses the controller at {address}.", identity.membership.name));
    }
    Ok(())
}
