//! The folder of a task with no repository, as an archive, so that the task can resume with it on any worker.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use fleet_core::attempt::Artifact;
use fleet_core::limits;
use fleet_core::text::size;
use fleet_link::crypto::copy_hashing;
use fleet_link::disk;
use tokio::task::spawn_blocking;

/// Writes the archive to `file`, unless the folder is empty. A link is kept as a link.
pub(super) async fn pack(folder: PathBuf, file: PathBuf) -> io::Result<Option<Artifact>> {
    spawn_blocking(move || {
        let entries = contents(&folder)?;
        if entries.is_empty() {
            return Ok(None);
        }
        let mut archive = tar::Builder::new(
            fs_err::File::options().read(true).write(true).create(true).truncate(true).open(file)?,
        );
        archive.follow_symlinks(false);
        for path in entries {
            archive.append_path_with_name(&path, path.strip_prefix(&folder).map_err(io::Error::other)?)?;
        }

        let mut file = archive.into_inner()?;
        file.sync_all()?;
        file.rewind()?;
        let (digest, size) = copy_hashing(file, io::sink())?;
        Ok(Some(Artifact { name: Artifact::WORKSPACE.into(), digest, size }))
    })
    .await?
}

pub(super) async fn unpack(file: PathBuf, folder: PathBuf) -> io::Result<()> {
    spawn_blocking(move || tar::Archive::new(fs_err::File::open(file)?).unpack(folder)).await?
}

/// Its files, folders and links, if together they are within the limit.
fn contents(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut paths, mut bytes) = (Vec::new(), 0);
    for entry in disk::walk(folder).min_depth(1) {
        let (facts, path) = entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path())))?;
        // An entry takes up to this much besides its data.
        bytes += facts.len() + 2048;
        if bytes > limits::ARTIFACT_BYTES {
            return Err(io::Error::other(format!(
                "they are over the limit of {}",
                size(limits::ARTIFACT_BYTES)
            )));
        }
        paths.extend((facts.is_file() || facts.is_dir() || facts.is_symlink()).then_some(path));
    }
    Ok(paths)
}
