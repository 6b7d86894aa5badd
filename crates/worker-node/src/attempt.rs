//! One attempt on this node: prepare, run, collect, upload.
//!
//! The journal records each step, so a later start of the node takes up an attempt at the step where it stood.

mod artifacts;
mod checkpoint;
mod collect;
mod download;
mod granted;
mod scratch;
mod signing;
mod upkeep;
mod upload;

use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Duration;

use fleet_core::attempt::{AttemptResult, Ending, Purpose};
use fleet_core::node::NodeInput;
use fleet_core::pattern::Pattern;
use fleet_core::protocol::{Assignment, Job, Work};
use fleet_core::steering::Steer;
use fleet_core::trace::Trace;
use fleet_core::wiki;
use fleet_git::Workspace;
use fleet_link::client::Client;
use fleet_link::ticket::Issuer;
use fleet_link::trace;
use tokio::sync::{Mutex, Notify, mpsc};
use tokio_util::sync::CancellationToken;
use tracing::{Span, info_span};

pub use self::checkpoint::snapshot;
pub(crate) use self::signing::place_debug_key;
use self::upload::LogUpload;
use crate::conversations::Conversations;
use crate::journal::Record;
use crate::launch::{Launch, Launcher, Materials};
use crate::mirrors::Mirrors;
use crate::session::SessionDir;
use crate::slots::Slot;
use crate::supervisor::Supervisor;
use crate::{Error, processes};

/// What all attempts on a node share.
pub(crate) struct Worker {
    pub(crate) client: Client,
    pub(crate) mirrors: Mirrors,
    pub(crate) launcher: Launcher,
    pub(crate) tickets: Issuer,
    pub(crate) conversations: Conversations,
    /// The `fleet` program.
    pub(crate) program: PathBuf,
    /// Where work goes that the hub can't be given. Fleet never deletes it.
    pub(crate) kept: PathBuf,
    pub(crate) debug_keys: PathBuf,
    pub(crate) checkpoint_every: Duration,
    pub(crate) reports: mpsc::Sender<NodeInput>,
}

pub(crate) struct Attempt {
    pub(crate) worker: Arc<Worker>,
    pub(crate) assignment: Box<Assignment>,
    pub(crate) session: SessionDir,
    pub(crate) stop: CancellationToken,
    pub(crate) steers: Mutex<mpsc::Receiver<(usize, Steer)>>,
}

/// Where an attempt is taken up. It needs its slot until it has been collected.
pub(crate) enum Start {
    New(Slot),
    /// Its supervisor may still be running it.
    Prepared(Slot),
    Ended(Slot, Ending),
    Collected(AttemptResult),
}

impl Attempt {
    pub(crate) async fn run(mut self, start: Start) {
        let Assignment { attempt: id, task, number, worker, job, trace, .. } = &mut *self.assignment;
        let (id, purpose, engine) = (*id, job.purpose(), job.engine().clone());
        let span = match trace {
            Some(_) => {
                info_span!("attempt", otel.name = %purpose, otel.kind = "consumer", %task, number, %worker, %engine)
            }
            None => Span::none(),
        };
        let span = trace::descend(trace, span);
        tracing::info!(%task, number, "{purpose} is under way");

        let result = self.see_through(start).await;
        let (Assignment { task, number, .. }, ending) = (&*self.assignment, <&str>::from(&result.ending));
        tracing::info!(%task, number, %ending, "{purpose} has ended");
        trace::conclude(&span, ending, result.ending.is_failure());
        // Nobody listens only when the node is stopping, and then its next start reports this.
        let _ = self.worker.reports.send(NodeInput::Finished(id, result)).await;
    }

    async fn see_through(&self, start: Start) -> AttemptResult {
        let mut log = LogUpload::new(self);
        let result = self.produce(start, &mut log).await.unwrap_or_else(|error| self.unrun(&error).into());

        let _ = self.worker.reports.send(NodeInput::Uploading(self.assignment.attempt)).await;
        let _span = self.stage("upload");
        self.upload(result, &mut log).await
    }

    /// A span for one step, and its place in the trace. It lasts until it is dropped.
    fn stage(&self, name: &'static str) -> (Span, Option<Trace>) {
        let mut place = self.assignment.trace.clone();
        let span = if place.is_some() { info_span!("stage", otel.name = name) } else { Span::none() };
        (trace::descend(&mut place, span), place)
    }

