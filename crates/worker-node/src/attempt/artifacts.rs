//! The files that a task asked to keep. Only plain files inside the workspace count; no link is followed.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use fleet_core::apk::Apk;
use fleet_core::attempt::Artifact;
use fleet_core::limits;
use fleet_core::pattern::Pattern;
use fleet_core::text::{clip, size};
use fleet_device_agent::manifest;
use fleet_link::crypto::copy_hashing;
use fleet_link::disk;
use tokio::task::spawn_blocking;

use crate::session::SessionDir;

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("no file matches the artifact pattern {0}")]
    NoMatch(Pattern),
    #[error("its artifact patterns match more than the limit of {} files", limits::ARTIFACTS_PER_ATTEMPT)]
    TooMany,
    #[error("the artifact {} is over the limit of {}", .0.display(), size(limits::ARTIFACT_BYTES))]
    TooLarge(PathBuf),
    #[error("the artifact {0} is not an APK")]
    NotApk(String),
    #[error("an artifact could not be copied: {0}")]
    Io(#[from] io::Error),
}

/// A warm workspace may still have an earlier task's build, which must never pass for this one's.
pub(super) async fn remove_stale(workspace: &Path, patterns: &[Pattern]) -> io::Result<()> {
    if patterns.is_empty() {
        return Ok(());
    }
    let (workspace, patterns) = (workspace.to_owned(), patterns.to_vec());
    spawn_blocking(move || {
        let mut stale = patterns.iter().flat_map(|pattern| matches(&workspace, pattern));
        stale.try_for_each(|name| fs_err::remove_file(workspace.join(name)))
    })
    .await?
}

/// Copies them into the session's folder, in the order returned.
pub(super) async fn gather(
    workspace: &Path,
    patterns: &[Pattern],
    session: &SessionDir,
) -> Result<Vec<Artifact>, Problem> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let (workspace, patterns, session) = (workspace.to_owned(), patterns.to_vec(), session.clone());
    let copying = spawn_blocking(move || {
        let names = select(&workspace, patterns)?.into_iter().enumerate();
        names.map(|(index, name)| copy(&workspace, name, &session.artifact(index))).collect()
    });
    copying.await.map_err(io::Error::from)?
}

/// Of what [`gather`] returned.
pub(super) async fn apks(files: &[Artifact], session: &SessionDir) -> Result<Vec<Apk>, Problem> {
    let mut apks = Vec::new();
    for (index, file) in files.iter().enumerate().filter(|(_, file)| file.is_apk()) {
        let manifest = manifest::inspect(&session.artifact(index)).await?;
        apks.push(Apk {
            file: file.clone(),
            manifest: manifest.ok_or_else(|| Problem::NotApk(file.name.clone()))?,
        });
    }
    Ok(apks)
}

fn select(workspace: &Path, patterns: Vec<Pattern>) -> Result<BTreeSet<PathBuf>, Problem> {
    let mut names = BTreeSet::new();
    for pattern in patterns {
        let found = matches(workspace, &pattern);
        if found.is_empty() {
            return Err(Problem::NoMatch(pattern));
        }
        names.extend(found);
    }
    if names.len() > limits::ARTIFACTS_PER_ATTEMPT { Err(Problem::TooMany) } else { Ok(names) }
}

fn copy(workspace: &Path, name: PathBuf, to: &Path) -> Result<Artifact, Problem> {
    let source = fs_err::File::open(workspace.join(&name))?;
    if source.metadata()?.len() > limits::ARTIFACT_BYTES {
        return Err(Problem::TooLarge(name));
    }
    let copy = fs_err::File::create(to)?;
    let (digest, size) = copy_hashing(source, &copy)?;
    copy.sync_all()?;
    Ok(Artifact { name: clip(&name.to_string_lossy(), 1024).into_owned(), digest, size })
}

/// Paths relative to the workspace.
fn matches(workspace: &Path, pattern: &Pattern) -> Vec<PathBuf> {
    let (root, matcher) = (workspace.join(pattern.root()), pattern.matcher());
    let on_the_way = |entry: &walkdir::DirEntry| {
        (root.starts_with(entry.path()) || entry.path().starts_with(&root)) && entry.file_name() != ".git"
    };
    let files = disk::walk(workspace)
        .into_iter()
        .filter_entry(on_the_way)
        .flatten()
        .filter(|it| it.file_type().is_file());
    let names = files.filter_map(|file| Some(file.path().strip_prefix(workspace).ok()?.to_owned()));
    names.filter(|name| matcher.is_match(name)).collect()
}
