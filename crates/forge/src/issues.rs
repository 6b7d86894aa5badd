//! The issues that have a label, and Fleet's one comment on each.

use std::collections::BTreeSet;

use fleet_core::forge::Issue;
use fleet_core::pull::PROGRESS_MARK;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::access::User;
use crate::remarks::Comment;
use crate::{Error, Kind, Project};

/// An issue may change while the pages of a list are being read.
const OVERLAP: SignedDuration = SignedDuration::from_mins(5);

/// How far a backlog has been read, by the forge's own clock.
#[derive(Clone, Copy, Default)]
pub struct Bookmark(Option<Timestamp>);

#[derive(Deserialize)]
pub struct Labelled {
    pub id: u64,
    pub number: u64,
    title: String,
    body: Option<String>,
    user: Option<User>,
    labels: Vec<Label>,
    updated_at: Timestamp,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Event {
    #[serde(alias = "type")]
    event: String,
    #[serde(alias = "user")]
    actor: Option<User>,
    label: Option<Label>,
    /// On Gitea it is "1" if the label was added.
    body: Option<String>,
}

impl Label {
    fn is(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }
}

impl Project<'_> {
    /// The open ones, oldest first, and the bookmark for when all have been dealt with. Any that is unchanged since `read` may be left out.
    pub async fn labelled(
        &mut self,
        label: &str,
        read: Bookmark,
    ) -> Result<(Vec<Labelled>, Bookmark), Error> {
        let since = read.0.filter(|_| self.kind() == Kind::Gitea).map(|read| (read - OVERLAP).to_string());
        let mut query = vec![("state", "open"), ("labels", label)];
        query.extend((self.kind() == Kind::Gitea).then_some(("type", "issues")));
        query.extend(since.as_deref().map(|since| ("since", since)));

        let mut issues: Vec<Labelled> = self.forge.wire.list(&self.path("issues"), &query).await?;
        let read = Bookmark(issues.iter().map(|issue| issue.updated_at).max().max(read.0));
        // Gitea ignores a label that the repository lacks, and GitHub lists pull requests too.
        issues.retain(|issue| issue.pull_request.is_none() && issue.labels.iter().any(|it| it.is(label)));
        issues.sort_by_key(|issue| issue.number);
        Ok((issues, read))
    }

    pub async fn issue(&mut self, issue: Labelled, label: &str) -> Result<Issue, Error> {
        let Labelled { number, title, body, user, .. } = issue;
        let events = self.events(number).await?;
        let adds_it = |event: &&Event| {
            let adds =
                event.event == "labeled" || (event.event == "label" && event.body.as_deref() == Some("1"));
            adds && event.label.as_ref().is_some_and(|it| it.is(label))
        };

        let labeller = events.iter().rfind(adds_it).and_then(|event| event.actor.as_ref());
        Ok(Issue {
            labeller: self.author(labeller).await?,
            author: self.author(user.as_ref()).await?,
            orders: self.orders(number, &BTreeSet::new()).await?,
            title,
            body: body.unwrap_or_default(),
        })
    }

    async fn events(&mut self, issue: u64) -> Result<Vec<Event>, Error> {
        match self.kind() {
            Kind::GitHub => self.forge.wire.list(&self.path(format!("issues/{issue}/events")), &[]).await,
            Kind::Gitea => {
                self.forge.wire.list_uncounted(&self.path(format!("issues/{issue}/timeline"))).await
            }
        }
    }

    /// Makes that the text of Fleet's comment on the issue, unless the issue has been deleted.
    pub async fn keep_comment(&mut self, issue: u64, text: &str) -> Result<(), Error> {
        let comments = self.comments(issue).await;
        let Some(comments) = self.unless_gone(comments).await? else { return Ok(()) };
        let is_own = |comment: &Comment| {
            comment.user.as_ref().is_some_and(|user| user.login == self.forge.login().user)
                && comment.body.as_ref().is_some_and(|body| body.starts_with(PROGRESS_MARK))
        };
        let (method, path) = match comments.into_iter().find(is_own) {
            Some(own) if own.body.as_deref() == Some(text) => return Ok(()),
            Some(own) => (Method::PATCH, format!("issues/comments/{}", own.id)),
            None => (Method::POST, format!("issues/{issue}/comments")),
        };
        self.forge.wire.write::<IgnoredAny>(method, &self.path(path), json!({ "body": text })).await.map(drop)
    }
}
