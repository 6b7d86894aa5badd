//! One machine of a test fleet: a scratch home, a cleared environment, and the real `fleet` program.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Agent, Host, Tool, command, eventually};

const NOBODY: u32 = 65534;

/// Dropping it kills its `fleet up` or `fleet join`, and after a failure prints what that said.
pub struct Machine {
    program: PathBuf,
    host: Option<Host>,
    folder: TempDir,
    process: Option<Child>,
    variables: BTreeMap<String, String>,
    user: Option<u32>,
}

impl Machine {
    /// On `host`, or else on this machine's own loopback. It has no agent until [`Self::configure`] names one.
    pub fn new(program: impl Into<PathBuf>, host: Option<Host>) -> Self {
        let folder = tempfile::Builder::new().prefix("fleet-test-").tempdir().expect("cannot make a folder");
        let machine = Self {
            program: program.into(),
            host,
            folder,
            process: None,
            variables: BTreeMap::new(),
            user: None,
        };
        [machine.user_home(), machine.programs()]
            .iter()
            .try_for_each(fs_err::create_dir_all)
            .expect("cannot make a home");
        machine.configure("");
        machine
    }

    /// A scratch folder that sessions can read but not write.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `$HOME`.
    pub fn user_home(&self) -> PathBuf {
        self.folder().join("user")
    }

    /// `$FLEET_HOME`.
    pub fn home(&self) -> PathBuf {
        self.folder().join("fleet")
    }

    /// It comes first on the machine's PATH.
    pub fn programs(&self) -> PathBuf {
        self.folder().join("bin")
    }

    pub fn host(&self) -> Option<Host> {
        self.host.clone()
    }

    /// Writes `config.toml`. Unless it says where an agent is, none that happens to be installed is found.
    pub fn configure(&self, toml: &str) {
        let unnamed = Agent::ALL.into_iter().filter(|agent| !toml.contains(&format!("[engines.{agent}]")));
        let no_agent: String =
            unnamed.map(|agent| format!("[engines.{agent}]\ncommand = '/dev/null'\n")).collect();
        fs_err::create_dir_all(self.home()).expect("cannot make FLEET_HOME");
        fs_err::write(self.home().join("config.toml"), format!("{toml}\n{no_agent}"))
            .expect("cannot configure");
    }

    /// For every command from now on.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// Runs every command as `nobody` from now on, who gets the folder and copies of the programs. It takes root, and no host.
    pub fn give_up_root(&mut self) {
        let own = self.programs().join("fleet");
        // A file that this process had written might still be open in a child that another test is starting.
        command::run(Command::new("cp").args([&self.program, &Tool::NatsServer.path(), &self.programs()]))
            .expect("cannot copy");
        command::run(Command::new("chown").args(["-R", &format!("{NOBODY}:{NOBODY}")]).arg(self.folder()))
            .expect("cannot chown");
        (self.program, self.user) = (own, Some(NOBODY));
    }

    /// Any program, run as this machine's user would run it.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let nats =
            Tool::NatsServer.locate().map(|program| format!("{}:", program.with_file_name("").display()));

        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", format!("{}:{}/usr/bin:/bin", self.programs().display(), nats.unwrap_or_default()));
        command.env("HOME", self.user_home()).env("FLEET_HOME", self.home());
        // No test is to keep this machine awake, or ask anything else of its services.
        command.env("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=/dev/null");
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.envs(&self.variables).current_dir(self.folder()).stdin(Stdio::null());
        if let Some(host) = &self.host {
            host.enter(&mut command);
        }
        command
    }

    pub fn fleet(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&self.program);
        command.args(arguments);
        command
    }

    /// The output of a `fleet` command that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        let output = command::run(&mut self.fleet(arguments));
        output.unwrap_or_else(|error| panic!("{arguments:?}: {error}")).trim_end().into()
    }

    /// The same with `--json`.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat())).expect("the output is not JSON")
    }

    /// Founds a fleet on free ports, with any further `options` for `fleet up`.
    #[track_caller]
    pub fn found(&mut self, options: &[&str]) {
        let address = self.host.as_ref().map_or("127.0.0.1".into(), |host| host.address().to_string());
        self.start(self.fleet(&[&["up", "--listen", &format!("{address}:0")], options].concat()));
    }

    #[track_caller]
    pub fn join(&mut self, controller: &Self, options: &[&str]) {
        self.start(self.fleet(&[&["join", &controller.run(&["invite"])], options].concat()));
    }

    /// A bare `fleet up`.
    #[track_caller]
    pub fn restart(&mut self) {
        self.start(self.fleet(&["up"]));
    }

    /// Runs `command` as the machine's process, and waits until it says that it is ready.
    #[track_caller]
    pub fn start(&mut self, command: Command) {
        self.spawn(command);
        eventually("the machine to be ready", || {
            let ended = self.process.as_mut().and_then(|process| process.try_wait().ok()?);
            assert!(ended.is_none(), "the machine ended as it started: {}", self.log());
            self.log().contains("Ready.").then_some(())
        });
    }

    /// The same without waiting.
    pub fn spawn(&mut self, mut command: Command) {
        assert!(self.process.is_none(), "the machine is already running");
        let log = std::fs::File::create(self.folder().join("stderr")).expect("cannot make a log");
        self.process = Some(command.stdout(Stdio::null()).stderr(log).spawn().expect("cannot run fleet"));
    }

    /// What the machine's process has said since it last started.
    pub fn log(&self) -> String {
        fs_err::read_to_string(self.folder().join("stderr")).unwrap_or_default()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the machine is not running").id()
    }

    /// Whether it has a process that hasn't ended. If not, it may be started again.
    pub fn is_running(&mut self) -> bool {
        self.process.take_if(|process| !matches!(process.try_wait(), Ok(None)));
        self.process.is_some()
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        self.end(Some(Signal::KILL));
    }

    /// As a service manager stops it.
    pub fn terminate(&mut self) -> ExitStatus {
        self.end(Some(Signal::TERM))
    }

    /// Waits for the process to end by itself.
    pub fn exit_status(&mut self) -> ExitStatus {
        self.end(None)
    }

    fn end(&mut self, signal: Option<Signal>) -> ExitStatus {
        let process = self.process.as_mut().expect("the machine is not running");
        if let (Some(signal), Ok(None)) = (signal, process.try_wait()) {
            kill_process(Pid::from_child(process), signal).expect("cannot signal the machine");
        }
        let status = eventually("the machine to end", || process.try_wait().ok()?);
        self.process = None;
        status
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if self.process.is_some() {
            self.kill();
        }
        if std::thread::panicking() {
            eprintln!("--- the machine in {} said:\n{}", self.folder().display(), self.log());
        }
    }
}
