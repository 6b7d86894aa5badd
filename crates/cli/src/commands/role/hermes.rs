//! A Hermes profile as a role's file. What can't be carried over is left out, with a remark.
//!
//! Roles are stored on the controller and sent to workers, so `.env` is never read, and the values of
//! variables and headers are not copied.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use fleet_core::limits;
use fleet_core::name::Name;
use fleet_core::role::{McpServer, Tool};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use strum::VariantArray;

use crate::failure::Failure;
use crate::read;

pub(super) struct Imported {
    pub(super) name: String,
    pub(super) role: String,
    pub(super) remarks: Vec<String>,
}

/// The parts of `config.yaml` that mean something to Fleet. Hermes writes a key that is unset with no value.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    /// A name, or a table with one under `default`.
    model: Value,
    toolsets: Option<Vec<String>>,
    platform_toolsets: Option<BTreeMap<String, Vec<String>>>,
    agent: Option<Agent>,
    mcp_servers: Option<BTreeMap<String, Server>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    disabled_toolsets: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Server {
    enabled: Option<bool>,
    command: Option<String>,
    args: Option<Vec<Value>>,
    env: Option<BTreeMap<String, Value>>,
    url: Option<String>,
    headers: Option<BTreeMap<String, Value>>,
    transport: Option<String>,
    tools: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct About {
    description: Option<String>,
}

pub(super) fn import(folder: &Path) -> Result<Imported, Failure> {
    let (soul, config) = (text(&folder.join("SOUL.md"))?, yaml::<Config>(&folder.join("config.yaml"))?);
    if soul.is_none() && config.is_none() {
        let message = format!("{} has no SOUL.md or config.yaml", folder.display());
        return Err(
            Failure::new(message).hint("name a profile's own folder, such as ~/.hermes/profiles/coder")
        );
    }
    let (config, mut remarks) = (config.unwrap_or_default(), Vec::new());

    let mut settings = BTreeMap::from([
        (
            "description",
            json!(yaml::<About>(&folder.join("profile.yaml"))?.and_then(|about| about.description)),
        ),
        ("model", json!(model(&config.model, &mut remarks))),
        ("tools", json!(tools(&config, &mut remarks))),
        ("mcp_servers", json!(servers(config.mcp_servers.unwrap_or_default(), &mut remarks))),
    ]);
    settings.retain(|_, value| !value.is_null());
    let has_files =
        |name: &&str| folder.join(name).read_dir().is_ok_and(|mut entries| entries.next().is_some());
    let left = ["skills", "memories", "cron"].into_iter().filter(has_files);
    remarks.extend(left.map(|name| format!("{name}/ is not imported")));

    Ok(Imported {
        name: Name::like(&fs_err::canonicalize(folder)?.file_name().unwrap_or_default().to_string_lossy())
            .to_string(),
        // JSON is YAML.
        role: format!("---\n{}\n---\n{}", json!(settings), soul.unwrap_or_default()),
        remarks,
    })
}

fn text(path: &Path) -> Result<Option<String>, Failure> {
    path.exists().then(|| read::file(path, "the profile", limits::TEXT_BYTES)).transpose()
}

fn yaml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Failure> {
    let Some(text) = text(path)? else { return Ok(None) };
    // The parser's own excerpt of the file could show a secret.
    serde_saphyr::from_str(&text)
        .map_err(|error| Failure::new(error.without_snippet()).within(path.display()))
}

fn model(model: &Value, remarks: &mut Vec<String>) -> Option<String> {
    let name = model.as_str().or(model["default"].as_str()).filter(|name| !name.is_empty())?;
    let own = name.trim_prefix("anthropic/");
    if !own.starts_with("claude-") {
        remarks
            .push(format!("the model {name} is not one of Claude's, so the role has the engine's default"));
        return None;
    }
    Some(own.replace('.', "-"))
}

fn tools(config: &Config, remarks: &mut Vec<String>) -> Option<BTreeSet<Tool>> {
    let for_terminal = config.platform_toolsets.as_ref().and_then(|platforms| platforms.get("cli"));
    let enabled = for_terminal.or(config.toolsets.as_ref());
    let unknown = enabled.into_iter().flatten().filter(|toolset| tools_of(toolset).is_empty());
    let unknown = unknown.map(String::as_str).collect::<Vec<_>>().join(", ");
    remarks.extend((!unknown.is_empty()).then(|| format!("Fleet has nothing like the toolsets {unknown}")));

    let mut tools: BTreeSet<_> = match enabled {
        Some(toolsets) => toolsets.iter().flat_map(|toolset| tools_of(toolset)).copied().collect(),
        None => Tool::VARIANTS.iter().copied().collect(),
    };
    let disabled = config.agent.iter().flat_map(|agent| agent.disabled_toolsets.iter().flatten());
    disabled.flat_map(|toolset| tools_of(toolset)).for_each(|tool| _ = tools.remove(tool));
    Some(tools).filter(|tools| tools.len() < Tool::VARIANTS.len())
}

fn tools_of(toolset: &str) -> &'static [Tool] {
    match toolset {
        "terminal" | "code_execution" => &[Tool::Shell],
        "file" => &[Tool::Read, Tool::Edit],
        "web" | "search" | "safe" => &[Tool::Web],
        "delegation" => &[Tool::Agents],
        "debugging" => &[Tool::Read, Tool::Edit, Tool::Shell, Tool::Web],
        "all" | "coding" | "hermes-cli" => Tool::VARIANTS,
        _ => &[],
    }
}

