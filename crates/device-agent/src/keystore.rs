//! Android's debug keystore, with the alias and the passwords that Gradle expects.

use std::error::Error;
use std::io;

use fleet_link::crypto::sha256;
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, Pkcs12ImportPolicy, PrivateKey, PrivateKeyChain};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair, PKCS_RSA_SHA256};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use rsa::pkcs8::{EncodePrivateKey, LineEnding};

const ALIAS: &str = "androiddebugkey";
const PASSWORD: &str = "android";
/// How the format that Java used before version 9 begins.
const JKS: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];

/// Of its certificate, as Firebase and `keytool` write them.
pub struct Fingerprints {
    pub sha1: String,
    pub sha256: String,
}

/// As PKCS#8 PEM.
pub(crate) fn new_rsa_key() -> io::Result<String> {
    let key = rsa::PrivateKey::new(&mut getrandom::SysRng, 2048).map_err(io::Error::other)?;
    Ok(key.to_pkcs8_pem(LineEnding::LF).map_err(io::Error::other)?.to_string())
}

pub fn make() -> Result<Vec<u8>, Box<dyn Error + Send + Sync>> {
    let key = KeyPair::from_pkcs8_pem_and_sign_algo(&new_rsa_key()?, &PKCS_RSA_SHA256)?;
    let mut subject = CertificateParams::default();
    subject.distinguished_name = DistinguishedName::new();
    subject.distinguished_name.push(DnType::CommonName, "Android Debug");
    subject.distinguished_name.push(DnType::OrganizationName, "Android");
    let certificate = subject.self_signed(&key)?;

    let id = sha256(certificate.der()).0.to_vec();
    let chain = PrivateKeyChain::new(
        id,
        PrivateKey::from_der(key.serialized_der())?,
        [Certificate::from_der(certificate.der())?],
    );
    let mut store = KeyStore::new();
    store.add_entry(ALIAS, KeyStoreEntry::PrivateKeyChain(chain));
    Ok(store.writer(PASSWORD).write()?)
}

/// Or why Gradle could not sign with it.
pub fn fingerprints(keystore: &[u8]) -> Result<Fingerprints, &'static str> {
    if keystore.starts_with(&JKS) {
        return Err(
            "it is in Java's old format; convert it with `keytool -importkeystore -srckeystore debug.keystore \
            -srcstorepass android -destkeystore debug.p12 -deststoretype pkcs12 -deststorepass android`",
        );
    }
    let store = KeyStore::from_pkcs12(keystore, PASSWORD, Pkcs12ImportPolicy::default())
        .map_err(|_| "it is not a debug keystore, which opens with the password \"android\"")?;
    let certificate = match store.entry(ALIAS) {
        Some(KeyStoreEntry::PrivateKeyChain(chain)) => chain.certs().first(),
        _ => None,
    };
    let certificate = certificate.ok_or("it has no key named \"androiddebugkey\"")?;

    let [sha1, sha256] = [&SHA1_FOR_LEGACY_USE_ONLY, &SHA256].map(|kind| {
        digest(kind, certificate.as_der())
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02X}"))
            .collect::<Vec<_>>()
            .join(":")
    });
    Ok(Fingerprints { sha1, sha256 })
}
