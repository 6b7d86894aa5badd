//! This machine's way to the controller: its certificates, both ports, and the two clocks.

use std::os::unix::fs::PermissionsExt;

use fleet_core::member::MemberRole;
use fleet_core::text::roughly;
use fleet_link::bus::Route;
use fleet_link::certificate;
use fleet_link::client::{self, Client};
use fleet_link::home::Home;
use fleet_link::identity::Identity;
use fleet_proto::{Examination, FleetStatus, from_timestamp};
use jiff::{SignedDuration, Timestamp};

use super::Report;
use crate::failure::Failure;

const NOTABLE_SKEW: SignedDuration = SignedDuration::from_secs(5);
const HARMFUL_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// Returns as much of the fleet's status as this machine may see.
pub(super) async fn examine(
    home: &Home,
    identities: &[(MemberRole, Identity)],
    report: &mut Report,
) -> Option<FleetStatus> {
    let mut last = None;
    for (role, identity) in identities {
        let answer = ask(identity).await;
        check_certificate(*role, identity, report);
        let port = identity.membership.controller.port;
        // A guest may ask no more than that.
        if matches!(&answer, Err(fleet_link::Error::Call(status)) if status.code() == tonic::Code::PermissionDenied)
        {
            report.ok("controller", format_args!("it answers on port {port}"));
            continue;
        }
        let answer =
            answer.map_err(|error| report.take("controller", Err::<&str, _>(advise(error, home, port))));
        let Ok((examination, skew)) = answer else { return last };

        if last.is_none() {
            report.ok("controller", format_args!("it answers on port {port}"));
            check_clock(skew, report);
        }
        if *role == MemberRole::Node {
            check_bus(&Route::of(identity), report).await;
        }
        last = examination.status;
    }
    last
}

/// Also returns how far this machine's clock is ahead, beyond what the call's own time could explain.
async fn ask(identity: &Identity) -> Result<(Examination, SignedDuration), fleet_link::Error> {
    let (client, before) = (Client::renewed(identity).await?, Timestamp::now());
    let examination = client.membership().examine(()).await?.into_inner();
    let theirs = from_timestamp(examination.time).unwrap_or(before);
    Ok((examination, theirs.clamp(before, Timestamp::now().max(before)).duration_since(theirs)))
}

fn advise(error: fleet_link::Error, home: &Home, port: u16) -> Failure {
    let is_away = matches!(&error, fleet_link::Error::Call(status) if client::is_unreachable(status));
    let advice = format!(
        "start it, and let this machine reach port {port} through any firewall or tailnet rule. If it has moved, run `fleet repoint HOST`"
    );
    if is_away && !home.controller().exists() { Failure::from(error).hint(advice) } else { error.into() }
}

fn check_certificate(role: MemberRole, identity: &Identity, report: &mut Report) {
    let (check, key) = (format!("{role} certificate"), identity.credentials.key());
    let is_exposed = key.metadata().is_ok_and(|facts| facts.permissions().mode() & 0o077 != 0);
    match certificate::expiry(identity).map(|expiry| expiry.duration_since(Timestamp::now())) {
        Err(error) => {
            report.fail(check, error, "remove this machine from the fleet, and enrol it in a new folder")
        }
        Ok(left) if left.is_negative() => {
            let remedy = "check this machine's clock. It is renewed once the controller can be reached";
            report.fail(check, format_args!("it expired {} ago", roughly(-left)), remedy);
        }
        Ok(_) if is_exposed => {
            report.warn(check, "others may read its key", format!("chmod 600 {}", key.display()))
        }
        Ok(left) => report.ok(check, format_args!("good for {}, and renews itself", roughly(left))),
    }
}

fn check_clock(skew: SignedDuration, report: &mut Report) {
    let side = if skew.is_positive() { "ahead of" } else { "behind" };
    let detail = format!("it is {} {side} the controller's", roughly(skew.abs()));
    let remedy = "turn on network time on both machines, as with `timedatectl set-ntp true`";
    match skew.abs() {
        skew if skew >= HARMFUL_SKEW => report.fail("clock", detail, remedy),
        skew if skew >= NOTABLE_SKEW => report.warn("clock", detail, remedy),
        _ => report.ok("clock", "it agrees with the controller's"),
    }
}

async fn check_bus(route: &Route, report: &mut Report) {
    let (servers, port) = (route.servers().join(", "), route.controller.bus_port);
    let remedy = match route.cluster {
        None => format!(
            "let this machine reach the controller's port {port} too, through any firewall or tailnet rule"
        ),
        Some(_) => "check that the cluster has loaded the controller's nats-rights.conf, and has TLS".into(),
    };
    match route.probe().await {
        Ok(()) => report.ok("bus", format_args!("it lets this machine in at {servers}")),
        Err(error) => report.fail("bus", format_args!("{servers}: {error}"), remedy),
    }
}
