//! Turning a pull request's failed checks and its reviewers' remarks into a task on its branch.

use std::borrow::Cow;

use crate::fleet::Fleet;
use crate::forge::{Check, Remark, Sighting};
use crate::limits;
use crate::name::Name;
use crate::past::Past;
use crate::path::RepoPath;
use crate::pull::Pull;
use crate::repo::Target;
use crate::spec::TaskSpec;
use crate::stage::Kind;
use crate::task::Task;
use crate::text::Text;

impl Fleet {
    /// Says why not, if no fix may be made.
    pub(super) fn start_fix(
        &mut self,
        target: &Target,
        sighting: &Sighting,
        (remarks, failed): (&[&Remark], &[&Check]),
        past: &dyn Past,
    ) -> Result<(), String> {
        let pull = self.pull(target).ok_or("it is gone")?;
        let owner = self.recall(pull.owner, past).map_err(|unknown| unknown.to_string())?.into_owned();
        let author = self
            .author_of(pull, past)
            .ok_or("a script can make no fix, so push one yourself or use `fleet run --continue`")?;
        if pull.rounds >= owner.spec.fix_rounds {
            return Err("its fix rounds are used up".into());
        }

        let (said, evidence) = (
            within_bound(remarks.iter().map(|it| it.quoted())),
            within_bound(failed.iter().map(|it| it.quoted())),
        );
        let title = format!("Fix pull request {}", sighting.page.number);
        let goal = format!("{title}\n\n{}\n{}{}", include_str!("fix.md"), said.concat(), evidence.concat());
        let name = Name::like(&format!("fix-{}", sighting.page.number));
        let name = name.variants().find(|name| past.find(name.as_str()).is_err());
        let spec = TaskSpec {
            name,
            title,
            goal: Text::Inline(goal),
            turf: self.turf_of(pull, &owner, past),
            ..like(&author, &owner)
        };

        let (id, seq) = (self.ids.next(), self.next_seq());
        let task = self.new_task(id, seq, spec, Some(target.clone()));
        self.add_task(Task { origin: Some(owner.origin_below()), trace: owner.trace, ..task }, past);
        self.update_pull(target, |pull| {
            pull.rounds += 1;
            pull.fixes.push(id);
            pull.heard.extend(remarks.iter().take(said.len()).map(|remark| remark.id.clone()));
            pull.blamed = (!failed.is_empty()).then_some(sighting.head);
        });
        Ok(())
    }

    /// All that a person allowed its work: a request's turf, or else those of its tasks together.
    fn turf_of(&self, pull: &Pull, owner: &Task, past: &dyn Past) -> Vec<RepoPath> {
        let landed = pull.landed.iter().filter(|_| !owner.spec.is_request());
        let tasks = landed.filter_map(|id| self.recall(*id, past).ok()).chain([Cow::Borrowed(owner)]);
        let turfs: Vec<_> = tasks.map(|task| task.spec.turf.clone()).collect();
        let mut paths = if turfs.iter().any(Vec::is_empty) { Vec::new() } else { turfs.concat() };
        paths.sort();
        paths.dedup();
        paths
    }

    /// The task to model a fix on. No text from a forge is ever given to a shell as its script.
    fn author_of(&self, pull: &Pull, past: &dyn Past) -> Option<Task> {
        let reads_goals = |task: &Cow<Task>| !task.lands_spec() && !task.spec.runs_goal();
        let own = pull.landed.iter().filter(|id| **id == pull.owner);
        let others = pull.landed.iter().rev().filter(|id| !pull.fixes.contains(id));
        own.chain(others).filter_map(|id| self.recall(*id, past).ok()).find(reads_goals).map(Cow::into_owned)
    }
}

/// It has the author's agent, checks and reviewer, and the budget that a person set.
fn like(author: &Task, owner: &Task) -> TaskSpec {
    let bounds = if owner.spec.is_request() { &owner.spec } else { &author.spec };
    TaskSpec {
        kind: Kind::Plain,
        tests: Vec::new(),
        budget: bounds.budget,
        continues: (author.id == owner.id).then_some(author.id),
        ..author.spec.clone()
    }
}

/// The first, and as many more as fit.
fn within_bound(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut used = 0;
    let has_room = |text: &String| {
        used += text.len();
        used == text.len() || used <= limits::FIX_BYTES
    };
    texts.take_while(has_room).collect()
}
