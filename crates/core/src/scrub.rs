//! Takes the secrets out of settings that are to leave the fleet.
//!
//! Out go the fleet's own secrets wherever they stand, and whatever stands where people put one: in an `env` or `headers` table,
//! in a URL's login or query, and after a name such as `--api-key`. A `${VARIABLE}` stays, since it only names one.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use toml::{Table, Value};

use crate::mask::Mask;

pub const GAP: &str = "REDACTED";
/// A shorter one would be found in ordinary words.
const SHORTEST_SECRET: usize = 6;
const SUSPECT_NAME: &str = r"[\w.-]*(?:auth|bearer|credential|key|passw|secret|token)[\w.-]*";
const URL: &str = r#"[a-z][a-z0-9+.-]*://[^\s"']+"#;
const QUOTED: &str = r#""[^"\n]*"|'[^'\n]*'"#;

/// A URL, or else what leads up to a secret and then, as the one group, the secret. A header's value may be several words.
const PLACES: &[&str] = &[
    URL,
    r#"NAME["']?:[ \t]*(QUOTED|[^"'\n]+)"#,
    r#"NAME[ \t]*=[ \t]*(QUOTED|[^\s;]+)"#,
    r#"(?:^|\s)-NAME[ \t]+(QUOTED|[^\s;-][^\s;]*)"#,
    r#"\bbearer[ \t]+([^\s"']+)"#,
];

pub struct Scrubber(Mask);

impl Scrubber {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let secrets = secrets.into_iter().map(|secret| secret.trim().to_owned());
        Self(Mask::new(secrets.filter(|secret| secret.len() >= SHORTEST_SECRET).collect(), GAP))
    }

    /// For prose, in which only the fleet's own can be known.
    pub fn text(&self, text: &str) -> String {
        self.0.over(text)
    }

    /// For a command or a script.
    pub fn code(&self, code: &str) -> String {
        static ANY_PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(&PLACES.join("|")));
        let scrub = |found: &Captures| match found.iter().skip(1).flatten().next() {
            None => scrub_url(&found[0]),
            Some(value) if is_reference(value.as_str().trim_matches(['"', '\''])) => found[0].into(),
            Some(value) => format!("{}{GAP}", &found[0][..found[0].len() - value.len()]),
        };
        ANY_PLACE.replace_all(&self.text(code), scrub).into()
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
                let is_value =
                    std::mem::replace(follows_name, is_suspect_option(text)) && !text.starts_with('-');
                *text = if is_value && !is_reference(text) { GAP.into() } else { self.code(text) };
            }
            _ => {}
        }
    }
}

/// Takes the login and the query out of each URL in a message.
pub fn urls(message: &str) -> String {
    pattern(URL).replace_all(message, |url: &Captures| scrub_url(&url[0])).into()
}

/// Such as `${TOKEN}` or `Bearer ${TOKEN}`.
fn is_reference(text: &str) -> bool {
    let last = text.trim_prefix("Bearer ");
    let name = last.strip_circumfix("${", '}');
    name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// Such as `--api-key`, whose value is the next item of a list.
fn is_suspect_option(item: &str) -> bool {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| pattern("^-NAME$"));
    OPTION.is_match(item)
}

fn pattern(template: &str) -> Regex {
    let whole = format!("(?i){}", template.replace("NAME", SUSPECT_NAME).replace("QUOTED", QUOTED));
    Regex::new(&whole).expect("the patterns are valid")
}

fn scrub_url(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let (rest, query) =
        rest.split_once('?').map_or((rest, String::new()), |(rest, _)| (rest, format!("?{GAP}")));
    match rest.split('/').next().and_then(|authority| authority.rsplit_once('@')) {
        Some((login, _)) if login != "git" => format!("{scheme}://{GAP}{}{query}", &rest[login.len()..]),
        _ => format!("{scheme}://{rest}{query}"),
    }
}
