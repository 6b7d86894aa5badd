//! The controller's state and rules: an input and the time go in, and a [`Decision`] comes out.
//!
//! Only unfinished work is held, and the rest is asked of the [`Past`]. Each file below handles one family of
//! inputs; after any of them, whatever can now start is started, in the same decision.

mod approval;
mod attempts;
mod autonomy;
mod backlog;
mod budgets;
mod builds;
mod chores;
mod commands;
mod concerns;
mod controls;
mod deliveries;
mod disks;
mod editing;
mod endings;
mod enrolment;
mod graph;
mod guests;
mod landing;
mod memory;
mod phones;
mod plans;
mod presence;
mod pulls;
mod quotas;
mod reasons;
mod repos;
mod requests;
mod restore;
mod reviews;
mod rights;
mod roles;
mod schedule;
mod setbacks;
mod sign_ins;
mod skills;
mod snapshot;
mod steering;
mod submission;
mod subtasks;
mod tasks;
mod timetable;
mod turfs;
mod upstream;
mod wiki;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

pub use self::chores::{Chore, ChoreRecord};
pub use self::concerns::{Concern, Subject};
pub use self::controls::Controls;
pub use self::presence::Node;
pub use self::snapshot::Snapshot;
use self::{graph::Graph, landing::Lane, phones::Phone, schedule::ReadyQueue};
use crate::actor::Actor;
use crate::attempt::Attempt;
use crate::decision::{Change, Decision};
use crate::event::{Event, EventKind};
use crate::hash::Digest;
use crate::id::{AttemptId, Epoch, IdSource, MemberId, ProposalId, RepoId, ScheduleId, TaskId};
use crate::input::Input;
use crate::limits;
use crate::member::{Incarnation, Invitation, Member};
use crate::name::Name;
use crate::past::Past;
use crate::protocol::{Order, Stamp, ToNode};
use crate::rejection::Rejection;
use crate::repo::{Repo, Target};
use crate::role::Role;
use crate::schedule::Schedule;
use crate::skill::Skill;
use crate::task::{Status, Task};
use crate::usage::Budget;
use crate::wiki::Proposal;

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// How long a worker may be silent before its tasks move to another.
    pub reassign_after: SignedDuration,
    pub daily_budget: Budget,
    /// Days begin at midnight here.
    pub zone: Offset,
}

impl Default for Settings {
    fn default() -> Self {
        Self { reassign_after: limits::REASSIGN_AFTER, daily_budget: Budget::default(), zone: Offset::UTC }
    }
}

#[derive(Debug)]
pub struct Fleet {
    settings: Settings,
    ids: IdSource,
    stamp: Stamp,
    /// The last place given to a task or a delivery.
    last_seq: u64,
    now: Timestamp,
    /// Silence before this moment may be the controller's own fault, so it isn't held against a node.
    listening_since: Timestamp,

    controls: Controls,
    members: BTreeMap<MemberId, Member>,
    invitations: BTreeMap<Digest, Invitation>,
    nodes: BTreeMap<MemberId, Node>,
    repos: BTreeMap<RepoId, Repo>,
    lanes: BTreeMap<Target, Lane>,
    phones: BTreeMap<Name, Phone>,
    roles: BTreeMap<Name, Arc<Role>>,
    skills: BTreeMap<Name, Skill>,
    proposals: BTreeMap<ProposalId, Proposal>,
    schedules: BTreeMap<Name, Schedule>,
    /// The schedules whose runs the shell has been asked for.
    preparing: BTreeSet<ScheduleId>,
    /// A task is large, and a hash table would keep room for twice the most that it ever had.
    tasks: BTreeMap<TaskId, Task>,
    graph: Graph,
    attempts: HashMap<AttemptId, Attempt>,
    ready: ReadyQueue,
    counts: BTreeMap<Status, u64>,

    /// Who is behind what is being decided.
    actor: Actor,
    decision: Decision,
    /// The tasks that have finished in this decision, which the past doesn't know yet.
    just_finished: HashMap<TaskId, Task>,
}

impl Fleet {
    pub fn decide(
        &mut self,
        input: Input,
        by: Actor,
        now: Timestamp,
        past: &dyn Past,
    ) -> Result<Decision, Rejection> {
        self.advance_clock(now);
        self.acting_as(by, |fleet| fleet.handle(input, past))?;

        self.move_stranded_attempts();
        self.start_installs();
        self.advance_lanes(past);
        self.start_ready_tasks();
        self.find_obstacles();
        self.just_finished = HashMap::new();
        Ok(std::mem::take(&mut self.decision))
    }

