//! All the attempts that a node holds, each a task of its own.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fleet_core::attempt::{Ending, Purpose};
use fleet_core::hash::CommitId;
use fleet_core::id::{AttemptId, RepoId};
use fleet_core::limits;
use fleet_core::node::NodeInput;
use fleet_core::protocol::{Assignment, Sweep, Swept};
use fleet_core::steering::Steer;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::attempt::{Attempt, Start, Worker};
use crate::journal::{Contents, Stage};
use crate::session::SessionDir;
use crate::slots::{Slot, Slots};
use crate::supervisor::Supervisor;
use crate::sweep::{self, Sweeper};

struct Reins {
    stop: CancellationToken,
    steers: mpsc::Sender<(usize, Steer)>,
}

pub(crate) struct Attempts {
    pub(crate) worker: Arc<Worker>,
    sessions: PathBuf,
    slots: Slots,
    /// The slots of sessions whose journals this release can't read.
    foreign: Vec<Slot>,
    reins: HashMap<AttemptId, Reins>,
    tasks: JoinSet<()>,
}

impl Attempts {
    /// Takes up every session in the node's folder.
    pub(crate) async fn adopt(worker: Worker, folder: &Path) -> Result<Self, Error> {
        let mut attempts = Self {
            worker: worker.into(),
            sessions: folder.join("sessions"),
            slots: Slots::new(folder.join("slots")),
            foreign: Vec::new(),
            reins: HashMap::new(),
            tasks: JoinSet::new(),
        };
        fs_err::create_dir_all(&attempts.sessions)?;
        for entry in fs_err::read_dir(&attempts.sessions)? {
            attempts.take_up(SessionDir::new(entry?.path())).await?;
        }
        Ok(attempts)
    }

    async fn take_up(&mut self, session: SessionDir) -> Result<(), Error> {
        match session.journal().read()? {
            Contents::Nothing => session.delete().await?,
            Contents::OtherVersion { slot } => {
                tracing::warn!(
                    "another release of Fleet wrote {}, so it is left alone",
                    session.path().display()
                );
                self.foreign.push(self.slots.reclaim(slot));
            }
            Contents::Session { slot, assignment, stage } => {
                let start = match stage {
                    // A power cut may have taken the record of its start, so it is never started now.
                    Stage::Assigned => {
                        let reason = format!("{} restarted while preparing it", assignment.worker);
                        Start::Collected(Ending::Lost { reason }.into())
                    }
                    Stage::Prepared => Start::Prepared(self.slots.reclaim(slot)),
                    Stage::Ended(ending) => Start::Ended(self.slots.reclaim(slot), ending),
                    Stage::Collected(result) => Start::Collected(result),
                };
                self.spawn(assignment, start);
            }
        }
        Ok(())
    }

    /// Starts a supervisor ahead of need.
    pub(crate) fn warm_up(&self) -> Result<(), Error> {
        let mut slot = self.slots.take(Purpose::Work);
        slot.supervisor = Some(Supervisor::spawn(&self.worker.program, &slot.folder)?);
        Ok(())
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = AttemptId> {
        self.reins.keys().copied()
    }

    pub(crate) fn start(&mut self, assignment: Box<Assignment>) {
        let slot = self.slots.take(assignment.job.purpose().slot());
        self.spawn(assignment, Start::New(slot));
    }

    fn spawn(&mut self, assignment: Box<Assignment>, start: Start) {
        let (session, stop) = (self.session(assignment.attempt), CancellationToken::new());
        let (steers, steered) = mpsc::channel(limits::STEERS);
        self.reins.insert(assignment.attempt, Reins { stop: stop.clone(), steers });
        self.tasks.spawn(
            Attempt { worker: self.worker.clone(), assignment, session, stop, steers: steered.into() }
                .run(start),
        );
    }

    fn session(&self, attempt: AttemptId) -> SessionDir {
        SessionDir::new(self.sessions.join(attempt.to_string()))
    }

    pub(crate) fn stop(&self, attempt: AttemptId) {
        self.reins.get(&attempt).into_iter().for_each(|reins| reins.stop.cancel());
    }

    /// One that is dropped comes again.
    pub(crate) fn steer(&self, attempt: AttemptId, place: usize, steer: Steer) {
        if let Some(reins) = self.reins.get(&attempt) {
            let _ = reins.steers.try_send((place, steer));
        }
    }

    pub(crate) async fn stop_all(&mut self) {
        self.reins.values().for_each(|reins| reins.stop.cancel());
        while self.tasks.join_next().await.is_some() {}
    }

    pub(crate) fn forget(&mut self, attempt: AttemptId) {
        while self.tasks.try_join_next().is_some() {}
        self.reins.remove(&attempt);
        let session = self.session(attempt);
        self.tasks.spawn(async move {
            if let Err(error) = session.delete().await {
                tracing::warn!(%error, "a finished session's files could not be deleted");
            }
        });
    }

    /// Whatever goes wrong here goes wrong again for the attempt that needs the commit, and is reported then.
    pub(crate) fn prefetch(&mut self, repo: RepoId, commit: CommitId) {
        let worker = self.worker.clone();
        self.tasks.spawn(async move { _ = worker.mirrors.provide(repo, commit).await });
    }

    /// With `answering`, it tells the controller what came of it.
    pub(crate) fn sweep(&mut self, idle_for: Duration, answering: Option<Sweep>) {
        let (worker, slots, folder) =
            (self.worker.clone(), self.slots.clone(), self.sessions.with_file_name(""));
        self.tasks.spawn(async move {
            let used = if answering.is_some() { sweep::usage(folder).await.unwrap_or_default() } else { 0 };
            let dry_run = answering.is_some_and(|sweep| sweep.dry_run);
            let freed = Sweeper { worker: &worker, slots: &slots, idle_for, dry_run }.run().await;
            let freed =
                freed.inspect_err(|error| tracing::warn!(%error, "idle workspaces could not be deleted"));
            if let Some(Sweep { id, .. }) = answering {
                let _ = worker
                    .reports
                    .send(NodeInput::Swept(Swept { id, used, freed: freed.unwrap_or_default() }))
                    .await;
            }
        });
    }

    pub(crate) fn tidy(&self) {
        self.slots.trim();
    }
}
