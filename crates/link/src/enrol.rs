//! Trading an invitation for an identity.

use fleet_core::member::MemberRole;
use fleet_core::name::Name;
use fleet_proto::enrolment_client::EnrolmentClient;
use fleet_proto::{EnrolRequest, Token};
use tonic::Status;

use crate::Error;
use crate::client::{self, Dialler};
use crate::crypto::new_key;
use crate::home::Home;
use crate::identity::{Address, Credentials, Identity, Membership};

/// The name that a newcomer asks for.
#[derive(Debug, Clone)]
pub enum Wish {
    Exactly(Name),
    /// A numbered variant will do.
    Like(Name),
}

impl Wish {
    /// The chosen name, or else one like this machine's.
    pub fn new(chosen: Option<Name>) -> Self {
        chosen.map_or_else(|| Self::Like(host_name()), Self::Exactly)
    }
}

pub fn host_name() -> Name {
    let system = rustix::system::uname();
    Name::like(system.nodename().to_string_lossy().split('.').next().unwrap_or_default())
}

/// Writes nothing unless the controller accepts.
pub async fn enrol(home: &Home, token: Token, role: MemberRole, wish: Wish) -> Result<Identity, Error> {
    let port = u16::try_from(token.port).map_err(|_| Error::BadToken)?;
    let dialler = |hosts: &[String]| Dialler::pinned(&token.authority, hosts, port);
    let (reached, _) =
        dialler(&token.hosts).dial().await.map_err(|error| Status::unavailable(error.to_string()))?;
    let mut hosts = token.hosts.clone();
    hosts.sort_by_key(|host| *host != reached);

    let key = new_key()?;
    let (Wish::Exactly(name) | Wish::Like(name)) = &wish;
    let request = EnrolRequest {
        secret: token.secret.clone(),
        role: match role {
            MemberRole::Node => fleet_proto::MemberRole::Node,
            MemberRole::Operator => fleet_proto::MemberRole::Operator,
            MemberRole::Observer => fleet_proto::MemberRole::Unspecified,
        }
        .into(),
        name: name.to_string(),
        rename: matches!(wish, Wish::Like(_)),
        public_key: key.public_key_raw().to_vec().into(),
    };
    let reply = EnrolmentClient::new(client::channel(dialler(&hosts))).enrol(request).await?.into_inner();

    let garbled = |what| Status::internal(format!("the controller's reply has a bad {what}"));
    let membership = Membership {
        id: reply.id.parse().map_err(|_| garbled("id"))?,
        name: reply.name.parse().map_err(|_| garbled("name"))?,
        controller: Address { hosts, port, bus_port: 0 },
        cluster: None,
    };
    let membership = membership.with_bus(reply.bus.ok_or_else(|| garbled("bus"))?);
    let identity = Identity { membership, credentials: Credentials(home.identity(role)) };
    identity.credentials.save(&reply.authority_pem, &reply.certificate_pem, &key.serialize_pem())?;
    identity.save()?;
    Ok(identity)
}
