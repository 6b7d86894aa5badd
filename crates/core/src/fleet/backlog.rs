//! Issues as a repository's backlog, and what is known of its forge.

use super::Fleet;
use crate::autonomy::Autonomy;
use crate::event::EventKind;
use crate::id::RepoId;
use crate::limits;
use crate::name::Name;
use crate::past::Past;
use crate::plan::{Draft, Fate};
use crate::pull::Source;
use crate::rejection::Rejection;
use crate::repo::{Repo, Target};
use crate::text::clip;

impl Fleet {
    pub(super) fn set_backlog(&mut self, name: &Name, label: Option<String>) -> Result<(), Rejection> {
        let repo = Repo { backlog: label, ..self.repo_named(name.as_str())?.clone() };
        if let Some(label) = &repo.backlog {
            Rejection::check_size("the label", label, limits::KEY_BYTES)?;
            repo.open_backlog().ok_or_else(|| Rejection::BacklogWithoutPulls(name.clone()))?;
        }
        self.record(
            EventKind::RepoChanged,
            name,
            format!("backlog: {}", repo.backlog.as_deref().unwrap_or("none")),
        );
        self.keep_repo(repo);
        Ok(())
    }

    /// Its plan needs no approval, as nothing comes of it but a pull request.
    pub(super) fn take_issue(&mut self, draft: Draft, number: u64, past: &dyn Past) -> Result<(), Rejection> {
        let name = draft.repo.clone().ok_or(Rejection::NeedsRepo("an issue"))?;
        if self.repo_named(name.as_str())?.autonomy != Autonomy::Pr {
            return Err(Rejection::BacklogWithoutPulls(name));
        }
        self.submit(draft, past)?;

        let made = self.decision.applied.iter().find(|applied| applied.fate == Fate::Created);
        if let Some(target) = made.and_then(|made| self.tasks.get(&made.id)?.target.clone()) {
            self.update_pull(&target, |pull| pull.issue = Some(Source { number, is_told: false }));
        }
        Ok(())
    }

    pub(super) fn issue_told(&mut self, target: &Target) {
        if self.is_over(target) {
            self.update_pull(target, |pull| pull.issue.iter_mut().for_each(|issue| issue.is_told = true));
        }
    }

    /// A new token may mend any push or fetch that has failed.
    pub(super) fn note_forge(&mut self, host: &Name, is_set: bool) {
        self.record(if is_set { EventKind::ForgeAdded } else { EventKind::ForgeRemoved }, host, "");
        self.lanes.values_mut().for_each(|lane| lane.try_again(self.now));
    }

    pub(super) fn note_forge_trouble(&mut self, repo: RepoId, trouble: Option<String>) {
        let trouble = trouble.map(|trouble| clip(&trouble, 1000).into_owned());
        let Some(repo) = self.repos.get(&repo).filter(|repo| repo.forge_trouble != trouble).cloned() else {
            return;
        };
        if let (None, Some(trouble)) = (&repo.forge_trouble, &trouble) {
            self.record(EventKind::ForgeFailed, &repo.name, trouble.clone());
        }
        self.keep_repo(Repo { forge_trouble: trouble, ..repo });
    }
}
