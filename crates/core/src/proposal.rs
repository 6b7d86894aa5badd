//! What a planner hands in.

use serde::{Deserialize, Serialize};

use crate::path::RepoPath;
use crate::spec::{Goal, Options, TaskSpec};
use crate::text::Text;

/// Where specs land, each as `0001-its-title.md`.
pub const SPECS: &str = "docs/prd";

/// As it was written.
#[derive(Debug, Clone)]
pub struct Sketch {
    pub spec: Option<Document>,
    /// Each with its parents as they were typed.
    pub tasks: Vec<(Goal, Options, Vec<String>)>,
    /// The highest number that a spec on the branch has.
    pub last_spec: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub title: String,
    pub text: Text,
}

/// A sketch that has passed its checks. It counts only if its session ends well.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// Parents come first, and each is named by its place.
    pub tasks: Vec<(TaskSpec, Vec<usize>)>,
    /// Why a person must see it, whatever they said beforehand.
    pub excess: Option<String>,
}

/// What a request has come to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lead {
    /// Its spec's number, which a second plan keeps.
    pub number: Option<u32>,
    /// Set once a plan has been accepted.
    pub spec_file: Option<RepoPath>,
    /// How many tasks have been accepted since a person last approved any.
    pub unseen_tasks: u32,
}

pub fn spec_number(file: &str) -> Option<u32> {
    let digits = file.split(|c: char| !c.is_ascii_digit()).next()?;
    // A longer one is a date.
    digits.parse().ok().filter(|_| digits.len() <= 4 && !is_dated(file))
}

fn is_dated(file: &str) -> bool {
    file.get(..10).is_some_and(|start| start.parse::<jiff::civil::Date>().is_ok())
}

pub(crate) fn spec_path(number: u32, title: &str) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.take(6).collect::<Vec<_>>().join("-").to_ascii_lowercase();
    format!("{SPECS}/{number:04}-{}.md", if slug.is_empty() { "spec" } else { &slug })
}
