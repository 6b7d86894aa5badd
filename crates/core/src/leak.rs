//! Finding secrets in what a change adds. It knows the fleet's own, private keys, and tokens whose issuers give them a fixed form.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

use crate::name::Name;
use crate::secret::telling_parts;

/// One that starts with `^` could be the end of an ordinary word, and so must start one.
const FORMATS: &[(&str, &str)] = &[
    ("an Anthropic key", r"sk-ant-[a-z]+[0-9]{2}-[\w-]{40,}"),
    ("an OpenAI key", r"^sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[[:alnum:]]{20}T3BlbkFJ[[:alnum:]]{20})"),
    ("an OpenRouter key", r"sk-or-v1-[[:xdigit:]]{64}"),
    ("a Google key", r"^(?:AIza[\w-]{35}|GOCSPX-[\w-]{28})"),
    ("an AWS key", r"^(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a GitHub token", r"(?:gh[pousr]_[[:alnum:]]{36,}|github_pat_\w{60,})"),
    ("a GitLab token", r"^gl(?:pat|dt|rt)-[\w-]{20,}"),
    ("a Slack token", r"(?:xox[abeprs]-[0-9]+-[\w-]{20,}|hooks\.slack\.com/services/T\w+/B\w+/\w{20,})"),
    ("a Stripe key", r"[rs]k_live_[[:alnum:]]{20,}"),
    ("an npm token", r"npm_[[:alnum:]]{36}\b"),
    ("a PyPI token", r"pypi-AgEIcHlwaS5vcmc[\w-]{50,}"),
    ("a Hugging Face token", r"^hf_[[:alpha:]]{34}\b"),
    ("a Tailscale key", r"tskey-[a-z]+-[[:alnum:]]{8,}-[[:alnum:]]{20,}"),
    ("a Telegram token", r"[0-9]{8,10}:AA[\w-]{33}"),
    ("an age key", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    ("an invitation to a fleet", r"^fleet1[\w-]{70,}"),
];
const WORD_START: &str = r"(?:\b|\\[nrt]|%[[:xdigit:]]{2})";
const PRIVATE_KEY: &str = "a private key";
/// Its armour's headers, and a blank line, may come between its first line and its body.
const KEY_BODY_WITHIN: u32 = 4;

static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    let group = |(_, format): &(_, &str)| {
        format.strip_prefix('^').map_or(format!("({format})"), |format| format!("{WORD_START}({format})"))
    };
    pattern(&FORMATS.iter().map(group).collect::<Vec<_>>().join("|"))
});
static KEY_START: LazyLock<Regex> =
    LazyLock::new(|| pattern("-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----"));
static KEY_END: LazyLock<Regex> = LazyLock::new(|| pattern("-----END "));
static KEY_BODY: LazyLock<Regex> = LazyLock::new(|| pattern("[[:alnum:]+/]{48,}"));

fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text).unicode(false).build().expect("the pattern is well formed")
}

/// It has no `Debug`, so that its value can't reach a log.
pub struct Leak {
    pub file: String,
    pub line: u32,
    pub kind: String,
    /// A private key is a leak for each line of its body.
    pub value: Vec<u8>,
}

/// It is given a patch's lines in their order.
pub struct Scanner {
    own: AhoCorasick,
    /// Whose part each of those patterns is.
    names: Vec<Name>,
    before: KeyReader,
    after: KeyReader,
    /// The kind and the first line of each value in each file.
    leaks: HashMap<(String, Vec<u8>), (String, u32)>,
    /// What the change also takes away has only moved.
    removed: HashSet<Vec<u8>>,
}

impl Scanner {
    pub fn new(secrets: impl IntoIterator<Item = (Name, String)>) -> Result<Self, aho_corasick::BuildError> {
        let parts = |(name, value): (Name, String)| {
            telling_parts(&value).into_iter().map(move |it| (name.clone(), it))
        };
        let (names, parts): (_, Vec<_>) = secrets.into_iter().flat_map(parts).unzip();
        let (before, after, leaks, removed) = Default::default();
        Ok(Self { own: AhoCorasick::new(parts)?, names, before, after, leaks, removed })
    }

