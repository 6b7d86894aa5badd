//! The wiki: a repository on the hub, and an index that follows it.
//!
//! The repository is the record. Callers take turns, in memory, so nothing stays locked after a crash. A turn that
//! was cut short leaves the index and the core behind the repository, and the next turn brings them up to it.

mod edits;
mod index;
mod news;

use std::collections::HashSet;
use std::path::PathBuf;

use fleet_core::actor::Actor;
use fleet_core::hash::CommitId;
use fleet_core::id::ProposalId;
use fleet_core::input::Input;
use fleet_core::text::{headline, some_of};
use fleet_core::wiki::{BRANCH, PageName, is_rules};
use fleet_core::{Fleet, limits};
use fleet_git::Repository;
use tokio::sync::{Mutex, MutexGuard};

pub(crate) use self::edits::Outcome;
pub(crate) use self::index::{Entry, Index};
use self::news::News;
use crate::state::State;
use crate::{Error, room};

pub(crate) struct Wiki {
    repository: Repository,
    index_file: PathBuf,
    state: State,
    /// Unset unless the index and the core are known to be at that commit.
    settled: Mutex<Option<(Index, CommitId)>>,
}

/// Whoever has it is alone with the wiki.
pub(crate) struct Turn<'a> {
    wiki: &'a Wiki,
    settled: MutexGuard<'a, Option<(Index, CommitId)>>,
    pub(crate) index: Index,
    pub(crate) tip: CommitId,
}

impl Wiki {
    pub(crate) fn new(repository: Repository, index_file: PathBuf, state: State) -> Self {
        Self { repository, index_file, state, settled: Mutex::default() }
    }

    /// It is made when it is first used.
    pub(crate) fn exists(&self) -> bool {
        self.repository.path().exists()
    }

    pub(crate) async fn turn(&self) -> Result<Turn<'_>, Error> {
        let mut settled = self.settled.lock().await;
        let (index, tip) = match settled.clone() {
            Some(known) => known,
            None => settled.insert(self.settle().await?).clone(),
        };
        Ok(Turn { wiki: self, settled, index, tip })
    }

    /// Each page of shared rules, with its text.
    pub(crate) async fn rules(&self) -> Result<Vec<(PageName, String)>, Error> {
        if self.exists() { self.turn().await?.index.rules().await } else { Ok(Vec::new()) }
    }

    async fn settle(&self) -> Result<(Index, CommitId), Error> {
        self.repository.create().await?;
        let tip = match self.repository.resolve(&main_ref()).await? {
            Some(tip) => tip,
            None => {
                let first = self.repository.begin().await?;
                self.repository.set_ref(&main_ref(), first).await.map(|()| first)?
            }
        };

        let index = Index::open(self.index_file.clone()).await?;
        let known = index.tip().await?;
        if known != Some(tip) {
            index.take(News::read(&self.repository, known, tip, u64::MAX).await?).await?;
        }
        if let Some(latest) = index.log(None, 1).await?.pop() {
            self.state.decide(Actor::Fleet, Input::WikiMoved { tip, pages: latest.page.to_string() }).await?;
        }
        self.close_decided(&index).await.map(|()| (index, tip))
    }

    async fn close_decided(&self, index: &Index) -> Result<(), Error> {
        let open =
            self.state.read(|fleet: &Fleet| Vec::from_iter(fleet.proposals().iter().map(|it| it.id))).await?;
        for (id, is_accepted) in open.into_iter().flat_map(|id| [(id, true), (id, false)]) {
            if index.has_note_of_person(decision_note(id, is_accepted)).await? {
                self.state.decide(Actor::Fleet, Input::CloseProposal { id, is_accepted }).await?;
            }
        }
        Ok(())
    }
}

