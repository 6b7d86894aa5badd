//! What can be known without the controller: programs, disk, the sandbox and engines.

use fleet_controller::NatsProgram;
use fleet_core::engine::Engine;
use fleet_core::member::Sandbox;
use fleet_core::text::size;
use fleet_link::config::Config;
use fleet_link::disk;
use fleet_link::home::Home;
use fleet_worker_node::{Survey, find_login, survey};

use super::Report;
use crate::commands::service::{Environment, Kind, Service};
use crate::failure::Failure;
use crate::machine::Remembered;

/// A machine in no fleet is checked as though it were to found one.
pub(super) async fn examine(
    home: &Home,
    config: &Config,
    is_member: bool,
    report: &mut Report,
) -> Result<Survey, Failure> {
    let (options, is_controller) =
        (Remembered::read(home)?.node_options(), home.controller().exists() || !is_member);
    match is_member {
        true => process(home, config, report)?,
        false => report.warn("fleet", "this machine is in none yet", "run `fleet up`, or `fleet join TOKEN`"),
    }
    if is_controller || options.slots > 0 {
        let oldest =
            if is_controller { fleet_controller::GIT_VERSION } else { fleet_worker_node::GIT_VERSION };
        report.take("git", fleet_git::require_version(oldest).await);
    }
    if is_controller && config.nats.is_none() {
        match NatsProgram::find(home, config).await.transpose() {
            Some(found) => report.take("nats-server", found),
            None => report.warn(
                "nats-server",
                "it is not installed",
                "`fleet up` fetches it with apt or Homebrew",
            ),
        }
    }
    room(home, config, report)?;

    let survey = survey(config, &options).await;
    if options.slots > 0 {
        sandbox(survey.profile.sandbox, report);
        engines(&survey, config, report);
    }
    Ok(survey)
}

fn process(home: &Home, config: &Config, report: &mut Report) -> Result<(), Failure> {
    let is_installed = Service::of(home, Kind::NATIVE)?.is_installed();
    match (home.is_running(), is_installed) {
        (true, true) => report.ok("fleet", "it is running, and is installed as a service"),
        (true, false) => report.warn(
            "fleet",
            "it is running, but won't after a reboot",
            "stop it, and run `fleet service install`",
        ),
        (false, true) => {
            let remedy = format!("{} says why, and `fleet service install` starts it", home.log().display());
            report.fail("fleet", "its service is not running", remedy);
        }
        (false, false) => {
            report.fail("fleet", "it is not running", "run `fleet up`, or `fleet service install`")
        }
    }

    let (theirs, ours) = (Environment::load(home)?.0, Environment::capture(config).0);
    let is_stale = |name: &&String| name.ends_with("_KEY") || name.ends_with("_TOKEN");
    let stale: Vec<_> =
        ours.keys().filter(is_stale).filter(|name| theirs.get(*name) != ours.get(*name)).cloned().collect();
    if is_installed && !stale.is_empty() {
        let detail = format!("it doesn't have this shell's {}", stale.join(", "));
        report.warn("service", detail, "run `fleet service install` again");
    }
    Ok(())
}

fn room(home: &Home, config: &Config, report: &mut Report) -> Result<(), Failure> {
    let nearest = home.path().ancestors().find(|folder| folder.exists()).unwrap_or(home.path());
    let (free, least) = (disk::free(nearest)?, config.least_free());
    let (detail, remedy) =
        (format!("{} free", size(free)), "free some space; `fleet gc` shows what Fleet uses");
    match free {
        _ if free < least => {
            report.fail("disk", format_args!("{detail}, and work needs {}", size(least)), remedy)
        }
        _ if free / 2 < least => {
            report.warn("disk", format_args!("{detail}, and work stops at {}", size(least)), remedy)
        }
        _ => report.ok("disk", detail),
    }
    Ok(())
}

fn sandbox(sandbox: Sandbox, report: &mut Report) {
    match sandbox {
        Sandbox::Landlock { .. } | Sandbox::Seatbelt => report.ok("sandbox", sandbox),
        Sandbox::Off => {
            let remedy = "take `enabled = false` out of config.toml";
            report.warn("sandbox", "it is off, so agents can read and change all that you can", remedy);
        }
        Sandbox::Unavailable => {
            let remedy = "use Linux 5.19 or later with Landlock, or put `enabled = false` under `[sandbox]` in config.toml";
            report.fail("sandbox", "this system has none, so the machine takes no work", remedy);
        }
    }
}

/// A login is only looked for. Whether it works shows when a session uses it, and then the controller says so.
fn engines(survey: &Survey, config: &Config, report: &mut Report) {
    for (engine, program) in survey.engines.iter().filter(|(engine, _)| engine.is_agent()) {
        let program = program.display();
        match find_login(config, engine) {
            Some(login) => report.ok(engine, format_args!("{program}, with a login in {login}")),
            None if matches!(engine, Engine::Other(_)) => report.ok(engine, program),
            None => {
                let remedy = format!(
                    "run `{engine}` and log in, or put its key in `env` under [engines.{engine}] in config.toml"
                );
                report.warn(engine, format_args!("{program}, but no login was found"), remedy);
            }
        }
    }
    for (engine, reason) in &survey.missing {
        let remedy = format!("install it, or set `command` under [engines.{engine}] in config.toml");
        match config.engines.contains_key(engine) || *engine != Engine::default() {
            true => report.fail(engine, reason, remedy),
            false => report.warn(engine, reason, remedy),
        }
    }
}
