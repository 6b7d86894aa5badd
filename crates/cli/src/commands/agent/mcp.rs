//! The MCP server `fleet`, which offers an agent the commands of `fleet agent` as tools.

use fleet_worker_node::done;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

use crate::failure::Failure;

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
        let summary = json!({ "type": "string", "description": "What you did, written as a commit message" });
        let input =
            json!({ "type": "object", "properties": { "summary": summary }, "required": ["summary"] });
        let about =
            "Say that the goal is met. Call it last, then end your turn. Without it your work doesn't land.";
        Ok(ListToolsResult::with_all_items(vec![Tool::new("done", about, object(input))]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let summary = call.arguments.as_ref().and_then(|arguments| arguments.get("summary")?.as_str());
        let outcome = match (call.name.as_ref(), summary) {
            ("done", Some(summary)) => done::signal(summary).map_err(|error| error.to_string()),
            ("done", None) => Err("`summary` must be a string".into()),
            (other, _) => return Err(ErrorData::invalid_params(format!("there is no tool {other:?}"), None)),
        };
        Ok(match outcome {
            Ok(()) => CallToolResult::success(vec![ContentBlock::text("Noted. End your turn now.")]).into(),
            Err(problem) => CallToolResult::error(vec![ContentBlock::text(problem)]).into(),
        })
    }
}
