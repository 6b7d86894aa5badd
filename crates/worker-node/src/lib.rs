//! A node: runs the attempts that the controller sends, each in a warm, sandboxed workspace, and hosts the
//! device agent. It dials out only.

mod attempt;
mod attempts;
mod awake;
mod conversations;
mod environment;
mod error;
pub mod inside;
mod journal;
mod launch;
mod logins;
mod mirrors;
mod node;
mod processes;
mod profile;
mod registries;
mod sandbox;
mod secrets;
mod session;
mod slots;
mod spot;
mod standing;
pub mod supervisor;
mod sweep;

pub use attempt::snapshot;
pub use environment::{find_login, inherited_variables};
pub use error::Error;
pub use node::{Departure, GIT_VERSION, Node, Options, check_requirements};
pub use profile::{Survey, survey};
pub use sandbox::support as sandbox_support;
