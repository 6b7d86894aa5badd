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
    /// That of `before`, or 0.
    pub(crate) version: u32,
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

    /// The page of just that name, with no change yet.
    pub(crate) async fn as_it_is(&self, name: PageName) -> Result<Outcome, Error> {
        let (entry, before) = self.index.page(&name).await?.unzip();
        let (page, version) = entry.map_or((name, 0), |entry| (entry.page, entry.version));
        Ok(Outcome { page, version, after: before.clone(), before })
    }

    /// It has yet to be held against who may change what.
    pub(crate) async fn outcome(&self, by: &Actor, typed: PageName, edit: Edit) -> Result<Outcome, Error> {
        if !matches!(edit, Edit::Replace { base: 0, text: Some(_) }) {
            // A short name may come to mean another page between a read and a write.
            match self.find(&typed).await {
                Ok(page) if page.key() != typed.key() => return Err(Rejection::ShortName(typed, page).into()),
                Err(Error::Rejected(_)) if matches!(edit, Edit::Append(_)) => {}
                found => _ = found?,
            }
        }

        let now = self.as_it_is(typed).await?;
        let after = match edit {
            Edit::Append(lines) => Some(wiki::appended(now.before.as_deref().unwrap_or_default(), &lines)),
            Edit::Replace { mut text, base } => {
                // A model can't see a byte-order mark or a line's end, so it never means to change one.
                if let (Some(before), Some(text), false) = (&now.before, &mut text, by.is_person()) {
                    *text = wiki::in_style_of(before, text);
                }
                self.replaced(&now, text, base).await?
            }
        };
        Ok(Outcome { after, ..now })
    }

    async fn replaced(
        &self,
        now: &Outcome,
        text: Option<String>,
        base: u32,
    ) -> Result<Option<String>, Error> {
        let (page, version, current) = (now.page.clone(), now.version, now.before.clone());
        let began = match base {
            _ if base == version => return Ok(text),
            0 if text == current => return Ok(text),
            0 => return Err(Rejection::PageExists { page, version }.into()),
            _ => self.version(&page, base).await?.1,
        };
        let merged =
            blocking(move || Ok(wiki::reconcile(began.as_deref(), current.as_deref(), text.as_deref())))
                .await?;
        let refusal = if version == 0 {
            Rejection::PageRemoved(page)
        } else {
            Rejection::PageConflict { page, version }
        };
        Ok(merged.map_err(|Conflict| refusal)?)
    }
}
