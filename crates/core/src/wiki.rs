//! The wiki's rules: what a page is, what an edit makes of one, and who may change which.
//!
//! There are no locks. An edit names the text that it began from, and is merged with whatever has happened since.

mod merge;
mod name;
mod proposal;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::merge::{Conflict, appended, diff, in_style_of, reconcile, synced};
pub use self::name::PageName;
pub use self::proposal::{Proposal, Remark};
use crate::actor::Actor;
use crate::id::RepoId;
use crate::limits;
use crate::rejection::Rejection;
use crate::written::FrontMatter;

/// Its repository on the hub. No random id is so small.
pub const REPO: RepoId = RepoId::from_random(1 << 4);
/// What a clone calls that repository. No other can have such a name.
pub const REPO_NAME: &str = ".wiki";
pub const BRANCH: &str = "main";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// Without a text it removes the page. `base` is the version that it began from, and 0 for a new page.
    Replace {
        text: Option<String>,
        base: u32,
    },
    Append(String),
}

/// Whether its front matter has `shared-rules: true`. A slip elsewhere in that must not leave the page open to agents.
pub fn is_rules(text: &str) -> bool {
    let mut lines =
        text.trim_start_matches('\u{feff}').split(['\n', '\r']).filter(|line| !line.trim().is_empty());
    let Some(fence @ ("---" | "+++")) = lines.next().map(str::trim) else { return false };
    let mut settings = lines
        .take_while(|line| line.trim_end() != fence)
        .filter(|line| !line.trim_start().starts_with('#'))
        .peekable();

    let depth = |line: &str| line.len() - line.trim_start().len();
    let top = settings.peek().map_or(0, |first| depth(first));
    settings.filter(|line| depth(line) <= top).any(|line| {
        let line = line.split(" #").next().unwrap_or_default().replace(['"', '\''], "").to_lowercase();
        let setting = line.split_once([':', '=']).map(|(key, value)| (key.trim(), value.trim()));
        matches!(setting, Some(("shared-rules" | "shared_rules", "true" | "yes")))
    })
}

/// A page without its front matter.
pub fn body(text: &str) -> String {
    FrontMatter::split(text).map_or_else(|_| text.into(), |(_, body)| body)
}

/// The pages that it names in `[[links]]`, as they are written.
pub fn links(text: &str) -> BTreeSet<PageName> {
    let inside = text.split("[[").skip(1).filter_map(|rest| Some(rest.split_once("]]")?.0));
    inside.filter_map(|link| PageName::linked(link).ok()).collect()
}

pub fn check_page(text: &str) -> Result<(), Rejection> {
    Rejection::check_size("the page", text, limits::TEXT_BYTES as usize)?;
    if !is_rules(text) {
        return Ok(());
    }
    Rejection::check_size("a page of shared rules", text, limits::RULES_BYTES)?;
    let lines = text.lines().count();
    if lines > limits::RULES_LINES { Err(Rejection::RulesTooLong { lines }) } else { Ok(()) }
}

/// Nothing stands for a page that isn't there.
pub fn check_change(
    by: &Actor,
    page: &PageName,
    before: Option<&str>,
    after: Option<&str>,
) -> Result<(), Rejection> {
    after.into_iter().try_for_each(check_page)?;
    if by.is_person() || before == after {
        Ok(())
    } else if before.into_iter().chain(after).any(is_rules) {
        Err(Rejection::NeedsProposal(page.clone()))
    } else if page.is_log() {
        Err(Rejection::NotForGuests("write the log of decided proposals"))
    } else {
        Ok(())
    }
}

/// Returns what it would change.
pub fn check_proposal(
    page: &PageName,
    before: Option<&str>,
    after: Option<&str>,
) -> Result<String, Rejection> {
    if !before.into_iter().chain(after).any(is_rules) {
        return Err(Rejection::NeedsNoProposal(page.clone()));
    }
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    check_page(after)?;
    Rejection::check_size("a page of shared rules", after, limits::RULES_BYTES)?;
    Some(diff(before, after)).filter(|diff| !diff.is_empty()).ok_or(Rejection::Empty("the change"))
}
