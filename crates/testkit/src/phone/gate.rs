//! adb's RSA authorisation, which Debian's `adbd` lacks, and the owner who taps Allow.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{SecureRandom, SystemRandom};
use rsa::{BoxedUint, Pkcs1v15Sign, PublicKey};

const TOKEN: u32 = 1;
/// A token is signed as though it were a SHA-1 digest.
const SHA1_PREFIX: &[u8] = b"\x30\x21\x30\x09\x06\x05\x2b\x0e\x03\x02\x1a\x05\x00\x04\x14";
const DIALOG: Duration = Duration::from_secs(12);

/// It lets everyone in until it is locked.
#[derive(Default)]
pub struct Gate {
    is_locked: AtomicBool,
    is_tapped: AtomicBool,
    prompts: AtomicU32,
    allowed: Mutex<Vec<PublicKey>>,
}

impl Gate {
    /// From now on a client must sign with a key that has been allowed.
    pub fn lock(&self) {
        self.is_locked.store(true, SeqCst);
    }

    /// Always allows the key that is asking, or else the next that does.
    pub fn tap_allow(&self) {
        self.is_tapped.store(true, SeqCst);
    }

    /// How often the phone has asked its owner.
    pub fn prompts(&self) -> u32 {
        self.prompts.load(SeqCst)
    }

    /// Returns what it has read of the client that the daemon must still be given.
    pub(super) fn admit(&self, client: &TcpStream) -> io::Result<Vec<u8>> {
        if !self.is_locked.load(SeqCst) {
            return Ok(Vec::new());
        }
        let greeting = receive(client)?;
        let (token, signature) = challenge(client)?;
        let scheme = || Pkcs1v15Sign { hash_len: Some(token.len()), prefix: SHA1_PREFIX.into() };
        let has_signed = |key: &PublicKey| key.verify(scheme(), &token, &signature).is_ok();
        if self.allowed.lock().expect("a relay has panicked").iter().any(has_signed) {
            return Ok(greeting);
        }

        let key =
            public_key(&challenge(client)?.1).filter(has_signed).ok_or(io::ErrorKind::PermissionDenied)?;
        self.prompts.fetch_add(1, SeqCst);
        let shown = Instant::now();
        while !self.is_tapped.swap(false, SeqCst) {
            (shown.elapsed() < DIALOG)
                .then(|| sleep(Duration::from_millis(20)))
                .ok_or(io::ErrorKind::TimedOut)?;
        }
        self.allowed.lock().expect("a relay has panicked").push(key);
        Ok(greeting)
    }
}

/// Returns the token, and the payload of the answer.
fn challenge(mut client: &TcpStream) -> io::Result<([u8; 20], Vec<u8>)> {
    let (mut token, auth) = ([0; 20], u32::from_le_bytes(*b"AUTH"));
    SystemRandom::new().fill(&mut token).map_err(|_| io::ErrorKind::Other)?;
    let header = [auth, TOKEN, 0, 20, token.iter().copied().map(u32::from).sum(), !auth];
    client.write_all(&[header.map(u32::to_le_bytes).as_flattened(), &token].concat())?;
    Ok((token, receive(client)?.split_off(24)))
}

fn receive(mut client: &TcpStream) -> io::Result<Vec<u8>> {
    let mut message = vec![0; 24];
    client.read_exact(&mut message)?;
    let length = u32::from_le_bytes([message[12], message[13], message[14], message[15]]);
    client.take(length.into()).read_to_end(&mut message)?;
    Ok(message)
}

/// In Android's form: base64 of two words, the modulus, its square's residue and the exponent, all little-endian.
fn public_key(payload: &[u8]) -> Option<PublicKey> {
    let bytes = BASE64_STANDARD.decode(payload.split(|byte| b" \0".contains(byte)).next()?).ok()?;
    PublicKey::new(
        BoxedUint::from_le_slice_vartime(bytes.get(8..264)?),
        BoxedUint::from_le_slice_vartime(bytes.get(520..524)?),
    )
    .ok()
}
