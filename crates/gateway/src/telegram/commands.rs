//! What a message means: a command, which needs no model, a reply about a task, or a request for the coordinator.

use std::time::Duration;

use fleet_core::text::headline;
use fleet_proto::concern::Subject;
use fleet_proto::{
    AskRequest, BriefingRequest, FleetStatus, HoldRequest, NameRequest, StatusRequest, SubmitRequest,
    TaskRequest, TellRequest,
};
use tokio::time::timeout;
use tonic::Status;

use super::bot::Message;
use super::{Letter, Memory, Telegram, Topic, cards};

pub(super) const COMMANDS: &[(&str, &str)] = &[
    ("status", "what is running, and what needs you"),
    ("briefing", "the last day: what landed, what waits and what was spent"),
    ("show", "one task, by its name or id"),
    ("cancel", "stop a task, by its name or id, or as a reply"),
    ("pause", "start no more sessions"),
    ("resume", "start them again"),
    ("repo", "list the repositories, or choose one by name"),
    ("new", "start a new conversation"),
];
const ROWS_SHOWN: usize = 15;
const NOTING: Duration = Duration::from_secs(2);

pub(super) fn help() -> String {
    let commands: String = COMMANDS.iter().map(|(name, what)| format!("\n/{name}: {what}")).collect();
    format!(
        "Ask a question about your code, or say what you want done. Reply to a notice to answer or steer its task.\n{commands}"
    )
}

pub(super) struct Command<'a> {
    name: String,
    pub(super) argument: &'a str,
    /// The bot that it names, if any.
    bot: Option<&'a str>,
}

/// A message that starts with a path is no command.
pub(super) fn parse(text: &str) -> Option<Command<'_>> {
    let text = text.strip_prefix('/')?;
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let (word, bot) = word.split_once('@').map_or((word, None), |(word, bot)| (word, Some(bot)));
    let (name, argument) = word.split_once('_').unwrap_or((word, rest.trim()));
    is_word(word).then(|| Command { name: name.to_lowercase(), argument, bot })
}

/// A tap sends only a command's first word, so the argument is part of that where it can be.
fn tappable(command: &str, argument: &str) -> String {
    format!("/{command}{}{argument}", if is_word(argument) { '_' } else { ' ' })
}

