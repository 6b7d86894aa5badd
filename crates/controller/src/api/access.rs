//! Letting a call in, and noting who makes it.

mod audience;

use std::net::IpAddr;
use std::sync::Arc;

use fleet_core::actor::Actor;
use fleet_core::guest::Guest;
use fleet_core::id::{AttemptId, MemberId};
use fleet_core::member::{Member, MemberRole};
use fleet_core::name::Name;
use fleet_core::protocol;
use fleet_link::client::AGENT;
use fleet_link::ticket::Claim;
use http_body_util::BodyExt;
use prost::Message;
use tonic::Request;
use tonic::body::Body;
use tonic::codegen::http::header::CONTENT_TYPE;
use tonic::codegen::http::{self, HeaderMap, HeaderValue, StatusCode};
use tonic::metadata::MetadataMap;
use tonic::service::Routes;
use tower::ServiceExt;

use self::audience::{Audience, METRICS, audience};
use super::connections::Peer;
use super::sessions::Session;
use super::{Api, guests};
use crate::Error;
use crate::rations::{Seat, Seats};

/// Whose calls are counted together.
#[derive(PartialEq, Eq, Hash)]
enum Caller {
    Stranger(IpAddr),
    Session(AttemptId),
    Node(MemberId),
    Observer(MemberId),
    Guest(Name),
    Operator,
}

impl Caller {
    fn calls_at_once(&self) -> usize {
        match self {
            Self::Stranger(_) | Self::Node(_) | Self::Guest(_) => 64,
            Self::Session(_) | Self::Observer(_) => 16,
            Self::Operator => usize::MAX,
        }
    }
}

/// It stands before every service.
pub(super) struct Guard {
    api: Arc<Api>,
    routes: Routes,
    calls: Seats<Caller>,
}

impl Guard {
    pub(super) fn new(api: Arc<Api>, routes: Routes) -> Self {
        Self { api, routes, calls: Seats::default() }
    }

    pub(super) async fn call(&self, request: http::Request<Body>) -> http::Response<Body> {
        let (mut head, body) = request.into_parts();
        let seat = match self.admit(&mut head).await {
            admitted if head.uri.path() == METRICS => return self.metrics(admitted).await,
            Ok(seat) => seat,
            Err(refusal) => return tonic::Status::from(refusal).into_http(),
        };
        let Ok(response) = self.routes.clone().oneshot(http::Request::from_parts(head, body)).await;
        // A call lasts as long as its answer's stream.
        response.map(|body| Body::new(body.map_frame(move |frame| (frame, &seat).0)))
    }

    async fn metrics(&self, admitted: Result<Seat, Error>) -> http::Response<Body> {
        let (status, text) = match admitted {
            Ok(_seat) => match self.api.scrape().await {
                Ok(page) => (StatusCode::OK, page),
                Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
            },
            Err(refusal) => (StatusCode::FORBIDDEN, format!("{refusal}\n")),
        };
        let mut response = http::Response::new(Body::new(text));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(prometheus::TEXT_FORMAT));
        response
    }

    /// Notes in the request who is calling.
    async fn admit(&self, request: &mut http::request::Parts) -> Result<Seat, Error> {
        let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok());
        let version =
            header("user-agent").and_then(|it| it.strip_prefix(AGENT)?.split(' ').next()?.parse().ok());
        version.map(protocol::check_version).transpose()?;

        let peer = *request.extensions.get::<Peer>().ok_or(Error::NoCertificate)?;
        let ticket = header(fleet_proto::TICKET_KEY);
        let caller = match audience(request.uri.path()).ok_or(Error::NoSuchCall)? {
            Audience::Anyone => Caller::Stranger(peer.address),
            audience
                if audience == Audience::Sessions
                    || matches!(audience, Audience::Crew(_)) && ticket.is_some() =>
            {
                let claim = ticket.and_then(Claim::of).ok_or(Error::NoTicket)?;
                let session = self.api.session(&claim).await?;
                request.extensions.insert(session.actor.clone());
                request.extensions.insert(session);
                Caller::Session(claim.attempt)
            }
            audience => {
                let member = self.api.member(peer.certified.ok_or(Error::NoCertificate)?)?;
                let (caller, actor) = admit_member(&member, audience, &request.headers)?;
                request.extensions.insert(actor);
                request.extensions.insert(member);
                caller
            }
        };
        let most = caller.calls_at_once();
        self.calls.take(caller, most).ok_or(Error::TooManyCalls(most))
    }
}

