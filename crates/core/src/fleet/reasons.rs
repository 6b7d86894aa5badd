//! Why each task is where it is, and what would move it.

use super::schedule::Demand;
use super::subtasks::held_reason;
use super::{Fleet, Node};
use crate::attempt::Purpose;
use crate::id::AttemptId;
use crate::member::Sandbox;
use crate::name::{Name, closest};
use crate::repo::RULES;
use crate::stage::Stage;
use crate::steering::Progress;
use crate::task::{Status, Task, TaskState, WorkResult};
use crate::text::{roughly, some_of};

const PARENTS_ASKED: usize = 20;
const PAUSED: &str = "the fleet is paused, until `fleet resume`";

impl Fleet {
    /// What the task is doing or waiting for, or how it ended. The first line can stand alone.
    pub fn reason(&self, task: &Task) -> String {
        let errand = match &task.stage {
            _ if task.tests_to_prove().is_some() => "its tests alone, which must fail".into(),
            _ if !matches!(task.state.status(), Status::Ready | Status::Running) => {
                return self.situation(task);
            }
            Stage::Work | Stage::Gather => return self.situation(task),
            Stage::Review { aspect, .. } => format!("review of its {aspect}"),
            Stage::Integration => "review of the whole".into(),
            Stage::Plan => "planning".into(),
            Stage::Split => "splitting it".into(),
        };
        format!("{errand}: {}", self.situation(task))
    }

    fn situation(&self, task: &Task) -> String {
        let branch = task.target.as_ref().map_or_default(|target| target.branch.to_string());
        match &task.state {
            TaskState::Held => held_reason(),
            TaskState::Todo => self.waiting_for_tasks(task),
            TaskState::Stopping => self.stopping(task),
            TaskState::Syncing
                if let Some((_, why)) =
                    task.target.as_ref().and_then(|it| self.lanes.get(it)?.failed_fetch.as_ref()) =>
            {
                format!("waiting for upstream, which could not be fetched: {why}")
            }
            TaskState::Syncing => format!("fetching upstream, to merge it into {branch}"),
            TaskState::Checking { failure: Some(_), attempt: Some(_), .. } => {
                format!("it failed the check, which is being tried on {branch} alone")
            }
            TaskState::CatchingUp => format!("merging {branch} into its work"),
            TaskState::Ready => self.waiting_for_slot(task),
            TaskState::Running { attempt } | TaskState::Checking { attempt: Some(attempt), .. } => {
                self.doing(*attempt)
            }
            TaskState::OnTrial { .. } => self.trying(task),
            TaskState::Queued { .. } if self.can_check(task) => {
                format!("waiting its turn to land on {branch}")
            }
            TaskState::Checking { .. } if let Some(last) = self.checked_with(task) => {
                format!("being checked together with {}", last.label())
            }
            TaskState::Queued { .. } | TaskState::Checking { .. } => {
                let hindrance = self.hindrance(&Demand::of(task, Purpose::Check));
                hindrance
                    .map_or("waiting for a free check slot".into(), |it| format!("its check can't run: {it}"))
            }
            TaskState::Review { result } if result.changes_rules() => {
                format!("it changes the rules in {RULES}, so it waits for a person to approve or reject it")
            }
            TaskState::Review { .. } => "waiting for a person to approve or reject it".into(),
            TaskState::Proposed { why, .. } => why.clone(),
            TaskState::Landing => format!("landing on {branch}"),
            TaskState::Blocked { reason, .. } if reason.trim().is_empty() => {
                "waiting for a person's answer".into()
            }
            TaskState::Blocked { reason, .. } | TaskState::Failed { reason } => reason.trim_start().into(),
            TaskState::Done { commit: Some(commit) } => format!("landed on {branch} as {commit:.8}"),
            TaskState::Done { .. } if task.lead.spec_file.is_some() || task.stage == Stage::Gather => {
                "all its tasks are done".into()
            }
            TaskState::Done { .. } if task.spec.is_request() => "answered".into(),
            TaskState::Done { commit: None } if task.target.is_some() => "finished with no change".into(),
            TaskState::Done { commit: None } => "finished".into(),
            TaskState::Cancelled => "it was cancelled".into(),
        }
    }

