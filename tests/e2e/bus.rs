//! Each node's rights on the bus, tried with its certificate and a plain NATS client.

use std::time::Duration;

use async_nats::{Client, ConnectError, ConnectOptions, Event};
use fleet_testkit::{Machine, Need, require};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::support::{pair, text};

fn membership(machine: &Machine, role: &str) -> Value {
    let file = fs_err::read(machine.home().join("identity").join(role).join("membership.json"));
    serde_json::from_slice(&file.expect("no identity")).expect("not JSON")
}

/// A client, and the server's complaints to it.
async fn connect(machine: &Machine, role: &str) -> Result<(Client, mpsc::Receiver<String>), ConnectError> {
    let (folder, (complain, complaints)) = (machine.home().join("identity").join(role), mpsc::channel(16));
    let options = ConnectOptions::new()
        .add_root_certificates(folder.join("authority.pem"))
        .add_client_certificate(folder.join("certificate.pem"), folder.join("key.pem"))
        .tls_server_name("controller.fleet")
        .event_callback(move |event| {
            if let Event::ServerError(error) = event {
                let _ = complain.try_send(error.to_string().to_lowercase());
            }
            std::future::ready(())
        });
    let port = &membership(machine, role)["controller"]["bus_port"];
    Ok((options.connect(format!("tls://127.0.0.1:{port}")).await?, complaints))
}

#[tokio::test]
async fn a_node_can_neither_speak_as_another_nor_hear_or_give_orders() {
    require!(Need::NatsServer);
    let (home, mini) = pair();
    let [other, own] = [&home, &mini].map(|machine| text(&membership(machine, "node")["id"]).to_owned());
    let (client, mut complaints) = connect(&mini, "node").await.unwrap();
    let forbidden =
        [format!("fleet.from.{other}.v1"), format!("fleet.to.{own}.v1"), format!("fleet.to.{other}.>")];

    client.publish(format!("fleet.from.{own}.v1"), "".into()).await.unwrap();
    client.publish(forbidden[0].clone(), "".into()).await.unwrap();
    client.publish(forbidden[1].clone(), "".into()).await.unwrap();
    let _orders = client.subscribe(forbidden[2].clone()).await.unwrap();

    for subject in forbidden {
        let complaint = timeout(Duration::from_secs(60), complaints.recv()).await.unwrap().unwrap();
        assert!(complaint.contains("permissions violation") && complaint.contains(&subject), "{complaint}");
    }
}

#[tokio::test]
async fn neither_an_operator_nor_a_removed_node_gets_on_the_bus() {
    require!(Need::NatsServer);
    let (home, mini) = pair();
    assert!(connect(&mini, "node").await.is_ok());

    home.run(&["worker", "remove", "mini"]);

    assert!(connect(&mini, "node").await.is_err());
    assert!(connect(&home, "operator").await.is_err());
}
