//! What people say on a pull request: its reviews, their comments on lines, and comments that are addressed to Fleet.

use std::collections::{BTreeMap, BTreeSet};

use fleet_core::forge::{Remark, addressed};
use serde::Deserialize;

use crate::access::User;
use crate::{Error, Kind, Project};

#[derive(Deserialize)]
struct Review {
    #[serde(flatten)]
    summary: Comment,
    state: String,
    /// Only Gitea has these.
    #[serde(default)]
    dismissed: bool,
    #[serde(default)]
    comments_count: u32,
}

#[derive(Deserialize)]
pub(crate) struct Comment {
    pub(crate) id: u64,
    pub(crate) user: Option<User>,
    pub(crate) body: Option<String>,
    pull_request_review_id: Option<u64>,
    path: Option<String>,
    line: Option<u64>,
    /// On Gitea this is the line.
    position: Option<u64>,
}

impl Review {
    fn reviewer(&self) -> Option<String> {
        self.summary.user.as_ref().map(|user| user.login.clone())
    }

    /// An approval asks for nothing, and a review that is pending has not been sent.
    fn may_ask_for_change(&self) -> bool {
        !self.dismissed
            && ["CHANGES_REQUESTED", "REQUEST_CHANGES", "COMMENTED", "COMMENT"].contains(&self.state.as_str())
    }
}

impl Project<'_> {
    /// All but those that were `heard`.
    pub async fn remarks(&mut self, pull: u64, heard: &BTreeSet<String>) -> Result<Vec<Remark>, Error> {
        let mut reviews: Vec<Review> =
            self.forge.wire.list(&self.path(format!("pulls/{pull}/reviews")), &[]).await?;
        // An approval withdraws what its author asked for before.
        let approvals = reviews.iter().filter(|review| review.state == "APPROVED");
        let approved: BTreeMap<_, _> =
            approvals.map(|review| (review.reviewer(), review.summary.id)).collect();
        reviews.retain(|it| it.may_ask_for_change() && approved.get(&it.reviewer()) < Some(&it.summary.id));
        let on_lines = self.comments_on_lines(pull, &reviews).await?;

        let mut remarks = self.as_remarks("review", reviews.into_iter().map(|it| it.summary), heard).await?;
        remarks.extend(self.as_remarks("line", on_lines, heard).await?);
        remarks.extend(self.orders(pull, heard).await?);
        Ok(remarks)
    }

    async fn comments_on_lines(&mut self, pull: u64, reviews: &[Review]) -> Result<Vec<Comment>, Error> {
        let paths = match self.kind() {
            Kind::GitHub => Vec::from_iter(reviews.first().map(|_| format!("pulls/{pull}/comments"))),
            Kind::Gitea => {
                let with_some = reviews.iter().filter(|review| review.comments_count > 0);
                with_some
                    .map(|review| format!("pulls/{pull}/reviews/{}/comments", review.summary.id))
                    .collect()
            }
        };
        let mut comments: Vec<Comment> = Vec::new();
        for path in paths {
            comments.extend(self.forge.wire.list(&self.path(path), &[]).await?);
        }
        let ids: BTreeSet<_> = reviews.iter().map(|review| Some(review.summary.id)).collect();
        comments.retain(|comment| ids.contains(&comment.pull_request_review_id));
        Ok(comments)
    }

    /// The comments on an issue or a pull request that are addressed to Fleet.
    pub(crate) async fn orders(
        &mut self,
        number: u64,
        heard: &BTreeSet<String>,
    ) -> Result<Vec<Remark>, Error> {
        let order = |comment: Comment| Comment {
            body: comment.body.as_deref().and_then(addressed).map(String::from),
            ..comment
        };
        let comments = self.comments(number).await?;
        self.as_remarks("comment", comments.into_iter().map(order), heard).await
    }

    pub(crate) async fn comments(&mut self, number: u64) -> Result<Vec<Comment>, Error> {
        self.forge.wire.list(&self.path(format!("issues/{number}/comments")), &[]).await
    }

    async fn as_remarks(
        &mut self,
        kind: &str,
        comments: impl IntoIterator<Item = Comment>,
        heard: &BTreeSet<String>,
    ) -> Result<Vec<Remark>, Error> {
        let mut remarks = Vec::new();
        for Comment { id, user, body, path, line, position, .. } in comments {
            let id = format!("{kind} {id}");
            let Some(text) = body.filter(|text| !text.trim().is_empty() && !heard.contains(&id)) else {
                continue;
            };
            let line = if self.kind() == Kind::GitHub { line } else { position.filter(|line| *line > 0) };
            let place = path.map(|path| line.map_or(path.clone(), |line| format!("{path}:{line}")));
            remarks.push(Remark { id, author: self.author(user.as_ref()).await?, place, text });
        }
        Ok(remarks)
    }
}
