//! Workers with real identities, connections and protocol, whose sessions only pretend to run.

use std::collections::BTreeSet;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};
use fleet_core::attempt::Ending;
use fleet_core::engine::Engine;
use fleet_core::id::AttemptId;
use fleet_core::limits;
use fleet_core::member::{Incarnation, MemberRole, Profile, Sandbox};
use fleet_core::node::{NodeAction, NodeInput, NodeState};
use fleet_core::protocol::{Assignment, Job};
use fleet_core::steering::{Activity, Progress};
use fleet_core::text::Text;
use fleet_link::bus::{self, Arrival};
use fleet_link::client::Client;
use fleet_link::enrol::{Wish, enrol};
use fleet_link::home::Home;
use fleet_link::identity::Identity;
use fleet_link::token;
use fleet_proto::InviteRequest;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::time::{interval, sleep, timeout};

use crate::cluster::Cluster;
use crate::{PATIENCE, SLOTS};

/// The goal of a task whose start is to be timed, and of one that never ends. Any other ends at once.
pub const ANNOUNCED: &str = ": announced";
pub const ENDLESS: &str = ": endless";

pub struct Swarm {
    starts: mpsc::Receiver<Instant>,
    _homes: TempDir,
}

impl Swarm {
    /// They run on a thread of their own, until the program ends.
    pub async fn join(cluster: &Cluster, workers: usize) -> Result<Self> {
        let homes = TempDir::new()?;
        let join = async |number| -> Result<Identity> {
            let invitation = cluster.client().fleet().invite(InviteRequest::default()).await?.into_inner();
            let name = format!("worker-{number}");
            let home = Home::at(homes.path().join(&name))?;
            Ok(enrol(
                &home,
                token::decode(&invitation.token)?,
                MemberRole::Node,
                Wish::Exactly(name.parse()?),
            )
            .await?)
        };
        let identities: Vec<_> =
            stream::iter(0..workers).map(join).buffer_unordered(16).try_collect().await?;

        let (announce, starts) = mpsc::channel(workers);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        thread::spawn(move || {
            let spawn = |identity| runtime.spawn(work(identity, announce.clone()));
            let ends = identities.into_iter().map(spawn).map(async |worker| worker.await?);
            let Err(error) = runtime.block_on(try_join_all(ends)) else { return };
            eprintln!("a worker has failed: {error}");
        });
        Ok(Self { starts, _homes: homes })
    }

    /// When a worker was next given a task that is [`ANNOUNCED`].
    pub async fn started(&mut self) -> Result<Instant> {
        timeout(PATIENCE, self.starts.recv()).await?.context("the workers have ended")
    }
}

async fn work(identity: Identity, announce: mpsc::Sender<Instant>) -> Result<!> {
    sleep(limits::HEARTBEAT.mul_f64(fastrand::f64())).await;
    let profile = Profile {
        slots: SLOTS as u32,
        engines: [Engine::Shell].into(),
        sandbox: Sandbox::Off,
        ..Profile::default()
    };
    let mut state = NodeState::new(Incarnation { number: 1, nonce: 1 }, profile, []);
    let (client, (bus, mut orders)) = (Client::new(&identity)?, bus::for_node(&identity).await?);
    let (mut beats, mut endless) = (interval(limits::HEARTBEAT), BTreeSet::new());

    loop {
        let mut inputs = tokio::select! {
            arrival = orders.next() => match arrival? {
                Arrival::Connected => vec![NodeInput::Connected],
                Arrival::Message { message, .. } => Vec::from_iter(message.map(NodeInput::Message)),
            },
            _ = beats.tick() => beat(&endless),
        };
        while let Some(input) = inputs.pop() {
            for action in state.handle(input) {
                match action {
                    NodeAction::Send(message) => bus.send(identity.membership.id, message).await,
                    // A real node keeps a connection to the API too.
                    NodeAction::Admitted => _ = client.hub().ping(()).await,
                    NodeAction::Start(it) if has_goal(&it, ENDLESS) => _ = endless.insert(it.attempt),
                    NodeAction::Start(it) => {
                        if has_goal(&it, ANNOUNCED) {
                            announce.try_send(Instant::now())?;
                        }
                        inputs.push(NodeInput::Finished(
                            it.attempt,
                            Ending::Done { summary: None, metadata: None }.into(),
                        ));
                    }
                    _ => {}
                }
            }
        }
    }
}

/// One of its sessions has called another tool.
fn beat(endless: &BTreeSet<AttemptId>) -> Vec<NodeInput> {
    let action = format!("Edit src/module_{}.rs", fastrand::u16(..));
    let progress = Progress { activity: Activity::Working, action, ..Progress::default() };
    fastrand::choice(endless)
        .map(|attempt| NodeInput::Progress(*attempt, progress))
        .into_iter()
        .chain([NodeInput::Tick])
        .collect()
}

fn has_goal(assignment: &Assignment, goal: &str) -> bool {
    matches!(&assignment.job, Job::Work(work) if matches!(&work.goal, Text::Inline(text) if text == goal))
}
