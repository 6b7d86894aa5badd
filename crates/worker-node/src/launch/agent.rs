//! What a session of an agent needs besides.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use fleet_core::limits;
use fleet_core::protocol::Work;
use fleet_core::role::McpServer;
use fleet_core::steering::Bounds;
use fleet_engines::catalog::{self, Entry, Refresh};
use fleet_engines::{Opening, Protocol, invocation};
use fleet_link::config::ProtocolConfig;
use fleet_link::disk;
use serde::{Deserialize, Serialize};

use super::{Launch, Launcher, Mode};
use crate::conversations::Conversation;
use crate::environment::{Variables, owners_folder};
use crate::logins::Login;
use crate::spot::Spot;

#[derive(Serialize, Deserialize)]
pub(crate) struct Agent {
    pub(crate) opening: Opening,
    pub(crate) bounds: Bounds,
    pub(crate) stall_after: Duration,
    pub(crate) logins: Vec<Login>,
}

impl Launcher {
    pub(super) fn use_agent(
        &self,
        launch: &mut Launch,
        work: &Work,
        brief: String,
        conversation: Conversation,
    ) -> io::Result<()> {
        let (entry, settings) = (catalog::entry(&work.engine), self.config.engines.get(&work.engine));
        let protocol = match (entry, settings.and_then(|it| it.protocol)) {
            (Some(entry), _) => entry.protocol,
            (None, Some(ProtocolConfig::Acp)) => Protocol::Acp,
            (None, Some(ProtocolConfig::Stdin) | None) => Protocol::Stdin,
        };
        let desk = self.logins.join(work.engine.to_string());
        let logins = entry.map(|entry| launch.furnish(entry, &conversation.home, &desk)).transpose()?;
        let model_variable =
            entry.map_or((protocol == Protocol::Stdin).then_some("FLEET_MODEL"), |it| it.model_variable);
        launch.variables.extend(model_variable.map(String::from).zip(work.model.clone()));

        let opening = Opening {
            engine: work.engine.clone(),
            protocol,
            workspace: launch.workspace.clone(),
            model: work.model.clone().filter(|_| model_variable.is_none()),
            resumes: conversation.id,
            servers: self.servers(work, (protocol != Protocol::Claude).then_some(&launch.variables)),
            brief,
        };
        launch.arguments = entry.iter().flat_map(|entry| entry.arguments).map(ToString::to_string).collect();
        if protocol == Protocol::Claude {
            launch.use_claude(&opening, work)?;
        }
        launch.arguments.extend(settings.iter().flat_map(|settings| settings.args.clone()));

        let stall_after = self.config.stall_after.unwrap_or(limits::STALL_AFTER).unsigned_abs();
        let agent = Agent { opening, bounds: work.bounds, stall_after, logins: logins.unwrap_or_default() };
        launch.mode = Mode::Agent(Box::new(agent));
        Ok(())
    }

    /// Fleet's own and the role's. With `variables`, each `${NAME}` is filled in, and Fleet's own is given them all.
    fn servers(&self, work: &Work, variables: Option<&Variables>) -> BTreeMap<String, McpServer> {
        let fill = |text: &String| {
            let replace = |text: String, (name, value): (&String, &String)| {
                text.replace(&format!("${{{name}}}"), value)
            };
            variables.into_iter().flatten().fold(text.clone(), replace)
        };
        let fill_all = |values: &BTreeMap<String, String>| {
            values.iter().map(|(name, it)| (name.clone(), fill(it))).collect()
        };
        let roles = work.role.iter().flat_map(|role| &role.mcp_servers).map(|(name, server)| {
            let server = match server {
                McpServer::Program { command, args, env } => McpServer::Program {
                    command: fill(command),
                    args: args.iter().map(fill).collect(),
                    env: fill_all(env),
                },
                McpServer::Remote { url, headers } => {
                    McpServer::Remote { url: fill(url), headers: fill_all(headers) }
                }
            };
            // As it stands in the names of its tools.
            (name.as_str().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"), server)
        });

        let (command, args) =
            (self.bin.join("fleet").display().to_string(), ["agent", "mcp"].map(String::from).into());
        let own = McpServer::Program { command, args, env: variables.cloned().unwrap_or_default() };
        roles.chain([("fleet".into(), own)]).collect()
    }
}

impl Launch {
    /// Points the engine at `home`, and links the owner's files into that.
    fn furnish(&mut self, entry: &Entry, home: &Path, desk: &Path) -> io::Result<Vec<Login>> {
        let owners: Vec<_> =
            entry.folders.iter().map(|folder| owners_folder(entry, folder, &self.variables)).collect();
        // One of Claude Code's locks is beside the folder that holds its login.
        let shared = desk.join("shared");
        let in_store = |name: &str| Spot { root: shared.clone(), below: "store".into(), name: name.into() };
        for root in [home, &shared] {
            disk::create_private_dir(root)?;
            self.allow_writing([root.into()]);
        }

        let mut logins = Vec::new();
        for (folder, owners) in entry.folders.iter().zip(owners) {
            let in_home = |name: &str| Spot {
                root: home.into(),
                below: folder.below.into(),
                name: name.replace("../", ""),
            };
            let find = |name: &'static &str| Some((*name, owners.as_ref()?.join(name).canonicalize().ok()?));
            let is_shared = folder.refresh == Refresh::ReplacesLink;

            for (name, setting) in folder.settings.iter().filter_map(find) {
                in_home(name).link_to(&setting)?;
                self.allow_reading([setting]);
            }
            for (name, owners) in folder.logins.iter().filter_map(find) {
                let link = if is_shared { in_store(name) } else { in_home(name) };
                let copy = (folder.refresh == Refresh::ReplacesTarget).then(|| in_store(name));
                self.allow_writing((folder.refresh == Refresh::WritesThrough).then(|| owners.clone()));
                logins.push(Login { owners, link, copy, desk: desk.into() });
            }
            for lock in folder.locks {
                in_store(lock).make_folder()?;
                in_home(lock).link_to(&in_store(lock).path())?;
            }

            let seen = if is_shared { shared.join("store") } else { home.into() };
            self.variables.insert(folder.variable.into(), seen.display().to_string());
            self.allow_reading(owners);
        }

        for (name, value) in entry.fixed {
            self.variables.entry(name.to_string()).or_insert_with(|| value.to_string());
        }
        Ok(logins)
    }

    fn use_claude(&mut self, opening: &Opening, work: &Work) -> io::Result<()> {
        let (servers, prelude) = (self.session.mcp_config(), self.session.script());
        fs_err::write(&servers, invocation::mcp_config(opening))?;
        self.arguments =
            invocation::arguments(opening, work.role.as_ref().and_then(|it| it.tools.as_deref()), &servers);
        self.allow_reading([servers]);

        let path = self.variables.get("PATH").map_or("", String::as_str);
        fs_err::write(
            &prelude,
            format!("export PATH={}\n", shlex::try_quote(path).map_err(io::Error::other)?),
        )?;
        self.give(invocation::PRELUDE_VARIABLE, prelude);
        Ok(())
    }
}
