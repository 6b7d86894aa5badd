//! Counting what agents use, and holding tasks and days to their budgets.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Fleet;
use crate::attempt::{AttemptState, Outcome};
use crate::decision::Change;
use crate::engine::Engine;
use crate::event::EventKind;
use crate::id::{AttemptId, TaskId};
use crate::steering::{Activity, Bounds};
use crate::task::Task;
use crate::usage::{Budget, Expense, Usage};

/// The last day on which anything was used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Day {
    date: Date,
    usage: Usage,
}

impl Fleet {
    pub fn today(&self) -> Date {
        self.settings.zone.to_datetime(self.now).date()
    }

    pub fn daily_budget(&self) -> Budget {
        self.settings.daily_budget
    }

    fn used_today(&self) -> Usage {
        if self.controls.day.date == self.today() { self.controls.day.usage } else { Usage::default() }
    }

    /// Why no agent can start until tomorrow.
    pub(super) fn day_is_spent(&self) -> Option<String> {
        let (budget, used) = (self.daily_budget(), self.used_today());
        (!budget.allows_run_after(used))
            .then(|| format!("the daily budget of {budget} is spent ({used}), so agents wait for midnight"))
    }

    pub(super) fn budget_obstacle(&self, engine: &Engine) -> Option<String> {
        if !self.daily_budget().can_bound(engine) {
            return Some(format!(
                "{engine} doesn't say what it costs, so add tokens to `daily_budget`, as in 20usd,50M"
            ));
        }
        engine.is_agent().then(|| self.day_is_spent()).flatten()
    }

    /// The task, and any request that it was planned for. What it uses counts against both.
    fn payers<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        [task].into_iter().chain(task.spec.request().and_then(|id| self.tasks.get(&id)))
    }

    /// The one whose budget allows its next session no run.
    pub(super) fn spent_payer<'a>(&'a self, task: &'a Task) -> Option<&'a Task> {
        self.payers(task)
            .find(|it| !it.spec.budget.allows_run_after(it.used) && task.cast().engine.is_agent())
    }

    fn charge(&mut self, id: TaskId, change: impl Fn(Usage) -> Usage) {
        let request = self.tasks.get(&id).and_then(|task| task.spec.request());
        for id in [id].into_iter().chain(request) {
            self.update(id, |task| task.used = change(task.used));
        }
    }

    pub(super) fn bounds(&self, task: &Task) -> Bounds {
        let (today, role) = (self.daily_budget().left_after(self.used_today()), task.cast().role);
        let role = role.as_ref();
        Bounds {
            allowance: self
                .payers(task)
                .fold(today, |left, it| it.spec.budget.left_after(it.used).within(left)),
            max_turns: task.spec.max_turns.filter(|_| task.stage.has_conversation()),
            handoff_at: role.and_then(|role| role.handoff_at),
            handoff_after: role.and_then(|role| role.handoff_after),
        }
    }

    /// `total` is all that the attempt has used, so a report that comes twice counts once.
    pub(super) fn note_usage(&mut self, id: AttemptId, total: Usage) {
        let Some(attempt) = self.attempts.get_mut(&id) else { return };
        let usage = total.believable().beyond(attempt.usage);
        if usage == Usage::default() {
            return;
        }
        attempt.usage = attempt.usage.plus(usage);
        let attempt = attempt.clone();
        self.charge(attempt.task, |used| used.plus(usage));

        let was_spent = self.day_is_spent().is_some();
        self.controls.day = Day { date: self.today(), usage: self.used_today().plus(usage) };
        self.save(Change::Controls(self.controls.clone()));
        if let Some(reason) = self.day_is_spent().filter(|_| !was_spent) {
            self.as_fleet(|fleet| fleet.record_event(EventKind::BudgetSpent, None, None, reason));
        }

        let (role, engine) = (attempt.role.as_ref().map(|role| role.name.clone()), attempt.engine.clone());
        self.save(Change::Expense(Expense { day: self.today(), task: attempt.task, role, engine, usage }));
        self.save(Change::Attempt(Box::new(attempt)));
    }

    pub(super) fn refund_run(&mut self, id: TaskId) {
        self.charge(id, |used| used.beyond(Usage::RUN));
        self.controls.day.usage = self.controls.day.usage.beyond(Usage::RUN);
        self.save(Change::Controls(self.controls.clone()));
    }

    /// Each node holds a session to what was left when it began. That isn't enough if others spend beside it, or if a
    /// person has lowered the budget since.
    pub(super) fn stop_overspending(&mut self) {
        let is_day_spent = self.daily_budget().is_spent_by(self.used_today());
        let running =
            self.attempts.values().filter(|it| it.state == AttemptState::Current && it.engine.is_agent());
        // One that has finished is let hand in its result.
        let running =
            running.filter(|it| self.progress(it.id).is_none_or(|it| it.activity != Activity::Idle));
        let tasks = running.filter_map(|attempt| self.tasks.get(&attempt.task));
        let is_over =
            |task: &&Task| is_day_spent || self.payers(task).any(|it| it.spec.budget.is_spent_by(it.used));
        let mut over: Vec<_> = tasks.filter(is_over).cloned().collect();
        over.sort_by_key(|task| task.seq);

        for task in over {
            self.stop(&task, Outcome::OverBudget, "a budget is spent");
            self.await_budget(task.id);
        }
    }

    pub(super) fn await_budget(&mut self, id: TaskId) {
        if !self.block_if_spent(id) {
            self.record_for(id, EventKind::TaskWaiting, "it has used what its budgets allowed when it began");
            self.release(id, |_| {});
        }
    }

    pub(super) fn block_if_spent(&mut self, id: TaskId) -> bool {
        let Some(payer) = self.tasks.get(&id).and_then(|task| self.spent_payer(task)) else { return false };
        let whose = if payer.id == id { "its" } else { "its request's" };
        self.block(id, format!("{whose} budget of {} is spent: {}", payer.spec.budget, payer.used));
        true
    }
}
