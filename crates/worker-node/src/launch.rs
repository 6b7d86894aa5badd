//! Turns an assignment into the exact process to start. Agents, scripts and checks all start this way.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_core::brief::brief;
use fleet_core::protocol::{Assignment, Job};
use fleet_core::task::Engine;
use fleet_engines::claude;
use fleet_link::config::Config;
use fleet_link::disk;
use fleet_link::home::Home;
use serde::{Deserialize, Serialize};

use crate::done;
use crate::environment::{self, Variables};
use crate::sandbox::Policy;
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
    /// The arguments of a `sh` to run in the same confinement once the engine has ended.
    pub(crate) epilogue: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Mode {
    Script,
    Check,
    Claude { brief: String },
}

pub(crate) struct Launcher {
    config: Config,
    engines: BTreeMap<Engine, PathBuf>,
    base_policy: Policy,
    caches: PathBuf,
    /// Has only `fleet` in it, and goes first on a session's PATH.
    bin: PathBuf,
}

impl Launcher {
    pub(crate) fn new(
        home: &Home,
        config: Config,
        engines: BTreeMap<Engine, PathBuf>,
        fleet: &Path,
    ) -> io::Result<Self> {
        let bin = home.node().join("bin");
        fs_err::create_dir_all(&bin)?;
        disk::if_exists(fs_err::remove_file(bin.join("fleet")))?;
        fs_err::os::unix::fs::symlink(fleet, bin.join("fleet"))?;

        let mut base_policy = Policy::base(home);
        base_policy.read.extend([fleet.into(), bin.clone()].into_iter().chain(config.sandbox.read.clone()));
        base_policy.write.extend(config.sandbox.write.clone());
        Ok(Self { config, engines, base_policy, caches: home.node().join("caches"), bin })
    }

    /// Also makes the files and folders that the launch names. `goal` is the text of a work attempt's goal.
    pub(crate) fn prepare(
        &self,
        assignment: &Assignment,
        goal: &str,
        session: &SessionDir,
        workspace: &Path,
        mirror: Option<&Path>,
    ) -> io::Result<Launch> {
        let (engine, arguments, mode) = self.invocation(assignment, goal, session)?;
        let program = self
            .engines
            .get(&engine)
            .ok_or_else(|| io::Error::other(format!("{engine} is not installed")))?;
        fs_err::create_dir_all(session.tmp())?;
        fs_err::write(session.done(), "")?;

        let mut variables = self.variables(assignment, engine, session);
        let mut policy = self.base_policy.clone();
        policy.read.extend([session.script(), program.clone()].into_iter().chain(mirror.map(Into::into)));
        policy.write.extend([workspace.into(), session.tmp(), session.done()]);

        // What an agent leaves in a cache must not sway a check.
        let owner =
            assignment.checkout.as_ref().map(|it| format!("{}-{}", it.target.repo, assignment.job.purpose()));
        let caches = owner.map_or_else(|| session.tmp(), |owner| self.caches.join(owner));
        fs_err::create_dir_all(&caches)?;
        environment::point_at_caches(&mut variables, &caches, &session.tmp());
        policy.write.push(caches);
        if engine == Engine::Claude {
            policy.read.extend(claude_files(&variables));
            keep_path_for_claude(&mut variables, &session.script())?;
        }

        let collected = assignment.checkout.as_ref().filter(|_| matches!(assignment.job, Job::Work(_)));
        let epilogue = collected.map(|checkout| session.notes().script(checkout.commit));
        if epilogue.is_some() {
            policy.write.extend(session.notes().create()?);
        }

        Ok(Launch {
            epilogue,
            session: session.clone(),
            program: program.clone(),
            arguments,
            variables,
            workspace: workspace.into(),
            sandbox: self.config.sandbox.enabled.then_some(policy),
            timeout: assignment.timeout.unsigned_abs(),
            mode,
        })
    }

    fn invocation(
        &self,
        assignment: &Assignment,
        goal: &str,
        session: &SessionDir,
    ) -> io::Result<(Engine, Vec<String>, Mode)> {
        let shell = |script: &str, mode| {
            fs_err::write(session.script(), script)?;
            Ok((Engine::Shell, vec![session.script().display().to_string()], mode))
        };
        match &assignment.job {
            Job::Check { commands } => shell(&check_script(commands)?, Mode::Check),
            Job::Work(work) => match work.engine {
                Engine::Shell => shell(goal, Mode::Script),
                Engine::Claude => {
                    let arguments = claude::arguments(work.model.as_deref(), &self.bin.join("fleet"));
                    Ok((Engine::Claude, arguments, Mode::Claude { brief: brief(assignment, work, goal) }))
                }
            },
        }
    }

    fn variables(&self, assignment: &Assignment, engine: Engine, session: &SessionDir) -> Variables {
        let mut variables = environment::granted(&self.config, engine);
        let path = variables.get("PATH").map_or("/usr/bin:/bin", String::as_str);
        let own = [
            ("PATH", format!("{}:{path}", self.bin.display())),
            ("TMPDIR", session.tmp().display().to_string()),
            ("FLEET_TASK", assignment.task.to_string()),
            ("FLEET_ATTEMPT", assignment.number.to_string()),
            ("FLEET_WORKER", assignment.worker.to_string()),
            (done::VARIABLE, session.done().display().to_string()),
        ];
        variables.extend(own.map(|(name, value)| (name.into(), value)));
        variables
    }
}

/// Runs each command in a shell of its own, says which, and stops at the first that fails.
fn check_script(commands: &[String]) -> io::Result<String> {
    let step = |command: &String| {
        let quoted = shlex::try_quote(command).map_err(io::Error::other)?;
        Ok(format!("printf '$ %s\\n' {quoted}\nsh -c {quoted} || exit\n"))
    };
    commands.iter().map(step).collect()
}

/// Its login and settings. It may write none of them, since they can hold code that later runs unconfined.
fn claude_files(variables: &Variables) -> Vec<PathBuf> {
    let in_home = variables
        .get("HOME")
        .into_iter()
        .flat_map(|home| [".claude", ".claude.json"].map(|it| Path::new(home).join(it)));
    in_home.chain(variables.get("CLAUDE_CONFIG_DIR").map(PathBuf::from)).collect()
}

fn keep_path_for_claude(variables: &mut Variables, prelude: &Path) -> io::Result<()> {
    let path = variables.get("PATH").map_or("", String::as_str);
    fs_err::write(prelude, format!("export PATH={}\n", shlex::try_quote(path).map_err(io::Error::other)?))?;
    variables.insert(claude::PRELUDE_VARIABLE.into(), prelude.display().to_string());
    Ok(())
}
