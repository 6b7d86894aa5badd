//! Accepting connections, knowing whose each is, and cutting those of a member who is removed.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use fleet_core::id::MemberId;
use fleet_core::member::MemberRole;
use fleet_link::certificate::Claims;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tonic::transport::server::Connected;

use crate::rations::{Seat, Seats};
use crate::state::Roster;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const HANDSHAKES_AT_ONCE: usize = 1024;
/// Of one node, observer or guest, and of one address for callers that are no member. A worker's sessions are among those.
const MEMBER_CONNECTIONS: usize = 16;
const STRANGER_CONNECTIONS: usize = 512;
/// Long enough for an operator who removes itself to hear that it has.
const FAREWELL: Duration = Duration::from_millis(250);

/// The other end of a connection.
#[derive(Debug, Clone, Copy)]
pub(super) struct Peer {
    pub(super) address: IpAddr,
    /// Whom its certificate was issued to. That may be a member no more.
    pub(super) certified: Option<MemberId>,
}

pub(super) struct Connection {
    stream: TlsStream<TcpStream>,
    peer: Peer,
    removal: Fuse<BoxFuture<'static, ()>>,
    _seat: Seat,
}

struct Door {
    tls: TlsAcceptor,
    roster: watch::Receiver<Roster>,
    members: Seats<MemberId>,
    strangers: Seats<IpAddr>,
}

/// Handshakes run side by side, so a client that stalls holds up no other.
pub(super) fn accept(
    listener: TcpListener,
    tls: TlsAcceptor,
    roster: watch::Receiver<Roster>,
) -> impl Stream<Item = io::Result<Connection>> {
    let door = Arc::new(Door { tls, roster, members: Seats::default(), strangers: Seats::default() });
    let accepted = stream::unfold(listener, |listener| async { Some((next(&listener).await, listener)) });
    let opened = accepted.map(move |stream| door.clone().open(stream)).buffer_unordered(HANDSHAKES_AT_ONCE);
    opened.filter_map(|connection| async { connection.map(Ok) })
}

async fn next(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
            Ok(stream) => return stream,
            Err(error) => tracing::warn!(%error, "a connection could not be accepted"),
        }
        sleep(Duration::from_millis(100)).await;
    }
}

impl Door {
    async fn open(self: Arc<Self>, stream: TcpStream) -> Option<Connection> {
        let address = stream.peer_addr().ok()?.ip();
        let strangers_seat = self.strangers.take(address, STRANGER_CONNECTIONS)?;
        let stream = timeout(HANDSHAKE_TIMEOUT, self.tls.accept(stream)).await.ok()?.ok()?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let certified = certificate.and_then(Claims::of).map(|claims| claims.member);

        let member = certified.and_then(|id| {
            Some((
                id,
                self.roster
                    .borrow()
                    .get(&id)
                    .map(|it| it.role == MemberRole::Operator && it.guest.is_none())?,
            ))
        });
        let (seat, removal) = match member {
            Some((id, is_person)) => {
                let most = if is_person { usize::MAX } else { MEMBER_CONNECTIONS };
                (self.members.take(id, most)?, removal(id, self.roster.clone()).boxed())
            }
            None => (strangers_seat, std::future::pending().boxed()),
        };
        Some(Connection { stream, peer: Peer { address, certified }, removal: removal.fuse(), _seat: seat })
    }
}

async fn removal(id: MemberId, mut roster: watch::Receiver<Roster>) {
    let _ = roster.wait_for(|roster| !roster.contains_key(&id)).await;
    sleep(FAREWELL).await;
}

impl Connection {
    fn open_stream(&mut self, context: &mut Context) -> io::Result<Pin<&mut TlsStream<TcpStream>>> {
        if self.removal.is_terminated() || self.removal.poll_unpin(context).is_ready() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        Ok(Pin::new(&mut self.stream))
    }
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer
    }
}

impl AsyncRead for Connection {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.get_mut().open_stream(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().open_stream(context)?.poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().open_stream(context)?.poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().open_stream(context)?.poll_shutdown(context)
    }
}
