//! The variables that a service has from the shell that installed it. Some are keys, and any program can read a service's file,
//! so they lie in Fleet's own folder instead.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fleet_link::config::Config;
use fleet_link::disk;
use fleet_link::home::Home;

use crate::failure::Failure;

/// What Fleet itself reads, besides the `OTEL_*` ones.
const OWN: &[&str] = &["FLEET_LOG", "GIT_SSH_COMMAND"];

/// The service's own file sets these, where a drop-in can change them.
const IN_THE_FILE: &[&str] = &["HOME", "PATH"];

pub(crate) struct Environment(pub(crate) BTreeMap<String, String>);

impl Environment {
    pub(crate) fn capture(config: &Config) -> Self {
        let all = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let own = all.filter(|(name, _)| name.starts_with("OTEL_") || OWN.contains(&name.as_str()));
        let all = own.chain(fleet_worker_node::inherited_variables(config));
        Self(all.filter(|(name, _)| !IN_THE_FILE.contains(&name.as_str())).collect())
    }

    pub(crate) fn load(home: &Home) -> Result<Self, Failure> {
        Ok(Self(disk::read_json(&path(home))?.unwrap_or_default()))
    }

    pub(super) fn save(&self, home: &Home) -> Result<(), Failure> {
        Ok(disk::write_json(&path(home), &self.0)?)
    }

    pub(super) fn forget(home: &Home) -> Result<(), Failure> {
        Ok(disk::if_exists(fs_err::remove_file(path(home))).map(drop)?)
    }
}

fn path(home: &Home) -> PathBuf {
    home.path().join("service-environment.json")
}
