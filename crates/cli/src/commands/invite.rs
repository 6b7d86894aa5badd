//! `fleet invite`

use std::net::IpAddr;

use fleet_core::name::Name;
use fleet_core::text::roughly;
use fleet_proto::{InviteRequest, MemberRole};
use jiff::SignedDuration;

use crate::failure::Failure;
use crate::output::{note, print_as, warn};
use crate::rights::Rights;
use crate::{operator, parse};

#[derive(clap::Args)]
#[command(mut_arg("allow", |allow| allow.requires("guest")))]
pub(crate) struct Args {
    /// Invite a person's command line instead of a worker
    #[arg(long)]
    operator: bool,
    /// Invite an outside agent, whose machine can do no more than --allow says
    #[arg(long, value_name = "NAME", conflicts_with = "operator")]
    guest: Option<Name>,
    #[command(flatten)]
    rights: Rights,
    /// How long the token is good for
    #[arg(long, value_name = "D", default_value = "1h", value_parser = parse::seconds)]
    ttl: u32,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let (role, verb) = if args.operator || args.guest.is_some() {
        (MemberRole::Operator, "login")
    } else {
        (MemberRole::Node, "join")
    };
    let guest = args.guest.map(|name| args.rights.grant(&name));
    let request = InviteRequest { role: role.into(), ttl_seconds: args.ttl, guest };
    let reply = operator::connect().await?.fleet().invite(request).await?.into_inner();

    print_as(json, &reply, |reply| format!("{}\n", reply.token))?;
    note(format_args!(
        "\nOn the other machine, install Fleet (`cargo install --locked --path .` in a clone of it), then run:\n\n  \
         fleet {verb} {}\n\nThe token works once, within {}. It points to {}.",
        reply.token,
        roughly(SignedDuration::from_secs(args.ttl.into())),
        reply.hosts.join(", "),
    ));
    if reply.hosts.iter().all(|host| host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())) {
        warn("only this machine can reach that. For others, restart with `fleet up --listen 0.0.0.0:0`");
    }
    Ok(())
}
