//! Merging and comparing commits, with no checkout. Nothing here moves a ref.

use std::io::Seek;

use fleet_core::hash::CommitId;
use fleet_core::merge::{CaughtUp, Merge};
use fleet_core::path::RepoPath;
use fleet_core::repo::{Candidate, RULES};
use fleet_core::turf::Turf;

use crate::{Error, Line, Repository};

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// A merged tree, and the files that conflict unless the merge is clean.
pub(crate) type Merged = (String, Option<Vec<String>>);

impl Repository {
    /// Makes the one commit on `onto` that holds all of `work`, and shows `visit` all that it changes.
    pub async fn squash(
        &self,
        onto: CommitId,
        work: CommitId,
        message: &str,
        turf: &Turf,
        mut visit: impl FnMut(Line),
    ) -> Result<Merge, Error> {
        let (tree, conflicts) = self.merge_trees(onto, work, &[]).await?;
        if let Some(paths) = conflicts {
            return Ok(Merge::Conflict { paths, merged: self.join(&tree, onto, work).await? });
        }

        // A commit that turns out to be unwanted costs less than waiting to know.
        let (parents, mut marked) = ([onto], Vec::<String>::new());
        let look = |line: Line| {
            marked.extend(
                line.file_with_marker()
                    .filter(|file| marked.last().is_none_or(|last| last != file))
                    .map(String::from),
            );
            visit(line);
        };
        let (changed, (), commit) = tokio::try_join!(
            self.changed_paths(onto, &tree),
            self.read_patch(onto, &tree, look),
            self.commit(&tree, &parents, message)
        )?;

        let outside: Vec<_> = changed.iter().filter(|path| !turf.allows(path)).cloned().collect();
        let changes_rules = changed.iter().any(|path| path.split('/').next() == Some(RULES));
        Ok(match () {
            () if changed.is_empty() => Merge::Clean(Candidate::unchanged(onto)),
            () if !outside.is_empty() => Merge::Trespass { paths: outside },
            () if !marked.is_empty() => Merge::Markers { paths: marked },
            () => Merge::Clean(Candidate { onto, commit, changes_rules, tests_only: None }),
        })
    }

    /// Makes a commit on `onto` with only what `commit` changes within `tests`, unless that adds or changes no file.
    pub async fn isolate(
        &self,
        onto: CommitId,
        commit: CommitId,
        tests: &[RepoPath],
    ) -> Result<Option<CommitId>, Error> {
        let listing = self
            .git("diff-tree")
            .args(["-r", "-z", "--no-renames"])
            .args([onto, commit].map(|it| it.to_string()));
        let (listing, mut entries, mut has_test) = (listing.bytes().await?, Vec::new(), false);
        let mut fields = listing.split(|byte| *byte == 0);
        while let Some((facts, path)) = fields.next().zip(fields.next()) {
            if let [_, mode, _, object, status] = facts.split(|byte| *byte == b' ').collect::<Vec<_>>()[..]
                && tests.iter().any(|place| place.holds(&String::from_utf8_lossy(path)))
            {
                entries.extend([mode, b" ", object, b"\t", path, b"\0"].concat());
                has_test |= status != b"D";
            }
        }
        if !has_test {
            return Ok(None);
        }

        let scratch = tempfile::tempdir_in(self.path())?;
        let git = |name| self.git(name).work_tree(scratch.path(), &scratch.path().join("index"));
        git("read-tree").arg(onto.to_string()).bytes().await?;
        git("update-index").args(["-z", "--replace", "--index-info"]).feed(entries.as_slice()).await?;
        let tree = self.syncing_objects(git("write-tree").text()).await?;
        self.commit(&tree, &[onto], "Add only the tests").await.map(Some)
    }

    /// Makes a commit on `work` that has `onto` merged in.
    pub async fn catch_up(&self, onto: CommitId, work: CommitId) -> Result<CaughtUp, Error> {
        let (tree, conflicts) = self.merge_trees(onto, work, &[]).await?;
        Ok(CaughtUp { commit: self.join(&tree, onto, work).await?, conflicts: conflicts.unwrap_or_default() })
    }

