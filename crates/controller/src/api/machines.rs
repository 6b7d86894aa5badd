//! Inviting, enrolling, renewing and removing members.

use std::net::IpAddr;
use std::time::Duration;

use fleet_core::actor::Actor;
use fleet_core::id::MemberId;
use fleet_core::input::Input;
use fleet_core::limits;
use fleet_core::member::{Member, MemberRole};
use fleet_core::rejection::Rejection;
use fleet_link::certificate::Claims;
use fleet_link::crypto::{random, random_id, sha256};
use fleet_link::identity::certified_name;
use fleet_link::{tailscale, tls, token};
use fleet_proto as pb;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{Api, guests};
use crate::Error;
use crate::ports::with_tailnet;
use crate::state::Roster;

const DEFAULT_TTL: SignedDuration = SignedDuration::from_hours(1);
const BUS_TIMEOUT: Duration = Duration::from_secs(5);
/// An address may fail ten times at once, and then once in each six seconds.
const FAILURE_EVERY: Duration = Duration::from_secs(6);

impl Api {
    pub(super) async fn invite(
        &self,
        by: Actor,
        request: pb::InviteRequest,
    ) -> Result<pb::InviteReply, Error> {
        let secret: [u8; 16] = random();
        let ttl = match request.ttl_seconds {
            0 => DEFAULT_TTL,
            seconds => SignedDuration::from_secs(seconds.into()),
        };
        let role = if request.guest.is_some() { MemberRole::Operator } else { role(request.role()) };
        let guest = request.guest.map(guests::parse).transpose()?;
        self.state.decide(by, Input::Invite { secret: sha256(&secret), role, ttl, guest }).await?;

        let token = pb::Token {
            authority: self.authority.fingerprint.0.to_vec().into(),
            secret: secret.to_vec().into(),
            hosts: with_tailnet(
                &self.address.hosts,
                self.listen,
                tailscale::Status::ask().await.and_then(|it| it.own),
            ),
            port: self.address.port.into(),
        };
        Ok(pb::InviteReply { token: token::encode(&token), hosts: token.hosts })
    }

    /// Lets an address fail only so often. A refusal of a real invitation or certificate doesn't count.
    pub(super) async fn rationed<T>(
        &self,
        from: IpAddr,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        if self.failures.charge(from, Duration::ZERO) > 9 * FAILURE_EVERY {
            return Err(Error::TooManyFailures);
        }
        call.await.inspect_err(|error| {
            let is_known = match error {
                Error::Rejected(why) => *why != Rejection::InvitationUnknown,
                error => matches!(error, Error::Removed | Error::Lapsed(_)),
            };
            self.failures.charge(from, if is_known { Duration::ZERO } else { FAILURE_EVERY });
        })
    }

    /// The certificate is worth nothing unless the core admits its id, and is returned only then.
    pub(super) async fn enrol(&self, request: pb::EnrolRequest) -> Result<pb::EnrolReply, Error> {
        let (id, role) = (random_id(), role(request.role()));
        let certificate = self.authority.certify(id, role, &request.public_key)?;

        let member = Member { id, name: request.name.parse()?, role, founder: false, guest: None };
        let input = Input::Enrol { secret: sha256(&request.secret), member, rename: request.rename };
        let name = self
            .state
            .decide_then(Actor::Fleet, input, move |fleet, _| fleet.member(id).map(|it| it.name.to_string()))
            .await?;
        self.bus_has(|roster| roster.contains_key(&id)).await;

        Ok(pb::EnrolReply {
            id: id.to_string(),
            name: name.unwrap_or(request.name),
            certificate_pem: certificate.pem(),
            authority_pem: self.authority.pem.clone(),
            bus: Some(self.locate(id, role)),
        })
    }

    /// An operator has no rights on the bus.
    pub(super) fn locate(&self, id: MemberId, role: MemberRole) -> pb::Bus {
        let logins = self.logins.as_ref().filter(|_| role != MemberRole::Operator);
        let cluster = logins.map(|logins| logins.of(&certified_name(id, role)).into());
        pb::Bus { port: self.address.bus_port.into(), cluster }
    }

    /// The members in the controller's own folder never lapse, since nobody could invite them back.
    pub(super) fn renew(&self, request: pb::Certificate) -> Result<pb::Certificate, Error> {
        let old = CertificateDer::from_pem_slice(request.pem.as_bytes())
            .map_err(|_| Error::BadRequest("that is not a certificate".into()))?;
        let claims = Claims::of(&old).ok_or(Error::NoCertificate)?;
        if !tls::was_valid(&self.authority.server, &old, claims.expires)? {
            return Err(Error::NoCertificate);
        }
        let member = self.member(claims.member)?;
        if !member.founder && Timestamp::now().duration_since(claims.expires) > limits::RENEWAL_GRACE {
            return Err(Error::Lapsed(Offset::UTC.to_datetime(claims.expires).date()));
        }
        Ok(pb::Certificate { pem: self.authority.certify(member.id, member.role, &claims.public_key)?.pem() })
    }

    pub(super) fn member(&self, id: MemberId) -> Result<Member, Error> {
        self.state.roster().borrow().get(&id).cloned().ok_or(Error::Removed)
    }

    /// In the order of their names.
    pub(super) fn members(&self, role: MemberRole) -> Vec<Member> {
        let roster = self.state.roster().borrow().clone();
        let mut members: Vec<_> = roster.values().filter(|member| member.role == role).cloned().collect();
        members.sort_by(|one, other| one.name.cmp(&other.name));
        members
    }

    pub(super) fn list_operators(&self) -> pb::Operators {
        let describe = |it: Member| pb::Operator {
            name: it.name.to_string(),
            founder: it.founder,
            guest: it.guest.map(guests::describe),
        };
        pb::Operators { operators: self.members(MemberRole::Operator).into_iter().map(describe).collect() }
    }

    pub(super) async fn remove_operator(&self, by: Actor, request: pb::NameRequest) -> Result<(), Error> {
        self.state.decide(by, Input::RemoveOperator { name: request.name.parse()? }).await
    }

    pub(super) async fn remove_worker(&self, by: Actor, request: pb::NameRequest) -> Result<(), Error> {
        let name = request.name.parse()?;
        self.state.decide(by, Input::RemoveWorker { name }).await?;
        self.bus_lacks(MemberRole::Node, &request.name).await;
        Ok(())
    }

    pub(super) async fn bus_lacks(&self, role: MemberRole, name: &str) {
        self.bus_has(|roster| !roster.values().any(|it| it.role == role && it.name.as_str() == name)).await;
    }

    /// Waits for the bus to take up a change. If it is down, it takes it up when it starts.
    pub(super) async fn bus_has(&self, change: impl FnMut(&Roster) -> bool) {
        let mut on_bus = self.on_bus.clone();
        let _ = tokio::time::timeout(BUS_TIMEOUT, on_bus.wait_for(change)).await;
    }
}

fn role(role: pb::MemberRole) -> MemberRole {
    match role {
        pb::MemberRole::Operator => MemberRole::Operator,
        pb::MemberRole::Node | pb::MemberRole::Unspecified => MemberRole::Node,
    }
}
