//! Every RPC and every subject, tried by every kind of caller.

use std::time::Duration;

use async_nats::Event;
use fleet_proto::hub_client::HubClient;
use fleet_proto::uploads_client::UploadsClient;
use fleet_proto::{AppendLogRequest, BlobRequest, FetchRequest, NameRequest, SecretsRequest};
use fleet_testkit::{Machine, Tool, require};
use prost::Message;
use prost_types::FileDescriptorSet;
use serde_json::Value;
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use crate::support::outsider::{Outsider, soon};
use crate::support::{Checkout, Gate, Operator, machine, pair, text, write};

const FOR_GUESTS: &str = "Status WatchBoard Watch Submit Ask Show Why Context Diff Graph List Logs Wait \
    Comment Say HandOff Block Unblock Retry Cancel GetUsage ListRoles Timeline";

/// `mini` runs a session, `attic` is another node, and `gone` and `lost` are a node and an operator that were removed.
/// `laptop` is an operator besides the controller's own, and `guest` an outside agent with the usual rights.
struct Cast {
    home: Machine,
    mini: Machine,
    attic: Machine,
    gone: Machine,
    lost: Machine,
    laptop: Machine,
    guest: Machine,
    gate: Gate,
    task: Value,
}

impl Cast {
    fn new() -> Self {
        let ((home, mini), [mut attic, mut gone, lost, laptop, guest]) =
            (pair(), [(); 5].map(|()| machine()));
        attic.join(&home, &["--name", "attic"]);
        gone.join(&home, &["--name", "gone"]);
        home.run(&["worker", "remove", "gone"]);
        lost.run(&["login", &home.run(&["invite", "--operator"])]);
        home.run(&["operator", "remove", text(&home.json(&["operator", "list"])[1]["name"])]);

        laptop.run(&["login", &home.run(&["invite", "--operator"])]);
        guest.run(&["login", &home.run(&["invite", "--guest", "hermes"])]);
        home.run(&["observer", "add", "board", "board"]);

        Checkout::added(&home, &[], &[]);
        write(&home.folder().join("notes"), "Attached.");
        let gate = Gate::new(&mini, "gate");
        let script = format!("echo started; {}", gate.pass());
        let id = home.script(&script, &["--repo", "app", "--on", "mini", "--attach", "notes"]);
        home.logged(&id, "started");
        Self { task: home.show(&id), home, mini, attic, gone, lost, laptop, guest, gate }
    }

    fn attempt(&self) -> &str {
        text(&self.task["attempts"][0]["id"])
    }

    /// Each with any ticket.
    fn callers(&self) -> Vec<(&str, Outsider, Option<String>)> {
        let file = self.mini.home().join("node/sessions").join(self.attempt()).join("ticket");
        let ticket: Value =
            serde_json::from_slice(&fs_err::read(file).expect("no ticket")).expect("not JSON");
        let (nobody, forged) =
            (Outsider::nobody(&self.home), format!("{}.{}", self.attempt(), "00".repeat(64)));
        let mut observer = nobody.clone();
        observer.folder = Some(self.home.folder().join("board"));
        vec![
            ("nobody", nobody.clone(), None),
            ("forger", nobody.clone(), Some(forged)),
            ("session", nobody, Some(text(&ticket["proof"]).into())),
            ("node", Outsider::of(&self.mini, "node"), None),
            ("other-node", Outsider::of(&self.attic, "node"), None),
            ("removed-node", Outsider::of(&self.gone, "node"), None),
            ("removed-operator", Outsider::of(&self.lost, "operator"), None),
            ("observer", observer, None),
            ("guest", Outsider::of(&self.guest, "operator"), None),
            ("other-operator", Outsider::of(&self.laptop, "operator"), None),
            ("operator", Outsider::of(&self.home, "operator"), None),
        ]
    }
}

/// Those of the API's own description, and the standard ones.
fn every_rpc() -> Vec<String> {
    let files = FileDescriptorSet::decode(fleet_proto::DESCRIPTORS).expect("no description").file;
    let services = files.iter().flat_map(|file| &file.service);
    let own = services
        .flat_map(|it| it.method.iter().map(|method| format!("/fleet.v1.{}/{}", it.name(), method.name())));
    let standard = [
        "/grpc.health.v1.Health/Check",
        "/grpc.health.v1.Health/Watch",
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ];
    own.chain(standard.map(String::from)).collect()
}

/// With an empty message, which is a message of any type.
async fn call(channel: Channel, path: &str, ticket: Option<&str>) -> Result<(), Status> {
    let (mut client, mut request) = (Grpc::new(channel), Request::new(futures_util::stream::iter([()])));
    if let Some(ticket) = ticket {
        request.metadata_mut().insert(fleet_proto::TICKET_KEY, ticket.parse().expect("not a header"));
    }
    request.set_timeout(Duration::from_secs(10));
    client.ready().await.expect("cannot connect");
    client
        .streaming(request, path.parse().expect("not a path"), ProstCodec::<(), ()>::default())
        .await
        .map(drop)
}

