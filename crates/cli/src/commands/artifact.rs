//! `fleet artifact`

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fleet_core::name::closest;
use fleet_core::text::size;
use fleet_link::client::Client;
use fleet_link::transfer;
use fleet_proto::{Artifact, TaskRequest};

use crate::failure::Failure;
use crate::output::{Cell, DIM, note, print_as, safe, table};
use crate::{operator, progress};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the files that a task has kept or published
    List {
        /// An id, the start of one, or a name
        task: String,
    },
    /// Download one of them
    Get {
        /// An id, the start of one, or a name
        task: String,
        /// Its path, or the end of that
        name: String,
        /// The file or folder to put it in, or `-` for standard output [default: its name, if no file here has that]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let (Command::List { task } | Command::Get { task, .. }) = &command;
    let client = operator::connect().await?;
    let files = client.fleet().show(TaskRequest { task: task.clone() }).await?.get_ref().artifacts();
    match command {
        Command::List { .. } => Ok(print_as(json, &files, |files| rows("", files))?),
        Command::Get { name, output, .. } => get(&client, find(&files, &name)?, output).await,
    }
}

pub(super) fn rows(indent: &str, files: &[Artifact]) -> String {
    let row = |it: &Artifact| {
        let content = if it.deleted { "deleted as old" } else { &it.sha256 };
        [Cell::plain(&it.name), Cell::plain(size(it.size)), Cell::new(DIM, content)]
    };
    table(indent, files.iter().map(row))
}

fn find<'a>(files: &'a [Artifact], name: &str) -> Result<&'a Artifact, Failure> {
    let exact = files.iter().find(|file| file.name == name).map(|file| vec![file]);
    match exact.unwrap_or_else(|| files.iter().filter(|file| Path::new(&file.name).ends_with(name)).collect())
        [..]
    {
        [only] => Ok(only),
        [one, other, ..] => Err(Failure::new(format!("that could be {} or {}", one.name, other.name))
            .hint("give more of its path")),
        [] => {
            let guess = closest(name, files.iter().map(Artifact::file_name));
            let guess = guess.map_or_default(|guess| format!("did you mean {guess:?}? "));
            Err(Failure::new(format!("the task has no artifact {name:?}"))
                .hint(guess + "List them with `fleet artifact list`."))
        }
    }
}

async fn get(client: &Client, file: &Artifact, output: Option<PathBuf>) -> Result<(), Failure> {
    let (digest, name) = (file.sha256.parse()?, Path::new(&file.name).file_name().unwrap_or_default());
    let path = match output {
        Some(path) if path == Path::new("-") => {
            return Ok(transfer::get_blob(client, digest, tokio::io::stdout()).await?);
        }
        Some(path) if !path.is_dir() => path,
        // An agent chose this name.
        folder => Some(folder.unwrap_or_default().join(name))
            .filter(|path| path.symlink_metadata().is_err())
            .ok_or_else(|| {
                Failure::new(format!("{} is there already", name.display()))
                    .hint("name it with -o to replace it")
            })?,
    };

    let mut part = tempfile::Builder::new();
    let part = part
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(std::path::absolute(&path)?.with_file_name(""))?;
    let bar = progress::bar(&name.to_string_lossy(), file.size);
    transfer::get_blob(client, digest, bar.wrap_async_write(tokio::fs::File::from_std(part.reopen()?)))
        .await?;
    drop(bar);
    part.persist(&path).map_err(std::io::Error::from)?;
    note(safe(&format!("Saved {} ({}).", path.display(), size(file.size))));
    Ok(())
}
