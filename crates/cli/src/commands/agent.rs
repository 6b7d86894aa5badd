//! `fleet agent`

mod calls;
mod mcp;
mod phone;
mod plan;

use self::calls::Call;
use self::phone::PhoneCall;
use crate::failure::Failure;
use crate::output::{note, print, print_json, safe};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Call(Call),
    /// Use a phone that your role was granted
    #[command(subcommand)]
    Device(PhoneCall),
    /// Serve these commands as MCP tools on standard input and output
    Mcp,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let answer = match command {
        Command::Call(call) => call.with_stdin()?.make().await?,
        Command::Device(call) => call.make().await?,
        Command::Mcp => return mcp::serve().await,
    };
    if json { print_json(&answer.json) } else { print(safe(&answer.text)) }?;
    answer.warning.iter().for_each(|warning| note(safe(warning)));
    Ok(())
}
