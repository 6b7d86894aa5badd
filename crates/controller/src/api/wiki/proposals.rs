//! Proposals for shared rules. The core holds one while it is open, and the wiki's log once it is decided.

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::input::Input;
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_core::wiki::{self, Edit, PageName, Proposal, Remark};
use fleet_link::crypto::random_id;
use fleet_proto::{self as pb, to_timestamp};
use jiff::Timestamp;

use super::{describe_all, parse};
use crate::Error;
use crate::api::Api;
use crate::wiki::{Outcome, Turn};

impl Api {
    pub(in crate::api) async fn propose(
        &self,
        by: Actor,
        request: pb::PageEdit,
    ) -> Result<pb::Proposal, Error> {
        let (typed, edit) = parse(&request)?;
        let turn = self.wiki.turn().await?;
        let Outcome { page, version, before, after } = turn.outcome(&by, typed, edit.clone()).await?;
        let diff = wiki::check_proposal(&page, before.as_deref(), after.as_deref())?;
        // From an older base it could come to do more than its diff shows.
        let edit =
            if let Edit::Append(_) = edit { edit } else { Edit::Replace { text: after, base: version } };

        let (id, opening) =
            (random_id(), Remark { time: Timestamp::now(), by: by.clone(), text: request.note });
        let proposal = Proposal { id, page, edit, diff, opening, comments: Vec::new(), is_raised: false };
        self.tell_proposal(by, Input::Propose(Box::new(proposal)), id.to_string()).await
    }

    pub(in crate::api) async fn list_proposals(&self) -> Result<pb::Proposals, Error> {
        let list = |fleet: &Fleet| fleet.proposals().into_iter().map(describe).collect();
        Ok(pb::Proposals { proposals: self.state.read(list).await? })
    }

    pub(in crate::api) async fn discuss(
        &self,
        by: Actor,
        request: pb::DiscussRequest,
    ) -> Result<pb::Proposal, Error> {
        // Or it could be taken just after the thread was moved to the log.
        let _turn = self.wiki.turn().await?;
        let pb::DiscussRequest { proposal, text } = request;
        self.tell_proposal(by, Input::Discuss { proposal: proposal.clone(), text }, proposal).await
    }

    /// The page and the log change in one commit.
    pub(in crate::api) async fn resolve(
        &self,
        by: Actor,
        request: pb::ResolveRequest,
    ) -> Result<pb::Revisions, Error> {
        let pb::ResolveRequest { proposal: typed, accept, note, text, base } = request;
        Rejection::check_note("the note", &note)?;
        let mut turn = self.wiki.turn().await?;
        let mut proposal = self.state.read(move |fleet| fleet.proposal(&typed).cloned()).await??;

        let mut changes = Vec::new();
        if accept {
            let (writer, edit) = match text {
                Some(text) => (&by, Edit::Replace { text: Some(text), base }),
                None => (&proposal.opening.by, proposal.edit.clone()),
            };
            let outcome = turn.outcome(writer, proposal.page.clone(), edit).await?;
            outcome.after.iter().try_for_each(|text| wiki::check_page(text))?;
            proposal.diff = wiki::diff(
                outcome.before.as_deref().unwrap_or_default(),
                outcome.after.as_deref().unwrap_or_default(),
            );
            changes.push(outcome);
        }
        let record = proposal.record(accept, &Remark { time: Timestamp::now(), by: by.clone(), text: note });
        changes.extend(logged(&turn, &record).await?);

        let count = changes.iter().filter(|change| change.before != change.after).count();
        turn.commit((&by, ""), &changes, Some((proposal.id, accept))).await?;
        Ok(describe_all(turn.index.log(None, count as u32).await?))
    }

    async fn tell_proposal(&self, by: Actor, input: Input, typed: String) -> Result<pb::Proposal, Error> {
        Ok(self.state.decide_then(by, input, move |fleet, _| fleet.proposal(&typed).map(describe)).await??)
    }
}

/// A log that would be too long is first moved to a page of its own.
async fn logged(turn: &Turn<'_>, record: &str) -> Result<Vec<Outcome>, Error> {
    let log = turn.as_it_is(PageName::log()).await?;
    let longer = log.before.as_ref().map(|text| wiki::appended(text, record));
    if let Some(text) = longer.filter(|text| text.len() as u64 <= limits::TEXT_BYTES) {
        return Ok(vec![Outcome { after: Some(text), ..log }]);
    }
    let earlier =
        Outcome { after: log.before.clone(), ..turn.as_it_is(PageName::log_until(Timestamp::now())).await? };
    Ok(vec![earlier, Outcome { after: Some(record.trim_start().into()), ..log }])
}

fn describe(proposal: &Proposal) -> pb::Proposal {
    let remark = |Remark { time, by, text }: &Remark| pb::Remark {
        author: by.to_string(),
        time: Some(to_timestamp(*time)),
        text: text.clone(),
    };
    pb::Proposal {
        id: proposal.id.to_string(),
        page: proposal.page.to_string(),
        diff: proposal.diff.clone(),
        thread: proposal.thread().map(remark).collect(),
    }
}
