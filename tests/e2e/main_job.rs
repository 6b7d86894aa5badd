//! The main job, across three network namespaces: a goal goes to one node, its work lands, and another node
//! puts its APK on a phone.

use std::collections::BTreeSet;
use std::net::TcpListener;

use fleet_testkit::{
    Agent, Collector, Install, Machine, Model, Need, Network, Phone, Step, Tool, apk, eventually, require,
};
use serde_json::json;

use crate::support::cluster::Cluster;

use crate::support::observer::Observer;
use crate::support::outsider::on;
use crate::support::{
    Checkout, FLEET, Gate, Operator, attempts, await_collection, equip_with_claude, events, text,
};

struct World {
    home: Machine,
    builder: Machine,
    _shelf: Machine,
    checkout: Checkout,
    model: Model,
    phone: Phone,
    mid_session: Gate,
    mid_check: Gate,
}

impl World {
    fn new() -> Self {
        Self::on(&Network::new(3), "", &[])
    }

    /// With the controller's settings, and variables for every machine.
    fn on(network: &Network, config: &str, variables: &[(&str, &str)]) -> Self {
        let [mut home, mut builder, mut shelf] =
            [0, 1, 2].map(|index| Machine::new(FLEET, Some(network.host(index))));
        home.configure(config);
        for (name, machine) in [("home", &mut home), ("builder", &mut builder), ("shelf", &mut shelf)] {
            machine.set_variable("OTEL_SERVICE_NAME", name);
            variables.iter().for_each(|(name, value)| machine.set_variable(name, value));
        }
        let (mid_session, mid_check) = (Gate::new(&builder, "session"), Gate::new(&builder, "check"));
        let script = vec![
            Step::shell("sed -i 's/android:label=\"[^\"]*\"/android:label=\"Greeter\"/' AndroidManifest.xml"),
            Step::shell(format!("echo building; {}", mid_session.pass())),
            Step::shell("mkdir -p out && sh build.sh out/app.apk 7 && sha256sum out/app.apk"),
            Step::tool("done", json!({ "summary": "Rename the app to Greeter" })),
            Step::text("All done."),
        ];
        let model = equip_with_claude(&builder, &network.host(1), script);

        home.found(&["--name", "home", "--slots", "0"]);
        builder.join(&home, &["--name", "builder"]);
        shelf.join(&home, &["--name", "shelf", "--slots", "0"]);

        // The phone listens on the shelf's loopback, so no other machine can reach it.
        let phone = Phone::start(&network.host(2));
        home.run(&["device", "add", "pixel", &phone.address().to_string(), "--via", "shelf"]);

        let checkout = Checkout::new(&home, &[]);
        apk::write_project(&checkout.path);
        checkout.commit(&home, "Add the app", &[(".gitignore", "out/\n")]);
        let check = format!("echo checking; {}; grep -q Greeter AndroidManifest.xml", mid_check.pass());
        home.run(&["repo", "add", "app", "--check", &check]);

        Self { home, builder, _shelf: shelf, checkout, model, phone, mid_session, mid_check }
    }

    fn run_through(&self) {
        self.mid_session.open();
        self.mid_check.open();
        self.assert_one_run_one_landing_and_one_install(&self.submit());
    }

    fn submit(&self) -> String {
        let goal = "Rename the app to Greeter, and build it.";
        self.home.run(&["run", goal, "--repo", "app", "--artifact", "out/*.apk", "--install-on", "pixel"])
    }

    fn assert_one_run_one_landing_and_one_install(&self, id: &str) {
        let task = self.home.settled(id);
        let log = self.home.run(&["logs", id]);
        assert_eq!(task["state"], "done", "{task:#}\n{log}");
        assert_eq!(attempts(&task), ["work builder succeeded", "check builder succeeded"]);
        assert_eq!(self.model.requests().len(), 5, "one request for each step of the script");

        assert_eq!(self.checkout.pull(&self.home), ["Start", "Add the app", "Rename the app to Greeter"]);
        assert_eq!(task["commit"], self.checkout.git(&self.home, &["rev-parse", "HEAD"]));
        assert!(self.checkout.read("AndroidManifest.xml").contains("Greeter"));

        let built = log
            .lines()
            .find_map(|line| line.trim().strip_suffix("  out/app.apk"))
            .expect("no hash in the log");
        assert_eq!(
            self.phone.installs(),
            [Install { package: apk::PACKAGE.into(), version: 7, sha256: built.into(), splits: Vec::new() }]
        );
        assert_eq!(task["installs"][0]["state"], "installed");
        assert_eq!(self.phone.staged_files(), [""; 0]);

        let blob =
            self.home.home().join("controller/blobs").join(text(&task["installs"][0]["artifact"]["sha256"]));
        apk::verify(&blob).expect("the APK is not properly signed");
    }
}

