//! Reading and writing pages, and people's clones of the wiki.

mod proposals;
mod sync;

use std::sync::Arc;

use fleet_core::actor::Actor;
use fleet_core::brief::shared_rules;
use fleet_core::hash::CommitId;
use fleet_core::limits::FOUND;
use fleet_core::rejection::Rejection;
use fleet_core::search::Question;
use fleet_core::wiki::{self, Edit, PageName};
use fleet_git::Scrutiny;
use fleet_proto::page_edit::Change;
use fleet_proto::{self as pb, to_timestamp};
use jiff::Timestamp;
use tokio::io::AsyncBufRead;

use super::Api;
use crate::Error;
use crate::wiki::{Entry, main_ref};

const LOGGED: u32 = 50;
const MOST: u32 = 10_000;

impl Api {
    /// Finishes whatever a crash cut short.
    pub(crate) async fn open_wiki(self: Arc<Self>) -> Result<(), Error> {
        if let Err(error) = self.wiki.rules().await {
            tracing::error!(%error, "the wiki can't be opened");
        }
        Ok(())
    }

    pub(super) async fn list_pages(&self) -> Result<pb::Revisions, Error> {
        Ok(describe_all(self.wiki.turn().await?.index.pages().await?))
    }

    pub(super) async fn read_page(&self, request: pb::ReadPageRequest) -> Result<pb::Page, Error> {
        let turn = self.wiki.turn().await?;
        let page = turn.find(&PageName::typed(&request.page)?).await?;
        let found = match request.version {
            Some(version) => turn.version(&page, version).await.map(|(entry, text)| Some((entry, text?)))?,
            None => turn.index.page(&page).await?,
        };
        let (entry, text) = found.ok_or_else(|| Rejection::PageRemoved(page.clone()))?;

        Ok(pb::Page {
            revision: Some(describe(entry)),
            links: wiki::links(&text).iter().map(PageName::to_string).collect(),
            backlinks: turn.index.backlinks(&page).await?.iter().map(|it| it.page.to_string()).collect(),
            text,
        })
    }

    pub(super) async fn write_page(&self, by: Actor, request: pb::PageEdit) -> Result<pb::Written, Error> {
        let (page, edit) = parse(&request)?;
        let mut turn = self.wiki.turn().await?;
        let outcome = turn.outcome(&by, page, edit.clone()).await?;
        wiki::check_change(&by, &outcome.page, outcome.before.as_deref(), outcome.after.as_deref())?;

        let merged =
            matches!(edit, Edit::Replace { base: base @ 1.., .. } if ![0, base].contains(&outcome.version));
        let page = outcome.page.clone();
        turn.commit((&by, &request.note), &[outcome], None).await?;

        let standing = turn.index.page(&page).await?.map(|(entry, _)| entry);
        Ok(pb::Written {
            revision: standing.or(turn.index.log(Some(&page), 1).await?.pop()).map(describe),
            merged,
        })
    }

    pub(super) async fn search_pages(&self, request: pb::SearchPagesRequest) -> Result<pb::Revisions, Error> {
        Rejection::check_text("the query", &request.query)?;
        let index = self.wiki.turn().await?.index;
        let found =
            index.search(Question::new(&request.query), request.limit.unwrap_or(FOUND).min(MOST)).await?;
        let describe = |(entry, excerpt)| pb::Revision { excerpt: Some(excerpt), ..describe(entry) };
        Ok(pb::Revisions { revisions: found.into_iter().map(describe).collect() })
    }

    pub(super) async fn page_log(&self, request: pb::PageLogRequest) -> Result<pb::Revisions, Error> {
        let turn = self.wiki.turn().await?;
        let page = match request.page {
            Some(typed) => Some(turn.find(&PageName::typed(&typed)?).await?),
            None => None,
        };
        Ok(describe_all(turn.index.log(page.as_ref(), request.limit.unwrap_or(LOGGED).min(MOST)).await?))
    }

    pub(super) async fn shared_rules(&self) -> Result<pb::SharedRules, Error> {
        Ok(pb::SharedRules { text: shared_rules(&self.wiki.rules().await?).unwrap_or_default() })
    }

    pub(super) async fn wiki_refs(&self) -> Result<pb::Refs, Error> {
        let tip = self.wiki.turn().await?.tip.to_string();
        let (id, name, trunk) = (wiki::REPO.to_string(), wiki::REPO_NAME.into(), wiki::BRANCH.into());
        let repo = pb::Repo { id, name, trunk, tip: tip.clone(), ..Default::default() };
        Ok(pb::Refs { repo: Some(repo), refs: [(main_ref(), tip)].into() })
    }

    /// The hub merges a push that is behind, since a person could never pull faster than agents write.
    pub(super) async fn push_to_wiki(
        &self,
        by: Actor,
        (branch, theirs): (&str, CommitId),
        bundle: impl AsyncBufRead + Unpin,
    ) -> Result<pb::PushReply, Error> {
        if branch != wiki::BRANCH {
            return Err(Error::BadRequest(format!("the wiki has only the branch {}", wiki::BRANCH)));
        }
        let old = Some(self.wiki.turn().await?.tip);
        let repository = self.hub.import(wiki::REPO, bundle, Scrutiny::Strict).await?;
        repository.verify_complete(theirs, old).await?;

        self.wiki.turn().await?.merge(&by, theirs).await?;
        Ok(pb::PushReply { commits: repository.count(old, theirs).await? })
    }
}

fn parse(request: &pb::PageEdit) -> Result<(PageName, Edit), Error> {
    let edit = match request.change.clone().ok_or(Rejection::Empty("the edit"))? {
        Change::Text(text) => {
            wiki::check_page(&text).map(|()| Edit::Replace { text: Some(text), base: request.base })
        }
        Change::Append(lines) => Rejection::check_text("the text", &lines).map(|()| Edit::Append(lines)),
        Change::Remove(()) => Ok(Edit::Replace { text: None, base: request.base }),
    };
    Ok((PageName::typed(&request.page)?, edit?))
}

fn describe_all(entries: Vec<Entry>) -> pb::Revisions {
    pb::Revisions { revisions: entries.into_iter().map(describe).collect() }
}

fn describe(entry: Entry) -> pb::Revision {
    pb::Revision {
        page: entry.page.to_string(),
        version: entry.version,
        author: entry.author,
        time: Timestamp::from_second(entry.second).ok().map(to_timestamp),
        note: entry.note,
        commit: entry.commit,
        removed: entry.object.is_none(),
        shared_rules: entry.is_rules,
        excerpt: None,
    }
}
