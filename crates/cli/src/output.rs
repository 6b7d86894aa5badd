//! Printing. Data goes to stdout and all else to stderr, with colour only on a terminal. Text that others
//! wrote goes through [`safe`], so it can't send the terminal commands.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use fleet_core::text::roughly;
pub(crate) use fleet_core::text::safe;
use fleet_proto::Tone;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BUSY: Style = AnsiColor::Cyan.on_default();
pub(crate) const WAITING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub(crate) fn print(text: impl Display) -> io::Result<()> {
    // Styles are stripped into a buffer, or each piece between two of them would be a write of its own.
    let mut styled = AutoStream::new(Vec::new(), AutoStream::choice(&io::stdout()));
    styled.write_all(text.to_string().as_bytes())?;
    let mut out = io::stdout().lock();
    out.write_all(&styled.into_inner())?;
    out.flush()
}

/// Byte for byte, unless it goes to a terminal.
pub(crate) fn print_exactly(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(if out.is_terminal() { safe(text) } else { text.into() }.as_bytes())?;
    out.flush()
}

pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", escape_controls(&serde_json::to_string(value)?))
}

/// JSON lets the control characters above ASCII stand as they are, and some terminals obey those too.
fn escape_controls(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut escaped, c| {
        let _ =
            if c.is_control() { write!(escaped, "\\u{:04x}", u32::from(c)) } else { escaped.write_char(c) };
        escaped
    })
}

/// Prints `value` as JSON if that was asked for, and otherwise as `describe` has it.
pub(crate) fn print_as<T: Serialize>(
    json: bool,
    value: &T,
    describe: impl FnOnce(&T) -> String,
) -> io::Result<()> {
    if json { print_json(value) } else { print(describe(value)) }
}

pub(crate) fn note(text: impl Display) {
    // There is nowhere left to say that this failed.
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}

pub(crate) fn warn(text: impl Display) {
    note(format_args!("{} {}", paint(WAITING, "warning:"), safe(&text.to_string())));
}

/// `1 task`, `2 tasks`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Someone's text, under a heading.
pub(crate) fn indent(text: &str) -> String {
    safe(text).lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect()
}

pub(crate) fn age(time: Option<Timestamp>) -> String {
    time.map_or_default(|time| roughly(Timestamp::now().duration_since(time)))
}

/// In this machine's time zone.
pub(crate) fn local(time: Option<Timestamp>, format: &str) -> String {
    time.map_or_default(|time| time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string())
}

pub(crate) struct Cell(String, Style);

impl Cell {
    pub(crate) fn new(style: Style, text: impl Display) -> Self {
        Self(safe(&text.to_string()).replace(['\n', '\t'], " "), style)
    }

    pub(crate) fn plain(text: impl Display) -> Self {
        Self::new(PLAIN, text)
    }

    /// A state of anything, in the colour of its meaning.
    pub(crate) fn state(state: impl Display) -> Self {
        let style = match Tone::of(&state) {
            Tone::Good => GOOD,
            Tone::Busy => BUSY,
            Tone::Waiting => WAITING,
            Tone::Bad => BAD,
            Tone::Quiet => DIM,
        };
        Self(state.to_string(), style)
    }
}

/// Lines up the columns, each row after `indent`.
pub(crate) fn table<const N: usize>(indent: &str, rows: impl IntoIterator<Item = [Cell; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [_; N] = std::array::from_fn(|i| rows.iter().map(|row| row[i].0.width()).max().unwrap_or(0));

    let mut text = String::new();
    for row in &rows {
        let mut gap = 0;
        text.push_str(indent);
        for (Cell(words, style), width) in row.iter().zip(widths).filter(|(_, width)| *width > 0) {
            if !words.is_empty() {
                let _ = write!(text, "{:1$}{style}{words}{style:#}", "", std::mem::take(&mut gap));
            }
            gap += width - words.width() + 2;
        }
        text.push('\n');
    }
    text
}

/// A heading and what is under it, or nothing if nothing is.
pub(crate) fn section(heading: &str, body: &str) -> Option<String> {
    (!body.is_empty()).then(|| format!("{}\n{body}", paint(BOLD, heading)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_sequence_survives() {
        assert_eq!(safe("a\x1b[2Jb\x1b]52;c;eA==\x07c\u{9b}d\re\n\tf"), "abcde\n\tf");
    }

    #[test]
    fn json_has_no_control_character_either() {
        assert_eq!(escape_controls(&serde_json::json!("a\x1b\u{9b}2J").to_string()), r#""a\u001b\u009b2J""#);
    }

    #[test]
    fn columns_line_up_by_width_on_screen() {
        let rows = [["日本", "", "x"], ["a", "", "y"], ["b", "", ""]].map(|row| row.map(Cell::plain));

        assert_eq!(table(" ", rows), " 日本  x\n a     y\n b\n");
    }
}
