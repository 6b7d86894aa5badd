//! Files that a session may have locked or laced with links.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tokio::task::spawn_blocking;

/// Removes whatever is at `path`, read-only folders included, following no link.
pub async fn wipe(path: &Path) -> io::Result<()> {
    let path = path.to_owned();
    spawn_blocking(move || match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => std::fs::remove_dir_all(&path).or_else(|_| {
            open_up(&path)?;
            fs_err::remove_dir_all(&path)
        }),
        _ => fs_err::remove_file(&path),
    })
    .await?
}

/// Lets the owner into every folder under `root`, and read every file, following no link.
pub(crate) async fn unlock(root: &Path) -> io::Result<()> {
    let root = root.to_owned();
    spawn_blocking(move || open_up(&root)).await?
}

fn open_up(root: &Path) -> io::Result<()> {
    let mut paths = vec![root.to_owned()];
    while let Some(path) = paths.pop() {
        let found = fs_err::symlink_metadata(&path)?;
        let (mode, needed) = (found.permissions().mode(), if found.is_dir() { 0o700 } else { 0o400 });
        if !found.is_symlink() && mode & needed != needed {
            fs_err::set_permissions(&path, Permissions::from_mode(mode | needed))?;
        }
        if found.is_dir() {
            for entry in fs_err::read_dir(&path)? {
                paths.push(entry?.path());
            }
        }
    }
    Ok(())
}
