//! TLS on rustls. A fleet trusts its own authority and no other.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::version::TLS13;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
};
use rustls::{ConfigBuilder, WantsVerifier};

use crate::Error;
use crate::crypto::sha256;
use crate::identity::Credentials;

pub fn read_pem<T: PemObject>(path: &Path) -> Result<T, Error> {
    T::from_pem_slice(&fs_err::read(path)?).map_err(|error| Error::invalid(path, error))
}

/// The one provider in the program. `ring` builds quickly and adds nothing to a command's start-up.
#[allow(deprecated, reason = "rustls discourages it only for its lack of post-quantum key exchange")]
pub fn provider() -> Arc<CryptoProvider> {
    crypto::ring::default_provider().into()
}

fn client() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13])
}

fn trusting(authority: CertificateDer<'_>) -> Result<Arc<RootCertStore>, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add(authority)?;
    Ok(roots.into())
}

/// Lets a client connect without a certificate, to enrol or as a session. The services decide what it may call.
pub fn server(credentials: &Credentials) -> Result<ServerConfig, Error> {
    // A newcomer has only the authority's fingerprint, so the chain includes the authority itself.
    let chain = vec![read_pem(&credentials.certificate())?, read_pem(&credentials.authority())?];
    let key: PrivateKeyDer = read_pem(&credentials.key())?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(client_verifier(credentials)?)
        .with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    config.send_tls13_tickets = 0;
    Ok(config)
}

/// Whether the authority signed a client's certificate that was good at that time.
pub fn was_valid(
    credentials: &Credentials,
    certificate: &CertificateDer,
    at: Timestamp,
) -> Result<bool, Error> {
    let time = UnixTime::since_unix_epoch(at.as_duration().unsigned_abs());
    Ok(client_verifier(credentials)?.verify_client_cert(certificate, &[], time).is_ok())
}

fn client_verifier(credentials: &Credentials) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let roots = trusting(read_pem(&credentials.authority())?)?;
    let verifier =
        WebPkiClientVerifier::builder_with_provider(roots, provider()).allow_unauthenticated().build();
    verifier.map_err(|error| Error::invalid(credentials.authority(), error))
}

pub fn member(credentials: &Credentials) -> Result<ClientConfig, Error> {
    let roots = trusting(read_pem(&credentials.authority())?)?;
    let (chain, key) = (vec![read_pem(&credentials.certificate())?], read_pem(&credentials.key())?);
    Ok(client()?.with_root_certificates(roots).with_client_auth_cert(chain, key)?)
}

/// For a client with no certificate: a machine that has only an invitation, or a session.
pub fn pinned(authority_fingerprint: &[u8]) -> Result<ClientConfig, Error> {
    let algorithms = provider().signature_verification_algorithms;
    let verifier = PinnedAuthority { fingerprint: authority_fingerprint.into(), algorithms };
    Ok(client()?.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// Finds the pinned authority in the server's chain, and then verifies the server under it as usual.
#[derive(Debug)]
struct PinnedAuthority {
    fingerprint: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinnedAuthority {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let authority = chain.iter().find(|certificate| sha256(certificate).0 == *self.fingerprint);
        let roots = trusting(authority.ok_or(CertificateError::UnknownIssuer)?.clone())?;
        let verifier = WebPkiServerVerifier::builder_with_provider(roots, provider()).build();
        verifier.map_err(|_| CertificateError::UnknownIssuer)?.verify_server_cert(
            server,
            &[],
            name,
            ocsp,
            now,
        )
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
