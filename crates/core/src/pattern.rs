//! The globs that name a task's artifacts.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use globset::{Glob, GlobBuilder, GlobMatcher};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Malformed;

/// A glob that stays inside the workspace. `*` stops at a `/`, and `**` doesn't.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Pattern(Glob);

impl Pattern {
    pub fn as_str(&self) -> &str {
        self.0.glob()
    }

    pub fn matcher(&self) -> GlobMatcher {
        self.0.compile_matcher()
    }

    /// The part before any wildcard. Nothing outside it can match.
    pub fn root(&self) -> PathBuf {
        self.as_str().split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect()
    }
}

impl FromStr for Pattern {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let relative = text.trim_start_matches("./");
        let is_inside =
            relative.len() <= 1024 && relative.split('/').all(|part| !matches!(part, "" | "." | ".."));
        let glob =
            is_inside.then(|| GlobBuilder::new(relative).literal_separator(true).build().ok()).flatten();
        glob.map(Self)
            .ok_or_else(|| Malformed::new(text, "a glob of files inside the workspace, like 'out/*.apk'"))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
