//! A node's standing with its controller. The bus only drops or ignores a node, so the API is asked why.

use std::time::Duration;

use fleet_core::limits;
use fleet_core::protocol::FromNode;
use fleet_link::client::{self, Client};
use fleet_link::identity::Identity;
use fleet_link::{bus, certificate};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tonic::Code;

use crate::Error;

/// A cluster runs on after the controller has left it, so a node on one asks this often where the bus is.
const RELOCATE: Duration = Duration::from_secs(60);

/// Keeps the certificate fresh. It returns once the controller or its bus has moved, and fails once the controller will have no
/// more to do with this node.
pub(crate) async fn until_moved(
    identity: Identity,
    client: Client,
    bus: bus::Sender<FromNode>,
    admitted: watch::Receiver<bool>,
) -> Result<(), Error> {
    let (mut was_away, mut located) = (false, Instant::now());
    loop {
        sleep(limits::HEARTBEAT).await;
        if identity.is_outdated() {
            return Ok(());
        }
        let is_on_bus = bus.is_connected() && *admitted.borrow();
        let trouble = match certificate::keep_fresh(&identity).await {
            Ok(())
                if is_on_bus && (identity.membership.cluster.is_none() || located.elapsed() < RELOCATE) =>
            {
                None
            }
            Ok(()) => {
                located = Instant::now();
                match identity.locate(&client).await {
                    Ok(now) if now.membership != identity.membership => return Ok(now.save()?),
                    Ok(_) => (!is_on_bus).then(|| off_the_bus(&identity).into()),
                    Err(error) => Some(explain(error)?),
                }
            }
            Err(error) => Some(explain(error)?),
        };
        match trouble {
            Some(trouble) if !std::mem::replace(&mut was_away, true) => {
                tracing::warn!("{trouble}; sessions carry on, and this machine keeps trying");
            }
            None if std::mem::take(&mut was_away) => tracing::info!("connected to the controller"),
            _ => {}
        }
    }
}

fn off_the_bus(identity: &Identity) -> &'static str {
    match identity.membership.cluster {
        None => "the controller answers, but its bus port doesn't",
        Some(_) => "the controller answers, but not over the NATS cluster, which may lack the latest rights",
    }
}

/// Why the controller can't be asked, if that may pass.
fn explain(failure: fleet_link::Error) -> Result<String, Error> {
    let fleet_link::Error::Call(status) = failure else { return Ok(failure.to_string()) };
    match status.code() {
        Code::Unauthenticated => Err(Error::ShutOut(status.message().into())),
        client::MISMATCH => Err(Error::Refused(status.message().into())),
        _ => Ok(client::outage(&status)),
    }
}
