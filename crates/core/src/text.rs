//! Text of any length, held and shown within bounds.

use std::borrow::Cow;
use std::iter::once;

use anstream::adapter::strip_str;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

use crate::hash::Digest;

/// Short text travels with its task. Long text stays in the blob store, out of memory and off the bus.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Text {
    Inline(String),
    Blob(Digest),
}

impl Text {
    pub const LONGEST_INLINE: usize = 2048;
}

/// The start of `text`, in about `bytes` bytes.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
}

/// Keeps line breaks and tabs, and drops escape sequences and every other control character. No sequence outlasts its line.
pub fn safe(text: &str) -> String {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let line = |line| strip_str(line).flat_map(str::chars).filter(|c| !c.is_control() || *c == '\t');
    text.split('\n').flat_map(|text| once('\n').chain(line(text))).skip(1).collect()
}

/// Whether it could make a line look other than it is.
pub(crate) fn hides(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// For a line that is being reviewed: whatever could hide is spelled out.
pub fn reveal(line: &str) -> String {
    line.chars().fold(String::with_capacity(line.len()), |mut shown, c| {
        if hides(c) {
            shown.extend(c.escape_debug())
        } else {
            shown.push(c)
        }
        shown
    })
}

/// The first line that says anything, short enough for a table or a commit's subject.
pub fn headline(text: &str) -> String {
    let is_blank = |c: char| c.is_whitespace() || c.is_control();
    let line = text.lines().map(|line| line.trim_matches(is_blank)).find(|line| !line.is_empty());
    let line = line.unwrap_or_default().replace(char::is_control, " ");
    match line.char_indices().nth(72) {
        Some((end, _)) => clip(&line, end).into_owned(),
        None => line,
    }
}

/// The first few of `count` items, as in `a, b, c and 4 more`.
pub fn some_of(items: impl IntoIterator<Item = String>, count: usize) -> String {
    let mut shown: Vec<_> = items.into_iter().take(3).collect();
    let last = if count > shown.len() { Some(format!("{} more", count - shown.len())) } else { shown.pop() };
    let last = last.unwrap_or_default();
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}

/// The number of the line that holds the byte at `offset`.
pub fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// A duration in its largest whole unit: `45s`, `3m`, `2h`, `5d`.
pub fn roughly(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m", s / 60),
        s @ ..172_800 => format!("{}h", s / 3600),
        s => format!("{}d", s / 86_400),
    }
}

/// A size in its largest unit: `512 B`, `16 KiB`, `17.5 MiB`.
pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(3);
    let scaled = format!("{:.1}", bytes as f64 / f64::from(1 << (10 * power)));
    format!("{} {}", scaled.trim_end_matches(".0"), ["B", "KiB", "MiB", "GiB"][power as usize])
}

/// The first two numbers of a version such as `2.39.5`. One that isn't there counts as 0.
pub fn major_minor(version: &str) -> (u32, u32) {
    let mut numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

/// A count in its largest unit: `950`, `12.5k`, `2M`.
pub fn amount(count: u64) -> String {
    let power = (count.max(1).ilog10() / 3).min(3);
    let scaled = format!("{:.1}", count as f64 / 1000_f64.powi(power.cast_signed()));
    format!("{}{}", scaled.trim_end_matches(".0"), ["", "k", "M", "B"][power as usize])
}

/// Rounded up, so that nothing that has cost anything shows as free.
pub fn dollars(micro_usd: u64) -> String {
    let cents = micro_usd.div_ceil(10_000);
    format!("${}.{:02}", cents / 100, cents % 100)
}

/// A length of time such as `90s`, `2h` or `30d`.
pub fn parse_period(text: &str) -> Result<SignedDuration, &'static str> {
    let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    length.ok().filter(SignedDuration::is_positive).ok_or("write a duration like 90s, 30m or 2h")
}