    fn unrun(&self, error: &Error) -> Ending {
        match (error, &self.assignment.job) {
            (Error::NoSecret(_), Job::Work(_)) => Ending::Blocked { question: error.to_string() },
            _ => Ending::Lost { reason: format!("{} could not run it: {error}", self.assignment.worker) },
        }
    }

    async fn produce(&self, start: Start, log: &mut LogUpload) -> Result<AttemptResult, Error> {
        let (ending, mut slot) = match start {
            Start::New(mut slot) => match self.prepare(&mut slot).await? {
                Some(launch) => (self.start(&mut slot, launch, log).await?, slot),
                None => return Ok(Ending::Stopped.into()),
            },
            Start::Prepared(slot) => {
                let (_span, mut supervisor) = (self.stage("session"), Supervisor::adopt(&slot.folder).await);
                if let Err(error) = self.write_ticket() {
                    tracing::warn!(%error, "a session's ticket could not be renewed");
                }
                (self.watch(supervisor.as_mut(), &slot, log).await, slot)
            }
            Start::Ended(slot, ending) => (ending, slot),
            Start::Collected(result) => return Ok(result),
        };
        let _span = self.stage("collect");
        self.close_conversation(&ending).await;
        Ok(self.collect(&mut slot, ending).await)
    }

    /// Returns nothing if the attempt was stopped first.
    async fn prepare(&self, slot: &mut Slot) -> Result<Option<Launch>, Error> {
        let _span = self.stage("prepare");
        fs_err::create_dir_all(self.session.path())?;
        self.session.journal().create(&slot.name, &self.assignment)?;
        let download =
            async { tokio::try_join!(self.download(), self.fetch_secrets(), self.fetch_debug_key()) };
        let Some((text, secrets, debug_key)) = self.stop.run_until_cancelled(download).await.transpose()?
        else {
            return Ok(None);
        };

        let (folder, mut prologue) = (self.folder(slot), Vec::from_iter(self.stage_secrets(&secrets).await?));
        match self.assignment.checkout.as_ref().zip(self.workspace(slot)) {
            Some((checkout, workspace)) => {
                let stale = self.stale_patterns();
                if artifacts::remove_stale(&folder, &stale).await.is_err() {
                    workspace.discard().await?;
                }
                upkeep::renew_if_bloated(&workspace, folder.clone()).await?;
                // A stale artifact may have been a tracked file.
                let settled = slot.settled.take().filter(|_| stale.is_empty());
                workspace.reset(checkout.commit, &checkout.target.branch, settled).await?;
                prologue.extend(self.prologue(checkout, &workspace).await?);
            }
            None => fs_err::create_dir_all(&folder)?,
        }

        let mirror =
            self.assignment.checkout.as_ref().map(|checkout| self.worker.mirrors.of(checkout.target.repo));
        let mirror = mirror.as_ref().map(|mirror| mirror.path());
        let conversation = self
            .agent()
            .map(|it| self.worker.conversations.open(self.assignment.attempt, &it.engine, it.resumes))
            .transpose()?;
        let wiki = self.worker.mirrors.of(wiki::REPO).path().to_owned();
        let materials =
            Materials { text, workspace: &folder, mirror, wiki, conversation, secrets, debug_key, prologue };
        let launch = self.worker.launcher.prepare(&self.assignment, &self.session, materials)?;
        self.write_ticket()?;
        Ok((!self.stop.is_cancelled()).then_some(launch))
    }

    /// It says where the controller is, which may change while the session runs. The sandbox allows only this very file.
    fn write_ticket(&self) -> std::io::Result<()> {
        let Job::Work(_) = self.assignment.job else { return Ok(()) };
        let ticket = serde_json::to_vec(&self.worker.tickets.issue(self.assignment.attempt))?;
        let is_current = std::fs::read(self.session.ticket()).is_ok_and(|written| written == ticket);
        if is_current { Ok(()) } else { fs_err::write(self.session.ticket(), ticket) }
    }

    fn agent(&self) -> Option<&Work> {
        if let Job::Work(work) = &self.assignment.job {
            Some(&**work).filter(|it| it.engine.is_agent())
        } else {
            None
        }
    }

