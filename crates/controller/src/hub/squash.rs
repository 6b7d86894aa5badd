//! Making a result into the commit that would land, unless it holds a secret or breaks the rules.

use std::collections::BTreeSet;
use std::io;

use fleet_core::hash::{CommitId, Digest};
use fleet_core::id::RepoId;
use fleet_core::leak::{Leak, Scanner};
use fleet_core::limits;
use fleet_core::merge::{Finding, Merge, MergeRequest};
use fleet_core::repo::Candidate;
use fleet_git::Line;
use fleet_link::crypto::sha256;

use super::Hub;
use crate::Error;
use crate::error::blocking;

/// These stand for a file where there is none.
const MESSAGE: &str = "its summary";
const PATH: &str = "the name of a file";

impl Hub {
    pub(super) async fn squash(
        &self,
        repo: RepoId,
        onto: CommitId,
        request: &MergeRequest,
    ) -> Result<Merge, Error> {
        let (repository, secrets) = (self.repository(repo), self.vault.texts().await?);
        let mut scanner = blocking(|| Ok(Scanner::new(secrets).map_err(io::Error::other)?)).await?;
        (1..)
            .zip(request.message.lines())
            .for_each(|(number, line)| scanner.added(MESSAGE, number, line.as_bytes()));
        let scan = |line: Line| match line {
            Line::Added { file, number, text } => scanner.added(file, number, text),
            Line::Removed(text) => scanner.removed(text),
            Line::Path(path) => scanner.added(PATH, 1, path),
            Line::Kept(text) => scanner.kept(text),
        };
        let merge = repository.squash(onto, request.work, &request.message, &request.turf, scan).await?;
        let Merge::Clean(mut candidate) = merge else { return Ok(merge) };

        let findings = findings(&scanner.finish(), &request.allowed);
        if !findings.is_empty() && !candidate.changes_nothing() {
            return Ok(Merge::Leaky { findings });
        }
        if !request.tests.is_empty() {
            candidate.tests_only = repository.isolate(onto, candidate.commit, &request.tests).await?;
            if candidate.tests_only.is_none() {
                return Ok(Merge::Untested);
            }
        }
        self.judge_rules(repo, candidate).await
    }

    async fn judge_rules(&self, repo: RepoId, candidate: Candidate) -> Result<Merge, Error> {
        if !candidate.changes_rules {
            return Ok(Merge::Clean(candidate));
        }
        match self.check_rules(repo, Some(candidate.onto), candidate.commit).await {
            Err(broken @ Error::BadFile { .. }) => Ok(Merge::Unfit { reason: broken.to_string() }),
            checked => checked.map(|()| Merge::Clean(candidate)),
        }
    }
}

fn findings(leaks: &[Leak], allowed: &BTreeSet<Digest>) -> Vec<Finding> {
    let in_names = leaks.iter().filter(|leak| leak.file == PATH).take(limits::FINDINGS);
    let in_names: Vec<_> = in_names.map(|leak| String::from_utf8_lossy(&leak.value)).collect();
    let describe = |Leak { file, line, kind, value }: &Leak| {
        let fingerprint =
            Some(sha256(&[file.as_bytes(), b"\0", value].concat())).filter(|it| !allowed.contains(it))?;
        let file = in_names.iter().fold(file.clone(), |file, secret| file.replace(&**secret, "[secret]"));
        Some(Finding { words: format!("{kind} in {file}, line {line}"), fingerprint })
    };
    leaks.iter().filter_map(describe).take(limits::FINDINGS).collect()
}
