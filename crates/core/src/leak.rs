//! Finding secrets in what a change adds. It knows the fleet's own, private keys, and tokens whose issuers give them a fixed form.

use std::collections::HashSet;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

use crate::name::Name;
use crate::secret::telling_parts;

const FORMATS: &[(&str, &str)] = &[
    ("an Anthropic key", r"sk-ant-[a-z]+[0-9]{2}-[\w-]{40,}"),
    ("an OpenAI key", r"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[[:alnum:]]{20}T3BlbkFJ[[:alnum:]]{20})"),
    ("an OpenRouter key", r"sk-or-v1-[[:xdigit:]]{64}"),
    ("a Google key", r"(?:AIza[\w-]{35}|GOCSPX-[\w-]{28})"),
    ("an AWS key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a GitHub token", r"(?:gh[pousr]_[[:alnum:]]{36,}|github_pat_\w{60,})"),
    ("a GitLab token", r"gl(?:pat|dt|rt)-[\w-]{20,}"),
    ("a Slack token", r"(?:xox[abeprs]-[0-9]+-[\w-]{20,}|hooks\.slack\.com/services/T\w+/B\w+/\w{20,})"),
    ("a Stripe key", r"[rs]k_live_[[:alnum:]]{20,}"),
    ("an npm token", r"npm_[[:alnum:]]{36}\b"),
    ("a PyPI token", r"pypi-AgEIcHlwaS5vcmc[\w-]{50,}"),
    ("a Hugging Face token", r"hf_[[:alpha:]]{34}\b"),
    ("a Tailscale key", r"tskey-[a-z]+-[[:alnum:]]{8,}-[[:alnum:]]{20,}"),
    ("a Telegram token", r"[0-9]{8,10}:AA[\w-]{33}"),
    ("an age key", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    ("an invitation to a fleet", r"fleet1[\w-]{70,}"),
];
const PRIVATE_KEY: &str = "a private key";
/// Its armour's headers, and a blank line, may come between its first line and its body.
const KEY_BODY_WITHIN: u32 = 4;

static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    let formats: Vec<_> = FORMATS.iter().map(|(_, format)| format!("({format})")).collect();
    pattern(&format!(r"\b(?:{})", formats.join("|")))
});
static KEY_START: LazyLock<Regex> =
    LazyLock::new(|| pattern("-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----"));
static KEY_BODY: LazyLock<Regex> = LazyLock::new(|| pattern("[[:alnum:]+/]{48,}"));

fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text).unicode(false).build().expect("the pattern is well formed")
}

/// Where a line stands in a change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: u32,
}

/// It has no `Debug`, so that its value can't reach a log.
pub struct Leak {
    pub place: Place,
    pub kind: String,
    pub value: Vec<u8>,
}

pub struct Scanner {
    own: AhoCorasick,
    /// Whose part each of those patterns is.
    names: Vec<Name>,
    /// For how many more lines a private key's body is expected, among added and among removed lines.
    key_lines: [u32; 2],
    leaks: Vec<Leak>,
    /// What the change also takes away has only moved.
    removed: HashSet<Vec<u8>>,
}

impl Scanner {
    pub fn new(secrets: impl IntoIterator<Item = (Name, String)>) -> Result<Self, aho_corasick::BuildError> {
        let parts = |(name, value): (Name, String)| {
            telling_parts(&value).into_iter().map(move |it| (name.clone(), it))
        };
        let (names, parts): (_, Vec<_>) = secrets.into_iter().flat_map(parts).unzip();
        Ok(Self {
            own: AhoCorasick::new(parts)?,
            names,
            key_lines: [0; 2],
            leaks: Vec::new(),
            removed: HashSet::new(),
        })
    }

    pub fn added(&mut self, file: &str, line: u32, text: &[u8]) {
        for (kind, value) in self.find(text, 0) {
            self.leaks.push(Leak { place: Place { file: file.into(), line }, kind, value });
        }
    }

    pub fn removed(&mut self, text: &[u8]) {
        let found = self.find(text, 1);
        self.removed.extend(found.into_iter().map(|(_, value)| value));
    }

    pub fn finish(mut self) -> Vec<Leak> {
        self.leaks.retain(|leak| !self.removed.contains(&leak.value));
        self.leaks
    }

    fn find(&mut self, text: &[u8], side: usize) -> Vec<(String, Vec<u8>)> {
        // In UTF-16, every second byte of a token is zero.
        let narrowed: Option<Vec<u8>> =
            text.contains(&0).then(|| text.iter().copied().filter(|byte| *byte != 0).collect());
        let text = narrowed.as_deref().unwrap_or(text);

        let own = self
            .own
            .find_iter(text)
            .map(|it| (format!("the fleet's secret {}", self.names[it.pattern()]), &text[it.range()]));
        let tokens = TOKENS.captures_iter(text).filter_map(|groups| {
            let (token, (kind, _)) =
                groups.iter().skip(1).zip(FORMATS).find_map(|(group, format)| Some((group?, format)))?;
            Some((kind.to_string(), token.as_bytes())).filter(|(_, token)| !is_placeholder(token))
        });
        let key = private_key(text, &mut self.key_lines[side]).map(|body| (PRIVATE_KEY.into(), body));
        own.chain(tokens).chain(key).map(|(kind, value)| (kind, value.to_vec())).collect()
    }
}

/// Code that reads keys has their first line too, so only one with a body counts.
fn private_key<'a>(text: &'a [u8], lines_left: &mut u32) -> Option<&'a [u8]> {
    let start = KEY_START.find(text).map(|start| start.end());
    *lines_left = if start.is_some() { KEY_BODY_WITHIN + 1 } else { lines_left.saturating_sub(1) };
    let body = KEY_BODY.find(Some(&text[start.unwrap_or(0)..]).filter(|_| *lines_left > 0)?)?;
    *lines_left = 0;
    Some(body.as_bytes())
}

/// As manuals write them.
fn is_placeholder(token: &[u8]) -> bool {
    token.ends_with(b"EXAMPLE") || token.windows(10).any(|run| run.iter().all(|byte| *byte == run[0]))
}
