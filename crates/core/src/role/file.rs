//! A role as people write it: settings in front matter, then the persona.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer};

use super::{McpServer, Role, RoleId, Tool};
use crate::engine::Engine;
use crate::name::Name;
use crate::path::RepoPath;
use crate::steering::Fullness;
use crate::text::Text;
use crate::written::{BadFile, FrontMatter, one_or_many, parsed, period, word};

const KEYS: &[&str] = &[
    "name",
    "description",
    "engine",
    "model",
    "tools",
    "mcp_servers",
    "turf",
    "needs",
    "labels",
    "parallel",
    "fallback",
    "secrets",
    "devices",
    "handoff_at",
    "handoff_after",
    "memory",
];

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoleSettings {
    /// Allowed so that a file can say what it is. The role is named by its file or its command.
    pub name: Option<String>,
    pub description: Option<String>,

    #[serde(deserialize_with = "engine")]
    pub engine: Option<Engine>,
    pub model: Option<String>,
    #[serde(deserialize_with = "tools")]
    pub tools: Option<Vec<Tool>>,
    pub mcp_servers: BTreeMap<Name, McpServer>,
    #[serde(deserialize_with = "parsed")]
    pub turf: Vec<RepoPath>,
    #[serde(alias = "labels", deserialize_with = "one_or_many")]
    pub needs: Vec<String>,
    pub parallel: Option<NonZeroU32>,
    #[serde(deserialize_with = "parsed")]
    pub fallback: Vec<Engine>,
    #[serde(deserialize_with = "parsed")]
    pub secrets: Vec<Name>,
    #[serde(deserialize_with = "parsed")]
    pub devices: Vec<Name>,
    #[serde(deserialize_with = "word")]
    pub handoff_at: Option<Fullness>,
    #[serde(deserialize_with = "period")]
    pub handoff_after: Option<SignedDuration>,
    pub memory: Option<bool>,
}

/// Which engines workers have isn't known here, so only a slip in a built-in one's name is caught.
fn engine<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Engine>, D::Error> {
    let (engine, built_in) = (Engine::deserialize(from)?, Engine::BUILT_IN);
    let is_meant = |name: &&str| {
        strsim::damerau_levenshtein(engine.name(), name) == 1 && !engine.name().starts_with(name)
    };
    match built_in.iter().map(Engine::name).find(is_meant) {
        Some(meant) => Err(serde::de::Error::custom(format!(
            "no engine is named {:?}; did you mean {meant:?}?",
            engine.name()
        ))),
        None => Ok(Some(engine)),
    }
}

fn tools<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<Tool>>, D::Error> {
    Tool::all_named(&one_or_many(from)?).map(Some).map_err(serde::de::Error::custom)
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RoleFile {
    pub settings: RoleSettings,
    pub persona: String,
}

impl RoleFile {
    pub fn parse(text: &str) -> Result<Self, BadFile> {
        let (front, persona) = FrontMatter::split(text)?;
        let settings = front.map(|front| front.parse("a role", KEYS)).transpose()?;
        Ok(Self { settings: settings.unwrap_or_default(), persona })
    }

    /// Whether the settings make sense together.
    pub fn check(&self) -> Result<(), BadFile> {
        let RoleSettings { engine, model, tools, mcp_servers, fallback, .. } = &self.settings;
        let is_script = *engine == Some(Engine::Shell);
        let problem = if is_script && self.persona.is_empty() {
            "with the shell engine the role's text is the script, and it is empty"
        } else if is_script && (model.is_some() || tools.is_some() || !mcp_servers.is_empty()) {
            "a script has no use for `model`, `tools` or `mcp_servers`"
        } else if fallback.contains(&Engine::Shell) || (is_script && !fallback.is_empty()) {
            "a script and an agent can't stand in for each other"
        } else if tools.is_some() && fallback.iter().any(|other| *other != Engine::Claude) {
            "only claude can be held to `tools`, so a role that has them takes no other `fallback`"
        } else if mcp_servers.contains_key("fleet") {
            "the MCP server \"fleet\" is Fleet's own; give yours another name"
        } else {
            return Ok(());
        };
        Err(BadFile::whole(problem))
    }

    /// `persona` is this file's, as it is stored.
    pub fn to_role(&self, id: RoleId, persona: Text) -> Role {
        let settings = self.settings.clone();
        Role {
            id,
            description: settings.description,
            engine: settings.engine,
            model: settings.model,
            tools: settings.tools,
            mcp_servers: settings.mcp_servers,
            turf: settings.turf,
            needs: settings.needs,
            parallel: settings.parallel,
            fallback: settings.fallback,
            secrets: settings.secrets,
            devices: settings.devices,
            handoff_at: settings.handoff_at,
            handoff_after: settings.handoff_after,
            memory: settings.memory,
            persona,
        }
    }
}
