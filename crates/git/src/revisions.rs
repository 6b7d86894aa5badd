//! A branch as a line of revisions of its files: reading that line, and adding to it with no checkout.
//!
//! The line is that of first parents. Nothing here moves a ref.

use std::fmt::Write;

use fleet_core::hash::CommitId;
use fleet_core::wiki::PageName;

use crate::{Error, Repository, run};

#[derive(Debug, Clone)]
pub struct Revision {
    pub commit: CommitId,
    pub author: String,
    /// Since 1970.
    pub seconds: i64,
    pub subject: String,
    /// Each path that it changes, with its object if it is now a plain file.
    pub changes: Vec<(String, Option<String>)>,
}

impl Revision {
    /// The pages among its changes. Each is a version of the page with that key, and removals come first.
    pub fn pages(&self) -> impl Iterator<Item = (PageName, Option<&str>)> {
        let pages = self
            .changes
            .iter()
            .filter_map(|(path, object)| Some((PageName::of_file(path)?, object.as_deref())));
        pages
            .clone()
            .filter(|(_, object)| object.is_none())
            .chain(pages.filter(|(_, object)| object.is_some()))
    }
}

impl Repository {
    /// Those after `from`, oldest first.
    pub async fn revisions(&self, from: Option<CommitId>, to: CommitId) -> Result<Vec<Revision>, Error> {
        let log = self.git("log").args([
            "--first-parent",
            "--reverse",
            "--raw",
            "-z",
            "--no-renames",
            "--no-abbrev",
        ]);
        let log = log
            .arg("--format=%H%x00%an%x00%at%x00%s")
            .arg(to.to_string())
            .args(from.map(|it| format!("^{it}")));
        let (log, mut revisions) = (log.text().await?, Vec::<Revision>::new());

        let mut fields = log.split('\0');
        while let Some(first) = fields.next().map(str::trim_start).filter(|field| !field.is_empty()) {
            let mut next = || fields.next().unwrap_or_default().to_owned();
            match (&first.split(' ').collect::<Vec<_>>()[..], revisions.last_mut()) {
                ([_, mode, _, object, _], Some(revision)) => {
                    revision.changes.push((next(), mode.starts_with("100").then(|| (*object).into())));
                }
                _ => revisions.push(Revision {
                    commit: first.parse()?,
                    author: next(),
                    seconds: next().parse().unwrap_or_default(),
                    subject: next(),
                    changes: Vec::new(),
                }),
            }
        }
        Ok(revisions)
    }

    /// The bytes of each object, or nothing for one that has more than `most`.
    pub async fn contents(&self, objects: &[&str], most: u64) -> Result<Vec<Option<Vec<u8>>>, Error> {
        let ask = async |form, objects: Vec<&str>| {
            let query: String = objects.into_iter().flat_map(|object| [object, "\n"]).collect();
            if query.is_empty() {
                Ok(Vec::new())
            } else {
                self.git("cat-file").arg(form).feed(query.as_bytes()).await
            }
        };
        let sizes = run::text(ask("--batch-check=%(objectsize)", objects.into()).await?);
        let sizes: Vec<Option<usize>> =
            sizes.lines().map(|size| size.parse().ok().filter(|it| *it as u64 <= most)).collect();
        let wanted = objects.iter().zip(&sizes).filter_map(|(object, size)| size.and(Some(*object)));

        // Each comes after an empty header, and before a line end.
        let all = ask("--batch=", wanted.collect()).await?;
        let mut rest = all.as_slice();
        Ok(sizes.into_iter().map(|size| Some(rest.split_off(..size? + 2)?[1..=size?].to_vec())).collect())
    }

    /// Makes a commit that writes each file, or removes one that has no text.
    pub async fn revise(
        &self,
        parent: CommitId,
        (author, subject): (&str, &str),
        files: &[(String, Option<&str>)],
    ) -> Result<CommitId, Error> {
        let data = |text: &str| format!("data {}\n{text}\n", text.len());
        let mut script = format!(
            "commit refs/draft\nmark :1\ncommitter {author} <fleet@fleet.invalid> now\n{}from {parent}\n",
            data(subject)
        );
        for (path, text) in files {
            let path = path.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            let _ = match text {
                Some(text) => write!(script, "M 100644 inline \"{path}\"\n{}", data(text)),
                None => writeln!(script, "D \"{path}\""),
            };
        }
        // A branch that is reset to nothing isn't written.
        script.push_str("\nget-mark :1\nreset refs/draft\n");

        let import = self.git("fast-import").args(["--quiet", "--date-format=now"]).feed(script.as_bytes());
        let commit = run::text(self.syncing_objects(import).await?).parse()?;
        self.sync(["objects/pack"]).await.map(|()| commit)
    }

    /// The commit that carries the line on from `tip` and has `theirs`, or else the files that conflict.
    pub async fn carry_on(
        &self,
        tip: CommitId,
        theirs: CommitId,
        (author, subject): (&str, &str),
    ) -> Result<Result<CommitId, Vec<String>>, Error> {
        let line = self.git("rev-list").args([
            "--first-parent",
            "--parents",
            &theirs.to_string(),
            &format!("^{tip}"),
        ]);
        match line.text().await?.lines().last().map(|oldest| oldest.split(' ').nth(1)) {
            None => return Ok(Ok(tip)),
            Some(parent) if parent == Some(&tip.to_string()) => return Ok(Ok(theirs)),
            Some(_) => {}
        }

        let (tree, conflicts) = self.merge_trees(theirs, tip, &["--allow-unrelated-histories"]).await?;
        if let Some(paths) = conflicts {
            return Ok(Err(paths));
        }
        let commit = self.git("commit-tree").by(author).args([
            &tree,
            "-p",
            &tip.to_string(),
            "-p",
            &theirs.to_string(),
        ]);
        Ok(Ok(run::text(self.syncing_objects(commit.feed(subject.as_bytes())).await?).parse()?))
    }
}
