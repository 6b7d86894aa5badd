//! Schedules, on a clock that the tests set.

use std::assert_matches;

use fleet_core::event::EventKind;
use fleet_core::id::TaskId;
use fleet_core::input::{Command, Input};
use fleet_core::notice::Notice;
use fleet_core::plan::Plan;
use fleet_core::rejection::Rejection;
use fleet_core::repo::Target;
use fleet_core::schedule::{Cron, Duty, Run, Schedule, Trigger};
use fleet_core::task::Task;
use jiff::SignedDuration;
use strum::VariantArray;

use crate::sim::{Boundary, Crash, Sim, cancel, command, done, draft, parse, plan, trunk, zone};

fn adding(sim: &mut Sim, name: &str, trigger: Trigger, is_quiet: bool) -> Input {
    let schedule = Box::new(Schedule {
        id: sim.id(),
        name: parse(name),
        title: String::new(),
        trigger,
        duty: Duty::Briefing,
        is_quiet,
        is_wanted: false,
        last_run: None,
        last_task: None,
        trouble: None,
    });
    Input::AddSchedule { schedule, zone: zone(), sample: Run::Task(Box::new(draft(name, &[]))) }
}

fn clock(cron: &str) -> Trigger {
    Trigger::Clock { cron: parse(cron), zone: "Europe/Berlin".into(), next: None }
}

fn landing() -> Trigger {
    Trigger::Landing { target: trunk(), paths: vec![parse("site")], unseen: Vec::new() }
}

fn add(sim: &mut Sim, name: &str, trigger: Trigger) {
    let input = adding(sim, name, trigger, false);
    sim.accept(input);
}

/// With no worker, and the schedule `job`.
fn starting(time: &str, cron: &str) -> Sim {
    let mut sim = Sim::with_workers([]);
    sim.now = parse(time);
    add(&mut sim, "job", clock(cron));
    sim
}

fn runs<'a>(sim: &'a Sim, name: &str) -> Vec<&'a Task> {
    let is_run = |task: &&Task| task.spec.scheduled.as_ref().is_some_and(|it| it.name.as_str() == name);
    let mut runs: Vec<_> = sim.store.tasks.values().filter(is_run).collect();
    runs.sort_by_key(|task| task.seq);
    runs
}

fn latest(sim: &Sim, name: &str) -> TaskId {
    runs(sim, name).last().expect("it has not run").id
}

/// When each run began, by the clock on the wall.
fn times(sim: &Sim) -> Vec<String> {
    runs(sim, "job")
        .iter()
        .map(|it| it.submitted.to_zoned_datetime(zone()).strftime("%d %R %Z").to_string())
        .collect()
}

fn wait(sim: &mut Sim, minutes: i64) {
    for _ in 0..minutes {
        sim.now += SignedDuration::from_mins(1);
        sim.accept(Input::Tick);
    }
}

/// Each run ends within its minute.
fn live(sim: &mut Sim, hours: i64) {
    for _ in 0..hours * 60 {
        wait(sim, 1);
        let open: Vec<_> = sim.fleet.tasks().map(|task| task.id).collect();
        open.into_iter().for_each(|task| sim.accept(cancel(task)));
    }
}

#[test]
fn time_that_spring_skips_runs_as_soon_as_the_clocks_have_changed() {
    let mut sim = starting("2030-03-29T12:00Z", "30 2 * * *");

    live(&mut sim, 72);

    assert_eq!(times(&sim), ["30 02:30 CET", "31 03:00 CEST", "01 02:30 CEST"]);
}

#[test]
fn time_that_autumn_repeats_runs_once() {
    for (cron, expected) in [
        ("30 2 * * *", &["26 02:30 CEST", "27 02:30 CEST", "28 02:30 CET"][..]),
        ("30 2,3 27 * *", &["27 02:30 CEST", "27 03:30 CET"]),
    ] {
        let mut sim = starting("2030-10-25T12:00Z", cron);

        live(&mut sim, 72);

        assert_eq!(times(&sim), expected);
    }
}

#[test]
fn hourly_run_comes_every_hour_through_both_changes() {
    for (start, expected) in [
        ("2030-03-30T23:30Z", ["31 01:00 CET", "31 03:00 CEST", "31 04:00 CEST"]),
        ("2030-10-26T23:30Z", ["27 02:00 CEST", "27 02:00 CET", "27 03:00 CET"]),
    ] {
        let mut sim = starting(start, "@hourly");

        live(&mut sim, 3);

        assert_eq!(times(&sim), expected);
    }
}

#[test]
fn restart_in_the_repeated_hour_does_not_run_it_again() {
    let mut sim = starting("2030-10-27T00:00Z", "30 2 * * *");
    live(&mut sim, 1);

    sim.restart_controller();
    live(&mut sim, 3);

    assert_eq!(times(&sim), ["27 02:30 CEST"]);
}

