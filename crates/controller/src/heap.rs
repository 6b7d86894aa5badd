//! Giving freed memory back to the system. Left to itself, glibc keeps what the largest plan or list once took.

use std::time::Duration;

use crate::Error;
use crate::error::blocking;
use crate::state::Commits;

const PAUSE: Duration = Duration::from_secs(5);

/// An idle controller has freed nothing, so it isn't woken.
pub(crate) async fn trim_after(mut commits: Commits) -> Result<(), Error> {
    loop {
        tokio::time::sleep(PAUSE).await;
        blocking(trim).await?;
        commits.next().await?;
    }
}

#[allow(unsafe_code, reason = "`malloc_trim` has no safe wrapper")]
fn trim() -> Result<(), Error> {
    // SAFETY: it takes no pointer, and any thread may call it.
    unsafe { libc::malloc_trim(0) };
    Ok(())
}
