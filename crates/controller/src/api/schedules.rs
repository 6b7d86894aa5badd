//! Adding schedules, and preparing the runs that the core says are due.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fleet_core::actor::Actor;
use fleet_core::hash::Digest;
use fleet_core::input::Input;
use fleet_core::name::Name;
use fleet_core::plan::{Applied, Plan};
use fleet_core::rejection::Rejection;
use fleet_core::repo::Target;
use fleet_core::schedule::{Duty, Prepared, Run, Schedule, Stretch, Trigger};
use fleet_core::task::Task;
use fleet_core::text::headline;
use fleet_core::{Fleet, Malformed};
use fleet_link::crypto::{random_id, sha256};
use fleet_proto::add_schedule_request::{Clock, Trigger as Wanted, Watch};
use fleet_proto::duty::Kind;
use fleet_proto::{self as pb, to_timestamp};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::intake::{Intake, parse_all, parse_one};
use super::{Api, submit};
use crate::Error;

const START_PATIENCE: Duration = Duration::from_secs(10);

impl Api {
    pub(super) async fn add_schedule(
        &self,
        by: Actor,
        request: pb::AddScheduleRequest,
    ) -> Result<pb::Schedule, Error> {
        let (name, duty): (Name, _) = (request.name.parse()?, request.duty.unwrap_or_default());
        let trigger = match request.trigger.ok_or(Rejection::Empty("the trigger"))? {
            Wanted::Clock(Clock { cron, zone }) => Trigger::Clock { cron: cron.parse()?, zone, next: None },
            Wanted::OnLand(watch) => self.watch_for(watch).await?,
        };
        let (zone, sample) = (zone_of(&trigger)?, self.run_of(&name, duty.clone(), None).await?);

        let schedule = Box::new(Schedule {
            id: random_id(),
            name: name.clone(),
            title: title(&duty),
            trigger,
            duty: self.keep(&duty).await?,
            is_quiet: request.quiet,
            is_wanted: false,
            last_run: None,
            last_task: None,
            trouble: None,
        });
        let spec = if let Run::Task(draft) = &sample { Some(draft.spec.clone()) } else { None };
        let look = move |fleet: &Fleet, planned: Vec<Applied>| {
            let warning = spec.and_then(|spec| fleet.warning(&spec));
            let warning = warning.or_else(|| planned.into_iter().find_map(|task| task.warning));
            fleet.schedule_named(&name).map(|it| pb::Schedule { warning, ..describe(fleet, it) })
        };
        Ok(self.state.decide_then(by, Input::AddSchedule { schedule, zone, sample }, look).await??)
    }

    pub(super) async fn list_schedules(&self) -> Result<pb::ScheduleList, Error> {
        let list = |fleet: &Fleet| describe_all(fleet).collect();
        Ok(pb::ScheduleList { schedules: self.state.read(list).await? })
    }

    /// Returns once the run has started, unless it waits for the one before it.
    pub(super) async fn run_schedule(&self, by: Actor, name: &str) -> Result<pb::Schedule, Error> {
        let name: Name = name.parse()?;
        self.state.decide(by, Input::RunSchedule(name.clone())).await?;

        let asked = name.clone();
        let is_settled = move |fleet: &Fleet| {
            fleet.open_run(&asked).next().is_some()
                || !fleet.schedule_named(&asked).is_ok_and(|it| it.is_wanted)
        };
        timeout(START_PATIENCE, self.state.until(is_settled)).await.unwrap_or(Ok(()))?;
        Ok(self.state.read(move |fleet| fleet.schedule_named(&name).map(|it| describe(fleet, it))).await??)
    }

    pub(super) async fn remove_schedule(&self, by: Actor, name: &str) -> Result<(), Error> {
        self.state.decide(by, Input::RemoveSchedule(name.parse()?)).await
    }

    pub(crate) async fn prepare_runs(
        self: Arc<Self>,
        mut due: mpsc::Receiver<Schedule>,
    ) -> Result<(), Error> {
        while let Some(schedule) = due.recv().await {
            let (zone, touching) = (zone_of(&schedule.trigger), self.touching(&schedule.trigger).await);
            let run = match &zone {
                Ok(_) => self.next_run(&schedule).await.map_err(|error| error.to_string()),
                Err(error) => Err(error.to_string()),
            };
            let prepared = Prepared { schedule, zone: zone.unwrap_or(TimeZone::UTC), touching, run };
            self.state.tell(Input::Prepared(Box::new(prepared))).await?;
        }
        Ok(())
    }

    /// A stretch that can't be read may well touch the paths.
    async fn touching(&self, trigger: &Trigger) -> Vec<Stretch> {
        let Trigger::Landing { target, paths, unseen } = trigger else { return Vec::new() };
        let (repository, mut touching) = (self.hub.repository(target.repo), Vec::new());
        for stretch in unseen {
            let changed = repository.changed_paths(stretch.from, &stretch.to.to_string()).await.ok();
            if changed.is_none_or(|files| files.iter().any(|file| paths.iter().any(|path| path.holds(file))))
            {
                touching.push(stretch.clone());
            }
        }
        touching
    }

    async fn next_run(&self, schedule: &Schedule) -> Result<Run, Error> {
        self.run_of(&schedule.name, self.duty_of(schedule).await?, schedule.last_run).await
    }

