//! The example in `examples/overnight`, across three network namespaces.

use std::net::TcpListener;

use fleet_testkit::{
    Agent, Inbox, Machine, Model, Need, Network, Phone, Step, Tool, apk, eventually, require,
};
use serde_json::json;

use super::Guide;
use crate::support::{Checkout, FLEET, Gate, Operator, attempts, column, finish, listener, text};

const TOKEN: &str = "made-up-deploy-token";
const TIPS: &str = "app/src/main/assets/tips.txt";
/// So that a lost machine is given up in seconds.
const IMPATIENT: &str = "reassign_after = '1s'\ncheckpoint_every = '1s'\n";

struct Night {
    guide: Guide,
    home: Machine,
    builders: [Machine; 2],
    app: Checkout,
    phone: Phone,
    site: Inbox,
}

impl Night {
    /// What the guide's reader has before they start.
    fn new(network: &Network) -> Self {
        let [home, mut desk, mut laptop] =
            [0, 1, 2].map(|index| Machine::new(FLEET, Some(network.host(index))));
        home.configure(IMPATIENT);
        for builder in [&mut desk, &mut laptop] {
            let sdk = builder.folder().join("sdk");
            fs_err::create_dir_all(sdk.join("build-tools")).expect("cannot make an SDK");
            builder.set_variable("ANDROID_HOME", &sdk.display().to_string());
        }

        let app = Checkout::new(&home, &[]);
        apk::write_project(&app.path);
        let gradle = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/examples/gradlew.sh");
        fs_err::copy(gradle, app.path.join("gradlew")).expect("cannot copy");
        app.commit(&home, "Add the app", &[(".gitignore", "build/\n")]);

        let (phone, site) = (Phone::start(&network.host(0)), Inbox::serve(listener(home.host())));
        let mut guide = Guide::open("overnight");
        guide.set("SERVER", network.host(0).address());
        guide.set("APP", app.path.display());
        guide.set("PHONE", phone.address());
        guide.set("DEPLOY_URL", site.url("/feed"));
        guide.set_token_file(&home, "DEPLOY_TOKEN_FILE", TOKEN);
        Self { guide, home, builders: [desk, laptop], app, phone, site }
    }

    fn evening(&mut self, stand_ins: &str) {
        let Self { guide, home, builders: [desk, laptop], .. } = self;
        guide.start(home, "fleet up");
        let invitations = guide.run(home, "fleet invite").stdout;
        for (name, token) in ["FIRST_TOKEN", "SECOND_TOKEN"].into_iter().zip(invitations.lines()) {
            guide.set(name, token);
        }
        guide.start(desk, "--name desk");
        guide.start(laptop, "--name laptop");

        guide.set("STAND_INS", stand_ins);
        guide.run(home, "fleet apply");
    }

    fn assert_it_is_landed_deployed_and_installed_by_morning(&mut self) {
        let Self { guide, home, app, phone, site, .. } = self;
        eventually("the deploy to start", || (home.outcome(&["show", "deploy"]).code == 0).then_some(()));
        let morning = guide.run(home, "fleet briefing");

        assert!(morning.stdout.contains("Show the tip of the day"), "{morning}");
        assert_eq!(app.read(TIPS), "Tip of the day\nSwipe to go back.\n");
        let roles = app.git(home, &["log", "--format=%(trailers:key=Fleet-Role,valueonly)"]);
        let mut roles: Vec<_> = roles.split_whitespace().collect();
        roles.sort_unstable();
        assert_eq!(roles, ["android", "backend", "designer"]);
        assert_eq!(
            attempts(&home.show("feed")),
            ["work home succeeded", "review home succeeded", "review home succeeded"]
        );

        let [post] = &site.posts()[..] else { panic!("not one deploy") };
        assert_eq!(post.body, app.read("feed/tips.json"));
        assert_eq!(post.headers["authorization"], format!("Bearer {TOKEN}"));

        let [install] = &phone.installs()[..] else { panic!("not one install") };
        assert_eq!(install.sha256, text(&home.show("build")["installs"][0]["artifact"]["sha256"]));
    }
}

#[test]
fn night_survives_a_lost_machine_and_a_full_context() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude), Tool::ApkTools, Tool::Adbd);
    let network = Network::new(3);
    let mut night = Night::new(&network);
    let (never, asked) = (Gate::new(&night.home, "never").pass(), Gate::new(&night.home, "asked"));
    let script = [
        vec![
            Step::shell(format!("mkdir -p $(dirname {TIPS}); echo 'Tip of the day' >{TIPS}; {never}")),
            Step::Costing(110_000, Box::new(Step::shell(asked.pass()))),
            Step::tool("handoff", json!({ "note": "The offline tip is left" })),
            Step::text("Over to you."),
            Step::shell(format!("echo 'Swipe to go back.' >>{TIPS}")),
        ],
        finish("Show the tip of the day"),
    ];
    let server = network.host(0);
    let model =
        Model::serve(server.run(|| TcpListener::bind((server.address(), 0))).unwrap(), script.concat());
    for builder in &night.builders {
        builder.configure(&format!("{IMPATIENT}{}", Agent::Claude.install(builder, &model)));
    }
    night.evening("designer backend tester reviewer");

    eventually("a checkpoint", || {
        night.home.outcome(&["diff", "screen"]).stdout.contains("+Tip").then_some(())
    });
    let is_on_desk = night.home.show("screen")["attempts"][0]["worker"] == "desk";
    let (host, lost, other) = if is_on_desk { (1, "desk", "laptop") } else { (2, "laptop", "desk") };
    network.host(host).set_link(false);
    night.home.logged("screen", "so it is to hand off");
    asked.open();

    night.assert_it_is_landed_deployed_and_installed_by_morning();
    let screen = night.home.show("screen");
    assert_eq!(
        attempts(&screen)[..3],
        [format!("work {lost} lost"), format!("work {other} handed_off"), format!("work {other} succeeded")]
    );
    assert!(model.requests()[2].to_string().contains("Call the `handoff` tool"));
    assert!(model.requests()[4].to_string().contains("> The offline tip is left"));
    assert!(model.requests().iter().all(|request| !request.to_string().contains(TOKEN)));
}

#[test]
fn night_needs_no_account_with_stand_ins() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let mut night = Night::new(&Network::new(3));

    night.evening("designer backend android tester reviewer");

    night.assert_it_is_landed_deployed_and_installed_by_morning();
    assert_eq!(column(&night.home.show("screen")["attempts"], "outcome")[..2], ["handed_off", "succeeded"]);
}
