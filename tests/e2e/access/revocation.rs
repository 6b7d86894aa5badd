//! Removing a member cuts all that it has open, and strangers can't keep knocking.

use async_nats::Event;
use fleet_proto::enrolment_client::EnrolmentClient;
use fleet_proto::fleet_client::FleetClient;
use fleet_proto::{EnrolRequest, WatchRequest};
use fleet_testkit::{Tool, require};
use futures_util::stream;
use tonic::client::Grpc;
use tonic::{Code, Request};
use tonic_prost::ProstCodec;

use crate::support::outsider::{Outsider, soon};
use crate::support::{Operator, machine, pair, solo, text};

#[tokio::test]
async fn removing_a_node_cuts_its_streams_and_its_bus() {
    require!(Tool::NatsServer);
    let (home, mini) = pair();
    let node = Outsider::of(&mini, "node");
    let ((_bus, mut events), mut client) = (node.bus().await.unwrap(), Grpc::new(node.channel()));
    client.ready().await.unwrap();
    let (request, path) = (Request::new(stream::iter([()])), "/grpc.health.v1.Health/Watch".parse().unwrap());
    let mut health =
        client.streaming(request, path, ProstCodec::<(), ()>::default()).await.unwrap().into_inner();
    health.message().await.unwrap();

    home.run(&["worker", "remove", "mini"]);

    assert!(soon("the stream to be cut", health.message()).await.is_err());
    while !matches!(soon("the bus to be cut", events.recv()).await, Some(Event::Disconnected)) {}
}

#[tokio::test]
async fn removing_an_operator_cuts_its_streams_and_voids_its_invitations() {
    require!(Tool::NatsServer);
    let (home, laptop, stranger) = (solo(), machine(), machine());
    laptop.run(&["login", &home.run(&["invite", "--operator"])]);
    let (invitation, operators) = (laptop.run(&["invite", "--operator"]), home.json(&["operator", "list"]));
    let mut client = FleetClient::new(Outsider::of(&laptop, "operator").channel());
    let mut events = client.watch(WatchRequest::default()).await.unwrap().into_inner();

    assert!(
        home.outcome(&["operator", "remove", text(&operators[0]["name"])])
            .stderr
            .contains("controller's own")
    );
    laptop.run(&["operator", "remove", text(&operators[1]["name"])]);

    soon("the stream to be cut", async { while events.message().await.is_ok_and(|it| it.is_some()) {} })
        .await;
    insta::assert_snapshot!(laptop.outcome(&["status"]), @r"
    error: this machine has been removed from the fleet
    hint: enrol it again with a new invitation
    exit 1
    ");
    assert!(stranger.outcome(&["login", &invitation]).stderr.contains("has expired"));
    laptop.run(&["login", &home.run(&["invite", "--operator"])]);
}

#[tokio::test]
async fn an_address_whose_enrolments_keep_failing_must_wait_and_members_need_not() {
    require!(Tool::NatsServer);
    let home = solo();
    let mut client = EnrolmentClient::new(Outsider::nobody(&home).channel());

    let mut codes = Vec::new();
    for _ in 0..40 {
        codes.push(client.enrol(EnrolRequest::default()).await.unwrap_err().code());
    }

    assert_eq!(codes[..10], [Code::InvalidArgument; 10]);
    assert!(codes.iter().filter(|code| **code == Code::ResourceExhausted).count() > 20);
    home.run(&["status"]);
}
