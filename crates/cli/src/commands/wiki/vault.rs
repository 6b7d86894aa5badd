//! A person's folder of pages, and what was last agreed about each.
//!
//! A file is replaced or removed only while it still has the text that the wiki was told of.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fleet_core::rejection::Rejection;
use fleet_core::wiki::PageName;
use fleet_git::blob_id;
use fleet_link::disk;
use fleet_proto::HeldPage;
use fleet_proto::held_page::State;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::read;

const LEDGER: &str = ".fleet-sync.json";
/// Ends the name of a file that has the wiki's side of a conflict. Such a file is no page.
const CONFLICT: &str = ".fleet-conflict";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Agreed {
    page: PageName,
    /// The blob that both sides last had.
    base: Option<String>,
    /// That of the wiki's side of a conflict, which becomes the base once its file has been deleted.
    shown: Option<String>,
}

pub(super) struct Vault {
    root: PathBuf,
    /// By the page's key, as the next two are.
    ledger: BTreeMap<String, Agreed>,
    /// Each file at the last survey, with its blob.
    found: BTreeMap<String, (PageName, String)>,
    /// What keeps a page out of step, by its file.
    pub(super) troubles: BTreeMap<String, String>,
    /// The system lets go of it when the process ends.
    _lock: std::fs::File,
}

