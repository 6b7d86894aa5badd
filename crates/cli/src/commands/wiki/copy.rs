//! A session's copy of the wiki, which its node fetched before it began. It is read while the controller is away.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fleet_core::hash::CommitId;
use fleet_core::limits;
use fleet_core::rejection::{Kind, Rejection};
use fleet_core::search::Question;
use fleet_core::wiki::{self, PageName};
use fleet_git::{File, Repository};
use fleet_proto::{Page, Revision};
use fleet_worker_node::inside::Session;

use crate::failure::Failure;

pub(super) struct Copy(Repository, CommitId);

impl Copy {
    pub(super) fn of(session: &Session) -> Option<Self> {
        session.wiki_copy().map(|(mirror, commit)| Self(mirror, commit))
    }

    pub(super) async fn list(&self) -> Result<Vec<Revision>, Failure> {
        Ok(self.files().await?.keys().map(named).collect())
    }

    pub(super) async fn read(&self, typed: &str) -> Result<Page, Failure> {
        let files = self.files().await?;
        let unknown = || Rejection::unknown(Kind::Page, typed, files.keys().map(PageName::as_str));
        let page = PageName::typed(typed)?.among(files.keys()).ok_or_else(unknown)?;

        let text = String::from_utf8_lossy(&self.0.read(&files[page]).await?).into_owned();
        let revisions = self.0.revisions(None, self.1).await?;
        let names = revisions
            .iter()
            .flat_map(|it| it.pages())
            .map(|(name, _)| name)
            .filter(|it| it.key() == page.key());
        let version =
            (1..).zip(names).filter(|(_, name)| name == page).last().map_or(0, |(version, _)| version);
        Ok(Page {
            revision: Some(Revision { version, shared_rules: wiki::is_rules(&text), ..named(page) }),
            links: wiki::links(&text).iter().map(PageName::to_string).collect(),
            backlinks: Vec::new(),
            text,
        })
    }

    /// With no index, it goes by how many of the words a page has.
    pub(super) async fn search(&self, query: &str, limit: Option<u32>) -> Result<Vec<Revision>, Failure> {
        let (question, files) = (Question::new(query), self.files().await?);
        let objects: Vec<_> = files.values().map(|file| file.object.as_str()).collect();
        let mut found = Vec::new();
        for (page, contents) in files.keys().zip(self.0.contents(&objects, limits::TEXT_BYTES).await?) {
            let text = String::from_utf8_lossy(contents.as_deref().unwrap_or_default());
            if let hits @ 1.. = question.hits(page.as_str()) + question.hits(&text) {
                found.push((hits, Revision { excerpt: Some(question.excerpt(&text)), ..named(page) }));
            }
        }
        found.sort_by_key(|(hits, _)| Reverse(*hits));
        Ok(found.into_iter().map(|(_, page)| page).take(limit.unwrap_or(limits::FOUND) as usize).collect())
    }

    async fn files(&self) -> Result<BTreeMap<PageName, File>, Failure> {
        let files = self.0.tree(self.1, &[]).await?;
        Ok(files.into_iter().filter_map(|file| Some((PageName::of_file(&file.path)?, file))).collect())
    }
}

fn named(page: &PageName) -> Revision {
    Revision { page: page.to_string(), ..Revision::default() }
}