impl Turn<'_> {
    /// Writes all of them as one commit, or none. `closes` is the proposal that this decides, and whether it is accepted.
    pub(crate) async fn commit(
        &mut self,
        (by, note): (&Actor, &str),
        changes: &[Outcome],
        closes: Option<(ProposalId, bool)>,
    ) -> Result<(), Error> {
        let changed = changes.iter().filter(|change| change.before != change.after);
        let files: Vec<_> = changed.map(|change| (change.page.file(), change.after.as_deref())).collect();
        if files.is_empty() {
            return Ok(());
        }
        let repository = &self.wiki.repository;
        room::require(
            repository.path(),
            files.iter().flat_map(|(_, text)| *text).map(|it| it.len() as u64).sum(),
        )?;

        let note = match (closes, headline(note)) {
            (Some((id, is_accepted)), _) => decision_note(id, is_accepted),
            (None, note) if note.is_empty() => {
                format!("Edit {}", some_of(files.iter().map(|it| it.0.clone()), files.len()))
            }
            (None, note) => note,
        };
        let new = repository.revise(self.tip, (&by.to_string(), &note), &files).await?;
        let news = News::read(repository, Some(self.tip), new, limits::PAGES_BYTES).await?;
        // Git makes way for a folder by deleting a file of that name, and the other way round.
        let meant: HashSet<_> = files.iter().map(|(file, _)| file.as_str()).collect();
        if let Some(lost) = news.paths().find(|path| !meant.contains(path)) {
            return Err(Error::InTheWay(lost.into()));
        }
        self.advance(by, news, closes).await
    }

    /// Takes a person's commits, which the repository has already.
    pub(crate) async fn merge(&mut self, by: &Actor, theirs: CommitId) -> Result<(), Error> {
        let repository = &self.wiki.repository;
        let conflict = |paths: Vec<String>| {
            Error::Conflict(format!(
                "it conflicts with the hub's in {}",
                some_of(paths.iter().cloned(), paths.len())
            ))
        };
        let subjects = repository.revisions(Some(self.tip), theirs).await?.into_iter().map(|it| it.subject);
        let subjects: Vec<_> = subjects.filter(|subject| !subject.starts_with("Merge ")).collect();
        let note =
            subjects.into_iter().reduce(|all, next| all + "; " + &next).unwrap_or("Merge a clone".into());
        let new = repository
            .carry_on(self.tip, theirs, (&by.to_string(), &headline(&note)))
            .await?
            .map_err(conflict)?;
        if new == self.tip {
            return Ok(());
        }

        // Whoever makes rules of a page must have seen all of it.
        let news = News::read(repository, Some(self.tip), new, limits::PAGES_BYTES).await?;
        let (unseen, rules) =
            (repository.changed_paths(theirs, &new.to_string()).await?, self.index.rules().await?);
        let is_made_rules = |file: &String| {
            let page = PageName::of_file(file).filter(|page| rules.iter().all(|(known, _)| known != page));
            page.and_then(|page| news.pages.get(&page)?.as_deref()).is_some_and(is_rules)
        };
        match unseen.into_iter().find(is_made_rules) {
            Some(file) => Err(conflict(vec![file])),
            None => self.advance(by, news, None).await,
        }
    }

    async fn advance(
        &mut self,
        by: &Actor,
        news: News,
        closes: Option<(ProposalId, bool)>,
    ) -> Result<(), Error> {
        let news = self.index.check(news).await?;
        let (tip, pages) = (news.tip, some_of(news.pages.keys().map(PageName::to_string), news.pages.len()));

        *self.settled = None;
        self.wiki.repository.set_ref(&main_ref(), tip).await?;
        self.index.take(news).await?;
        self.wiki.state.decide(by.clone(), Input::WikiMoved { tip, pages }).await?;
        if let Some((id, is_accepted)) = closes {
            self.wiki.state.decide(by.clone(), Input::CloseProposal { id, is_accepted }).await?;
        }
        (*self.settled, self.tip) = (Some((self.index.clone(), tip)), tip);
        Ok(())
    }
}

pub(crate) fn main_ref() -> String {
    format!("refs/heads/{BRANCH}")
}

fn decision_note(id: ProposalId, is_accepted: bool) -> String {
    format!("{} proposal {id}", if is_accepted { "Accept" } else { "Reject" })
}
