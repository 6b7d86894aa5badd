//! Retaining and recalling facts.

use std::collections::BTreeSet;

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::brief::Knowledge;
use fleet_core::id::TaskId;
use fleet_core::input::{Command, Input};
use fleet_core::limits::FOUND;
use fleet_core::memory::{Allowance, CORRECTION, Fact, Scope, reflection};
use fleet_core::rejection::Rejection;
use fleet_core::scrub::Scrubber;
use fleet_core::search::Question;
use fleet_core::task::Task;
use fleet_link::crypto::random_id;
use fleet_proto::{self as pb, from_timestamp, to_timestamp};
use jiff::Timestamp;

use super::Api;
use super::intake::Intake;
use crate::Error;
use crate::store::{Filter, History};

const RECALLED_BYTES: u32 = 8 << 10;
const LISTED: u32 = 100;
const MOST_RECALLED: u32 = 1000;
const MOST_LISTED: u32 = 10_000;
/// In each brief.
const NOTES: Allowance = Allowance { facts: 5, bytes: 4 << 10 };
const CORRECTIONS: Allowance = Allowance { facts: 3, bytes: 2 << 10 };

impl Api {
    pub(super) async fn retain(&self, by: Actor, request: pb::RetainRequest) -> Result<pb::Fact, Error> {
        let pb::RetainRequest { text, scope, doc, tags, context, time } = request;
        let scope = self.one_scope(&by, scope).await?;
        let fact = Fact {
            id: random_id(),
            scope: if matches!(by, Actor::Agent { .. }) { scope } else { self.existing(scope).await? },
            doc,
            text,
            context: context.filter(|context| !context.trim().is_empty()),
            time: from_timestamp(time).unwrap_or_else(Timestamp::now),
            tags: tags.into_iter().collect(),
            author: by.clone(),
            task: None,
        };
        self.state.decide(by, Input::Retain(Box::new(fact.clone()))).await?;
        Ok(describe(fact))
    }

    /// Other tasks of the role will read it, so it is kept without the fleet's secrets.
    pub(super) async fn learn(
        &self,
        by: Actor,
        task: TaskId,
        command: Command,
        words: &str,
    ) -> Result<(), Error> {
        if !command.corrects() || !by.is_person() || words.trim().is_empty() {
            return Ok(());
        }
        let words = Scrubber::new(self.vault.texts().await?.into_iter().map(|(_, value)| value)).text(words);
        self.state.decide(by, Input::Correction { task, words }).await
    }

    pub(super) async fn forget(&self, by: Actor, request: pb::ForgetRequest) -> Result<(), Error> {
        let scope = self.one_scope(&by, request.scope).await?;
        self.state.decide(by, Input::Forget { fact: request.fact, scope }).await
    }

    pub(super) async fn recall(&self, by: &Actor, request: pb::RecallRequest) -> Result<pb::Facts, Error> {
        Ok(pb::Facts { facts: self.recalled(by, request).await?.into_iter().map(describe).collect() })
    }

    pub(super) async fn list_facts(&self, by: &Actor, request: pb::FactFilter) -> Result<pb::Facts, Error> {
        let (limit, filter) =
            (request.limit.unwrap_or(LISTED).min(MOST_LISTED), self.filter(by, request).await?);
        let facts = self.archive.read(move |history| history.facts(&filter, limit)).await?;
        Ok(pb::Facts { facts: facts.into_iter().map(describe).collect() })
    }

    pub(super) async fn reflect(
        &self,
        by: Actor,
        request: pb::ReflectRequest,
    ) -> Result<pb::Reflection, Error> {
        let (engine, model, recall) = (request.engine, request.model, request.recall.unwrap_or_default());
        if engine.as_deref() == Some("shell") {
            return Err(Error::BadRequest("the shell engine would run the facts as a script".into()));
        }
        let facts = self.recalled(&by, recall.clone()).await?;
        if facts.is_empty() {
            return Ok(pb::Reflection::default());
        }

        let task = pb::SubmitRequest {
            goal: reflection(&recall.query, &facts),
            engine,
            model,
            ..Default::default()
        };
        let mut intake = Intake::new(self);
        let mut draft = intake.draft(task, None).await?;
        draft.spec.is_private = true;
        let pb::SubmitReply { id, warning, .. } = self.submit_draft(by, draft, intake).await?;
        Ok(pb::Reflection { task: Some(id), warning, facts: facts.into_iter().map(describe).collect() })
    }

