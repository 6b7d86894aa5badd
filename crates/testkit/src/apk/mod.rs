//! A tiny Android app that builds into a real, signed APK. Needs [`Need::ApkTools`](crate::Need::ApkTools).

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use fs_err as fs;
use tempfile::TempDir;

use crate::command::run;
use crate::tools::{self, Tool};

/// The app's package name.
pub const PACKAGE: &str = "com.example.hello";

/// Writes the app's source, a new signing key and a build script into `folder`.
///
/// `sh build.sh OUT.apk VERSION_CODE` then works in any copy of the folder on this machine. It needs only
/// `PATH=/usr/bin:/bin`, and writes only to `OUT.apk` and under `$TMPDIR`.
#[track_caller]
pub fn write_project(folder: &Path) {
    write_sources(folder).and_then(|()| write_key(folder)).expect("cannot write the Android project");
}

/// Builds the app into the file `out`, with the version code `version`.
#[track_caller]
pub fn build_apk(out: &Path, version: u32) {
    let project = TempDir::new().expect("cannot make a folder for the Android project");
    write_project(project.path());

    run(Command::new("sh").arg(project.path().join("build.sh")).arg(out).arg(version.to_string()))
        .expect("cannot build the APK");
}

/// Checks the signature of `apk` with `apksigner verify`.
pub fn verify(apk: &Path) -> Result<()> {
    run(Command::new(tools::java()?)
        .arg("-classpath")
        .arg(Tool::ApkTools.folder().join("usr/share/java/*"))
        .args(["com.android.apksigner.ApkSignerTool", "verify"])
        .arg(apk))
    .map(drop)
}

fn write_sources(folder: &Path) -> Result<()> {
    Tool::ApkTools.locate()?;
    let script = include_str!("project/build.sh")
        .replace("@TOOLS@", &quoted(&Tool::ApkTools.folder())?)
        .replace("@JAVA@", &quoted(&tools::java()?)?);

    fs::create_dir_all(folder)?;
    fs::write(folder.join("build.sh"), script)?;
    fs::write(folder.join("AndroidManifest.xml"), include_str!("project/AndroidManifest.xml"))?;
    fs::write(folder.join("Main.smali"), include_str!("project/Main.smali"))?;
    Ok(())
}

/// The key is part of the project, so that every machine that builds it signs alike.
fn write_key(folder: &Path) -> Result<()> {
    run(Command::new(tools::java()?.with_file_name("keytool"))
        .args(["-genkeypair", "-keyalg", "RSA", "-keysize", "2048", "-validity", "10000"])
        .args(["-keystore", "debug.keystore", "-storepass", "android"])
        .args(["-alias", "androiddebugkey", "-dname", "CN=Android Debug"])
        .current_dir(folder))
    .map(drop)
}

fn quoted(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(shlex::try_quote(text)?.into_owned())
}
