//! What a session may read and write, and how each system holds it to that.

#[cfg(target_os = "linux")]
mod doorman;
#[cfg(target_os = "linux")]
mod groundwork;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use fleet_core::engine::Engine;
use fleet_core::member::Sandbox;
use fleet_engines::catalog;
use fleet_link::home::Home;
use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub(crate) use self::groundwork::Groundwork;
#[cfg(target_os = "linux")]
use self::landlock as system;
#[cfg(target_os = "macos")]
use self::seatbelt as system;
#[cfg(target_os = "macos")]
pub(crate) use self::seatbelt::Groundwork;
pub use self::system::support;

/// Below the home folder.
const CREDENTIALS: &[&str] = &[
    ".android/adbkey",
    ".aws",
    ".azure",
    ".bash_history",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude",
    ".claude.json",
    ".codex",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".config/goose",
    ".config/op",
    ".config/opencode",
    ".docker",
    ".gemini",
    ".git-credentials",
    ".gnupg",
    ".gradle/gradle.properties",
    ".hermes",
    ".kube",
    ".local/share/keyrings",
    ".local/share/opencode",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d",
    ".vault-token",
    ".zsh_history",
    "Library/Application Support/Google/Chrome",
    "Library/Cookies",
];

/// The rest of `/dev` is hidden, since to root a disk is a way round every rule.
const DEVICES: &[&str] = &[
    "/dev/full",
    "/dev/null",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/random",
    "/dev/shm",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
];

/// Each folder that has something hidden below it, with the names in it that are hidden or lead there.
type PartlyOpen = Vec<(PathBuf, Vec<String>)>;

/// A session may read everything but what is hidden, and within that `read`. It may change only `write`.
///
/// Rules can only allow, so hiding a path means naming all that is beside it and beside each of its parents.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Policy {
    partly_open: PartlyOpen,
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    /// The version of Landlock to use.
    abi: u32,
}

impl Policy {
    /// What holds for every session on this node.
    pub(crate) fn base(home: &Home, sandbox: Sandbox, private: &BTreeSet<PathBuf>) -> Self {
        let user = std::env::home_dir();
        let credentials = user.iter().flat_map(|user| CREDENTIALS.iter().map(|path| user.join(path)));
        let fleet = [home.path().into(), "/dev".into()].into_iter().chain(Home::default_path());
        let folders = Engine::BUILT_IN.iter().filter_map(catalog::entry).flat_map(|entry| entry.folders);
        let moved = folders.filter(|it| !it.logins.is_empty() || it.below.is_empty());
        let moved = moved.filter_map(|it| Some(PathBuf::from(std::env::var_os(it.variable)?).join(it.below)));
        let hidden = credentials.chain(fleet).chain(moved).chain(private.iter().cloned());
        Self {
            partly_open: partly_open(&hidden.map(|path| resolve(&path)).collect()),
            read: Vec::new(),
            write: DEVICES.iter().map(PathBuf::from).collect(),
            abi: if let Sandbox::Landlock { abi } = sandbox { abi } else { 0 },
        }
    }

    #[cfg(any(target_os = "macos", test))]
    fn hidden(&self) -> impl Iterator<Item = PathBuf> {
        let closed =
            self.partly_open.iter().flat_map(|(folder, names)| names.iter().map(|name| folder.join(name)));
        closed.filter(|path| self.partly_open.iter().all(|(folder, _)| folder != path))
    }
}

fn partly_open(hidden: &BTreeSet<PathBuf>) -> PartlyOpen {
    let mut folders: BTreeMap<&Path, BTreeSet<String>> = BTreeMap::new();
    for step in hidden.iter().flat_map(|path| path.ancestors()) {
        if let (Some(folder), Some(name)) = (step.parent(), step.file_name()) {
            folders.entry(folder).or_default().insert(name.to_string_lossy().into());
        }
    }
    folders.retain(|folder, _| !folder.ancestors().any(|above| hidden.contains(above)));
    folders.into_iter().map(|(folder, closed)| (folder.into(), closed.into_iter().collect())).collect()
}

/// Where a path really is, or would be if it were made.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.into(),
    })
}

/// A command that starts confined, or not at all. With no policy the sandbox is off.
pub(crate) fn command(
    program: &Path,
    policy: Option<&Policy>,
    laid: Option<Groundwork>,
) -> io::Result<Command> {
    policy.map_or_else(|| Ok(Command::new(program)), |policy| system::confined(program, policy, laid))
}
