//! `fleet status`

use fleet_proto::concern::Subject;
use fleet_proto::{Concern, FleetStatus, StatusRequest, Worker, from_timestamp, worker};

use super::{device, forge, repo};
use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, WAITING, age, paint, print_as, section, table};

const CONCERNS_SHOWN: usize = 20;

pub(crate) async fn run(json: bool) -> Result<(), Failure> {
    let status =
        operator::connect().await?.fleet().status(StatusRequest { brief: !json }).await?.into_inner();
    Ok(print_as(json, &status, describe)?)
}

pub(super) fn describe(status: &FleetStatus) -> String {
    let sections = [
        status.paused.then(|| paint(WAITING, "Paused: no session starts until `fleet resume`.") + "\n"),
        section("Needs you", &attention(&status.attention)),
        section("Machines", &table("  ", status.workers.iter().flat_map(machine))),
        section("Phones", &device::list("  ", &status.devices)),
        section("Repositories", &repo::list("  ", &status.repos)),
        section("Pull requests", &forge::list("  ", &status.pulls)),
        section("Tasks", &counts(status)),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn attention(concerns: &[Concern]) -> String {
    let rows = concerns.iter().take(CONCERNS_SHOWN).map(|concern| {
        let reason = Cell::plain(&concern.reason);
        match &concern.subject {
            Some(Subject::Task(task)) => {
                [Cell::new(DIM, &task.id), Cell::new(BOLD, task.label()), Cell::state(task.state()), reason]
            }
            Some(Subject::Worker(name)) => {
                [Cell::new(DIM, "machine"), Cell::new(BOLD, name), Cell::plain(""), reason]
            }
            Some(Subject::Device(name)) => {
                [Cell::new(DIM, "phone"), Cell::new(BOLD, name), Cell::plain(""), reason]
            }
            None => [Cell::new(DIM, "fleet"), Cell::plain(""), Cell::plain(""), reason],
        }
    });
    let more = concerns.len().saturating_sub(CONCERNS_SHOWN);
    table("  ", rows)
        + &if more > 0 { format!("  and {more} more; see `fleet list`\n") } else { String::new() }
}

/// One row, and another for each further session.
pub(super) fn machine(worker: &Worker) -> impl Iterator<Item = [Cell; 4]> {
    let sessions = worker.sessions.iter().map(|it| {
        let context = it.context_percent.map(|percent| format!("context {percent}%"));
        let facts =
            [Some(it.activity.clone()), Some(age(from_timestamp(it.started))), it.state.clone(), context];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        format!("{}  {} ({facts})  {}", it.task, it.title, it.action()).trim_end().to_owned()
    });
    let heard = from_timestamp(worker.last_heard).map(|heard| format!("last heard {} ago", age(Some(heard))));
    let idle = match worker.state() {
        worker::State::Online if worker.shortage.is_some() => worker.shortage.clone(),
        worker::State::Online if worker.slots == 0 => Some("runs no agents".into()),
        worker::State::Online | worker::State::Draining => worker.sessions.is_empty().then(|| "idle".into()),
        _ => Some(heard.unwrap_or_else(|| "not heard from since the controller started".into())),
    };

    let mut lead = Some([
        Cell::new(BOLD, &worker.name),
        Cell::state(worker.state()),
        Cell::plain(super::worker::load(worker)),
    ]);
    idle.map(|idle| Cell::new(DIM, idle)).into_iter().chain(sessions.map(Cell::plain)).map(move |doing| {
        let [name, state, load] = lead.take().unwrap_or_else(|| [""; 3].map(Cell::plain));
        [name, state, load, doing]
    })
}

fn counts(status: &FleetStatus) -> String {
    let counts: Vec<_> = status.counts().map(|(state, count)| format!("{count} {state}")).collect();
    format!(
        "  {}\n",
        if counts.is_empty() { "none yet; start one with `fleet run`".into() } else { counts.join(", ") }
    )
}
