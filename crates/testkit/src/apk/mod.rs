//! A tiny Android app that builds into a real, signed APK. Needs [`Tool::ApkTools`](crate::Tool::ApkTools).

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
    Variant { version, ..Variant::default() }.build(out);
}

/// One build of the app.
#[derive(Default)]
pub struct Variant<'a> {
    /// The version code.
    pub version: u32,
    /// Unset is 26.
    pub min_sdk: Option<u32>,
    /// Makes it a split of that name.
    pub split: Option<&'a str>,
    /// An ABI, and the contents of a library for it. That is stored uncompressed, as Gradle does.
    pub library: Option<(&'a str, &'a [u8])>,
}

impl Variant<'_> {
    /// Builds it into the file `out`.
    #[track_caller]
    pub fn build(&self, out: &Path) {
        self.try_build(out).expect("cannot build the APK");
    }

    fn try_build(&self, out: &Path) -> Result<()> {
        let project = TempDir::new()?;
        let (folder, manifest) = (project.path(), project.path().join("AndroidManifest.xml"));
        write_project(folder);

        let split = self.split.map_or_default(|name| format!("split=\"{name}\" "));
        let text = fs::read_to_string(&manifest)?.replace("package=", &format!("{split}package="));
        fs::write(manifest, text.replace("26", &self.min_sdk.unwrap_or(26).to_string()))?;
        if let Some((abi, library)) = self.library {
            fs::create_dir_all(folder.join("contents/lib").join(abi))?;
            fs::write(folder.join("contents/lib").join(abi).join("libapp.so"), library)?;
        }
        run(Command::new("sh").arg(folder.join("build.sh")).arg(out).arg(self.version.to_string())).map(drop)
    }
}

/// Checks the signature of `apk` with `apksigner verify`, and returns the SHA-256 of its certificate in lower-case hex.
pub fn verify(apk: &Path) -> Result<String> {
    let said = run(Command::new(tools::java()?)
        .arg("-classpath")
        .arg(Tool::ApkTools.folder().join("usr/share/java/*"))
        .args(["com.android.apksigner.ApkSignerTool", "verify", "--print-certs"])
        .arg(apk))?;
    Ok(said
        .lines()
        .find_map(|line| line.split_once("SHA-256 digest: "))
        .context("it names no signer")?
        .1
        .into())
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
