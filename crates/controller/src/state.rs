//! The one owner of the fleet's state.
//!
//! A thread takes inputs in batches, has the core decide each, and commits the whole batch in one
//! transaction. Only then is anything answered, read or sent. If a commit fails the controller stops, since
//! its memory is then ahead of its disk.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::decision::{Change, Decision, Effect};
use fleet_core::id::MemberId;
use fleet_core::input::Input;
use fleet_core::member::Member;
use fleet_core::plan::Applied;
use fleet_core::protocol::ToNode;
use fleet_core::rejection::Rejection;
use fleet_core::schedule::Schedule;
use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use crate::metrics::Metrics;
use crate::store::Store;
use crate::{Error, traces};

const LARGEST_BATCH: usize = 256;
const QUEUE: usize = 4096;

pub(crate) type Roster = Arc<HashMap<MemberId, Member>>;
/// Those of one commit. They are handed over together, so that they go to the bus in one write.
pub(crate) type Orders = Vec<(MemberId, ToNode)>;

/// What became of any tasks that an input submitted, or why it was refused.
type Verdict = Result<Vec<Applied>, Rejection>;
type Answer = Box<dyn FnOnce(&Fleet, Verdict) + Send>;

struct Job {
    input: Option<(Actor, Input)>,
    answer: Option<Answer>,
}

/// What committed decisions have left to do.
pub(crate) struct Outbox {
    pub(crate) orders: mpsc::Receiver<Orders>,
    pub(crate) effects: mpsc::Receiver<Effect>,
}

#[derive(Clone)]
pub(crate) struct State {
    jobs: mpsc::Sender<Job>,
    commits: watch::Receiver<()>,
    stirrings: watch::Receiver<()>,
    roster: watch::Receiver<Roster>,
}

impl State {
    /// Also returns the schedules as they come due.
    pub(crate) fn spawn(
        fleet: Fleet,
        store: Store,
        metrics: Metrics,
        parts: &mut JoinSet<Result<(), Error>>,
    ) -> (Self, Outbox, mpsc::Receiver<Schedule>) {
        let (jobs, inbox) = mpsc::channel(QUEUE);
        let (orders_in, orders) = mpsc::channel(QUEUE);
        let (effects_in, effects) = mpsc::channel(QUEUE);
        let (due_in, due) = mpsc::channel(QUEUE);
        let (commits_in, commits) = watch::channel(());
        let (stirrings_in, stirrings) = watch::channel(());
        let (roster_in, roster) = watch::channel(roster_of(&fleet));

        let owner = Owner {
            fleet,
            store,
            metrics,
            orders: orders_in,
            effects: effects_in,
            due: due_in,
            commits: commits_in,
            stirrings: stirrings_in,
            roster: roster_in,
        };
        parts.spawn_blocking(move || owner.run(inbox));
        (Self { jobs, commits, stirrings, roster }, Outbox { orders, effects }, due)
    }

    /// Returns once the input is committed.
    pub(crate) async fn decide(&self, by: Actor, input: Input) -> Result<(), Error> {
        self.decide_then(by, input, |_, _| ()).await
    }

    /// Commits the input, and then looks at the fleet.
    pub(crate) async fn decide_then<T: Send + 'static>(
        &self,
        by: Actor,
        input: Input,
        look: impl FnOnce(&Fleet, Vec<Applied>) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(Some((by, input)), look).await
    }

    /// The same, for an input that must wait for any landing under way.
    pub(crate) async fn decide_between_landings<T: Send + 'static>(
        &self,
        by: Actor,
        input: Input,
        look: fn(&Fleet, Vec<Applied>) -> T,
    ) -> Result<T, Error> {
        let mut commits = self.commits();
        loop {
            match self.decide_then(by.clone(), input.clone(), look).await {
                Err(Error::Rejected(refusal)) if *refusal.cause() == Rejection::Landing => {
                    commits.next().await?
                }
                result => return result,
            }
        }
    }

    /// For an input that nobody waits on.
    pub(crate) async fn tell(&self, input: Input) -> Result<(), Error> {
        self.jobs
            .send(Job { input: Some((Actor::Fleet, input)), answer: None })
            .await
            .map_err(|_| Error::Stopping)
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Fleet) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(None, |fleet, _| look(fleet)).await
    }

    /// Returns once `holds` does, asking it again after each commit.
    pub(crate) async fn until(
        &self,
        mut holds: impl FnMut(&Fleet) -> bool + Send + 'static,
    ) -> Result<(), Error> {
        let mut commits = self.commits();
        loop {
            match self.read(move |fleet| (holds(fleet), holds)).await? {
                (true, _) => return Ok(()),
                (false, again) => holds = again,
            }
            commits.next().await?;
        }
    }

    async fn ask<T: Send + 'static>(
        &self,
        input: Option<(Actor, Input)>,
        look: impl FnOnce(&Fleet, Vec<Applied>) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, replied) = oneshot::channel();
        let answer: Answer =
            Box::new(move |fleet, verdict| drop(reply.send(verdict.map(|applied| look(fleet, applied)))));
        self.jobs.send(Job { input, answer: Some(answer) }).await.map_err(|_| Error::Stopping)?;
        Ok(replied.await.map_err(|_| Error::Stopping)??)
    }

    /// Take this before looking, so that no commit falls between the look and the wait.
    pub(crate) fn commits(&self) -> Commits {
        Commits::after_now(&self.commits)
    }

    /// The same, with the progress of sessions and transfers, which no commit holds.
    pub(crate) fn stirrings(&self) -> Commits {
        Commits::after_now(&self.stirrings)
    }

    pub(crate) fn roster(&self) -> watch::Receiver<Roster> {
        self.roster.clone()
    }
}