#[tokio::test]
async fn every_rpc_is_open_to_just_those_that_it_is_for() {
    require!(Tool::NatsServer);
    let (cast, rpcs) = (Cast::new(), every_rpc());
    assert!(rpcs.len() > 70);

    for (caller, outsider, ticket) in cast.callers() {
        let channel = outsider.channel();
        for path in &rpcs {
            let (service, method) = path[1..].split_once('/').unwrap();
            let is_meant = match service {
                "fleet.v1.Enrolment" => true,
                "fleet.v1.Memory" | "fleet.v1.Wiki"
                    if !["Reflect", "Resolve", "SyncPages"].contains(&method) =>
                {
                    ["session", "guest", "operator", "other-operator"].contains(&caller)
                }
                _ if caller == "guest" => {
                    path == "/fleet.v1.Hub/Ping"
                        || (service == "fleet.v1.Fleet" && FOR_GUESTS.split(' ').any(|it| it == method))
                }
                "fleet.v1.Sessions" => caller == "session",
                "fleet.v1.Uploads" => ["node", "other-node"].contains(&caller),
                "fleet.v1.Hub" | "fleet.v1.Membership" | "grpc.health.v1.Health" => {
                    ["node", "other-node", "operator", "other-operator"].contains(&caller)
                }
                _ if service == "fleet.v1.Surfaces" || method == "Backup" => caller == "operator",
                _ => ["operator", "other-operator"].contains(&caller),
            };
            let answer = call(channel.clone(), path, ticket.as_deref()).await;
            let is_turned_away = answer.as_ref().is_err_and(|status| match status.code() {
                Code::PermissionDenied => !status.message().starts_with("a session may"),
                code => matches!(code, Code::Unauthenticated | Code::Unimplemented | Code::Unavailable),
            });
            assert_eq!(is_turned_away, !is_meant, "{caller} calls {path}: {answer:?}");
        }
        let unlisted = call(channel, "/grpc.health.v1.Health/List", ticket.as_deref()).await;
        assert_eq!(unlisted.unwrap_err().message(), "the controller has no such call");
    }
}

#[tokio::test]
async fn a_node_reaches_only_what_its_own_attempts_need_and_only_while_they_last() {
    require!(Tool::NatsServer);
    let cast = Cast::new();
    let mut operator =
        fleet_proto::fleet_client::FleetClient::new(Outsider::of(&cast.home, "operator").channel());
    let repo = operator.get_repo(NameRequest { name: "app".into() }).await.unwrap().into_inner();
    let commit = Checkout { path: cast.home.folder().join("app") }.git(&cast.home, &["rev-parse", "HEAD"]);

    let refusals = async |machine| {
        let channel = Outsider::of(machine, "node").channel();
        let (mut hub, mut uploads) = (HubClient::new(channel.clone()), UploadsClient::new(channel));
        let (attempt, sha256) =
            (cast.attempt().to_owned(), fleet_link::crypto::sha256(b"Attached.").to_string());
        let answers = [
            hub.fetch(FetchRequest { repo_id: repo.id.clone(), wants: vec![commit.clone()], haves: vec![] })
                .await
                .err(),
            hub.get_blob(BlobRequest { sha256 }).await.err(),
            uploads.get_secrets(SecretsRequest { attempt: attempt.clone() }).await.err(),
            uploads.append_log(AppendLogRequest { attempt, ..Default::default() }).await.err(),
        ];
        answers.map(|refusal| refusal.map(|status| status.code()))
    };

    assert_eq!(refusals(&cast.mini).await, [None; 4]);
    assert_eq!(refusals(&cast.attic).await, [Some(Code::PermissionDenied); 4]);
    cast.gate.open();
    cast.home.settled(text(&cast.task["id"]));
    assert_eq!(refusals(&cast.mini).await[..3], [Some(Code::PermissionDenied); 3]);
}

#[tokio::test]
async fn only_nodes_and_observers_get_on_the_bus_and_each_has_only_its_own_subjects() {
    require!(Tool::NatsServer);
    let cast = Cast::new();
    let ids =
        [&cast.home, &cast.mini, &cast.attic].map(|machine| Outsider::of(machine, "node").id().to_owned());
    let own_subjects = ids.iter().flat_map(|id| ["from", "to"].map(|way| format!("fleet.{way}.{id}.v1")));
    let others = [
        "fleet.from.*.v1",
        "fleet.to.*.v1",
        "fleet.>",
        ">",
        "_INBOX.x",
        "$SYS.REQ.SERVER.PING",
        "$JS.API.INFO",
    ];
    let subjects: Vec<_> = own_subjects.chain(others.map(String::from)).collect();

    for (caller, outsider, _) in cast.callers() {
        let connected = outsider.bus().await;
        assert_eq!(connected.is_ok(), ["node", "other-node", "observer"].contains(&caller), "{caller}");
        let Ok((client, mut events)) = connected else { continue };

        let mut allowed = Vec::new();
        for subject in &subjects {
            client.publish(subject.clone(), "".into()).await.unwrap();
            let _subscription = client.subscribe(subject.clone()).await.unwrap();
            client.publish("last", "".into()).await.unwrap();

            let mut complaints = String::new();
            while !complaints.contains("\"last\"") {
                if let Some(Event::ServerError(error)) = soon("a complaint", events.recv()).await {
                    complaints += &error.to_string();
                }
            }
            let acts = ["Publish", "Subscription"].map(|act| format!("{act} to \"{subject}\""));
            allowed.extend(acts.into_iter().filter(|act| !complaints.contains(act)));
        }
        if caller == "observer" {
            assert_eq!(allowed, [r#"Subscription to "_INBOX.x""#]);
            continue;
        }
        let id = outsider.id();
        assert_eq!(
            allowed,
            [format!("Publish to \"fleet.from.{id}.v1\""), format!("Subscription to \"fleet.to.{id}.v1\"")]
        );
    }
}
