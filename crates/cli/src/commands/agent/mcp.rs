//! The MCP server `fleet`, which offers an agent the commands of `fleet agent` as tools.

use base64::prelude::{BASE64_STANDARD, Engine};
use fleet_core::attempt::Purpose;
use fleet_worker_node::inside::Session;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::{Answer, Call};
use super::phone::PhoneCall;
use crate::failure::Failure;
use crate::output::safe;

pub(super) async fn serve() -> Result<(), Failure> {
    let running = Tools.serve(rmcp::transport::stdio()).await.map_err(Failure::new)?;
    running.waiting().await.map(drop).map_err(Failure::new)
}

struct Tools;

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("fleet", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let session = Session::current().ok();
        let mut all = tools::<Call>();
        all.retain(|tool| is_offered(&tool.name, session.as_ref().map(Session::purpose).unwrap_or_default()));
        all.extend(session.is_some_and(|it| it.has_phone()).then(tools::<PhoneCall>).unwrap_or_default());
        Ok(ListToolsResult::with_all_items(all))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let is_for_phone = tools::<PhoneCall>().iter().any(|tool| tool.name == call.name);
        Ok(match make(json!({ call.name: call.arguments.unwrap_or_default() }), is_for_phone).await {
            Ok(answer) => {
                let image = answer
                    .image
                    .as_ref()
                    .map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
                CallToolResult::success(
                    [ContentBlock::text(describe(answer))].into_iter().chain(image).collect(),
                )
                .into()
            }
            Err(failure) => CallToolResult::error(vec![ContentBlock::text(failure.to_string())]).into(),
        })
    }
}

/// It only spares an agent the tools that would be refused.
fn is_offered(tool: &str, purpose: Purpose) -> bool {
    match tool {
        "block" | "context" | "list" => true,
        "verdict" => purpose == Purpose::Review,
        "plan" => purpose != Purpose::Work,
        "done" | "handoff" => purpose != Purpose::Review,
        _ => purpose == Purpose::Work,
    }
}

async fn make(call: Value, is_for_phone: bool) -> Result<Answer, Failure> {
    match is_for_phone {
        true => PhoneCall::deserialize(call).map_err(Failure::new)?.make().await,
        false => Call::deserialize(call).map_err(Failure::new)?.make().await,
    }
}

/// The schema of a [`Call`] is a choice of objects, each with one key: a tool's name, over its input.
fn tools<C: JsonSchema>() -> Vec<Tool> {
    let tool = |variant: &Value| {
        let (name, input) = variant["properties"].as_object()?.iter().next()?;
        Some(Tool::new(name.clone(), variant["description"].as_str()?.to_owned(), object(input.clone())))
    };
    schemars::schema_for!(C).as_value()["oneOf"].as_array().into_iter().flatten().filter_map(tool).collect()
}

fn describe(Answer { text, warning, ends_turn, .. }: Answer) -> String {
    let closing =
        if ends_turn { Some("Noted. End your turn now.") } else { text.is_empty().then_some("Noted.") };
    safe(&text) + &warning.map(|warning| warning + "\n").unwrap_or_default() + closing.unwrap_or_default()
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
            [tools::<Call>(), tools::<PhoneCall>()].concat().into_iter().map(of_tool).collect::<Vec<_>>(),
            expected
        );
    }
}
