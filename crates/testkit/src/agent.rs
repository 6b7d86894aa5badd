//! The real coding agents, each set up as its owner might have, but for a scripted [`Model`].

use std::fmt;

use serde_json::json;

use crate::{Machine, Model, Tool};

/// A program that Fleet has an adapter for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// OpenCode.
    OpenCode,
    /// Goose.
    Goose,
    /// Hermes Agent.
    Hermes,
}

impl Agent {
    /// Every one.
    pub const ALL: [Self; 6] =
        [Self::Claude, Self::Codex, Self::Gemini, Self::OpenCode, Self::Goose, Self::Hermes];

    /// Writes its own settings in the machine's home folder, and returns its part of Fleet's `config.toml`. It has a
    /// dummy key, and its telemetry and updates are off.
    pub fn install(self, machine: &Machine, model: &Model) -> String {
        if let Some((file, text)) = self.settings(&model.url()) {
            let file = machine.user_home().join(file);
            let written =
                fs_err::create_dir_all(file.with_file_name("")).and_then(|()| fs_err::write(file, text));
            written.expect("cannot write its settings");
        }
        let variables: String =
            self.variables(model).iter().map(|(name, value)| format!("env.{name} = {value:?}\n")).collect();
        format!("[engines.{self}]\ncommand = {:?}\n{variables}", Tool::Agent(self).path())
    }

    fn settings(self, url: &str) -> Option<(&'static str, String)> {
        Some(match self {
            Self::Claude | Self::Goose => return None,
            Self::Codex => (".codex/config.toml", include_str!("agent/codex.toml").replace("URL", url)),
            Self::Hermes => (".hermes/config.yaml", include_str!("agent/hermes.yaml").replace("URL", url)),
            Self::Gemini => {
                let settings = json!({
                    "model": { "name": "gemini-2.5-pro" },
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                    "privacy": { "usageStatisticsEnabled": false },
                    "general": { "enableAutoUpdate": false, "maxAttempts": 1 },
                });
                (".gemini/settings.json", settings.to_string())
            }
            Self::OpenCode => {
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible",
                    "options": { "baseURL": format!("{url}/v1"), "apiKey": "dummy-key" },
                    "models": { "scripted": { "limit": { "context": 200_000, "output": 4000 } } },
                });
                (
                    ".config/opencode/opencode.json",
                    json!({ "model": "own/scripted", "provider": { "own": provider } }).to_string(),
                )
            }
        })
    }

    /// What points it at the model, for a test that runs it by itself.
    pub fn variables(self, model: &Model) -> Vec<(&'static str, String)> {
        let url = model.url();
        let pairs: &[_] = match self {
            Self::Claude => return model.claude_env(),
            Self::Codex | Self::Hermes => &[("OPENAI_API_KEY", "dummy-key")],
            Self::Gemini => &[("GEMINI_API_KEY", "dummy-key"), ("GOOGLE_GEMINI_BASE_URL", url.as_str())],
            Self::OpenCode => {
                &[("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1")]
            }
            Self::Goose => &[
                ("GOOSE_PROVIDER", "openai"),
                ("GOOSE_MODEL", "gpt-4o"),
                ("GOOSE_TELEMETRY_OFF", "1"),
                ("OPENAI_API_KEY", "dummy-key"),
                ("OPENAI_HOST", url.as_str()),
            ],
        };
        pairs.iter().map(|(name, value)| (*name, value.to_string())).collect()
    }
}

/// As Fleet names it.
impl fmt::Display for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}
