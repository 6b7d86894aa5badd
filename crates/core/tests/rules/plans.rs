//! Applying a plan, once and again.

use fleet_core::input::Input;
use fleet_core::limits;
use fleet_core::plan::{Applied, Draft, Fate, Plan};
use fleet_core::rejection::Rejection;
use fleet_core::task::Status;

use crate::sim::{Sim, cancel, desk, done, draft, parse, plan};

fn migration() -> [Draft; 3] {
    [draft("qa", &["templates", "hosting"]), draft("templates", &[]), draft("hosting", &[])]
}

fn fates(applied: &[Applied]) -> Vec<Fate> {
    applied.iter().map(|it| it.fate).collect()
}

/// The task and the key that a refusal points at, and what it says.
#[track_caller]
fn refusal(sim: &mut Sim, drafts: impl IntoIterator<Item = Draft>) -> (usize, &'static str, String) {
    match sim.refuse(desk(), Input::Apply(plan(drafts))) {
        Rejection::InPlan { task, key, cause } => (task, key, format!("{cause}; {}", cause.hint())),
        other => panic!("the refusal has no place: {other}"),
    }
}

#[test]
fn plan_may_name_a_parent_that_comes_later_and_keeps_its_own_order() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let applied = sim.apply(plan(migration())).unwrap();
    let tasks: Vec<_> = applied.iter().map(|it| sim.task(it.id)).collect();

    assert!(tasks.is_sorted_by_key(|task| task.seq));
    assert_eq!(tasks[0].after, [tasks[1].id, tasks[2].id]);
    assert_eq!((tasks[0].state.status(), sim.runs()), (Status::Todo, 2));
}

#[test]
fn name_in_a_plan_means_the_plans_own_task_before_any_other() {
    let mut sim = Sim::with_workers([]);
    let (_, outside) = (sim.add("build", &[]), sim.add("design", &[]));
    let applied = sim.apply(plan([draft("build", &[]), draft("test", &["build", "design"])])).unwrap();

    assert_eq!(applied[1].after, [applied[0].id, outside]);
}

#[test]
fn one_bad_task_refuses_the_whole_plan_and_is_pointed_at() {
    let mut sim = Sim::with_workers(["laptop"]);
    let mut misplaced = draft("b", &[]);
    misplaced.spec.placement.on = Some(parse("labtop"));
    let keyed = |name| Draft { key: Some("k".into()), ..draft(name, &[]) };
    let cases = [
        ([draft("hosting", &[]), draft("qa", &["hostnig"])], "after", "did you mean \"hosting\"?"),
        ([draft("a", &[]), misplaced], "on", "did you mean \"laptop\"?"),
        (
            [draft("a", &[]), Draft { repo: Some(parse("apq")), ..draft("b", &[]) }],
            "repo",
            "did you mean \"app\"?",
        ),
        ([draft("a", &[]), draft("a", &[])], "name", "two tasks are named \"a\""),
        ([keyed("a"), keyed("b")], "key", "two tasks have the key \"k\""),
        ([draft("a", &[]), draft("b", &["b"])], "after", "b after b"),
    ];

    for (drafts, key, words) in cases {
        let refusal = refusal(&mut sim, drafts);
        assert!((refusal.0, refusal.1) == (1, key) && refusal.2.contains(words), "{refusal:?}");
    }
}

#[test]
fn cycle_is_refused_with_its_own_tasks_and_no_others() {
    let mut sim = Sim::with_workers([]);
    let drafts = [draft("way-in", &["a"]), draft("a", &["b"]), draft("b", &["c"]), draft("c", &["a"])];
    let (place, _, words) = refusal(&mut sim, drafts);

    assert!(place == 1 && words.contains("for ever: a after b after c after a;"), "{words}");
}

#[test]
fn change_that_closes_a_cycle_through_an_outside_task_is_pointed_at() {
    let mut sim = Sim::with_workers([]);
    sim.apply(plan([draft("harmless", &[]), draft("inside", &[])])).unwrap();
    sim.add("outside", &["inside"]);
    let (place, _, words) =
        refusal(&mut sim, [draft("harmless", &["outside"]), draft("inside", &["outside"])]);

    assert!(place == 1 && words.contains("inside after outside"), "{place}: {words}");
}

