//! Waiting on a condition with a deadline, which is what tests do instead of sleeping.

use std::thread;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Calls `probe` until it gives a value. After a minute, panics naming `what` was awaited.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up after {PATIENCE:?} of waiting for {what}");
        thread::sleep(POLL_INTERVAL);
    }
}