#[test]
fn week_of_downtime_makes_one_run_and_then_the_usual_ones() {
    let mut sim = starting("2030-03-27T12:00Z", "30 2 * * *");

    sim.now += SignedDuration::from_hours(7 * 24);
    sim.restart_controller();
    live(&mut sim, 24);

    assert_eq!(times(&sim), ["03 14:01 CEST", "04 02:30 CEST"]);
}

#[test]
fn clock_that_is_set_back_repeats_no_run() {
    let mut sim = starting("2030-06-01T00:00Z", "30 2 * * *");
    live(&mut sim, 1);

    sim.now -= SignedDuration::from_hours(1);
    sim.restart_controller();
    live(&mut sim, 2);

    assert_eq!(times(&sim), ["01 02:30 CEST"]);
}

#[test]
fn crash_at_any_step_neither_doubles_a_run_nor_loses_it() {
    for (step, &at) in (0..2).flat_map(|step| Boundary::VARIANTS.iter().map(move |at| (step, at))) {
        let mut sim = starting("2030-06-01T00:00Z", "30 2 * * *");
        sim.crashes.push(Crash { after: sim.commits + step, at });

        live(&mut sim, 2);

        assert_eq!((runs(&sim, "job").len(), sim.store.term), (1, 2), "at {at:?} of step {step}");
    }
}

#[test]
fn runs_wait_for_the_last_and_then_make_one() {
    let mut sim = starting("2030-06-01T00:30Z", "@hourly");
    wait(&mut sim, 5 * 60);
    sim.accept(Input::RunSchedule(parse("job")));
    assert_eq!(times(&sim), ["01 03:00 CEST"]);

    sim.accept(cancel(latest(&sim, "job")));
    live(&mut sim, 1);

    assert_eq!(times(&sim), ["01 03:00 CEST", "01 07:31 CEST", "01 08:00 CEST"]);
}

#[test]
fn run_lasts_until_the_whole_plan_and_its_subtasks_have_ended() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let again = Plan { again: true, ..plan([draft("one", &[]), draft("two", &["one"])]) };
    sim.hub.run = Some(Ok(Run::Plan(again)));
    add(&mut sim, "job", clock("* * * * * *"));
    sim.pass(1);
    let subtask = sim.subtask(sim.named("one"));

    for task in [sim.named("one"), sim.named("two"), subtask] {
        sim.pass(3);
        assert_eq!(runs(&sim, "job").len(), 3);
        sim.end(task, done());
    }
    sim.pass(1);

    assert_eq!(runs(&sim, "job").len(), 5);
}

#[test]
fn run_that_was_being_prepared_for_a_removed_or_replaced_schedule_does_not_start() {
    let mut sim = starting("2030-06-01T00:30Z", "@hourly");
    sim.hub.holds_merges = true;
    wait(&mut sim, 31);

    add(&mut sim, "job", clock("@yearly"));
    sim.release();

    assert_eq!(times(&sim), [""; 0]);
}

#[test]
fn run_that_can_not_start_is_told_once_and_tried_at_the_next_time() {
    let mut sim = starting("2030-06-01T00:30Z", "@hourly");
    sim.hub.run = Some(Err("no role is named \"qa\"".into()));

    live(&mut sim, 3);
    assert_eq!(sim.count(EventKind::ScheduleFailed), 1);
    assert!(
        sim.fleet.concerns()[0].reason.starts_with("the schedule job can't start: no role is named \"qa\"")
    );

    sim.hub.run = None;
    live(&mut sim, 1);
    assert_eq!((times(&sim).len(), sim.fleet.concerns().len()), (1, 0));
}

#[test]
fn schedule_that_could_never_run_is_refused() {
    let mut sim = Sim::with_workers([]);

    let never = adding(&mut sim, "job", clock("0 0 30 2 *"), false);

    assert_eq!(sim.decide(never), Err(Rejection::NeverDue));
    assert_matches!("61 * * * *".parse::<Cron>(), Err(_));
}

#[test]
fn quiet_schedule_tells_only_of_trouble() {
    let mut sim = Sim::with_workers(["a"]);
    let quiet = adding(&mut sim, "job", clock("* * * * * *"), true);
    sim.accept(quiet);
    sim.pass(1);
    sim.end(latest(&sim, "job"), done());
    sim.pass(1);
    sim.fail(latest(&sim, "job"));

    let notices = sim.events.iter().filter_map(|event| {
        Notice::of(event, &parse("chat"))
            .filter(|it| event.task.is_some_and(|id| it.stands(event, sim.task(id))))
    });
    assert_eq!(notices.collect::<Vec<_>>(), [Notice::Failed]);
}

fn land(sim: &mut Sim) {
    let task = sim.submit();
    sim.finish(task);
}

