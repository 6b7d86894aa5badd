//! The commands, each in its own file.

mod agent;
mod apply;
mod artifact;
mod ask;
mod attach;
mod backup;
mod briefing;
mod checkout;
mod context;
mod demo;
mod device;
mod diff;
mod doctor;
mod edit;
mod export;
mod forge;
mod gc;
mod graph;
mod hold;
mod install;
mod invite;
mod join;
mod lens;
mod list;
mod login;
mod logs;
mod mcp;
mod memory;
mod notify;
mod observer;
mod operators;
mod remote_helper;
mod repo;
mod repoint;
mod restore;
mod role;
mod run;
mod schedule;
mod secret;
mod service;
mod show;
mod skill;
mod status;
mod tell;
mod timeline;
mod top;
mod up;
mod usage;
mod wait;
mod watch;
mod web;
mod why;
mod wiki;
mod worker;

use std::path::PathBuf;

use clap::Subcommand;
use fleet_core::hash::CommitId;

pub(crate) use self::memory::MemoryCall;
pub(crate) use self::wiki::WikiCall;
use crate::failure::{Exit, Failure};
use crate::output::print;

#[derive(Subcommand)]
#[command(defer = true)]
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
    /// Point this machine at a controller that has a new address
    Repoint(repoint::Args),
    /// Run this machine's part in the background, and at boot
    #[command(subcommand)]
    Service(service::Command),
    /// Check this machine and its fleet, and say how to mend what is wrong
    Doctor,
    /// List, drain and remove machines
    #[command(subcommand)]
    Worker(worker::Command),
    /// List and remove the machines that can command the fleet
    #[command(subcommand)]
    Operator(operators::Command),
    /// Let outside programs read the events and the metrics
    #[command(subcommand)]
    Observer(observer::Command),
    /// Start no more sessions until `fleet resume`
    Pause(hold::Args),
    /// Undo `fleet pause`
    Resume(hold::Args),
    /// Add repositories, and set their checks and their autonomy
    #[command(subcommand)]
    Repo(repo::Command),
    /// Add, import and list the roles that agents take
    #[command(subcommand)]
    Role(role::Command),
    /// Add and trust the skills that agents are offered
    #[command(subcommand)]
    Skill(skill::Command),
    /// Show and replace the checklists that planners, implementers and reviewers get
    #[command(subcommand)]
    Lens(lens::Command),
    /// Keep tokens and settings files for the tasks that name them
    #[command(subcommand)]
    Secret(secret::Command),
    /// Keep and find the facts that agents share
    #[command(subcommand)]
    Memory(memory::Command),
    /// Read and write the pages that agents share, and decide their rules
    #[command(subcommand)]
    Wiki(wiki::Command),
    /// Have work start by the clock, or when something lands
    #[command(subcommand)]
    Schedule(schedule::Command),
    /// Log in to GitHub, Gitea or Forgejo, for pull requests and issues
    #[command(subcommand)]
    Forge(forge::Command),
    /// Open a pull request with a task's work and no other, and print its link
    Pr(forge::PullArgs),
    /// Tell what has landed, what waits for you and what has been spent
    Briefing(briefing::Args),
    /// Have a request answered, or planned, built and reviewed
    Ask(Box<ask::Args>),
    /// Submit a goal, and print the new task's id
    Run(Box<run::Args>),
    /// Submit a whole graph of tasks from a file, or none of it
    Apply(apply::Args),
    /// Change a task that isn't done; a value replaces the old one, and a list option adds to its list
    Edit(Box<edit::Args>),
    /// Show the machines, what each is doing, the phones and what needs you
    Status,
    /// Watch and steer the machines, the tasks and every session, live
    Top,
    /// Print a link that signs a browser in to the web board
    Web(web::Args),
    /// Get notices in Telegram, where you can also steer, or by webhook
    #[command(subcommand)]
    Notify(notify::Command),
    /// Serve tools over standard input and output, for an outside agent to conduct the fleet with
    Mcp(mcp::Args),
    /// List tasks
    List(list::Args),
    /// Draw which tasks come after which
    Graph(graph::Args),
    /// Show a task with its thread, attempts and installs
    Show(show::Args),
    /// Say what a task waits for, and what would move it
    Why(why::Args),
    /// Print the brief that a task's session starts from
    Context(context::Args),
    /// Print a task's change, at any stage
    Diff(diff::Args),
    /// Tell what has landed, by whom and why
    Timeline(timeline::Args),
    /// Put a task's work in a new folder, to look at
    Checkout(checkout::Args),
    /// Print what a task's sessions wrote
    Logs(logs::Args),
    /// Follow a session, and send its agent what you type
    Attach(attach::Args),
    /// Send a message to a task's running agent, or queue it for the next
    Say(attach::SayArgs),
    /// Show the tokens and money that agents have used
    Usage(usage::Args),
    /// Wait until tasks can't move without you
    Wait(wait::Args),
    /// Print events as they happen
    Watch(watch::Args),
    #[command(flatten)]
    Tell(tell::Command),
    /// List and download the files that tasks have kept
    #[command(subcommand)]
    Artifact(artifact::Command),
    /// Add, list and look at phones
    #[command(subcommand)]
    Device(device::Command),
    /// Install APKs on a phone
    Install(install::Args),
    /// What an agent can call from inside its session
    #[command(subcommand)]
    Agent(agent::Command),
    /// Show what the fleet keeps on disk, and free what is past its time
    Gc(gc::Args),
    /// Write a consistent copy of the running fleet to a private file
    Backup(backup::Args),
    /// Make this machine the controller of the fleet in a backup
    Restore(restore::Args),
    /// Write the roles, skills, memory and settings as plain files, without secrets
    Export(export::Args),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    #[command(subcommand, hide = true)]
    Internal(Internal),
}

