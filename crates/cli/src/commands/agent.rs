//! `fleet agent`

mod calls;
mod mcp;
mod phone;
mod plan;

use self::calls::Call;
use self::phone::PhoneCall;
use super::{MemoryCall, WikiCall};
use crate::caller::Caller;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Call(Call),
    /// Use a phone that your role was granted
    #[command(subcommand)]
    Device(PhoneCall),
    /// Keep and find the facts of the fleet, your repository and your role
    #[command(subcommand)]
    Memory(MemoryCall),
    /// Read and write the fleet's wiki
    #[command(subcommand)]
    Wiki(WikiCall),
    /// Serve these commands as MCP tools on standard input and output
    Mcp,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let answer = match command {
        Command::Call(call) => call.with_stdin()?.make().await?,
        Command::Device(call) => call.make().await?,
        Command::Memory(call) => call.with_stdin()?.make(&Caller::session()?).await?,
        Command::Wiki(call) => call.with_files()?.make(&Caller::session()?).await?,
        Command::Mcp => return mcp::serve().await,
    };
    answer.print(json)
}