impl Vault {
    pub(super) fn open(folder: &Path) -> Result<Self, Failure> {
        fs_err::create_dir_all(folder)?;
        let (root, lock) = (fs_err::canonicalize(folder)?, std::fs::File::open(folder)?);
        lock.try_lock().map_err(|_| Failure::new(format!("another sync has {}", folder.display())))?;
        let ledger = disk::read_json(&root.join(LEDGER))?.unwrap_or_default();
        Ok(Self { root, ledger, found: BTreeMap::new(), troubles: BTreeMap::new(), _lock: lock })
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Every page that it has or had.
    pub(super) fn survey(&mut self) -> Result<Vec<HeldPage>, Failure> {
        (self.found, self.troubles) = Default::default();
        let mut pages: BTreeMap<_, _> =
            self.ledger.iter().map(|(key, it)| (key.clone(), vec![it.page.clone()])).collect();
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for page in self.files() {
            files.entry(page.key()).or_default().push(page);
        }
        pages.extend(files);

        let mut held = Vec::new();
        for (key, names) in pages {
            let state = self.state(&key, &names).unwrap_or_else(|trouble| {
                self.troubles.insert(names[0].file(), trouble.message);
                State::Withheld(())
            });
            let base = self.ledger.get(&key).and_then(|agreed| agreed.base.clone());
            held.push(HeldPage { page: names[0].to_string(), base, state: Some(state) });
        }
        Ok(held)
    }

    fn files(&mut self) -> Vec<PageName> {
        let is_seen =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !is_hidden(entry.file_name().as_ref());
        let mut pages = Vec::new();
        for entry in disk::walk(&self.root).into_iter().filter_entry(is_seen) {
            // A page that it had is looked for by its name in any case, so none of those is taken for removed.
            let Ok(entry) = entry
                .map_err(|error| self.troubles.insert("a folder".into(), io::Error::from(error).to_string()))
            else {
                continue;
            };
            let path = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
            if path.extension() != Some("md".as_ref()) || entry.file_type().is_dir() {
                continue;
            }
            match path.to_str().and_then(PageName::of_file) {
                Some(page) if page.as_str().ends_with(CONFLICT) => {}
                Some(page) => pages.push(page),
                None => {
                    _ = self.troubles.insert(path.display().to_string(), "no page can have that name".into())
                }
            }
        }
        pages
    }

    fn state(&mut self, key: &str, names: &[PageName]) -> Result<State, Failure> {
        let page = match names {
            [one, other, ..] => return Err(Rejection::PageClash(one.clone(), other.clone()).into()),
            _ => &names[0],
        };
        if self.root.join(beside(page)).exists() {
            return Err(Failure::new(conflict_advice(page)));
        }
        let base = self.ledger.get_mut(key).and_then(|agreed| {
            agreed.base = agreed.shown.take().or(agreed.base.take());
            agreed.base.clone()
        });
        let Some(text) = self.read(page)? else { return Ok(State::Removed(())) };

        let blob = blob_id(text.as_bytes())?;
        self.found.insert(key.into(), (page.clone(), blob.clone()));
        Ok(if base == Some(blob) { State::Unchanged(()) } else { State::Text(text) })
    }

    /// Refuses a link, and whatever lies behind one.
    fn read(&self, page: &PageName) -> Result<Option<String>, Failure> {
        let path = self.root.join(page.file());
        if path.ancestors().take_while(|it| *it != self.root).any(Path::is_symlink) {
            return Err(Failure::new("it is a link, or behind one"));
        }
        match disk::if_exists(path.metadata())? {
            Some(facts) if !facts.is_file() => Err(Failure::new("it is not a plain file")),
            facts => facts.map(|_| read::page(&path)).transpose(),
        }
    }

    /// The wiki has the file as it was at the survey.
    pub(super) fn agree(&mut self, page: &PageName) {
        let base = self.found.get(&page.key()).map(|(_, blob)| blob.clone());
        self.note(page, base, None);
    }

    pub(super) fn forget(&mut self, page: &PageName) {
        self.note(page, None, None);
    }

    /// Writes or removes its file. If that has been saved since the survey it is left, and the next round merges it.
    pub(super) fn replace(&mut self, page: &PageName, text: Option<&str>) -> Result<bool, Failure> {
        let (path, surveyed) =
            (self.root.join(page.file()), self.found.get(&page.key()).map(|it| it.1.clone()));
        let is_as_surveyed =
            || Ok::<_, Failure>(self.read(page)?.map(|it| blob_id(it.as_bytes())).transpose()? == surveyed);
        if page.as_str().ends_with(CONFLICT) {
            return Err(Failure::new("its name is that of a conflict's file; rename it in the wiki"));
        }
        if !is_as_surveyed()? {
            return Ok(false);
        }
        let new = text.map(|text| stage(&path, text)).transpose()?;
        match new {
            _ if !is_as_surveyed()? => return Ok(false),
            Some(new) => _ = new.persist(&path).map_err(io::Error::from)?,
            None => fs_err::remove_file(&path)?,
        }
        disk::sync_name(&path)?;
        self.note(page, text.map(|text| blob_id(text.as_bytes())).transpose()?, None);
        Ok(true)
    }

    /// Puts the wiki's text beside the page, which stays as it is.
    pub(super) fn show_conflict(&mut self, page: &PageName, text: &str) -> Result<(), Failure> {
        let path = self.root.join(beside(page));
        stage(&path, text)?.persist_noclobber(&path).map_err(io::Error::from)?;
        disk::sync_name(&path)?;

        let base = self.ledger.get(&page.key()).and_then(|agreed| agreed.base.clone());
        self.note(page, base, Some(blob_id(text.as_bytes())?));
        self.troubles.insert(page.file(), conflict_advice(page));
        Ok(())
    }

    fn note(&mut self, page: &PageName, base: Option<String>, shown: Option<String>) {
        match base.is_some() || shown.is_some() {
            true => self.ledger.insert(page.key(), Agreed { page: page.clone(), base, shown }),
            false => self.ledger.remove(&page.key()),
        };
    }

    pub(super) fn save(&self) -> Result<(), Failure> {
        let path = self.root.join(LEDGER);
        if disk::read_json(&path)?.as_ref() != Some(&self.ledger) {
            disk::write_json(&path, &self.ledger)?;
        }
        Ok(())
    }
}

/// Whether any part of it starts with a dot, as Obsidian's own folders do.
pub(super) fn is_hidden(path: &Path) -> bool {
    path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
}

/// A hidden file beside `path`, with its permissions and on the disk.
fn stage(path: &Path, text: &str) -> io::Result<tempfile::NamedTempFile> {
    fs_err::create_dir_all(path.with_file_name(""))?;
    let permissions = path.metadata().map_or(PermissionsExt::from_mode(0o666), |facts| facts.permissions());
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(path.with_file_name(""))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all().map(|()| file)
}

fn beside(page: &PageName) -> String {
    format!("{page}{CONFLICT}.md")
}

fn conflict_advice(page: &PageName) -> String {
    format!(
        "the wiki's differs in the same place; take what you want from {}, and then delete that",
        beside(page)
    )
}
