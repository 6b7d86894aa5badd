//! A fleet on an existing NATS cluster. The main job on one is in `main_job`.

use fleet_testkit::{Machine, Need, Network, Tool, eventually, require};
use futures_util::StreamExt;

use crate::support::cluster::Cluster;
use crate::support::outsider::{Outsider, on, soon};
use crate::support::{FLEET, Gate, Operator, attempts, entries};

fn rights(home: &Machine) -> std::path::PathBuf {
    home.home().join("controller/nats-rights.conf")
}

#[test]
fn running_fleet_moves_to_a_cluster_and_ignores_a_removed_node_before_that_reloads() {
    require!(Need::Namespaces, Tool::NatsServer);
    let host = Network::new(1).host(0);
    let cluster = Cluster::start(host.clone(), Tool::NatsServer);
    let [mut home, mut mini] = [(); 2].map(|()| Machine::new(FLEET, Some(host.clone())));
    home.found(&["--name", "home", "--slots", "1"]);
    mini.join(&home, &["--name", "mini"]);

    home.kill();
    home.configure(&cluster.settings());
    home.spawn(home.fleet(&["up"]));
    eventually("the rights to be asked for", || home.log().contains("needs new rights").then_some(()));
    cluster.load(&rights(&home));
    assert_eq!(attempts(&home.settled(&home.script("true", &["--on", "mini"]))), ["work mini succeeded"]);

    home.run(&["worker", "drain", "home"]);
    let script =
        format!("[ $FLEET_WORKER = home ] || {{ echo started; {}; }}", Gate::new(&mini, "never").pass());
    let (task, outsider) = (home.script(&script, &[]), Outsider::of(&mini, "node"));
    home.logged(&task, "started");
    home.run(&["worker", "remove", "mini"]);
    home.run(&["worker", "resume", "home"]);

    assert_eq!(attempts(&home.settled(&task)), ["work mini lost", "work home succeeded"]);
    assert!(!mini.exit_status().success() && mini.log().contains("removed from the fleet"));
    assert_eq!(entries(&mini.home().join("node/kept")), [""; 0]);
    on(&mini, async || {
        let (client, id) = (outsider.on_cluster().await.unwrap(), outsider.id());
        let mut orders = client.subscribe(format!("fleet.to.{id}.>")).await.unwrap();
        let heartbeat = r#"{"incarnation":{"number":9,"nonce":9},"seq":1,"report":{"swept":{"id":1,"used":1,"freed":1}}}"#;
        let answered = async {
            loop {
                client.publish(format!("fleet.from.{id}.v1"), heartbeat.into()).await.unwrap();
                if let Ok(order) =
                    tokio::time::timeout(std::time::Duration::from_millis(200), orders.next()).await
                {
                    return order.unwrap().payload;
                }
            }
        };
        assert!(String::from_utf8_lossy(&soon("an answer", answered).await).contains(r#""order":"dismiss""#));
    });
    assert_eq!(home.json(&["worker", "list"]).as_array().unwrap().len(), 1);

    cluster.load(&rights(&home));
    eventually("the cluster to refuse it", || {
        on(&mini, async || outsider.on_cluster().await.err().map(drop))
    });
}
