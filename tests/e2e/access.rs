//! The API as an outside client sees it.

mod matrix;
mod revocation;

use fleet_testkit::{Machine, Need, Network, Tool, require};
use serde_json::Value;

use crate::support::{FLEET, Outcome};

fn fleet() -> Machine {
    let mut home = Machine::new(FLEET, Some(Network::new(1).host(0)));
    home.start(home.fleet(&["up", "--listen", "127.0.0.1:7420", "--name", "home"]));
    home
}

/// As the manual has it. `identity` is the folder of the certificate to present.
fn grpcurl(home: &Machine, identity: Option<&str>, call: &[&str]) -> Outcome {
    let mut command = home.command(Tool::Grpcurl.path());
    command.current_dir(home.home().join("identity"));
    command.args(["-cacert", "operator/authority.pem", "-authority", "controller.fleet"]);
    if let Some(role) = identity {
        command.args(["-cert", &format!("{role}/certificate.pem"), "-key", &format!("{role}/key.pem")]);
    }
    Outcome::of(command.args(call), home)
}

#[test]
fn grpcurl_with_the_operators_certificate_lists_the_services_and_reads_the_status() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Grpcurl);
    let home = fleet();
    let call = |what| grpcurl(&home, Some("operator"), &["127.0.0.1:7420", what]);

    insta::assert_snapshot!(call("list"), @r"
    fleet.v1.Enrolment
    fleet.v1.Fleet
    fleet.v1.Forges
    fleet.v1.Hub
    fleet.v1.Membership
    fleet.v1.Memory
    fleet.v1.Schedules
    fleet.v1.Sessions
    fleet.v1.Surfaces
    fleet.v1.Uploads
    fleet.v1.Wiki
    grpc.health.v1.Health
    grpc.reflection.v1.ServerReflection
    exit 0
    ");
    let status: Value = serde_json::from_str(&call("fleet.v1.Fleet/Status").stdout).unwrap();
    assert_eq!(
        (&status["workers"][0]["name"], &status["workers"][0]["state"]),
        (&"home".into(), &"STATE_ONLINE".into())
    );
    assert!(call("grpc.health.v1.Health/Check").stdout.contains("SERVING"));
}

#[test]
fn there_is_no_plain_text_mode() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Grpcurl);
    let home = fleet();

    let mut plain = home.command(Tool::Grpcurl.path());
    let plain =
        Outcome::of(plain.args(["-plaintext", "-connect-timeout", "1", "127.0.0.1:7420", "list"]), &home);

    assert!(plain.code != 0 && plain.stdout.is_empty(), "{plain}");
}
