//! What every surface makes of the API's messages, so that all say the same.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use fleet_core::text::{amount, headline, reveal, roughly};
use jiff::SignedDuration;

use crate::{
    Artifact, Duty, FleetStatus, Landing, ProposedTask, Pull, SayReply, Session, StatusRequest,
    SubmitRequest, TaskDetail, TaskState, TaskSummary, duty,
};

/// What a state of anything means to the person who sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    Good,
    Busy,
    Waiting,
    Bad,
    Quiet,
}

impl Tone {
    pub fn of(state: impl Display) -> Self {
        match state.to_string().as_str() {
            "online" | "done" | "succeeded" | "installed" => Self::Good,
            "running" | "working" | "checking" | "landing" | "installing" => Self::Busy,
            "blocked" | "review" | "draining" | "unauthorised" | "pending" | "lost" => Self::Waiting,
            "failed" | "offline" => Self::Bad,
            _ => Self::Quiet,
        }
    }
}

/// What a line of a patch is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum PatchLine {
    /// The first of a file's.
    File,
    /// The rest, up to its first hunk.
    Header,
    Hunk,
    Added,
    Removed,
    Context,
}

impl PatchLine {
    /// Each line with what it is, and with nothing in it hidden.
    pub fn all(patch: &str) -> impl Iterator<Item = (Self, String)> {
        patch.split_terminator('\n').scan(Self::File, |kind, line| {
            *kind = kind.then(line);
            Some((*kind, reveal(line)))
        })
    }

    /// What `line` is, if it comes after one of these. An added line can look just like a header.
    pub fn then(self, line: &str) -> Self {
        match (self, line.as_bytes()) {
            (_, [b'd', b'i', b'f', b'f', b' ', ..]) => Self::File,
            (_, [b'@', b'@', ..]) => Self::Hunk,
            (Self::File | Self::Header, _) => Self::Header,
            (_, [b'+', ..]) => Self::Added,
            (_, [b'-', ..]) => Self::Removed,
            _ => Self::Context,
        }
    }
}

impl TaskState {
    /// In the order of a task's life.
    pub const ALL: [Self; 10] = [
        Self::Todo,
        Self::Ready,
        Self::Running,
        Self::Checking,
        Self::Review,
        Self::Landing,
        Self::Blocked,
        Self::Done,
        Self::Failed,
        Self::Cancelled,
    ];

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl TaskSummary {
    /// Its name, or else its goal's first line.
    pub fn label(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.title)
    }
}

/// Each task's parents among `tasks`, by their places. A subtask's creator counts as one.
pub fn parents_among(tasks: &[&TaskSummary]) -> Vec<Vec<usize>> {
    let places: HashMap<_, _> = tasks.iter().enumerate().map(|(place, task)| (&task.id, place)).collect();
    let parents = |task: &&TaskSummary| {
        // A request comes after the tasks that it has planned.
        let follows_it = |creator| places.get(creator).is_some_and(|it| tasks[*it].after.contains(&task.id));
        let creator =
            task.creator.iter().filter(|creator| !task.after.contains(creator) && !follows_it(*creator));
        task.after.iter().chain(creator).filter_map(|id| places.get(id).copied()).collect()
    };
    tasks.iter().map(parents).collect()
}

