//! Every size, count and period that the rules depend on.

use jiff::SignedDuration;

/// A goal, a persona, or what a person or a comment says.
pub const TEXT_BYTES: u64 = 1 << 20;
pub const PLAN_TASKS: usize = 10_000;
pub const PLAN_BYTES: u64 = 64 << 20;
/// Past either, a thread takes no more comments from agents, and past twice that none from people.
pub const THREAD_BYTES: u64 = 16 << 20;
pub const THREAD_MESSAGES: u64 = 10_000;
pub const ARTIFACT_BYTES: u64 = 2 << 30;
pub const LOG_BYTES: u64 = 256 << 20;
/// An agent's summary, metadata or question, or the evidence that goes back to it.
pub const NOTE_BYTES: usize = 16 << 10;
/// A check command, a role's settings, or a task's options taken together.
pub const OPTIONS_BYTES: usize = 64 << 10;
pub const KEY_BYTES: usize = 256;
pub const ARTIFACTS_PER_ATTEMPT: usize = 256;

/// Of one worker.
pub const SLOTS: u32 = 256;
/// No more tokens or millionths of a dollar are believed of one session, so that no sum overflows.
pub const USAGE: u64 = 1 << 40;

/// How many results are checked together.
pub const BATCH: u32 = 32;

pub const RETRIES: u32 = 2;
pub const FIX_ROUNDS: u32 = 2;
/// Attempts that a task may lose to its machines before a person is asked.
pub const LOSSES: u32 = 5;
/// A worker that has lost this many attempts in a row rests this long, which doubles with each further loss up to 64 times.
pub const SETBACKS: u32 = 3;
pub const REST: SignedDuration = SignedDuration::from_secs(15);
/// Results of one task that may be rejected in a row. Whoever rejects them may be a program.
pub const REJECTIONS: u32 = 10;
/// How many subtasks a tree may have, and how deep, before a person is asked. Each approval adds as much again.
pub const SUBTASKS: u32 = 50;
pub const SUBTASK_DEPTH: u32 = 3;
/// Installs of one delivery that may break off in a row, getting no further, before it fails.
pub const INTERRUPTIONS: u32 = 10;
/// How long after a session last used a phone other builds keep off it.
pub const PHONE_HOLD: SignedDuration = SignedDuration::from_mins(5);

/// The tasks of one plan from a planner, and how long each may run unless it says otherwise.
pub const PLANNED_TASKS: usize = 50;
pub const PLANNED_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);
/// How much of what looks like a secret one scan reports, and so one `allow` lets through.
pub const FINDINGS: usize = 1000;
/// All of a skill's files together.
pub const SKILL_BYTES: u64 = 8 << 20;
/// Fresh conversations that a task may be given before a person is asked.
pub const HANDOFFS: u32 = 5;
/// How full a context gets before its agent hands off.
pub const HANDOFF_TOKENS: u64 = 300_000;
pub const HANDOFF_PERCENT: u64 = 75;
/// How many tools an agent may call, and how long it may take, to write its note.
pub const HANDOFF_CALLS: u32 = 10;
pub const HANDOFF_GRACE: SignedDuration = SignedDuration::from_mins(5);
/// Messages from people to one session.
pub const STEERS: usize = 200;
pub const SECRET_BYTES: u64 = 1 << 20;

/// How long an account is first left alone. That doubles with each probe that fails, up to the longest.
pub const QUOTA_PAUSE: SignedDuration = SignedDuration::from_secs(30);
pub const LOGIN_PAUSE: SignedDuration = SignedDuration::from_mins(15);
pub const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);
/// How often a task may meet a quota with no stated reset before a person is asked.
pub const REFUSALS: u32 = 50;
/// A later reset than this is not believed.
pub const LATEST_RESET: SignedDuration = SignedDuration::from_hours(8 * 24);
/// How long a push upstream that has failed first waits. That doubles in the same way.
pub const PUSH_PAUSE: SignedDuration = SignedDuration::from_mins(1);
/// How often a forge is asked what is new.
pub const FORGE_POLL: SignedDuration = SignedDuration::from_secs(30);
/// How long a pull request waits for a first check to show, and a failed check for the others to end.
pub const CI_GRACE: SignedDuration = SignedDuration::from_mins(5);
/// Checks that have not ended by then are not expected to.
pub const CI_PATIENCE: SignedDuration = SignedDuration::from_hours(6);
/// Of the remarks that one fix is given, and of its failed checks. Further remarks wait for the next.
pub const FIX_BYTES: usize = 32 << 10;
/// By one pull request.
pub const TASKS_DESCRIBED: usize = 100;

pub const STALL_AFTER: SignedDuration = SignedDuration::from_mins(30);
pub const ATTEMPT_TIMEOUT: SignedDuration = SignedDuration::from_hours(2);
pub const CHECKPOINT_EVERY: SignedDuration = SignedDuration::from_secs(30);
pub const KEEP_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
pub const CHORES_EVERY: SignedDuration = SignedDuration::from_hours(24);
pub const BACKUPS_KEPT: usize = 7;
/// How many of the newest events the stream for observers holds.
pub const STREAMED_EVENTS: u64 = 1_000_000;
pub const KEEP_IDLE_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
pub const MIN_FREE_GIB: u32 = 1;
pub const HEARTBEAT: std::time::Duration = std::time::Duration::from_secs(2);
/// How often the controller's shell must send [`Input::Tick`](crate::input::Input::Tick).
pub const TICK: std::time::Duration = std::time::Duration::from_millis(500);
pub const OFFLINE_AFTER: SignedDuration = SignedDuration::from_secs(6);
pub const REASSIGN_AFTER: SignedDuration = SignedDuration::from_secs(60);

/// How much of a patch the board and `top` show.
pub const PATCH_SHOWN: usize = 512 << 10;
/// Of a link that signs a browser in, and of that sign-in.
pub const LINK_LIFE: SignedDuration = SignedDuration::from_mins(10);
pub const SIGN_IN_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// How many earlier requests a planner is told of.
pub const EXCHANGES: usize = 10;

pub const FACT_BYTES: usize = 64 << 10;
pub const CONTEXT_BYTES: usize = 1 << 10;
pub const TAGS: usize = 32;
pub const FACTS_PER_TASK: usize = 1000;
/// How many facts or pages a question brings back, unless it asks for another number.
pub const FOUND: u32 = 10;
/// Of one page of shared rules.
pub const RULES_LINES: usize = 500;
pub const RULES_BYTES: usize = 64 << 10;
pub const PROPOSALS: usize = 100;
/// Past either, a proposal takes no more comments from agents, and past twice that none from people.
pub const DISCUSSION_BYTES: usize = 64 << 10;
pub const DISCUSSION_COMMENTS: usize = 200;
/// How long a proposal may be open before a person is told.
pub const PROPOSAL_PATIENCE: SignedDuration = SignedDuration::from_hours(14 * 24);
/// The changed pages of one sync or one push together.
pub const PAGES_BYTES: u64 = 256 << 20;

pub const SCHEDULES: usize = 1000;
/// A run that follows landings waits for this much quiet, but for no longer than the second.
pub const LANDINGS_SETTLE: SignedDuration = SignedDuration::from_secs(2);
pub const LONGEST_SETTLING: SignedDuration = SignedDuration::from_secs(60);

pub const CERTIFICATE_LIFE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// A certificate is renewed once it has less than this left.
pub const RENEW_WITHIN: SignedDuration = SignedDuration::from_hours(60 * 24);
/// How long after it has expired a certificate can still be renewed.
pub const RENEWAL_GRACE: SignedDuration = SignedDuration::from_hours(365 * 24);
