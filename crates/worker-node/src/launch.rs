//! Turns an assignment into the exact process to start. Agents, scripts and checks all start this way.

mod agent;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use fleet_core::attempt::Purpose;
use fleet_core::brief;
use fleet_core::engine::Engine;
use fleet_core::id::RepoId;
use fleet_core::member::Sandbox;
use fleet_core::name::Name;
use fleet_core::protocol::{Assignment, Job, Work};
use fleet_link::config::Config;
use fleet_link::disk;
use fleet_link::home::Home;
use fleet_proto::Secret;
use serde::{Deserialize, Serialize};

pub(crate) use self::agent::Agent;
use crate::attempt::place_debug_key;
use crate::conversations::Conversation;
use crate::environment::{self, Variables};
use crate::inside::{
    DEVICES_VARIABLE, DONE_VARIABLE, PURPOSE_VARIABLE, WIKI_TIP_VARIABLE, WIKI_VARIABLE, WORKSPACE_VARIABLE,
};
use crate::registries::Registries;
use crate::sandbox::Policy;
use crate::secrets::GRANTED_VARIABLE;
use crate::session::SessionDir;

/// It may hold secrets, so it goes to the supervisor through a pipe and is never written down.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) session: SessionDir,
    pub(crate) program: PathBuf,
    pub(crate) arguments: Vec<String>,
    pub(crate) variables: Variables,
    pub(crate) workspace: PathBuf,
    pub(crate) sandbox: Option<Policy>,
    pub(crate) timeout: Duration,
    pub(crate) mode: Mode,
    pub(crate) prologue: Vec<Step>,
    /// The arguments of a `sh` to run in the same confinement once the engine has ended.
    pub(crate) epilogue: Option<Vec<String>>,
}

/// A `sh` that runs in the same confinement before the engine starts.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Step {
    /// What to call it if it fails.
    pub(crate) what: String,
    pub(crate) arguments: Vec<String>,
    /// A file to write once it has succeeded, and its text.
    pub(crate) stamp: Option<(PathBuf, String)>,
    /// A further file that it may write.
    pub(crate) writes: Option<PathBuf>,
    /// Otherwise the engine starts even if it fails, and is told.
    pub(crate) is_needed: bool,
}

impl Step {
    pub(crate) fn needed(what: &str, arguments: Vec<String>) -> Self {
        Self { what: what.into(), arguments, stamp: None, writes: None, is_needed: true }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Mode {
    Script,
    Check,
    Agent(Box<Agent>),
}

/// What has been made ready for a session.
pub(crate) struct Materials<'a> {
    /// An agent's brief, or a script.
    pub(crate) text: String,
    pub(crate) workspace: &'a Path,
    pub(crate) mirror: Option<&'a Path>,
    /// The wiki's mirror, which need not exist.
    pub(crate) wiki: PathBuf,
    pub(crate) conversation: Option<Conversation>,
    pub(crate) secrets: Vec<Secret>,
    pub(crate) debug_key: Option<PathBuf>,
    pub(crate) prologue: Vec<Step>,
}

pub(crate) struct Launcher {
    config: Config,
    engines: BTreeMap<Engine, PathBuf>,
    home: Home,
    sandbox: Sandbox,
    fleet: PathBuf,
    /// With the private paths that it was made for.
    base_policy: Mutex<Option<(BTreeSet<PathBuf>, Policy)>>,
    registries: Registries,
    caches: PathBuf,
    /// Has a folder for each engine, where its sessions take turns with its login.
    logins: PathBuf,
    /// Has only `fleet` in it, and goes first on a session's PATH.
    bin: PathBuf,
}

impl Launcher {
    pub(crate) fn new(
        home: &Home,
        config: Config,
        engines: BTreeMap<Engine, PathBuf>,
        sandbox: Sandbox,
        fleet: &Path,
    ) -> io::Result<Self> {
        let bin = home.node().join("bin");
        fs_err::create_dir_all(&bin)?;
        disk::if_exists(fs_err::remove_file(bin.join("fleet")))?;
        fs_err::os::unix::fs::symlink(fleet, bin.join("fleet"))?;

        let registries =
            std::env::home_dir().map(|user| Registries::gather(&user, &home.node(), &config.sandbox.read));
        let registries = registries.transpose()?.unwrap_or_default();
        let [caches, logins] = ["caches", "logins"].map(|name| home.node().join(name));
        let (home, fleet) = (home.clone(), fleet.into());
        Ok(Self {
            config,
            engines,
            home,
            sandbox,
            fleet,
            base_policy: Mutex::default(),
            registries,
            caches,
            logins,
            bin,
        })
    }

