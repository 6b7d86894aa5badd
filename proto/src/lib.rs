//! Fleet's gRPC API, generated from the `.proto` files of `fleet.v1`.

mod json;
mod reading;

pub use generated::*;
pub use json::{from_timestamp, to_timestamp};
pub use reading::{PatchLine, Tone, parents_among};

#[allow(clippy::all, clippy::wildcard_imports, unused_qualifications, reason = "generated code")]
mod generated {
    tonic::include_proto!("fleet.v1");
}

/// What gRPC reflection serves.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The `README.md` of an export, whose first line marks a folder as one.
pub const EXPORT_NOTE: &str = include_str!("export.md");

/// The trailer in which a refusal says what to do next.
pub const HINT_KEY: &str = "fleet-hint-bin";
/// The header in which `Watch` says where its stream starts.
pub const CURSOR_KEY: &str = "fleet-cursor";
/// The trailer in which a refusal of a plan says where the fault is.
pub const PLACE_KEY: &str = "fleet-place";
/// The header in which a session shows its ticket.
pub const TICKET_KEY: &str = "fleet-ticket";
/// The header in which an operator's call says that it is a [`Guest`]'s.
pub const GUEST_KEY: &str = "fleet-guest-bin";
/// The header in which the web board and the gateway name themselves.
pub const SURFACE_KEY: &str = "fleet-surface";
