//! An existing NATS cluster. Fleet writes the rights that it needs there, and its owner's command loads them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fleet_link::bus::Cluster;
use fleet_link::config::NatsConfig;
use fleet_link::{disk, tls};
use rustls::pki_types::CertificateDer;
use serde_json::json;
use tokio::process::Command;

use super::program;
use super::rights::{self, OBSERVERS_ACCOUNT};
use crate::Error;
use crate::authority::Authority;
use crate::state::Roster;

const RELOAD_TIMEOUT: Duration = Duration::from_secs(60);
const BETWEEN_RELOADS: Duration = Duration::from_secs(2);
const HEADING: &str = "# Fleet writes this file. Include it in the `accounts` block of every server.\n";

/// Tells each user how to get onto the cluster.
#[derive(Clone)]
pub(crate) struct Logins {
    servers: Vec<String>,
    authority_pem: Option<String>,
    authority: Arc<Authority>,
}

impl Logins {
    pub(crate) fn new(config: &NatsConfig, authority: Arc<Authority>) -> Result<Self, Error> {
        let authority_pem = config.ca_file.as_deref().map(certificates).transpose()?;
        Ok(Self { servers: config.servers.clone(), authority_pem, authority })
    }

    pub(crate) fn of(&self, user: &str) -> Cluster {
        let (servers, authority_pem) = (self.servers.clone(), self.authority_pem.clone());
        Cluster { servers, authority_pem, user: user.into(), password: self.authority.password(user) }
    }
}

/// Every node is sent the text, so a file that has a key as well is refused.
fn certificates(file: &Path) -> Result<String, Error> {
    tls::read_pem::<CertificateDer>(file)?;
    let text = fs_err::read_to_string(file)?;
    match text.contains("PRIVATE KEY") {
        true => {
            Err(Error::BadRequest(format!("{} must have only certificates, and has a key", file.display())))
        }
        false => Ok(text),
    }
}

pub(crate) struct ClusterServers {
    file: PathBuf,
    authority: Arc<Authority>,
    reload: Option<String>,
    /// What the cluster was last told to load.
    loaded: String,
}

impl ClusterServers {
    pub(crate) fn new(config: &NatsConfig, file: PathBuf, authority: Arc<Authority>) -> Self {
        Self { file, authority, reload: config.reload.clone(), loaded: String::new() }
    }

    pub(super) async fn admit(&mut self, members: &Roster) -> Result<(), Error> {
        let login = |user: &str| json!({ "user": user, "password": self.authority.password(user) });
        let accounts = rights::accounts(members, login);
        let text =
            accounts.iter().fold(HEADING.to_owned(), |text, (name, it)| format!("{text}{name}: {it:#}\n"));
        if text == self.loaded {
            return Ok(());
        }

        let is_new = disk::if_exists(fs_err::read_to_string(&self.file))?.as_ref() != Some(&text);
        disk::write(&self.file, &text)?;
        match &self.reload {
            Some(command) => {
                self.run(command).await?;
                // An account that a reload adds gets its imports only from the next.
                if text.contains(OBSERVERS_ACCOUNT) && !self.loaded.contains(OBSERVERS_ACCOUNT) {
                    tokio::time::sleep(BETWEEN_RELOADS).await;
                    self.run(command).await?;
                }
            }
            None if is_new => {
                tracing::warn!(file = %self.file.display(), "the NATS cluster needs new rights")
            }
            None => {}
        }
        self.loaded = text;
        Ok(())
    }

    async fn run(&self, command: &str) -> Result<(), Error> {
        let mut shell = Command::new("sh");
        let run = program::run(shell.args(["-c", command]).env("FLEET_RIGHTS", &self.file));
        let late = |_| Err(format!("it had not ended after {RELOAD_TIMEOUT:?}"));
        tokio::time::timeout(RELOAD_TIMEOUT, run).await.unwrap_or_else(late).map(drop).map_err(Error::Reload)
    }
}