/// The processes that Fleet starts for itself.
#[derive(Subcommand)]
pub(crate) enum Internal {
    Supervise {
        slot: PathBuf,
    },
    Snapshot {
        mirror: PathBuf,
        tree: PathBuf,
        store: PathBuf,
        secrets: PathBuf,
        parent: CommitId,
        withheld: Vec<PathBuf>,
    },
    Adb,
    Manifest {
        file: PathBuf,
    },
    RemoteHelper(remote_helper::Args),
    Post,
    /// Write the man pages into a folder
    Manual {
        folder: PathBuf,
    },
}

impl Command {
    pub(crate) fn is_supervised(&self) -> bool {
        matches!(self, Self::Up(args) if args.supervised)
    }

    pub(crate) async fn run(self, json: bool) -> Result<Exit, Failure> {
        match self {
            Self::Demo(args) => return demo::run(args).await,
            Self::Run(args) => return run::run(*args, json).await,
            Self::Ask(args) => return ask::run(*args, json).await,
            Self::Apply(args) => return apply::run(args, json).await,
            Self::Wait(args) => return wait::run(args, json).await,
            Self::Install(args) => return install::run(args, json).await,
            Self::Up(args) => return up::run(args, json).await,
            Self::Join(args) => return join::run(args, json).await,
            Self::Memory(command) => return memory::run(command, json).await,
            Self::Wiki(command) => return wiki::run(command, json).await,
            Self::Doctor => return doctor::run(json).await,
            Self::Repoint(args) => repoint::run(args).await?,
            Self::Service(command) => service::run(command, json).await?,
            Self::Observer(command) => observer::run(command, json).await?,
            Self::Backup(args) => backup::run(args, json).await?,
            Self::Restore(args) => restore::run(args, json).await?,
            Self::Export(args) => export::run(args, json).await?,
            Self::Invite(args) => invite::run(args, json).await?,

            Self::Login(args) => login::run(args).await?,
            Self::Worker(command) => worker::run(command, json).await?,
            Self::Operator(command) => operators::run(command, json).await?,
            Self::Repo(command) => repo::run(command, json).await?,
            Self::Forge(command) => forge::run(command, json).await?,
            Self::Pr(args) => forge::open_pull(args, json).await?,
            Self::Schedule(command) => schedule::run(command, json).await?,
            Self::Briefing(args) => briefing::run(args, json).await?,
            Self::Status => status::run(json).await?,
            Self::Top => top::run().await?,
            Self::Web(args) => web::run(args, json).await?,
            Self::Notify(command) => notify::run(command, json).await?,
            Self::Mcp(args) => mcp::run(args).await?,
            Self::List(args) => list::run(args, json).await?,
            Self::Show(args) => show::run(args, json).await?,
            Self::Logs(args) => logs::run(args, json).await?,
            Self::Attach(args) => attach::run(args, json).await?,
            Self::Say(args) => attach::say(args, json).await?,
            Self::Usage(args) => usage::run(args, json).await?,
            Self::Secret(command) => secret::run(command, json).await?,
            Self::Watch(args) => watch::run(args, json).await?,
            Self::Pause(args) => hold::run(args, None, true).await?,
            Self::Resume(args) => hold::run(args, None, false).await?,
            Self::Role(command) => role::run(command, json).await?,
            Self::Skill(command) => skill::run(command, json).await?,
            Self::Lens(command) => lens::run(command, json).await?,
            Self::Edit(args) => edit::run(*args, json).await?,
            Self::Graph(args) => graph::run(args, json).await?,
            Self::Diff(args) => diff::run(args, json).await?,
            Self::Timeline(args) => timeline::run(args, json).await?,
            Self::Gc(args) => gc::run(args, json).await?,
            Self::Why(args) => why::run(args, json).await?,
            Self::Context(args) => context::run(args, json).await?,
            Self::Checkout(args) => checkout::run(args, json).await?,
            Self::Tell(command) => tell::run(command, json).await?,
            Self::Completions { shell } => completions(shell)?,
            Self::Device(command) => device::run(command, json).await?,
            Self::Artifact(command) => artifact::run(command, json).await?,
            Self::Agent(command) => agent::run(command, json).await?,
            Self::Internal(command) => command.run().await?,
        }
        Ok(Exit::Success)
    }
}

impl Internal {
    async fn run(self) -> Result<(), Failure> {
        match self {
            Self::Supervise { slot } => fleet_worker_node::supervisor::main(&slot).await?,
            Self::Snapshot { mirror, tree, store, secrets, parent, withheld } => {
                fleet_worker_node::snapshot([mirror, tree, store, secrets], parent, withheld).await?
            }
            Self::Adb => fleet_device_agent::helper::main()?,
            Self::Manifest { file } => fleet_device_agent::manifest::main(&file)?,
            Self::RemoteHelper(args) => remote_helper::run(args).await?,
            Self::Post => crate::telemetry::courier::main().await?,
            Self::Manual { folder } => clap_mangen::generate_to(crate::command(), folder)?,
        }
        Ok(())
    }
}

fn completions(shell: clap_complete::Shell) -> std::io::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::command(), "fleet", &mut script);
    print(String::from_utf8_lossy(&script))
}