#[test]
fn dry_run_says_what_would_happen_and_changes_nothing() {
    let mut sim = Sim::with_workers(["a"]);
    let before = (sim.store.writes, sim.events.len());
    let applied = sim.apply(Plan { dry_run: true, ..plan(migration()) }).unwrap();

    assert_eq!((fates(&applied), (sim.store.writes, sim.events.len())), (vec![Fate::Created; 3], before));
    assert_eq!(fates(&sim.apply(plan(migration())).unwrap()), [Fate::Created; 3]);
}

#[test]
fn same_plan_again_changes_nothing_however_far_its_tasks_have_come() {
    let mut sim = Sim::with_workers(["a"]);
    let first = sim.apply(plan(migration())).unwrap();
    sim.finish(first[1].id);
    sim.accept(cancel(first[2].id));
    sim.restart_controller();
    let before = (sim.store.writes, sim.fleet.last_seq());
    let second = sim.apply(plan(migration())).unwrap();

    assert_eq!(
        (fates(&second), (sim.store.writes, sim.fleet.last_seq())),
        (vec![Fate::Unchanged; 3], before)
    );
    assert!(first.iter().zip(&second).all(|(first, second)| first.id == second.id));
}

#[test]
fn same_plan_is_known_under_another_file_name_unless_it_is_asked_for_again() {
    let mut sim = Sim::with_workers([]);
    sim.apply(plan(migration())).unwrap();
    let copy = Plan { source: Some("copy.toml".into()), ..plan(migration()) };

    assert_eq!(fates(&sim.apply(copy.clone()).unwrap()), [Fate::Unchanged; 3]);
    assert_eq!(fates(&sim.apply(Plan { again: true, ..copy }).unwrap()), [Fate::Created; 3]);
}

#[test]
fn twin_tasks_without_names_are_each_made_once() {
    let mut sim = Sim::with_workers([]);
    let mut twin = draft("twin", &[]);
    twin.spec.name = None;
    sim.apply(plan([twin.clone(), twin.clone()])).unwrap();
    let applied = sim.apply(plan([twin.clone(), twin.clone(), twin])).unwrap();

    assert_eq!(fates(&applied), [Fate::Unchanged, Fate::Unchanged, Fate::Created]);
}

#[test]
fn changed_plan_changes_unfinished_tasks_in_place_and_reports_the_dropped() {
    let mut sim = Sim::with_workers([]);
    let first = sim.apply(plan(migration())).unwrap();
    let second =
        sim.apply(plan([draft("qa", &["dns"]), draft("templates", &[]), draft("dns", &[])])).unwrap();

    assert_eq!(fates(&second), [Fate::Changed, Fate::Unchanged, Fate::Created, Fate::Dropped]);
    assert_eq!(sim.reason(first[0].id), "waiting for dns");
    assert_eq!((second[3].id, sim.status(first[2].id)), (first[2].id, Status::Ready));
}

#[test]
fn failed_task_that_the_plan_corrects_is_made_anew_and_its_child_follows() {
    let mut sim = Sim::with_workers(["a"]);
    let mut drafts = [draft("build", &[]), draft("test", &["build"])];
    let first = sim.apply(plan(drafts.clone())).unwrap();
    sim.fail(first[0].id);
    drafts[0].spec.model = Some("larger".into());
    let second = sim.apply(plan(drafts)).unwrap();
    sim.finish(second[0].id);

    assert_eq!(
        (fates(&second), sim.status(first[1].id)),
        (vec![Fate::Created, Fate::Changed], Status::Running)
    );
}

#[test]
fn plan_cannot_change_the_parents_of_a_running_task() {
    let mut sim = Sim::with_workers(["a"]);
    sim.apply(plan([draft("build", &[])])).unwrap();
    let (place, key, words) = refusal(&mut sim, [draft("design", &[]), draft("build", &["design"])]);

    assert!((place, key) == (1, "after") && words.contains("fleet block"), "{words}");
}

