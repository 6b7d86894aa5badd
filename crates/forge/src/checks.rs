//! What a forge's CI says of a commit: its statuses, and on GitHub its check runs too.

use fleet_core::forge::{Check, Verdict};
use fleet_core::hash::CommitId;
use serde::Deserialize;

use crate::{Error, Kind, Project};

const LOG_TAIL_BYTES: usize = 6 << 10;
const LOG_WINDOW_BYTES: usize = 256 << 10;
const LOGS_READ: usize = 4;
const LOGS_KEPT: usize = 128;
/// GitHub Actions ends the output of a step that failed with it. Only its clean-up follows.
const ERROR_MARK: &str = "##[error]";

#[derive(Deserialize)]
struct Statuses {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct Runs {
    check_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Output,
    app: Option<App>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

impl Project<'_> {
    pub async fn checks(&mut self, commit: CommitId) -> Result<Vec<Check>, Error> {
        let path = self.path(format!("commits/{commit}/status"));
        let statuses = self
            .forge
            .wire
            .list_within(&path, &[], |page: Statuses| page.statuses.unwrap_or_default())
            .await?;
        let mut checks: Vec<_> = statuses.into_iter().map(Status::into_check).collect();
        if self.kind() == Kind::Gitea {
            return Ok(checks);
        }

        let path = self.path(format!("commits/{commit}/check-runs"));
        let runs =
            self.forge.wire.list_within(&path, &[("filter", "latest")], |page: Runs| page.check_runs).await;
        let runs = runs.map_err(|error| match error {
            Error::Forbidden(_) => Error::Forbidden("read check runs, which takes a classic token".into()),
            other => other,
        })?;
        let mut logs = LOGS_READ;
        for run in runs {
            let is_job = run.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some("github-actions"));
            let (job, mut check) = (run.id, run.into_check());
            if is_job && check.verdict == Verdict::Failed && logs > 0 {
                logs -= 1;
                check.evidence = format!("{}\n{}", self.kept_log(job).await?, check.evidence);
            }
            checks.push(check);
        }
        Ok(checks)
    }

    /// A job that is run again has a new id, so a log is read only once.
    async fn kept_log(&mut self, job: u64) -> Result<String, Error> {
        if let Some((_, log)) = self.forge.logs.iter().find(|(its, _)| *its == job) {
            return Ok(log.clone());
        }
        let log = match self.log(job).await {
            Err(error @ Error::Limited(_)) => return Err(error),
            read => read.unwrap_or_else(|error| format!("Its log could not be read: {error}")),
        };
        self.forge.logs.push_front((job, log.clone()));
        self.forge.logs.truncate(LOGS_KEPT);
        Ok(log)
    }

    /// What a job printed last before it failed.
    async fn log(&mut self, job: u64) -> Result<String, Error> {
        let mut download = self.forge.wire.download(&self.path(format!("actions/jobs/{job}/logs"))).await?;
        let mut window = Vec::new();
        while let Some(chunk) = download.chunk().await? {
            window.drain(..window.len().saturating_sub(LOG_WINDOW_BYTES));
            window.extend_from_slice(&chunk);
        }
        let log = String::from_utf8_lossy(&window);
        let end =
            log.rfind(ERROR_MARK).and_then(|mark| Some(mark + log[mark..].find('\n')?)).unwrap_or(log.len());
        Ok(log[log.ceil_char_boundary(end.saturating_sub(LOG_TAIL_BYTES))..end].into())
    }
}

impl Status {
    fn into_check(self) -> Check {
        Check {
            name: self.context,
            verdict: verdict(&self.state),
            evidence: lines([self.description, self.target_url]),
        }
    }
}

impl Run {
    fn into_check(self) -> Check {
        let Output { title, summary, text } = self.output;
        let verdict = verdict(&self.conclusion.unwrap_or_default());
        Check { name: self.name, verdict, evidence: lines([title, summary, text, self.html_url]) }
    }
}

fn verdict(word: &str) -> Verdict {
    match word {
        "success" | "neutral" | "skipped" | "warning" => Verdict::Passed,
        "failure" | "error" | "timed_out" => Verdict::Failed,
        _ => Verdict::Pending,
    }
}

fn lines<const N: usize>(parts: [Option<String>; N]) -> String {
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}
