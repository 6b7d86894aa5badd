//! Timing one operation over and over.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

const WARM_UP: usize = 10;
const MOST: usize = 500;
/// A slow operation gets fewer samples, not more time.
const BUDGET: Duration = Duration::from_secs(8);
/// Lets the last operation's tidying end, so that each sample meets an idle system.
const PAUSE: Duration = Duration::from_millis(5);

/// Sorted, and never empty.
pub struct Samples(Vec<Duration>);

impl Samples {
    pub async fn take(mut sample: impl AsyncFnMut() -> Result<Duration>) -> Result<Self> {
        for _ in 0..WARM_UP {
            sample().await?;
        }

        let (start, mut samples) = (Instant::now(), Vec::new());
        loop {
            sleep(PAUSE).await;
            samples.push(sample().await?);
            if samples.len() == MOST || start.elapsed() > BUDGET {
                samples.sort_unstable();
                return Ok(Self(samples));
            }
        }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// By nearest rank, for a `percent` from 1 to 100.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.count() * percent).div_ceil(100) - 1]
    }
}
