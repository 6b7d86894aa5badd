//! What operators do.

use fleet_core::actor::Actor;
use fleet_core::delivery::Launch;
use fleet_core::id::TaskId;
use fleet_core::input::{Command, Edit, Input};
use fleet_core::plan::{Draft, Plan};
use fleet_core::spec::{Field, Options};
use fleet_core::stage::Reviewer;
use fleet_core::task::Status;

use super::History;
use crate::sim::phones::apk;
use crate::sim::{artifact, as_request, command, desk, draft, for_phone, goal, parse, plan, role, trunk};

const NAMES: [&str; 5] = ["p", "q", "r", "s", "t"];

impl History {
    pub(super) fn command(&mut self) {
        let input = match (self.rng.u8(..40), self.any_task()) {
            (0, _) => Input::Hold {
                worker: self.rng.bool().then(|| parse(self.any_worker())),
                is_held: self.one_in(3),
                reason: String::new(),
            },
            (1, _) => {
                let new = self.sim.hub.commit();
                self.witness.pushes.insert(new);
                Input::Push { target: trunk(), old: Some(self.sim.tip()), new }
            }
            (2, _) => {
                Input::SetCheck { repo: parse("app"), check: Some(format!("make {}", self.rng.u8(..2))) }
            }
            (3, _) => self.sim.installation(&[apk("app0.apk")]),
            (4, _) if self.one_in(3) => return self.replace_worker("c"),
            (5..8, _) => Input::Apply(self.any_plan()),
            (8..12, Some(task)) => Input::Edit { task, edit: self.any_edit() },
            (12..26, Some(task)) => command(task, self.any_command(self.sim.status(task)), self.any_words()),
            _ => {
                let name = NAMES[self.rng.usize(..NAMES.len())];
                Input::Submit(Box::new(self.any_draft(name)))
            }
        };
        self.offer(desk(), input);
    }

    /// Sends an input that may well be refused, in which case it must change nothing.
    pub(super) fn offer(&mut self, by: Actor, input: Input) {
        let mut starts = 0;
        while std::mem::replace(&mut starts, self.sim.store.term) != starts {
            self.sim.accept(Input::Tick);
        }
        let (writes, events) = (self.sim.store.writes, self.sim.events.len());
        let answer = self.sim.commit(by, input.clone());
        match answer {
            _ if self.sim.store.term != starts => self.witness.doubt(&input),
            Ok(applied) => self.witness.believe(&input, &applied),
            Err(rejection) => {
                self.sim.accept(Input::Tick);
                assert_eq!((self.sim.store.writes, self.sim.events.len()), (writes, events), "{rejection}");
            }
        }
        self.check();
        self.sim.settle();
    }

    fn replace_worker(&mut self, name: &'static str) {
        let crashes = std::mem::take(&mut self.sim.crashes);
        self.sim.accept(Input::RemoveWorker { name: parse(name) });
        self.sim.join(name, |profile| profile.slots = 2);
        self.sim.crashes = crashes;
    }

    pub(super) fn any_task(&mut self) -> Option<TaskId> {
        let open = self.sim.store.tasks.values().filter(|task| task.state.status() != Status::Done);
        self.rng.choice(open.map(|task| task.id).collect::<Vec<_>>())
    }

    fn any_words(&mut self) -> &'static str {
        if self.one_in(4) { "" } else { "Words" }
    }

    fn any_draft(&mut self, name: &str) -> Draft {
        let after: Vec<_> = NAMES.into_iter().filter(|_| self.one_in(10)).collect();
        let mut draft = draft(name, &after);
        draft.spec = draft.spec.with(Options {
            role: self.one_in(6).then(|| role("solo", "parallel: 1")),
            on: self.one_in(8).then(|| parse(self.any_worker())),
            gate: self.one_in(5),
            at_most_once: self.one_in(10),
            retries: Some(self.rng.u32(..2)),
            budget: self.one_in(8).then(|| parse("1000")),
            attachments: Vec::from_iter(self.one_in(4).then(|| artifact("notes"))),
            ..Options::default()
        });
        if self.one_in(4) {
            for_phone(&mut draft.spec);
            draft.spec.launch = self.pick([Launch::Never, Launch::Watch, Launch::Check]).unwrap_or_default();
        }
        draft.key = self.one_in(6).then(|| name.into());
        draft.repo.take_if(|_| self.one_in(6));
        if draft.repo.is_some() && self.one_in(3) {
            draft.spec.turf.extend(self.pick(["src", "src/ui", "docs"].map(parse)));
        }
        if draft.repo.is_some() {
            match self.rng.u8(..12) {
                0 | 1 => draft.spec.review = Some(Reviewer::default()),
                2 => draft.spec.tests.push(parse("src")),
                3 if draft.spec.install_on.is_empty() => as_request(&mut draft.spec, self.rng.bool()),
                _ => {}
            }
        }
        draft
    }

    fn any_plan(&mut self) -> Plan {
        let names = &NAMES[..self.rng.usize(2..=NAMES.len())];
        let drafts: Vec<_> = names.iter().map(|name| self.any_draft(name)).collect();
        Plan { dry_run: self.one_in(8), ..plan(drafts) }
    }

    fn any_edit(&mut self) -> Box<Edit> {
        let mut edit = Box::<Edit>::default();
        match self.rng.u8(..8) {
            0 => edit.goal = Some(goal("Something else")),
            1 => edit.options.priority = Some(self.rng.i32(-2..2)),
            2 => edit.options.check = Some(format!("check {}", self.rng.u8(..2))),
            3 => edit.options.turf = vec![parse("lib")],
            4 | 5 => edit.clear.extend(self.pick([
                Field::After,
                Field::Gate,
                Field::Check,
                Field::Launch,
                Field::Review,
                Field::Turf,
            ])),
            _ => edit.after.extend(self.any_task()),
        }
        edit
    }

    /// Mostly one that fits the task's state.
    fn any_command(&mut self, status: Status) -> Command {
        let (approve, retry) = (Command::Approve { result: None }, Command::Retry { fresh: self.one_in(4) });
        let commands: &[_] = match status {
            Status::Blocked => &[Command::Unblock, Command::Unblock, retry, Command::Cancel, Command::Allow],
            Status::Review => &[approve, approve, Command::Reject, Command::Cancel, Command::Block],
            Status::Failed | Status::Cancelled => &[retry, retry, retry, Command::Unblock],
            _ => {
                &[Command::Block, Command::Cancel, Command::Comment, Command::Say, Command::HandOff, approve]
            }
        };
        commands[self.rng.usize(..commands.len())]
    }
}