fn is_word(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Telegram {
    pub(super) async fn read(&self, message: &Message, memory: &mut Memory) -> Result<Vec<Letter>, Status> {
        let Some(text) = message.text.as_deref().map(str::trim) else {
            return Ok(Letter::plain("Fleet reads only text."));
        };
        let quoted =
            message.reply_to_message.as_ref().filter(|it| it.from.as_ref().is_some_and(|from| from.is_bot));
        let topic = if let Some(quoted) = quoted { self.topic_of(quoted).await } else { None };

        match (parse(text), topic) {
            (Some(Command { bot: Some(bot), .. }), _) if !self.is_called(bot) => Ok(Vec::new()),
            (Some(Command { name, argument, .. }), topic) => {
                self.command(&name, argument, topic, memory).await
            }
            (None, Some(topic)) => self.reply(message, topic, memory).await,
            (None, None) if quoted.is_some() => Ok(Letter::plain(
                "Not done: that message is about no one task. Get one to reply to with /show and the task's name.",
            )),
            (None, None) => self.ask(message, memory.repo.clone(), memory.last_request.clone(), memory).await,
        }
    }

    fn is_called(&self, name: &str) -> bool {
        self.ledger
            .read(|page| page.record.channel.as_ref().is_some_and(|it| it.bot().eq_ignore_ascii_case(name)))
    }

    /// A quick reply can come before the message that it quotes has been noted.
    async fn topic_of(&self, message: &Message) -> Option<Topic> {
        let noted = self
            .ledger
            .until(|page| Some(page.own.topics.iter().find(|(id, _)| *id == message.message_id)?.1.clone()));
        timeout(NOTING, noted).await.ok()
    }

    async fn command(
        &self,
        name: &str,
        rest: &str,
        topic: Option<Topic>,
        memory: &mut Memory,
    ) -> Result<Vec<Letter>, Status> {
        let mut fleet = self.client().fleet();
        let task = Some(rest.to_owned()).filter(|task| !task.is_empty()).or(topic.map(|topic| topic.task));
        let answer = match (name, task) {
            ("status", _) => overview(fleet.status(StatusRequest::WHOLE).await?.get_ref()),
            ("briefing", _) => {
                self.client().schedules().get_briefing(BriefingRequest::default()).await?.into_inner().text
            }
            ("show", Some(task)) => return cards::for_task(self.client(), task).await,
            ("cancel", Some(task)) => {
                let task = fleet.cancel(TellRequest { task, ..Default::default() }).await?.into_inner();
                format!("Cancelled {}. Its work is kept.", task.label())
            }
            ("show" | "cancel", None) => {
                format!("Which task? Send /{name} with its name or id, or as a reply to its notice.")
            }
            ("pause" | "resume", _) => {
                fleet.hold(HoldRequest { worker: None, held: name == "pause", reason: rest.into() }).await?;
                if name == "pause" {
                    "Paused. What is running carries on, and nothing starts until /resume."
                } else {
                    "Resumed."
                }
                .into()
            }
            ("repo", _) if rest.is_empty() => repos(&self.client().overview().await?, memory.repo.as_deref()),
            ("repo", _) => {
                let name = fleet.get_repo(NameRequest { name: rest.into() }).await?.into_inner().name;
                format!("Requests now go to {}.", memory.repo.insert(name))
            }
            ("new", _) => {
                memory.last_request = None;
                "Your next message starts a new conversation.".into()
            }
            _ => help(),
        };
        Ok(Letter::plain(&answer))
    }

    /// Its key is the message's own, so a message that is read twice is asked once.
    pub(super) async fn ask(
        &self,
        message: &Message,
        repo: Option<String>,
        follows: Option<String>,
        memory: &mut Memory,
    ) -> Result<Vec<Letter>, Status> {
        let mut fleet = self.client().fleet();
        let repo = match repo {
            Some(repo) => repo,
            None => match &self.client().overview().await? {
                status if status.repos.len() == 1 => status.repos[0].name.clone(),
                status => {
                    return Ok(Letter::plain(&format!(
                        "Not done: that needs a repository. Choose one, and ask again.\n{}",
                        repos(status, None)
                    )));
                }
            },
        };

        let channel = self.ledger.read(|page| page.record.id.clone());
        let task = SubmitRequest {
            goal: message.text.clone().unwrap_or_default(),
            repo: Some(repo.clone()),
            key: Some(format!("telegram:{channel}:{}", message.message_id)),
            continues: follows,
            ..Default::default()
        };
        let reply = fleet.ask(AskRequest { task: Some(task), yes: false }).await?.into_inner();
        memory.last_request = Some(reply.id.clone());

        let warning = reply.warning.map_or_default(|warning| format!(" It waits: {warning}."));
        let task = fleet.why(TaskRequest { task: reply.id }).await?.into_inner().task.unwrap_or_default();
        Ok(Letter::about(&task, &format!("Looking at {repo} ({}).{warning}", task.id)))
    }
}

fn repos(status: &FleetStatus, chosen: Option<&str>) -> String {
    let row = |name: &String| {
        format!("\n{}{}", tappable("repo", name), if Some(name.as_str()) == chosen { "  ← now" } else { "" })
    };
    match status.repos.iter().map(|repo| row(&repo.name)).collect::<String>() {
        rows if rows.is_empty() => "The fleet has none. Add one with `fleet repo add`.".into(),
        rows => format!("Send one of these to choose:{rows}"),
    }
}

fn overview(status: &FleetStatus) -> String {
    let concerns = status.attention.iter().map(|concern| match &concern.subject {
        Some(Subject::Task(task)) => {
            format!(
                "{}: {}\n  {}",
                task.label(),
                headline(&concern.reason),
                tappable("show", task.id.trim_start_matches("t-"))
            )
        }
        Some(Subject::Worker(name) | Subject::Device(name)) => format!("{name}: {}", concern.reason),
        None => concern.reason.clone(),
    });
    let sessions = status.sessions().map(|(machine, it)| {
        format!("{} on {machine}: {}", it.title, it.state.as_ref().unwrap_or(&it.activity))
    });
    let machines = status.workers.iter().map(|worker| format!("{}: {}", worker.name, worker.state()));
    let phones = status.devices.iter().map(|device| format!("{}: {}", device.name, device.state()));
    let counts: Vec<_> = status.counts().map(|(state, count)| format!("{count} {state}")).collect();

    let sections = [
        status.paused.then(|| "Paused, until /resume.".into()),
        Some(if counts.is_empty() { "No tasks yet.".into() } else { counts.join(", ") }),
        section("Needs you", concerns.collect()),
        section("Running", sessions.collect()),
        section("Machines", machines.collect()),
        section("Phones", phones.collect()),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn section(heading: &str, rows: Vec<String>) -> Option<String> {
    let more = (rows.len() > ROWS_SHOWN).then(|| format!("…and {} more", rows.len() - ROWS_SHOWN));
    let rows: String = rows.iter().take(ROWS_SHOWN).chain(&more).map(|row| format!("\n• {row}")).collect();
    (!rows.is_empty()).then(|| format!("{heading}{rows}"))
}
