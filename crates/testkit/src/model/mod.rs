//! A model server that follows a script, so that real engines run without an account or a network.
//!
//! The script knows nothing of any wire format. Each model API is a module that translates to and from it and
//! adds its routes in [`Model::serve`].

mod answer;
mod anthropic;
mod google;
mod openai;
mod script;

use std::net::TcpListener;
use std::sync::Arc;

use serde_json::Value;

use script::Script;
pub use script::Step;

use crate::server::Server;

/// A running model server. It stops when dropped.
pub struct Model {
    script: Arc<Script>,
    server: Server,
}

impl Model {
    /// Answers each main request on `listener` with the next step of `script`. The last step repeats.
    ///
    /// A main request is one that offers tools. Others get a stock answer and use no step.
    #[track_caller]
    pub fn serve(listener: TcpListener, script: Vec<Step>) -> Self {
        let script = Arc::new(Script::new(script));
        let routes = anthropic::routes()
            .merge(openai::routes())
            .merge(google::routes())
            .with_state(Arc::clone(&script));
        let server = Server::start(listener, routes).expect("cannot start the model server");
        Self { script, server }
    }

    /// The base URL, such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address())
    }

    /// The bodies of the main requests so far, oldest first.
    pub fn requests(&self) -> Vec<Value> {
        self.script.requests()
    }

    /// The environment that points Claude Code here, with a dummy key and with telemetry and updates off.
    pub fn claude_env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("ANTHROPIC_BASE_URL", self.url()),
            ("ANTHROPIC_API_KEY", "dummy-key".into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("DISABLE_AUTOUPDATER", "1".into()),
            ("DISABLE_TELEMETRY", "1".into()),
        ]
    }
}
