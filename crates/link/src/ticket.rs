//! A session's proof of which attempt it is.
//!
//! Its node signs the attempt's id, with a key whose public half the controller learnt from the node's hello. So
//! starting a session costs no call, and the controller keeps no secret. A ticket is good while its attempt is current.

use std::fmt;
use std::path::Path;

use fleet_core::hash::Digest;
use fleet_core::id::AttemptId;
use fleet_proto::TICKET_KEY;
use fleet_proto::sessions_client::SessionsClient;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status};

use crate::client::{self, Client, Dialler, Voice};
use crate::identity::{Address, Identity};
use crate::{Error, crypto, disk};

pub type Sessions = SessionsClient<InterceptedService<Channel, Ticket>>;

/// All that a session needs in order to call the controller.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    controller: Address,
    authority: Digest,
    proof: String,
}

impl Ticket {
    pub fn client(self) -> Client {
        let dialler = Dialler::pinned(&self.authority.0, &self.controller.hosts, self.controller.port);
        Client(client::channel(dialler), Voice::Session(self))
    }

    pub(crate) fn over(self, channel: Channel) -> Sessions {
        SessionsClient::with_interceptor(channel, self).max_decoding_message_size(usize::MAX)
    }
}

/// Without its proof.
impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket").finish_non_exhaustive()
    }
}

impl Interceptor for Ticket {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let proof =
            self.proof.parse().map_err(|_| Status::unauthenticated("this session's ticket is damaged"))?;
        request.metadata_mut().insert(TICKET_KEY, proof);
        Ok(request)
    }
}

/// A node's means of making tickets.
pub struct Issuer {
    key: Ed25519KeyPair,
    controller: Address,
    authority: Digest,
}

impl Issuer {
    /// The key is kept in `file`, so that the tickets of adopted sessions stay good.
    pub fn open(file: &Path, identity: &Identity) -> Result<Self, Error> {
        if !file.exists() {
            disk::write(file, crypto::random::<32>())?;
        }
        let key = Ed25519KeyPair::from_seed_unchecked(&fs_err::read(file)?)
            .map_err(|it| Error::invalid(file, it))?;
        Ok(Self {
            key,
            controller: identity.membership.controller.clone(),
            authority: identity.credentials.authority_fingerprint()?,
        })
    }

    pub fn public_key(&self) -> String {
        hex::encode(self.key.public_key())
    }

    pub fn issue(&self, attempt: AttemptId) -> Ticket {
        let signature = hex::encode(self.key.sign(attempt.to_string().as_bytes()));
        Ticket {
            controller: self.controller.clone(),
            authority: self.authority,
            proof: format!("{attempt}.{signature}"),
        }
    }
}

/// A ticket as it arrives, not yet believed.
pub struct Claim {
    pub attempt: AttemptId,
    signature: Vec<u8>,
}

impl Claim {
    pub fn of(proof: &str) -> Option<Self> {
        let (attempt, signature) = proof.split_once('.')?;
        Some(Self { attempt: attempt.parse().ok()?, signature: hex::decode(signature).ok()? })
    }

    pub fn is_signed_by(&self, public_key: &str) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, hex::decode(public_key).unwrap_or_default());
        key.verify(self.attempt.to_string().as_bytes(), &self.signature).is_ok()
    }
}