    /// Also makes the files and folders that the launch names.
    pub(crate) fn prepare(
        &self,
        assignment: &Assignment,
        session: &SessionDir,
        materials: Materials,
    ) -> io::Result<Launch> {
        let mut launch = self.base(assignment, session, &materials)?;
        match &assignment.job {
            Job::Check { commands } => fs_err::write(session.script(), check_script(commands)?)?,
            Job::Work(work) => {
                launch.equip_for_work(assignment, work)?;
                if let Some(commit) = work.wiki.filter(|_| materials.wiki.exists()) {
                    launch.variables.insert(WIKI_TIP_VARIABLE.into(), commit.to_string());
                    launch.give(WIKI_VARIABLE, materials.wiki);
                }
                match materials.conversation {
                    Some(conversation) => self.use_agent(&mut launch, work, materials.text, conversation)?,
                    None => fs_err::write(session.script(), work.engine.readable(materials.text))?,
                }
            }
        }
        Ok(launch)
    }

    /// What every session has. As it stands, it runs the session's script as a check.
    fn base(
        &self,
        assignment: &Assignment,
        session: &SessionDir,
        materials: &Materials,
    ) -> io::Result<Launch> {
        let engine = assignment.job.engine();
        let program =
            self.engines.get(engine).ok_or_else(|| io::Error::other(format!("{engine} is not installed")))?;

        // What an agent leaves in a cache must not sway a check.
        let caches = assignment
            .checkout
            .as_ref()
            .map(|it| self.cache(it.target.repo, assignment.job.purpose().slot()));
        caches.iter().chain([&session.tmp()]).try_for_each(fs_err::create_dir_all)?;
        fs_err::write(session.done(), "")?;

        let tmp = session.short_tmp()?;
        let mut variables = self.variables(assignment, session, materials.workspace, &tmp);
        let granted: Vec<_> = materials.secrets.iter().filter(|secret| secret.path.is_none()).collect();
        variables
            .extend(granted.iter().map(|it| (it.name.clone(), String::from_utf8_lossy(&it.value).into())));
        if !granted.is_empty() {
            variables.insert(
                GRANTED_VARIABLE.into(),
                granted.iter().map(|it| &*it.name).collect::<Vec<_>>().join(" "),
            );
        }
        let stores = caches.clone().unwrap_or(session.tmp());
        environment::point_at_caches(&mut variables, &stores, &tmp);
        materials.debug_key.iter().try_for_each(|keystore| place_debug_key(keystore, &stores))?;
        let read = [session.script(), program.clone()].into_iter().chain(materials.mirror.map(Into::into));
        let read =
            read.chain(materials.secrets.first().map(|_| session.secrets())).chain(self.registries.files());
        let write = [materials.workspace.into(), session.tmp(), session.done()].into_iter().chain(caches);
        let write = write.chain(materials.prologue.iter().filter_map(|step| step.writes.clone()));
        if !materials.prologue.is_empty() {
            fs_err::write(session.unready(), "")?;
        }

        Ok(Launch {
            session: session.clone(),
            program: program.clone(),
            arguments: vec![session.script().display().to_string()],
            variables,
            workspace: materials.workspace.into(),
            sandbox: self.policy(read, write),
            timeout: assignment.timeout.unsigned_abs(),
            mode: Mode::Check,
            prologue: materials.prologue.clone(),
            epilogue: None,
        })
    }

    /// What holds for every session, and these besides. Nothing if the sandbox is off.
    pub(crate) fn policy(
        &self,
        read: impl IntoIterator<Item = PathBuf>,
        write: impl IntoIterator<Item = PathBuf>,
    ) -> Option<Policy> {
        let mut policy = self.config.sandbox.enabled.then(|| self.base_policy())?;
        policy.read.extend(read);
        policy.write.extend(write);
        Some(policy)
    }

    /// A backup that has just been written must be hidden from the very next session.
    fn base_policy(&self) -> Policy {
        let private = self.home.private_paths().unwrap_or_default();
        let mut made = self.base_policy.lock().unwrap_or_else(PoisonError::into_inner);
        made.take_if(|(hidden, _)| *hidden != private);
        let (_, policy) = made.get_or_insert_with(|| {
            let (mut policy, chosen) =
                (Policy::base(&self.home, self.sandbox, &private), &self.config.sandbox);
            policy.read.extend([&self.fleet, &self.bin].into_iter().chain(&chosen.read).cloned());
            policy.write.extend(chosen.write.clone());
            (private, policy)
        });
        policy.clone()
    }

