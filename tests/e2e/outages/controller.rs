//! A controller that is frozen, or killed again and again.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fleet_proto::SubmitRequest;
use fleet_proto::fleet_client::FleetClient;
use fleet_testkit::{Machine, Need, Network, Tool, eventually, require};
use futures_util::future::join_all;
use rustix::process::Signal;

use super::{assert_ran_once_on_mini, held_task};
use crate::support::outsider::Outsider;
use crate::support::{Checkout, FLEET, Gate, Operator, children, events, kill, machine, text};

#[test]
fn a_controller_that_was_frozen_past_every_lease_while_packets_vanished_expires_none() {
    require!(Need::Namespaces, Tool::NatsServer);
    let network = Network::new(3);
    let [mut home, mut mini, mut attic] =
        [0, 1, 2].map(|index| Machine::new(FLEET, Some(network.host(index))));
    home.configure("reassign_after = '1s'");
    home.found(&["--name", "home", "--slots", "0"]);
    mini.join(&home, &["--name", "mini"]);
    let (checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&mini, "gate"));
    held_task(&home, &gate);
    attic.join(&home, &["--name", "attic"]);
    let frozen = [home.pid(), children(home.pid(), "nats-server")[0]];

    frozen.into_iter().for_each(|pid| kill(pid, Signal::STOP));
    network.host(0).set_link(false);
    eventually("the worker to give the bus up", || mini.log().contains("keeps trying").then_some(()));
    network.host(0).set_link(true);
    // A controller that woke first might replace a bus that is still frozen.
    frozen.into_iter().rev().for_each(|pid| kill(pid, Signal::CONT));
    gate.open();

    assert_ran_once_on_mini(&home, &checkout);
    assert!(events(&home).iter().all(|event| event["kind"] != "attempt_superseded"));
}

#[test]
fn every_acknowledged_write_of_24_clients_outlives_50_kills_and_a_second_controller_is_refused() {
    require!(Tool::NatsServer);
    let mut home = machine();
    home.found(&["--slots", "0"]);
    let (operator, acknowledged, is_over) =
        (Outsider::of(&home, "operator"), Mutex::new(Vec::new()), AtomicBool::new(false));
    let count = || acknowledged.lock().unwrap().len();

    let client = async || {
        let mut fleet = FleetClient::new(operator.channel());
        for _ in (0..10_000).take_while(|_| !is_over.load(Ordering::SeqCst)) {
            let reply = fleet.submit(SubmitRequest { goal: "Write".into(), ..Default::default() }).await;
            acknowledged.lock().unwrap().extend(reply.map(|reply| reply.into_inner().id));
            tokio::time::sleep(Duration::from_millis(60)).await;
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| runtime.block_on(join_all((0..24).map(|_| client()))));
        for round in 0..50 {
            let before = count();
            eventually("more writes", || (count() > before + round % 24).then_some(()));
            home.kill();
            home.spawn(home.fleet(&["up"]));
        }
        is_over.store(true, Ordering::SeqCst);
    });

    eventually("the controller", || home.log().contains("Ready.").then_some(()));
    assert!(home.outcome(&["up"]).stderr.contains("Fleet is already running in"));
    let board = home.json(&["list", "--all"]);
    let board: BTreeSet<_> = board.as_array().unwrap().iter().map(|task| text(&task["id"])).collect();
    assert!(acknowledged.into_inner().unwrap().iter().all(|id| board.contains(&**id)));
}
