//! The values that options take.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use fleet_core::device::parse_address;
use fleet_core::name::Name;
use fleet_core::text::parse_period;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// In whole seconds, rounded up.
pub(crate) fn seconds(text: &str) -> Result<u32, String> {
    let length = duration(text)?;
    u32::try_from(length.as_millis().div_ceil(1000)).map_err(|_| "that is too long".into())
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    Ok(parse_period(text)?.unsigned_abs())
}

/// One with no offset is in this machine's time zone.
pub(crate) fn time(text: &str) -> Result<Timestamp, String> {
    let local = |_| TimeZone::system().to_timestamp(text.parse()?);
    text.parse()
        .or_else(local)
        .map_err(|_: jiff::Error| format!("{text:?} is not a time like 2027-03-01 or 2027-03-01T14:30Z"))
}

/// `KEY=VALUE`, or a bare `KEY`.
pub(crate) fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').unwrap_or((text, "true"));
    match key.parse::<Name>() {
        Ok(_) if value.len() <= 256 => Ok((key.into(), value.into())),
        _ => Err("write a label like gpu=rtx4090".into()),
    }
}

/// A host name or an IP address, with no port.
pub(crate) fn host(text: &str) -> Result<String, String> {
    let is_name = !text.contains(':') && parse_address(text).is_ok();
    if is_name || text.parse::<IpAddr>().is_ok() {
        return Ok(text.into());
    }
    Err("write a host name or an IP address, with no port".into())
}

pub(crate) fn host_with_port(text: &str) -> Result<(String, Option<u16>), String> {
    let bare = |text: &str| host(text.trim_matches(['[', ']']));
    let split =
        || text.rsplit_once(':').and_then(|(name, port)| Some((bare(name).ok()?, Some(port.parse().ok()?))));
    let parsed = bare(text).ok().map(|host| (host, None)).or_else(split);
    parsed.ok_or_else(|| "write a host name or an IP address, and a port if that has changed".into())
}

pub(crate) fn listen(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min());
    found.ok_or_else(|| "write an address of this machine and a port, like 0.0.0.0:7420".into())
}
