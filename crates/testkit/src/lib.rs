//! Real peers and scripted stand-ins for Fleet's tests.
//!
//! A test names what it needs with [`require!`], then builds its world: a [`Network`] of hosts, a [`Machine`]
//! on each, a [`Model`] for an engine to talk to, a [`Phone`], and an [`apk`] to put on it. These fixtures
//! panic when they cannot be set up, and clean up when dropped. Nothing here depends on the code under test.

mod agent;
pub mod apk;
mod browser;
mod collector;
mod command;
mod disk;
pub mod forge;
mod inbox;
mod kernel;
mod machine;
mod mcp;
mod model;
mod need;
mod network;
mod oauth;
pub mod phone;
mod server;
pub mod skip;
mod telegram;
mod terminal;
mod tools;
mod wait;

pub use agent::Agent;
pub use browser::Browser;
pub use collector::Collector;
pub use disk::Disk;
pub use inbox::{Inbox, Post};
pub use machine::Machine;
pub use mcp::McpClient;
pub use model::{Model, Step};
pub use need::{Need, in_ci};
pub use network::{Host, Network};
pub use oauth::OAuth;
pub use phone::{Install, Phone};
pub use telegram::{Person, Telegram};
pub use terminal::Terminal;
pub use tools::Tool;
pub use wait::eventually;
