//! Skills: folders with a `SKILL.md`, which a brief names and an agent reads when it needs them.

use serde::{Deserialize, Serialize};

use crate::hash::Digest;
use crate::name::Name;
use crate::stack::{self, Stacks};
use crate::text::clip;
use crate::written::{BadFile, FrontMatter, one_or_many};

pub const FILE: &str = "SKILL.md";
/// Where a repository keeps its own, each in a folder.
pub const FOLDER: &str = ".fleet/skills";
const DESCRIPTION_BYTES: usize = 1024;

/// What its `SKILL.md` says of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub name: Name,
    pub description: String,
    /// It is offered only where one of these is found. With none, it is offered everywhere.
    pub stacks: Vec<String>,
}

/// One that the controller keeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    pub card: Card,
    /// The blob of its files as a tar archive, which is the same for the same files.
    pub archive: Digest,
    /// The only role, and the only repository, that it is for.
    pub role: Option<Name>,
    pub repo: Option<Name>,
    /// Set if it came from outside.
    pub origin: Option<String>,
    pub is_trusted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    name: Option<String>,
    description: String,
    metadata: Option<Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    #[serde(deserialize_with = "one_or_many")]
    stack: Vec<String>,
}

impl Card {
    /// Keys that other programs know are passed over. `folder` names it if the file doesn't.
    pub fn parse(text: &str, folder: &str) -> Result<Self, BadFile> {
        let front = FrontMatter::split(text)?.0.ok_or_else(|| BadFile::whole("it has no front matter"))?;
        let Settings { name, description, metadata } = match front.parse("a skill", &[]) {
            Ok(settings) if !front.text.contains(" #") => settings,
            strict => as_typed(&front).parse("a skill", &[]).or(strict)?,
        };

        let name = Name::like(name.as_deref().unwrap_or(folder));
        let description =
            clip(&description.split_whitespace().collect::<Vec<_>>().join(" "), DESCRIPTION_BYTES)
                .into_owned();
        if description.is_empty() {
            return Err(BadFile::whole(
                "it has no `description`, by which an agent would know when to read it",
            ));
        }
        let named =
            name.as_str().split(['-', '_']).filter(|word| stack::is_known(word)).map(String::from).collect();
        Self { name, description, stacks: named }
            .for_stacks(&metadata.unwrap_or_default().stack)
            .map_err(BadFile::whole)
    }

    /// In place of its own, if any are given. `any` is for every stack.
    pub fn for_stacks(self, written: &[String]) -> Result<Self, String> {
        let words = written.iter().flat_map(|text| text.split([',', ' '])).filter(|word| !word.is_empty());
        let mut stacks: Vec<_> = words.map(str::to_lowercase).collect();
        if let Some(unknown) = stacks.iter().find(|word| !stack::is_known(word) && *word != "any") {
            return Err(format!(
                "no stack is named {unknown:?}; there are any, {}",
                stack::names().join(", ")
            ));
        }
        if stacks.is_empty() {
            return Ok(self);
        }
        stacks.retain(|_| !written.iter().any(|word| word.contains("any")));
        Ok(Self { stacks, ..self })
    }

    /// Why it is offered, if it is. `whose` says where it is from.
    pub fn offer(&self, whose: &str, found: &Stacks) -> Option<String> {
        let matched = self.stacks.iter().find_map(|stack| found.get_key_value(stack.as_str()));
        let matched = matched.map(|(stack, manifest)| format!("{whose}, and {manifest:?} shows {stack}"));
        matched.or_else(|| self.stacks.is_empty().then(|| whose.into()))
    }
}

/// People leave `:` and `#` in a description unquoted, and worse under other keys, since the programs that they write for let them.
fn as_typed(front: &FrontMatter) -> FrontMatter {
    let mut entries: Vec<String> = Vec::new();
    for line in front.text.lines() {
        match entries.last_mut().filter(|_| line.is_empty() || line.starts_with([' ', '\t'])) {
            Some(entry) => *entry += &format!("\n{line}"),
            None => entries.push(line.into()),
        }
    }
    let mend = |entry: &String| match entry.split_once(':')? {
        ("description", words) if !words.trim().starts_with(['"', '\'', '>', '|']) => {
            Some(format!("description: '{}'\n", words.trim().replace('\'', "''")))
        }
        ("description" | "name" | "metadata", _) => Some(format!("{entry}\n")),
        _ => None,
    };
    FrontMatter {
        text: if front.is_yaml { entries.iter().filter_map(mend).collect() } else { front.text.clone() },
        ..*front
    }
}

impl Skill {
    /// Whose it is, if a session with that role in that repository may have it.
    pub fn reaches(&self, role: Option<&Name>, repo: Option<&Name>) -> Option<&'static str> {
        let fits = |own: &Option<Name>, theirs| own.is_none() || own.as_ref() == theirs;
        (self.is_trusted && fits(&self.role, role) && fits(&self.repo, repo)).then_some(
            match (&self.role, &self.repo) {
                (Some(_), _) => "it is your role's",
                (None, Some(_)) => "it is this repository's",
                (None, None) => "it is the fleet's",
            },
        )
    }
}

/// One that a brief names.
#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    pub card: Card,
    pub why: String,
    /// Its `SKILL.md`, as a session would name it.
    pub file: String,
}
