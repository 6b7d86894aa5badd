//! Bringing a folder of pages and the wiki into step, in one commit.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use fleet_core::actor::Actor;
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_core::wiki::{self, PageName};
use fleet_proto as pb;
use fleet_proto::held_page::State;
use fleet_proto::page_update::Outcome as Update;
use prost::Message;
use tonic::Streaming;

use crate::Error;
use crate::api::Api;
use crate::error::blocking;
use crate::wiki::{Entry, Outcome, Turn};

impl Api {
    pub(in crate::api) async fn sync_pages(
        &self,
        by: Actor,
        held: Streaming<pb::HeldPage>,
    ) -> Result<pb::PageUpdates, Error> {
        let held = gather(held).await?;
        let mut turn = self.wiki.turn().await?;
        let mut ours: BTreeMap<_, _> =
            turn.index.pages().await?.into_iter().map(|it| (it.page.key(), it)).collect();

        let (mut updates, mut changes) = (Vec::new(), Vec::new());
        for (page, held) in held {
            let (outcome, change) = settle(&turn, &page, ours.remove(&page.key()), held).await?;
            updates.extend(outcome.map(|it| update(&page, it, change.is_some())));
            changes.extend(change);
        }
        for Entry { page, .. } in ours.into_values() {
            let text = turn.index.page(&page).await?.map(|(_, text)| Update::Text(text));
            updates.extend(text.map(|text| update(&page, text, false)));
        }
        loop {
            match turn.commit((&by, "Sync a folder"), &changes, None).await {
                Err(Error::InTheWay(path)) if refuse_around(&path, &mut changes, &mut updates) => {}
                committed => return committed.map(|()| pb::PageUpdates { updates }),
            }
        }
    }
}

async fn gather(mut stream: Streaming<pb::HeldPage>) -> Result<Vec<(PageName, pb::HeldPage)>, Error> {
    let (mut all, mut keys, mut bytes) = (Vec::new(), HashSet::new(), 0);
    while let Some(held) = stream.message().await.map_err(io::Error::other)? {
        bytes += held.encoded_len() as u64;
        if bytes > limits::PAGES_BYTES {
            return Err(
                Rejection::TooLarge { what: "the change to the wiki", limit: limits::PAGES_BYTES }.into()
            );
        }
        let page: PageName = held.page.parse()?;
        if !keys.insert(page.key()) {
            return Err(Rejection::Duplicate { what: "pages are named", name: held.page }.into());
        }
        all.push((page, held));
    }
    Ok(all)
}

/// What the folder must do about one page, and what the wiki must.
async fn settle(
    turn: &Turn<'_>,
    page: &PageName,
    ours: Option<Entry>,
    pb::HeldPage { base, state, .. }: pb::HeldPage,
) -> Result<(Option<Update>, Option<Outcome>), Error> {
    let is_ours_changed = ours.as_ref().and_then(|entry| entry.object.as_ref()) != base.as_ref();
    let theirs = match state {
        None | Some(State::Withheld(())) => return Ok((None, None)),
        Some(State::Unchanged(())) if !is_ours_changed => return Ok((None, None)),
        Some(_)
            if let Some(base) = &base
                && !turn.index.has_had(page, base).await? =>
        {
            return Ok((Some(Update::Unknown(())), None));
        }
        Some(State::Unchanged(())) => None,
        Some(State::Text(text)) => Some(Some(text)),
        Some(State::Removed(())) => Some(None),
    };
    let before = if ours.is_some() { turn.index.page(page).await?.map(|(_, text)| text) } else { None };
    let Some(theirs) = theirs else {
        return Ok((Some(before.map_or(Update::Removed(()), Update::Text)), None));
    };

    let began = if is_ours_changed { turn.text(page, base.as_deref()).await? } else { before.clone() };
    let (page, version) = ours.map_or_else(|| (page.clone(), 0), |entry| (entry.page, entry.version));
    blocking(move || {
        Ok(match wiki::synced(began.as_deref(), before.as_deref(), theirs.as_deref()) {
            Err(_) => (before.map(Update::Conflict), None),
            Ok(Some(text)) if let Err(refusal) = wiki::check_page(&text) => {
                (Some(Update::Refusal(refusal.to_string())), None)
            }
            Ok(after) => {
                let update =
                    after.clone().filter(|_| after != theirs).map_or(Update::Agreed(()), Update::Text);
                (Some(update), (before != after).then_some(Outcome { page, version, before, after }))
            }
        })
    })
    .await
}

/// Takes back the changes that another file is in the way of, so that the rest can be made. Returns whether there were any.
fn refuse_around(path: &str, changes: &mut Vec<Outcome>, updates: &mut [pb::PageUpdate]) -> bool {
    let is_near = |file: String| Path::new(&file).starts_with(path) || Path::new(path).starts_with(&file);
    let refused: HashSet<_> =
        changes.extract_if(.., |it| is_near(it.page.file())).map(|it| it.page.key()).collect();
    for earlier in updates {
        if let Some(page) = earlier.page.parse().ok().filter(|page: &PageName| refused.contains(&page.key()))
        {
            *earlier = update(&page, Update::Refusal(Error::InTheWay(path.into()).to_string()), false);
        }
    }
    !refused.is_empty()
}

fn update(page: &PageName, outcome: Update, taken: bool) -> pb::PageUpdate {
    pb::PageUpdate { page: page.to_string(), outcome: Some(outcome), taken }
}
