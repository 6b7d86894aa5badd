//! Takes the secrets out of settings that are to leave the fleet.
//!
//! Out go the fleet's own secrets wherever they stand, and whatever stands where people put one: in an `env` or `headers` table,
//! in a URL's login or query, and after a name such as `--api-key`. A `${VARIABLE}` stays, since it only names one.

use toml::{Table, Value};

pub const GAP: &str = "REDACTED";
/// A shorter one would be found in ordinary words.
const SHORTEST_SECRET: usize = 6;
const SUSPECT_NAMES: &[&str] = &["auth", "bearer", "credential", "key", "passw", "secret", "token"];

pub struct Scrubber {
    /// The longest first, so that one which is part of another leaves none of that.
    secrets: Vec<String>,
}

impl Scrubber {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let secrets = secrets.into_iter().map(|secret| secret.trim().to_owned());
        let mut secrets: Vec<_> = secrets.filter(|secret| secret.len() >= SHORTEST_SECRET).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { secrets }
    }

    /// For prose, in which only the fleet's own can be known.
    pub fn text(&self, text: &str) -> String {
        self.secrets.iter().fold(text.into(), |text, secret| text.replace(secret, GAP))
    }

    pub fn settings(&self, mut table: Table) -> Table {
        for (key, value) in &mut table {
            self.scrub(key, value, &mut false);
        }
        table
    }

    /// `follows_name` runs on through a list, in which an option and its value are two items.
    fn scrub(&self, key: &str, value: &mut Value, follows_name: &mut bool) {
        match value {
            Value::Table(table) if matches!(key, "env" | "headers") => {
                for (_, value) in table.iter_mut() {
                    let reference = value.as_str().filter(|text| is_reference(text));
                    *value = reference.map_or(GAP.into(), |text| self.text(text)).into();
                }
            }
            Value::Table(table) => *table = self.settings(std::mem::take(table)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub(key, item, follows_name)),
            Value::String(text) if key == "description" => *text = self.text(text),
            Value::String(text) => {
                let words: Vec<_> =
                    self.text(text).split(' ').map(|it| scrub_word(it, follows_name)).collect();
                *text = words.join(" ");
            }
            _ => {}
        }
    }
}

/// Such as `${TOKEN}` or `Bearer ${TOKEN}`.
fn is_reference(text: &str) -> bool {
    let last = text.strip_prefix("Bearer ").unwrap_or(text);
    let name = last.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

fn scrub_word(word: &str, follows_name: &mut bool) -> String {
    let is_suspect = |name: &str| SUSPECT_NAMES.iter().any(|suspect| name.to_lowercase().contains(suspect));
    let is_scheme = ["bearer", "basic"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    if word.is_empty() || is_scheme {
        *follows_name |= is_scheme;
        return word.into();
    }

    let is_name = (word.starts_with('-') && !word.contains('=')) || word.ends_with(':');
    if std::mem::replace(follows_name, is_name && is_suspect(word)) && !word.starts_with('-') {
        return if is_reference(word) { word } else { GAP }.into();
    }
    match word.split_once('=').filter(|(name, _)| !name.contains("://")) {
        Some((name, value)) if is_suspect(name) && !is_reference(value) => format!("{name}={GAP}"),
        Some((name, value)) => format!("{name}={}", scrub_word(value, &mut false)),
        None => scrub_url(word),
    }
}

fn scrub_url(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.into() };
    let (rest, query) =
        rest.split_once('?').map_or((rest, String::new()), |(rest, _)| (rest, format!("?{GAP}")));
    match rest.split('/').next().and_then(|authority| authority.rsplit_once('@')) {
        Some((login, _)) if login != "git" => format!("{scheme}://{GAP}{}{query}", &rest[login.len()..]),
        _ => format!("{scheme}://{rest}{query}"),
    }
}
