//! A place in a distributed trace. The core only hands it on, from a task to its attempts, subtasks and installs.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Malformed;

/// A W3C `traceparent`.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Trace(Box<str>);

impl Trace {
    /// Its name in a header.
    pub const HEADER: &str = "traceparent";
    /// Its name in a process's environment.
    pub const VARIABLE: &str = "TRACEPARENT";
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for Trace {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let is_whole = text.split('-').map(str::len).eq([2, 32, 16, 2])
            && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
        is_whole.then(|| Self(text.into())).ok_or_else(|| Malformed::new(text, "a traceparent"))
    }
}
