//! Who may call what. A call that the table doesn't list is open to nobody.
//!
//! The table decides whether a caller may make a call at all. What a node or a session may reach by it is a rule of the core.

use std::net::IpAddr;
use std::sync::Arc;

use fleet_core::actor::Actor;
use fleet_core::id::{AttemptId, MemberId};
use fleet_core::member::{Member, MemberRole};
use fleet_core::protocol;
use fleet_link::client::AGENT;
use fleet_link::ticket::Claim;
use http_body_util::BodyExt;
use tonic::Request;
use tonic::body::Body;
use tonic::codegen::http::header::CONTENT_TYPE;
use tonic::codegen::http::{self, HeaderValue, StatusCode};
use tonic::service::Routes;
use tower::ServiceExt;

use super::Api;
use super::connections::Peer;
use super::sessions::Session;
use crate::Error;
use crate::rations::{Seat, Seats};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Audience {
    Anyone,
    /// Those that are running, by their tickets.
    Sessions,
    Nodes,
    Operators,
    /// The operator in the controller's own folder.
    Owner,
    /// Nodes and operators.
    Members,
    /// Observers and operators.
    Readers,
}

/// The one path that isn't gRPC.
const METRICS: &str = "/metrics";

/// Each service, who may call it, and the methods that they may call.
const TABLE: &[(&str, Audience, &str)] = &[
    ("fleet.v1.Enrolment", Audience::Anyone, "Enrol Renew"),
    (
        "fleet.v1.Sessions",
        Audience::Sessions,
        "Ping Context List Comment Subtask Plan Cancel PutBlob Publish Install WaitInstalls UseDevice",
    ),
    ("fleet.v1.Uploads", Audience::Nodes, "GetSecrets AppendLog PutWork ConfirmInstall AnswerErrand"),
    ("fleet.v1.Membership", Audience::Members, "Locate Examine"),
    ("fleet.v1.Hub", Audience::Members, "Ping PutBlob GetBlob Fetch"),
    (
        "fleet.v1.Fleet",
        Audience::Operators,
        "Status Watch Submit Apply Edit Show Why Context Diff Graph List \
         Logs Wait Comment Say HandOff Block Unblock Approve Reject Retry Cancel \
         GetUsage SetSecret ListSecrets RemoveSecret AddRole GetRole ListRoles RemoveRole Hold Invite RemoveWorker \
         ListOperators RemoveOperator AddRepo CloneRepo GetRepo SetCheck ListRefs Push Timeline Gc AddDevice \
         GetDevice RemoveDevice PairDevice UseDevice Install WaitInstalls GetDebugKey SetDebugKey \
         AddObserver ListObservers RemoveObserver Export PushExport \
         Ask Allow AddSkill GetSkill ListSkills TrustSkill RemoveSkill ListLenses SetLens",
    ),
    ("fleet.v1.Fleet", Audience::Owner, "Backup"),
    ("grpc.health.v1.Health", Audience::Members, "Check Watch"),
    ("grpc.reflection.v1.ServerReflection", Audience::Operators, "ServerReflectionInfo"),
    ("grpc.reflection.v1alpha.ServerReflection", Audience::Operators, "ServerReflectionInfo"),
];

fn audience(path: &str) -> Option<Audience> {
    if path == METRICS {
        return Some(Audience::Readers);
    }
    let (service, method) = path.strip_prefix('/')?.split_once('/')?;
    let lists = |methods: &str| methods.split(' ').any(|listed| listed == method);
    TABLE
        .iter()
        .find(|(name, _, methods)| *name == service && lists(methods))
        .map(|(_, audience, _)| *audience)
}

/// Whose calls are counted together.
#[derive(PartialEq, Eq, Hash)]
enum Caller {
    Stranger(IpAddr),
    Session(AttemptId),
    Node(MemberId),
    Observer(MemberId),
    Operator,
}

impl Caller {
    fn calls_at_once(&self) -> usize {
        match self {
            Self::Stranger(_) | Self::Node(_) => 64,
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
        let caller = match audience(request.uri.path()).ok_or(Error::NoSuchCall)? {
            Audience::Anyone => Caller::Stranger(peer.address),
            Audience::Sessions => {
                let claim = header(fleet_proto::TICKET_KEY).and_then(Claim::of).ok_or(Error::NoTicket)?;
                request.extensions.insert(self.api.session(&claim).await?);
                Caller::Session(claim.attempt)
            }
            audience => {
                let member = self.api.member(peer.certified.ok_or(Error::NoCertificate)?)?;
                let caller = match (member.role, audience) {
                    (MemberRole::Node, Audience::Nodes | Audience::Members) => Caller::Node(member.id),
                    (MemberRole::Observer, Audience::Readers) => Caller::Observer(member.id),
                    (MemberRole::Operator, Audience::Owner) if !member.founder => {
                        return Err(Error::NotOwner);
                    }
                    (MemberRole::Operator, audience) if audience != Audience::Nodes => Caller::Operator,
                    (role, _) => return Err(Error::WrongRole(role)),
                };
                request.extensions.insert(member);
                caller
            }
        };
        let most = caller.calls_at_once();
        self.calls.take(caller, most).ok_or(Error::TooManyCalls(most))
    }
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

pub(super) fn operator<T>(request: &Request<T>) -> Result<Actor, Error> {
    noted(request).map(|member: Member| Actor::Operator(member.name))
}
