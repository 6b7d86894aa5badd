//! `fleet diff`

use std::io::{self, IsTerminal, Write};

use fleet_core::text::reveal;
use fleet_link::transfer;
use fleet_proto::{DiffRequest, PatchLine};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt};

use crate::failure::Failure;
use crate::operator;
use crate::output::{BAD, BOLD, BUSY, GOOD, PLAIN, note, paint, print, print_json};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or a name
    task: String,
    /// Show only which files change, and by how much
    #[arg(long)]
    stat: bool,
}

pub(crate) async fn run(Args { task, stat }: Args, json: bool) -> Result<(), Failure> {
    let chunks = operator::connect().await?.fleet().diff(DiffRequest { task, stat }).await?.into_inner();
    let (mut patch, mut line) = (transfer::reader(chunks, |chunk| chunk.data), Vec::new());
    if json {
        patch.read_to_end(&mut line).await?;
        return Ok(print_json(&json!({ "patch": String::from_utf8_lossy(&line) }))?);
    }
    if patch.fill_buf().await?.is_empty() {
        note("The hub has no change of that task.");
    }

    let (is_terminal, mut kind) = (io::stdout().is_terminal(), PatchLine::Context);
    let mut out = io::BufWriter::new(io::stdout());
    while patch.read_until(b'\n', &mut line).await? > 0 {
        // A patch for `git apply` must keep its carriage returns and its encodings, but never an escape.
        if is_terminal { print(colour(&line, &mut kind)) } else { out.write_all(&without_escapes(&line)) }?;
        line.clear();
    }
    Ok(out.flush()?)
}

fn without_escapes(line: &[u8]) -> Vec<u8> {
    line.iter().copied().filter(|byte| *byte != 0x1b).collect()
}

/// `kind` is that of the line before, and becomes this one's.
fn colour(line: &[u8], kind: &mut PatchLine) -> String {
    let line = String::from_utf8_lossy(line);
    *kind = kind.then(&line);
    let style = match kind {
        PatchLine::File | PatchLine::Header => BOLD,
        PatchLine::Added => GOOD,
        PatchLine::Removed => BAD,
        PatchLine::Hunk => BUSY,
        PatchLine::Context => PLAIN,
    };
    paint(style, reveal(line.trim_end_matches('\n'))) + "\n"
}
