//! Carries connections from a host's loopback into the namespace that `adbd` is shut in.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::adbd::Adbd;

/// Dropping it stops listening and ends the daemon, and with that every connection.
pub(super) struct Relay {
    listener: Arc<TcpListener>,
    acceptor: Option<JoinHandle<()>>,
}

impl Relay {
    pub fn start(listener: TcpListener, adbd: Adbd) -> Self {
        let listener = Arc::new(listener);
        let acceptor = thread::spawn({
            let listener = Arc::clone(&listener);
            move || accept(&listener, &adbd)
        });
        Self { listener, acceptor: Some(acceptor) }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // Unlike closing it, shutting a listener down wakes the thread that is blocked in `accept`.
        rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both).ok();
        if let Some(acceptor) = self.acceptor.take() {
            acceptor.join().ok();
        }
    }
}

fn accept(listener: &TcpListener, adbd: &Adbd) {
    for client in listener.incoming().map_while(Result::ok) {
        if let Ok(daemon) = adbd.connect() {
            thread::spawn(move || join(&client, &daemon));
        }
    }
}

fn join(client: &TcpStream, daemon: &TcpStream) {
    thread::scope(|scope| {
        scope.spawn(|| forward(client, daemon));
        forward(daemon, client);
    });
}

/// Copies until either side ends, then hangs up, which also ends the copy in the other direction.
fn forward(mut from: &TcpStream, mut to: &TcpStream) {
    to.set_nodelay(true).ok();
    io::copy(&mut from, &mut to).ok();
    to.shutdown(Shutdown::Both).ok();
}
