//! Merging a result into its target, with no checkout.

use fleet_core::hash::CommitId;
use fleet_core::repo::Merge;

use crate::{Error, Repository};

impl Repository {
    /// Makes the one commit on `onto` that holds all of `work`. Moves no ref.
    pub async fn squash(&self, onto: CommitId, work: CommitId, message: &str) -> Result<Merge, Error> {
        let merge = self.git("merge-tree").args(["--write-tree", "--name-only", "--no-messages", "-z"]);
        let (is_clean, output) = merge.args([work.to_string(), onto.to_string()]).ask().await?;
        let mut fields = output.split('\0').filter(|field| !field.is_empty());
        let Some(tree) = fields.next() else {
            return Ok(Merge::Failed { reason: format!("commit {work} is missing from the hub") });
        };

        if !is_clean {
            let merged =
                self.commit(tree, &[work, onto], "Merge the target, leaving conflicts to resolve").await?;
            return Ok(Merge::Conflict { paths: fields.map(String::from).collect(), merged });
        }
        if tree == self.tree_of(onto).await? {
            return Ok(Merge::Clean(onto));
        }
        let paths = self.added_markers(onto, tree).await?;
        if !paths.is_empty() {
            return Ok(Merge::Markers { paths });
        }
        Ok(Merge::Clean(self.commit(tree, &[onto], message).await?))
    }

    /// The files that gain conflict markers. A row of `=` is not looked for, as prose has those too.
    async fn added_markers(&self, from: CommitId, tree: &str) -> Result<Vec<String>, Error> {
        let options = ["-r", "-M", "--patch", "--unified=0", "--no-prefix", "-G^(<<<<<<<|>>>>>>>) "];
        let patch = self.git("diff-tree").args(options).arg(from.to_string()).arg(tree).text().await?;

        let has_marker = |file: &&str| file.contains("\n+<<<<<<< ") || file.contains("\n+>>>>>>> ");
        let marked = patch.split("\ndiff --git ").filter(has_marker);
        let names = marked.filter_map(|file| file.lines().find_map(|line| line.strip_prefix("+++ ")));
        Ok(names.map(|name| name.trim_end().into()).collect())
    }
}
