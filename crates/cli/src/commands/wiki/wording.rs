//! Pages, their history and proposals, as text.

use fleet_core::text::{reveal, some_of};
use fleet_proto::{Page, Proposal, Remark, Revision, from_timestamp};

use crate::answer::Answer;
use crate::output::{Cell, indent, local, table};

pub(super) fn page(page: Page) -> Answer {
    let revision = page.revision.clone().unwrap_or_default();
    let backlinks = match page.backlinks.len() {
        0 => String::new(),
        count => format!(" It is linked from {}.", some_of(page.backlinks.iter().cloned(), count)),
    };
    let heading = format!("This is version {} of {}.{backlinks}", revision.version, revision.page);
    Answer { heading: Some(heading), ..Answer::new(page.text.clone(), &page) }
}

pub(super) fn pages(pages: Vec<Revision>) -> Answer {
    let rows = pages.iter().map(|it| {
        let kind = if it.shared_rules { "shared rules" } else { "" };
        [&*it.page, &version(it), &when(it), &it.author, kind].map(Cell::plain)
    });
    Answer::list(table("", rows), &pages, "The wiki has no pages.")
}

pub(super) fn found(pages: Vec<Revision>) -> Answer {
    let text = pages.iter().map(|it| format!("{}\n{}", it.page, indent(it.excerpt()))).collect();
    Answer::list(text, &pages, "No page was found.")
}

pub(super) fn log(revisions: &[Revision]) -> String {
    let rows = revisions.iter().map(|it| {
        let version = version(it) + if it.removed { ", removed" } else { "" };
        [&when(it), &it.page, &version, &it.author, &it.note].map(Cell::plain)
    });
    table("", rows)
}

pub(super) fn standing(revision: &Revision) -> String {
    match revision.removed {
        true => format!("{} is removed.\n", revision.page),
        false if revision.shared_rules => {
            format!("{} is at version {}, and is in every brief.\n", revision.page, revision.version)
        }
        false => format!("{} is at version {}.\n", revision.page, revision.version),
    }
}

pub(super) fn proposals(proposals: &[Proposal]) -> String {
    let remark = |it: &Remark| {
        format!("{}, {}\n{}", it.author, local(from_timestamp(it.time), "%F %R"), indent(&it.text))
    };
    let proposal = |it: &Proposal| {
        let diff: String = it.diff.lines().map(|line| format!("  {}\n", reveal(line))).collect();
        format!("{} for {}\n{diff}{}", it.id, it.page, it.thread.iter().map(remark).collect::<String>())
    };
    proposals.iter().map(proposal).collect::<Vec<_>>().join("\n")
}

/// A list from a session's copy has none.
fn version(revision: &Revision) -> String {
    if revision.version == 0 { String::new() } else { format!("v{}", revision.version) }
}

fn when(revision: &Revision) -> String {
    local(from_timestamp(revision.time), "%F %R")
}
