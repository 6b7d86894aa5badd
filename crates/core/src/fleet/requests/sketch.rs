//! Checking a plan while its planner can still mend it, and holding its tasks to what the request itself was given.

use std::collections::HashMap;
use std::sync::Arc;

use crate::actor::Actor;
use crate::decision::Change;
use crate::engine::Engine;
use crate::fleet::Fleet;
use crate::fleet::graph::parents_first;
use crate::fleet::plans::{Parent, find_parent, index};
use crate::fleet::submission::Fault;
use crate::limits;
use crate::name::Name;
use crate::past::Past;
use crate::path::RepoPath;
use crate::plan::{Applied, Fate};
use crate::proposal::{Document, Proposal, SPECS, Sketch, spec_path};
use crate::rejection::Rejection;
use crate::role::{Role, RoleFile, RoleId};
use crate::spec::{Goal, Options, TaskSpec};
use crate::stage::{Kind, Stage};
use crate::task::{Status, Task};
use crate::text::Text;

impl Fleet {
    /// A later one from the same session takes its place.
    pub(in crate::fleet) fn take_sketch(&mut self, sketch: Sketch, past: &dyn Past) -> Result<(), Rejection> {
        let Actor::Agent { attempt, .. } = self.actor else { return Err(Rejection::SessionOver) };
        let owner = self.session(attempt)?.clone();
        if !matches!(owner.stage, Stage::Plan | Stage::Split | Stage::Integration) {
            return Err(Rejection::NotAllowed("plan only if that is what it is for"));
        }
        Rejection::check_sketch_size(sketch.tasks.len())?;
        let request = self.recall(owner.spec.request().unwrap_or(owner.id), past)?.into_owned();
        let mut parents = self.find_parents(&sketch, past)?;
        let label = |place: &usize| sketch.tasks[*place].1.name.as_ref().map_or_default(Name::to_string);
        let order = parents_first(0..parents.len(), |place| parents[place].clone())
            .map_err(|cycle| Rejection::Cycle(cycle.iter().map(label).collect()).at(cycle[0], "after"))?;

        let number =
            request.lead.number.unwrap_or_else(|| self.last_spec(&request).max(sketch.last_spec) + 1);
        let spec = sketch
            .spec
            .unwrap_or(Document { title: request.spec.title.clone(), text: request.spec.goal.clone() });
        let spec_file =
            request.lead.spec_file.clone().map_or_else(|| spec_path(number, &spec.title).parse(), Ok)?;
        let mut specs = Vec::new();
        for (place, (goal, options, _)) in sketch.tasks.into_iter().enumerate() {
            let mut spec = inherit((&request, &owner), &spec_file, goal, options);
            spec.meet_needs_of(self.repo_of(&owner));
            self.check_spec(&spec, self.repo_of(&owner)).map_err(|Fault(key, fault)| fault.at(place, key))?;
            if let Some(engine) = spec.author().engines().find(|it| !request.spec.budget.can_bound(it)) {
                return Err(Rejection::Unmetered(engine.clone()).at(place, "engine"));
            }
            specs.push(spec);
        }

        if let (Stage::Split, Some((&last, others))) = (&owner.stage, order.split_last()) {
            parents[last] = others.into();
            answer_for(&owner.spec, &mut specs, last);
        }

        let describe = |spec| Applied {
            warning: self.looseness(spec, &owner),
            ..Applied::new(owner.id, Fate::Created, Vec::new())
        };
        self.decision.applied = specs.iter().map(describe).collect();
        let excess = specs.iter().find_map(|spec| self.overreach(spec, &request, &owner));
        let scribe =
            request.lead.spec_file.is_none().then(|| scribe(&request, spec, spec_file)).transpose()?;
        let proposal = Proposal { tasks: arrange(scribe, &specs, &parents, &order), excess };

        self.reserve_spec(&request, number);
        let attempt = self.attempts.get_mut(&attempt).ok_or(Rejection::SessionOver)?;
        attempt.proposal = Some(proposal.into());
        self.decision.changes.push(Change::Attempt(Box::new(attempt.clone())));
        Ok(())
    }

    /// By their places in the plan. One from outside it must be done, and so needn't be waited for.
    fn find_parents(&self, sketch: &Sketch, past: &dyn Past) -> Result<Vec<Vec<usize>>, Rejection> {
        let names = sketch.tasks.iter().map(|(_, options, _)| options.name.as_ref().map(Name::to_string));
        let named: HashMap<_, _> = index(names, "name", "tasks are named")?;
        let find = |typed: &String| match find_parent(typed, &named, past)? {
            Parent::Planned(place) => Ok(Some(place)),
            Parent::Outside(id) if self.recall(id, past)?.status() == Status::Done => Ok(None),
            Parent::Outside(_) => {
                Err(Rejection::NotAllowed("plan a task only after the plan's own, or one that is done"))
            }
        };
        let of_task = |(place, (.., after)): (usize, &(Goal, Options, Vec<String>))| {
            let parents = after.iter().filter_map(|typed| find(typed).transpose());
            parents.collect::<Result<Vec<_>, _>>().map_err(|fault| fault.at(place, "after"))
        };
        sketch.tasks.iter().enumerate().map(of_task).collect()
    }

    fn last_spec(&self, request: &Task) -> u32 {
        request
            .target
            .as_ref()
            .and_then(|target| self.lanes.get(target))
            .map_or(0, |lane| lane.branch.last_spec)
    }

    fn reserve_spec(&mut self, request: &Task, number: u32) {
        if let Some(lane) = self.lane_of(request).filter(|lane| lane.branch.last_spec < number) {
            lane.branch.last_spec = number;
            let branch = lane.branch.clone();
            self.save(Change::Branch(branch));
        }
        self.update(request.id, |request| request.lead.number = Some(number));
    }

