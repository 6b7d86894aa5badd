//! What a session can ask of Fleet. Both the commands and the MCP tools are derived from [`Call`].

use std::path::{Path, PathBuf};

use fleet_core::attempt::Artifact;
use fleet_core::limits;
use fleet_link::ticket::Sessions;
use fleet_link::transfer;
use fleet_proto::{ContextRequest, PublishRequest, SubtaskRequest, TellRequest, TimelineRequest};
use fleet_worker_node::inside::Session;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::answer::Answer;
use crate::caller::Caller;
use crate::commands::{list, timeline};
use crate::failure::Failure;
use crate::{options, read};

#[derive(clap::Subcommand, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Call {
    /// Say that the goal is met, and then end your turn; without this your work doesn't land
    Done {
        /// What you did, written as a commit message
        #[arg(allow_hyphen_values = true)]
        summary: String,
        /// A JSON object of facts for the tasks that come after yours
        #[arg(long, value_name = "JSON", value_parser = object)]
        metadata: Option<Map<String, Value>>,
    },
    /// Hand in a plan, and then end your turn; one that is refused can be mended and handed in again
    Plan {
        /// The plan as TOML, or the path of a file that has it
        #[arg(value_name = "FILE")]
        plan: String,
    },
    /// End a review, and then end your turn
    Verdict {
        /// `fail` only for a blocking finding
        verdict: Verdict,
        /// Each finding: where it is, what goes wrong and what would be enough
        #[arg(allow_hyphen_values = true, default_value = "")]
        #[serde(default)]
        text: String,
    },
    /// Ask a person, and then end your turn; your files are kept, and you resume with the answer
    Block {
        /// One clear question, with all that is needed to answer it
        #[arg(allow_hyphen_values = true)]
        question: String,
    },
    /// Leave a note for a fresh session to carry on from, and then end your turn
    Handoff {
        /// What is done, what is left and what to look at first, or the path of a file that says so
        #[arg(allow_hyphen_values = true, value_name = "NOTE|FILE")]
        note: String,
    },
    /// Hand in files now, for people to download; APKs among them go to your task's phones at once
    Artifact {
        /// Their paths
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// Leave a note in the thread of your task, or of another in the same repository
    Comment {
        /// The note
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// An id or a name, if it is not for your own task
        #[arg(long)]
        task: Option<String>,
    },
    /// Read your brief as it now stands, or that of another task in the same repository
    Context {
        /// An id or a name, if it is not your own task's
        task: Option<String>,
        /// Shorten nothing
        #[arg(long)]
        #[serde(default)]
        full: bool,
    },
    /// List the unfinished and the newest tasks of your repository
    List {},
    /// Tell what has landed in your repository, by whom and why
    Timeline {
        /// Only the newest this many [default: 50]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
        /// As Markdown, with each task's goal and summary
        #[arg(long)]
        #[serde(default)]
        markdown: bool,
    },
    /// Hand a separate piece of work to another agent, which starts from the landed code and not from your files
    Subtask {
        /// All that the other agent needs to know
        #[arg(allow_hyphen_values = true)]
        goal: String,
        /// A one-word name for it, which gets a number if it is in use
        #[arg(long)]
        name: Option<String>,
        /// The role to give it to, if not your own
        #[arg(long)]
        role: Option<String>,
        /// The engine to run it, if not its role's or your own
        #[arg(long)]
        engine: Option<String>,
        /// Tasks that must be done first
        #[arg(long, value_name = "TASK")]
        #[serde(default)]
        after: Vec<String>,
        /// Give up your slot when your turn ends, and resume with its result once it has ended
        #[arg(long)]
        #[serde(default)]
        wait: bool,
    },
    /// Stop a subtask that you made
    Cancel {
        /// Its id or name
        task: String,
        /// Why
        reason: Option<String>,
    },
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(crate) enum Verdict {
    Pass,
    Fail,
}

fn object(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(text)
        .map_err(|error| format!(r#"write a JSON object like {{"pages": 12}} ({error})"#))
}

impl Call {
    /// For a command, whose main text may be `-`.
    pub(super) fn with_stdin(mut self) -> Result<Self, Failure> {
        if let Self::Done { summary: text, .. }
        | Self::Block { question: text }
        | Self::Handoff { note: text }
        | Self::Verdict { text, .. }
        | Self::Comment { text, .. }
        | Self::Subtask { goal: text, .. } = &mut self
        {
            *text = read::argument(std::mem::take(text), "the text")?;
        }
        Ok(self)
    }

    pub(super) async fn make(self) -> Result<Answer, Failure> {
        let session = Session::current()?;
        let tell = |task: Option<String>, text: &str| TellRequest {
            seen: None,
            task: task.unwrap_or_default(),
            text: session.mask(text),
        };
        Ok(match self {
            Self::Done { summary, metadata } => session
                .done(&summary, metadata.map(|it| Value::Object(it).to_string()))
                .map(|()| Answer::last())?,
            Self::Plan { plan } => super::plan::hand_in(&session, &plan).await?,
            Self::Verdict { verdict, text } => {
                session.verdict(verdict == Verdict::Pass, &text).map(|()| Answer::last())?
            }
            Self::Block { question } => session.block(&question).map(|()| Answer::last())?,
            Self::Handoff { note } => {
                let file = Some(Path::new(&note)).filter(|path| path.is_file());
                let written =
                    file.map(|file| read::file(file, "the note", limits::NOTE_BYTES as u64)).transpose()?;
                session.hand_off(&written.unwrap_or(note)).map(|()| Answer::last())?
            }
            Self::Artifact { paths } => {
                let (mut sessions, artifacts) = upload(&session, &paths).await?;
                sessions.publish(PublishRequest { artifacts: artifacts.clone() }).await?;
                Answer::new(String::new(), &artifacts)
            }
            Self::Comment { text, task } => {
                Answer::new(String::new(), reach(&session).await?.comment(tell(task, &text)).await?.get_ref())
            }
            Self::Context { task, full } => {
                let request = ContextRequest { task: task.unwrap_or_default(), full };
                let brief = reach(&session).await?.context(request).await?.into_inner();
                Answer::new(brief.text.clone(), &brief)
            }
            Self::List {} => {
                let tasks = reach(&session).await?.list(()).await?.into_inner().tasks;
                Answer::new(list::rows(&tasks), &tasks)
            }
            Self::Timeline { limit, markdown } => {
                let request =
                    TimelineRequest { limit: limit.unwrap_or(timeline::SHOWN), ..Default::default() };
                let landings = reach(&session).await?.timeline(request).await?.into_inner().landings;
                Answer::list(timeline::describe(&landings, markdown), &landings, "Nothing has landed.")
            }
            Self::Subtask { goal, name, role, engine, after, wait } => {
                let name = name.map(|name| session.mask(&name));
                subtask(
                    &session,
                    SubtaskRequest { goal: session.mask(&goal), name, role, engine, after, wait },
                )
                .await?
            }
            Self::Cancel { task, reason } => {
                let request = tell(Some(task), &reason.unwrap_or_default());
                let task = reach(&session).await?.cancel(request).await?.into_inner();
                Answer::new(list::row(&task), &task)
            }
        })
    }
}

async fn subtask(session: &Session, request: SubtaskRequest) -> Result<Answer, Failure> {
    let wait = request.wait;
    let reply = reach(session).await?.subtask(request).await?.into_inner();
    if wait {
        session.give_up_slot()?;
    }
    Ok(Answer {
        warning: reply.warning.clone(),
        ends_turn: wait,
        ..Answer::new(format!("{}\n", reply.id), &reply)
    })
}

pub(super) async fn upload(
    session: &Session,
    paths: &[PathBuf],
) -> Result<(Sessions, Vec<fleet_proto::Artifact>), Failure> {
    let (mut sessions, mut stored) = (reach(session).await?, Vec::new());
    for path in paths {
        let file = Artifact { name: session.name_for_export(path)?, ..options::measure(path)? };
        sessions.put_blob(transfer::blob_parts(&file, fs_err::tokio::File::open(path).await?)).await?;
        stored.push(transfer::describe(&file));
    }
    Ok((sessions, stored))
}

pub(super) async fn reach(session: &Session) -> Result<Sessions, Failure> {
    Ok(Caller::session()?.reach().await?.sessions(session.ticket()?))
}
