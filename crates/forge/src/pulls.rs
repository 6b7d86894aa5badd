//! Finding, opening and editing pull requests. Nothing here merges one.

use fleet_core::forge::{Sighting, Standing};
use fleet_core::hash::CommitId;
use fleet_core::pull::Page;
use fleet_core::repo::BranchName;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{Error, Kind, Project};

/// Gitea has no field for a draft, and takes a title that starts with one of these for one.
const DRAFT_MARKS: [&str; 2] = ["WIP:", "[WIP]"];
const MARK_READY: &str =
    "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }";

#[derive(Deserialize)]
pub struct PullRequest {
    pub number: u64,
    #[serde(default)]
    node_id: String,
    html_url: String,
    title: String,
    pub body: Option<String>,
    state: String,
    #[serde(default)]
    draft: bool,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    repo: Option<Repository>,
}

#[derive(PartialEq, Deserialize)]
struct Repository {
    id: u64,
}

pub struct Opening<'a> {
    pub head: &'a BranchName,
    pub base: &'a BranchName,
    pub title: &'a str,
    pub body: &'a str,
    /// One up to this number has ended already, and is not taken for it.
    pub after: u64,
}

impl PullRequest {
    /// As yet with no checks or remarks. Gitea may name no head for one whose branch is gone, and then it is `otherwise`.
    pub fn sighting(&self, otherwise: CommitId) -> Sighting {
        let standing = match (&self.merged_at, self.is_open()) {
            (Some(_), _) => Standing::Merged(self.merge_commit_sha.as_ref().and_then(|it| it.parse().ok())),
            (None, false) => Standing::Closed,
            (None, true) if self.draft => Standing::Draft,
            (None, true) => Standing::Open,
        };
        let page = Page { number: self.number, url: fleet_core::text::safe(&self.html_url) };
        Sighting::bare(page, standing, self.head.sha.parse().unwrap_or(otherwise))
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// Anyone can give a fork's branch the same name.
    fn is_from(&self, branch: &BranchName) -> bool {
        self.head.branch == branch.to_string() && self.head.repo == self.base.repo
    }
}

impl Project<'_> {
    /// Nothing if it has been deleted.
    pub async fn pull(&mut self, number: u64) -> Result<Option<PullRequest>, Error> {
        let pull = self.forge.wire.get(&self.path(format!("pulls/{number}")), &[]).await;
        self.unless_gone(pull).await
    }

    /// Opens a draft, unless the branch has a pull request.
    pub async fn open_pull(&mut self, opening: &Opening<'_>) -> Result<PullRequest, Error> {
        if let Some(found) = self.find_pull(opening).await? {
            return Ok(found);
        }
        let Opening { head, base, title, body, .. } = opening;
        let mut pull = json!({ "head": head, "base": base, "title": title, "body": body });
        match self.kind() {
            Kind::GitHub => pull["draft"] = true.into(),
            Kind::Gitea => pull["title"] = format!("{} {title}", DRAFT_MARKS[0]).into(),
        }
        self.forge.wire.write(Method::POST, &self.path("pulls"), pull).await
    }

    async fn find_pull(
        &mut self,
        Opening { head, after, .. }: &Opening<'_>,
    ) -> Result<Option<PullRequest>, Error> {
        let path = self.path("pulls");
        let candidates: Vec<PullRequest> = match self.kind() {
            Kind::GitHub => {
                let head = format!("{}:{head}", self.name.split('/').next().unwrap_or_default());
                self.forge.wire.list(&path, &[("state", "all"), ("head", &head)]).await?
            }
            // It can't filter by head. One that was opened and closed while Fleet was down is among the latest.
            Kind::Gitea => {
                let mut open = self.forge.wire.list(&path, &[("state", "open")]).await?;
                let latest = [("state", "closed"), ("sort", "recentupdate"), ("page", "1"), ("limit", "50")];
                open.append(&mut self.forge.wire.get(&path, &latest).await?);
                open
            }
        };
        let own = candidates
            .into_iter()
            .filter(|pull| pull.is_from(head) && (pull.is_open() || pull.number > *after));
        Ok(own.max_by_key(|pull| (pull.is_open(), pull.number)))
    }

    pub async fn describe(&mut self, pull: &PullRequest, body: &str) -> Result<(), Error> {
        self.edit(pull, json!({ "body": body })).await
    }

    pub async fn mark_ready(&mut self, pull: &PullRequest) -> Result<(), Error> {
        match self.kind() {
            Kind::GitHub => {
                self.forge
                    .wire
                    .mutate(json!({ "query": MARK_READY, "variables": { "id": pull.node_id } }))
                    .await
            }
            Kind::Gitea => self.edit(pull, json!({ "title": unmarked(&pull.title) })).await,
        }
    }

    async fn edit(&mut self, pull: &PullRequest, change: serde_json::Value) -> Result<(), Error> {
        let path = self.path(format!("pulls/{}", pull.number));
        self.forge.wire.write::<IgnoredAny>(Method::PATCH, &path, change).await.map(drop)
    }
}

fn unmarked(title: &str) -> &str {
    let starts = |mark: &&str| title.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
    DRAFT_MARKS.into_iter().find(starts).map_or(title, |mark| unmarked(title[mark.len()..].trim_start()))
}
