//! Unpacks Debian packages with a private apt state, so that no service starts and the system stays as it is.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use fs_err as fs;
use tempfile::TempDir;

use crate::command::run;

/// Packages come from this release: the recipes name its libraries, and later ones run its programs.
pub(super) const RELEASE: &str = "bookworm";
pub(super) const BACKPORTS: &str = "bookworm-backports";
pub(super) const NEXT_RELEASE: &str = "trixie";

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Unpacks exactly `packages`, without their dependencies, into `folder`.
pub(super) fn unpack(suite: &str, packages: &[&str], folder: &Path) -> Result<()> {
    let state = super::store().join(".apt").join(suite);
    update_index(&state, suite)?;

    let downloads = TempDir::new_in(&state)?;
    run(apt_get(&state).arg("download").args(packages).current_dir(&downloads))?;

    fs::create_dir_all(folder)?;
    for archive in fs::read_dir(downloads.path())? {
        run(Command::new("dpkg-deb").arg("--extract").arg(archive?.path()).arg(folder))?;
    }
    Ok(())
}

fn update_index(state: &Path, suite: &str) -> Result<()> {
    let source = format!("deb [signed-by={KEYRING}] {} {suite} main\n", mirror()?);
    let settings = include_str!("apt.conf").replace("@STATE@", &state.to_string_lossy());

    fs::create_dir_all(state.join("lists/partial"))?;
    fs::write(state.join("sources.list"), source)?;
    fs::write(state.join("apt.conf"), settings)?;
    run(apt_get(state).args(["update", "--error-on=any"])).map(drop)
}

fn apt_get(state: &Path) -> Command {
    let mut command = Command::new("apt-get");
    command.arg("-qq").arg("--config-file").arg(state.join("apt.conf"));
    command
}

/// The mirror from which the machine gets its own release.
fn mirror() -> Result<String> {
    let targets = run(Command::new("apt-get").args([
        "indextargets",
        "--no-release-info",
        "--format",
        "$(REPO_URI)",
        &format!("Release: {}", machine_release()?),
        "Component: main",
    ]))?;
    targets.lines().next().map(str::to_owned).context("apt has no mirror for this machine's release")
}

fn machine_release() -> Result<String> {
    let description = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let field = |prefix| description.lines().find_map(|line| line.strip_prefix(prefix));

    field("VERSION_CODENAME=")
        .filter(|_| field("ID=") == Some("debian"))
        .map(str::to_owned)
        .context("it comes from Debian's packages, and this machine does not run Debian")
}
