//! Making commits again on another line, with no checkout. Nothing here moves a ref.

use fleet_core::hash::CommitId;

use crate::{Error, Repository, run};

impl Repository {
    /// The first parents of `tip` that `base` lacks, oldest first.
    pub async fn line_since(&self, base: CommitId, tip: CommitId) -> Result<Vec<CommitId>, Error> {
        let listing = self.git("rev-list").args(["--first-parent", "--reverse", &format!("{base}..{tip}")]);
        listing.text().await?.lines().map(|line| Ok(line.parse()?)).collect()
    }

    /// The commit on `onto` that makes the same change, which is `onto` if that has it, or else the files that conflict.
    pub async fn copy(
        &self,
        commit: CommitId,
        onto: CommitId,
    ) -> Result<Result<CommitId, Vec<String>>, Error> {
        if self.is_ancestor(commit, onto).await? {
            return Ok(Ok(onto));
        }
        // Before 2.40, git can't be told a merge's base, but finds that of a commit which is made to have it.
        let (parent, before) = (self.resolve(&format!("{commit}^")).await?, self.tree_of(onto).await?);
        let stand_in = self.commit(&before, parent.as_slice(), "Stand in for the other line").await?;
        let tree = match self.merge_trees(stand_in, commit, &[]).await? {
            (_, Some(conflicts)) => return Ok(Err(conflicts)),
            (tree, None) if tree == before => return Ok(Ok(onto)),
            (tree, None) => tree,
        };

        let told = self.git("log").args(["-1", "--format=%an%n%B", &commit.to_string()]).text().await?;
        let (author, message) = told.split_once('\n').unwrap_or((&told, ""));
        let copy = self.git("commit-tree").by(author).args([&tree, "-p", &onto.to_string()]);
        Ok(Ok(run::text(self.syncing_objects(copy.feed(message.as_bytes())).await?).parse()?))
    }
}
