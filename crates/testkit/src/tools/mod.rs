//! The real programs that tests run, each unpacked into its own folder under `target/tools`.
//!
//! Fetching needs no root and installs nothing. A folder counts only once it holds a stamp of the recipe that
//! filled it, so an interrupted fetch or a changed recipe is simply fetched again.

mod conda;
mod debian;
mod npm;
mod pip;
mod recipe;

use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, Result};
use fs_err as fs;

use self::recipe::Recipe;
use crate::Agent;

const STAMP: &str = ".recipe";

/// A program from outside the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// The NATS server, at the oldest version that Fleet takes.
    NatsServer,
    /// A later one.
    NewerNatsServer,
    /// The monitoring server, with `promtool` beside it.
    Prometheus,
    /// Android's debug daemon, with the rest of what runs on the test phone.
    Adbd,
    /// `aapt`, with `smali`, `zipalign`, `apksigner` and the framework's resources. Java is not included.
    ApkTools,
    /// A coding agent, at a pinned version.
    Agent(Agent),
    /// A gRPC client that shares no code with Fleet.
    Grpcurl,
    /// Git's extension for large files.
    GitLfs,
    /// A forge.
    Gitea,
    /// GitHub's OpenAPI description, which is no program.
    GitHubApi,
    /// The peers, which only the benchmark needs.
    Temporal,
    /// A Python that has Temporal's SDK.
    TemporalSdk,
    Nomad,
}

impl Tool {
    /// Every tool that a test needs.
    pub fn all() -> impl Iterator<Item = Self> {
        [
            Self::NatsServer,
            Self::NewerNatsServer,
            Self::Prometheus,
            Self::Adbd,
            Self::ApkTools,
            Self::Grpcurl,
            Self::GitLfs,
            Self::Gitea,
            Self::GitHubApi,
        ]
        .into_iter()
        .chain(Agent::ALL.map(Self::Agent))
    }

    /// The program's path. Panics if it is missing, which [`require!`](crate::require) rules out.
    #[track_caller]
    pub fn path(self) -> PathBuf {
        self.locate().expect("a test used a tool without `require!`")
    }

    /// Downloads the tool unless that is already done, and returns the path of the program.
    pub fn fetch(self) -> Result<PathBuf> {
        let _lock = lock_store()?;
        if !self.is_fetched()
            && let Err(error) = self.download()
        {
            return self.on_machine().ok_or(error);
        }
        self.locate()
    }

    /// Finds the program without downloading anything.
    pub(crate) fn locate(self) -> Result<PathBuf> {
        if self == Self::ApkTools {
            java()?;
        }
        if self.is_fetched() {
            return Ok(self.folder().join(self.recipe().program));
        }
        self.on_machine().with_context(|| format!("{self} is not fetched (run `cargo xtask tools`)"))
    }

    /// The folder that the tool is unpacked into.
    pub(crate) fn folder(self) -> PathBuf {
        store().join(self.to_string())
    }

    fn recipe(self) -> Recipe {
        match self {
            Self::NatsServer => recipe::NATS_SERVER,
            Self::NewerNatsServer => recipe::NEWER_NATS_SERVER,
            Self::Prometheus => recipe::PROMETHEUS,
            Self::Adbd => recipe::ADBD,
            Self::ApkTools => recipe::APK_TOOLS,
            Self::Agent(agent) => recipe::agent(agent),
            Self::Grpcurl => recipe::GRPCURL,
            Self::GitLfs => recipe::GIT_LFS,
            Self::Gitea => recipe::GITEA,
            Self::GitHubApi => recipe::GITHUB_API,
            Self::Temporal => recipe::TEMPORAL,
            Self::TemporalSdk => recipe::TEMPORAL_SDK,
            Self::Nomad => recipe::NOMAD,
        }
    }

    fn is_fetched(self) -> bool {
        fs::read_to_string(self.folder().join(STAMP)).is_ok_and(|stamp| stamp == self.recipe().stamp())
    }

    fn download(self) -> Result<()> {
        let folder = self.folder();
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }

        self.recipe().unpack_into(&folder)?;
        Ok(fs::write(folder.join(STAMP), self.recipe().stamp())?)
    }

    /// The machine's own copy, where any version will do. An engine found there would be someone's own.
    fn on_machine(self) -> Option<PathBuf> {
        let any_will_do = matches!(self, Self::NatsServer | Self::Grpcurl | Self::GitLfs);
        any_will_do.then(|| which::which(self.to_string()).ok())?
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.recipe().name)
    }
}

/// The machine's `java`, with links resolved so that `keytool` is beside it.
pub(crate) fn java() -> Result<PathBuf> {
    let java = which::which("java").ok().context("the APK tools need Java, and there is none on PATH")?;
    Ok(fs::canonicalize(java)?)
}

fn store() -> PathBuf {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the kit is in crates/");
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    workspace.join(target).join("tools")
}

/// Keeps other processes from fetching until the returned file is closed.
fn lock_store() -> Result<fs::File> {
    fs::create_dir_all(store())?;
    let lock = fs::File::create(store().join(".lock"))?;
    lock.file().lock()?;
    Ok(lock)
}
