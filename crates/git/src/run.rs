//! One run of `git`.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::sync::LazyLock;

use fleet_core::text::major_minor;
use tokio::io::AsyncRead;
use tokio::process::Command;

use crate::{Error, Remote, Token};

/// Given a full path, the standard library spawns without copying this process first.
static GIT: LazyLock<PathBuf> = LazyLock::new(|| which::which("git").unwrap_or_else(|_| "git".into()));

const OWN_SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsync=committed,reference",
    "core.fsyncMethod=fsync",
    "gc.auto=0",
    "pack.writeReverseIndex=false",
    "user.name=Fleet",
    "user.email=fleet@fleet.invalid",
];

const TOKEN_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$FLEET_FORGE_USER" "$FLEET_FORGE_TOKEN"; }; f"#;

pub(crate) struct Run {
    command: Command,
    pub(crate) name: &'static str,
    fatal_warning: Option<&'static str>,
}

impl Run {
    /// In one of Fleet's own repositories.
    pub(crate) fn own(git_dir: &Path, name: &'static str) -> Self {
        let mut command = Command::new(&*GIT);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("GIT_DEFAULT_HASH", "sha1").env("GIT_DEFAULT_REF_FORMAT", "files");
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ATTR_NOSYSTEM", "1").env("GIT_DIR", git_dir);
        command.args(OWN_SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        Self::new(command, name)
    }

    /// From one of Fleet's own repositories to a URL. It has the user's credentials and proxies, and asks nothing.
    pub(crate) fn remote(git_dir: &Path, name: &'static str, remote: &Remote) -> Self {
        let mut command = Command::new(&*GIT);
        command.env("GIT_DIR", git_dir).env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0");
        command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
        let more = [
            "maintenance.auto=false",
            "fetch.unpackLimit=1",
            "fetch.prune=false",
            "protocol.ext.allow=never",
        ];
        command.args(OWN_SETTINGS.iter().chain(&more).flat_map(|setting| ["-c", setting]));
        if let Some(Token { site, user, secret }) = &remote.token {
            // The empty one drops the user's own helpers, which would be given the token to keep.
            for helper in ["", TOKEN_HELPER] {
                command.arg("-c").arg(format!("credential.{site}.helper={helper}"));
            }
            command.env("FLEET_FORGE_USER", user).env("FLEET_FORGE_TOKEN", secret);
        }
        Self::new(command, name)
    }

    /// In a person's checkout, with their settings but not their hooks.
    pub(crate) fn personal(folder: &Path, name: &'static str) -> Self {
        let mut command = Command::new(&*GIT);
        command
            .args(["--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-C"])
            .arg(folder)
            .env("LC_ALL", "C");
        Self::new(command, name)
    }

    fn new(mut command: Command, name: &'static str) -> Self {
        command.arg(name).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A Ctrl-C meant for Fleet must not make git fail as though the work were at fault.
        command.process_group(0).kill_on_drop(true);
        Self { command, name, fatal_warning: None }
    }

    pub(crate) fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(crate) fn work_tree(mut self, tree: &Path, index: &Path) -> Self {
        self.command.current_dir(tree).env("GIT_WORK_TREE", tree).env("GIT_INDEX_FILE", index);
        self
    }

    pub(crate) fn by(mut self, author: &str) -> Self {
        self.command.env("GIT_AUTHOR_NAME", author);
        self
    }

    pub(crate) fn write_to(mut self, file: std::fs::File) -> Self {
        self.command.stdout(file);
        self
    }

    pub(crate) fn failing_on(self, warning: &'static str) -> Self {
        Self { fatal_warning: Some(warning), ..self }
    }

    pub(crate) async fn bytes(self) -> Result<Vec<u8>, Error> {
        self.feed(tokio::io::empty()).await
    }

    pub(crate) async fn text(self) -> Result<String, Error> {
        self.bytes().await.map(text)
    }

    pub(crate) async fn feed(self, input: impl AsyncRead + Unpin) -> Result<Vec<u8>, Error> {
        let (name, fatal) = (self.name, self.fatal_warning);
        let output = self.output(input).await?;
        let has_warned =
            fatal.is_some_and(|warning| String::from_utf8_lossy(&output.stderr).contains(warning));
        if output.status.success() && !has_warned { Ok(output.stdout) } else { Err(failure(name, output)) }
    }

    /// For commands that answer "no" by exiting 1. Returns the answer and the output.
    pub(crate) async fn ask(self) -> Result<(bool, String), Error> {
        let name = self.name;
        let output = self.output(tokio::io::empty()).await?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok((code == 0, text(output.stdout))),
            _ => Err(failure(name, output)),
        }
    }

    async fn output(mut self, mut input: impl AsyncRead + Unpin) -> Result<Output, Error> {
        let mut child = self.command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if GIT.is_relative() => Error::Missing,
            _ => Error::Io(error),
        })?;
        let stdin = child.stdin.take();
        let feed = async move {
            let Some(mut stdin) = stdin else { return Ok(0) };
            tokio::io::copy(&mut input, &mut stdin).await
        };

        match tokio::join!(feed, child.wait_with_output()) {
            // If git stopped reading, its own words say why.
            (Err(error), _) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            (_, output) => Ok(output?),
        }
    }
}

pub(crate) fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end().into()
}

fn failure(name: &str, output: Output) -> Error {
    let message = Some(text(output.stderr)).filter(|words| !words.is_empty());
    Error::Failed { command: name.into(), message: message.unwrap_or_else(|| output.status.to_string()) }
}

/// Returns git's version, if that is at least `needed`.
pub async fn require_version(needed: (u32, u32)) -> Result<String, Error> {
    let answer = Run::own(Path::new("/dev/null"), "version").text().await?;
    let found = answer.split(' ').nth(2).unwrap_or(&answer).to_owned();
    if major_minor(&found) < needed {
        return Err(Error::TooOld { found, needed });
    }
    Ok(found)
}
