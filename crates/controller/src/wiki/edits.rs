//! Finding pages and their earlier texts, and working out what an edit would make of one.

use fleet_core::actor::Actor;
use fleet_core::limits;
use fleet_core::rejection::{Kind, Rejection};
use fleet_core::wiki::{self, Conflict, Edit, PageName};

use super::news::as_text;
use super::{Entry, Turn};
use crate::Error;
use crate::error::blocking;

/// What is to become of a page. Nothing stands for one that isn't there.
pub(crate) struct Outcome {
    pub(crate) page: PageName,
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
}

impl Turn<'_> {
    /// The name of the page that a name or a link means, which may have been removed.
    pub(crate) async fn find(&self, typed: &PageName) -> Result<PageName, Error> {
        if let Some((entry, _)) = self.index.page(typed).await? {
            return Ok(entry.page);
        }
        let pages: Vec<_> = self.index.pages().await?.into_iter().map(|entry| entry.page).collect();
        let removed = self.index.log(Some(typed), 1).await?.pop().map(|entry| entry.page);
        let unknown = || Rejection::unknown(Kind::Page, typed.as_str(), pages.iter().map(PageName::as_str));
        Ok(removed.or_else(|| typed.among(&pages).cloned()).ok_or_else(unknown)?)
    }

    /// With no text if that version removed it.
    pub(crate) async fn version(
        &self,
        page: &PageName,
        version: u32,
    ) -> Result<(Entry, Option<String>), Error> {
        let entry = self.index.version(page, version).await?;
        let entry = entry.ok_or_else(|| Rejection::NoVersion { page: page.clone(), version })?;
        let text = self.text(page, entry.object.as_deref()).await?;
        Ok((entry, text))
    }

    pub(crate) async fn text(&self, page: &PageName, object: Option<&str>) -> Result<Option<String>, Error> {
        let contents = self.wiki.repository.contents(object.as_slice(), limits::TEXT_BYTES).await?;
        contents.into_iter().next().map(|contents| as_text(page, contents)).transpose()
    }

    /// It has yet to be held against who may change what.
    pub(crate) async fn outcome(&self, by: &Actor, typed: PageName, edit: Edit) -> Result<Outcome, Error> {
        let must_exist = matches!(edit, Edit::Replace { base: 1.., .. } | Edit::Replace { text: None, .. });
        let name = if must_exist { self.find(&typed).await? } else { typed };
        let (entry, before) = self.index.page(&name).await?.unzip();
        let (page, version) = entry.map_or((name, None), |entry| (entry.page, Some(entry.version)));

        let (mut text, base) = match edit {
            Edit::Replace { text, base } => (text, base),
            Edit::Append(lines) => {
                let after = Some(wiki::appended(before.as_deref().unwrap_or_default(), &lines));
                return Ok(Outcome { page, before, after });
            }
        };
        // A model can't see a byte-order mark or a line's end, so it never means to change one.
        if let (Some(before), Some(text), false) = (&before, &mut text, by.is_person()) {
            *text = wiki::in_style_of(before, text);
        }
        let began = match base {
            0 => None,
            _ if Some(base) == version => before.clone(),
            _ => self.version(&page, base).await?.1,
        };

        let (merged, before) = blocking(move || {
            Ok((wiki::reconcile(began.as_deref(), before.as_deref(), text.as_deref()), before))
        })
        .await?;
        match (merged, version) {
            (Ok(after), _)
                if base > 0 || after.is_some() && version.is_none() || after == before && !must_exist =>
            {
                Ok(Outcome { page, before, after })
            }
            (_, None) => Err(Rejection::PageRemoved(page).into()),
            (Err(Conflict), Some(version)) if base > 0 => {
                Err(Rejection::PageConflict { page, version }.into())
            }
            (_, Some(version)) => Err(Rejection::PageExists { page, version }.into()),
        }
    }
}
