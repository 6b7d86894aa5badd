//! `fleet schedule`

use std::path::PathBuf;

use clap::ArgGroup;
use fleet_link::client::Client;
use fleet_proto::add_schedule_request::{Clock, Trigger, Watch};
use fleet_proto::duty::Kind;
use fleet_proto::{AddScheduleRequest, AskRequest, Duty, Schedule, ScheduleName, from_timestamp};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::{apply, run};
use crate::failure::{Exit, Failure};
use crate::here::Here;
use crate::operator;
use crate::options::{Identity, Options};
use crate::output::{BAD, BOLD, Cell, DIM, PLAIN, note, print_as, table, warn};
use crate::plan::PlanFile;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a goal, a plan, a request or a briefing by the clock or after landings, in place of any schedule of that name
    Add(Box<Add>),
    /// List the schedules, each with its next run
    List,
    /// Start a run now, or as soon as the last has ended
    Run { name: String },
    /// Delete a schedule; a run that has begun goes on
    Remove { name: String },
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("when").required(true), group = ArgGroup::new("what").required(true).args(["goal", "goal_file", "plan", "briefing"]))]
pub(crate) struct Add {
    /// What to call it, and its task
    #[arg(value_name = "NAME")]
    schedule: String,
    /// What each run is to do; `-` reads it from standard input
    goal: Option<String>,
    /// Minute, hour, day, month and weekday, like '30 2 * * mon-fri'
    #[arg(long, value_name = "EXPR", group = "when")]
    cron: Option<String>,
    /// Its time zone, like Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "ZONE", conflicts_with = "on_land")]
    tz: Option<String>,
    /// Run after work lands in this file or folder; `.` is the whole repository
    #[arg(long, value_name = "PATH", group = "when", conflicts_with = "no_repo")]
    on_land: Vec<String>,
    /// The goal is a request, as for `fleet ask`
    #[arg(long, conflicts_with_all = ["plan", "briefing"])]
    ask: bool,
    /// Carry out that request's plan without waiting for your approval
    #[arg(long, requires = "ask")]
    yes: bool,
    /// Apply this plan, as it is now, anew at each run
    #[arg(long, value_name = "PLAN.toml", conflicts_with_all = ["Options", "branch", "key"])]
    plan: Option<PathBuf>,
    /// Send a briefing of all since its last run to every channel
    #[arg(long, conflicts_with_all = ["Options", "key", "quiet"])]
    briefing: bool,
    /// Send no notice of a run that ends well
    #[arg(long)]
    quiet: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    identity: Identity,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let client = operator::connect().await?;
    let schedule = match command {
        Command::Add(args) => add(&client, *args).await?,
        Command::Run { name } => client.schedules().run_schedule(ScheduleName { name }).await?.into_inner(),
        Command::List => {
            let schedules = client.schedules().list_schedules(()).await?.into_inner().schedules;
            if schedules.is_empty() && !json {
                note("There is no schedule. Add one with `fleet schedule add`.");
            }
            return Ok(print_as(json, &schedules, |schedules| list(schedules))?);
        }
        Command::Remove { name } => {
            client.schedules().remove_schedule(ScheduleName { name: name.clone() }).await?;
            note(format_args!("Removed {name}."));
            return Ok(());
        }
    };
    schedule.warning.iter().for_each(warn);
    Ok(print_as(json, &schedule, |schedule| list(std::slice::from_ref(schedule)))?)
}

async fn add(client: &Client, args: Add) -> Result<Schedule, Failure> {
    let Add { schedule: name, goal, cron, tz, on_land, ask, yes, plan, briefing, quiet, options, identity } =
        args;
    if briefing && cron.is_some() && (identity.repo.is_some() || identity.branch.is_some()) {
        return Err(Failure::new("a briefing is of the whole fleet")
            .hint("drop --repo and --branch")
            .exit(Exit::Usage));
    }
    let trigger = Some(match cron {
        Some(cron) => Trigger::Clock(Clock { cron, zone: tz.map_or_else(own_zone, Ok)? }),
        None => Trigger::OnLand(Watch {
            repo: watched(&identity).await?,
            branch: identity.branch.clone(),
            paths: on_land,
        }),
    });
    let add = async |kind| {
        let request = AddScheduleRequest { name, trigger, duty: Some(Duty { kind: Some(kind) }), quiet };
        client.schedules().add_schedule(request).await.map(tonic::Response::into_inner)
    };

    if let Some(path) = plan {
        let file = PlanFile::read(&path)?;
        let (plan, places, _) =
            apply::prepare(client, file.parse()?, (identity.repo, identity.no_repo), false).await?;
        return add(Kind::Plan(plan)).await.map_err(|status| file.explain(status, &places));
    }
    if briefing {
        return Ok(add(Kind::Briefing(())).await?);
    }
    let (task, _) = run::prepare(client, goal, options, identity).await?;
    Ok(add(if ask { Kind::Request(AskRequest { task: Some(task), yes }) } else { Kind::Task(task) }).await?)
}

async fn watched(identity: &Identity) -> Result<String, Failure> {
    let repo =
        if identity.repo.is_some() { identity.repo.clone() } else { Here::find().await?.added_name()? };
    repo.ok_or_else(|| {
        Failure::new("--on-land needs a repository").hint("name one with --repo").exit(Exit::Usage)
    })
}

fn own_zone() -> Result<String, Failure> {
    let zone = TimeZone::system();
    let name = zone.iana_name().or((zone.to_offset(Timestamp::now()) == Offset::UTC).then_some("UTC"));
    name.map(String::from)
        .ok_or_else(|| Failure::new("this machine's time zone has no name").hint("give one with --tz"))
}

fn list(schedules: &[Schedule]) -> String {
    let heading = ["NAME", "WHEN", "NEXT", "LAST", "DOES"].map(|word| Cell::new(DIM, word));
    let rows = schedules.iter().map(|it| {
        let zone = TimeZone::get(it.zone()).unwrap_or_else(|_| TimeZone::system());
        let time = |time| {
            from_timestamp(time)
                .map(|it| it.to_zoned_datetime(zone.clone()).strftime("%a %F %R %Z").to_string())
        };
        let when = match &it.cron {
            Some(cron) => format!("{cron} in {}", it.zone()),
            None => format!("{} of {}/{}", it.on_land.join(", "), it.repo(), it.branch()),
        };
        let next = match (&it.open_task, time(it.next)) {
            (Some(task), _) if from_timestamp(it.next).is_some_and(|next| next <= Timestamp::now()) => {
                format!("once {task} has ended")
            }
            (_, next) => {
                next.unwrap_or_else(|| if it.cron.is_some() { "never" } else { "after a landing" }.into())
            }
        };
        let last = match &it.trouble {
            Some(trouble) => Cell::new(BAD, format_args!("could not start: {trouble}")),
            None => Cell::new(
                PLAIN,
                time(it.last).iter().chain(&it.last_task).cloned().collect::<Vec<_>>().join(", "),
            ),
        };
        [Cell::new(BOLD, &it.name), Cell::plain(when), Cell::plain(next), last, Cell::plain(&it.title)]
    });
    if schedules.is_empty() { String::new() } else { table("", [heading].into_iter().chain(rows)) }
}
