//! Serves tools over standard input and output, by the Model Context Protocol.

use fleet_core::name::Name;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::failure::Failure;

pub(crate) trait Toolbox: Send + Sync + 'static {
    const INSTRUCTIONS: Option<&str> = None;

    fn tools(&self) -> Vec<Tool>;
    /// `call` has one key, the tool's name, over its input. `caller` is what the client calls itself.
    fn call(
        &self,
        call: Value,
        caller: Name,
    ) -> impl Future<Output = Result<Vec<ContentBlock>, Failure>> + Send;
}

pub(crate) async fn serve(toolbox: impl Toolbox) -> Result<(), Failure> {
    let running = Server(toolbox).serve(rmcp::transport::stdio()).await.map_err(Failure::new)?;
    running.waiting().await.map(drop).map_err(Failure::new)
}

/// The schema of an enum of calls is a choice of objects, each with one key: a tool's name, over its input.
pub(crate) fn tools_of<C: JsonSchema>() -> Vec<Tool> {
    let tool = |variant: &Value| {
        let (name, input) = variant["properties"].as_object()?.iter().next()?;
        Some(Tool::new(name.clone(), variant["description"].as_str()?.to_owned(), object(input.clone())))
    };
    schemars::schema_for!(C).as_value()["oneOf"].as_array().into_iter().flatten().filter_map(tool).collect()
}

struct Server<T>(T);

impl<T: Toolbox> ServerHandler for Server<T> {
    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("fleet", env!("CARGO_PKG_VERSION")));
        T::INSTRUCTIONS.into_iter().fold(config, ServerConfig::with_instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.tools()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let caller = Name::like(&context.client_info().map_or_default(|client| client.name));
        let answer = self.0.call(json!({ call.name: call.arguments.unwrap_or_default() }), caller);
        Ok(
            match context
                .ct
                .run_until_cancelled(answer)
                .await
                .unwrap_or(Err(Failure::new("it was cancelled")))
            {
                Ok(content) => CallToolResult::success(content).into(),
                Err(failure) => CallToolResult::error(vec![ContentBlock::text(failure.to_string())]).into(),
            },
        )
    }
}
