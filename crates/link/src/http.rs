//! Calls to other people's servers.

use std::error::Error;
use std::iter::successors;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{HeaderMap, RETRY_AFTER};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// It follows no redirect, so a request goes only where it was meant to.
pub fn client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .user_agent(concat!("fleet/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .build()
}

/// It leaves out the address, which may be a secret or have one in it.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    successors(Some(&error as &dyn Error), |it| (*it).source()).last().map_or_default(ToString::to_string)
}

/// The header has seconds, or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => DateTimeParser::new()
            .parse_timestamp(value)
            .ok()?
            .duration_since(Timestamp::now())
            .try_into()
            .ok(),
    }
}
