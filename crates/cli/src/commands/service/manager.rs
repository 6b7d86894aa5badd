//! A folder's service, as systemd or launchd has it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fleet_link::crypto::sha256;
use fleet_link::home::Home;
use rustix::process::getuid;

use crate::failure::Failure;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Kind {
    Systemd,
    Launchd,
}

impl Kind {
    pub(crate) const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };
}

pub(crate) struct Service {
    pub(crate) file: PathBuf,
    kind: Kind,
    name: String,
    home: Home,
    user_home: PathBuf,
}

impl Service {
    /// Each folder has its own. Root's is the system's, since root may have no manager of its own.
    pub(crate) fn of(home: &Home, kind: Kind) -> Result<Self, Failure> {
        let name = match Home::default_path().as_deref() == Some(home.path()) {
            true => "fleet".to_owned(),
            false => {
                format!("fleet-{:.8}", sha256(PathBuf::from_iter(home.path()).as_os_str().as_encoded_bytes()))
            }
        };
        let user_home = std::env::home_dir().ok_or_else(|| Failure::new("this user has no home folder"))?;
        let file = match kind {
            Kind::Launchd => user_home.join(format!("Library/LaunchAgents/{name}.plist")),
            Kind::Systemd if getuid().is_root() => format!("/etc/systemd/system/{name}.service").into(),
            Kind::Systemd => user_home.join(format!(".config/systemd/user/{name}.service")),
        };
        Ok(Self { file, kind, name, home: home.clone(), user_home })
    }

    pub(crate) fn is_installed(&self) -> bool {
        self.file.exists()
    }

    pub(super) fn text(&self) -> Result<String, Failure> {
        let (program, path) =
            (std::env::current_exe()?, PathBuf::from(std::env::var_os("PATH").unwrap_or_default()));
        let value = |key| match key {
            "name" => self.name.as_ref(),
            "target" => Path::new(if getuid().is_root() { "multi-user.target" } else { "default.target" }),
            "program" => &program,
            "FLEET_HOME" => self.home.path(),
            "HOME" => &self.user_home,
            _ => &path,
        };
        let template = match self.kind {
            Kind::Systemd => include_str!("fleet.service"),
            Kind::Launchd => include_str!("fleet.plist"),
        };

        // The pieces alternate between the template's own text and its keys.
        let pieces = template.split(['{', '}']).enumerate();
        pieces
            .map(|(place, it)| if place % 2 == 0 { Ok(it.into()) } else { self.quote(it, value(it)) })
            .collect()
    }

    fn quote(&self, key: &str, value: &Path) -> Result<String, Failure> {
        let unfit = || Failure::new(format!("a service's file can't hold {value:?}"));
        let text = value.to_str().filter(|text| !text.contains(char::is_control)).ok_or_else(unfit)?;
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
        Ok(match (self.kind, key) {
            (Kind::Launchd, _) => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            (Kind::Systemd, "target") => escaped,
            (Kind::Systemd, "program") if text.contains(['\\', '"', '\'']) => return Err(unfit()),
            (Kind::Systemd, "program") => format!("\"{escaped}\""),
            (Kind::Systemd, _) => format!("\"{key}={escaped}\""),
        })
    }

    pub(super) fn reach_manager(&self) -> Result<(), Failure> {
        let reached = match self.kind {
            Kind::Systemd => systemctl(&["show", "--property=Version"]),
            Kind::Launchd => run("launchctl", &["print", &session()]),
        };
        let hint = "log in as this user directly, not through su or sudo. With no service manager, have `fleet up` run at boot";
        reached.map_err(|failure| failure.within("the service manager can't be reached").hint(hint))
    }

    pub(crate) fn is_active(&self) -> bool {
        match self.kind {
            Kind::Systemd => systemctl(&["is-active", &self.name]).is_ok(),
            Kind::Launchd => run("launchctl", &["print", &self.job()]).is_ok(),
        }
    }

    /// Has the manager read the file, and start it or start it again.
    pub(super) fn start(&self) -> Result<(), Failure> {
        if self.kind == Kind::Launchd {
            self.unload()?;
            return run("launchctl", &["bootstrap", &session(), &self.file.to_string_lossy()]);
        }
        systemctl(&["daemon-reload"])?;
        ["enable", "restart"].into_iter().try_for_each(|verb| systemctl(&[verb, &self.name]))
    }

    /// A user's own systemd starts at boot only if that user lingers.
    pub(super) fn start_at_boot(&self) -> Result<(), Failure> {
        if self.kind == Kind::Launchd || getuid().is_root() {
            return Ok(());
        }
        let lingering = run("loginctl", &["--no-ask-password", "enable-linger"]);
        lingering.map_err(|failure| failure.hint("run `sudo loginctl enable-linger $USER`"))
    }

    pub(super) fn uninstall(&self) -> Result<(), Failure> {
        match self.kind {
            Kind::Systemd => systemctl(&["disable", "--now", &self.name])?,
            Kind::Launchd => self.unload()?,
        }
        fs_err::remove_file(&self.file)?;
        if self.kind == Kind::Systemd { systemctl(&["daemon-reload"]) } else { Ok(()) }
    }

    fn unload(&self) -> Result<(), Failure> {
        if self.is_active() { run("launchctl", &["bootout", &self.job()]) } else { Ok(()) }
    }

    fn job(&self) -> String {
        format!("{}/{}", session(), self.name)
    }
}

/// The user's login session in launchd, where the Keychain is open.
fn session() -> String {
    format!("gui/{}", getuid().as_raw())
}

fn systemctl(arguments: &[&str]) -> Result<(), Failure> {
    run("systemctl", &[&[if getuid().is_root() { "--system" } else { "--user" }], arguments].concat())
}

fn run(program: &str, arguments: &[&str]) -> Result<(), Failure> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| Failure::new(format!("{program} won't start: {error}")))?;
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.success() {
        Ok(())
    } else {
        Err(Failure::new(format!("{program} failed: {}", said.trim())))
    }
}