    async fn duty_of(&self, schedule: &Schedule) -> Result<pb::Duty, Error> {
        let Duty::Tasks { request, .. } = schedule.duty else {
            return Ok(pb::Duty { kind: Some(Kind::Briefing(())) });
        };
        let bytes = fs_err::tokio::read(self.blobs.path(request)).await?;
        Ok(pb::Duty::decode(bytes.as_slice()).map_err(std::io::Error::other)?)
    }

    async fn run_of(&self, name: &Name, duty: pb::Duty, since: Option<Timestamp>) -> Result<Run, Error> {
        if duty.tasks().iter().any(|task| task.key.is_some()) {
            return Err(Error::BadRequest(
                "a task with a key runs only once, so a schedule's has none".into(),
            ));
        }
        let mut intake = Intake::new(self);
        let run = match duty.kind.ok_or(Rejection::Empty("the duty"))? {
            Kind::Task(task) => Run::Task(Box::new(intake.draft(task, None).await?)),
            Kind::Request(request) => {
                Run::Task(Box::new(self.draft_request(request, None, &mut intake).await?))
            }
            // No `fleet apply` of the same file is taken for one of its runs.
            Kind::Plan(plan) => Run::Plan(Plan {
                digest: sha256(name.as_str().as_bytes()),
                source: Some(format!("the schedule {name}")),
                again: true,
                dry_run: false,
                ..submit::take_in(plan, None, &mut intake).await?
            }),
            Kind::Briefing(()) => Run::Briefing(self.briefing(since).await?),
        };
        intake.store().await.map(|()| run)
    }

    async fn keep(&self, duty: &pb::Duty) -> Result<Duty, Error> {
        if let Some(Kind::Briefing(())) = duty.kind {
            return Ok(Duty::Briefing);
        }
        let files = duty.tasks().iter().flat_map(|task| &task.attachments);
        let attachments = files.map(|file| file.sha256.parse()).collect::<Result<Vec<Digest>, _>>()?;
        let bytes = duty.encode_to_vec();
        self.blobs.put(sha256(&bytes), bytes.len() as u64, bytes.as_slice()).await?;
        Ok(Duty::Tasks { request: sha256(&bytes), attachments })
    }

    async fn watch_for(&self, Watch { repo, branch, paths }: Watch) -> Result<Trigger, Error> {
        let trunk =
            self.state.read(move |fleet| fleet.repo_named(&repo).map(|repo| repo.trunk_target())).await??;
        let target = Target { branch: parse_one(&branch)?.unwrap_or(trunk.branch), ..trunk };
        if paths.is_empty() {
            return Err(Rejection::Empty("the list of paths").into());
        }
        Ok(Trigger::Landing { target, paths: parse_all(&paths)?, unseen: Vec::new() })
    }
}

fn zone_of(trigger: &Trigger) -> Result<TimeZone, Malformed> {
    let Trigger::Clock { zone, .. } = trigger else { return Ok(TimeZone::UTC) };
    TimeZone::get(zone)
        .map_err(|_| Malformed::new(zone, "a time zone that the controller knows, like Europe/Berlin"))
}

fn title(duty: &pb::Duty) -> String {
    let goal = duty.tasks().first().map_or_default(|task| headline(&task.goal));
    match (&duty.kind, duty.tasks().len()) {
        (Some(Kind::Briefing(())), _) => "a briefing".into(),
        (Some(Kind::Request(_)), _) => format!("a request: {goal}"),
        (_, count @ 2..) => format!("a plan of {count} tasks: {goal}"),
        _ => goal,
    }
}

/// It goes through the board once, however many there are.
pub(super) fn describe_all(fleet: &Fleet) -> impl Iterator<Item = pb::Schedule> {
    let mut runs: HashMap<_, Vec<_>> = HashMap::new();
    for task in fleet.tasks() {
        task.spec.scheduled.iter().for_each(|it| runs.entry(&it.name).or_default().push(task));
    }
    fleet.schedules().map(move |it| describe_with(fleet, it, runs.remove(&it.name).into_iter().flatten()))
}

fn describe(fleet: &Fleet, schedule: &Schedule) -> pb::Schedule {
    describe_with(fleet, schedule, fleet.open_run(&schedule.name))
}

fn describe_with<'a>(
    fleet: &Fleet,
    schedule: &Schedule,
    run: impl Iterator<Item = &'a Task>,
) -> pb::Schedule {
    let described = pb::Schedule {
        name: schedule.name.to_string(),
        title: schedule.title.clone(),
        next: schedule.next().map(to_timestamp),
        last: schedule.last_run.map(to_timestamp),
        last_task: schedule.last_task.map(|task| task.to_string()),
        open_task: run.min_by_key(|task| task.seq).map(|task| task.id.to_string()),
        trouble: schedule.trouble.clone(),
        quiet: schedule.is_quiet,
        ..Default::default()
    };
    match &schedule.trigger {
        Trigger::Clock { cron, zone, .. } => {
            pb::Schedule { cron: Some(cron.to_string()), zone: Some(zone.clone()), ..described }
        }
        Trigger::Landing { target, paths, .. } => pb::Schedule {
            repo: fleet.repo(target.repo).map(|repo| repo.name.to_string()),
            branch: Some(target.branch.to_string()),
            on_land: paths.iter().map(ToString::to_string).collect(),
            ..described
        },
    }
}