impl TaskDetail {
    /// Those of its options that are set, and what it has used.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let task = self.task.clone().unwrap_or_default();
        let attached: Vec<_> = self.attachments.iter().map(|file| file.name.as_str()).collect();
        let used = self.usage.as_ref().filter(|usage| usage.runs > 0);
        those_set([
            ("pull request", self.pull.as_ref().map_or_default(Pull::told)),
            ("role", task.role().into()),
            ("model", self.model().into()),
            ("priority", if task.priority == 0 { String::new() } else { task.priority.to_string() }),
            ("gate", if self.gate { "a person approves its result".into() } else { String::new() }),
            ("turf", self.turf.join(", ")),
            ("check", self.check().into()),
            ("tests first", self.tests.join(", ")),
            ("reviewer", self.reviewer().into()),
            ("on", self.on().into()),
            ("needs", self.needs.join(", ")),
            ("attached", attached.join(", ")),
            ("secrets", self.secrets.join(", ")),
            ("budget", self.budget().into()),
            ("used", used.map_or_default(|it| format!("{} tokens, {}", amount(it.tokens), it.cost))),
            ("key", self.key().into()),
            ("subtask of", task.creator().into()),
        ])
    }

    /// Of the artifacts of each name, the one that came last.
    pub fn artifacts(&self) -> Vec<Artifact> {
        let all = self.attempts.iter().flat_map(|attempt| &attempt.artifacts);
        all.map(|file| (&file.name, file.clone())).collect::<BTreeMap<_, _>>().into_values().collect()
    }
}

impl Pull {
    pub fn told(&self) -> String {
        self.url.as_ref().map_or(self.reason.clone(), |url| format!("{url} ({})", self.reason))
    }
}

impl ProposedTask {
    /// All that approving it would allow.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let limit = self.timeout_seconds.map(|seconds| roughly(SignedDuration::from_secs(seconds.into())));
        those_set([
            ("turf", if self.turf.is_empty() { "everything".into() } else { self.turf.join(", ") }),
            ("check", self.check().into()),
            ("tests first", self.tests.join(", ")),
            ("time limit", limit.unwrap_or_default()),
            ("is given", self.grants.join(", ")),
        ])
    }
}

fn those_set<const N: usize>(settings: [(&'static str, String); N]) -> Vec<(&'static str, String)> {
    settings.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

impl Artifact {
    /// Its name without its folders.
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

impl FleetStatus {
    pub fn count(&self, state: TaskState) -> u64 {
        self.tasks.get(&state.to_string()).copied().unwrap_or_default()
    }

    /// Each with the name of its machine.
    pub fn sessions(&self) -> impl Iterator<Item = (&str, &Session)> {
        self.workers.iter().flat_map(|worker| worker.sessions.iter().map(|it| (worker.name.as_str(), it)))
    }

    /// Each state that any task is in, with how many are.
    pub fn counts(&self) -> impl Iterator<Item = (TaskState, u64)> {
        TaskState::ALL.into_iter().map(|state| (state, self.count(state))).filter(|(_, count)| *count > 0)
    }
}

impl StatusRequest {
    pub const BRIEF: Self = Self { brief: true };
    pub const WHOLE: Self = Self { brief: false };
}

impl SayReply {
    /// What has become of the message.
    pub fn fate(&self) -> &'static str {
        match self.task.as_ref().map(TaskSummary::state) {
            _ if self.delivered => "Delivered.",
            _ if self.is_script => "It is in the thread, but this task is a script, which gets no messages.",
            Some(TaskState::Running) => {
                "Queued: the agent gets it when its turn ends, or else its next session does."
            }
            Some(TaskState::Blocked) => "Queued for its next session, which waits for `fleet unblock`.",
            Some(TaskState::Review) => "It is in the thread, which its agent reads if you reject it.",
            _ => "Queued: no agent is running, so it is in the thread for the next session, if there is one.",
        }
    }
}

impl Landing {
    /// In one line.
    pub fn what(&self) -> String {
        match (&self.summary, &self.goal) {
            (Some(text), _) | (None, Some(text)) => headline(text),
            (None, None) if self.by == "upstream" => "New commits from upstream".into(),
            (None, None) => "Pushed".into(),
        }
    }
}

impl Duty {
    /// Those that each run submits.
    pub fn tasks(&self) -> &[SubmitRequest] {
        match &self.kind {
            Some(duty::Kind::Task(task)) => std::slice::from_ref(task),
            Some(duty::Kind::Request(request)) => request.task.as_slice(),
            Some(duty::Kind::Plan(plan)) => &plan.tasks,
            Some(duty::Kind::Briefing(())) | None => &[],
        }
    }
}