#[test]
fn claude_changes_a_repository_on_one_node_and_its_apk_reaches_a_phone_through_another() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude), Tool::ApkTools, Tool::Adbd);
    World::new().run_through();
}

#[test]
fn it_runs_on_a_newer_nats_server() {
    require!(Need::Namespaces, Tool::NewerNatsServer, Tool::Agent(Agent::Claude), Tool::ApkTools, Tool::Adbd);
    let world = World::on(
        &Network::new(3),
        &format!("nats_server = '{}'", Tool::NewerNatsServer.path().display()),
        &[],
    );

    world.run_through();

    assert!(world.home.log().contains("newer-nats"));
}

#[test]
fn it_runs_on_a_cluster_that_loses_a_server_and_an_outside_client_replays_its_done_event() {
    require!(
        Need::Namespaces,
        Tool::NatsServer,
        Tool::NewerNatsServer,
        Tool::Agent(Agent::Claude),
        Tool::ApkTools,
        Tool::Adbd
    );
    for program in [Tool::NatsServer, Tool::NewerNatsServer] {
        let network = Network::new(4);
        let cluster = Cluster::start(network.host(3), program);
        let world =
            World::on(&network, &format!("{}reload = '{}'", cluster.settings(), cluster.reload()), &[]);
        let (observer, id) = (Observer::add(&world.home, "board"), world.submit());
        on(&world.home, async || observer.replay("fleet.events.task_submitted", 1).await);

        world.home.logged(&id, "echo building");
        cluster.kill(eventually("the controller to be connected", || cluster.server_of("controller.fleet")));
        world.mid_session.open();
        world.mid_check.open();

        world.assert_one_run_one_landing_and_one_install(&id);
        let record = events(&world.home);
        assert_eq!(on(&world.home, async || observer.replay("fleet.events.>", record.len()).await), record);
        assert_eq!(
            on(&world.home, async || observer.replay("fleet.events.task_done", 1).await)[0]["task"],
            id
        );
    }
}

#[test]
fn one_trace_follows_it_across_the_three_hosts() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude), Tool::ApkTools, Tool::Adbd);
    let network = Network::new(4);
    let collector =
        Collector::serve(network.host(3).run(|| TcpListener::bind((network.host(3).address(), 0))).unwrap());
    let world = World::on(
        &network,
        "",
        &[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.endpoint()), ("OTEL_BSP_SCHEDULE_DELAY", "50")],
    );

    world.run_through();

    let expected = [
        "home: fleet run",
        "home: fleet run > submit",
        "home: fleet run > submit > dispatch",
        "home: fleet run > submit > task",
        "builder: fleet run > submit > dispatch > work",
        "builder: fleet run > submit > dispatch > work > prepare",
        "builder: fleet run > submit > dispatch > work > session",
        "builder: fleet run > submit > dispatch > work > collect",
        "builder: fleet run > submit > dispatch > work > upload",
        "builder: fleet run > submit > dispatch > check",
        "builder: fleet run > submit > dispatch > check > prepare",
        "builder: fleet run > submit > dispatch > check > session",
        "builder: fleet run > submit > dispatch > check > collect",
        "builder: fleet run > submit > dispatch > check > upload",
        "shelf: fleet run > submit > dispatch > install",
    ];
    let expected = BTreeSet::from(expected.map(String::from));
    eventually("the whole trace", || (BTreeSet::from_iter(collector.paths()) == expected).then_some(()));
    assert_eq!(BTreeSet::from_iter(collector.spans().into_iter().map(|span| span.trace_id)).len(), 1);
}

#[test]
fn killing_the_controller_at_each_stage_still_gives_one_run_one_landing_and_one_install() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude), Tool::ApkTools, Tool::Adbd);
    let mut world = World::new();
    let id = world.submit();

    // The session finishes while the controller is away.
    world.home.logged(&id, "echo building");
    world.home.kill();
    world.mid_session.open();
    await_collection(&world.builder);
    world.home.restart();

    // The check is running, and the install has been ordered.
    eventually("the install to start", || {
        matches!(text(&world.home.show(&id)["installs"][0]["state"]), "installing" | "installed")
            .then_some(())
    });
    world.home.kill();
    world.home.restart();
    world.home.logged(&id, "\nchecking");
    world.home.kill();
    world.mid_check.open();
    world.home.restart();

    world.assert_one_run_one_landing_and_one_install(&id);
}