    fn handle(&mut self, input: Input, past: &dyn Past) -> Result<(), Rejection> {
        let is_for_sessions = matches!(
            input,
            Input::Subtask { .. }
                | Input::Plan(_)
                | Input::Command { .. }
                | Input::Publish { .. }
                | Input::Install { .. }
                | Input::UseDevice { .. }
                | Input::Retain(_)
                | Input::Forget { .. }
                | Input::WikiMoved { .. }
                | Input::Propose(_)
                | Input::Discuss { .. }
        );
        if matches!(self.actor, Actor::Agent { .. }) && !is_for_sessions {
            return Err(commands::NOT_FOR_SESSIONS);
        }

        match input {
            Input::Submit(draft) => self.submit(*draft, past)?,
            Input::Apply(plan) => self.apply(plan, past)?,
            Input::Subtask { goal, options, after, wait } => {
                self.add_subtask((goal, *options), after, wait, past)?
            }
            Input::Plan(sketch) => self.take_sketch(sketch, past)?,
            Input::Edit { task, edit } => self.edit(task, *edit, past)?,
            Input::Command { task, command, words, seen } => {
                self.command(task, command, &words, seen, past)?
            }
            Input::AddRole(role) => self.add_role(role),
            Input::RemoveRole { name } => self.remove_role(&name)?,
            Input::AddSkill(skill) => self.add_skill(skill)?,
            Input::TrustSkill { name, seen } => self.trust_skill(&name, &seen)?,
            Input::RemoveSkill { name } => self.remove_skill(&name)?,
            Input::SetLens { lens, text } => self.set_lens(lens, text),
            Input::Secret { name, is_set } => {
                self.record(if is_set { EventKind::SecretSet } else { EventKind::SecretRemoved }, &name, "")
            }
            Input::Hold { worker, is_held, reason } => self.hold(worker, is_held, &reason)?,
            Input::Retain(fact) => self.retain(*fact, past)?,
            Input::Correction { task, words } => self.learn(task, &words, past)?,
            Input::Forget { fact, scope } => self.forget(&fact, &scope, past)?,
            Input::WikiMoved { tip, pages } => self.wiki_moved(tip, pages),
            Input::Propose(proposal) => self.propose_rules(*proposal)?,
            Input::Discuss { proposal, text } => self.discuss(&proposal, text)?,
            Input::CloseProposal { id, is_accepted } => self.close_proposal(id, is_accepted)?,
            Input::AddSchedule { schedule, zone, sample } => {
                self.add_schedule(*schedule, &zone, sample, past)?
            }
            Input::RunSchedule(name) => self.want_run(&name)?,
            Input::RemoveSchedule(name) => self.remove_schedule(&name)?,
            Input::Prepared(prepared) => self.prepared(*prepared, past),
            Input::Briefing(text) => self.send_briefing(&text),
            Input::Invite { secret, role, ttl, guest } => self.invite(secret, role, ttl, guest),
            Input::Enrol { secret, member, rename } => self.enrol(secret, member, rename)?,
            Input::Found { member } => self.found(member, past)?,
            Input::RemoveWorker { name } => self.remove_worker(&name, past)?,
            Input::RemoveOperator { name } => self.remove_operator(&name, past)?,
            Input::AddObserver { id, name } => self.add_observer(id, name)?,
            Input::RemoveObserver { name } => self.remove_observer(&name, past)?,
            Input::OfferLink(link) => self.offer_link(link),
            Input::SignIn { link, browser } => self.follow_link(link, browser)?,
            Input::SignOut(browser) => self.sign_out(browser),
            Input::Channel { name, news } => self.record(news.into(), &name, ""),
            Input::Restored { taken } => self.come_back(taken)?,
            Input::Chore { chore, result } => self.note_chore(chore, result),
            Input::DropChore(chore) => self.drop_chore(chore),
            Input::AddRepo { repo, tip } => self.add_repo(repo, tip)?,
            Input::SetCheck { repo, check } => self.set_check(&repo, check)?,
            Input::SetAutonomy { repo, level, upstream } => self.set_autonomy(&repo, level, upstream)?,
            Input::SetBacklog { repo, label } => self.set_backlog(&repo, label)?,
            Input::Forge { host, is_set } => self.note_forge(&host, is_set),
            Input::AskForPull { task, copy } => self.ask_for_pull(task, copy, past)?,
            Input::TakeIssue { draft, number } => self.take_issue(*draft, number, past)?,
            Input::IssueTold(target) => self.issue_told(&target),
            Input::Sighted { target, url, sighting } => self.sighted(&target, &url, *sighting, past),
            Input::ForgeTrouble { repo, trouble } => self.note_forge_trouble(repo, trouble),
            Input::Push { target, old, new } => self.push(&target, old, new)?,
            Input::AddDevice(device) => self.add_device(device)?,
            Input::RemoveDevice { name } => self.remove_device(&name)?,
            Input::Install { device, builds, launch } => self.install(&device, builds, launch)?,
            Input::Publish { files, apks } => self.publish(files, apks)?,
            Input::Errand { id, via, errand } => self.send_errand(id, &via, errand)?,
            Input::UseDevice { id, device, action } => self.use_device(id, &device, action)?,
            Input::DebugKey { keystore, replace } => self.set_debug_key(keystore, replace)?,
            Input::Message { from, message } => self.receive(from, message, past),
            Input::Checkpoint { attempt, commit } => self.checkpoint(attempt, commit),
            Input::Sweep(sweep) => self.sweep(sweep),
            Input::Merged { target, stack } => self.merged(&target, stack),
            Input::Fetched { fetch, upstream } => self.fetched(fetch, upstream, past),
            Input::Sent { target, url, commit, result } => self.sent(&target, (&url, commit), result),
            Input::CaughtUp { task, onto, work, result } => self.caught_up(task, (onto, work), result),
            Input::Moved { target, tip, rules } => self.moved(&target, tip, rules),
            Input::BusConnected => self.listening_since = self.now,
            Input::Tick => {
                self.notice_silence();
                self.do_what_is_due();
            }
            Input::BusyTick => self.do_what_is_due(),
        }
        Ok(())
    }

