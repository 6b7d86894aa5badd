//! Giving freed memory back to the system. Left to itself, glibc keeps what the largest plan or list once took.

#![allow(unsafe_code, reason = "glibc's allocator has no safe wrapper")]

use std::time::Duration;

use crate::Error;
use crate::error::blocking;
use crate::state::Commits;

const PAUSE: Duration = Duration::from_secs(5);
/// A larger block gets a mapping of its own. Unless this is set, glibc raises it, and with it what each thread keeps.
const LARGEST_IN_HEAP: i32 = 256 << 10;

/// An idle controller has freed nothing, so it isn't woken.
pub(crate) async fn trim_after(mut commits: Commits) -> Result<(), Error> {
    // SAFETY: it takes no pointer, and locks what it changes.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_IN_HEAP) };
    loop {
        tokio::time::sleep(PAUSE).await;
        blocking(trim).await?;
        commits.next().await?;
    }
}

fn trim() -> Result<(), Error> {
    // SAFETY: it takes no pointer, and any thread may call it.
    unsafe { libc::malloc_trim(0) };
    Ok(())
}
