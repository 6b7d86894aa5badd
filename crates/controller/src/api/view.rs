//! The core's records, as the API describes them.

mod phones;

use fleet_core::attempt::{Attempt, AttemptState, Outcome, Purpose, checkpoint_ref, work_ref};

use fleet_core::plan::{Applied, Draft, Fate};
use fleet_core::repo::{Branch, Repo};
use fleet_core::spec::TaskSpec;
use fleet_core::task::{Status, Task};
use fleet_core::text::clip;
use fleet_core::thread::Message;
use fleet_core::usage::Usage;
use fleet_core::{Fleet, Node};
use fleet_link::transfer;
use fleet_proto::{self as pb, to_timestamp};

pub(super) use self::phones::{delivery, device};

pub(super) fn state(status: Status) -> pb::TaskState {
    match status {
        Status::Todo => pb::TaskState::Todo,
        Status::Review => pb::TaskState::Review,
        Status::Ready => pb::TaskState::Ready,
        Status::Running => pb::TaskState::Running,
        Status::Checking => pb::TaskState::Checking,
        Status::Landing => pb::TaskState::Landing,
        Status::Blocked => pb::TaskState::Blocked,
        Status::Done => pb::TaskState::Done,
        Status::Failed => pb::TaskState::Failed,
        Status::Cancelled => pb::TaskState::Cancelled,
    }
}

pub(super) fn first_line(text: &str) -> String {
    clip(text.lines().next().unwrap_or_default(), 300).into_owned()
}

