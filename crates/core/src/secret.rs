//! What may be kept as a secret, and which parts of one would give it away.

use serde_json::Value;

use crate::name::Name;
use crate::path::RepoPath;
use crate::rejection::Rejection;
use crate::{Malformed, limits};

/// The most that Linux takes in one variable, less room for its name.
const VARIABLE_BYTES: u64 = 127 << 10;
/// Anything shorter would be found in ordinary text.
pub const SHORTEST: usize = 8;

/// With no `path`, it is to be a variable.
pub fn check(name: &Name, path: Option<&RepoPath>, value: &[u8]) -> Result<(), Rejection> {
    let (name, limit) = (name.as_str(), if path.is_some() { limits::SECRET_BYTES } else { VARIABLE_BYTES });
    let is_variable = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && !name.starts_with("FLEET_")
        && !["HOME", "PATH", "TMPDIR"].contains(&name);

    match path.map(RepoPath::as_str) {
        _ if value.is_empty() => Err(Rejection::Empty("the secret")),
        _ if value.len() as u64 > limit => Err(Rejection::TooLarge { what: "the secret", limit }),
        Some(path) if path == "." || path.split('/').any(|part| part.eq_ignore_ascii_case(".git")) => {
            Err(Malformed::new(path, "a place for a file").into())
        }
        None if !is_variable || str::from_utf8(value).is_err() || value.contains(&0) => {
            Err(Rejection::NoVariable(name.into()))
        }
        _ => Ok(()),
    }
}

/// What no line of a repository should hold. A file of settings has lines that any may, such as `NODE_ENV=production`, and a password
/// such as `postgres` is in ordinary code too.
pub fn telling_parts(secret: &str) -> Vec<String> {
    let (secret, words) = (secret.trim(), secret.split_whitespace().collect::<Vec<_>>());
    let is_place =
        |value: &String| (value.contains("://") || value.starts_with(['/', '.'])) && !looks_random(value);
    let telling =
        |value: String| if is_place(&value) { password_in(&value).map(String::from) } else { Some(value) };
    let settings: Vec<_> = secret_settings(secret).into_iter().filter_map(telling).collect();
    let in_netrc = words.windows(2).filter(|pair| pair[0] == "password").map(|pair| pair[1]);

    let texts = settings.iter().map(String::as_str).chain(in_netrc).chain([secret]);
    let lines = texts
        .flat_map(|text| text.lines().map(str::trim).filter(move |line| *line == text || looks_random(line)));
    let is_word = |part: &str| part.len() < 16 && part.chars().all(|c| c.is_ascii_lowercase());
    lines.filter(|part| part.len() >= SHORTEST && !is_word(part)).map(String::from).collect()
}

/// The values of those settings in it that look secret.
pub fn secret_settings(text: &str) -> Vec<String> {
    let secret = |(name, value): (String, String)| {
        secret_in(&name, &value).or(looks_random(&value).then_some(&value)).map(String::from)
    };
    settings(text).into_iter().filter_map(secret).collect()
}

/// The whole value if its name says that it is secret, or else the password of a URL.
pub fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let name = name.to_ascii_uppercase();
    if ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL"].iter().any(|word| name.contains(word)) {
        return Some(value);
    }
    password_in(value)
}

fn password_in(value: &str) -> Option<&str> {
    let (login, _) = value.split_once("://")?.1.rsplit_once('@')?;
    Some(login.split_once(':').map_or(login, |(_, password)| password))
}

/// The names and values in JSON, or in lines such as `name=value` and `name: value`.
fn settings(text: &str) -> Vec<(String, String)> {
    fn within(name: &str, json: &Value) -> Vec<(String, String)> {
        match json {
            Value::Array(items) => items.iter().flat_map(|item| within(name, item)).collect(),
            Value::Object(fields) => fields.iter().flat_map(|(name, value)| within(name, value)).collect(),
            other => vec![(name.into(), other.as_str().map_or_else(|| other.to_string(), Into::into))],
        }
    }
    let in_line = |line: &str| {
        let (name, value) = line.split_once(['=', ':'])?;
        let quoted = value.trim().strip_prefix(['"', '\'']).map(|rest| rest.split(&value.trim()[..1]));
        Some((name.into(), quoted.unwrap_or(value.split(" #")).next()?.trim().into()))
    };
    serde_json::from_str(text)
        .map_or_else(|_| text.lines().filter_map(in_line).collect(), |json| within("", &json))
}

/// Unlike a word, a host's name or a number, which a file of settings has too.
fn looks_random(value: &str) -> bool {
    let is_random = |word: &str| {
        word.len() >= 16 && word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic)
    };
    value.split(['.', '/', ' ', ':']).any(is_random)
}
