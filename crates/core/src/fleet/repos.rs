//! Adding repositories and branches, setting checks, and people's pushes.

use super::{Fleet, Lane};
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::CommitId;
use crate::id::RepoId;
use crate::limits;
use crate::name::Name;
use crate::pull::Footing;
use crate::rejection::{Kind, Rejection};
use crate::repo::{Branch, Intent, Repo, Target};

impl Fleet {
    pub fn branches(&self) -> impl Iterator<Item = &Branch> {
        self.lanes.values().map(|lane| &lane.branch)
    }

    pub fn branch(&self, target: &Target) -> Option<&Branch> {
        self.lanes.get(target).map(|lane| &lane.branch)
    }

    pub fn repos(&self) -> impl Iterator<Item = &Repo> {
        self.repos.values()
    }

    pub fn repo(&self, id: RepoId) -> Option<&Repo> {
        self.repos.get(&id)
    }

    pub fn repo_named(&self, name: &str) -> Result<&Repo, Rejection> {
        let known = self.repos().map(|repo| repo.name.as_str());
        let found = self.repos().find(|repo| repo.name.as_str() == name);
        found.ok_or_else(|| Rejection::unknown(Kind::Repository, name, known))
    }

    /// Whether the repository could be added, so that the shell can ask before it takes a long upload.
    pub fn validate_repo(&self, repo: &Repo) -> Result<(), Rejection> {
        if self.repo_named(repo.name.as_str()).is_ok() {
            return Err(Rejection::NameTaken { kind: Kind::Repository, name: repo.name.clone() });
        }
        repo.check_autonomy()?;
        validate_check(repo.check.as_deref())
    }

    pub(super) fn add_repo(&mut self, repo: Repo, tip: CommitId) -> Result<(), Rejection> {
        self.validate_repo(&repo)?;

        let branch = Branch::new(repo.trunk_target(), tip);
        self.record(EventKind::RepoAdded, &repo.name, format!("{} is at {tip:.8}", repo.trunk));
        self.keep_repo(repo.clone());
        self.save(Change::Branch(branch.clone()));
        self.lanes.insert(branch.target.clone(), Lane::new(branch));
        self.owe_trunk(&repo.trunk_target(), tip);
        Ok(())
    }

    pub(super) fn set_check(&mut self, name: &Name, check: Option<String>) -> Result<(), Rejection> {
        validate_check(check.as_deref())?;
        self.replace_repo(Repo { check, ..self.repo_named(name.as_str())?.clone() });
        Ok(())
    }

    pub(super) fn keep_repo(&mut self, repo: Repo) {
        self.save(Change::Repo(repo.clone()));
        self.repos.insert(repo.id, repo);
    }

    pub(super) fn replace_repo(&mut self, repo: Repo) {
        let Some(earlier) = self.repos.insert(repo.id, repo.clone()).filter(|earlier| *earlier != repo)
        else {
            return;
        };
        self.record(
            EventKind::RepoChanged,
            &repo.name,
            format!("check: {}", repo.check().map_or("none", |it| it)),
        );

        let targets =
            self.lanes.keys().filter(|target| target.repo == repo.id && earlier.check() != repo.check());
        for target in targets.cloned().collect::<Vec<_>>() {
            self.dissolve(&target, "its checks were changed");
            self.wake_parked(&target);
        }
        self.save(Change::Repo(repo));
    }

    /// Git can't have both a branch and others below it.
    pub(super) fn check_branch<'a>(
        &'a self,
        target: &Target,
        planned: impl IntoIterator<Item = &'a Target>,
    ) -> Result<(), Rejection> {
        let clashes =
            |other: &&Target| other.repo == target.repo && other.branch.clashes_with(&target.branch);
        let clash = if self.lanes.contains_key(target) {
            None
        } else {
            self.lanes.keys().chain(planned).find(clashes)
        };
        clash.map_or(Ok(()), |other| Err(Rejection::BranchClash(target.branch.clone(), other.branch.clone())))
    }

    /// Makes the branch at `start`, or else at trunk's tip, unless it exists.
    pub(super) fn open_branch(&mut self, target: &Target, start: Option<CommitId>) {
        let Some(repo) = self.repos.get(&target.repo).filter(|_| !self.lanes.contains_key(target)) else {
            return;
        };
        let Some(tip) = start.or_else(|| self.tip(&repo.trunk_target())) else { return };

        self.record(EventKind::BranchMade, &repo.name.clone(), format!("{} is at {tip:.8}", target.branch));
        self.lanes.insert(target.clone(), Lane::new(Branch::new(target.clone(), tip)));
        self.promise(target, Intent::from_outside(tip));
    }

    pub(super) fn push(
        &mut self,
        target: &Target,
        old: Option<CommitId>,
        new: CommitId,
    ) -> Result<(), Rejection> {
        match self.lanes.get(target).map(|lane| &lane.branch) {
            Some(Branch { intent: Some(_), .. }) => return Err(Rejection::Landing),
            Some(Branch { pull: Some(pull), .. }) if pull.footing == Footing::Unknown => {
                return Err(Rejection::NothingToPull("its branch has yet to be made"));
            }
            branch if branch.map(|it| it.tip) != old => return Err(Rejection::Behind),
            Some(Branch { tip, .. }) if *tip == new => return Ok(()),
            Some(_) => self.promise(target, Intent::from_outside(new)),
            None => {
                self.check_branch(target, [])?;
                self.open_branch(target, Some(new));
                let trunk = self.repos.get(&target.repo).and_then(|repo| self.tip(&repo.trunk_target()));
                trunk.into_iter().for_each(|trunk| self.stir_schedules(target, (trunk, new), None));
            }
        }
        if let Some(name) = self.repos.get(&target.repo).map(|repo| repo.name.clone()) {
            self.record(EventKind::BranchPushed, &name, format!("{} is at {new:.8}", target.branch));
        }
        self.note_landing(target, new, None);
        self.owe_trunk(target, new);
        Ok(())
    }
}

fn validate_check(check: Option<&str>) -> Result<(), Rejection> {
    if check.is_some_and(|check| check.len() > limits::OPTIONS_BYTES) {
        return Err(Rejection::TooLarge { what: "the check", limit: limits::OPTIONS_BYTES as u64 });
    }
    Ok(())
}
