//! Who may call what. A call that the table doesn't list is open to nobody.
//!
//! The table decides whether a caller may make a call at all. What a node or a session may reach by it is a rule of the core.

use fleet_core::guest::Right;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    Anyone,
    /// Those that are running, by their tickets.
    Sessions,
    Nodes,
    /// Those that are not guests.
    Operators,
    /// Operators, and the guests that have this right.
    Guests(Right),
    /// Those, and running sessions.
    Crew(Right),
    /// The operator in the controller's own folder.
    Owner,
    /// Nodes and operators.
    Members,
    /// Those, and every guest.
    Insiders,
    /// Observers and operators.
    Readers,
}

/// The one path that isn't gRPC.
pub(super) const METRICS: &str = "/metrics";

/// Each service, who may call it, and the methods that they may call.
const TABLE: &[(&str, Audience, &str)] = &[
    ("fleet.v1.Enrolment", Audience::Anyone, "Enrol Renew"),
    (
        "fleet.v1.Sessions",
        Audience::Sessions,
        "Ping Context List Timeline Comment Subtask Plan Cancel PutBlob Publish Install WaitInstalls UseDevice",
    ),
    ("fleet.v1.Uploads", Audience::Nodes, "GetSecrets AppendLog PutWork ConfirmInstall AnswerErrand"),
    ("fleet.v1.Membership", Audience::Members, "Locate Examine"),
    ("fleet.v1.Hub", Audience::Insiders, "Ping"),
    ("fleet.v1.Hub", Audience::Members, "PutBlob GetBlob Fetch"),
    (
        "fleet.v1.Fleet",
        Audience::Guests(Right::Tasks),
        "Status WatchBoard Watch Submit Ask Show Why Context Diff Graph List Logs Wait \
         Comment Say HandOff Block Unblock Retry Cancel GetUsage ListRoles Timeline",
    ),
    ("fleet.v1.Fleet", Audience::Guests(Right::Approve), "Approve Reject"),
    (
        "fleet.v1.Fleet",
        Audience::Operators,
        "Apply Edit Allow SetSecret ListSecrets RemoveSecret AddRole GetRole RemoveRole Hold Invite RemoveWorker \
         ListOperators RemoveOperator AddRepo CloneRepo GetRepo SetCheck SetAutonomy ListRefs Push Gc AddDevice \
         GetDevice RemoveDevice PairDevice UseDevice Install WaitInstalls GetDebugKey SetDebugKey \
         AddObserver ListObservers RemoveObserver Export PushExport \
         AddSkill GetSkill ListSkills TrustSkill RemoveSkill ListLenses SetLens \
         OfferSignIn SignOutBrowsers AddChannel ListChannels TestChannel RemoveChannel",
    ),
    ("fleet.v1.Fleet", Audience::Owner, "Backup"),
    ("fleet.v1.Forges", Audience::Operators, "LogIn ListForges LogOut OpenPull"),
    ("fleet.v1.Memory", Audience::Crew(Right::Memory), "Retain Recall ListFacts Forget"),
    ("fleet.v1.Memory", Audience::Operators, "Reflect"),
    (
        "fleet.v1.Wiki",
        Audience::Crew(Right::Wiki),
        "ListPages ReadPage WritePage SearchPages PageLog GetRules Propose ListProposals Discuss",
    ),
    ("fleet.v1.Wiki", Audience::Operators, "Resolve SyncPages"),
    (
        "fleet.v1.Schedules",
        Audience::Operators,
        "AddSchedule ListSchedules RunSchedule RemoveSchedule GetBriefing",
    ),
    (
        "fleet.v1.Surfaces",
        Audience::Owner,
        "SignIn WatchSignIn SignOut WatchChannels SaveChannel NextNotices",
    ),
    ("grpc.health.v1.Health", Audience::Members, "Check Watch"),
    ("grpc.reflection.v1.ServerReflection", Audience::Operators, "ServerReflectionInfo"),
    ("grpc.reflection.v1alpha.ServerReflection", Audience::Operators, "ServerReflectionInfo"),
];

pub(super) fn audience(path: &str) -> Option<Audience> {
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
