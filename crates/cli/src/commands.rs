//! The commands, each in its own file.

mod agent;
mod cancel;
mod demo;
mod device;
mod install;
mod invite;
mod join;
mod list;
mod login;
mod logs;
mod remote_helper;
mod repo;
mod run;
mod show;
mod status;
mod unblock;
mod up;
mod wait;
mod watch;
mod worker;

use std::path::PathBuf;

use clap::Subcommand;

use crate::failure::{Exit, Failure};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a whole fleet in a temporary folder, and watch it land some work
    Demo(demo::Args),
    /// Run this machine's part in the foreground; in a new folder, found a fleet
    Up(up::Args),
    /// Print a single-use token that lets another machine in
    Invite(invite::Args),
    /// Make this machine a worker, and run it in the foreground
    Join(join::Args),
    /// Command a fleet from this machine
    Login(login::Args),
    /// List and remove machines
    #[command(subcommand)]
    Worker(worker::Command),
    /// Add repositories and set their checks
    #[command(subcommand)]
    Repo(repo::Command),
    /// Submit a goal, and print the new task's id
    Run(Box<run::Args>),
    /// Show the machines, what each is doing, the phones and what needs you
    Status,
    /// List tasks
    List(list::Args),
    /// Show a task with its attempts and installs
    Show(show::Args),
    /// Print what a task's sessions wrote
    Logs(logs::Args),
    /// Wait until tasks can't move without you
    Wait(wait::Args),
    /// Print events as they happen
    Watch(watch::Args),
    /// Stop a task for good; its work is kept
    Cancel(cancel::Args),
    /// Answer a blocked task, and let it try again
    Unblock(unblock::Args),
    /// Add, list and remove phones
    #[command(subcommand)]
    Device(device::Command),
    /// Install APKs on a phone
    Install(install::Args),
    /// What an agent can call from inside its session
    #[command(subcommand)]
    Agent(agent::Command),
    #[command(subcommand, hide = true)]
    Internal(Internal),
}

/// The processes that Fleet starts for itself.
#[derive(Subcommand)]
pub(crate) enum Internal {
    Supervise { slot: PathBuf },
    Adb,
    RemoteHelper(remote_helper::Args),
}

impl Command {
    pub(crate) async fn run(self, json: bool) -> Result<Exit, Failure> {
        match self {
            Self::Demo(args) => return demo::run(args).await,
            Self::Run(args) => return run::run(*args, json).await,
            Self::Wait(args) => return wait::run(args, json).await,
            Self::Install(args) => return install::run(args, json).await,
            Self::Up(args) => up::run(args).await?,
            Self::Invite(args) => invite::run(args, json).await?,
            Self::Join(args) => join::run(args).await?,
            Self::Login(args) => login::run(args).await?,
            Self::Worker(command) => worker::run(command, json).await?,
            Self::Repo(command) => repo::run(command, json).await?,
            Self::Status => status::run(json).await?,
            Self::List(args) => list::run(args, json).await?,
            Self::Show(args) => show::run(args, json).await?,
            Self::Logs(args) => logs::run(args, json).await?,
            Self::Watch(args) => watch::run(args, json).await?,
            Self::Cancel(args) => cancel::run(args, json).await?,
            Self::Unblock(args) => unblock::run(args, json).await?,
            Self::Device(command) => device::run(command, json).await?,
            Self::Agent(command) => agent::run(command).await?,
            Self::Internal(Internal::Supervise { slot }) => {
                fleet_worker_node::supervisor::main(&slot).await?
            }
            Self::Internal(Internal::Adb) => fleet_device_agent::helper::main()?,
            Self::Internal(Internal::RemoteHelper(args)) => remote_helper::run(args).await?,
        }
        Ok(Exit::Success)
    }
}
