//! The `fleet` command. Apart from starting a machine's part, it is a client of the gRPC API and holds no rules.

mod answer;
mod caller;
mod commands;
mod failure;
mod help;
mod here;
mod knowledge;
mod machine;
mod mcp;
mod operator;
mod options;
mod output;
mod parse;
mod plan;
mod progress;
mod push;
mod read;
mod rights;
mod telemetry;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::commands::Command;
use crate::failure::{Exit, Failure};

/// Turns a home server and a few spare machines into one crew of coding agents
#[derive(Parser)]
#[command(name = "fleet", version, after_help = "Try it with no account and no set-up: fleet demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print data as JSON
    #[arg(long, global = true)]
    json: bool,
}

/// With every subcommand built, which only help needs.
fn command() -> clap::Command {
    let mut command = Cli::command();
    command.build();
    help::with_examples(command, "fleet")
}

/// Help is an error to clap, and is the one that needs more than the command which was called.
fn with_examples(error: clap::Error) -> clap::Error {
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            command().try_get_matches().err().unwrap_or(error)
        }
        _ => error,
    }
}

pub fn main() -> ExitCode {
    let Cli { command, json } = Cli::try_parse().unwrap_or_else(|error| with_examples(error).exit());
    // It fails only if a provider is already installed.
    let _ = std::sync::Arc::unwrap_or_clone(fleet_link::tls::provider()).install_default();

    let (program, is_supervised) = (std::env::current_exe(), command.is_supervised());
    let result = run(command, json);
    if let (Err(Failure { message, hint, .. }), true) = (&result, is_supervised) {
        tracing::error!(error = message, hint, "Fleet has stopped");
    }
    match (result.unwrap_or_else(Failure::report), program) {
        (Exit::StartAgain, Ok(program)) => start_again(program, json, is_supervised).into(),
        // A manager would only start it again and again.
        (Exit::ShutOut, _) if is_supervised => Exit::Success.into(),
        (exit, _) => exit.into(),
    }
}

/// One thread is enough for all of Fleet's I/O, and is what lets a child be tied to its parent's life.
fn run(command: Command, json: bool) -> Result<Exit, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command.run(json));
    runtime.shutdown_background();
    result
}

/// Takes the place of this process, so that a service manager or a terminal sees no change.
fn start_again(program: PathBuf, json: bool, is_supervised: bool) -> Exit {
    let options =
        [("--json", json), ("--supervised", is_supervised)].into_iter().filter(|(_, is_set)| *is_set);
    Failure::from(process::Command::new(program).arg("up").args(options.map(|(name, _)| name)).exec())
        .report()
}
