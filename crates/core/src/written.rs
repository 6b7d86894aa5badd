//! Values as people write them in TOML and YAML.

mod front_matter;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::SignedDuration;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(crate) use self::front_matter::FrontMatter;
use crate::name::closest;
use crate::{Malformed, limits};

use crate::text::{parse_period, size};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct BadFile {
    pub line: Option<usize>,
    pub problem: String,
}

impl BadFile {
    pub(crate) fn new(line: Option<usize>, problem: impl Into<String>) -> Self {
        Self { line, problem: problem.into() }
    }

    /// A fault of no one line.
    pub fn whole(problem: impl ToString) -> Self {
        Self::new(None, problem.to_string())
    }

    pub fn too_large() -> Self {
        Self::whole(format!("it is over the limit of {}", size(limits::TEXT_BYTES)))
    }

    /// A parser's complaint about the settings of `what`, which has `keys`.
    pub(crate) fn parsing(line: Option<usize>, complaint: &str, what: &str, keys: &[&str]) -> Self {
        let unknown = complaint.split_once("unknown field `").and_then(|(_, rest)| rest.split_once('`'));
        let problem = match unknown.map(|(key, _)| (key, closest(key, keys.iter().copied()))) {
            Some((key, Some(guess))) => format!("{what} has no setting {key:?}; did you mean {guess:?}?"),
            Some((key, None)) => format!("{what} has no setting {key:?}; it has {}", keys.join(", ")),
            None => complaint.into(),
        };
        Self::new(line, problem)
    }
}

/// As [`one_or_many`], for values that are written as text.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err = Malformed>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    one_or_many(from)?.iter().map(|text| text.parse().map_err(Error::custom)).collect()
}

pub fn period<'de, D: Deserializer<'de>>(from: D) -> Result<Option<SignedDuration>, D::Error> {
    parse_period(&String::deserialize(from)?).map(Some).map_err(Error::custom)
}

/// A value that is written as text, or as a number where it is one.
pub fn word<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    String::from(Word::deserialize(from)?).parse().map(Some).map_err(Error::custom)
}

/// Reads a list of texts, or one text that stands for a list of itself.
pub fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    from.deserialize_any(OneOrMany)
}

struct OneOrMany;

impl<'de> Visitor<'de> for OneOrMany {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text or a list of texts")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(vec![text.into()])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list))
    }
}

/// An argument or a variable's value, which people leave unquoted when it is a port or a switch.
#[derive(Deserialize)]
#[serde(untagged, expecting = "this must be text, a whole number, true or false")]
enum Word {
    Text(String),
    Number(i64),
    Switch(bool),
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text,
            Word::Number(number) => number.to_string(),
            Word::Switch(switch) => switch.to_string(),
        }
    }
}

pub(crate) fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(Vec::<Word>::deserialize(from)?.into_iter().map(String::from).collect())
}

pub(crate) fn named_words<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    Ok(BTreeMap::<String, Word>::deserialize(from)?
        .into_iter()
        .map(|(name, word)| (name, word.into()))
        .collect())
}
