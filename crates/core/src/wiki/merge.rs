//! Bringing two edits of one page together.
//!
//! Edits conflict only where they touch the same line, or both add lines in the same place. Git would also refuse edits to
//! neighbouring lines, which in a list or a table have nothing to do with each other.

use std::collections::HashSet;

use imara_diff::{Algorithm, BasicLineDiffPrinter, Diff, InternedInput, UnifiedDiffConfig};

use super::is_rules;

const BOM: &str = "\u{feff}";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Conflict;

/// What a page becomes when someone who began from `base` hands in `new`. Nothing stands for a page that isn't there.
pub fn reconcile(
    base: Option<&str>,
    current: Option<&str>,
    new: Option<&str>,
) -> Result<Option<String>, Conflict> {
    if current == base {
        return Ok(new.map(String::from));
    }
    let [base, theirs, ours] = [base, current, new].map(|text| text.map(plain));
    if ours == base || ours == theirs {
        return Ok(current.map(String::from));
    }
    let (Some(base), Some(theirs), Some(ours), Some(current)) = (base, theirs, ours, current) else {
        return Err(Conflict);
    };
    // Whoever makes rules of a page must have seen all of it.
    let merged = merge(&base, &theirs, &ours)?;
    if is_rules(&merged) && !is_rules(current) {
        Err(Conflict)
    } else {
        Ok(Some(in_style_of(current, &merged)))
    }
}

/// The same for a folder that is kept in step, where an edit outweighs a removal.
pub fn synced(
    base: Option<&str>,
    current: Option<&str>,
    new: Option<&str>,
) -> Result<Option<String>, Conflict> {
    reconcile(base, current, new)
        .or_else(|conflict| current.xor(new).map(|edited| Some(edited.into())).ok_or(conflict))
}

/// The page with more lines at its end.
pub fn appended(page: &str, addition: &str) -> String {
    let (addition, end) = (plain(addition), if is_from_windows(page) { "\r\n" } else { "\n" });
    let gap = if page.trim_start_matches(BOM).is_empty() || page.ends_with('\n') { "" } else { end };
    format!("{page}{gap}{}", addition.lines().flat_map(|line| [line, end]).collect::<String>())
}

/// The text with the byte-order mark and the line ends of `model`, unless it has such marks of its own.
pub fn in_style_of(model: &str, text: &str) -> String {
    let mark = if model.starts_with(BOM) && !text.starts_with(BOM) { BOM } else { "" };
    let end = if is_from_windows(model) && !text.contains("\r\n") { "\r\n" } else { "\n" };
    mark.to_owned() + &text.replace('\n', end)
}

/// As a unified diff.
pub fn diff(before: &str, after: &str) -> String {
    let (before, after) = (plain(before), plain(after));
    let (diff, input) = compare(&before, &after);
    diff.unified_diff(&BasicLineDiffPrinter(&input.interner), UnifiedDiffConfig::default(), &input)
        .to_string()
}

fn is_from_windows(text: &str) -> bool {
    text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count()
}

fn plain(text: &str) -> String {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    if is_from_windows(text) { text.replace("\r\n", "\n") } else { text.into() }
}

fn compare<'a>(before: &'a str, after: &'a str) -> (Diff, InternedInput<&'a str>) {
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_no_heuristic(&input);
    (diff, input)
}

/// The lines of the base from `start` up to `end` give way to `text`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Patch {
    start: usize,
    end: usize,
    text: String,
}

fn patches(base: &str, edited: &str) -> Vec<Patch> {
    let (diff, input) = compare(base, edited);
    let patches = diff.hunks().map(|hunk| Patch {
        start: hunk.before.start as usize,
        end: hunk.before.end as usize,
        text: hunk.after.map(|line| input.interner[input.after[line as usize]]).collect(),
    });
    patches.collect()
}

fn merge(base: &str, theirs: &str, ours: &str) -> Result<String, Conflict> {
    // Or to add a line after a last one that has no end would be to change that.
    let ended =
        |text: &str| if text.is_empty() || text.ends_with('\n') { text.into() } else { format!("{text}\n") };
    let is_open = !theirs.ends_with('\n') && !ours.ends_with('\n');
    let [base, theirs, ours] = [base, theirs, ours].map(ended);

    let mut all: Vec<_> = patches(&base, &theirs).into_iter().chain(patches(&base, &ours)).collect();
    all.sort();
    all.dedup();
    // Lines that one adds just where the other's change begins or ends may be the very same ones.
    let collide = |[one, next]: &[Patch; 2]| {
        let share_a_line = || {
            let lines: HashSet<_> = one.text.lines().filter(|line| !line.trim().is_empty()).collect();
            next.text.lines().any(|line| lines.contains(line))
        };
        next.start < one.end || next.start == one.end && (one.start == next.end || share_a_line())
    };
    if all.array_windows().any(collide) {
        return Err(Conflict);
    }

    let (lines, mut merged, mut done) = (Vec::from_iter(base.split_inclusive('\n')), String::new(), 0);
    for patch in &all {
        merged.extend(lines[done..patch.start].iter().copied().chain([patch.text.as_str()]));
        done = patch.end;
    }
    merged.extend(lines[done..].iter().copied());
    Ok(merged.strip_suffix('\n').filter(|_| is_open).unwrap_or(&merged).into())
}
