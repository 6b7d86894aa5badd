//! Gets programs that Debian lacks from conda-forge.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::command::run;

/// Makes `folder` an environment that holds `package`.
pub(super) fn unpack(package: &str, folder: &Path) -> Result<()> {
    // micromamba keeps its cache under the root prefix.
    let scratch = TempDir::new_in(super::store())?;
    run(Command::new("micromamba")
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", package])
        .arg("--prefix")
        .arg(folder)
        .env("MAMBA_ROOT_PREFIX", scratch.path()))
    .map(drop)
}
