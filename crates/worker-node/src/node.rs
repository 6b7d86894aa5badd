//! The shell around [`NodeState`]: feeds it the bus, the clock and finished work, and does what it says.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;

use fleet_core::engine::Engine;
use fleet_core::limits;
use fleet_core::member::{Incarnation, MemberRole, Profile};
use fleet_core::name::Name;
use fleet_core::node::{NodeAction, NodeInput, NodeState};
use fleet_core::protocol::{FromNode, NO_MEMBER, ToNode};
use fleet_device_agent::DeviceAgent;
use fleet_link::bus::{self, Arrival};
use fleet_link::client::Client;
use fleet_link::config::Config;
use fleet_link::home::Home;
use fleet_link::identity::Identity;
use fleet_link::ticket::Issuer;
use fleet_link::{crypto, disk};
use tokio::sync::{mpsc, watch};
use tokio::time::{Duration, Instant, Interval, MissedTickBehavior, timeout};
use tokio_util::sync::CancellationToken;

use crate::attempt::Worker;
use crate::attempts::Attempts;
use crate::awake::Awake;
use crate::conversations::Conversations;
use crate::launch::Launcher;
use crate::mirrors::Mirrors;
use crate::{Error, profile, standing};

/// `git repack --geometric` needs it.
pub const GIT_VERSION: (u32, u32) = (2, 32);
/// How long a removed node waits for its sessions to stop.
const WIND_DOWN: Duration = Duration::from_secs(15);

const SWEEP_EVERY: Duration = Duration::from_hours(1);

#[derive(Debug, Clone)]
pub struct Options {
    pub slots: u32,
    pub labels: BTreeMap<String, String>,
}

/// What a machine needs before it can be a node with these options.
pub async fn check_requirements(options: &Options) -> Result<(), Error> {
    if options.slots > 0 {
        fleet_git::require_version(GIT_VERSION).await?;
    }
    Ok(())
}

pub struct Node {
    pub name: Name,
    pub profile: Profile,
    /// The engines that its owner may expect it to have, and why it doesn't.
    pub missing: BTreeMap<Engine, String>,
    identity: Identity,
    state: NodeState,
    bus: bus::Sender<FromNode>,
    inputs: Inputs,
    admitted: watch::Sender<bool>,
    devices: DeviceAgent,
    attempts: Attempts,
    disk: Disk,
    awake: Awake,
}

/// Why a node has stopped working, when nothing is wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    Stopped,
    /// Its controller has moved or been restored, so it is to start again.
    Outdated,
}

struct Disk {
    folder: PathBuf,
    least_free: u64,
    keep_idle_for: Duration,
    swept: Instant,
}

impl Node {
    /// Adopts any sessions that an earlier start left. It doesn't need the controller to be there. The caller
    /// holds the folder's lock.
    pub async fn start(home: &Home, config: Config, options: Options) -> Result<Self, Error> {
        check_requirements(&options).await?;
        let identity = Identity::load(home, MemberRole::Node)?;
        let profile::Survey { mut profile, engines, missing } = profile::survey(&config, &options).await;

        let folder = home.node();
        disk::create_private_dir(&folder)?;
        let (client, program) = (Client::new(&identity)?, std::env::current_exe()?);
        let (reports, reported) = mpsc::channel(256);
        let devices =
            DeviceAgent::new(folder.join("devices"), program.clone(), client.clone(), reports.clone())?;
        let tickets = Issuer::open(&folder.join("ticket-key"), &identity)?;
        profile.ticket_key = tickets.public_key();
        let disk = Disk {
            folder: folder.clone(),
            least_free: config.least_free(),
            keep_idle_for: config.keep_idle_for.unwrap_or(limits::KEEP_IDLE_FOR).unsigned_abs(),
            swept: Instant::now(),
        };
        let worker = Worker {
            checkpoint_every: config.checkpoint_every.unwrap_or(limits::CHECKPOINT_EVERY).unsigned_abs(),
            tickets,
            conversations: Conversations::new(folder.join("conversations")),
            mirrors: Mirrors::new(folder.join("mirrors"), client.clone()),
            launcher: Launcher::new(home, config, engines, profile.sandbox, &program)?,
            kept: folder.join("kept"),
            debug_keys: folder.join("debug-keys"),
            client,
            program,
            reports,
        };
        let attempts = Attempts::adopt(worker, &folder).await?;
        if profile.takes_work() {
            attempts.warm_up()?;
        }

        let state = NodeState::new(next_incarnation(folder.join("starts"))?, profile.clone(), attempts.ids());
        let (bus, messages) = bus::for_node(&identity).await?;
        let name = identity.membership.name.clone();
        let (inputs, admitted) = (Inputs::new(messages, reported), watch::Sender::new(false));
        Ok(Self {
            name,
            profile,
            missing,
            identity,
            state,
            bus,
            inputs,
            admitted,
            devices,
            attempts,
            disk,
            awake: Awake::default(),
        })
    }

