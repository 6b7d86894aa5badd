//! Hashes, keys and randomness.

use std::io::{self, Read};

use fleet_core::hash::Digest;
use fleet_core::id::Id;
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use ring::digest::{Context, SHA256};

pub struct Hasher(Context);

impl Default for Hasher {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Digest {
        let mut digest = [0; 32];
        digest.copy_from_slice(self.0.finish().as_ref());
        Digest(digest)
    }
}

pub fn sha256(bytes: &[u8]) -> Digest {
    let mut hasher = Hasher::default();
    hasher.update(bytes);
    hasher.finish()
}

/// Copies a stream without holding it in memory, and returns its digest and size.
pub fn copy_hashing(mut from: impl Read, mut to: impl io::Write) -> io::Result<(Digest, u64)> {
    let (mut hasher, mut size, mut buffer) = (Hasher::default(), 0, vec![0; 1 << 16]);
    loop {
        let read = from.read(&mut buffer)?;
        if read == 0 {
            return Ok((hasher.finish(), size));
        }
        hasher.update(&buffer[..read]);
        to.write_all(&buffer[..read])?;
        size += read as u64;
    }
}

/// P-256, which every TLS library takes and which is the quickest of those to verify.
pub fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

pub fn random<const N: usize>() -> [u8; N] {
    ring::rand::generate(&ring::rand::SystemRandom::new()).expect("the system has a random source").expose()
}

/// 128 bits, in hex.
pub fn random_secret() -> String {
    hex::encode(random::<16>())
}

pub fn random_id<const KIND: char>() -> Id<KIND> {
    Id::from_random(u64::from_ne_bytes(random()))
}
