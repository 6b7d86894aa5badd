//! Timing one operation over and over.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

/// How many samples are taken of an operation that lasts about a second.
pub const ROUNDS: usize = 5;

const WARM_UP: usize = 10;
const MOST: usize = 500;
const TURNS: usize = 200;
/// A slow operation gets fewer samples, not more time.
const BUDGET: Duration = Duration::from_secs(8);
/// Lets the last operation's tidying end, so that each sample meets an idle system.
const PAUSE: Duration = Duration::from_millis(5);

/// Sorted, and never empty.
pub struct Samples(Vec<Duration>);

impl Samples {
    pub async fn take(sample: impl AsyncFnMut() -> Result<Duration>) -> Result<Self> {
        Self::take_for(BUDGET, sample).await
    }

    pub async fn take_for(
        budget: Duration,
        mut sample: impl AsyncFnMut() -> Result<Duration>,
    ) -> Result<Self> {
        for _ in 0..WARM_UP {
            sample().await?;
        }

        let (start, mut samples) = (Instant::now(), Vec::new());
        loop {
            sleep(PAUSE).await;
            samples.push(sample().await?);
            if samples.len() == MOST || start.elapsed() > budget {
                return Ok(samples.into_iter().collect());
            }
        }
    }

    /// For operations that are to be compared. They take turns, so that all meet the same noise.
    pub async fn take_in_turn<const N: usize>(
        operations: [impl Fn() -> Result<Duration>; N],
    ) -> Result<[Self; N]> {
        let mut times = [const { Vec::new() }; N];
        for _ in 0..WARM_UP + TURNS {
            for (operation, times) in operations.iter().zip(&mut times) {
                sleep(PAUSE).await;
                times.push(operation()?);
            }
        }
        Ok(times.map(|times| times.into_iter().skip(WARM_UP).collect()))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// By nearest rank, for a `percent` from 1 to 100.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.count() * percent).div_ceil(100) - 1]
    }
}

impl FromIterator<Duration> for Samples {
    fn from_iter<T: IntoIterator<Item = Duration>>(times: T) -> Self {
        let mut samples = Vec::from_iter(times);
        assert!(!samples.is_empty(), "nothing was timed");
        samples.sort_unstable();
        Self(samples)
    }
}

/// Of a few rounds, in milliseconds.
pub async fn median(mut round: impl AsyncFnMut() -> Result<Duration>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        times.push(round().await?);
    }
    Ok(millis(Samples::from_iter(times).percentile(50)))
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
