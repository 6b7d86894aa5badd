//! Notices as plain text, and how that is kept from pinging anyone or passing a limit.

use std::collections::BTreeMap;

use fleet_core::text::{headline, safe};
use fleet_proto::Notice;
use fleet_proto::notice::Kind;

const LINES_SHOWN: usize = 12;

pub(crate) fn lead(kind: Kind) -> &'static str {
    match kind {
        Kind::Done => "✅ Done",
        Kind::Failed => "❌ Failed",
        Kind::Blocked => "❓ Blocked",
        Kind::Review => "👀 To approve",
        Kind::Installed => "📲 Installed",
        Kind::Pull => "🔀 To merge",
        Kind::Trouble => "⚠️ Trouble",
        Kind::Proposal => "📜 To decide",
        Kind::Briefing => "📰 Briefing",
        Kind::Test | Kind::Unspecified => "🔔 Test",
    }
}

pub(crate) fn waits_for_person(notice: &Notice) -> bool {
    matches!(notice.kind(), Kind::Blocked | Kind::Review)
}

/// A line of it would be of no use.
pub(crate) fn is_told_whole(notice: &Notice) -> bool {
    matches!(notice.kind(), Kind::Briefing | Kind::Proposal | Kind::Pull)
}

/// One notice in full, or else a count of them and a line for each. What is wrong or waiting comes first.
pub(crate) fn tell(notices: &[Notice]) -> String {
    if let [only] = notices {
        return format!("{}\n\n{}", line(only), only.text.trim()).trim_end().into();
    }

    let mut counts = BTreeMap::<Kind, usize>::new();
    notices.iter().for_each(|notice| *counts.entry(notice.kind()).or_default() += 1);
    let counts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();

    let mut sorted: Vec<_> = notices.iter().collect();
    sorted.sort_by_key(|notice| matches!(notice.kind(), Kind::Done | Kind::Installed));
    let lines = sorted.iter().take(LINES_SHOWN).map(|notice| match headline(&notice.text) {
        gist if gist.is_empty() => line(notice),
        gist => format!("{}\n      {gist}", line(notice)),
    });
    let more = (notices.len() > LINES_SHOWN).then(|| format!("…and {} more", notices.len() - LINES_SHOWN));
    [format!("{}\n", counts.join(", "))].into_iter().chain(lines).chain(more).collect::<Vec<_>>().join("\n")
}

fn line(notice: &Notice) -> String {
    let id = notice.task.as_ref().map_or_default(|task| format!(" ({})", task.id));
    format!("{}: {}{id}", lead(notice.kind()), headline(&notice.title))
}

/// It reads the same, but no chat finds a mention in it. An `@` within a word, as in `icon@2x.png`, is none.
pub(crate) fn defuse(text: &str) -> String {
    let text = safe(text);
    let starts_word = |piece: &str| {
        piece.strip_suffix('@').is_some_and(|it| !it.ends_with(|c: char| c.is_ascii_alphanumeric()))
    };
    text.split_inclusive('@')
        .flat_map(|piece| [piece, if starts_word(piece) { "\u{2060}" } else { "" }])
        .collect()
}

/// Pieces of at most `most` by `size`, which break at a line's end where there is one near.
pub(crate) fn split(mut text: &str, most: usize, size: fn(char) -> usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let mut used = 0;
        let is_past = |(_, c): &(usize, char)| {
            used += size(*c);
            used > most
        };
        let end = text
            .char_indices()
            .find(is_past)
            .map_or(text.len(), |(end, _)| text[..end].rfind('\n').filter(|at| *at > end / 2).unwrap_or(end));
        let piece;
        (piece, text) = text.split_at(end);
        Some(piece.trim_end()).filter(|piece| !piece.is_empty())
    })
}

/// As much of it as fits, with a mark if that isn't all.
pub(crate) fn fit(text: &str, most: usize, size: fn(char) -> usize) -> String {
    let mut pieces = split(text, most - size('…'), size);
    pieces.next().unwrap_or_default().to_owned() + pieces.next().map_or("", |_| "…")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_piece_is_too_long_and_no_word_is_lost() {
        let text = format!("{}\n{}\n\n\nend", "😀".repeat(3000), "line of words\n".repeat(900));

        let pieces: Vec<_> = split(&text, 4096, char::len_utf16).collect();

        assert!(pieces.iter().all(|piece| piece.encode_utf16().count() <= 4096));
        assert_eq!(
            pieces.concat().split_whitespace().collect::<String>(),
            text.split_whitespace().collect::<String>()
        );
        assert!(pieces[2].ends_with("line of words"));
    }

    #[test]
    fn a_burst_is_counted_and_lists_what_went_wrong_first() {
        let notice =
            |kind: Kind, title: &str| Notice { kind: kind.into(), title: title.into(), ..Default::default() };
        let mut burst = vec![notice(Kind::Done, "fine"); 40];
        burst.push(notice(Kind::Failed, "broken"));

        let told = tell(&burst);

        assert!(told.starts_with("40 done, 1 failed\n\n❌ Failed: broken\n✅ Done: fine\n"), "{told}");
        assert!(told.ends_with("…and 29 more"), "{told}");
    }
}
