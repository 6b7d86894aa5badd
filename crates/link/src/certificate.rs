//! What a member's certificate says, and renewing it.

use std::time::Duration;

use fleet_core::id::MemberId;
use fleet_core::limits;
use fleet_proto::Certificate;
use fleet_proto::enrolment_client::EnrolmentClient;
use jiff::Timestamp;
use rustls::pki_types::CertificateDer;

use crate::client::{self, Dialler};
use crate::identity::Identity;
use crate::{Error, disk, tls};

/// Worth nothing until the certificate's signature has been verified.
pub struct Claims {
    pub member: MemberId,
    pub expires: Timestamp,
    pub public_key: Vec<u8>,
}

impl Claims {
    pub fn of(certificate: &CertificateDer) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let name = certificate.subject().iter_common_name().next()?.as_str().ok()?;
        Some(Self {
            member: name.split('.').next()?.parse().ok()?,
            expires: Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()?,
            public_key: certificate.public_key().subject_public_key.data.to_vec(),
        })
    }
}

pub fn expiry(identity: &Identity) -> Result<Timestamp, Error> {
    let file = identity.credentials.certificate();
    let claims = Claims::of(&tls::read_pem(&file)?);
    Ok(claims.ok_or_else(|| Error::invalid(&file, "it names no member"))?.expires)
}

/// Renews the certificate if it is due. Failing to is an error only once it has expired.
pub async fn keep_fresh(identity: &Identity) -> Result<(), Error> {
    let left = expiry(identity)?.duration_since(Timestamp::now());
    if left > limits::RENEW_WITHIN {
        return Ok(());
    }
    renew(identity).await.or_else(|error| if left.is_positive() { Ok(()) } else { Err(error) })
}

/// For a client that never ends. A failure is left for the next day to mend.
pub async fn stay_fresh(identity: &Identity) -> ! {
    loop {
        if let Err(error) = keep_fresh(identity).await {
            tracing::warn!(%error, "the operator's certificate could not be renewed");
        }
        tokio::time::sleep(Duration::from_hours(24)).await;
    }
}

/// It shows no certificate in the handshake, where an expired one would be refused. The key stays the same, so a reply that is
/// lost costs nothing, and the new certificate is of use to nobody else.
async fn renew(identity: &Identity) -> Result<(), Error> {
    let (credentials, address) = (&identity.credentials, &identity.membership.controller);
    let dialler = Dialler::pinned(&credentials.authority_fingerprint()?.0, &address.hosts, address.port);

    let pem = fs_err::read_to_string(credentials.certificate())?;
    let fresh = EnrolmentClient::new(client::channel(dialler)).renew(Certificate { pem }).await?;
    Ok(disk::write(&credentials.certificate(), fresh.into_inner().pem)?)
}