fn admit_member(member: &Member, audience: Audience, headers: &HeaderMap) -> Result<(Caller, Actor), Error> {
    match (member.role, audience) {
        (MemberRole::Node, Audience::Nodes | Audience::Members | Audience::Insiders) => {
            Ok((Caller::Node(member.id), Actor::Worker(member.name.clone())))
        }
        (MemberRole::Observer, Audience::Readers) => Ok((Caller::Observer(member.id), Actor::Fleet)),
        (MemberRole::Operator, audience) if audience != Audience::Nodes => match guest(member, headers)? {
            Some(guest) => admit_guest(guest, audience),
            None if audience == Audience::Owner && !member.founder => Err(Error::NotOwner),
            None => Ok((
                Caller::Operator,
                Actor::Operator(surface(member, headers).unwrap_or(member.name.clone())),
            )),
        },
        (role, _) => Err(Error::WrongRole(role)),
    }
}

fn admit_guest(Guest { name, rights }: Guest, audience: Audience) -> Result<(Caller, Actor), Error> {
    match audience {
        Audience::Guests(right) | Audience::Crew(right) if !rights.contains(&right) => {
            Err(Error::NotForGuest { name, right: Some(right) })
        }
        Audience::Guests(_) | Audience::Crew(_) | Audience::Insiders => {
            Ok((Caller::Guest(name.clone()), Actor::Guest(name)))
        }
        _ => Err(Error::NotForGuest { name, right: None }),
    }
}

/// The guest that an operator was invited as, or that its call claims to be.
fn guest(member: &Member, headers: &HeaderMap) -> Result<Option<Guest>, Error> {
    if !headers.contains_key(fleet_proto::GUEST_KEY) {
        return Ok(member.guest.clone());
    }
    let headers = MetadataMap::from_headers(headers.clone());
    let claim =
        headers.get_bin(fleet_proto::GUEST_KEY).and_then(|it| Message::decode(it.to_bytes().ok()?).ok());
    let claim = guests::parse(claim.unwrap_or_default())?;
    Ok(Some(member.guest.clone().map(|own| own.claiming(&claim)).unwrap_or(claim)))
}

/// Only the controller's own operator speaks for the web board or a chat.
fn surface(member: &Member, headers: &HeaderMap) -> Option<Name> {
    headers.get(fleet_proto::SURFACE_KEY).filter(|_| member.founder)?.to_str().ok()?.parse().ok()
}

fn noted<T: Clone + Send + Sync + 'static>(request: &Request<impl Sized>) -> Result<T, Error> {
    request.extensions().get().cloned().ok_or(Error::NoSuchCall)
}

pub(super) fn address<T>(request: &Request<T>) -> Result<IpAddr, Error> {
    noted(request).map(|peer: Peer| peer.address)
}

pub(super) fn session<T>(request: &Request<T>) -> Result<Session, Error> {
    noted(request)
}

pub(super) fn member<T>(request: &Request<T>) -> Result<Member, Error> {
    noted(request)
}

pub(super) fn node<T>(request: &Request<T>) -> Result<MemberId, Error> {
    noted(request).map(|member: Member| member.id)
}

/// Unset for an operator.
pub(super) fn if_node<T>(request: &Request<T>) -> Result<Option<MemberId>, Error> {
    noted(request).map(|member: Member| (member.role == MemberRole::Node).then_some(member.id))
}

/// An operator, a guest or a session.
pub(super) fn actor<T>(request: &Request<T>) -> Result<Actor, Error> {
    noted(request)
}