    /// Whether the controller has admitted this node since the bus last connected.
    pub fn admitted(&self) -> watch::Receiver<bool> {
        self.admitted.subscribe()
    }

    /// Works until `stop`, which leaves its sessions running for its next start to adopt.
    pub async fn run(mut self, stop: CancellationToken) -> Result<Departure, Error> {
        let client = self.attempts.worker.client.clone();
        let moved = standing::until_moved(self.identity.clone(), client, self.bus.clone(), self.admitted());
        let result = tokio::select! {
            () = stop.cancelled() => Ok(Departure::Stopped),
            moved = moved => moved.map(|()| Departure::Outdated),
            ended = self.serve() => ended.map(|()| Departure::Outdated),
        };
        if matches!(result, Err(Error::ShutOut(_))) {
            let _ = timeout(WIND_DOWN, self.attempts.stop_all()).await;
        }
        result
    }

    async fn serve(&mut self) -> Result<(), Error> {
        while self.step().await?.is_continue() {}
        Ok(())
    }

    async fn step(&mut self) -> Result<ControlFlow<()>, Error> {
        let input = self.inputs.next().await?;
        if matches!(input, NodeInput::Tick | NodeInput::Connected) {
            self.attempts.tidy();
            self.awake.want(self.state.is_working());
        }
        if matches!(input, NodeInput::Connected) {
            self.admitted.send_replace(false);
        }

        // The controller hears of a shortage before it hears that a slot is free.
        let is_due = matches!(input, NodeInput::Tick | NodeInput::Connected | NodeInput::Finished(..));
        let inputs = is_due.then(|| self.mind_disk()).into_iter().chain([input]);
        for action in inputs.flat_map(|input| self.state.handle(input)).collect::<Vec<_>>() {
            match action {
                NodeAction::Send(message) => self.bus.send(self.identity.membership.id, message).await,
                NodeAction::Start(assignment) => self.attempts.start(assignment),
                NodeAction::Stop(attempt) => self.attempts.stop(attempt),
                NodeAction::Steer { attempt, place, steer } => self.attempts.steer(attempt, place, steer),
                NodeAction::Forget(attempt) => self.attempts.forget(attempt),
                NodeAction::Watch(devices) => self.devices.watch(devices),
                NodeAction::Prefetch { repo, commit } => self.attempts.prefetch(repo, commit),
                NodeAction::Sweep(sweep) => {
                    let idle_for = sweep.idle_for.map_or(self.disk.keep_idle_for, |it| it.unsigned_abs());
                    self.attempts.sweep(idle_for, Some(sweep));
                }
                NodeAction::Install(install) => self.devices.install(install),
                NodeAction::Errand { id, errand } => self.devices.run_errand(id, errand),
                NodeAction::Admitted => _ = self.admitted.send_replace(true),
                NodeAction::Quit { reason } => return Err(Error::Refused(reason)),
                NodeAction::Leave => return Err(Error::ShutOut(NO_MEMBER.into())),
                NodeAction::StartAgain => return Ok(ControlFlow::Break(())),
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn mind_disk(&mut self) -> NodeInput {
        let shortage = disk::free(&self.disk.folder).ok().filter(|free| *free < self.disk.least_free);

        if self.disk.swept.elapsed() > SWEEP_EVERY {
            self.disk.swept = Instant::now();
            self.attempts.sweep(if shortage.is_some() { SWEEP_EVERY } else { self.disk.keep_idle_for }, None);
        }
        NodeInput::Disk(shortage)
    }
}

fn next_incarnation(file: PathBuf) -> Result<Incarnation, Error> {
    let number = disk::read_json(&file)?.unwrap_or(0) + 1;
    disk::write_json(&file, &number)?;
    Ok(Incarnation { number, nonce: u32::from_ne_bytes(crypto::random()) })
}

struct Inputs {
    messages: bus::Receiver<ToNode>,
    reported: mpsc::Receiver<NodeInput>,
    ticks: Interval,
}

impl Inputs {
    fn new(messages: bus::Receiver<ToNode>, reported: mpsc::Receiver<NodeInput>) -> Self {
        let mut ticks = tokio::time::interval(limits::HEARTBEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { messages, reported, ticks }
    }

    async fn next(&mut self) -> Result<NodeInput, Error> {
        loop {
            let arrival = tokio::select! {
                arrival = self.messages.next() => arrival?,
                Some(input) = self.reported.recv() => return Ok(input),
                _ = self.ticks.tick() => return Ok(NodeInput::Tick),
            };
            match arrival {
                Arrival::Connected => return Ok(NodeInput::Connected),
                Arrival::Message { message: Some(message), .. } => return Ok(NodeInput::Message(message)),
                Arrival::Message { message: None, .. } => {}
            }
        }
    }
}
