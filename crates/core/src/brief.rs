//! What an agent is told.

use std::fmt::Display;

use crate::protocol::{Assignment, Work};

/// Sent once to an agent that ends its turn without saying that it is done.
pub const REMINDER: &str = "You ended your turn without calling the `done` tool. If the goal is met, call it \
    now with your summary. If not, carry on. If it can't be met, say why and end your turn.";

/// The first message of a session: all that the agent needs, with nothing to look up.
pub fn brief(assignment: &Assignment, work: &Work, goal: &str) -> String {
    let mut sections = vec![format!("# Goal\n\n{goal}")];

    if let Some(feedback) = &work.feedback {
        sections.push(format!("# The last attempt\n\nThis task has been tried before.\n\n{feedback}"));
    }
    sections.push(match &assignment.checkout {
        Some(checkout) => format!(
            "# Your workspace\n\nThe current folder is your own clone, with any work from earlier attempts. \
             Every file in it that git doesn't ignore lands on `{}` as one commit, whether you commit it or \
             not. Don't push.",
            checkout.target.branch
        ),
        None => "# Your workspace\n\nThe current folder is empty, and is deleted afterwards.".into(),
    });
    if !work.checks.is_empty() {
        sections.push(list("# Checks\n\nYour work lands only if these pass in a clean clone:", &work.checks));
    }
    if !work.artifacts.is_empty() {
        sections.push(list("# Artifacts\n\nBuild files that match each of these patterns:", &work.artifacts));
    }
    sections.push(
        "# How to finish\n\nNobody is watching, so don't wait for an answer. When the goal is met, call the \
         `done` tool of the `fleet` server, or run `fleet agent done SUMMARY`, and end your turn. Write the \
         summary as a commit message for the whole change, any earlier attempts' part included: a \
         short first line, then what a reviewer should know."
            .into(),
    );
    sections.join("\n\n")
}

fn list(lead: &str, items: &[impl Display]) -> String {
    items.iter().fold(format!("{lead}\n"), |text, item| format!("{text}\n    {item}"))
}