#[test]
fn task_of_a_plan_whose_key_is_taken_is_the_task_that_has_it() {
    let mut sim = Sim::with_workers([]);
    let keyed = |name| Draft { key: Some("k".into()), ..draft(name, &[]) };
    let earlier = sim.submit_draft(keyed("earlier")).unwrap().id;
    let applied = sim.apply(plan([keyed("build"), draft("test", &["build"])])).unwrap();

    assert_eq!((applied[0].fate, &applied[1].after), (Fate::Unchanged, &vec![earlier]));
}

#[test]
fn plan_with_no_tasks_or_too_many_is_refused() {
    let mut sim = Sim::with_workers([]);
    for count in [0, limits::PLAN_TASKS + 1] {
        let rejection = sim.refuse(desk(), Input::Apply(plan(vec![draft("x", &[]); count])));
        assert_eq!(rejection, Rejection::PlanSize { count });
    }
}

/// Each comes after the next, so that the first is as deep as can be.
fn chain() -> Vec<Draft> {
    let link = |n: usize| Draft { repo: None, ..draft(&format!("t{n}"), &[&format!("t{}", n + 1)]) };
    (0..limits::PLAN_TASKS).map(link).collect()
}

#[test]
fn longest_chain_is_held_up_by_its_head_and_a_hop_writes_only_a_few_records() {
    let mut sim = Sim::with_workers(["a"]);
    let mut drafts = chain();
    drafts.last_mut().unwrap().after.clear();
    let ids: Vec<_> = sim.apply(plan(drafts)).unwrap().iter().rev().map(|it| it.id).collect();
    sim.accept(cancel(ids[0]));
    assert_eq!(sim.fleet.obstacle(ids[ids.len() - 1]).map(|task| task.id), Some(ids[0]));

    sim.retry(ids[0]);
    let before = sim.store.writes;
    ids[..100].iter().for_each(|task| sim.end(*task, done()));
    assert!(sim.store.writes - before <= 100 * 10 && sim.status(ids[100]) == Status::Running);
}

#[test]
fn longest_cycle_is_refused_in_one_line() {
    let mut drafts = chain();
    drafts.last_mut().unwrap().after = vec!["t0".into()];
    let (.., words) = refusal(&mut Sim::with_workers([]), drafts);

    assert!(words.contains("t7 after (9992 more) after t0"), "{words}");
}

#[test]
fn widest_fan_in_leaves_the_child_alone_until_its_last_parent_is_done() {
    let mut sim = Sim::with_workers(["a"]);
    let names: Vec<_> = (1..limits::PLAN_TASKS).map(|n| format!("t{n}")).collect();
    let parents = names.iter().map(|name| Draft { repo: None, ..draft(name, &[]) });
    let applied =
        sim.apply(plan(parents.chain([Draft { after: names.clone(), ..draft("all", &[]) }]))).unwrap();
    let (child, parents) = applied.split_last().unwrap();

    let before = sim.store.writes;
    for (place, parent) in parents.iter().enumerate() {
        assert_eq!(sim.fleet.unmet_count(child.id), parents.len() - place);
        sim.end_attempt(sim.attempt(parent.id), done().into());
    }
    assert!(sim.store.writes - before < 9 * parents.len() && sim.status(child.id) == Status::Running);
}

#[test]
fn changed_plan_cannot_give_an_unfinished_task_another_key() {
    let mut sim = Sim::with_workers([]);
    sim.apply(plan([draft("build", &[])])).unwrap();

    let (place, key, words) = refusal(&mut sim, [Draft { key: Some("k".into()), ..draft("build", &[]) }]);

    assert!((place, key) == (0, "key") && words.contains("can't change"), "{words}");
}

#[test]
fn plan_never_edits_a_task_elsewhere_that_has_taken_its_key() {
    let mut sim = Sim::with_workers([]);
    let mut keyed = Draft { key: Some("k".into()), ..draft("a", &[]) };
    let other = sim.submit_draft(Draft { repo: None, ..keyed.clone() }).unwrap().id;
    sim.apply(plan([keyed.clone()])).unwrap();

    keyed.spec.check = Some("make test".into());
    sim.apply(plan([keyed])).unwrap();

    assert_eq!(sim.task(other).spec.check, None);
}
