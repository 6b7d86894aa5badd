//! What every machine in a fleet has: its folder, its identity, and its two connections to the controller.

pub mod bus;
pub mod certificate;
pub mod child;
pub mod client;
pub mod config;
pub mod crypto;
pub mod disk;
pub mod enrol;
mod error;
pub mod home;
pub mod http;
pub mod identity;
pub mod tailscale;
pub mod ticket;
pub mod tls;
pub mod token;
pub mod trace;
pub mod transcript;
pub mod transfer;

pub use error::Error;
