//! Streamed replies and uploads.

use std::io;
use std::pin::Pin;

use bytes::Bytes;
use fleet_link::transfer;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use tokio::io::{AsyncBufRead, AsyncReadExt};
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use crate::Error;

pub(super) type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

/// Where a handler puts the messages of a streamed reply. It waits for a slow client, and nothing else does.
pub(super) struct Outlet<T>(mpsc::Sender<Result<T, Status>>);

impl<T> Outlet<T> {
    pub(super) async fn send(&self, message: T) -> Result<(), Error> {
        self.0.send(Ok(message)).await.map_err(|_| Error::Stopping)
    }
}

/// A reply stream that owns the future which fills it, so that a client's leaving ends both.
pub(super) fn replies<T, F>(fill: impl FnOnce(Outlet<T>) -> F) -> Replies<T>
where
    T: Send + 'static,
    F: Future<Output = Result<(), Error>> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(2);
    let filling = fill(Outlet(sender.clone()));
    let driver = async move {
        if let Err(error) = filling.await {
            let _ = sender.send(Err(error.into())).await;
        }
    };
    let driver = driver.into_stream().filter_map(|()| async { None });
    Box::pin(stream::select(stream::poll_fn(move |context| receiver.poll_recv(context)), driver))
}

/// The header of an upload, from its first part, and its data.
pub(super) async fn open_upload<M: Send + 'static, H>(
    mut parts: Streaming<M>,
    split: fn(M) -> (Option<H>, Bytes),
) -> Result<(H, impl AsyncBufRead + Unpin), Error> {
    let first = parts.message().await.map_err(io::Error::other)?.map(split);
    let Some((Some(header), data)) = first else {
        return Err(Error::BadRequest("the upload's first part has no header".into()));
    };
    let rest = transfer::reader(parts, move |part| split(part).1);
    Ok((header, io::Cursor::new(data).chain(rest)))
}
