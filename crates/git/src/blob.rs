//! Telling, without git, whether some bytes are those of a blob.

use std::io::{self, Read};
use std::path::Path;

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

/// Whether it is a plain file, with the very bytes of the blob with that id.
pub(crate) fn holds(id: &str, file: &Path) -> io::Result<bool> {
    let Some(facts) = file.symlink_metadata().ok().filter(|facts| facts.is_file()) else { return Ok(false) };
    Ok(id_of(fs_err::File::open(file)?, facts.len())? == id)
}

pub fn blob_id(bytes: &[u8]) -> io::Result<String> {
    id_of(bytes, bytes.len() as u64)
}

pub(crate) fn id_of(contents: impl Read, size: u64) -> io::Result<String> {
    hash(Context::new(&SHA1_FOR_LEGACY_USE_ONLY), format!("blob {size}\0").as_bytes().chain(contents))
}

pub(crate) fn hash(mut hash: Context, mut contents: impl Read) -> io::Result<String> {
    let mut buffer = vec![0; 1 << 16];
    while let read @ 1.. = contents.read(&mut buffer)? {
        hash.update(&buffer[..read]);
    }
    Ok(hex::encode(hash.finish()))
}
