//! Files as gRPC streams, never held whole in memory.

use std::io;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use fleet_core::Malformed;
use fleet_core::attempt::Artifact;
use fleet_core::hash::Digest;
use fleet_proto::{BlobPart, BlobRequest, DiffRequest, FetchRequest};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::io::{ReaderStream, StreamReader};
use tonic::{Code, Status, Streaming};

use crate::Error;
use crate::client::{self, Client};
use crate::crypto::Hasher;

pub const CHUNK_BYTES: usize = 128 << 10;

pub fn chunks(source: impl AsyncRead) -> impl Stream<Item = io::Result<Bytes>> {
    ReaderStream::with_capacity(source, CHUNK_BYTES)
}

/// A request stream: `header`, then `source` in parts. A read error cuts it short, which the receiver sees
/// by the checksum that every kind of upload has.
pub fn upload<M>(header: M, source: impl AsyncRead, part: fn(Bytes) -> M) -> impl Stream<Item = M> {
    let data = chunks(source).scan((), |(), chunk| std::future::ready(chunk.ok()));
    stream::iter([header]).chain(data.map(part))
}

/// The bytes of a stream of parts.
pub fn reader<M>(parts: Streaming<M>, data: impl FnMut(M) -> Bytes) -> impl AsyncBufRead + Unpin {
    StreamReader::new(parts.map_ok(data).map_err(io::Error::other))
}

/// Commits from the hub, as a git bundle.
pub async fn bundle(
    client: &Client,
    request: FetchRequest,
) -> Result<impl AsyncBufRead + Unpin + use<>, Status> {
    Ok(reader(client.hub().fetch(request).await?.into_inner(), |chunk| chunk.data))
}

/// The start of a task's patch, as text, and whether that is all of it.
pub async fn patch(client: &Client, request: DiffRequest, most: usize) -> Result<(String, bool), Status> {
    let (mut chunks, mut patch) = (client.fleet().diff(request).await?.into_inner(), Vec::new());
    while patch.len() <= most
        && let Some(chunk) = chunks.message().await?
    {
        patch.extend(chunk.data);
    }
    Ok((String::from_utf8_lossy(&patch[..patch.len().min(most)]).into(), patch.len() <= most))
}

pub fn describe(artifact: &Artifact) -> fleet_proto::Artifact {
    fleet_proto::Artifact {
        name: artifact.name.clone(),
        sha256: artifact.digest.to_string(),
        size: artifact.size,
        deleted: false,
    }
}

pub fn parse(artifact: &fleet_proto::Artifact) -> Result<Artifact, Malformed> {
    Ok(Artifact { name: artifact.name.clone(), digest: artifact.sha256.parse()?, size: artifact.size })
}

pub fn blob_parts<R: AsyncRead>(artifact: &Artifact, contents: R) -> impl Stream<Item = BlobPart> + use<R> {
    let header = BlobPart { header: Some(describe(artifact)), data: Bytes::new() };
    upload(header, contents, |data| BlobPart { header: None, data })
}

pub async fn put_blob(client: &Client, artifact: &Artifact, file: &Path) -> Result<(), Error> {
    client.hub().put_blob(blob_parts(artifact, fs_err::tokio::File::open(file).await?)).await?;
    Ok(())
}

pub async fn get_blob(
    client: &Client,
    digest: Digest,
    mut out: impl AsyncWrite + Unpin,
) -> Result<(), Error> {
    let mut chunks = client.hub().get_blob(BlobRequest { sha256: digest.to_string() }).await?.into_inner();
    let mut hasher = Hasher::default();
    while let Some(chunk) = chunks.message().await? {
        hasher.update(&chunk.data);
        out.write_all(&chunk.data).await?;
    }
    out.flush().await?;

    if hasher.finish() != digest {
        return Err(Status::data_loss(format!("the controller's copy of {digest:.12} is damaged")).into());
    }
    Ok(())
}

/// Repeats a call, ever more slowly, for as long as `passes` says that its failure may pass.
pub async fn persist<T, E, F>(passes: impl Fn(&E) -> bool, mut call: impl FnMut() -> F) -> Result<T, E>
where
    F: Future<Output = Result<T, E>>,
{
    let mut pause = Duration::from_millis(50);
    loop {
        match call().await {
            Err(error) if passes(&error) => {}
            result => return result,
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(3));
    }
}

/// Whether an error is only the controller being away, busy, or of another version until one side is upgraded.
pub fn is_outage(error: &Error) -> bool {
    let Error::Call(status) = error else { return false };
    client::is_unreachable(status) || matches!(status.code(), Code::ResourceExhausted | client::MISMATCH)
}