    /// The commands that would move the task, or whatever is in its way.
    pub fn remedies(&self, task: &Task) -> Vec<String> {
        let id = task.id;
        match &task.state {
            TaskState::Todo => {
                let Some(obstacle) = self.obstacle(id) else {
                    let ready =
                        self.unmet(id).filter(|parent| parent.state == TaskState::Ready).take(PARENTS_ASKED);
                    return ready
                        .map(|parent| self.remedies(parent))
                        .find(|it| !it.is_empty())
                        .unwrap_or_default();
                };
                let is_dead_parent =
                    obstacle.state.status().is_finished() && task.after.contains(&obstacle.id);
                let drop_it = is_dead_parent.then(|| format!("fleet edit {id} --not-after {}", obstacle.id));
                self.remedies(obstacle).into_iter().chain(drop_it).collect()
            }
            TaskState::Ready => self.remedies_for(&Demand::of(task, Purpose::Work), task),
            TaskState::Queued { .. } | TaskState::Checking { attempt: None, .. }
                if !self.checks(task).is_empty() =>
            {
                self.remedies_for(&Demand::of(task, Purpose::Check), task)
            }
            TaskState::OnTrial { .. } => {
                vec![format!("fleet edit {id} --clear launch    # to go on without it")]
            }
            TaskState::Held => vec![format!("fleet approve {id}"), format!("fleet cancel {id}")],
            TaskState::Review { .. } => {
                let look = task.latest_work().map(|_| format!("fleet checkout {id} DIR"));
                look.into_iter()
                    .chain([format!("fleet approve {id}"), format!("fleet reject {id} REASON")])
                    .collect()
            }
            TaskState::Proposed { .. } => {
                vec![
                    format!("fleet show {id}"),
                    format!("fleet approve {id}"),
                    format!("fleet reject {id} REASON"),
                ]
            }
            TaskState::Blocked { result: None, .. } if let Some(payer) = self.spent_payer(task) => {
                vec![format!("fleet edit {} --budget MORE && fleet unblock {id}", payer.id)]
            }
            TaskState::Blocked { result, .. }
                if task.objection.is_some() && (result.is_some() || task.spec.is_request()) =>
            {
                vec![
                    format!("fleet unblock {id} ANSWER"),
                    format!("fleet allow {id}    # to let it go on as it is"),
                ]
            }
            TaskState::Blocked { result: Some(WorkResult { untried: Some(_), .. }), .. } => vec![
                format!("fleet unblock {id}    # to try the same build again"),
                format!("fleet edit {id} --clear launch && fleet unblock {id}    # to go on without it"),
            ],
            TaskState::Blocked { is_parked: true, .. } => {
                vec![format!("fleet unblock {id}    # to try again as it is")]
            }
            TaskState::Blocked { result: Some(_), .. } if !task.spec.turf.is_empty() => vec![
                format!("fleet unblock {id} ANSWER"),
                format!("fleet edit {id} --turf PATH && fleet unblock {id}    # to land it as it is"),
            ],
            TaskState::Blocked { .. } => vec![format!("fleet unblock {id} ANSWER")],
            TaskState::Failed { .. } | TaskState::Cancelled => vec![format!("fleet retry {id}")],
            _ => Vec::new(),
        }
    }

    fn remedies_for(&self, demand: &Demand, task: &Task) -> Vec<String> {
        if self.can_place(demand) {
            return self.is_paused().then(|| "fleet resume".into()).into_iter().collect();
        }
        let wake =
            self.nodes().filter(|node| demand.suits(node)).take(3).map(|node| match node.is_online() {
                true if node.short_of_disk.is_some() => "fleet gc --older-than 1h".into(),
                true => format!("fleet worker resume {}", node.name),
                false => format!("fleet up    # on {}", node.name),
            });
        let placement = &task.spec.placement;
        let loosen = [("on", placement.on.is_some()), ("needs", !placement.needs.is_empty())];
        let loosen = loosen.into_iter().filter(|(_, is_set)| *is_set);
        let loosen = loosen.map(|(option, _)| format!("fleet edit {} --clear {option}", task.id));
        wake.chain(loosen).chain(["fleet invite    # to add a worker that can".into()]).collect()
    }

