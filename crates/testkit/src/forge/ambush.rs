//! A relay that kills its caller at the worst moments: when a server has carried out a write, and has yet to say so.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use crate::Host;

pub struct Ambush {
    port: u16,
    victim: Arc<AtomicI32>,
}

impl Ambush {
    /// In front of a port of the host's loopback.
    pub fn before(host: &Host, server: u16) -> Self {
        let victim = Arc::<AtomicI32>::default();
        let aimed_at = victim.clone();
        let port = host.run(move || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot listen");
            let port = listener.local_addr().expect("no address").port();
            thread::spawn(move || {
                listener.incoming().flatten().for_each(|caller| _ = relay(caller, server, &aimed_at))
            });
            port
        });
        Self { port, victim }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The process is killed at the next write, which is then the last until this is called again.
    pub fn aim_at(&self, process: u32) {
        self.victim.store(process.cast_signed(), Ordering::SeqCst);
    }

    pub fn call_off(&self) {
        self.aim_at(0);
    }
}

fn relay(caller: TcpStream, server: u16, victim: &Arc<AtomicI32>) -> std::io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server))?;
    let (is_write, victim) = (Arc::<AtomicBool>::default(), victim.clone());
    let noted = is_write.clone();

    pump(caller.try_clone()?, server.try_clone()?, move |bytes| {
        let line = String::from_utf8_lossy(bytes.split(|byte| *byte == b'\n').next().unwrap_or_default());
        if line.contains(" HTTP/1.1") {
            noted.store(!line.starts_with("GET ") && !line.contains("upload-pack"), Ordering::SeqCst);
        }
    });
    pump(server, caller, move |bytes| {
        if bytes.starts_with(b"HTTP/1.1 2")
            && is_write.swap(false, Ordering::SeqCst)
            && let Some(process) = Pid::from_raw(victim.swap(0, Ordering::SeqCst))
        {
            kill_process(process, Signal::KILL).ok();
        }
    });
    Ok(())
}

fn pump(mut from: TcpStream, mut to: TcpStream, look: impl Fn(&[u8]) + Send + 'static) {
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            look(&buffer[..length]);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
    });
}
