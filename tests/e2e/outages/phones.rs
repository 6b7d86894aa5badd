//! Outages of work that ends on a phone.

use fleet_testkit::{Machine, Need, Network, Phone, Tool, apk, eventually, require};
use futures_util::StreamExt;
use rustix::process::Signal;

use crate::support::outsider::{Outsider, on, soon};
use crate::support::{Checkout, FLEET, Gate, Operator, attempts, await_collection, kill};

struct Scene {
    home: Machine,
    mini: Machine,
    phone: Phone,
    checkout: Checkout,
    gate: Gate,
    network: Network,
}

impl Scene {
    /// The controller reaches the phone, and `mini` works.
    fn new() -> Self {
        let network = Network::new(3);
        let [mut home, mut mini] = [0, 1].map(|index| Machine::new(FLEET, Some(network.host(index))));
        home.configure("reassign_after = '1s'");
        home.found(&["--name", "home", "--slots", "0"]);
        mini.join(&home, &["--name", "mini", "--slots", "2"]);
        let phone = Phone::start(&network.host(0));
        home.run(&["device", "add", "pixel", &phone.address().to_string(), "--via", "home"]);
        apk::build_apk(&home.folder().join("mini.apk"), 1);
        let (checkout, gate) =
            (Checkout::added(&home, &[(".gitignore", "*.apk")], &[]), Gate::new(&home, "gate"));
        Self { home, mini, phone, checkout, gate, network }
    }

    /// Starts a task that leaves its worker's own APK once the gate opens.
    fn build(&self, name: &str) {
        let (gate, folder) = (self.gate.pass(), self.home.folder().display());
        let script =
            format!("echo started; {gate}; echo $FLEET_WORKER >>{name}; cp {folder}/$FLEET_WORKER.apk .");
        let options = ["--repo", "app", "--name", name, "--artifact", "*.apk", "--install-on", "pixel"];
        self.home.logged(&self.home.script(&script, &options), "started");
    }

    fn versions(&self) -> Vec<u32> {
        self.phone.installs().iter().map(|install| install.version).collect()
    }
}

#[test]
fn a_restart_in_mid_run_and_a_replay_of_the_goal_and_the_done_event_give_one_run_landing_and_install() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let mut scene = Scene::new();
    let (node, controller) = (Outsider::of(&scene.mini, "node"), Outsider::controller(&scene.home));
    let overhear = |scene: &Scene, listener: &Outsider, way, words: &str, cause: &(dyn Fn() + Sync)| {
        on(&scene.home, async || {
            let (bus, _) = listener.bus().await.unwrap();
            let mut messages = bus.subscribe(format!("fleet.{way}.{}.>", node.id())).await.unwrap();
            bus.flush().await.unwrap();
            cause();
            loop {
                let message = soon(words, messages.next()).await.unwrap();
                if String::from_utf8_lossy(&message.payload).contains(words) {
                    return message;
                }
            }
        })
    };
    let replay = |scene: &Scene, speaker: &Outsider, message: &async_nats::Message| {
        on(&scene.home, async || {
            let (bus, _) = speaker.bus().await.unwrap();
            bus.publish(message.subject.clone(), message.payload.clone()).await.unwrap();
            bus.flush().await.unwrap();
        });
    };

    let goal = overhear(&scene, &node, "to", "\"start\"", &|| scene.build("job"));
    scene.home.kill();
    scene.home.restart();
    replay(&scene, &controller, &goal);
    let done = overhear(&scene, &controller, "from", "\"finished\"", &|| scene.gate.open());
    scene.home.settled("job");
    scene.home.kill();
    scene.home.restart();
    replay(&scene, &node, &done);
    replay(&scene, &controller, &goal);

    let Scene { home, checkout, .. } = &scene;
    assert_eq!(home.settled(&home.script("true", &[]))["state"], "done");
    assert_eq!(
        (attempts(&home.settled("job")), scene.versions()),
        (vec!["work mini succeeded".into()], vec![1])
    );
    assert_eq!((checkout.pull(home).len(), scene.mini.log().matches("is under way").count()), (2, 2));
}

#[test]
fn a_worker_that_finishes_while_cut_off_and_frozen_touches_neither_trunk_nor_phone_and_its_work_is_kept() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let scene = Scene::new();
    let Scene { home, mini, checkout, network, .. } = &scene;
    apk::build_apk(&home.folder().join("attic.apk"), 2);
    ["cancelled", "moved"].into_iter().for_each(|name| scene.build(name));

    network.host(1).set_link(false);
    scene.gate.open();
    await_collection(mini);
    kill(mini.pid(), Signal::STOP);
    home.run(&["cancel", "cancelled"]);
    let mut attic = Machine::new(FLEET, Some(network.host(2)));
    attic.join(home, &["--name", "attic"]);
    assert_eq!(attempts(&home.settled("moved")), ["work mini lost", "work attic succeeded"]);
    network.host(1).set_link(true);
    kill(mini.pid(), Signal::CONT);

    for name in ["cancelled", "moved"] {
        let kept =
            eventually("late work", || home.show(name)["attempts"][0]["work_ref"].as_str().map(String::from));
        checkout.git(home, &["fetch", "fleet", &kept]);
        assert_eq!(checkout.git(home, &["show", &format!("FETCH_HEAD:{name}")]), "mini");
    }
    assert_eq!((checkout.pull(home).len(), checkout.read("moved")), (2, "attic\n".into()));
    assert_eq!((home.settled("cancelled")["state"].as_str(), scene.versions()), (Some("cancelled"), vec![2]));
}
