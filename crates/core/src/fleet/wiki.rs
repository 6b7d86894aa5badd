//! What the core knows of the wiki: where it stands, so that sessions get a copy, and the proposals that are open.

use super::Fleet;
use crate::actor::Actor;
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::ProposalId;
use crate::limits;
use crate::rejection::{Kind, Rejection};
use crate::wiki::{Proposal, Remark};

impl Fleet {
    pub(super) fn wiki_moved(&mut self, tip: CommitId, pages: String) {
        if self.controls.wiki.replace(tip) != Some(tip) {
            self.record_event(EventKind::WikiChanged, None, None, pages);
            self.save(Change::Controls(self.controls.clone()));
        }
    }

    /// Oldest first.
    pub fn proposals(&self) -> Vec<&Proposal> {
        let mut open: Vec<_> = self.proposals.values().collect();
        open.sort_by_key(|proposal| proposal.opening.time);
        open
    }

    /// The open one that has this id, or that alone starts so.
    pub fn proposal(&self, typed: &str) -> Result<&Proposal, Rejection> {
        let mut meant =
            self.proposals.values().filter(|it| typed.len() > 2 && it.id.to_string().starts_with(typed));
        let only = meant.next().filter(|_| meant.next().is_none());
        only.ok_or_else(|| Rejection::unknown(Kind::Proposal, typed, []))
    }

    pub(super) fn propose_rules(&mut self, mut proposal: Proposal) -> Result<(), Rejection> {
        Rejection::check_visible(&proposal.diff)?;
        proposal.opening = self.remark("the reason", proposal.opening.text)?;
        if self.proposals.len() >= limits::PROPOSALS {
            return Err(Rejection::TooMany { what: "open proposals", limit: limits::PROPOSALS });
        }
        self.keep_proposal(EventKind::ProposalOpened, proposal);
        Ok(())
    }

    pub(super) fn discuss(&mut self, typed: &str, text: String) -> Result<(), Rejection> {
        let mut proposal = self.proposal(typed)?.clone();
        proposal.comments.push(self.remark("the comment", text)?);

        // Agents can't use up the room that people have.
        let shares = if self.actor.is_person() { 2 } else { 1 };
        let bytes: usize = proposal.comments.iter().map(|comment| comment.text.len()).sum();
        if bytes > shares * limits::DISCUSSION_BYTES
            || proposal.comments.len() > shares * limits::DISCUSSION_COMMENTS
        {
            return Err(Rejection::DiscussionFull);
        }
        self.keep_proposal(EventKind::ProposalCommented, proposal);
        Ok(())
    }

    /// The wiki has the decision already.
    pub(super) fn close_proposal(&mut self, id: ProposalId, is_accepted: bool) -> Result<(), Rejection> {
        if !self.actor.is_person() && self.actor != Actor::Fleet {
            return Err(Rejection::NotForGuests("resolve a proposal"));
        }
        if let Some(proposal) = self.proposals.remove(&id) {
            let kind = if is_accepted { EventKind::ProposalAccepted } else { EventKind::ProposalRejected };
            self.record_event(kind, None, None, proposal.reminder());
            self.save(Change::ProposalRemoved(id));
        }
        Ok(())
    }

    pub(super) fn raise_old_proposals(&mut self) {
        let old = self.proposals.values().filter(|it| !it.is_raised && it.is_old(self.now));
        for proposal in old.cloned().collect::<Vec<_>>() {
            self.keep_proposal(EventKind::ProposalOverdue, Proposal { is_raised: true, ..proposal });
        }
    }

    pub fn old_proposals(&self) -> impl Iterator<Item = String> {
        let old = self.proposals().into_iter().filter(|proposal| proposal.is_raised);
        old.map(|proposal| format!("a proposal waits for `fleet wiki resolve`: {}", proposal.reminder()))
    }

    fn remark(&self, what: &'static str, text: String) -> Result<Remark, Rejection> {
        Rejection::check_text(what, &text)?;
        Rejection::check_note(what, &text)?;
        Ok(Remark { time: self.now, by: self.actor.clone(), text })
    }

    fn keep_proposal(&mut self, kind: EventKind, proposal: Proposal) {
        self.record_event(kind, None, None, proposal.reminder());
        self.save(Change::Proposal(Box::new(proposal.clone())));
        self.proposals.insert(proposal.id, proposal);
    }
}