pub(crate) struct Commits(watch::Receiver<()>);

impl Commits {
    fn after_now(signal: &watch::Receiver<()>) -> Self {
        let mut signal = signal.clone();
        signal.mark_unchanged();
        Self(signal)
    }

    pub(crate) async fn next(&mut self) -> Result<(), Error> {
        self.0.changed().await.map_err(|_| Error::Stopping)
    }
}

struct Owner {
    fleet: Fleet,
    store: Store,
    metrics: Metrics,
    orders: mpsc::Sender<Orders>,
    effects: mpsc::Sender<Effect>,
    due: mpsc::Sender<Schedule>,
    commits: watch::Sender<()>,
    stirrings: watch::Sender<()>,
    roster: watch::Sender<Roster>,
}

impl Owner {
    fn run(mut self, mut inbox: mpsc::Receiver<Job>) -> Result<(), Error> {
        let mut jobs = Vec::new();
        while inbox.blocking_recv_many(&mut jobs, LARGEST_BATCH) > 0 {
            hear_out(&mut jobs);
            let (inputs, answers): (Vec<_>, Vec<_>) =
                jobs.drain(..).map(|job| (job.input, job.answer)).unzip();
            let started = Instant::now();
            let mut outcomes = self.commit(inputs)?;

            self.announce(outcomes.iter().flatten(), started.elapsed());
            self.send(outcomes.iter_mut().flatten().flat_map(|decision| decision.orders.drain(..)).collect());
            outcomes.iter_mut().flatten().try_for_each(|decision| self.act(decision))?;
            for (outcome, answer) in outcomes.into_iter().zip(answers) {
                if let Some(answer) = answer {
                    answer(&self.fleet, outcome.map(|decision| decision.applied));
                }
            }
        }
        Ok(())
    }

    fn commit(
        &mut self,
        inputs: Vec<Option<(Actor, Input)>>,
    ) -> Result<Vec<Result<Decision, Rejection>>, Error> {
        let (batch, mut outcomes) = (self.store.begin()?, Vec::new());
        for input in inputs {
            let outcome = input.map(|(by, input)| self.fleet.decide(input, by, Timestamp::now(), &batch));
            outcome.iter().flatten().try_for_each(|decision| batch.write(decision))?;
            outcomes.push(outcome.unwrap_or_else(|| Ok(Decision::default())));
        }
        batch.commit()?;
        Ok(outcomes)
    }

    fn announce<'a>(&self, mut decisions: impl Iterator<Item = &'a Decision> + Clone, took: Duration) {
        let mut changes = decisions.clone().flat_map(|decision| &decision.changes);
        if changes.any(|change| matches!(change, Change::Member(_) | Change::MemberRemoved(_))) {
            self.roster.send_replace(roster_of(&self.fleet));
        }
        let is_commit =
            decisions.clone().any(|decision| !decision.changes.is_empty() || !decision.events.is_empty());
        if is_commit {
            self.commits.send_replace(());
            self.metrics.count_commit(took);
        }
        if is_commit || decisions.any(|decision| decision.has_progress) {
            self.stirrings.send_replace(());
        }
    }

    /// A full queue is a lossy bus, which the protocol allows for.
    fn send(&self, orders: Orders) {
        if !orders.is_empty() {
            let _ = self.orders.try_send(orders);
        }
    }

    fn act(&self, decision: &mut Decision) -> Result<(), Error> {
        self.metrics.count(decision);
        traces::close_tasks(decision);
        decision
            .due
            .drain(..)
            .try_for_each(|due| self.due.blocking_send(due).map_err(|_| Error::Stopping))?;
        let mut effects = decision.effects.drain(..);
        effects.try_for_each(|effect| self.effects.blocking_send(effect).map_err(|_| Error::Stopping))
    }
}

/// A report that waits its turn is not silence. So a tick goes last, and counts none while a batch can't take all that waits.
fn hear_out(jobs: &mut [Job]) {
    let is_behind = jobs.len() == LARGEST_BATCH;
    jobs.sort_by_key(|job| matches!(job.input, Some((_, Input::Tick))));
    for job in jobs.iter_mut().filter(|_| is_behind) {
        if let Some((_, tick @ Input::Tick)) = &mut job.input {
            *tick = Input::BusyTick;
        }
    }
}

fn roster_of(fleet: &Fleet) -> Roster {
    Arc::new(fleet.members().map(|member| (member.id, member.clone())).collect())
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn last_of(count: usize) -> Option<Input> {
        let job = |input| Job { input: Some((Actor::Fleet, input)), answer: None };
        let mut jobs = vec![job(Input::Tick)];
        jobs.resize_with(count, || job(Input::BusConnected));
        hear_out(&mut jobs);
        Some(jobs.pop()?.input?.1)
    }

    #[test]
    fn tick_counts_silence_only_after_all_that_waits() {
        assert_matches!(last_of(LARGEST_BATCH - 1), Some(Input::Tick));
        assert_matches!(last_of(LARGEST_BATCH), Some(Input::BusyTick));
    }
}
