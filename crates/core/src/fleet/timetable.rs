//! When schedules run.
//!
//! The shell prepares a run that is due. One decision then both submits it and moves its schedule on, so a restart
//! neither doubles a run nor loses one.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use super::Fleet;
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::TaskId;
use crate::limits;
use crate::name::Name;
use crate::past::Past;
use crate::plan::Plan;
use crate::rejection::{Kind, Rejection};
use crate::repo::Target;
use crate::schedule::{Prepared, Run, Schedule, Scheduled, Stretch, Trigger};
use crate::task::Task;
use crate::text::clip;

impl Fleet {
    pub fn schedules(&self) -> impl Iterator<Item = &Schedule> {
        self.schedules.values()
    }

    pub fn schedule_named(&self, name: &Name) -> Result<&Schedule, Rejection> {
        let known = self.schedules.keys().map(Name::as_str);
        self.schedules.get(name).ok_or_else(|| Rejection::unknown(Kind::Schedule, name.as_str(), known))
    }

    /// The unfinished tasks of its runs. While there is one, no other run starts.
    pub fn open_run<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = &'a Task> {
        self.tasks().filter(move |task| task.spec.scheduled.as_ref().is_some_and(|it| it.name == *name))
    }

    /// A task of an earlier run isn't retried beside a later one.
    pub(super) fn check_overlap(&self, task: &Task) -> Result<(), Rejection> {
        let Some(own) = task.spec.scheduled.as_ref().filter(|_| task.status().is_finished()) else {
            return Ok(());
        };
        let other = self.open_run(&own.name).find(|other| other.spec.scheduled.as_ref() != Some(own));
        other.map_or(Ok(()), |other| Err(Rejection::RunOpen { schedule: own.name.clone(), task: other.id }))
    }

    /// `sample` is what a run would be now, so that a mistake is refused at once and not in the night.
    pub(super) fn add_schedule(
        &mut self,
        mut schedule: Schedule,
        zone: &TimeZone,
        sample: Run,
        past: &dyn Past,
    ) -> Result<(), Rejection> {
        if !self.schedules.contains_key(&schedule.name) && self.schedules.len() >= limits::SCHEDULES {
            return Err(Rejection::TooMany { what: "schedules", limit: limits::SCHEDULES });
        }
        if let Trigger::Clock { cron, next, .. } = &mut schedule.trigger {
            *next = Some(cron.after(self.now, zone).ok_or(Rejection::NeverDue)?);
        }
        match sample {
            Run::Task(mut draft) => {
                self.check_draft(&mut draft)?;
                draft.after.iter().try_for_each(|typed| past.find(typed).map(drop))?;
            }
            Run::Plan(plan) => self.apply(Plan { dry_run: true, ..plan }, past)?,
            Run::Briefing(_) => {}
        }

        if let Some(earlier) = self.schedules.get(&schedule.name) {
            schedule.take_over(earlier.clone());
        }
        self.record(EventKind::ScheduleAdded, &schedule.name, schedule.title.clone());
        self.keep_schedule(schedule);
        Ok(())
    }

    /// A run that has begun goes on.
    pub(super) fn remove_schedule(&mut self, name: &Name) -> Result<(), Rejection> {
        self.schedule_named(name)?;
        self.schedules.remove(name);
        self.record(EventKind::ScheduleRemoved, name, "");
        self.save(Change::ScheduleRemoved(name.clone()));
        Ok(())
    }

    pub(super) fn want_run(&mut self, name: &Name) -> Result<(), Rejection> {
        self.keep_schedule(Schedule { is_wanted: true, ..self.schedule_named(name)?.clone() });
        self.record(EventKind::ScheduleWanted, name, "");
        self.ask_for_due_runs();
        Ok(())
    }

    pub(super) fn ask_for_due_runs(&mut self) {
        let is_due = |schedule: &&Schedule| {
            (schedule.is_wanted || schedule.next().is_some_and(|next| next <= self.now))
                && !self.preparing.contains(&schedule.id)
                && self.open_run(&schedule.name).next().is_none()
        };
        let due: Vec<_> = self.schedules().filter(is_due).cloned().collect();
        self.preparing.extend(due.iter().map(|schedule| schedule.id));
        self.decision.due.extend(due);
    }

    pub(super) fn prepared(&mut self, prepared: Prepared, past: &dyn Past) {
        let Prepared { schedule: asked, zone, touching, run } = prepared;
        let is_awaited = self.preparing.remove(&asked.id) && self.open_run(&asked.name).next().is_none();
        let current = self.schedules.get(&asked.name).filter(|it| it.id == asked.id && is_awaited);
        let Some(mut schedule) = current.cloned() else { return };

        let has_reason = std::mem::take(&mut schedule.is_wanted)
            | match &mut schedule.trigger {
                Trigger::Clock { cron, next, .. } => {
                    *next = next.filter(|next| *next > self.now).or_else(|| cron.after(self.now, &zone));
                    true
                }
                Trigger::Landing { unseen, .. } => {
                    let seen =
                        if let Trigger::Landing { unseen, .. } = &asked.trigger { unseen.len() } else { 0 };
                    unseen.drain(..seen);
                    !touching.is_empty()
                }
            };
        if has_reason {
            let causes = touching.into_iter().flat_map(|stretch| stretch.causes).collect();
            self.start_run(&mut schedule, run, causes, past);
        }
        self.keep_schedule(schedule);
    }

    fn start_run(
        &mut self,
        schedule: &mut Schedule,
        run: Result<Run, String>,
        mut causes: BTreeSet<Name>,
        past: &dyn Past,
    ) {
        // It starts from the tip, which has all that has landed.
        if let Trigger::Landing { unseen, .. } = &mut schedule.trigger {
            unseen.clear();
        }
        causes.insert(schedule.name.clone());
        let mark =
            Scheduled { name: schedule.name.clone(), began: self.now, causes, is_quiet: schedule.is_quiet };

        match run.and_then(|run| self.submit_run(run, &mark, past).map_err(|refusal| refusal.to_string())) {
            Ok(()) => {
                let task = self.decision.applied.first().map(|applied| applied.id);
                (schedule.last_run, schedule.last_task, schedule.trouble) = (Some(self.now), task, None);
                self.record(EventKind::ScheduleRan, &schedule.name, schedule.title.clone());
            }
            Err(trouble) => {
                let trouble = clip(&trouble, limits::NOTE_BYTES).into_owned();
                if schedule.trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
                    self.record(EventKind::ScheduleFailed, &schedule.name, trouble);
                }
            }
        }
    }

    fn submit_run(&mut self, run: Run, mark: &Scheduled, past: &dyn Past) -> Result<(), Rejection> {
        match run {
            Run::Task(mut draft) => {
                draft.spec.scheduled = Some(mark.clone());
                draft.spec.name.get_or_insert_with(|| mark.name.clone());
                self.submit(*draft, past)?;
            }
            Run::Plan(mut plan) => {
                plan.tasks.iter_mut().for_each(|(draft, _)| draft.spec.scheduled = Some(mark.clone()));
                self.apply(plan, past)?;
            }
            Run::Briefing(text) => self.send_briefing(&text),
        }
        Ok(())
    }

    pub(super) fn send_briefing(&mut self, text: &str) {
        self.record_event(EventKind::BriefingSent, None, None, clip(text, limits::NOTE_BYTES).into());
    }

    /// A target has moved between two commits, by a task's work or from outside.
    pub(super) fn stir_schedules(
        &mut self,
        moved: &Target,
        (from, to): (CommitId, CommitId),
        task: Option<TaskId>,
    ) {
        let mark = task.and_then(|task| self.tasks.get(&task)?.spec.scheduled.as_ref());
        let causes = mark.map_or_default(|mark| mark.causes.clone());
        let is_stirred = |schedule: &&Schedule| {
            matches!(&schedule.trigger, Trigger::Landing { target, .. } if target == moved && from != to)
                && !causes.contains(&schedule.name)
        };

        for mut schedule in self.schedules().filter(is_stirred).cloned().collect::<Vec<_>>() {
            let Trigger::Landing { unseen, .. } = &mut schedule.trigger else { continue };
            match unseen.last_mut().filter(|_| !self.preparing.contains(&schedule.id)) {
                Some(last) if last.to == from && last.causes == causes => {
                    (last.to, last.ended) = (to, self.now)
                }
                _ => unseen.push(Stretch {
                    from,
                    to,
                    began: self.now,
                    ended: self.now,
                    causes: causes.clone(),
                }),
            }
            self.keep_schedule(schedule);
        }
    }

    /// Why each that won't run until a person acts won't.
    pub(super) fn stuck_schedules(&self) -> impl Iterator<Item = String> {
        self.schedules().filter_map(|schedule @ Schedule { name, .. }| {
            if let Some(trouble) = &schedule.trouble {
                return Some(format!(
                    "the schedule {name} can't start: {trouble}; mend that, and `fleet schedule run {name}`"
                ));
            }
            schedule.next().filter(|next| *next <= self.now)?;
            let stuck =
                self.open_run(name).filter(|task| !self.can_move(task.id)).min_by_key(|task| task.seq)?;
            let obstacle = self.obstacle(stuck.id).unwrap_or(stuck);
            Some(format!("the schedule {name} is due, but its last run is held up by {}", obstacle.id))
        })
    }

    fn keep_schedule(&mut self, schedule: Schedule) {
        self.save(Change::Schedule(Box::new(schedule.clone())));
        self.schedules.insert(schedule.name.clone(), schedule);
    }
}