    fn cache(&self, repo: RepoId, purpose: Purpose) -> PathBuf {
        self.caches.join(format!("{repo}-{purpose}"))
    }

    pub(crate) fn caches_of(&self, repo: RepoId) -> [PathBuf; 2] {
        [Purpose::Work, Purpose::Check].map(|purpose| self.cache(repo, purpose))
    }

    fn variables(
        &self,
        assignment: &Assignment,
        session: &SessionDir,
        workspace: &Path,
        tmp: &Path,
    ) -> Variables {
        let mut variables = self.registries.variables.clone();
        variables.extend(environment::granted(&self.config, assignment.job.engine()));
        variables.entry("JAVA_TOOL_OPTIONS".into()).or_default().insert_str(0, &self.registries.java_options);
        let path = variables.get("PATH").map_or("/usr/bin:/bin", String::as_str);
        let own = [
            ("PATH", format!("{}:{path}", self.bin.display())),
            ("TMPDIR", tmp.display().to_string()),
            ("FLEET_TASK", assignment.task.to_string()),
            ("FLEET_ATTEMPT", assignment.number.to_string()),
            ("FLEET_WORKER", assignment.worker.to_string()),
            (PURPOSE_VARIABLE, assignment.job.purpose().to_string()),
            (WORKSPACE_VARIABLE, workspace.display().to_string()),
            (DONE_VARIABLE, session.done().display().to_string()),
        ];
        variables.extend(own.map(|(name, value)| (name.into(), value)));
        variables
    }
}

impl Launch {
    fn equip_for_work(&mut self, assignment: &Assignment, work: &Work) -> io::Result<()> {
        let session = self.session.clone();
        self.mode = Mode::Script;
        fs_err::write(session.parting(), "")?;
        self.allow_writing([session.parting()]);
        self.allow_reading([session.ticket()]);

        if !work.devices().is_empty() {
            let names: Vec<_> = work.devices().iter().map(Name::as_str).collect();
            self.variables.insert(DEVICES_VARIABLE.into(), names.join(" "));
        }
        if !work.attachments.is_empty() {
            self.give("FLEET_ATTACHMENTS", session.attachments());
        }
        if work.role.as_ref().is_some_and(|role| role.script().is_some()) {
            self.give("FLEET_GOAL", session.goal());
        }
        if session.skills().exists() {
            self.give("FLEET_SKILLS", session.skills());
        }
        if let Some(checkout) = assignment.checkout.as_ref().filter(|_| work.purpose == Purpose::Work) {
            self.epilogue = Some(session.notes().script(checkout.commit));
            self.allow_writing(session.notes().create()?);
        }
        Ok(())
    }

    pub(crate) fn warn_agent(&mut self, trouble: &str, evidence: &str) {
        if let Mode::Agent(agent) = &mut self.mode {
            agent.opening.brief.push_str(&format!(
                "\n# Before you start\n\nHere {trouble}:\n\n{}\n",
                brief::quote(evidence)
            ));
        }
    }

    /// Lets the session read a path, and names that in a variable.
    fn give(&mut self, variable: &str, path: PathBuf) {
        self.variables.insert(variable.into(), path.display().to_string());
        self.allow_reading([path]);
    }

    fn allow_reading(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        if let Some(policy) = &mut self.sandbox {
            policy.read.extend(paths);
        }
    }

    fn allow_writing(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        if let Some(policy) = &mut self.sandbox {
            policy.write.extend(paths);
        }
    }
}

/// Runs each command in a shell of its own, says which, and stops at the first that fails, leaving its place in
/// `$FLEET_DONE`.
fn check_script(commands: &[String]) -> io::Result<String> {
    let step = |(place, command): (usize, &String)| {
        let quoted = shlex::try_quote(command).map_err(io::Error::other)?;
        Ok(format!("echo {place} >\"${DONE_VARIABLE}\"\nprintf '$ %s\\n' {quoted}\nsh -c {quoted} || exit\n"))
    };
    let steps = commands.iter().enumerate().map(step).collect::<io::Result<Vec<_>>>()?;
    // Each is to see the very tree that would land, whatever a formatter or a generator before it has done.
    Ok(steps.join("git reset --quiet --hard && git clean -fdq || exit\n"))
}
