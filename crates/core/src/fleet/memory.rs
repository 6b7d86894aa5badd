//! Who may retain, see and forget which facts. The core writes facts and never holds one.

use super::Fleet;
use crate::actor::Actor;
use crate::decision::Change;
use crate::event::EventKind;
use crate::id::TaskId;
use crate::limits;
use crate::memory::{CORRECTION, Fact, Scope};
use crate::past::Past;
use crate::rejection::{Kind, Rejection};
use crate::role::Role;
use crate::task::Task;
use crate::text::clip;

const NOT_ITS_OWN: Rejection =
    Rejection::NotAllowed("use only the memory of the fleet, of its repository and of its role");

impl Fleet {
    /// Those of the task's next session. The first is where it retains unless it says otherwise.
    pub fn scopes_of(&self, task: &Task) -> Vec<Scope> {
        let role = task.cast().role;
        if role.as_ref().is_some_and(|role| !role.has_memory()) {
            return Vec::new();
        }
        let repo = self.repo_of(task).map(|repo| Scope::Repo(repo.name.clone()));
        repo.into_iter().chain(role.map(|role| self.scope_of_role(&role))).chain([Scope::Fleet]).collect()
    }

    pub fn scope_of_role(&self, role: &Role) -> Scope {
        let repo = role.id.repo.and_then(|id| Some(self.repo(id)?.name.clone()));
        Scope::Role { repo, name: role.id.name.clone() }
    }

    /// The scopes that someone means by one that they typed, or by none. Nothing stands for every scope.
    ///
    /// To a session, `repo` and `role` are its own.
    pub fn scopes_meant(&self, by: &Actor, typed: Option<&str>) -> Result<Option<Vec<Scope>>, Rejection> {
        let Actor::Agent { attempt, .. } = by else {
            let scope = typed.map(str::parse).transpose()?;
            if let Some(Scope::Repo(repo) | Scope::Role { repo: Some(repo), .. }) = &scope {
                self.repo_named(repo.as_str())?;
            }
            return Ok(scope.map(|scope| vec![scope]));
        };

        let mut own = self.scopes_of(self.session(*attempt)?);
        if own.is_empty() {
            return Err(Rejection::NotAllowed("not use Fleet's memory if its role has `memory = false`"));
        }
        let is_meant = |scope: String, typed| scope == typed || scope.split(':').next() == Some(typed);
        own.retain(|scope| typed.is_none_or(|typed| is_meant(scope.to_string(), typed)));
        if own.is_empty() { Err(NOT_ITS_OWN) } else { Ok(Some(own)) }
    }

    pub(super) fn retain(&mut self, fact: Fact, past: &dyn Past) -> Result<(), Rejection> {
        let task = if let Actor::Agent { task, .. } = self.actor { Some(task) } else { None };
        let fact = Fact { author: self.actor.clone(), task, ..fact };
        fact.check(self.now)?;
        self.scopes_meant(&self.actor, Some(&fact.scope.to_string()))?;

        match fact
            .doc
            .as_ref()
            .and_then(|doc| past.fact(&fact.scope, doc))
            .filter(|it| it.scope == fact.scope)
        {
            Some(earlier) => self.drop_fact(&earlier)?,
            None => task.iter().try_for_each(|task| check_room(*task, past))?,
        }
        self.keep_fact(fact);
        Ok(())
    }

    /// `typed` is a fact's id, or what its author called it.
    pub(super) fn forget(&mut self, typed: &str, scope: &Scope, past: &dyn Past) -> Result<(), Rejection> {
        let seen = self.scopes_meant(&self.actor, None)?;
        let fact = past.fact(scope, typed).filter(|it| seen.is_none_or(|seen| seen.contains(&it.scope)));
        let fact = fact.ok_or_else(|| Rejection::unknown(Kind::Fact, typed, []))?;

        self.drop_fact(&fact)?;
        self.record_event(EventKind::FactForgotten, None, None, format!("{} of {}", fact.id, fact.scope));
        Ok(())
    }

    fn drop_fact(&mut self, fact: &Fact) -> Result<(), Rejection> {
        if fact.author.is_person() && !self.actor.is_person() {
            return Err(Rejection::NotForGuests("replace or forget what a person has retained"));
        }
        self.save(Change::FactRemoved(fact.id));
        Ok(())
    }

    /// The event has none of its text, so that a forgotten fact is gone.
    fn keep_fact(&mut self, fact: Fact) {
        self.record_event(EventKind::FactRetained, None, None, format!("{} for {}", fact.id, fact.scope));
        self.save(Change::Fact(Box::new(fact)));
    }

    /// What a person says to set a task right is kept for the role that did it.
    pub(super) fn learn(&mut self, task: TaskId, words: &str, past: &dyn Past) -> Result<(), Rejection> {
        let task = self.recall(task, past)?.into_owned();
        let role = task.spec.role.as_ref().filter(|role| role.has_memory() && self.actor.is_person());
        let Some(role) = role else { return Ok(()) };
        let fact = Fact {
            id: self.ids.next(),
            scope: self.scope_of_role(role),
            doc: None,
            text: clip(words, limits::FACT_BYTES).into(),
            context: Some(format!("said of the task: {}", task.spec.title)),
            time: self.now,
            tags: [CORRECTION.into()].into(),
            author: self.actor.clone(),
            task: Some(task.id),
        };
        self.keep_fact(fact);
        Ok(())
    }
}

fn check_room(task: TaskId, past: &dyn Past) -> Result<(), Rejection> {
    let limit = limits::FACTS_PER_TASK;
    if past.facts_from(task) < limit {
        Ok(())
    } else {
        Err(Rejection::TooMany { what: "facts from one task", limit })
    }
}
