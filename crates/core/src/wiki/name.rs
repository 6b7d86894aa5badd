//! What a page is called, and which page a name means.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use unicode_normalization::UnicodeNormalization;

use crate::Malformed;
use crate::text::hides;

const EXTENSION: &str = ".md";
/// That leaves room in a file's name for an extension or two.
const LONGEST_PART: usize = 230;

/// A file's path in the wiki without its `.md`, spelled as it was given. It can't lead out, or to a hidden file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct PageName(String);

impl PageName {
    /// Where decided proposals go.
    pub fn log() -> Self {
        Self("log".into())
    }

    /// Where a log that is full goes.
    pub fn log_until(time: Timestamp) -> Self {
        Self(format!("log until {}", time.strftime("%F %H.%M.%S")))
    }

    pub(super) fn is_log(&self) -> bool {
        self.key() == "log" || self.key().starts_with("log until ")
    }

    /// Nothing if the file is no page.
    pub fn of_file(path: &str) -> Option<Self> {
        path.ends_with(EXTENSION).then(|| path.parse().ok())?
    }

    /// The page of a link such as `Plans/Q3#Risks|the risks`.
    pub fn linked(link: &str) -> Result<Self, Malformed> {
        link.split(['#', '|']).next().unwrap_or_default().trim_end_matches('\\').trim().parse()
    }

    /// A name, or a whole link.
    pub fn typed(text: &str) -> Result<Self, Malformed> {
        let link = text.strip_circumfix("[[", "]]");
        link.map_or_else(|| text.parse(), Self::linked)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn file(&self) -> String {
        format!("{self}{EXTENSION}")
    }

    /// Names with one key are one page, as they are one file to macOS.
    pub fn key(&self) -> String {
        self.0.to_lowercase().nfc().collect()
    }

    /// The keys of the links that could mean it, which may leave out its folders.
    pub fn link_keys(&self) -> Vec<String> {
        let key = self.key();
        key.match_indices('/').map(|(at, _)| key[at + 1..].into()).chain([key.clone()]).collect()
    }

    /// The page that it names exactly, or else the one nearest the top that a link with this name would lead to.
    pub fn among<'a>(&self, pages: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        let key = self.key();
        pages
            .into_iter()
            .filter(|it| it.link_keys().contains(&key))
            .min_by_key(|it| (it.0.split('/').count(), *it))
    }
}

impl FromStr for PageName {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let name = text.strip_suffix(EXTENSION).unwrap_or(text);
        let is_bad_part = |part: &str| {
            part.trim().is_empty()
                || part.len() > LONGEST_PART
                || is_hidden(part)
                || part.ends_with(EXTENSION)
        };
        if name.len() > 1000
            || name.contains(|c| hides(c) || matches!(c, '\\' | '\t'))
            || name.split('/').any(is_bad_part)
        {
            return Err(Malformed::new(
                text,
                "the name of a page inside the wiki, like 'Plans/Third quarter'",
            ));
        }
        Ok(Self(name.into()))
    }
}

/// Git also takes Windows' short name for its own folder, and refuses to check such a path out. macOS skips some marks.
fn is_hidden(part: &str) -> bool {
    let part =
        part.replace(|c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{206a}'..='\u{206f}' | '\u{feff}'), "");
    part.starts_with('.') || part.to_lowercase().starts_with("git~1")
}

impl fmt::Display for PageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
