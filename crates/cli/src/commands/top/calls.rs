//! What `top` asks of the controller when a key says so.

use fleet_core::limits;
use fleet_core::text::safe;
use fleet_link::client::{self, Client};
use fleet_link::transfer;
use fleet_proto::{ApproveRequest, DiffRequest, PatchLine, TaskRequest, TellRequest};
use ratatui::style::Style;
use tonic::Status;

use super::app::{News, Prompt, Reader, Verb, View};
use crate::commands::show;
use crate::output::BOLD;

pub(super) enum Call {
    Read(String, View),
    Send(Box<Prompt>),
}

impl Call {
    pub(super) async fn make(self, client: &Client) -> News {
        let refused = |refusal, again| News::Refused(client::explain_call(&refusal), again);
        match self {
            Self::Read(task, view) => {
                read(client, task, view).await.map_or_else(|it| refused(it, None), |it| News::Read(it.into()))
            }
            Self::Send(prompt) => match send(client, &prompt).await {
                Ok(news) => news,
                Err(refusal) => refused(refusal, Some(again(client, *prompt).await.into())),
            },
        }
    }
}

/// The prompt as it was typed, under the task as it now stands.
async fn again(client: &Client, prompt: Prompt) -> (Prompt, Option<Reader>) {
    let reader = read(client, prompt.task.id.clone(), View::Details).await.ok();
    (Prompt { task: reader.as_ref().map_or(prompt.task, |it| it.task.clone()), ..prompt }, reader)
}

async fn send(client: &Client, Prompt { verb, task, text }: &Prompt) -> Result<News, Status> {
    let (mut fleet, label) = (client.fleet(), task.label());
    let (task, text, seen) = (task.id.clone(), text.clone(), task.since);
    let done = match verb {
        Verb::Find => return Ok(News::Read(read(client, text.trim().into(), View::Details).await?.into())),
        Verb::Say => {
            return Ok(News::Done(
                fleet.say(TellRequest { task, text, seen: None }).await?.get_ref().fate().into(),
            ));
        }
        Verb::Answer => fleet.unblock(TellRequest { task, text, seen }).await.map(|_| "Answered"),
        Verb::Approve => {
            fleet.approve(ApproveRequest { task, text, seen, attempt: None }).await.map(|_| "Approved")
        }
        Verb::Reject => fleet.reject(TellRequest { task, text, seen }).await.map(|_| "Rejected"),
        Verb::Cancel => fleet.cancel(TellRequest { task, text, seen: None }).await.map(|_| "Cancelled"),
    };
    Ok(News::Done(format!("{} {label}.", done?)))
}

async fn read(client: &Client, task: String, view: View) -> Result<Reader, Status> {
    let detail = client.fleet().show(TaskRequest { task }).await?.into_inner();
    let task = detail.task.clone().unwrap_or_default();
    let lines = match view {
        View::Diff => patch(
            transfer::patch(client, DiffRequest { task: task.id.clone(), stat: false }, limits::PATCH_SHOWN)
                .await?,
        ),
        View::Details | View::Log => details(&show::describe(&detail)),
    };
    Ok(Reader { task, view, lines, scroll: 0 })
}

/// Of the styles that `fleet show` prints, it keeps the headings'.
fn details(shown: &str) -> Vec<(Style, String)> {
    let style =
        |line: &str| if line.starts_with(&BOLD.to_string()) { Style::new().bold() } else { Style::new() };
    shown.lines().map(|line| (style(line), safe(line))).collect()
}

fn patch((patch, is_whole): (String, bool)) -> Vec<(Style, String)> {
    let styled = PatchLine::all(&patch).map(|(kind, line)| {
        let style = match kind {
            PatchLine::File => Style::new().bold(),
            PatchLine::Header => Style::new().dim(),
            PatchLine::Hunk => Style::new().cyan(),
            PatchLine::Added => Style::new().green(),
            PatchLine::Removed => Style::new().red(),
            PatchLine::Context => Style::new(),
        };
        (style, line)
    });
    let remark = match (patch.is_empty(), is_whole) {
        (true, _) => Some("The hub has no change of this task."),
        (_, false) => Some("This is only the start of the change. `fleet diff` has all of it."),
        _ => None,
    };
    remark.map(|remark| (Style::new().yellow(), remark.into())).into_iter().chain(styled).collect()
}
