//! Finds `nats-server`, or gets it through the system's package manager with no root and no system service.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use fleet_core::text::major_minor;
use fleet_link::config::Config;
use fleet_link::disk;
use fleet_link::home::Home;
use tokio::process::Command;

use crate::Error;

const NAME: &str = "nats-server";
const OLDEST: (u32, u32) = (2, 9);

#[derive(Debug)]
pub struct Program {
    pub(super) path: PathBuf,
    version: String,
}

impl Program {
    /// Debian puts it in `/usr/sbin`, which is not on a user's PATH.
    pub async fn find(home: &Home, config: &Config) -> Result<Option<Self>, Error> {
        let places = [NAME.into(), Path::new("/usr/sbin").join(NAME), fetched(home)];
        match config.nats_server.clone().or_else(|| places.iter().find_map(|it| which::which(it).ok())) {
            Some(path) => Self::at(path).await.map(Some),
            None => Ok(None),
        }
    }

    pub(crate) async fn find_or_fetch(home: &Home, config: &Config) -> Result<Self, Error> {
        match Self::find(home, config).await? {
            Some(program) => Ok(program),
            None => Self::at(fetch(home, &fetched(home)).await.map_err(Error::NoBus)?).await,
        }
    }

    async fn at(path: PathBuf) -> Result<Self, Error> {
        let answer = run(Command::new(&path).arg("--version")).await.map_err(Error::Bus)?;
        let version = answer.trim().rsplit('v').next().unwrap_or_default().to_owned();
        if major_minor(&version) < OLDEST {
            return Err(Error::Bus(format!(
                "{} says that its version is {:?}",
                path.display(),
                answer.trim()
            )));
        }
        Ok(Self { path, version })
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.version, self.path.display())
    }
}

fn fetched(home: &Home) -> PathBuf {
    home.path().join("tools").join(NAME)
}

async fn fetch(home: &Home, destination: &Path) -> Result<PathBuf, String> {
    if which::which("apt-get").is_ok() {
        tracing::info!("{NAME} is not installed; unpacking its package into {}", home.path().display());
        let work = tempfile::tempdir_in(home.path()).map_err(|error| error.to_string())?;
        let unpacked = unpack_with_apt(work.path()).await?;
        keep(&unpacked, destination).map_err(|error| error.to_string())?;
        Ok(destination.into())
    } else if which::which("brew").is_ok() {
        tracing::info!("{NAME} is not installed; installing it with Homebrew");
        run(Command::new("brew").args(["install", NAME])).await?;
        which::which(NAME).map_err(|error| error.to_string())
    } else {
        Err("this system has neither apt nor Homebrew".into())
    }
}

/// Installing the package would also start a server with no authentication, so it is only unpacked.
async fn unpack_with_apt(work: &Path) -> Result<PathBuf, String> {
    let apt = |verb: &str| {
        let mut apt = Command::new("apt-get");
        let folders = ["Dir::State::lists", "Dir::Cache"].map(|key| format!("-o{key}={}", work.display()));
        apt.current_dir(work).args(folders).args(["-oAcquire::Languages=none", "-qq", verb]);
        apt
    };
    fs_err::create_dir(work.join("partial")).map_err(|error| error.to_string())?;

    // One broken source fails the update, though the others may still have the package.
    let updated = run(&mut apt("update")).await;
    run(apt("download").arg(NAME)).await.map_err(|error| updated.err().unwrap_or(error))?;
    run(Command::new("sh").args(["-c", "dpkg-deb --extract ./*.deb root"]).current_dir(work)).await?;
    Ok(work.join("root/usr/sbin").join(NAME))
}

fn keep(unpacked: &Path, destination: &Path) -> std::io::Result<()> {
    fs_err::File::open(unpacked)?.sync_all()?;
    disk::create_private_dir(destination.parent().unwrap_or(destination))?;
    fs_err::rename(unpacked, destination)
}

pub(super) async fn run(command: &mut Command) -> Result<String, String> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.map_err(|error| format!("{name} won't start: {error}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(format!("{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim())),
    }
}
