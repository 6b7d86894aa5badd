//! What the controller knows: workers, failed logins, phones and backups.

use fleet_link::config::Config;
use fleet_proto::concern::Subject;
use fleet_proto::{Device, FleetStatus, Worker, device, from_timestamp, worker};
use fleet_worker_node::Survey;

use super::Report;
use crate::output::{age, count};

/// `own` is this machine's name, and what was just found on it.
pub(super) fn examine(status: &FleetStatus, own: Option<(&str, &Survey)>, report: &mut Report) {
    let (offline, online): (Vec<_>, Vec<_>) =
        status.workers.iter().partition(|it| it.state() == worker::State::Offline);
    // A worker is told only of itself.
    match online[..] {
        [] => {}
        [only] => report.ok("workers", format_args!("{} is online", only.name)),
        _ => report.ok("workers", format_args!("{} online", count(online.len(), "machine"))),
    }
    for worker in offline {
        report.warn(format_args!("worker {}", worker.name), "it is offline", "run `fleet doctor` there");
    }
    if let Some((name, survey)) = own {
        online.iter().filter(|worker| worker.name == name).for_each(|worker| compare(worker, survey, report));
    }

    for concern in &status.attention {
        match &concern.subject {
            Some(Subject::Worker(name)) => {
                report.fail(format_args!("worker {name}"), &concern.reason, format!("mend that on {name}"));
            }
            None => report.fail("upkeep", &concern.reason, "mend that on the controller, which keeps trying"),
            Some(Subject::Task(_) | Subject::Device(_)) => {}
        }
    }
    status.devices.iter().for_each(|device| check_phone(device, report));
    if status.paused {
        report.warn("dispatch", "the fleet is paused", "run `fleet resume`");
    }
}

/// A service may have another PATH than this shell, and a node looks for engines only when it starts.
fn compare(worker: &Worker, survey: &Survey, report: &mut Report) {
    for engine in survey.engines.keys().filter(|engine| !worker.engines.contains(&engine.to_string())) {
        let remedy = "start Fleet again from this shell, with `fleet service install` if it is a service";
        report.fail(engine, "this shell finds it, but the Fleet that is running here didn't", remedy);
    }
}

fn check_phone(phone: &Device, report: &mut Report) {
    let (check, Device { address, via, detail, .. }) = (format!("phone {}", phone.name), phone);
    match phone.state() {
        device::State::Online => report.ok(check, format_args!("{via} reaches it at {address}")),
        device::State::Unauthorised => {
            report.fail(check, detail, "unlock it, and allow debugging from this computer")
        }
        _ => {
            let remedy =
                "wake it, and connect it to the network. After a reboot it needs `adb tcpip 5555` again";
            report.warn(check, format_args!("{via} doesn't reach it at {address}: {detail}"), remedy);
        }
    }
}

pub(super) fn examine_backups(status: &FleetStatus, config: &Config, report: &mut Report) {
    match from_timestamp(status.last_backup) {
        _ if config.backup.keep == Some(0) => {
            report.warn("backups", "none are taken", "take `keep = 0` out of config.toml")
        }
        None => report.ok("backups", "the first is taken ten minutes after Fleet starts"),
        taken if config.backup.folder.is_none() => {
            let detail = format!("the last is {} old, and is on the disk that it is a backup of", age(taken));
            report.warn(
                "backups",
                detail,
                "set `folder` under [backup] in config.toml to one on another disk",
            );
        }
        taken => report.ok("backups", format_args!("the last is {} old", age(taken))),
    }
}
