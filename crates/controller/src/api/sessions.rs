//! The calls of running sessions. What one may change is the core's business; here it is held to what it may see.

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::id::TaskId;
use fleet_core::input::{Command, Input};
use fleet_core::name::Name;
use fleet_core::rejection::Rejection;
use fleet_link::ticket::Claim;
use fleet_proto as pb;

use super::intake::Intake;
use super::{Api, lists, submit};
use crate::Error;
use crate::store::Scope;

/// A session whose ticket is good.
#[derive(Clone)]
pub(super) struct Session {
    pub(super) actor: Actor,
    pub(super) task: TaskId,
    pub(super) repo: Option<Name>,
    pub(super) scope: Scope,
}

impl Session {
    fn meaning(&self, typed: String) -> String {
        if typed.is_empty() { self.task.to_string() } else { typed }
    }
}

impl Api {
    pub(super) async fn session(&self, claim: &Claim) -> Result<Session, Error> {
        let attempt = claim.attempt;
        let look = move |fleet: &Fleet| {
            let task = fleet.session(attempt)?;
            let node =
                fleet.attempt(attempt).and_then(|attempt| fleet.nodes().find(|node| node.id == attempt.node));
            let key = node.and_then(|node| node.profile()).ok_or(Rejection::SessionOver)?.ticket_key.clone();
            let repo = task.repo().and_then(|repo| Some(fleet.repo(repo)?.name.clone()));
            let actor = Actor::Agent { task: task.id, attempt };
            Ok::<_, Rejection>((key, Session { actor, task: task.id, repo, scope: Scope::of(task) }))
        };

        let (key, session) = self.state.read(look).await??;
        if claim.is_signed_by(&key) { Ok(session) } else { Err(Error::NoTicket) }
    }

    pub(super) async fn context_for(
        &self,
        session: Session,
        request: pb::ContextRequest,
    ) -> Result<pb::Brief, Error> {
        self.context(pb::ContextRequest { task: session.meaning(request.task), ..request }, Some(&session))
            .await
    }

    pub(super) async fn list_for(&self, session: Session) -> Result<pb::TaskPage, Error> {
        let tasks = self.current(session.scope).await?;
        let (older, newest) = tasks.split_at(tasks.len().saturating_sub(lists::PAGE));
        let own = older.iter().filter(|id| **id == session.task);
        self.page(&own.chain(newest).copied().collect::<Vec<_>>()).await
    }

    pub(super) async fn timeline_for(
        &self,
        session: Session,
        request: pb::TimelineRequest,
    ) -> Result<pb::Landings, Error> {
        let Some(repo) = session.repo else { return Ok(pb::Landings::default()) };
        self.timeline(pb::TimelineRequest { repo: Some(repo.to_string()), ..request }).await
    }

    pub(super) async fn tell_for(
        &self,
        session: Session,
        command: Command,
        request: pb::TellRequest,
    ) -> Result<pb::TaskSummary, Error> {
        let (typed, scope) = (session.meaning(request.task), session.scope);
        let task = self.archive.read(move |history| history.find(&typed, scope)).await?;
        self.command(session.actor, task.id, command, request.text, None).await
    }

    pub(super) async fn subtask(
        &self,
        session: Session,
        request: pb::SubtaskRequest,
    ) -> Result<pb::SubmitReply, Error> {
        let pb::SubtaskRequest { goal, name, role, engine, after, wait } = request;
        let mut intake = Intake::new(self);
        let goal = intake.goal(goal)?;
        let options = pb::SubmitRequest { name, role, engine, ..Default::default() };
        let options = Box::new(intake.options(&options, session.repo.as_ref()).await?);
        let after = self.identify(after, session.scope).await?;
        intake.store().await?;

        let input = Input::Subtask { goal, options, after, wait };
        self.state.decide_then(session.actor, input, |_, applied| submit::receipt(applied)).await
    }
}
