//! The core's rules, shown on a simulated fleet: the real controller and node logic over an in-memory bus.

mod cancelling;
mod deliveries;
mod enrolment;
mod faults;
mod landing;
mod parsers;
mod placement;
mod presence;
mod protocol;
mod reasons;
mod rejections;
mod retries;
mod sim;
mod wording;
