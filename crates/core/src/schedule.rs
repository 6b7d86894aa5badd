//! Work that starts by the clock, or when something lands.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::hash::{CommitId, Digest};
use crate::id::{ScheduleId, TaskId};
use crate::name::Name;
use crate::path::RepoPath;
use crate::plan::{Draft, Plan};
use crate::repo::Target;
use crate::{Malformed, limits};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// New each time that it is added.
    pub id: ScheduleId,
    pub name: Name,
    /// One line that says what it does.
    pub title: String,
    pub trigger: Trigger,
    pub duty: Duty,
    /// No notice is sent of a run that ends well.
    pub is_quiet: bool,
    /// A person has asked for a run.
    pub is_wanted: bool,
    pub last_run: Option<Timestamp>,
    /// The first task of that run.
    pub last_task: Option<TaskId>,
    /// Why its last run could not be started.
    pub trouble: Option<String>,
}

impl Schedule {
    /// When its next run is due, if that is known.
    pub fn next(&self) -> Option<Timestamp> {
        match &self.trigger {
            Trigger::Clock { next, .. } => *next,
            Trigger::Landing { unseen, .. } => {
                let (first, last) = unseen.first().zip(unseen.last())?;
                Some((last.ended + limits::LANDINGS_SETTLE).min(first.began + limits::LONGEST_SETTLING))
            }
        }
    }

    /// To add a schedule again is how it is edited, so a run that was owed still is, unless its trigger is now another.
    pub(crate) fn take_over(&mut self, earlier: Self) {
        (self.is_wanted, self.last_run, self.last_task) =
            (earlier.is_wanted, earlier.last_run, earlier.last_task);
        let is_same = match (&self.trigger, &earlier.trigger) {
            (Trigger::Clock { cron, zone, .. }, Trigger::Clock { cron: its, zone: its_zone, .. }) => {
                (cron, zone) == (its, its_zone)
            }
            (
                Trigger::Landing { target, paths, .. },
                Trigger::Landing { target: its, paths: its_paths, .. },
            ) => (target, paths) == (its, its_paths),
            _ => false,
        };
        if is_same {
            self.trigger = earlier.trigger;
        }
    }

    pub(crate) fn blobs(&self) -> impl Iterator<Item = Digest> {
        let blobs = match &self.duty {
            Duty::Tasks { request, attachments } => Some(attachments.iter().chain([request])),
            Duty::Briefing => None,
        };
        blobs.into_iter().flatten().copied()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// `next` stays in the past until a run has started, so all that are missed meanwhile make one.
    Clock { cron: Cron, zone: String, next: Option<Timestamp> },
    /// `unseen` has landed since its last run began, and has yet to be held against `paths`.
    Landing { target: Target, paths: Vec<RepoPath>, unseen: Vec<Stretch> },
}

/// Commits that landed one after another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub from: CommitId,
    pub to: CommitId,
    pub began: Timestamp,
    pub ended: Timestamp,
    /// The schedules that led to them.
    pub causes: BTreeSet<Name>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Duty {
    /// `request` is the blob of the call that makes them. It is taken in anew for each run, which so has the roles of its day.
    Tasks {
        request: Digest,
        attachments: Vec<Digest>,
    },
    Briefing,
}

/// One run, ready to start.
#[derive(Debug, Clone)]
pub enum Run {
    Task(Box<Draft>),
    Plan(Plan),
    Briefing(String),
}

/// The shell's answer to a schedule that is due.
#[derive(Debug, Clone)]
pub struct Prepared {
    /// As it was then.
    pub schedule: Schedule,
    /// The rules of its time zone, which the core can't look up.
    pub zone: TimeZone,
    /// Those of its unseen stretches that touch its paths.
    pub touching: Vec<Stretch>,
    pub run: Result<Run, String>,
}

/// Marks a task of a run, and whatever that task makes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scheduled {
    pub name: Name,
    /// It tells one run from another.
    pub began: Timestamp,
    /// Its own schedule, and those whose landings led to this run. What it lands starts none of them.
    pub causes: BTreeSet<Name>,
    pub is_quiet: bool,
}

/// A time of day that the clocks skip runs as soon as they have, and one that they repeat runs once.
#[derive(Debug, Clone, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct Cron(String);

impl Cron {
    pub fn after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let second = Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(zone.clone());
        Some(pattern(&self.0)?.find_next_occurrence(&second, false).ok()?.timestamp())
    }
}

fn pattern(text: &str) -> Option<croner::Cron> {
    CronParser::builder()
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .sloppy_ranges(true)
        .build()
        .parse(text)
        .ok()
}

impl FromStr for Cron {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let tidy = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if tidy.len() <= limits::KEY_BYTES && pattern(&tidy).is_some() {
            return Ok(Self(tidy));
        }
        Err(Malformed::new(
            text,
            "a cron expression: write minute, hour, day, month and weekday, like '30 2 * * mon-fri'",
        ))
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
