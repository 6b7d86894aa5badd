//! Finding facts and pages by a question in plain words. Nothing in a question is ever syntax.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::text::clip;

/// English words that say nothing of what a question is about.
const FILLER: &str = include_str!("search/filler.txt");
const MOST_TERMS: usize = 32;
/// Only so much of a goal is taken as a question.
const QUESTION_BYTES: usize = 4 << 10;
const EXCERPT_BYTES: usize = 200;

/// The text as the index is given it. A script without spaces is indexed by the character.
pub fn indexable(text: &str) -> String {
    text.nfc().fold(String::with_capacity(text.len()), |mut spaced, c| {
        if is_unspaced(c) {
            spaced.extend([' ', c, ' '])
        } else {
            spaced.push(c)
        }
        spaced
    })
}

/// Thai, Lao, kana, Han and Hangul, whose words take their particles without a space.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// The words of a question that are worth looking for.
#[derive(Debug, Clone)]
pub struct Question(Vec<String>);

impl Question {
    pub fn new(text: &str) -> Self {
        let text: String = clip(text, QUESTION_BYTES).to_lowercase().nfc().collect();
        let words = text.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c));
        let mut seen = HashSet::new();
        let (filler, telling): (Vec<_>, Vec<_>) = words
            .flat_map(terms)
            .filter(|term| seen.insert(term.clone()))
            .partition(|term| FILLER.split_whitespace().any(|word| word == term));

        Self(if telling.is_empty() { filler } else { telling }.into_iter().take(MOST_TERMS).collect())
    }

    /// Each as an FTS5 string. A term has no quotation mark, so it can't end one.
    pub fn phrases(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|term| format!("\"{}\"", indexable(term)))
    }

    /// How many of its terms a text has, letter for letter.
    pub fn hits(&self, text: &str) -> usize {
        let text: String = text.to_lowercase().nfc().collect();
        self.0.iter().filter(|term| text.contains(*term)).count()
    }

    /// The first of the lines that have the most of its terms.
    pub fn excerpt(&self, text: &str) -> String {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|it| !it.is_empty());
        clip(lines.rev().max_by_key(|line| self.hits(line)).unwrap_or_default(), EXCERPT_BYTES).into()
    }
}

/// The word itself, or in a script without spaces each pair of neighbours.
fn terms(word: &str) -> Vec<String> {
    let letters: Vec<_> = word.chars().collect();
    let runs = letters.chunk_by(|one, next| is_unspaced(*one) == is_unspaced(*next));
    let pieces =
        runs.flat_map(|run| run.windows(if is_unspaced(run[0]) { run.len().min(2) } else { run.len() }));
    pieces.map(String::from_iter).collect()
}

/// Ranks rows by the terms that they have, the rare ones counting most, and then the later row first.
///
/// `matches` has the rows with each term, of `total`. FTS5's own ranking looks up the length of every match, which costs
/// twenty times as much as finding it.
pub fn by_rarity(matches: Vec<Vec<u64>>, total: u64) -> Vec<(u64, f64)> {
    let weigh = |rows: Vec<u64>| {
        let weight = (1.0 + total as f64 / rows.len() as f64).ln();
        rows.into_iter().map(move |row| (row, weight))
    };
    let mut hits: Vec<_> = matches.into_iter().flat_map(weigh).collect();
    hits.sort_by_key(|(row, _)| *row);

    let rows = hits.chunk_by(|one, next| one.0 == next.0).rev();
    let mut ranked: Vec<(u64, f64)> =
        rows.map(|hits| (hits[0].0, hits.iter().map(|it| it.1).sum())).collect();
    ranked.sort_by(|one, other| other.1.total_cmp(&one.1));
    ranked
}