    /// One that ended in failure is not worth going on with, one that was handed off is too full, and a review starts afresh.
    async fn close_conversation(&self, ending: &Ending) {
        let is_sound = self.assignment.job.purpose() != Purpose::Review
            && !matches!(ending, Ending::Failed { .. } | Ending::Lost { .. } | Ending::HandedOff { .. });
        let id = || std::fs::read_to_string(self.session.conversation()).ok().filter(|_| is_sound);
        if self.agent().is_some()
            && let Err(error) = self.worker.conversations.close(self.assignment.attempt, id()).await
        {
            tracing::warn!(%error, "a conversation could not be kept");
        }
    }

    async fn start(&self, slot: &mut Slot, mut launch: Launch, log: &mut LogUpload) -> Result<Ending, Error> {
        let (_span, place) = self.stage("session");
        launch.variables.extend(place.map(|place| (Trace::VARIABLE.into(), place.to_string())));
        let mut supervisor = match slot.supervisor.take().filter(Supervisor::is_alive) {
            Some(waiting) => waiting,
            None => Supervisor::spawn(&self.worker.program, &slot.folder)?,
        };
        self.record(Record::Prepared).await?;
        supervisor.run(launch).await?;

        let ending = self.watch(Some(&mut supervisor), slot, log).await;
        slot.supervisor = (!matches!(ending, Ending::Lost { .. })).then_some(supervisor);
        Ok(ending)
    }

    /// Follows the session to its end, sending its log and its files as they change.
    async fn watch(&self, supervisor: Option<&mut Supervisor>, slot: &Slot, log: &mut LogUpload) -> Ending {
        let (journal, output) = (self.session.journal(), Notify::new());
        let on_news = || {
            output.notify_one();
            if let Some(progress) = self.agent().and_then(|_| self.session.progress()) {
                // If the node is too busy for it, the next will do.
                let _ = self.worker.reports.try_send(NodeInput::Progress(self.assignment.attempt, progress));
            }
        };
        on_news();
        let mut steers = self.steers.lock().await;
        let ending = match supervisor {
            Some(supervisor) => tokio::select! {
                biased;
                ending = supervisor.wait(&journal, &self.stop, &mut steers, on_news) => ending,
                never = log.follow(&output) => never,
                never = self.checkpoint_regularly(slot) => never,
            },
            None => journal.ending(),
        };
        if let Ok(Some(ending)) = ending {
            return ending;
        }
        processes::end_orphans(&self.session.done()).await;
        Ending::Lost {
            reason: format!("its supervisor on {} died, or the machine restarted", self.assignment.worker),
        }
    }

    /// A record is synced only when a workspace's fate hangs on it. Losing any other costs just a second run.
    async fn record(&self, record: Record) -> Result<(), Error> {
        let journal = self.session.journal();
        journal.append(&record)?;
        if self.assignment.checkout.is_some() && self.assignment.job.purpose() == Purpose::Work {
            tokio::task::spawn_blocking(move || journal.sync()).await.map_err(std::io::Error::from)??;
        }
        Ok(())
    }

    fn patterns(&self) -> &[Pattern] {
        match &self.assignment.job {
            Job::Work(work) => &work.artifacts,
            Job::Check { .. } => &[],
        }
    }

    /// A session that may put an APK on a phone starts with none that another built, or its build would be skipped.
    fn stale_patterns(&self) -> Vec<Pattern> {
        let has_phone =
            matches!(&self.assignment.job, Job::Work(work) if work.delivers || !work.devices().is_empty());
        self.patterns()
            .iter()
            .cloned()
            .chain(has_phone.then(|| "**/build/**/*.apk".parse().ok()).flatten())
            .collect()
    }

    /// Where the engine runs.
    fn folder(&self, slot: &Slot) -> PathBuf {
        let clone = self.assignment.checkout.as_ref().map(|checkout| slot.clone_of(checkout.target.repo));
        clone.unwrap_or_else(|| self.session.scratch())
    }

    fn workspace(&self, slot: &Slot) -> Option<Workspace> {
        let repo = self.assignment.checkout.as_ref()?.target.repo;
        Some(Workspace::new(self.worker.mirrors.of(repo), slot.clone_of(repo)))
    }
}

/// Wraps a test of whether to try again, so that the machine's owner hears of the trouble once.
fn patiently(trouble: &'static str, may_pass: fn(&Error) -> bool) -> impl Fn(&Error) -> bool {
    let told = Once::new();
    move |error| {
        if may_pass(error) && !error.is_known() {
            told.call_once(|| tracing::warn!(%error, "{trouble}, and will be tried until it can"));
        }
        may_pass(error)
    }
}
