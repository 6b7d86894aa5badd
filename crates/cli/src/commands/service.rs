//! `fleet service`

mod environment;
mod manager;

use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use fleet_core::member::MemberRole;
use fleet_link::config::Config;
use fleet_link::disk;
use fleet_link::home::Home;
use fleet_link::identity::Identity;
use serde_json::json;

pub(super) use self::environment::Environment;
pub(super) use self::manager::{Kind, Service};
use crate::failure::Failure;
use crate::output::{Cell, DIM, note, print_as, table, warn};

const START_TIMEOUT: Duration = Duration::from_secs(15);
/// A start that is refused ends sooner.
const SETTLING: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run this machine's part in the background, now and at every boot (on macOS, every login)
    #[command(
        after_help = "It keeps the PATH and the logins of this shell. Run it again after changing those."
    )]
    Install,
    /// Stop the service and remove it; running sessions carry on
    Uninstall,
    /// Say whether the service is installed and running
    Status,
    /// Print the file that `install` writes
    Print {
        /// For another system than this one
        #[arg(long = "for", value_name = "MANAGER")]
        kind: Option<Kind>,
    },
    /// What the service runs: `fleet up`, with the variables that `install` kept
    #[command(hide = true)]
    Run,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let home = Home::from_env()?;
    let service = Service::of(&home, Kind::NATIVE)?;
    match command {
        Command::Install => install(&home).await?,
        Command::Uninstall if !service.is_installed() => note("No service is installed for this folder."),
        Command::Uninstall => {
            service.uninstall()?;
            Environment::forget(&home)?;
            note("The service is stopped and removed. `fleet up` runs this machine in the foreground.");
        }
        Command::Status => status(&home, &service, json)?,
        Command::Print { kind } => {
            let service = Service::of(&home, kind.unwrap_or(Kind::NATIVE))?;
            let (file, text) = (service.file.display().to_string(), service.text()?);
            print_as(json, &json!({ "file": file, "text": text }), |_| text.clone())?;
        }
        Command::Run => {
            let mut up = std::process::Command::new(std::env::current_exe()?);
            return Err(up.args(["up", "--supervised"]).envs(Environment::load(&home)?.0).exec().into());
        }
    }
    Ok(())
}

/// Whether one could be installed, which is asked before an invitation is spent.
pub(super) fn check(home: &Home) -> Result<(), Failure> {
    let service = Service::of(home, Kind::NATIVE)?;
    service.text().and_then(|_| service.reach_manager())
}

pub(super) async fn install(home: &Home) -> Result<(), Failure> {
    if Identity::find(home, MemberRole::Node)?.is_none() && !home.controller().exists() {
        let hint = "found one with `fleet up --service`, or join one with `fleet join TOKEN --service`";
        return Err(Failure::new(format!("{} belongs to no fleet yet", home.path().display())).hint(hint));
    }
    let (service, environment) =
        (Service::of(home, Kind::NATIVE)?, Environment::capture(&Config::load(home)?));
    check(home)?;
    if home.is_running() && !service.is_active() {
        return Err(Failure::new("Fleet is running here in the foreground")
            .hint("stop that first; its sessions carry on"));
    }

    environment.save(home)?;
    disk::create_private_dir(&service.file.with_file_name(""))?;
    disk::write(&service.file, service.text()?)?;
    service.start()?;
    await_start(home).await?;

    let kept = environment.0.into_keys().collect::<Vec<_>>().join(" ");
    let rows = [
        ("file", service.file.display().to_string()),
        ("log", home.log().display().to_string()),
        ("variables", kept),
    ];
    let rows = table("  ", rows.map(|(what, value)| [Cell::new(DIM, what), Cell::plain(value)]));
    note(format_args!("Fleet now runs as a service, and `fleet doctor` checks it.\n{}", rows.trim_end()));
    if let Err(failure) = service.start_at_boot() {
        warn(format_args!("it will run only while you are logged in: {failure}"));
    }
    Ok(())
}

async fn await_start(home: &Home) -> Result<(), Failure> {
    let (began, mut last_absent) = (Instant::now(), Instant::now());
    while last_absent.elapsed() < SETTLING {
        if began.elapsed() > START_TIMEOUT {
            let hint = format!("{} says why, and so does `fleet up`", home.log().display());
            return Err(Failure::new("the service is installed, but Fleet doesn't stay up").hint(hint));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
        if !home.is_running() {
            last_absent = Instant::now();
        }
    }
    Ok(())
}

fn status(home: &Home, service: &Service, json: bool) -> Result<(), Failure> {
    let (installed, file) = (service.is_installed(), service.file.display().to_string());
    let running = installed && service.is_active() && home.is_running();
    let words = match (installed, running) {
        (false, _) => "not installed; `fleet service install` does that\n".to_owned(),
        (true, true) => format!("running, from {file}\n"),
        (true, false) => format!("installed as {file}, but not running; see {}\n", home.log().display()),
    };
    Ok(print_as(json, &json!({ "installed": installed, "running": running, "file": file }), |_| words)?)
}
