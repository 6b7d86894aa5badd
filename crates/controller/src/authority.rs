//! The fleet's certificate authority. Its own certificate and the controller's never expire, since their keys lie side by side.

use std::time::SystemTime;

use fleet_core::hash::Digest;
use fleet_core::id::MemberId;
use fleet_core::limits;
use fleet_core::member::MemberRole;
use fleet_link::crypto::new_key;
use fleet_link::disk;
use fleet_link::identity::{CONTROLLER_NAME, Credentials, certified_name};
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, PublicKeyData, SignatureAlgorithm,
};
use ring::hmac;

use crate::Error;
use crate::bus::PUBLISHER_NAME;
use crate::layout::Layout;

pub(crate) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub(crate) pem: String,
    /// What invitations pin.
    pub(crate) fingerprint: Digest,
    /// What the API and the bus present, and what the controller joins its own bus with.
    pub(crate) server: Credentials,
    layout: Layout,
}

impl Authority {
    pub(crate) fn open(layout: &Layout) -> Result<Self, Error> {
        let (server, key_file) = (layout.server(), layout.authority_key());
        if !key_file.exists() {
            create(layout)?;
        }

        let key = KeyPair::from_pem(&fs_err::read_to_string(key_file)?)?;
        Ok(Self {
            issuer: Issuer::new(own_params(), key),
            pem: fs_err::read_to_string(server.authority())?,
            fingerprint: server.authority_fingerprint()?,
            server,
            layout: layout.clone(),
        })
    }

    /// A certificate that can't pass for the controller's: it has the member's name, and is for clients only.
    pub(crate) fn certify(
        &self,
        id: MemberId,
        role: MemberRole,
        public_key: &[u8],
    ) -> Result<Certificate, Error> {
        if !matches!(public_key, [4, point @ ..] if point.len() == 64) {
            return Err(Error::BadRequest("the public key is not an uncompressed P-256 point".into()));
        }
        let mut params = leaf_params(&certified_name(id, role), &[ClientAuth])?;
        // An observer's program can't renew one.
        if role != MemberRole::Observer {
            params.not_after = (SystemTime::now() + limits::CERTIFICATE_LIFE.unsigned_abs()).into();
        }
        Ok(params.signed_by(&Point(public_key), &self.issuer)?)
    }

    /// For a server that answers to these names too.
    pub(crate) fn for_bus(&self, hosts: &[String]) -> Result<Credentials, Error> {
        let mut params = leaf_params(CONTROLLER_NAME, &[ServerAuth])?;
        params.subject_alt_names.extend(CertificateParams::new(hosts)?.subject_alt_names);
        issue(Credentials(self.layout.0.join("tls-bus")), &params, &self.issuer, &self.pem)
    }

    pub(crate) fn for_publisher(&self) -> Result<Credentials, Error> {
        let params = leaf_params(PUBLISHER_NAME, &[ClientAuth])?;
        issue(Credentials(self.layout.0.join("tls-events")), &params, &self.issuer, &self.pem)
    }

    /// A user's password on an existing cluster. It follows from the key, so none is stored and a restore changes none.
    pub(crate) fn password(&self, user: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.issuer.key().serialized_der());
        hex::encode(hmac::sign(&key, user.as_bytes()))
    }
}

/// The authority's key is written last, so an interrupted founding starts over.
fn create(layout: &Layout) -> Result<(), Error> {
    let key = new_key()?;
    let certificate = own_params().self_signed(&key)?;
    let issuer = Issuer::new(own_params(), key);

    issue(
        layout.server(),
        &leaf_params(CONTROLLER_NAME, &[ServerAuth, ClientAuth])?,
        &issuer,
        &certificate.pem(),
    )?;
    Ok(disk::write(&layout.authority_key(), issuer.key().serialize_pem())?)
}

/// With a new key.
fn issue(
    place: Credentials,
    params: &CertificateParams,
    issuer: &Issuer<KeyPair>,
    authority: &str,
) -> Result<Credentials, Error> {
    let key = new_key()?;
    place.save(authority, &params.signed_by(&key, issuer)?.pem(), &key.serialize_pem())?;
    Ok(place)
}

fn own_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "Fleet authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn leaf_params(name: &str, uses: &[ExtendedKeyUsagePurpose]) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new([name.to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = uses.into();
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}

struct Point<'a>(&'a [u8]);

impl PublicKeyData for Point<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ECDSA_P256_SHA256
    }
}
