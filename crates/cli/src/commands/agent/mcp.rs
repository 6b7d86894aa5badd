//! The MCP server `fleet`, which offers an agent the commands of `fleet agent` as tools.

use fleet_core::attempt::Purpose;
use fleet_core::name::Name;
use fleet_worker_node::inside::Session;
use rmcp::model::{ContentBlock, Tool};
use serde::Deserialize;
use serde_json::Value;

use super::calls::Call;
use super::phone::PhoneCall;
use crate::caller::Caller;
use crate::failure::Failure;
use crate::knowledge;
use crate::mcp::{self, Toolbox, tools_of};

pub(super) async fn serve() -> Result<(), Failure> {
    mcp::serve(Tools).await
}

struct Tools;

impl Toolbox for Tools {
    fn tools(&self) -> Vec<Tool> {
        let session = Session::current().ok();
        let mut all = tools_of::<Call>();
        all.retain(|tool| is_offered(&tool.name, session.as_ref().map_or_default(Session::purpose)));
        all.extend(session.is_some_and(|it| it.has_phone()).then(tools_of::<PhoneCall>).unwrap_or_default());
        all.extend(knowledge::tools());
        all
    }

    async fn call(&self, call: Value, _: Name) -> Result<Vec<ContentBlock>, Failure> {
        let is_for_phone = tools_of::<PhoneCall>().iter().any(|tool| call.get(&*tool.name).is_some());
        let answer = match knowledge::is_for(&call) {
            Some(_) => knowledge::make(call, &Caller::session()?).await?,
            None if is_for_phone => PhoneCall::deserialize(call).map_err(Failure::new)?.make().await?,
            None => Call::deserialize(call).map_err(Failure::new)?.make().await?,
        };
        answer.into_content()
    }
}

/// It only spares an agent the tools that would be refused.
fn is_offered(tool: &str, purpose: Purpose) -> bool {
    match tool {
        "block" | "context" | "list" | "timeline" => true,
        "verdict" => purpose == Purpose::Review,
        "plan" => purpose != Purpose::Work,
        "done" | "handoff" => purpose != Purpose::Review,
        _ => purpose == Purpose::Work,
    }
}

#[cfg(test)]
mod tests {
    use clap::Subcommand;

    use super::*;

    #[test]
    fn every_command_is_a_tool_with_the_same_name_words_and_arguments() {
        let commands = PhoneCall::augment_subcommands(Call::augment_subcommands(clap::Command::default()));
        let of_command = |command: &clap::Command| {
            let mut arguments: Vec<_> = command.get_arguments().map(|it| it.get_id().to_string()).collect();
            arguments.sort();
            (command.get_name().to_owned(), command.get_about().map(ToString::to_string), arguments)
        };
        let of_tool = |tool: Tool| {
            let arguments =
                tool.input_schema.get("properties").and_then(Value::as_object).into_iter().flatten();
            let mut arguments: Vec<_> = arguments.map(|(name, _)| name.clone()).collect();
            arguments.sort();
            (tool.name.into_owned(), tool.description.map(String::from), arguments)
        };

        let expected: Vec<_> = commands.get_subcommands().map(of_command).collect();
        assert_eq!(
            [tools_of::<Call>(), tools_of::<PhoneCall>()]
                .concat()
                .into_iter()
                .map(of_tool)
                .collect::<Vec<_>>(),
            expected
        );
    }
}
