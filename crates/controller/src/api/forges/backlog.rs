//! Making requests of the issues that have a repository's label.

use fleet_core::actor::Actor;
use fleet_core::forge::{Issue, Uptake};
use fleet_core::input::Input;
use fleet_core::name::Name;
use fleet_core::repo::Repo;
use fleet_forge::{Bookmark, Labelled, Project};
use fleet_proto as pb;

use super::rounds::Setback;
use crate::Error;
use crate::api::Api;
use crate::api::intake::Intake;

impl Api {
    /// An issue that fails holds up no other, and keeps the bookmark where it is.
    pub(super) async fn read_backlog(
        &self,
        project: &mut Project<'_>,
        repo: &Repo,
        read: &mut Bookmark,
    ) -> Result<(), Setback> {
        let Some(label) = repo.open_backlog() else { return Ok(()) };
        let (issues, bookmark) = project.labelled(label, *read).await?;
        let mut outcome = Ok(());
        for issue in issues {
            outcome = outcome.and(self.consider(project, repo, label, issue).await);
        }
        outcome.map(|()| *read = bookmark)
    }

    async fn consider(
        &self,
        project: &mut Project<'_>,
        repo: &Repo,
        label: &str,
        issue: Labelled,
    ) -> Result<(), Setback> {
        let (number, key) = (issue.number, Issue::key(repo.id, issue.id));
        let sought = key.clone();
        if self.archive.read(move |history| history.has_key(&sought)).await? {
            return Ok(());
        }
        match project.issue(issue, label).await?.uptake() {
            Uptake::Ignored => Ok(()),
            Uptake::Lacking(comment) => Ok(project.keep_comment(number, &comment).await?),
            Uptake::Request(goal) => {
                let taken = self.take_issue(&repo.name, number, key, goal).await;
                Ok(taken.map_err(|error| {
                    Error::Forge(format!("issue {number} can't be made a request: {error}"))
                })?)
            }
        }
    }

    async fn take_issue(&self, repo: &Name, number: u64, key: String, goal: String) -> Result<(), Error> {
        let (name, repo) = (Some(format!("issue-{number}")), Some(repo.to_string()));
        let task = pb::SubmitRequest { goal, name, repo, key: Some(key), ..Default::default() };
        let mut intake = Intake::new(self);
        let draft =
            self.draft_request(pb::AskRequest { task: Some(task), yes: true }, None, &mut intake).await?;
        intake.store().await?;
        self.state.decide(Actor::Fleet, Input::TakeIssue { draft: draft.into(), number }).await
    }
}
