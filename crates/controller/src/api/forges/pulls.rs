//! One visit to a pull request: making the forge show what the core has, and telling the core what the forge shows.

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::forge::{Sighting, Standing};
use fleet_core::input::Input;
use fleet_core::pull::{self, Phase, Pull, Story};
use fleet_core::repo::{Branch, Repo, Target};
use fleet_core::scrub::Scrubber;
use fleet_core::task::Task;
use fleet_forge::{Opening, Project};

use super::rounds::{Duty, Setback};
use crate::Error;
use crate::api::Api;
use crate::store::{History, Scope};

impl Api {
    pub(super) async fn tend_pull(
        &self,
        project: &mut Project<'_>,
        duty: &Duty,
        branch: &Branch,
    ) -> Result<(), Setback> {
        let Some(pull) = branch.pull.as_deref() else { return Ok(()) };
        let followed = match branch.is_on_forge() {
            true => self.follow_pull(project, duty, (branch, pull)).await,
            false => Ok(()),
        };
        followed.and(self.tell_issue(project, branch.target.clone()).await)
    }

    async fn follow_pull(
        &self,
        project: &mut Project<'_>,
        duty: &Duty,
        (branch, pull): (&Branch, &Pull),
    ) -> Result<(), Setback> {
        let (title, description) = self.describe_pull(&duty.repo, pull).await?;
        let report = async |sighting| self.report(&duty.repo, branch.target.clone(), sighting).await;
        let found = match &pull.page {
            Some(page) if let Some(found) = project.pull(page.number).await? => found,
            Some(page) => {
                return Ok(report(Sighting::bare(page.clone(), Standing::Closed, branch.tip))
                    .await
                    .map(drop)?);
            }
            None => {
                let (head, base) = (&branch.target.branch, &duty.repo.trunk);
                project
                    .open_pull(&Opening { head, base, title: &title, body: &description, after: pull.ended })
                    .await?
            }
        };
        let mut sighting = found.sighting(branch.tip);
        if pull.page.is_none() || !found.is_open() {
            return Ok(report(sighting).await.map(drop)?);
        }

        if let Some(body) = pull::revise(found.body.as_deref().unwrap_or_default(), &description) {
            project.describe(&found, &body).await?;
        }
        if duty.is_at_rest && sighting.head == branch.tip {
            sighting.checks = project.checks(branch.tip).await?;
            sighting.remarks = project.remarks(found.number, &pull.heard).await?;
        }
        if report(sighting.clone()).await? == Some(Phase::Passed) {
            project.mark_ready(&found).await?;
            report(Sighting { standing: Standing::Open, ..sighting }).await?;
        }
        Ok(())
    }

    async fn report(&self, repo: &Repo, target: Target, sighting: Sighting) -> Result<Option<Phase>, Error> {
        let url = repo.upstream().cloned().unwrap_or_default();
        let input = Input::Sighted { target: target.clone(), url, sighting: sighting.into() };
        self.state
            .decide_then(Actor::Fleet, input, move |fleet, _| Some(fleet.pull(&target)?.phase.clone()))
            .await
    }

    /// Its title and its description, without the fleet's secrets.
    async fn describe_pull(&self, repo: &Repo, pull: &Pull) -> Result<(String, String), Error> {
        let (pull, check) = (pull.clone(), repo.check().cloned());
        let mut story = self.archive.read(move |history| story(history, &pull, check)).await?;
        let spec = story.tasks.iter().find(|task| task.lands_spec()).map(|scribe| &scribe.spec.goal);
        let spec = spec.or(story.owner.spec.purpose.as_ref()).unwrap_or(&story.owner.spec.goal);
        story.spec = self.blobs.get_text(spec).await?;

        let secrets = self.vault.texts().await?.into_iter().map(|(_, value)| value);
        let scrubber = Scrubber::new(secrets.chain(self.keyring.all().into_iter().map(|login| login.token)));
        Ok((story.title(&scrubber), story.description(&scrubber)))
    }

    async fn tell_issue(&self, project: &mut Project<'_>, target: Target) -> Result<(), Setback> {
        let place = target.clone();
        let look = move |fleet: &Fleet| {
            let pull = fleet.pull(&place).filter(|pull| pull.issue.is_some())?;
            Some((pull.clone(), fleet.pull_waits_for_person(&place), fleet.is_over(&place)))
        };
        let Some((pull, waits, is_over)) = self.state.read(look).await? else { return Ok(()) };
        let request = self.find(pull.owner.to_string()).await?;

        if let Some(issue) = pull.issue {
            project.keep_comment(issue.number, &pull::progress(&pull, &request, waits)).await?;
        }
        if is_over {
            self.state.decide(Actor::Fleet, Input::IssueTold(target)).await?;
        }
        Ok(())
    }
}

/// All but its spec, which may be a blob.
fn story(history: History, pull: &Pull, check: Option<String>) -> Result<Story, Error> {
    let owner = history.find(&pull.owner.to_string(), Scope::Fleet)?;
    let mut tasks = history.tasks(&[&pull.landed[..], &pull.fixes].concat())?;
    tasks.sort_by_key(|task| task.seq);
    tasks.dedup_by_key(|task| task.id);

    let mut thread = Vec::new();
    for task in tasks.iter().filter(|task| task.id != owner.id).chain([&owner]) {
        thread.extend(history.thread(task.id)?);
    }
    let own = |task: &Task| Some(format!("{}: {}", task.label(), task.spec.check.as_ref()?));
    let checks = check
        .map(|check| format!("every change: {check}"))
        .into_iter()
        .chain(tasks.iter().filter_map(own))
        .collect();
    Ok(Story {
        issue: pull.issue.map(|issue| issue.number),
        owner,
        spec: String::new(),
        tasks,
        checks,
        thread,
    })
}
