//! `fleet up`

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use fleet_controller::{Controller, DEFAULT_LISTEN, Nats, Options, Ports, rights_file};
use fleet_core::member::MemberRole;
use fleet_core::rejection::Rejection;
use fleet_link::certificate;
use fleet_link::client::Client;
use fleet_link::config::Config;
use fleet_link::home::Home;
use fleet_link::identity::Identity;

use super::service;
use crate::failure::{Exit, Failure};
use crate::machine::{self, NodeArgs, Remembered};
use crate::output::{Cell, DIM, note, section, table, warn};
use crate::parse;
use crate::telemetry::Telemetry;

const NEXT: &str = "\
Ready. Leave this running, and in another terminal:
  fleet invite        to add a spare machine
  fleet repo add .    to add a repository
  fleet run \"GOAL\"    to start a task
  fleet top           to watch it all, or `fleet web` in a browser
To have it run in the background and at boot, stop it and run `fleet service install`.

";

#[derive(clap::Args)]
#[command(after_help = "Options are remembered, so a bare `fleet up` restarts the machine as it was.")]
pub(crate) struct Args {
    /// Where the controller listens; its bus and its web board take the next two ports, and port 0 picks free ones [default: 0.0.0.0:7420]
    #[arg(long, value_name = "HOST:PORT", value_parser = parse::listen)]
    listen: Option<SocketAddr>,
    /// The name or address that invitations tell machines to try first
    #[arg(long, value_name = "HOST", value_parser = parse::host)]
    advertise: Option<String>,
    #[command(flatten)]
    node: NodeArgs,
    /// A service manager runs it
    #[arg(long, hide = true)]
    pub(super) supervised: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<Exit, Failure> {
    let (home, is_service) = (Home::from_env()?, args.node.service);
    if !is_service {
        return start(&home, args, json).await;
    }
    service::check(&home)?;
    start(&home, args, json).await?;
    service::install(&home).await.map(|()| Exit::Success)
}

/// For a service, it returns once the machine is set up.
async fn start(home: &Home, args: Args, json: bool) -> Result<Exit, Failure> {
    let _lock = home.lock()?;
    let _telemetry = Telemetry::for_machine(home, json);
    let (config, settings) = (Config::load(home)?, Remembered::load(home, &args.node)?);

    if home.controller().exists() {
        return control(home, config, settings, args).await;
    }
    if let Some(identity) = Identity::find(home, MemberRole::Node)? {
        return rejoin(home, config, settings, args, identity).await;
    }
    if args.supervised {
        return Err(Failure::new(format!("{} belongs to no fleet", home.path().display())));
    }
    if Identity::find(home, MemberRole::Operator)?.is_some() {
        let hint =
            "make it a worker with `fleet join TOKEN`, or set another FLEET_HOME to found a second fleet";
        return Err(
            Failure::new(format!("{} is logged in to a fleet elsewhere", home.path().display())).hint(hint)
        );
    }
    control(home, config, settings, args).await
}

async fn rejoin(
    home: &Home,
    config: Config,
    settings: Remembered,
    args: Args,
    identity: Identity,
) -> Result<Exit, Failure> {
    let name = identity.membership.name;
    if let Some(other) = args.node.name.filter(|other| *other != name) {
        return Err(Rejection::Renaming { from: name, to: other }.into());
    }
    if args.listen.is_some() || args.advertise.is_some() {
        warn("this machine is a worker and listens on nothing, so --listen and --advertise are ignored");
    }
    settings.save(home)?;
    if args.node.service {
        return Ok(Exit::Success);
    }
    machine::run_node(home, config, &settings, &machine::stop_signal()?, super::join::NEXT).await
}

async fn control(home: &Home, config: Config, mut settings: Remembered, args: Args) -> Result<Exit, Failure> {
    let ports = bind(&settings, args.listen)?;
    let board = bind_board(&mut settings, args.listen, ports.api)?;
    let web = board.local_addr()?;
    (settings.listen, settings.bus_port) = (Some(ports.api), Some(ports.bus.port()));
    settings.advertise = args.advertise.or(settings.advertise);
    let (listening, bus_port) = (ports.api, ports.bus.port());

    let stop = machine::stop_signal()?;
    let options = Options { ports, web, advertise: settings.advertise.clone(), name: args.node.name };
    let Some(started) = stop.run_until_cancelled(Controller::start(home, &config, options)).await else {
        return Ok(Exit::Success);
    };
    let controller = started?;
    settings.save(home)?;

    let [listening, bus] = match &controller.nats {
        Nats::Own(program) => [
            ("listening", format!("{listening}, and the bus on port {bus_port}")),
            ("nats-server", program.to_string()),
        ],
        Nats::Cluster(cluster) => [
            ("listening", listening.to_string()),
            (
                "nats cluster",
                format!("{}, which needs {}", cluster.servers.join(", "), rights_file(home).display()),
            ),
        ],
    };

    let found = [
        ("folder", home.path().display().to_string()),
        listening,
        ("reached at", controller.address.hosts.join(", ")),
        ("web board", format!("{web}; sign in with `fleet web`")),
        bus,
        ("git", controller.git_version.clone()),
    ];
    let found = table("  ", found.map(|(key, value)| [Cell::new(DIM, key), Cell::plain(value)]));
    note(section("Controller", &found).unwrap_or_default());

    if args.node.service {
        stop.cancel();
        return Ok(controller.run(stop).await.map(|()| Exit::Success)?);
    }
    let controlling = async { Ok(controller.run(stop.clone()).await?) };
    let surfaces = stop.run_until_cancelled(serve_surfaces(home, board, config.web.host.clone()));
    let surfaces = async { surfaces.await.unwrap_or(Ok(())) };
    tokio::try_join!(controlling, surfaces, machine::run_node(home, config, &settings, &stop, NEXT))
        .map(|((), (), exit)| exit)
}

/// The web board and the gateway are clients of the API, as this machine's operator.
async fn serve_surfaces(home: &Home, board: TcpListener, hosts: Vec<String>) -> Result<(), Failure> {
    let identity = Identity::load(home, MemberRole::Operator)?;
    let client = Client::new(&identity)?;
    tokio::select! {
        served = fleet_web::serve(board, &client, hosts) => Ok(served?),
        never = fleet_gateway::run(client.clone()) => never,
        never = certificate::stay_fresh(&identity) => never,
    }
}

/// Its port is two above the API's, or a free one if that is. It is not worth stopping a fleet for, so any port will do if that is taken.
fn bind_board(
    settings: &mut Remembered,
    asked: Option<SocketAddr>,
    api: SocketAddr,
) -> Result<TcpListener, Failure> {
    let kept =
        settings.web_port.filter(|_| settings.listen.is_some_and(|earlier| earlier.port() == api.port()));
    let usual = if asked.is_some_and(|asked| asked.port() == 0) { 0 } else { api.port().saturating_add(2) };
    let wanted = kept.unwrap_or(usual);

    let board = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted)).or_else(|error| {
        warn(format_args!(
            "the web board can't have port {wanted} ({}), so it takes another for now",
            error.kind()
        ));
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
    })?;
    settings.web_port = Some(if wanted == 0 { board.local_addr()?.port() } else { wanted });
    Ok(board)
}

/// Enrolled machines know the ports, so those are kept unless another is named.
fn bind(settings: &Remembered, asked: Option<SocketAddr>) -> Result<Ports, Failure> {
    let mut listen = asked.or(settings.listen).unwrap_or(DEFAULT_LISTEN);
    let kept = settings.listen.filter(|kept| [0, kept.port()].contains(&listen.port()));
    kept.into_iter().for_each(|kept| listen.set_port(kept.port()));
    Ok(Ports::bind(listen, kept.and(settings.bus_port))?)
}
