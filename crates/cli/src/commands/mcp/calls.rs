//! What an outside agent can ask of Fleet. Each answer is the text that the command of the same name prints.

use fleet_core::text::clip;
use fleet_link::client::Client;
use fleet_link::transcript::Transcript;
use fleet_link::transfer;
use fleet_proto::{
    ApproveRequest, AskRequest, DiffRequest, ListRequest, LogsRequest, RetryRequest, SubmitReply,
    SubmitRequest, TaskRequest, TaskState, TellRequest,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::vigil::{Vigil, newest};
use crate::commands::{list, role, show, status};
use crate::failure::Failure;
use crate::here::Here;

/// Every answer goes into a model's context.
const ANSWER_BYTES: usize = 48 << 10;
const LOG_BYTES: u64 = 16 << 10;
/// Hermes gives a tool five minutes.
const WAIT_SECONDS: u64 = 240;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Call {
    /// Show what needs a person, the machines and what each is running, the phones and the repositories
    Status {},
    /// List the unfinished tasks and the newest finished ones
    List {
        /// Only those in this state: todo, ready, running, checking, review, landing, blocked, done, failed or cancelled
        state: Option<String>,
    },
    /// List the roles that a task can take
    Roles {},
    /// Submit one task for one agent, and get its id
    Run {
        /// What is to be done, with all that the agent needs to know
        goal: String,
        /// One word to refer to the task by
        name: Option<String>,
        /// The repository to work in; needed unless the fleet has just one
        repo: Option<String>,
        /// Work in an empty folder instead, and land nothing
        #[serde(default)]
        no_repo: bool,
        /// Start from and land on this branch instead of trunk
        branch: Option<String>,
        role: Option<String>,
        /// Such as claude or codex; with shell, the goal is a script
        engine: Option<String>,
        /// Tasks that must be done first
        #[serde(default)]
        after: Vec<String>,
        /// The only files and folders that it may change
        #[serde(default)]
        turf: Vec<String>,
        /// A command that must pass, besides the repository's own check
        check: Option<String>,
        /// Hold its result until it is approved
        #[serde(default)]
        gate: bool,
        /// Have other agents review its result
        #[serde(default)]
        review: bool,
        /// Globs of the files to keep
        #[serde(default)]
        artifacts: Vec<String>,
        /// Phones to install the APKs among those on
        #[serde(default)]
        install_on: Vec<String>,
        /// Money or tokens, as in 5usd or 2M
        budget: Option<String>,
        /// With a key that has been used, this gives the first task again
        key: Option<String>,
    },
    /// Have a planner answer a question about a repository, or propose tasks that then wait for approval
    Ask {
        request: String,
        /// One word to refer to the request by
        name: Option<String>,
        /// Needed unless the fleet has just one
        repo: Option<String>,
        /// An earlier request that this follows up
        follows: Option<String>,
        /// Money or tokens for all of it, as in 20usd or 10M
        budget: Option<String>,
    },
    /// Wait until a task has ended, has a question or needs approval, and show it; call it again for the rest
    Wait {
        /// Their ids or names; with none, any task that you have yet to be shown so
        #[serde(default)]
        tasks: Vec<String>,
        /// Give up after this long; the default is 240
        timeout_seconds: Option<u64>,
    },
    /// Show a task: how it stands, its summary or question, its plan, its thread and its attempts
    Show { task: String },
    /// Read the end of a task's latest log
    Logs { task: String },
    /// Read a task's change, landed or not
    Diff {
        task: String,
        /// Only which files change, and by how much
        #[serde(default)]
        stat: bool,
    },
    /// Answer a blocked task's question, and let it go on
    Answer { task: String, text: String },
    /// Send a message to a task's running agent, or leave it for the next
    Say { task: String, text: String },
    /// Run a failed, cancelled or blocked task again
    Retry {
        task: String,
        /// What to do differently
        text: Option<String>,
    },
    /// Stop a task and its subtasks; their work is kept
    Cancel { task: String, reason: Option<String> },
    /// Let a result land, or a plan start
    Approve {
        task: String,
        /// The number of the last attempt that you saw; a newer result is then not approved
        attempt: Option<u32>,
    },
    /// Send a result or a plan back to its agent
    Reject { task: String, reason: String },
}

impl Call {
    pub(super) async fn make(self, client: &Client, vigil: &Vigil) -> Result<String, Failure> {
        let (mut fleet, tell) = (client.fleet(), |task, text| TellRequest { task, text, seen: None });
        let answer = match self {
            Self::Status {} => status::describe(&client.overview().await?),
            Self::List { state } => tasks(client, state).await?,
            Self::Roles {} => role::list(&fleet.list_roles(()).await?.get_ref().roles),
            Self::Run {
                goal,
                name,
                repo,
                no_repo,
                branch,
                role,
                engine,
                after,
                turf,
                check,
                gate,
                review,
                artifacts,
                install_on,
                budget,
                key,
            } => {
                let repo = if no_repo { None } else { Some(repo_meant(client, repo).await?) };
                let task = SubmitRequest {
                    goal,
                    name,
                    repo,
                    branch,
                    role,
                    engine,
                    after,
                    turf,
                    check,
                    gate,
                    review,
                    artifacts,
                    install_on,
                    budget,
                    key,
                    ..Default::default()
                };
                receipt(fleet.submit(task).await?.into_inner())
            }
            Self::Ask { request, name, repo, follows, budget } => {
                let repo = Some(repo_meant(client, repo).await?);
                let task = SubmitRequest {
                    goal: request,
                    name,
                    repo,
                    continues: follows,
                    budget,
                    ..Default::default()
                };
                receipt(fleet.ask(AskRequest { task: Some(task), yes: false }).await?.into_inner())
            }
            Self::Wait { tasks, timeout_seconds } => {
                vigil.wait(client, tasks, timeout_seconds.unwrap_or(WAIT_SECONDS)).await?
            }
            Self::Show { task } => show::describe(fleet.show(TaskRequest { task }).await?.get_ref()),
            Self::Logs { task } => logs(client, task).await?,
            Self::Diff { task, stat } => {
                transfer::patch(client, DiffRequest { task, stat }, 2 * ANSWER_BYTES).await?.0
            }
            Self::Answer { task, text } => list::row(fleet.unblock(tell(task, text)).await?.get_ref()),
            Self::Say { task, text } => fleet.say(tell(task, text)).await?.get_ref().fate().into(),
            Self::Retry { task, text } => {
                let request = RetryRequest { task, text: text.unwrap_or_default(), ..Default::default() };
                list::row(fleet.retry(request).await?.get_ref())
            }
            Self::Cancel { task, reason } => {
                list::row(fleet.cancel(tell(task, reason.unwrap_or_default())).await?.get_ref())
            }
            Self::Approve { task, attempt } => list::row(
                fleet.approve(ApproveRequest { task, attempt, ..Default::default() }).await?.get_ref(),
            ),
            Self::Reject { task, reason } => list::row(fleet.reject(tell(task, reason)).await?.get_ref()),
        };
        Ok(match answer.len() {
            0 => "There is nothing.".into(),
            1..=ANSWER_BYTES => answer,
            _ => format!("{}\n(The rest is too long to show.)", clip(&answer, ANSWER_BYTES)),
        })
    }
}

/// The one that is named, or else the one that the server runs in, or else the only one.
async fn repo_meant(client: &Client, named: Option<String>) -> Result<String, Failure> {
    if let Some(name) = named {
        return Ok(name);
    }
    if let Some(name) = Here::find().await?.added_name()? {
        return Ok(name);
    }
    let repos = client.overview().await?.repos;
    match &repos.into_iter().map(|repo| repo.name).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => Err(Failure::new("the fleet has no repository").hint("a task can run with `no_repo`")),
        several => Err(Failure::new(format!("name one of the repositories {}", several.join(", ")))),
    }
}

fn receipt(SubmitReply { id, warning, existed }: SubmitReply) -> String {
    let warning = warning.map_or_default(|warning| format!("\nwarning: {warning}"));
    format!("{} {id}{warning}", if existed { "That key was already used by" } else { "Submitted" })
}

async fn tasks(client: &Client, state: Option<String>) -> Result<String, Failure> {
    let parse = |word: String| {
        word.parse::<TaskState>().map_err(|_| Failure::new(format!("no state is called {word:?}")))
    };
    let tasks =
        list::fetch(client, ListRequest { all: false, state: state.map(parse).transpose()?.map(Into::into) })
            .await?;
    Ok(newest(&tasks))
}

async fn logs(client: &Client, task: String) -> Result<String, Failure> {
    let (mut transcript, mut text) =
        (Transcript::new(LogsRequest { task, tail: Some(LOG_BYTES), ..Default::default() }), String::new());
    let mut chunks = client.fleet().logs(transcript.request.clone()).await?.into_inner();
    while text.len() < ANSWER_BYTES
        && let Some(chunk) = chunks.message().await?
    {
        let passage = transcript.read(&chunk);
        text.extend(passage.heading.map(|heading| heading + "\n").into_iter().chain([passage.text]));
    }
    Ok(text)
}
