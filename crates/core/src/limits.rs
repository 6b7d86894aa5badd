//! Every size, count and period that the rules depend on.

use jiff::SignedDuration;

pub const GOAL_BYTES: u64 = 1 << 20;
pub const ARTIFACT_BYTES: u64 = 2 << 30;
pub const LOG_BYTES: u64 = 256 << 20;
/// A summary, a person's answer, or the evidence that goes back to an agent.
pub const NOTE_BYTES: usize = 16 << 10;
/// A check command, or a task's options taken together.
pub const OPTIONS_BYTES: usize = 64 << 10;
pub const ARTIFACTS_PER_ATTEMPT: usize = 256;

pub const RETRIES: u32 = 2;
pub const FIX_ROUNDS: u32 = 2;
/// Attempts that a task may lose to its machines before a person is asked.
pub const LOSSES: u32 = 5;
/// Installs of one delivery that may break off before it fails.
pub const INTERRUPTIONS: u32 = 10;

pub const ATTEMPT_TIMEOUT: SignedDuration = SignedDuration::from_hours(2);
pub const HEARTBEAT: std::time::Duration = std::time::Duration::from_secs(2);
/// How often the controller's shell must send [`Input::Tick`](crate::input::Input::Tick).
pub const TICK: std::time::Duration = std::time::Duration::from_millis(500);
pub const OFFLINE_AFTER: SignedDuration = SignedDuration::from_secs(6);
pub const REASSIGN_AFTER: SignedDuration = SignedDuration::from_secs(60);