    fn do_what_is_due(&mut self) {
        self.stop_overspending();
        self.raise_old_proposals();
        self.ask_for_due_runs();
        self.push_upstream();
    }

    pub fn epoch(&self) -> Epoch {
        self.stamp.epoch
    }

    /// Any task submitted from now on has a higher `seq`.
    pub fn last_seq(&self) -> u64 {
        self.last_seq
    }

    fn next_seq(&mut self) -> u64 {
        self.last_seq += 1;
        self.last_seq
    }

    fn save(&mut self, change: Change) {
        self.decision.changes.push(change);
    }

    /// Does something in another's name.
    fn acting_as<T>(&mut self, actor: Actor, act: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.actor, actor);
        let result = act(self);
        self.actor = before;
        result
    }

    /// For what the rules make of someone's input.
    fn as_fleet(&mut self, act: impl FnOnce(&mut Self)) {
        self.acting_as(Actor::Fleet, act);
    }

    fn record(&mut self, kind: EventKind, name: &Name, detail: impl Into<String>) {
        self.record_event(kind, None, Some(name.clone()), detail.into());
    }

    fn record_for(&mut self, task: TaskId, kind: EventKind, detail: impl Into<String>) {
        let name = self.tasks.get(&task).and_then(|task| task.spec.name.clone());
        self.record_event(kind, Some(task), name, detail.into());
    }

    /// For a task that may not be held.
    fn record_about(&mut self, task: &Task, kind: EventKind, detail: impl Into<String>) {
        self.record_event(kind, Some(task.id), task.spec.name.clone(), detail.into());
    }

    fn record_event(&mut self, kind: EventKind, task: Option<TaskId>, name: Option<Name>, detail: String) {
        self.decision.events.push(Event { time: self.now, kind, by: self.actor.clone(), task, name, detail });
    }

    /// Sends an order to the node's admitted start.
    fn order(&mut self, node: MemberId, order: Order) {
        if let Some(incarnation) = self.nodes.get(&node).and_then(Node::incarnation) {
            self.order_start(node, incarnation, order);
        }
    }

    fn order_start(&mut self, node: MemberId, incarnation: Incarnation, order: Order) {
        self.stamp.seq += 1;
        self.decision.orders.push((node, ToNode { stamp: self.stamp, incarnation, order }));
    }
}
