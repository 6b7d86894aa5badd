//! `fleet export`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleet_core::path::RepoPath;
use fleet_link::disk;
use fleet_proto::{EXPORT_NOTE, PushExportReply};

use crate::failure::Failure;
use crate::operator;
use crate::output::{count, note, print_as, print_json};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Args {
    /// A new or empty folder, or that of an earlier export
    folder: Option<PathBuf>,
    /// Push it now to the remote under [export] in the controller's config.toml
    #[arg(long)]
    push: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect().await?.fleet();
    let Some(folder) = args.folder else {
        return Ok(print_as(json, fleet.push_export(()).await?.get_ref(), describe)?);
    };

    let files = fleet.export(()).await?.into_inner().files;
    write(&folder, &files)?;
    if json {
        return Ok(print_json(&Vec::from_iter(files.keys()))?);
    }
    note(format_args!("Wrote {} in {}.", count(files.len(), "file"), folder.display()));
    Ok(())
}

fn describe(PushExportReply { remote, branch, commit }: &PushExportReply) -> String {
    match commit {
        Some(commit) => format!("Pushed {commit:.8} to {branch} at {remote}.\n"),
        None => format!("{branch} at {remote} is up to date.\n"),
    }
}

fn write(folder: &Path, files: &BTreeMap<String, String>) -> Result<(), Failure> {
    let readme = std::fs::read_to_string(folder.join("README.md")).unwrap_or_default();
    let is_empty = entries(folder)?.iter().all(|path| path.ends_with(".git"));
    if !is_empty && readme.lines().next() != EXPORT_NOTE.lines().next() {
        return Err(
            Failure::new(format!("{} has other files in it", folder.display())).hint("name a new folder")
        );
    }

    let earlier = [entries(&folder.join("roles"))?, entries(&folder.join("lenses"))?].concat();
    earlier
        .iter()
        .filter(|path| path.extension() == Some("md".as_ref()))
        .try_for_each(fs_err::remove_file)?;
    disk::if_exists(fs_err::remove_dir_all(folder.join("skills")))?;
    disk::if_exists(fs_err::remove_file(folder.join("memory.jsonl")))?;
    for (name, text) in files {
        let path = folder.join(name.parse::<RepoPath>()?.to_string());
        fs_err::create_dir_all(path.with_file_name(""))?;
        fs_err::write(path, text)?;
    }
    Ok(())
}

fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    disk::if_exists(fs_err::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}