    /// The commit that a branch at `tip` must move to in order to have `theirs`, or else the files that conflict.
    pub async fn take_in(
        &self,
        tip: CommitId,
        theirs: CommitId,
        message: &str,
    ) -> Result<Result<CommitId, Vec<String>>, Error> {
        let base = self.merge_base(tip, theirs).await?;
        if base == Some(theirs) || base == Some(tip) {
            return Ok(Ok(if base == Some(tip) { theirs } else { tip }));
        }
        let options: &[_] = if base.is_none() && self.began_empty(tip).await? {
            &["--allow-unrelated-histories"]
        } else {
            &[]
        };
        match self.merge_trees(theirs, tip, options).await? {
            (_, Some(conflicts)) => Ok(Err(conflicts)),
            (tree, None) => self.commit(&tree, &[tip, theirs], message).await.map(Ok),
        }
    }

    /// The first commit of a repository that has none.
    pub async fn begin(&self) -> Result<CommitId, Error> {
        self.git("mktree").bytes().await?;
        self.commit(EMPTY_TREE, &[], "Start the repository").await
    }

    async fn began_empty(&self, tip: CommitId) -> Result<bool, Error> {
        let roots =
            self.git("log").args(["--max-parents=0", "--format=%T"]).arg(tip.to_string()).text().await?;
        Ok(roots.lines().any(|tree| tree == EMPTY_TREE))
    }

    pub async fn merge_base(&self, one: CommitId, other: CommitId) -> Result<Option<CommitId>, Error> {
        let (exists, base) = self.git("merge-base").args([one.to_string(), other.to_string()]).ask().await?;
        Ok(exists.then(|| base.parse()).transpose()?)
    }

    /// Writes the patch from `base`, or else from the commit's parent, and rewinds the file.
    pub async fn diff(
        &self,
        base: Option<CommitId>,
        commit: CommitId,
        is_summary: bool,
        file: &mut std::fs::File,
    ) -> Result<(), Error> {
        let form: &[_] = if is_summary { &["--stat=100", "--summary"] } else { &["--patch"] };
        let diff = self.git("diff-tree").args(["-r", "-M"]).args(form);
        let diff =
            diff.arg(base.map_or(format!("{commit}^"), |base| base.to_string())).arg(commit.to_string());
        diff.write_to(file.try_clone()?).bytes().await?;
        Ok(file.rewind()?)
    }

    pub(crate) async fn merge_trees(
        &self,
        onto: CommitId,
        work: CommitId,
        options: &[&str],
    ) -> Result<Merged, Error> {
        let merge =
            self.git("merge-tree").args(["--write-tree", "--name-only", "--no-messages", "-z"]).args(options);
        let (is_clean, output) =
            self.syncing_objects(merge.args([work.to_string(), onto.to_string()]).ask()).await?;
        let mut fields = output.split('\0').filter(|field| !field.is_empty()).map(String::from);
        let missing =
            || Error::Failed { command: "merge-tree".into(), message: format!("commit {work} is missing") };
        Ok((fields.next().ok_or_else(missing)?, (!is_clean).then(|| fields.collect())))
    }

    async fn join(&self, tree: &str, onto: CommitId, work: CommitId) -> Result<CommitId, Error> {
        self.commit(tree, &[work, onto], "Merge the target, leaving any conflicts to resolve").await
    }

    /// A rename counts as both of its paths.
    pub async fn changed_paths(&self, from: impl ToString, tree: &str) -> Result<Vec<String>, Error> {
        let options = ["-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"];
        let listing = self.git("diff-tree").args(options).arg(from.to_string()).arg(tree).text().await?;
        Ok(listing.split('\0').filter(|path| !path.is_empty()).map(String::from).collect())
    }
}