#[test]
fn burst_of_landings_makes_one_run_from_the_new_trunk_even_through_a_restart() {
    let mut sim = Sim::with_workers(["a", "b"]);
    add(&mut sim, "deploy", landing());

    for _ in 0..5 {
        land(&mut sim);
        sim.pass(1);
    }
    sim.restart_controller();
    sim.pass(10);

    assert_eq!(runs(&sim, "deploy").len(), 1);
    assert_eq!(sim.checkout(latest(&sim, "deploy")), sim.tip());
}

#[test]
fn landings_that_never_pause_hold_a_run_back_for_only_a_minute() {
    let mut sim = Sim::with_workers(["a", "b"]);
    add(&mut sim, "deploy", landing());

    for _ in 0..61 {
        land(&mut sim);
        sim.pass(1);
    }

    assert_eq!(runs(&sim, "deploy").len(), 1);
}

#[test]
fn what_lands_during_a_run_makes_one_more_after_it() {
    let mut sim = Sim::with_workers(["a", "b"]);
    add(&mut sim, "deploy", landing());
    sim.push().unwrap();
    sim.pass(3);

    for _ in 0..2 {
        land(&mut sim);
        sim.pass(3);
    }
    for count in [1, 2] {
        assert_eq!(runs(&sim, "deploy").len(), count);
        sim.finish(latest(&sim, "deploy"));
        sim.pass(5);
    }

    assert_eq!(runs(&sim, "deploy").len(), 2);
}

#[test]
fn landing_elsewhere_starts_nothing_and_hides_none_that_comes_while_it_is_looked_at() {
    let mut sim = Sim::with_workers(["a"]);
    add(&mut sim, "deploy", landing());
    let commit = sim.push().unwrap();
    (sim.hub.elsewhere, sim.hub.holds_merges) = (vec![commit], true);
    sim.pass(3);

    sim.push().unwrap();
    sim.release();
    assert_eq!(runs(&sim, "deploy").len(), 0);
    sim.pass(3);

    assert_eq!(runs(&sim, "deploy").len(), 1);
}

#[test]
fn no_run_starts_itself_through_a_subtask_or_through_another_schedule() {
    let mut sim = Sim::with_workers(["a", "b", "c"]);
    add(&mut sim, "format", landing());
    add(&mut sim, "translate", landing());
    land(&mut sim);
    sim.pass(3);
    sim.subtask(latest(&sim, "format"));

    for _ in 0..10 {
        let open: Vec<_> = sim.fleet.tasks().map(|task| task.id).collect();
        open.into_iter().for_each(|task| sim.finish(task));
        sim.pass(3);
    }

    // Each runs for the person's landing, and once more for the other's.
    assert_eq!([runs(&sim, "format").len(), runs(&sim, "translate").len()], [3, 2]);
}

#[test]
fn schedule_that_is_added_again_still_owes_its_run() {
    let mut sim = Sim::with_workers(["a"]);
    add(&mut sim, "deploy", landing());
    sim.push().unwrap();

    add(&mut sim, "deploy", landing());
    sim.pass(3);

    assert_eq!(runs(&sim, "deploy").len(), 1);
}

#[test]
fn push_that_makes_the_branch_is_a_landing_on_it() {
    let (mut sim, target) = (Sim::with_workers(["a"]), Target { branch: parse("release"), ..trunk() });
    add(
        &mut sim,
        "deploy",
        Trigger::Landing { target: target.clone(), paths: vec![parse(".")], unseen: Vec::new() },
    );

    let new = sim.hub.commit();
    sim.accept(Input::Push { target, old: None, new });
    sim.pass(3);

    assert_eq!(runs(&sim, "deploy").len(), 1);
}

#[test]
fn earlier_run_is_not_retried_beside_a_later_one() {
    let mut sim = starting("2030-06-01T00:30Z", "@hourly");
    live(&mut sim, 1);
    let retry = command(latest(&sim, "job"), Command::Retry { fresh: false }, "");
    wait(&mut sim, 60);

    assert_matches!(sim.decide(retry.clone()), Err(Rejection::RunOpen { .. }));
    sim.accept(cancel(latest(&sim, "job")));
    sim.accept(retry);
}

#[test]
fn schedule_that_a_failed_parent_holds_up_needs_a_person() {
    let mut sim = Sim::with_workers(["a"]);
    sim.hub.run = Some(Ok(Run::Plan(plan([draft("one", &[]), draft("two", &["one"])]))));
    add(&mut sim, "job", clock("* * * * * *"));
    sim.pass(1);

    sim.fail(sim.named("one"));
    sim.pass(2);

    let reason = format!("the schedule job is due, but its last run is held up by {}", sim.named("one"));
    assert!(sim.fleet.concerns().iter().any(|concern| concern.reason == reason));
}
