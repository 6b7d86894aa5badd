//! The roles, skills and settings that a repository keeps as files.

use std::path::Path;

use fleet_core::hash::CommitId;
use fleet_core::id::RepoId;
use fleet_core::limits;
use fleet_core::repo::RULES;
use fleet_core::role::{FOLDER, RoleFile, RoleId};
use fleet_core::rules::{self, Rules};
use fleet_core::skill::{self, Card};
use fleet_core::written::BadFile;
use fleet_git::File;
use fleet_link::disk;

use super::Hub;
use crate::Error;

const EXTENSION: &str = ".md";

/// A role's file, not yet read.
#[derive(PartialEq)]
pub(crate) struct RoleEntry(File);

impl RoleEntry {
    pub(crate) fn name(&self) -> &str {
        self.0.name().strip_suffix(EXTENSION).unwrap_or_default()
    }
}

impl Hub {
    pub(crate) async fn roles(&self, repo: RepoId, commit: CommitId) -> Result<Vec<RoleEntry>, Error> {
        let files = self.repository(repo).files(commit, FOLDER).await?;
        Ok(files.into_iter().filter(|file| file.path.ends_with(EXTENSION)).map(RoleEntry).collect())
    }

    pub(crate) async fn read_role(
        &self,
        repo: RepoId,
        entry: &RoleEntry,
    ) -> Result<(RoleId, RoleFile), Error> {
        let bad = |problem| Error::BadFile { source_name: entry.0.path.clone(), problem };
        let name = entry.name().parse().map_err(|malformed| bad(BadFile::whole(malformed)))?;
        let text = self.text(repo, &entry.0).await?.map_err(bad)?;
        let file = RoleFile::parse(&text).and_then(|file| file.check().map(|()| file)).map_err(bad)?;
        Ok((RoleId { name, repo: Some(repo) }, file))
    }

    pub(crate) async fn rules(&self, repo: RepoId, commit: CommitId) -> Result<Rules, Error> {
        let files = self.repository(repo).files(commit, RULES).await?;
        let Some(file) = files.iter().find(|file| file.name() == rules::FILE) else {
            return Ok(Rules::default());
        };
        let rules = self.text(repo, file).await?.and_then(|text| Rules::parse(&text));
        rules.map_err(|problem| Error::BadFile { source_name: file.path.clone(), problem })
    }

    /// The `SKILL.md` of each.
    pub(crate) async fn skills(&self, repo: RepoId, commit: CommitId) -> Result<Vec<File>, Error> {
        let files = self.repository(repo).tree(commit, &[skill::FOLDER]).await?;
        Ok(files.into_iter().filter(|file| skill_folder(file).is_some()).collect())
    }

    pub(crate) async fn read_skill(&self, repo: RepoId, file: &File) -> Result<Card, Error> {
        let card = self
            .text(repo, file)
            .await?
            .and_then(|text| Card::parse(&text, skill_folder(file).unwrap_or_default()));
        card.map_err(|problem| Error::BadFile { source_name: file.path.clone(), problem })
    }

    pub(crate) async fn text(&self, repo: RepoId, file: &File) -> Result<Result<String, BadFile>, Error> {
        if file.size > 2 * limits::TEXT_BYTES {
            return Ok(Err(BadFile::too_large()));
        }
        let bytes = self.repository(repo).read(file).await?;
        Ok(disk::decode(Path::new(""), &bytes).map_err(|_| BadFile::whole("it isn't UTF-8 text")))
    }

    /// Refuses a commit whose settings can't be used, or that brings in a role or a skill which can't.
    pub(crate) async fn check_rules(
        &self,
        repo: RepoId,
        old: Option<CommitId>,
        new: CommitId,
    ) -> Result<(), Error> {
        self.rules(repo, new).await?;
        let mut added = self.roles(repo, new).await?;
        if let Some(old) = old.filter(|_| !added.is_empty()) {
            let before = self.roles(repo, old).await?;
            added.retain(|entry| !before.contains(entry));
        }
        for entry in &added {
            self.read_role(repo, entry).await?;
        }
        let Some(old) = old else { return Ok(()) };
        let (before, after) = tokio::try_join!(self.skills(repo, old), self.skills(repo, new))?;
        for file in after.iter().filter(|file| !before.contains(file)) {
            self.read_skill(repo, file).await?;
        }
        Ok(())
    }
}

fn skill_folder(file: &File) -> Option<&str> {
    let (folder, name) = file.path.strip_prefix(skill::FOLDER)?.strip_prefix('/')?.split_once('/')?;
    (name == skill::FILE).then_some(folder)
}
