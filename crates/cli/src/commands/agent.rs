//! `fleet agent`

mod mcp;

use fleet_worker_node::done;

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Say that the goal is met; the work is collected when the session ends
    Done {
        /// What was done, written as a commit message
        #[arg(allow_hyphen_values = true)]
        summary: String,
    },
    /// Serve these commands as MCP tools on standard input and output
    Mcp,
}

pub(crate) async fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Done { summary } => done::signal(&summary).map_err(Failure::new),
        Command::Mcp => mcp::serve().await,
    }
}
