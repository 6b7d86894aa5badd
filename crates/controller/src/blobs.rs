//! Artifacts, attachments and long texts, stored by their SHA-256.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fleet_core::hash::Digest;
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_core::text::Text;
use fleet_link::crypto::Hasher;
use fleet_link::disk;
use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::Error;
use crate::error::blocking;
use crate::room;

const SYNCS_AT_ONCE: usize = 16;

pub(crate) struct Blobs {
    folder: PathBuf,
    incoming: PathBuf,
}

impl Blobs {
    pub(crate) fn open(folder: PathBuf) -> Result<Self, Error> {
        let incoming = folder.join("incoming");
        disk::if_exists(fs_err::remove_dir_all(&incoming))?;
        fs_err::create_dir_all(&incoming)?;
        Ok(Self { folder, incoming })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// For files that are on their way. It is emptied at each start.
    pub(crate) fn scratch(&self) -> &Path {
        &self.incoming
    }

    pub(crate) fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(digest.to_string())
    }

    pub(crate) fn require(&self, digest: Digest) -> Result<(), Error> {
        let missing = || {
            Error::BadRequest(format!(
                "the controller has no blob {digest}; an old task's files are deleted after `keep_for`, or by `fleet gc`"
            ))
        };
        self.path(digest).exists().then_some(()).ok_or_else(missing)
    }

    pub(crate) fn size(&self, digest: Digest) -> Result<u64, Error> {
        self.require(digest)?;
        Ok(fs_err::metadata(self.path(digest))?.len())
    }

    pub(crate) async fn get(&self, digest: Digest) -> Result<fs_err::tokio::File, Error> {
        self.require(digest)?;
        Ok(fs_err::tokio::File::open(self.path(digest)).await?)
    }

    /// Keeps the stream only if it is whole, and returns once it is synced.
    pub(crate) async fn put(
        &self,
        digest: Digest,
        size: u64,
        source: impl AsyncRead + Unpin,
    ) -> Result<(), Error> {
        if size > limits::ARTIFACT_BYTES {
            return Err(Rejection::TooLarge { what: "the artifact", limit: limits::ARTIFACT_BYTES }.into());
        }
        room::require(&self.folder, size)?;
        let staged = NamedTempFile::new_in(&self.incoming)?;
        let (mut file, mut hasher) = (tokio::fs::File::from_std(staged.reopen()?), Hasher::default());

        let mut chunks = std::pin::pin!(room::chunks(&self.folder, source.take(size + 1)));
        while let Some(chunk) = chunks.try_next().await? {
            hasher.update(&chunk);
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        if hasher.finish() != digest {
            return Err(Error::BadRequest("the upload doesn't match its SHA-256".into()));
        }

        let path = self.path(digest);
        blocking(move || Ok(disk::persist(staged, &path)?)).await
    }

    /// Returns once all are synced. Syncs that overlap share the file system's commits, so several run at once.
    pub(crate) async fn put_texts(&self, texts: HashMap<Digest, String>) -> Result<(), Error> {
        let Some(any) = texts.keys().next().map(|digest| self.path(*digest)) else { return Ok(()) };
        let writes = stream::iter(texts).map(|(digest, text)| {
            let (path, incoming) = (self.path(digest), self.incoming.clone());
            blocking(move || Ok(put_unless_there(&text, &incoming, &path)?))
        });
        writes.buffer_unordered(SYNCS_AT_ONCE).try_collect::<()>().await?;
        blocking(move || Ok(disk::sync_name(&any)?)).await
    }

    pub(crate) async fn get_text(&self, text: &Text) -> Result<String, Error> {
        match text {
            Text::Inline(text) => Ok(text.clone()),
            Text::Blob(digest) => Ok(fs_err::tokio::read_to_string(self.path(*digest)).await?),
        }
    }
}

fn put_unless_there(text: &str, incoming: &Path, path: &Path) -> io::Result<()> {
    // One that is wanted again must not look old.
    if let Some(file) = disk::if_exists(std::fs::File::open(path))? {
        return file.set_modified(SystemTime::now());
    }
    let mut staged = NamedTempFile::new_in(incoming)?;
    staged.write_all(text.as_bytes())?;
    staged.as_file().sync_all()?;
    staged.persist(path).map(drop).map_err(io::Error::from)
}