    pub fn added(&mut self, file: &str, line: u32, text: &[u8]) {
        let key = self.after.read(text).into_iter().map(|body| (PRIVATE_KEY.into(), body));
        let key: Vec<_> = key.map(|found| (found, *self.after.first_line.get_or_insert(line))).collect();
        for ((kind, value), line) in self.find(text).into_iter().map(|found| (found, line)).chain(key) {
            self.leaks.entry((file.into(), value)).or_insert((kind, line));
        }
    }

    pub fn removed(&mut self, text: &[u8]) {
        let found = self.find(text).into_iter().map(|(_, value)| value);
        self.removed.extend(found.chain(self.before.read(text)));
    }

    /// A key that takes another's place leaves its first lines as they were.
    pub fn kept(&mut self, text: &[u8]) {
        self.before.read(text);
        self.after.read(text);
    }

    /// In the order of their places.
    pub fn finish(self) -> Vec<Leak> {
        let new = self.leaks.into_iter().filter(|((_, value), _)| !self.removed.contains(value));
        let mut leaks: Vec<_> = new.map(|((file, value), (kind, line))| (file, line, kind, value)).collect();
        leaks.sort();
        leaks.into_iter().map(|(file, line, kind, value)| Leak { file, line, kind, value }).collect()
    }

    fn find(&self, text: &[u8]) -> Vec<(String, Vec<u8>)> {
        let mut found = Vec::new();
        for text in [text].into_iter().chain(narrowed(text).as_deref()) {
            let own = self
                .own
                .find_iter(text)
                .map(|it| (format!("the fleet's secret {}", self.names[it.pattern()]), &text[it.range()]));
            let tokens = TOKENS.captures_iter(text).filter_map(|groups| {
                let (token, (kind, _)) =
                    groups.iter().skip(1).zip(FORMATS).find_map(|(group, format)| Some((group?, format)))?;
                Some((kind.to_string(), token.as_bytes())).filter(|(_, token)| !is_placeholder(token))
            });
            found.extend(own.chain(tokens).map(|(kind, value)| (kind, value.to_vec())));
        }
        found
    }
}

/// Follows one side of a patch. Code that reads keys has their first line too, so only a body counts.
#[derive(Default)]
struct KeyReader {
    /// For how many more lines a body is expected.
    lines_left: u32,
    first_line: Option<u32>,
}

impl KeyReader {
    /// Returns the parts of a private key's body that the line has.
    fn read(&mut self, text: &[u8]) -> Vec<Vec<u8>> {
        let narrowed = narrowed(text);
        let mut text = narrowed.as_deref().unwrap_or(text);
        if let Some(start) = KEY_START.find(text) {
            (*self, text) =
                (Self { lines_left: KEY_BODY_WITHIN + 1, first_line: None }, &text[start.end()..]);
        }
        if self.lines_left == 0 {
            return Vec::new();
        }

        let end = KEY_END.find(text).map(|end| end.start());
        let body: Vec<_> =
            KEY_BODY.find_iter(&text[..end.unwrap_or(text.len())]).map(|it| it.as_bytes().to_vec()).collect();
        self.lines_left = if end.is_some() { 0 } else { self.lines_left - u32::from(body.is_empty()) };
        body
    }
}

/// In UTF-16, every second byte of a token is zero.
fn narrowed(text: &[u8]) -> Option<Vec<u8>> {
    text.contains(&0).then(|| text.iter().copied().filter(|byte| *byte != 0).collect())
}

/// As manuals write them.
fn is_placeholder(token: &[u8]) -> bool {
    token.ends_with(b"EXAMPLE") || token.windows(10).any(|run| run.iter().all(|byte| *byte == run[0]))
}
