//! `fleet role`

mod hermes;

use std::path::PathBuf;

use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_link::client::Client;
use fleet_proto::{AddRoleRequest, NameRequest, Role, RoleRequest};

use crate::failure::Failure;
use crate::here::Here;
use crate::output::{BAD, BOLD, Cell, DIM, indent, note, print_as, section, table, warn};
use crate::{operator, read};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the roles of the fleet and of its repositories
    List,
    /// Show a role as a task would get it
    Show {
        name: String,
        /// The repository whose own roles go first [default: the one that this command runs in]
        #[arg(long, value_name = "R")]
        repo: Option<String>,
    },
    /// Add a role for the whole fleet, or replace one
    Add {
        name: String,
        /// Settings in front matter, then the persona; with the shell engine, the script
        #[arg(long, value_name = "F")]
        file: Option<PathBuf>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Make a role of a Hermes profile, leaving its keys behind
    Import {
        /// A folder such as ~/.hermes/profiles/coder
        folder: PathBuf,
        /// What to call it [default: its folder's name]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Remove a role of the fleet; tasks that have it keep it
    Remove { name: String },
}

// Each replaces the file's.
#[derive(clap::Args)]
pub(crate) struct Settings {
    /// The engine that its tasks take
    #[arg(long, value_name = "E")]
    engine: Option<String>,
    /// The model for the engine to use
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Allow only these: read, edit, shell, web, agents
    #[arg(long, value_name = "TOOL,...")]
    tools: Vec<String>,
    /// The turf of tasks that name none
    #[arg(long, value_name = "PATH")]
    turf: Vec<String>,
    /// A label that its workers must have
    #[arg(long, value_name = "LABEL")]
    needs: Vec<String>,
    /// An engine that its tasks may move to while their own is over its quota
    #[arg(long, value_name = "E")]
    fallback: Vec<String>,
    /// A secret that its tasks get
    #[arg(long = "secret", value_name = "NAME")]
    secrets: Vec<String>,
    /// A phone that its agents may use
    #[arg(long = "device", value_name = "NAME")]
    devices: Vec<String>,
    /// How many of its sessions may run at once
    #[arg(long, value_name = "N")]
    parallel: Option<u32>,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let client = operator::connect().await?;
    match command {
        Command::List => {
            let roles = client.fleet().list_roles(()).await?.into_inner().roles;
            if roles.is_empty() && !json {
                note("No roles. Add one with `fleet role add`.");
            }
            print_as(json, &roles, |roles| list(roles))?;
        }
        Command::Show { name, repo } => {
            let repo = if repo.is_some() { repo } else { Here::find().await?.name };
            print_as(json, client.fleet().get_role(RoleRequest { name, repo }).await?.get_ref(), describe)?;
        }
        Command::Add { name, file, settings } => {
            let text =
                file.as_ref().map(|file| read::file(file, "the role", limits::TEXT_BYTES)).transpose()?;
            text.iter().try_for_each(|text| Rejection::check_text("the role's file", text))?;
            let source = file.map_or_else(|| name.clone(), |file| file.display().to_string());
            add(&client, settings.request(name, text.unwrap_or_default(), source), json).await?;
        }
        Command::Import { folder, name, settings } => {
            let profile = hermes::import(&folder)?;
            let request =
                settings.request(name.unwrap_or(profile.name), profile.role, folder.display().to_string());
            add(&client, request, json).await?;
            profile.remarks.iter().for_each(warn);
        }
        Command::Remove { name } => {
            client.fleet().remove_role(NameRequest { name: name.clone() }).await?;
            note(format_args!("Removed {name}."));
        }
    }
    Ok(())
}

impl Settings {
    fn request(self, name: String, file: String, source: String) -> AddRoleRequest {
        let Self { engine, model, tools, turf, needs, fallback, secrets, devices, parallel } = self;
        AddRoleRequest {
            name,
            file,
            source,
            engine,
            model,
            tools,
            turf,
            needs,
            fallback,
            secrets,
            devices,
            parallel,
        }
    }
}

async fn add(client: &Client, request: AddRoleRequest, json: bool) -> Result<(), Failure> {
    let reply = client.fleet().add_role(request).await?.into_inner();
    print_as(json, &reply.role, |role| list(role.as_slice()))?;
    reply.warnings.iter().for_each(warn);
    Ok(())
}

fn home(role: &Role) -> String {
    role.repo.as_ref().map_or("the fleet".into(), |repo| format!("repository {repo}"))
}

pub(super) fn list(roles: &[Role]) -> String {
    let rows = roles.iter().map(|role| {
        let about = role.problem.as_ref().map(|problem| Cell::new(BAD, problem));
        [
            Cell::new(BOLD, &role.name),
            Cell::new(DIM, format_args!("of {}", home(role))),
            Cell::plain(role.engine()),
            Cell::plain(role.model()),
            about.unwrap_or_else(|| Cell::plain(role.description())),
        ]
    });
    table("", rows)
}

fn describe(role: &Role) -> String {
    let facts = [
        ("role", format!("{}, of {}", role.name, home(role))),
        ("about", role.description().into()),
        ("engine", role.engine().into()),
        ("model", role.model().into()),
        ("fallback", role.fallback.join(", ")),
        ("secrets", role.secrets.join(", ")),
        ("devices", role.devices.join(", ")),
        ("tools", role.tools.join(", ")),
        ("MCP servers", role.mcp_servers.join(", ")),
        ("turf", role.turf.join(", ")),
        ("needs", role.needs.join(", ")),
        ("parallel", role.parallel.map_or_default(|most| most.to_string())),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
    let facts = table("", facts.map(|(what, value)| [Cell::new(DIM, what), Cell::plain(value)]));
    let text = section(if role.engine() == "shell" { "Script" } else { "Persona" }, &indent(&role.persona));
    [Some(facts), text].into_iter().flatten().collect::<Vec<_>>().join("\n")
}