    /// What makes a task a poor one, though it can run.
    fn looseness(&self, spec: &TaskSpec, owner: &Task) -> Option<String> {
        let has_check =
            spec.check.is_some() || self.repo_of(owner).is_some_and(|repo| repo.check().is_some());
        let lacks =
            [(spec.turf.is_empty(), "turf"), (!has_check, "check")].into_iter().filter(|(lacks, _)| *lacks);
        let lacks =
            lacks.map(|(_, what)| what.to_owned()).reduce(|one, other| format!("{one} and no {other}"));
        lacks.map(|lacks| format!("it has no {lacks}")).or_else(|| self.warning(spec))
    }

    /// What a planner has given a task that nobody gave the planner.
    fn overreach(&self, spec: &TaskSpec, request: &Task, owner: &Task) -> Option<String> {
        let given = [&request.spec, &owner.spec];
        let shared = self.repo_of(owner).into_iter().flat_map(|repo| &repo.rules.secrets);
        let held: Vec<_> = given.iter().flat_map(|it| it.grants()).chain(shared).collect();
        let grant =
            spec.grants().find(|name| !held.contains(name)).map(|name| format!("gives a task {name}"));

        let is_outside = |path: &&RepoPath| !self.turf(owner).allows(path.as_str());
        let turf = spec.turf.iter().find(is_outside).map(|path| format!("widens the turf to {path}"));
        grant.or(turf).map(|excess| format!("its plan {excess}, so it waits for a person's approval"))
    }
}

/// A planner chooses how a task is done, but can't have it reviewed less or tried more often than its request allows.
fn inherit((request, owner): (&Task, &Task), spec_file: &RepoPath, goal: Goal, options: Options) -> TaskSpec {
    let (given, is_piece) = (&request.spec, owner.stage == Stage::Split);
    let planner = (!is_piece).then(|| given.author());
    let mut spec = TaskSpec {
        kind: Kind::Planned { request: request.id, spec_file: spec_file.clone(), planner },
        timeout: Some(limits::PLANNED_TIMEOUT),
        attachments: given.attachments.clone(),
        ..like(request, goal)
    };
    let planners_model = given.role.as_ref().and_then(|role| role.model.as_ref());
    if given.engine.is_agent() {
        (spec.engine, spec.model) =
            (given.engine.clone(), given.model.clone().filter(|model| Some(model) != planners_model));
    }

    let mut spec = spec.with(options);
    if spec.turf.is_empty() {
        spec.turf.clone_from(&owner.spec.turf);
        spec.cover_tests();
    }
    spec.review = owner.spec.review_to_pass_on();
    spec.gate |= owner.spec.gate;
    spec.placement.on = given.placement.on.clone().or(spec.placement.on);
    (spec.retries, spec.fix_rounds) =
        (spec.retries.min(given.retries), spec.fix_rounds.min(given.fix_rounds));
    spec
}

/// The last of a task's pieces must pass what the whole would have had to.
fn answer_for(whole: &TaskSpec, pieces: &mut [TaskSpec], last: usize) {
    let has_tests = pieces.iter().any(|piece| !piece.tests.is_empty());
    let piece = &mut pieces[last];
    piece.check = match (piece.check.take(), &whole.check) {
        (Some(own), Some(check)) if own != *check => Some(format!("({own}\n) && ({check}\n)")),
        (own, check) => own.or(check.clone()),
    };
    if !has_tests {
        piece.tests.clone_from(&whole.tests);
        piece.cover_tests();
    }
}

fn like(request: &Task, goal: Goal) -> TaskSpec {
    let TaskSpec { gate, priority, retries, fix_rounds, .. } = request.spec;
    let placement = request.spec.placement.clone();
    TaskSpec { gate, priority, retries, fix_rounds, placement, ..TaskSpec::new(goal) }
}

/// The task that lands the spec. It is a script, so the spec is scanned and checked like any change, and no agent rewrites it.
fn scribe(request: &Task, spec: Document, file: RepoPath) -> Result<TaskSpec, Rejection> {
    let script = format!("mkdir -p {SPECS} && cat \"$FLEET_GOAL\" >{file}");
    let role =
        RoleFile::default().to_role(RoleId { name: "scribe".parse()?, repo: None }, Text::Inline(script));
    let goal = Goal { title: format!("Add the spec: {}", spec.title), text: spec.text };
    Ok(TaskSpec {
        name: Some("spec".parse()?),
        engine: Engine::Shell,
        role: Some(Arc::new(Role { engine: Some(Engine::Shell), ..role })),
        turf: vec![file.clone()],
        fix_rounds: 0,
        kind: Kind::Planned { request: request.id, spec_file: file, planner: None },
        ..like(request, goal)
    })
}

/// Puts parents first, and any scribe before them all.
fn arrange(
    scribe: Option<TaskSpec>,
    specs: &[TaskSpec],
    parents: &[Vec<usize>],
    order: &[usize],
) -> Vec<(TaskSpec, Vec<usize>)> {
    let first = usize::from(scribe.is_some());
    let places: HashMap<_, _> = order.iter().copied().zip(first..).collect();
    let arranged = order.iter().map(|place| {
        let mut after: Vec<_> = parents[*place].iter().map(|parent| places[parent]).collect();
        after.sort_unstable();
        after.dedup();
        (specs[*place].clone(), if after.is_empty() { Vec::from_iter(0..first) } else { after })
    });
    scribe.map(|scribe| (scribe, Vec::new())).into_iter().chain(arranged).collect()
}
