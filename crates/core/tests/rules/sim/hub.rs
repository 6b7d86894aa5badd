//! A stand-in for the git hub, whose commits are only ids.

use std::collections::{BTreeMap, VecDeque};

use fleet_core::autonomy::Rebuff;
use fleet_core::decision::Effect;
use fleet_core::hash::CommitId;

use fleet_core::input::Input;
use fleet_core::merge::{CaughtUp, Merge, MergeRequest, Stack, Upstream};
use fleet_core::repo::Candidate;
use fleet_core::rules::Rules;
use fleet_core::schedule::{Prepared, Run, Schedule, Trigger};
use jiff::tz::TimeZone;

use super::draft;

#[derive(Debug)]
pub struct Squash {
    pub onto: CommitId,
    pub request: MergeRequest,
}

#[derive(Default)]
pub struct Hub {
    pub effects: VecDeque<Effect>,
    pub due: VecDeque<Schedule>,
    /// What every schedule runs, in place of one plain task.
    pub run: Option<Result<Run, String>>,
    /// The commits that touch no schedule's paths.
    pub elsewhere: Vec<CommitId>,
    pub holds_merges: bool,
    pub holds_moves: bool,
    /// What the next merge gives, in place of a new commit.
    pub next_merge: Option<Merge>,
    /// What the next catch-up gives, in place of a clean merge.
    pub next_catch_up: Option<Result<CaughtUp, String>>,
    /// Every merge changes `.fleet`.
    pub changes_rules: bool,
    /// The tip and the work behind each commit that a catch-up made.
    pub catch_ups: BTreeMap<CommitId, (CommitId, CommitId)>,
    /// The request behind each commit that a merge made.
    pub merges: BTreeMap<CommitId, Squash>,
    /// What the next fetch gives, in place of nothing new.
    pub next_fetch: Option<Upstream>,
    pub fetches: u32,
    /// The tip of upstream's trunk, which has no other commit that a task needs.
    pub upstream: Option<CommitId>,
    /// Each commit that was offered to upstream, and what that answers unless it takes them.
    pub offered: Vec<CommitId>,
    pub rebuff: Option<Rebuff>,
    /// A commit that someone has taken out of upstream.
    pub purged: Option<CommitId>,
    /// What is read from any commit.
    pub rules: Rules,
    /// Each commit that trunk has moved to.
    pub trunk: Vec<CommitId>,
    commits: u64,
}

impl Hub {
    pub fn commit(&mut self) -> CommitId {
        self.commits += 1;
        format!("{:08x}{:032}", self.commits, 0).parse().expect("forty hex digits")
    }

    /// Carries out the oldest effect, unless it is held.
    pub fn perform(&mut self) -> Option<Input> {
        if let Some(schedule) = self.due.pop_front_if(|_| !self.holds_merges) {
            return Some(Input::Prepared(Box::new(self.prepare(schedule))));
        }
        let is_held = |effect: &Effect| match effect {
            Effect::Merge { .. } | Effect::CatchUp { .. } | Effect::Fetch(_) | Effect::Send { .. } => {
                self.holds_merges
            }
            Effect::Move { .. } => self.holds_moves,
        };
        let next = self.effects.iter().position(|effect| !is_held(effect))?;

        Some(match self.effects.remove(next)? {
            Effect::Merge { target, onto, requests } => {
                Input::Merged { target, stack: self.stack(onto, requests) }
            }
            Effect::Fetch(fetch) => {
                self.fetches += 1;
                let commit = self.upstream.filter(|_| fetch.replaces).unwrap_or(fetch.onto);
                let lacks = fetch.needs.iter().copied().filter(|need| Some(*need) != self.upstream).collect();
                let upstream = self.next_fetch.take().unwrap_or(Upstream::Merged { commit, lacks });
                Input::Fetched { fetch, upstream }
            }
            Effect::Send { target, url, commit, after: Some(after) } if self.purged == Some(after) => {
                Input::Sent { target, url, commit, result: Err(Rebuff::Rewritten) }
            }
            Effect::Send { target, url, commit, .. } => {
                self.offered.push(commit);
                Input::Sent { target, url, commit, result: self.rebuff.clone().map_or(Ok(()), Err) }
            }
            Effect::CatchUp { task, onto, work, .. } => {
                let result = self.next_catch_up.take().unwrap_or_else(|| Ok(self.catch_up(onto, work)));
                Input::CaughtUp { task, onto, work, result }
            }
            Effect::Move { target, new, reads_rules } => {
                if self.trunk.last() != Some(&new) {
                    self.trunk.push(new);
                }
                Input::Moved { target, tip: new, rules: reads_rules.then(|| self.rules.clone()) }
            }
        })
    }

    /// The tasks' commits that lead up to this one, oldest first, since the last that wasn't a task's.
    pub fn line_to(&self, commit: CommitId) -> Vec<CommitId> {
        let Some(squash) = self.merges.get(&commit) else { return Vec::new() };
        [self.line_to(squash.onto), vec![commit]].concat()
    }

    fn prepare(&self, schedule: Schedule) -> Prepared {
        let mut touching =
            if let Trigger::Landing { unseen, .. } = &schedule.trigger { unseen.clone() } else { Vec::new() };
        touching.retain(|stretch| !self.elsewhere.contains(&stretch.to));
        let plain = || Ok(Run::Task(Box::new(draft(schedule.name.as_str(), &[]))));
        Prepared { zone: zone(), touching, run: self.run.clone().unwrap_or_else(plain), schedule }
    }

    fn stack(&mut self, base: CommitId, requests: Vec<MergeRequest>) -> Stack {
        let mut stack = Stack::on(base);
        for request in requests {
            let Some(onto) = stack.top() else { break };
            let merge = self.next_merge.take().unwrap_or_else(|| self.squash(onto, request.clone()));
            stack.add(request, merge);
        }
        stack
    }

    fn squash(&mut self, onto: CommitId, request: MergeRequest) -> Merge {
        let commit = self.commit();
        let tests_only = (!request.tests.is_empty()).then(|| self.commit());
        self.merges.insert(commit, Squash { onto, request });
        Merge::Clean(Candidate { onto, commit, changes_rules: self.changes_rules, tests_only })
    }

    fn catch_up(&mut self, onto: CommitId, work: CommitId) -> CaughtUp {
        let commit = self.commit();
        self.catch_ups.insert(commit, (onto, work));
        CaughtUp { commit, conflicts: Vec::new() }
    }
}

/// Central Europe's. In 2030 its clocks skip 02:00 to 03:00 on 31 March, and repeat that hour on 27 October.
pub fn zone() -> TimeZone {
    TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").expect("the rule is well formed")
}