    /// Its role's latest corrections, and the facts that bear most on its goal.
    pub(super) async fn notes_for(&self, task: Task, goal: &str) -> Result<Vec<Fact>, Error> {
        let (scopes, task) = self.state.read(move |fleet| (fleet.scopes_of(&task), task)).await?;
        let of_role: Vec<_> =
            scopes.iter().filter(|scope| matches!(scope, Scope::Role { .. })).cloned().collect();
        let question = Question::new(goal);

        let read = move |history: History| {
            let mut notes = Vec::new();
            if !of_role.is_empty() {
                let filter = Filter {
                    scopes: Some(of_role),
                    tags: vec![CORRECTION.into()],
                    needs_person: true,
                    ..Filter::default()
                };
                let is_news = |fact: &Fact| Knowledge::admits(&task, fact);
                notes = CORRECTIONS.fill(history.facts(&filter, LISTED)?.into_iter().filter(is_news));
            }
            let filter = Filter {
                scopes: Some(scopes),
                needs_person: Knowledge::is_only_peoples(&task),
                ..Filter::default()
            };
            let mut relevant = history.relevant_facts(&question, &filter, NOTES.facts)?;
            relevant.retain(|(fact, _)| {
                Knowledge::admits(&task, fact) && notes.iter().all(|it| it.id != fact.id)
            });
            Ok::<_, Error>([notes, NOTES.best(relevant, Timestamp::now())].concat())
        };
        self.archive.read(read).await
    }

    async fn recalled(&self, by: &Actor, request: pb::RecallRequest) -> Result<Vec<Fact>, Error> {
        Rejection::check_text("the query", &request.query)?;
        let (question, filter) = (Question::new(&request.query), request.filter.unwrap_or_default());
        let allowance = Allowance {
            facts: filter.limit.unwrap_or(FOUND).min(MOST_RECALLED) as usize,
            bytes: request.budget.unwrap_or(RECALLED_BYTES) as usize,
        };
        let filter = self.filter(by, filter).await?;
        let found =
            self.archive.read(move |history| history.relevant_facts(&question, &filter, allowance.facts));
        Ok(allowance.best(found.await?, Timestamp::now()))
    }

    async fn filter(&self, by: &Actor, request: pb::FactFilter) -> Result<Filter, Error> {
        let tags = BTreeSet::from_iter(request.tags).into_iter().collect();
        Ok(Filter {
            scopes: self.scopes(by, request.scope).await?,
            tags,
            needs_all_tags: request.all_tags,
            needs_person: false,
        })
    }

    async fn scopes(&self, by: &Actor, typed: Option<String>) -> Result<Option<Vec<Scope>>, Error> {
        let by = by.clone();
        Ok(self.state.read(move |fleet| fleet.scopes_meant(&by, typed.as_deref())).await??)
    }

    async fn one_scope(&self, by: &Actor, typed: Option<String>) -> Result<Scope, Error> {
        Ok(self.scopes(by, typed).await?.into_iter().flatten().next().unwrap_or(Scope::Fleet))
    }

    /// A fact for a role that doesn't exist would reach nobody.
    async fn existing(&self, scope: Scope) -> Result<Scope, Error> {
        let Scope::Role { repo, name } = scope else { return Ok(scope) };
        let role = self.find_role(name.as_str(), repo.as_ref(), &mut Intake::new(self)).await?;
        self.state.read(move |fleet: &Fleet| fleet.scope_of_role(&role)).await
    }
}

pub(super) fn describe(fact: Fact) -> pb::Fact {
    pb::Fact {
        id: fact.id.to_string(),
        text: fact.text,
        author: fact.author.to_string(),
        time: Some(to_timestamp(fact.time)),
        scope: fact.scope.to_string(),
        tags: fact.tags.into_iter().collect(),
        context: fact.context,
        doc: fact.doc,
    }
}
