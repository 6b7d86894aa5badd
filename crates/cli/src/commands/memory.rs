//! `fleet memory`

mod calls;

use fleet_proto::{Fact, RecallRequest, ReflectRequest, TaskRequest, TaskState, WaitRequest};
use serde_json::json;

use self::calls::Filter;
pub(crate) use self::calls::MemoryCall;
use super::wait;
use crate::caller::Caller;
use crate::failure::{Exit, Failure};
use crate::output::{note, print, print_json, safe, warn};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Call(MemoryCall),
    /// Have an agent answer a question from the facts that it recalls, citing them
    Reflect {
        /// Any question, in plain words
        #[arg(allow_hyphen_values = true)]
        question: String,
        #[command(flatten)]
        filter: Filter,
        /// The engine that answers [default: claude]
        #[arg(long, value_name = "E")]
        engine: Option<String>,
        /// The model for that engine to use
        #[arg(long, value_name = "M")]
        model: Option<String>,
    },
}

const FACTS: u32 = 30;
const FACTS_BYTES: u32 = 32 << 10;

pub(crate) async fn run(command: Command, json: bool) -> Result<Exit, Failure> {
    let caller = Caller::operator().await?;
    match command {
        Command::Call(call) => call.with_stdin()?.make(&caller).await?.print(json).map(|()| Exit::Success),
        Command::Reflect { question, mut filter, engine, model } => {
            filter.limit.get_or_insert(FACTS);
            let recall =
                RecallRequest { query: question, filter: Some(filter.into()), budget: Some(FACTS_BYTES) };
            reflect(&caller, ReflectRequest { recall: Some(recall), engine, model }, json).await
        }
    }
}

async fn reflect(
    Caller { client, .. }: &Caller,
    request: ReflectRequest,
    json: bool,
) -> Result<Exit, Failure> {
    let reflection = client.memory().reflect(request).await?.into_inner();
    let task = reflection.task.ok_or_else(|| Failure::new("no fact bears on that, so no agent was asked"))?;
    reflection.warning.iter().for_each(warn);

    let outcome = wait::wait(client, WaitRequest { tasks: vec![task.clone()], ..Default::default() }).await?;
    let detail = client.fleet().show(TaskRequest { task: task.clone() }).await?.into_inner();
    if let Some(ended) = detail.task.as_ref().filter(|it| it.state() != TaskState::Done) {
        note(safe(&format!("{task} is {}: {}", ended.state(), ended.reason)));
        return Ok(wait::exit(&outcome, false));
    }

    let answer = detail.summary();
    let cited: Vec<Fact> = reflection.facts.into_iter().filter(|fact| answer.contains(&fact.id)).collect();
    if cited.is_empty() {
        warn("the answer cites no fact");
    }
    match json {
        true => print_json(&json!({ "text": answer, "facts": cited, "task": task })),
        false => print(
            safe(&format!("{}\n\n{}", answer.trim_end(), calls::describe(&cited))).trim_end().to_owned()
                + "\n",
        ),
    }?;
    Ok(Exit::Success)
}