pub(super) fn words(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

pub(super) fn tasks(fleet: &Fleet, tasks: &[Task]) -> Vec<pb::TaskSummary> {
    tasks.iter().map(|it| task(fleet, it)).collect()
}

pub(super) fn task(fleet: &Fleet, task: &Task) -> pb::TaskSummary {
    let task = task_in_full(fleet, task);
    pb::TaskSummary { reason: first_line(&task.reason), ..task }
}

/// With all of its reason.
pub(super) fn task_in_full(fleet: &Fleet, task: &Task) -> pb::TaskSummary {
    let status = task.status();
    pb::TaskSummary {
        id: task.id.to_string(),
        state: state(status).into(),
        reason: fleet.reason(task),
        submitted: Some(to_timestamp(task.submitted)),
        since: Some(to_timestamp(task.since)),
        after: words(&task.after),
        creator: task.creator().map(|creator| creator.to_string()),
        needs_person: status.waits_for_person()
            || (status == Status::Todo && fleet.obstacle(task.id).is_some()),
        ..spec(&task.spec)
    }
}

fn spec(spec: &TaskSpec) -> pb::TaskSummary {
    pb::TaskSummary {
        name: spec.name.as_ref().map(ToString::to_string),
        title: spec.title.clone(),
        role: spec.role.as_ref().map(|role| role.id.name.to_string()),
        priority: spec.priority,
        is_request: spec.is_request(),
        ..Default::default()
    }
}

/// As much as is known of a task before the core has seen it.
pub(super) fn draft(draft: &Draft) -> pb::TaskSummary {
    spec(&draft.spec)
}

/// A draft, as a dry run has placed it.
pub(super) fn sketched(draft: pb::TaskSummary, applied: &Applied) -> pb::TaskSummary {
    let status = if applied.after.is_empty() { Status::Ready } else { Status::Todo };
    pb::TaskSummary {
        id: applied.id.to_string(),
        state: state(status).into(),
        after: words(&applied.after),
        ..draft
    }
}

pub(super) fn fate(fate: Fate) -> pb::applied::Fate {
    match fate {
        Fate::Created => pb::applied::Fate::Created,
        Fate::Changed => pb::applied::Fate::Changed,
        Fate::Unchanged => pb::applied::Fate::Unchanged,
        Fate::Dropped => pb::applied::Fate::Dropped,
    }
}

pub(super) fn message(message: Message) -> pb::Message {
    let Message { time, by, kind, text, .. } = message;
    pb::Message { time: Some(to_timestamp(time)), by: by.to_string(), kind: kind.to_string(), text }
}

pub(super) fn purpose(purpose: Purpose) -> pb::attempt::Purpose {
    match purpose {
        Purpose::Work => pb::attempt::Purpose::Work,
        Purpose::Check => pb::attempt::Purpose::Check,
        Purpose::Review => pb::attempt::Purpose::Review,
        Purpose::Plan => pb::attempt::Purpose::Plan,
    }
}

pub(super) fn attempt(attempt: &Attempt) -> pb::Attempt {
    let mut view = pb::Attempt {
        id: attempt.id.to_string(),
        number: attempt.number,
        purpose: purpose(attempt.purpose).into(),
        worker: attempt.worker.to_string(),
        engine: attempt.engine.to_string(),
        outcome: pb::attempt::Outcome::Running.into(),
        artifacts: attempt.artifacts().iter().map(transfer::describe).collect(),
        started: Some(to_timestamp(attempt.started)),
        usage: attempt.engine.is_agent().then(|| usage(attempt.usage)),
        work_ref: attempt.work().map(|work| {
            if attempt.checkpoint == Some(work) { checkpoint_ref(attempt.id) } else { work_ref(attempt.id) }
        }),
        ..Default::default()
    };
    if let AttemptState::Superseded { outcome, detail } | AttemptState::Ended { outcome, detail, .. } =
        &attempt.state
    {
        view.detail.clone_from(detail);
        view.set_outcome(match outcome {
            Outcome::Succeeded => pb::attempt::Outcome::Succeeded,
            Outcome::Failed => pb::attempt::Outcome::Failed,
            Outcome::Blocked => pb::attempt::Outcome::Blocked,
            Outcome::Yielded => pb::attempt::Outcome::Yielded,
            Outcome::HandedOff => pb::attempt::Outcome::HandedOff,
            Outcome::Refused => pb::attempt::Outcome::Refused,
            Outcome::OverBudget => pb::attempt::Outcome::OverBudget,
            Outcome::Lost => pb::attempt::Outcome::Lost,
            Outcome::Cancelled => pb::attempt::Outcome::Cancelled,
        });
    }
    if let AttemptState::Ended { at, .. } = &attempt.state {
        view.ended = Some(to_timestamp(*at));
    }
    view
}

pub(super) fn usage(usage: Usage) -> pb::Usage {
    let Usage { runs, tokens, priced, micro_usd } = usage;
    let usd = (priced > 0).then_some(micro_usd as f64 / 1e6);
    pb::Usage { runs, tokens, usd, unpriced_tokens: tokens.saturating_sub(priced), cost: usage.cost() }
}

pub(super) fn repo(fleet: &Fleet, repo: &Repo) -> pb::Repo {
    pb::Repo {
        id: repo.id.to_string(),
        name: repo.name.to_string(),
        trunk: repo.trunk.to_string(),
        tip: fleet.tip(&repo.trunk_target()).map_or_default(|tip| tip.to_string()),
        check: repo.check().cloned(),
        setup: repo.rules.setup.clone(),
        shared: words(&repo.rules.shared),
        upstream: repo.upstream().cloned(),
        autonomy: repo.autonomy.to_string(),
        backlog: repo.open_backlog().cloned(),
    }
}

pub(super) fn pull(fleet: &Fleet, branch: &Branch) -> Option<pb::Pull> {
    let pull = branch.pull.as_ref()?;
    Some(pb::Pull {
        repo: fleet.repo(branch.target.repo)?.name.to_string(),
        branch: branch.target.branch.to_string(),
        task: pull.owner.to_string(),
        state: pull.phase.to_string(),
        reason: fleet.pull_reason(branch),
        number: pull.page.as_ref().map(|page| page.number),
        url: pull.page.as_ref().map(|page| page.url.clone()),
        issue: pull.issue.map(|issue| issue.number),
    })
}

pub(super) fn worker(fleet: &Fleet, node: &Node, most_sessions: usize) -> pb::Worker {
    let profile = node.profile().cloned().unwrap_or_default();
    let mut attempts: Vec<_> = node.attempts().filter_map(|id| fleet.attempt(id)).collect();
    attempts.sort_by_key(|attempt| attempt.started);
    let state = match (node.is_online(), fleet.is_draining(node)) {
        (false, _) => pb::worker::State::Offline,
        (true, false) => pb::worker::State::Online,
        (true, true) => pb::worker::State::Draining,
    };

    pb::Worker {
        name: node.name.to_string(),
        state: state.into(),
        slots: profile.slots,
        running: attempts.len() as u32,
        busy: node.busy_slots(Purpose::Work) as u32,
        sessions: attempts.into_iter().take(most_sessions).map(|attempt| session(fleet, attempt)).collect(),
        os: profile.os,
        arch: profile.arch,
        cores: profile.cores,
        labels: profile.labels,
        engines: profile.engines.iter().map(ToString::to_string).collect(),
        sandbox: profile.sandbox.to_string(),
        version: profile.version,
        shortage: node.shortage(),
        last_heard: node.heard.map(to_timestamp),
    }
}

fn session(fleet: &Fleet, attempt: &Attempt) -> pb::Session {
    let spec = fleet.task(attempt.task).map(|task| &task.spec);
    let title = spec.map(|spec| spec.name.as_ref().map_or_else(|| spec.title.clone(), ToString::to_string));
    let activity = match (&attempt.state, attempt.purpose) {
        (AttemptState::Current, Purpose::Work) => attempt.engine.to_string(),
        (AttemptState::Current, Purpose::Check) => "check".into(),
        (AttemptState::Current, purpose) => format!("{} {purpose}", attempt.engine),
        _ => "stopping".into(),
    };
    let progress = fleet.progress(attempt.id);
    let context = progress.and_then(|progress| progress.context);
    pb::Session {
        task: attempt.task.to_string(),
        title: title.unwrap_or_default(),
        activity,
        started: Some(to_timestamp(attempt.started)),
        state: progress.map(|progress| progress.activity.to_string()),
        action: progress.map(|progress| progress.action.clone()).filter(|action| !action.is_empty()),
        context_tokens: context.map(|context| context.used),
        context_percent: context.and_then(|context| context.percent()),
    }
}
