//! The Android project builds in a sandbox, and its signature means something.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use fleet_testkit::{Tool, apk, require};
use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
use tempfile::TempDir;

#[test]
fn the_project_builds_with_only_its_folder_and_tmpdir_writable() {
    require!(Tool::ApkTools);
    let (project, scratch) = (TempDir::with_prefix("a project").unwrap(), TempDir::new().unwrap());
    apk::write_project(project.path());

    let mut build = Command::new("sh");
    build.args(["build.sh", "out/app.apk", "7"]).current_dir(&project);
    build.env_clear().env("PATH", "/usr/bin:/bin").env("TMPDIR", scratch.path());
    let output = with_only_writable(&[project.path(), scratch.path()], || build.output().unwrap());

    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
    apk::verify(&project.path().join("out/app.apk")).unwrap();
}

#[test]
fn an_altered_apk_does_not_verify() {
    require!(Tool::ApkTools);
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("app.apk");
    apk::build_apk(&file, 1);

    let mut bytes = fs::read(&file).unwrap();
    bytes[10] ^= 1; // The first entry's time stamp, which only the signature protects.
    fs::write(&file, bytes).unwrap();

    assert!(apk::verify(&file).unwrap_err().to_string().contains("DOES NOT VERIFY"));
}

/// Runs `work` under Landlock, where the kernel has it.
fn with_only_writable<T: Send>(folders: &[&Path], work: impl FnOnce() -> T + Send) -> T {
    let writes = AccessFs::from_write(ABI::V3);
    let ruleset = Ruleset::default().handle_access(writes).unwrap().create().unwrap();
    let ruleset = ruleset.add_rules(path_beneath_rules(folders, writes)).unwrap();

    thread::scope(|scope| scope.spawn(|| ruleset.restrict_self().map(|_| work())).join()).unwrap().unwrap()
}
