//! `config.toml`, which a machine's owner writes. Every key is optional, and an unknown one is an error.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_nats::ServerAddr;
use fleet_core::engine::Engine;
use fleet_core::limits;
use fleet_core::repo::BranchName;
use fleet_core::usage::Budget;
use fleet_core::written::{one_or_many, period, word};
use jiff::SignedDuration;
use serde::{Deserialize, Deserializer};
use tonic::transport::Uri;

use crate::home::Home;
use crate::identity::host_and_port;
use crate::{Error, disk};

/// Whatever a machine's owner has set.
const LEAST_FREE: u64 = 16 << 20;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "period")]
    pub reassign_after: Option<SignedDuration>,
    /// On the controller.
    #[serde(deserialize_with = "period")]
    pub poll_forges_every: Option<SignedDuration>,
    /// On the controller, for all agents together.
    #[serde(deserialize_with = "word")]
    pub daily_budget: Option<Budget>,
    /// On a worker, how long an agent may be silent.
    #[serde(deserialize_with = "period")]
    pub stall_after: Option<SignedDuration>,
    /// On the controller, how long finished tasks keep their logs, artifacts and refs.
    #[serde(deserialize_with = "period")]
    pub keep_for: Option<SignedDuration>,
    #[serde(deserialize_with = "period")]
    pub checkpoint_every: Option<SignedDuration>,
    /// On a worker, how long an unused workspace is kept.
    #[serde(deserialize_with = "period")]
    pub keep_idle_for: Option<SignedDuration>,
    /// A worker with fewer gibibytes free takes no work.
    pub min_free_gib: Option<u32>,
    /// The `nats-server` to run, in place of one that is found or fetched.
    pub nats_server: Option<PathBuf>,
    /// On the controller, an existing cluster to use in place of a server of its own.
    pub nats: Option<NatsConfig>,
    pub web: WebConfig,
    pub backup: BackupConfig,
    pub export: Option<ExportConfig>,
    /// Variables that sessions get besides the allow-listed ones.
    pub pass_env: Vec<String>,
    pub sandbox: SandboxConfig,
    pub engines: BTreeMap<Engine, EngineConfig>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NatsConfig {
    #[serde(deserialize_with = "servers")]
    pub servers: Vec<String>,
    /// Who has signed the servers' certificates, if no authority that every system knows.
    pub ca_file: Option<PathBuf>,
    /// A command that makes the cluster take up new rights.
    pub reload: Option<String>,
}

/// As `HOST:PORT`, from that, a bare host, or a URL.
fn servers<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let parse = |text: &str| match text.trim().parse::<ServerAddr>() {
        Ok(it) if it.has_user_pass() => Err("a server takes no login here; Fleet makes its own".to_owned()),
        Ok(it) if !it.is_websocket() && !it.host().is_empty() => Ok(host_and_port(it.host(), it.port())),
        _ => Err(format!("{text:?} is not a server's address, like nats1.example:4222")),
    };
    let listed = one_or_many(from)?;
    let servers = listed.iter().flat_map(|text| text.split(',')).map(parse).collect::<Result<Vec<_>, _>>();
    let some = |servers: Vec<_>| if servers.is_empty() { Err("name a server".into()) } else { Ok(servers) };
    servers.and_then(some).map_err(serde::de::Error::custom)
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebConfig {
    /// The names at which a proxy serves the board over HTTPS, each `HOST` or `HOST:PORT`.
    #[serde(deserialize_with = "hosts")]
    pub host: Vec<String>,
}

/// As a browser states it, from that, a URL, or a name as `tailscale status` prints it.
fn hosts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let parse = |text: &String| {
        let uri = text.trim().to_lowercase().parse::<Uri>().ok()?;
        let host = uri.host()?.trim_end_matches('.');
        let is_bare = matches!(uri.path(), "" | "/") && !host.contains('*');
        let port = uri.port_u16().filter(|port| *port != 443).map(|port| format!(":{port}"));
        is_bare.then(|| format!("{host}{}", port.unwrap_or_default()))
    };
    let refuse =
        |text| serde::de::Error::custom(format!("{text:?} is not a host's name, like home.example.ts.net"));
    one_or_many(from)?.iter().map(|text| parse(text).ok_or_else(|| refuse(text.clone()))).collect()
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackupConfig {
    pub folder: Option<PathBuf>,
    /// With 0, none is taken.
    pub keep: Option<usize>,
    #[serde(deserialize_with = "period")]
    pub every: Option<SignedDuration>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExportConfig {
    pub remote: String,
    #[serde(default, deserialize_with = "word")]
    pub branch: Option<BranchName>,
    #[serde(default, deserialize_with = "period")]
    pub every: Option<SignedDuration>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub enabled: bool,
    pub write: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    /// Uses no more of Landlock than this, to see how an older kernel would fare.
    pub abi: Option<u32>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self { enabled: true, write: Vec::new(), read: Vec::new(), abi: None }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineConfig {
    pub command: Option<PathBuf>,
    /// After any that Fleet gives it.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// For an engine that isn't built in.
    pub protocol: Option<ProtocolConfig>,
    /// Workers that give the same name share a quota.
    pub account: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProtocolConfig {
    Acp,
    Stdin,
}

impl Config {
    pub fn path(home: &Home) -> PathBuf {
        home.path().join("config.toml")
    }

    /// The bytes that must be free on a worker's disk for it to take work.
    pub fn least_free(&self) -> u64 {
        LEAST_FREE.max(u64::from(self.min_free_gib.unwrap_or(limits::MIN_FREE_GIB)) << 30)
    }

    pub fn load(home: &Home) -> Result<Self, Error> {
        let path = Self::path(home);
        let Some(bytes) = disk::if_exists(fs_err::read(&path))? else { return Ok(Self::default()) };
        let mut config: Self =
            toml::from_str(&disk::decode(&path, &bytes)?).map_err(|error| Error::invalid(&path, error))?;

        for (engine, settings) in &config.engines {
            let problem = match (engine, settings.protocol) {
                (Engine::Other(_), None) => {
                    r#"isn't built in, so it needs `protocol = "acp"` or `protocol = "stdin"`"#
                }
                (Engine::Other(_), Some(_)) | (_, None) => continue,
                (_, Some(_)) => "is built in, so it takes no `protocol`",
            };
            return Err(Error::invalid(path, format!("the engine {engine} {problem}")));
        }

        let commands = config.engines.values_mut().filter_map(|engine| engine.command.as_mut());
        commands.chain(&mut config.nats_server).for_each(expand_tilde);
        let ca_file = config.nats.as_mut().and_then(|nats| nats.ca_file.as_mut());
        for place in ca_file.into_iter().chain(&mut config.backup.folder) {
            expand_tilde(place);
            *place = home.path().join(&place);
        }
        let own_folder = fs_err::canonicalize(home.path())?;
        for folder in config.sandbox.write.iter_mut().chain(&mut config.sandbox.read) {
            expand_tilde(folder);
            if folder.is_relative() {
                return Err(Error::invalid(path, format!("{} must start with / or ~/", folder.display())));
            }
            if folder.canonicalize().is_ok_and(|folder| own_folder.starts_with(folder)) {
                let problem =
                    format!("{} would open Fleet's own folder, and its keys, to sessions", folder.display());
                return Err(Error::invalid(path, problem));
            }
        }
        Ok(config)
    }
}

fn expand_tilde(path: &mut PathBuf) {
    if let (Ok(rest), Some(home)) = (path.strip_prefix(Path::new("~")), std::env::home_dir()) {
        *path = home.join(rest);
    }
}
