//! `fleet backup`

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use fleet_core::text::size;
use fleet_link::disk;
use fleet_link::home::Home;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::failure::Failure;
use crate::operator;
use crate::output::{note, print_json};

#[derive(clap::Args)]
#[command(after_help = "It holds the secrets and the authority's key, so keep it as you would a password.")]
pub(crate) struct Args {
    /// A new file, usually named NAME.tar.gz; `-` is standard output
    file: PathBuf,
}

pub(crate) async fn run(Args { file }: Args, json: bool) -> Result<(), Failure> {
    if file == Path::new("-") {
        if io::stdout().is_terminal() {
            return Err(Failure::new("a backup is not text").hint("send it to a file or a pipe"));
        }
        return download(&mut io::stdout().lock()).await.map(drop);
    }

    let (path, taken) =
        (std::path::absolute(&file)?, || Failure::new(format!("{} exists already", file.display())));
    if path.exists() {
        return Err(taken().hint("name a new file"));
    }
    let unwritable =
        |error: io::Error| Failure::new(format!("can't write {}: {}", file.display(), error.kind()));
    let mut partial = NamedTempFile::new_in(path.with_file_name("")).map_err(unwritable)?;
    let home = Home::from_env()?;
    home.keep_private(partial.path())?;
    let stop = crate::machine::stop_signal()?;
    let bytes = stop.run_until_cancelled(download(&mut partial)).await;
    let bytes = bytes.ok_or_else(|| Failure::new("it was interrupted, and nothing was kept"))??;
    disk::persist(partial, &path)?;
    home.keep_private(&path)?;

    if json {
        return Ok(print_json(&json!({ "file": path.display().to_string(), "bytes": bytes }))?);
    }
    note(format_args!("Wrote {} ({}). Keep a copy on another machine.", file.display(), size(bytes)));
    Ok(())
}

async fn download(out: &mut impl Write) -> Result<u64, Failure> {
    let (mut chunks, mut bytes) = (operator::connect().await?.fleet().backup(()).await?.into_inner(), 0);
    while let Some(chunk) = chunks.message().await? {
        // A reader that has had enough has no backup.
        out.write_all(&chunk.data).map_err(Failure::new)?;
        bytes += chunk.data.len() as u64;
    }
    out.flush().map(|()| bytes).map_err(Failure::new)
}
