//! What some commits change of the wiki's pages.

use std::collections::BTreeMap;

use fleet_core::hash::CommitId;
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_core::wiki::PageName;
use fleet_git::{Repository, Revision};

use crate::Error;

/// How many pages are read at once.
const READ_TOGETHER: usize = 256;

pub(super) struct News {
    pub(super) tip: CommitId,
    pub(super) revisions: Vec<Revision>,
    /// Each changed page as it is at the tip, unless it has been removed.
    pub(super) pages: BTreeMap<PageName, Option<String>>,
}

impl News {
    /// Refuses a page that isn't text, and pages that together have more than `most` bytes.
    pub(super) async fn read(
        repository: &Repository,
        from: Option<CommitId>,
        tip: CommitId,
        most: u64,
    ) -> Result<Self, Error> {
        let revisions = repository.revisions(from, tip).await?;
        let latest: BTreeMap<_, _> = revisions.iter().flat_map(Revision::pages).collect();

        let mut pages: BTreeMap<_, _> = latest.keys().map(|page| (page.clone(), None)).collect();
        let (kept, mut bytes) =
            (Vec::from_iter(latest.into_iter().filter_map(|(page, object)| Some((page, object?)))), 0);
        for some in kept.chunks(READ_TOGETHER) {
            let objects: Vec<_> = some.iter().map(|(_, object)| *object).collect();
            for ((page, _), contents) in
                some.iter().zip(repository.contents(&objects, limits::TEXT_BYTES).await?)
            {
                let text = as_text(page, contents)?;
                bytes += text.len() as u64;
                pages.insert(page.clone(), Some(text));
            }
            if bytes > most {
                return Err(Rejection::TooLarge { what: "the change to the wiki", limit: most }.into());
            }
        }
        Ok(Self { tip, revisions, pages })
    }

    /// Of every file that it changes, page or not.
    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.revisions.iter().flat_map(|revision| &revision.changes).map(|(path, _)| path.as_str())
    }
}

/// No contents stands for too many.
pub(super) fn as_text(page: &PageName, contents: Option<Vec<u8>>) -> Result<String, Error> {
    let too_large = Rejection::TooLarge { what: "the page", limit: limits::TEXT_BYTES };
    let bytes = contents.ok_or_else(|| about(page, too_large))?;
    String::from_utf8(bytes).map_err(|_| about(page, "it isn't UTF-8 text; save it as UTF-8"))
}

pub(super) fn about(page: &PageName, problem: impl ToString) -> Error {
    Error::BadRequest(format!("{}: {}", page.file(), problem.to_string()))
}
