//! Named profiles for agents.

mod file;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::str::FromStr;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::VariantArray;

pub use self::file::{RoleFile, RoleSettings};
use crate::engine::Engine;
use crate::id::RepoId;
use crate::name::{self, Name};
use crate::path::RepoPath;
use crate::steering::Fullness;
use crate::text::Text;
use crate::written;

/// Where a repository keeps its roles, each as `NAME.md`.
pub const FOLDER: &str = ".fleet/roles";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub id: RoleId,
    pub description: Option<String>,
    pub engine: Option<Engine>,
    pub model: Option<String>,
    /// Unset allows them all. Fleet's own tools are always allowed.
    pub tools: Option<Vec<Tool>>,
    pub mcp_servers: BTreeMap<Name, McpServer>,
    pub turf: Vec<RepoPath>,
    /// Labels that its worker must have.
    pub needs: Vec<String>,
    /// How many of its sessions may run at once.
    pub parallel: Option<NonZeroU32>,
    /// Where its tasks may go while their own engine's account is paused.
    pub fallback: Vec<Engine>,
    pub secrets: Vec<Name>,
    /// The phones that its sessions may use.
    pub devices: Vec<Name>,
    pub handoff_at: Option<Fullness>,
    pub handoff_after: Option<SignedDuration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<bool>,
    pub persona: Text,
}

impl Role {
    /// As the front matter of its file has them.
    pub fn settings(&self) -> Result<toml::Table, toml::ser::Error> {
        let mut settings = toml::Table::try_from(self)?;
        settings.retain(|key, value| match value {
            toml::Value::Array(list) => !list.is_empty() || key == "tools",
            toml::Value::Table(table) => !table.is_empty() && key == "mcp_servers",
            _ => key != "persona",
        });
        settings
            .extend(self.handoff_after.map(|after| ("handoff_after".into(), format!("{after:#}").into())));
        Ok(settings)
    }

    /// Whether it uses Fleet's own memory.
    pub fn has_memory(&self) -> bool {
        self.memory != Some(false)
    }

    /// With the shell engine, the persona is the script to run.
    pub fn script(&self) -> Option<&Text> {
        (self.engine == Some(Engine::Shell)).then_some(&self.persona)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RoleId {
    pub name: Name,
    /// Unset for a role of the whole fleet.
    pub repo: Option<RepoId>,
}

/// A kind of tool. Each engine has its own tools of each kind.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    SerializeDisplay,
    DeserializeFromStr,
    strum::Display,
    VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Tool {
    Read,
    Edit,
    Shell,
    Web,
    /// The engine's own sub-agents.
    Agents,
}

impl Tool {
    /// Each of `lists` may name several, with commas between.
    pub fn all_named(lists: &[String]) -> Result<Vec<Self>, String> {
        let tools = lists.iter().flat_map(|list| list.split(',')).map(|name| name.trim().parse());
        Ok(tools.collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
    }

    /// Its name, and then what the roles of other programs call it.
    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Read => &["read", "grep", "glob"],
            Self::Edit => &["edit", "write"],
            Self::Shell => &["shell", "bash"],
            Self::Web => &["web", "webfetch", "websearch"],
            Self::Agents => &["agents", "agent", "task"],
        }
    }
}

impl FromStr for Tool {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.to_lowercase();
        let found = Self::VARIANTS.iter().find(|tool| tool.spellings().contains(&word.as_str()));
        found.copied().ok_or_else(|| {
            let guess =
                name::closest(&word, Self::VARIANTS.iter().flat_map(|tool| tool.spellings()).copied());
            let guess = guess.map_or_default(|guess| format!(" (did you mean {guess:?}?)"));
            format!("no tool is named {text:?}{guess}; the tools are read, edit, shell, web and agents")
        })
    }
}

/// An MCP server. In any of its values, `${NAME}` stands for a variable of the session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "an MCP server has either `command`, with `args` and `env`, or `url`, with `headers`"
)]
pub enum McpServer {
    Program {
        command: String,
        #[serde(default, deserialize_with = "written::words")]
        args: Vec<String>,
        #[serde(default, deserialize_with = "written::named_words")]
        env: BTreeMap<String, String>,
    },
    Remote {
        url: String,
        #[serde(default, deserialize_with = "written::named_words")]
        headers: BTreeMap<String, String>,
    },
}