    /// For a task that waits for a slot, why each worker isn't running it.
    pub fn verdicts(&self, task: &Task) -> Vec<(&Name, String)> {
        let demand = Demand::of(task, Purpose::Work);
        let nodes = self.nodes().filter(|_| task.state == TaskState::Ready);
        nodes.map(|node| (&node.name, self.verdict(node, task, &demand))).collect()
    }

    /// How many tasks like it start before a ready task does.
    pub fn ahead_of(&self, task: &Task) -> usize {
        if task.state == TaskState::Ready { self.ready.ahead_of(task) } else { 0 }
    }

    fn verdict(&self, node: &Node, task: &Task, demand: &Demand) -> String {
        let Some(profile) = node.profile() else { return "has never connected".into() };
        let engine = (!profile.engines.contains(&demand.engine)).then(|| demand.engine.to_string());
        let labels = demand.placement.needs.iter().filter(|need| !profile.has(need)).cloned();
        let lacks: Vec<_> = engine.into_iter().chain(labels).collect();

        match &demand.placement.on {
            Some(only) if *only != node.name => format!("is not {only}"),
            _ if profile.slots == 0 => "runs no agents".into(),
            _ if profile.sandbox == Sandbox::Unavailable => "has no sandbox".into(),
            _ if !lacks.is_empty() => format!("lacks {}", lacks.join(" and ")),
            _ if !node.is_online() || self.is_draining(node) || node.short_of_disk.is_some() => {
                self.absence(node)
            }
            _ if self.pause_of(node, &demand.engine).is_some() => {
                format!("has its account for {} paused", demand.engine)
            }
            _ if node.free_slots(Purpose::Work) == 0 => "has no free slot".into(),
            _ => self.doubt_about(node, task).unwrap_or("could take it".into()),
        }
    }

    fn waiting_for_tasks(&self, task: &Task) -> String {
        let Some(obstacle) = self.obstacle(task.id) else {
            let labels = self.unmet(task.id).map(Task::label);
            return format!("waiting for {}", some_of(labels, self.unmet_count(task.id)));
        };
        let (trouble, remedy) = match obstacle.state.status() {
            Status::Failed => ("failed", "retry"),
            Status::Cancelled => ("was cancelled", "retry"),
            Status::Blocked => ("is blocked", "unblock"),
            _ => ("needs approval", "approve"),
        };
        // A newer task may have the same name.
        format!(
            "waiting for {}, which {trouble}; `fleet {remedy} {}` would move it",
            obstacle.label(),
            obstacle.id
        )
    }

    fn waiting_for_slot(&self, task: &Task) -> String {
        let demand = Demand::of(task, Purpose::Work);
        self.hindrance(&demand).unwrap_or_else(|| match &demand.quota {
            Some((role, most)) if self.is_over_quota(&demand) => {
                format!("waiting for its role {}, which runs {most} at a time", role.name)
            }
            _ if let Some((holder, phone)) = self.phone_holder(&demand.devices) => {
                format!(
                    "waiting for {}, which has the phone {phone}",
                    self.tasks.get(&holder.task).map_or_default(Task::label)
                )
            }
            _ if let Some((node, doubt)) =
                self.takers(&demand).find_map(|it| Some(it).zip(self.doubt_about(it, task))) =>
            {
                format!("waiting for a free slot; {} {doubt}", node.name)
            }
            _ => self.occupant(&demand).map_or("waiting for a free slot".into(), |(holder, path)| {
                format!("waiting for {}, whose turf also has {path}", holder.label())
            }),
        })
    }

    /// Why a free slot would not be enough.
    pub(super) fn hindrance(&self, demand: &Demand) -> Option<String> {
        let Some(node) = self.takers(demand).next() else { return Some(self.lack(demand)) };
        let pause =
            || self.pause_of(node, &demand.engine).filter(|_| self.with_open_account(demand).is_none());
        let by_hand = self.is_paused().then(|| PAUSED.into());
        by_hand
            .or_else(|| self.budget_obstacle(&demand.engine))
            .or_else(|| Some(self.describe_pause(pause()?)))
    }

