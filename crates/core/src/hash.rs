//! Content addresses: the SHA-256 of a blob and the id of a git commit.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Malformed;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Digest(pub [u8; 32]);

impl FromStr for Digest {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| Malformed::new(text, "a SHA-256 digest"))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

/// A full commit id. It holds only hex digits, so it is safe as an argument to git.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct CommitId([u8; 20]);

impl FromStr for CommitId {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| Malformed::new(text, "a SHA-1 commit id"))
    }
}

/// A precision shortens it: `{commit:.8}`.
impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}
