//! Reading a commit's files, with no checkout.

use fleet_core::hash::CommitId;

use crate::{Error, Repository};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub path: String,
    pub size: u64,
    pub object: String,
}

impl File {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl Repository {
    /// The plain files directly in a folder, which need not exist.
    pub async fn files(&self, commit: CommitId, folder: &str) -> Result<Vec<File>, Error> {
        let listing =
            self.git("ls-tree").args(["-z", "--long"]).arg(commit.to_string()).arg(format!("{folder}/"));
        Ok(listing.text().await?.split('\0').filter_map(plain_file).collect())
    }

    /// The plain files at or below these paths, or with none, all.
    pub async fn tree(&self, commit: CommitId, paths: &[&str]) -> Result<Vec<File>, Error> {
        let listing =
            self.git("ls-tree").args(["-r", "-z", "--long"]).arg(commit.to_string()).arg("--").args(paths);
        Ok(listing.text().await?.split('\0').filter_map(plain_file).collect())
    }

    /// A text that changes just when one of these paths does.
    pub async fn fingerprint(&self, commit: CommitId, paths: &[&str]) -> Result<String, Error> {
        self.git("ls-tree").arg(commit.to_string()).arg("--").args(paths).text().await
    }

    pub async fn read(&self, file: &File) -> Result<Vec<u8>, Error> {
        self.git("cat-file").args(["blob", &file.object]).bytes().await
    }
}

fn plain_file(entry: &str) -> Option<File> {
    let (facts, path) = entry.split_once('\t')?;
    let ["100644" | "100755", _, object, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(File { path: path.into(), size: size.parse().ok()?, object: object.into() })
}
