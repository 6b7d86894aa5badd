//! A change to shared rules that waits for a person, and all that has been said about it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Edit, PageName};
use crate::actor::Actor;
use crate::brief::quote;
use crate::id::ProposalId;
use crate::limits;
use crate::text::headline;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub id: ProposalId,
    pub page: PageName,
    pub edit: Edit,
    /// What that would have changed when it was proposed.
    pub diff: String,
    /// Who proposed it, when and why.
    pub opening: Remark,
    pub comments: Vec<Remark>,
    /// A person has been told that it is old.
    pub is_raised: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub time: Timestamp,
    pub by: Actor,
    pub text: String,
}

impl Proposal {
    pub fn thread(&self) -> impl Iterator<Item = &Remark> {
        [&self.opening].into_iter().chain(&self.comments)
    }

    pub fn is_old(&self, now: Timestamp) -> bool {
        now.duration_since(self.opening.time) >= limits::PROPOSAL_PATIENCE
    }

    /// One line that asks for a decision.
    pub fn reminder(&self) -> String {
        let Self { id, page, opening: Remark { time, by, text }, .. } = self;
        format!("{by} proposed {id} for {page} on {}: {}", time.strftime("%F"), headline(text))
    }

    /// The whole of it, for the log. All that others wrote is quoted, so that none of it can pass for a decision.
    pub fn record(&self, is_accepted: bool, decision: &Remark) -> String {
        let said = |verb: &str, Remark { time, by, text }: &Remark| {
            format!("\n**{by}** {verb}, {}\n\n{}\n", time.strftime("%F %R UTC"), quote(text))
                .trim_end()
                .to_owned()
                + "\n"
        };
        let verdict = if is_accepted { "accepted" } else { "rejected" };
        let change: String = self.diff.lines().map(|line| format!("    {line}\n")).collect();

        let parts = [
            format!(
                "\n## {} Proposal {} for [[{}]]: {verdict}\n",
                decision.time.strftime("%F"),
                self.id,
                self.page
            ),
            said("proposed it", &self.opening),
            format!("\n{}\n", quote(&change)),
            self.comments.iter().map(|comment| said("commented", comment)).collect(),
            said(&format!("{verdict} it"), decision),
        ];
        parts.concat()
    }
}
