//! Text that a person hands a command: typed, piped or saved in a file.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_link::disk;

use crate::failure::Failure;
use crate::output::note;

pub(crate) const STDIN: &str = "-";
const LONGEST_SECRET: u64 = 4 << 10;

/// A file's text, or standard input's for `-`. It reads no more than could make `limit` bytes.
pub(crate) fn file(path: &Path, what: &'static str, limit: u64) -> Result<String, Failure> {
    decoded(path, what, limit, disk::decode)
}

/// A page of the wiki, which keeps its byte-order mark and its line ends.
pub(crate) fn page(path: &Path) -> Result<String, Failure> {
    decoded(path, "the page", limits::TEXT_BYTES, disk::decode_exactly)
}

fn decoded(
    path: &Path,
    what: &'static str,
    limit: u64,
    decode: fn(&Path, &[u8]) -> Result<String, fleet_link::Error>,
) -> Result<String, Failure> {
    let (mut bytes, most) = (Vec::new(), 2 * limit + 4);
    let (name, source): (_, Box<dyn Read>) = match path == Path::new(STDIN) {
        true => (Path::new("standard input"), Box::new(io::stdin())),
        false if path.metadata().is_ok_and(|facts| facts.len() >= most) => {
            return Err(Rejection::TooLarge { what, limit }.into());
        }
        false => (path, Box::new(fs_err::File::open(path)?)),
    };
    let is_whole = (source.take(most).read_to_end(&mut bytes)? as u64) < most;
    let text = is_whole.then(|| decode(name, &bytes)).transpose()?;
    Ok(text.filter(|text| text.len() as u64 <= limit).ok_or(Rejection::TooLarge { what, limit })?)
}

/// An argument, or standard input for `-`.
pub(crate) fn argument(text: String, what: &'static str) -> Result<String, Failure> {
    if text == STDIN { file(Path::new(STDIN), what, limits::TEXT_BYTES) } else { Ok(text) }
}

/// A token or a secret address, from standard input.
pub(crate) fn secret(what: &'static str) -> Result<String, Failure> {
    if !io::stdin().is_terminal() {
        return file(Path::new(STDIN), what, LONGEST_SECRET);
    }
    note(format_args!("Paste {what}, and press Enter."));
    Ok(io::stdin().lines().next().transpose()?.unwrap_or_default())
}
