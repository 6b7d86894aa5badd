//! Renewal, machines that were off for long, and peers of another version.

use std::time::{Duration, SystemTime};

use fleet_core::protocol::VERSION;
use fleet_link::certificate::Claims;
use fleet_link::{client, tls};
use fleet_proto::Certificate;
use fleet_proto::enrolment_client::EnrolmentClient;
use fleet_proto::hub_client::HubClient;
use fleet_testkit::{Machine, Tool, eventually, require};
use rcgen::{CertificateParams, DnType, Issuer, KeyPair};
use tonic::Code;

use crate::support::outsider::Outsider;
use crate::support::{Operator, attempts, pair, solo, write};

const DAY: Duration = Duration::from_hours(24);

/// Gives the machine's key a certificate that the authority in `home` might have issued that many days ago.
fn backdate(home: &Machine, machine: &Machine, role: &str, days: u32) -> String {
    let key = |file| KeyPair::from_pem(&fs_err::read_to_string(file).expect("no key")).expect("not a key");
    let (folder, name) =
        (machine.home().join("identity").join(role), Outsider::of(machine, role).id().to_owned());
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "Fleet authority");
    let issuer = Issuer::new(authority, key(home.home().join("controller/authority-key.pem")));

    let mut params = CertificateParams::new([format!("{name}.{role}.fleet")]).expect("not a name");
    params.distinguished_name.push(DnType::CommonName, format!("{name}.{role}.fleet"));
    params.not_after = (SystemTime::now() + 90 * DAY - days * DAY).into();
    let pem = params.signed_by(&key(folder.join("key.pem")), &issuer).expect("cannot sign").pem();
    write(&folder.join("certificate.pem"), &pem);
    pem
}

fn days_left(machine: &Machine, role: &str) -> u64 {
    let certificate = tls::read_pem(&machine.home().join("identity").join(role).join("certificate.pem"));
    let expires = Claims::of(&certificate.expect("no certificate")).expect("not a member's").expires;
    (SystemTime::UNIX_EPOCH + expires.as_duration().unsigned_abs())
        .duration_since(SystemTime::now())
        .unwrap_or_default()
        .as_secs()
        .div_ceil(DAY.as_secs())
}

#[test]
fn a_running_worker_and_a_command_renew_their_certificates_before_they_expire() {
    require!(Tool::NatsServer);
    let (home, mini) = pair();
    assert_eq!(days_left(&mini, "node"), 90);

    backdate(&home, &mini, "node", 31);
    backdate(&home, &home, "operator", 31);

    home.run(&["status"]);
    assert_eq!(days_left(&home, "operator"), 90);
    eventually("the worker to renew", || (days_left(&mini, "node") == 90).then_some(()));
}

#[test]
fn a_machine_that_was_off_for_months_comes_back_and_one_that_was_off_for_years_is_told_how() {
    require!(Tool::NatsServer);
    let (mut home, mut mini) = pair();
    mini.terminate();
    home.terminate();
    for (machine, role, days) in [(&mini, "node", 300), (&home, "node", 900), (&home, "operator", 900)] {
        backdate(&home, machine, role, days);
    }

    home.restart();
    mini.restart();
    assert_eq!(attempts(&home.settled(&home.script("true", &[]))), ["work mini succeeded"]);

    mini.terminate();
    backdate(&home, &mini, "node", 500);
    let lapsed = mini.outcome(&["up"]);
    assert!(
        lapsed.stderr.contains("too long ago to be renewed") && lapsed.stderr.contains("`fleet join`"),
        "{lapsed}"
    );
    mini.join(&home, &[]);
}

#[tokio::test]
async fn an_expired_certificate_opens_nothing_and_one_of_another_authority_is_not_renewed() {
    require!(Tool::NatsServer);
    let ((home, mut mini), other) = (pair(), solo());
    mini.terminate();

    backdate(&home, &mini, "node", 91);
    let expired = Outsider::of(&mini, "node");
    assert!(HubClient::new(expired.channel()).ping(()).await.is_err() && expired.bus().await.is_err());

    let forged = Certificate { pem: backdate(&other, &mini, "node", 0) };
    let answer = EnrolmentClient::new(Outsider::nobody(&home).channel()).renew(forged).await;
    assert_eq!(answer.unwrap_err().code(), Code::Unauthenticated);
}

#[tokio::test]
async fn a_client_of_another_version_is_told_which_side_to_upgrade() {
    require!(Tool::NatsServer);
    let home = solo();

    for (version, older) in [(VERSION - 1, "this machine"), (VERSION + 1, "the controller")] {
        let endpoint =
            Outsider::of(&home, "operator").endpoint().user_agent(format!("{}{version}", client::AGENT));
        let refusal = HubClient::new(endpoint.unwrap().connect_lazy()).ping(()).await.unwrap_err();

        assert!(refusal.message().ends_with(&format!("upgrade Fleet on {older}")), "{refusal}");
    }
}