    pub(super) fn lack(&self, demand: &Demand) -> String {
        let Demand { engine, placement, .. } = demand;
        let wants =
            [engine.to_string()].iter().chain(&placement.needs).cloned().collect::<Vec<_>>().join(" and ");
        let nearest = self.nodes().filter(|node| demand.suits(node)).max_by_key(|node| node.heard);

        match (nearest, &placement.on) {
            (Some(node), Some(name)) => format!("it must run on {name}, which {}", self.absence(node)),
            (Some(node), None) if node.is_online() && node.short_of_disk.is_some() => {
                format!("no worker with {wants} takes work; {} {}", node.name, self.absence(node))
            }
            (Some(node), None) if node.is_online() => {
                format!(
                    "every online worker with {wants} is draining; `fleet worker resume {}` would move it",
                    node.name
                )
            }
            (Some(node), None) => {
                format!("no online worker has {wants}; {} has it and {}", node.name, self.absence(node))
            }
            (None, Some(name)) if self.node_named(name).is_err() => {
                format!("it must run on {name}, which was removed from the fleet")
            }
            (None, Some(name)) => format!("it must run on {name}, which has no slot with {wants}"),
            (None, None) => match placement.needs.iter().find_map(|need| self.label_like(need)) {
                Some(label) => format!("no worker has {wants}; did you mean {label}?"),
                None => format!("no worker has {wants}; set one up and restart it, or invite another"),
            },
        }
    }

    /// The label that was likely meant, if no worker has one with that key.
    fn label_like(&self, need: &str) -> Option<String> {
        let key = need.split('=').next()?;
        let known = self.nodes().filter_map(Node::profile).flat_map(|profile| profile.labels.keys());
        closest(key, known.map(String::as_str)).filter(|label| label != key)
    }

    fn absence(&self, node: &Node) -> String {
        match node.heard {
            _ if node.is_online() => node.shortage().unwrap_or("is draining".into()),
            Some(heard) => format!("went offline {} ago", roughly(self.now.duration_since(heard))),
            None => "is offline".into(),
        }
    }

    /// The task whose check under way is this one's too.
    fn checked_with(&self, task: &Task) -> Option<&Task> {
        self.batch(task.target.as_ref()?).pop().filter(|last| last.state.attempt().is_some())
    }

    fn trying(&self, task: &Task) -> String {
        let Some(delivery) = self.trials(task.id).next() else { return String::new() };
        match self.delivery_reason(delivery) {
            wait if wait.is_empty() => format!("its build is being tried on {}", delivery.device),
            wait => format!("its build is to be tried on {}, and is {wait}", delivery.device),
        }
    }

    fn stopping(&self, task: &Task) -> String {
        let node = task.stopped.and_then(|id| self.nodes.get(&self.attempts.get(&id)?.node));
        let offline =
            node.filter(|node| !node.is_online()).map(|node| format!(", which {}", self.absence(node)));
        let name = node.map_or_default(|node| node.name.as_str());
        format!("waiting for its last session to stop on {name}{}", offline.unwrap_or_default())
    }

    fn doing(&self, id: AttemptId) -> String {
        let Some(attempt) = self.attempts.get(&id) else { return String::new() };
        match self.nodes.get(&attempt.node) {
            Some(node) if !node.is_online() => {
                let (name, absence, limit) = (&node.name, self.absence(node), self.settings.reassign_after);
                format!("{name} {absence}; the task moves after {limit:#} of silence, if another can take it")
            }
            Some(node) if node.uploading.contains(&id) => format!("uploading from {}", node.name),
            _ if attempt.purpose == Purpose::Check => format!("being checked on {}", attempt.worker),
            _ => {
                let Some(Progress { activity, action, context, .. }) = self.progress(id) else {
                    return format!("{} is working on {}", attempt.engine, attempt.worker);
                };
                let context: String = context.iter().map(|context| format!(", {context}")).collect();
                let action = if action.is_empty() { String::new() } else { format!(": {action}") };
                format!("{} is {activity} on {}{context}{action}", attempt.engine, attempt.worker)
            }
        }
    }
}