fn servers(servers: BTreeMap<String, Server>, remarks: &mut Vec<String>) -> BTreeMap<Name, McpServer> {
    let enabled = servers.into_iter().filter(|(_, server)| server.enabled != Some(false));
    let imported = enabled.filter_map(|(name, server)| match convert(&name, server, remarks) {
        Ok(server) => Some((Name::like(&name), server)),
        Err(why) => {
            remarks.push(format!("the MCP server {name} is left out, because {why}"));
            None
        }
    });
    let imported: BTreeMap<_, _> = imported.collect();
    let caution = "MCP servers' arguments and addresses are copied as they are; keep secrets out of those";
    remarks.extend((!imported.is_empty()).then(|| caution.into()));
    imported
}

fn convert(name: &str, server: Server, remarks: &mut Vec<String>) -> Result<McpServer, &'static str> {
    let args: Vec<_> = server.args.iter().flatten().map(word).collect();
    if args.iter().chain(&server.url).any(|word| may_hold_secret(word)) {
        return Err("its address or its arguments may hold a secret");
    }
    if ["include", "exclude"].iter().any(|list| !server.tools[list].is_null()) {
        return Err("a role can't allow only some of a server's tools");
    }

    match (server.command, server.url) {
        (Some(command), _) => {
            Ok(McpServer::Program { command, args, env: without_secrets("", server.env, remarks) })
        }
        (None, Some(_)) if server.transport.as_deref() == Some("sse") => Err("it uses the SSE transport"),
        (None, Some(url)) => {
            Ok(McpServer::Remote { url, headers: without_secrets(name, server.headers, remarks) })
        }
        (None, None) => Err("it has no command or url"),
    }
}

fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn may_hold_secret(word: &str) -> bool {
    let word = word.to_lowercase();
    let has_login = word.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    let is_named = ["key", "token", "secret", "password", "bearer"].iter().any(|name| word.contains(name));
    (has_login || is_named) && !word.contains("${")
}

/// Puts the name of a variable in place of each value that is more than a switch.
fn without_secrets(
    prefix: &str,
    values: Option<BTreeMap<String, Value>>,
    remarks: &mut Vec<String>,
) -> BTreeMap<String, String> {
    let replace = |(key, value): (String, Value)| {
        let value = word(&value);
        if value.contains("${") || ["", "0", "1", "true", "false"].contains(&value.as_str()) {
            return (key, value);
        }
        let variable = format!("{prefix} {key}")
            .trim()
            .to_uppercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        remarks.push(format!(
            "the value of {key} is not copied; set {variable} on workers, and list it in `pass_env`"
        ));
        (key, format!("${{{variable}}}"))
    };
    values.into_iter().flatten().map(replace).collect()
}
