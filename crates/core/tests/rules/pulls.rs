//! Which work gets a pull request, and what comes of all that a forge says of one.

use fleet_core::actor::Actor;
use fleet_core::autonomy::{Autonomy, Rebuff};
use fleet_core::event::EventKind;
use fleet_core::forge::{Author, Check, Issue, Remark, Sighting, Standing, Uptake, Verdict};
use fleet_core::id::TaskId;
use fleet_core::input::Input;
use fleet_core::merge::Upstream;
use fleet_core::pull::{self, Page, Phase, Pull, Story};
use fleet_core::repo::Target;
use fleet_core::scrub::Scrubber;
use fleet_core::task::Status;
use strum::VariantArray;

use crate::sim::{Boundary, Crash, Sim, cancel, desk, done, draft, parse, plan, sketch, verdict};

const URL: &str = "forge:app";

fn level(level: Autonomy) -> Input {
    Input::SetAutonomy { repo: parse("app"), level: Some(level), upstream: Some(URL.into()) }
}

fn fleet() -> Sim {
    let mut sim = Sim::with_workers(["a", "b"]);
    sim.hub.upstream = Some(sim.hub.commit());
    sim.accept(level(Autonomy::Pr));
    sim
}

/// A fleet with one task whose work upstream has.
fn opened() -> (Sim, TaskId) {
    let mut sim = fleet();
    let task = sim.add("login", &[]);
    sim.land(task);
    sim.see(task, |_| {});
    (sim, task)
}

fn ci(verdict: Verdict) -> impl FnOnce(&mut Sighting) {
    move |it| it.checks.push(Check { name: "ci".into(), verdict, evidence: "it broke".into() })
}

fn author(may_write: bool) -> Author {
    Author { name: "someone".into(), may_write }
}

fn remark(id: u32, may_write: bool) -> Remark {
    Remark { id: id.to_string(), author: author(may_write), place: None, text: format!("Remark {id}") }
}

impl Sim {
    fn target(&self, task: TaskId) -> Target {
        self.task(task).target.clone().expect("it has a repository")
    }

    fn pull(&self, task: TaskId) -> &Pull {
        self.fleet.pull(&self.target(task)).expect("it has a pull request")
    }

    fn land(&mut self, task: TaskId) {
        self.finish(task);
        self.pass(1);
    }

    fn see(&mut self, task: TaskId, change: impl FnOnce(&mut Sighting)) {
        let (target, page) = (self.target(task), Page { number: 7, url: "https://forge.invalid/7".into() });
        let mut sighting =
            Sighting::bare(page, Standing::Open, self.fleet.tip(&target).expect("it has a tip"));
        change(&mut sighting);
        let input = Input::Sighted { target, url: URL.into(), sighting: sighting.into() };
        self.decide_as(Actor::Fleet, input).expect("a sighting is never refused");
    }
}

#[test]
fn each_piece_of_work_starts_from_upstream_on_a_branch_of_its_own_and_trunk_never_leaves() {
    let mut sim = fleet();
    let (alone, request) = (sim.submit(), sim.ask(true));
    assert_eq!([alone, request].map(|task| Some(sim.checkout(task))), [sim.hub.upstream; 2]);
    sim.propose(request, sketch(&["part"]));
    let planned = sim.apply(plan(vec![draft("one", &[]), draft("two", &["one"])])).unwrap();

    let branches = [alone, request, sim.named("part"), planned[0].id, planned[1].id]
        .map(|it| sim.target(it).branch.to_string());
    assert!(branches[0].starts_with("fleet/fix-the-login-page-"), "{branches:?}");
    assert_eq!(branches.chunk_by(PartialEq::eq).map(<[_]>::len).collect::<Vec<_>>(), [1, 2, 2]);

    sim.push().unwrap();
    sim.land(alone);
    assert_eq!(sim.hub.offered, Vec::from_iter(sim.task(alone).latest_work()));
}

#[test]
fn plan_that_is_applied_again_keeps_its_branch_at_any_level() {
    let mut sim = fleet();
    let first = sim.apply(plan(vec![draft("one", &[])])).unwrap()[0].id;
    let again = sim.apply(plan(vec![draft("one", &[]), draft("two", &[])])).unwrap();
    assert_eq!((again[0].id, sim.target(again[1].id)), (first, sim.target(first)));

    sim.accept(level(Autonomy::Land));
    assert_eq!(sim.apply(plan(vec![draft("one", &[])])).unwrap()[0].id, first);
}

#[test]
fn branch_that_nothing_came_of_goes_and_comes_back_for_a_retry() {
    let mut sim = fleet();
    let answer = sim.submit();
    sim.end(answer, done());
    sim.hold(None, true);
    let dropped = sim.submit();
    sim.accept(cancel(dropped));
    sim.restart_everything();
    assert_eq!([answer, dropped].map(|task| sim.fleet.tip(&sim.target(task))), [None; 2]);

    sim.retry(dropped);
    sim.pass(10);
    assert_eq!(sim.fleet.tip(&sim.target(dropped)), sim.hub.upstream);
}

#[test]
fn work_waits_for_an_upstream_that_is_away_and_a_person_is_told_once() {
    let mut sim = fleet();
    let tasks = [0; 2].map(|_| {
        sim.hub.next_fetch = Some(Upstream::Unreachable("no route".into()));
        sim.submit()
    });
    assert_eq!(sim.reason(tasks[0]), "waiting for upstream, which could not be fetched: no route");
    assert_eq!((sim.count(EventKind::ForgeFailed), sim.fleet.concerns().len()), (1, 1));

    sim.pass(61);
    assert_eq!((tasks.map(|task| sim.status(task)), sim.fleet.concerns().len()), ([Status::Running; 2], 0));
}

#[test]
fn child_starts_only_from_an_upstream_that_has_its_parents_merge() {
    let (mut sim, parent) = opened();
    let child = sim.add("child", &["login"]);
    assert_eq!(sim.status(child), Status::Blocked);

    let merge = sim.hub.commit();
    sim.hub.upstream = Some(merge);
    sim.see(parent, |it| it.standing = Standing::Merged(Some(merge)));
    assert_eq!(sim.checkout(child), merge);
}

#[test]
fn request_is_ready_only_once_its_review_and_the_forges_checks_have_passed() {
    let mut sim = fleet();
    let request = sim.ask(true);
    sim.propose(request, sketch(&["part"]));
    sim.finish(sim.named("spec"));
    sim.see_through(sim.named("part"));
    sim.pass(1);
    sim.see(request, ci(Verdict::Passed));
    assert_eq!(sim.pull(request).phase, Phase::Working);

    sim.end(request, verdict(true, ""));
    sim.see(request, ci(Verdict::Pending));
    assert_eq!(sim.count(EventKind::PullReady), 0);
    (0..2).for_each(|_| sim.see(request, ci(Verdict::Passed)));
    assert_eq!(sim.count(EventKind::PullReady), 1);
}

#[test]
fn repository_with_no_ci_is_given_time_to_show_some() {
    let (mut sim, task) = opened();
    sim.pass(290);
    sim.see(task, |it| it.standing = Standing::Draft);
    assert!(matches!(sim.pull(task).phase, Phase::Checking { .. }));

    sim.pass(10);
    sim.see(task, |it| it.standing = Standing::Draft);
    assert_eq!(sim.pull(task).phase, Phase::Passed);
    sim.see(task, |_| {});
    assert_eq!(sim.pull(task).phase, Phase::Ready);
}

#[test]
fn fixes_stop_at_the_bound_with_one_notice_until_a_person_renews_them() {
    let (mut sim, task) = opened();
    for name in ["fix-7", "fix-7-2"] {
        (0..2).for_each(|_| sim.see(task, ci(Verdict::Failed)));
        assert!(sim.brief(sim.named(name)).contains("it broke"));
        sim.land(sim.named(name));
    }
    (0..2).for_each(|_| sim.see(task, ci(Verdict::Failed)));
    assert_eq!((sim.store.tasks.len(), sim.count(EventKind::PullStuck)), (3, 1));
    assert!(sim.fleet.concerns()[0].reason.contains("the check ci failed, but its fix rounds are used up"));

    sim.accept(Input::AskForPull { task, copy: None });
    sim.pass(1);
    sim.see(task, ci(Verdict::Failed));
    assert_eq!(sim.status(sim.named("fix-7-3")), Status::Running);
}

#[test]
fn failure_that_a_fix_leaves_as_it_is_gets_no_second_fix_and_may_pass_when_run_again() {
    let (mut sim, task) = opened();
    sim.see(task, ci(Verdict::Failed));
    sim.end(sim.named("fix-7"), done());
    sim.see(task, ci(Verdict::Failed));
    assert_eq!((sim.store.tasks.len(), sim.count(EventKind::PullStuck)), (2, 1));

    sim.see(task, ci(Verdict::Passed));
    assert_eq!(sim.pull(task).phase, Phase::Ready);
}

#[test]
fn a_writers_remark_makes_one_fix_whenever_the_controller_dies_and_a_strangers_makes_none() {
    for &at in Boundary::VARIANTS {
        let (mut sim, task) = opened();
        sim.see(task, |it| it.remarks = vec![remark(1, false)]);
        sim.crashes.push(Crash { after: sim.commits, at });
        (0..2).for_each(|_| sim.see(task, |it| it.remarks = vec![remark(1, false), remark(2, true)]));
        sim.restart_controller();

        let brief = sim.brief(sim.named("fix-7"));
        assert!(brief.contains("Remark 2") && !brief.contains("Remark 1"), "{brief}");
        sim.land(sim.named("fix-7"));
        sim.see(task, |it| it.remarks = vec![remark(2, true)]);
        assert_eq!(sim.store.tasks.len(), 2, "at {at:?}");
    }
}

#[test]
fn cancelled_fix_keeps_it_from_being_ready() {
    let (mut sim, task) = opened();
    sim.see(task, |it| it.remarks = vec![remark(1, true)]);
    sim.accept(cancel(sim.named("fix-7")));
    sim.see(task, ci(Verdict::Passed));
    assert_eq!((&sim.pull(task).phase, sim.fleet.concerns().len()), (&Phase::Working, 1));
}

#[test]
fn close_ends_its_work_and_nothing_more_is_sent() {
    let (mut sim, task) = opened();
    sim.see(task, ci(Verdict::Failed));
    sim.see(task, |it| it.standing = Standing::Closed);
    assert_eq!((sim.status(sim.named("fix-7")), sim.fleet.followed_pulls().count()), (Status::Cancelled, 0));
}

#[test]
fn branch_that_has_diverged_is_merged_and_sent_with_no_notice() {
    let (mut sim, task) = opened();
    sim.see(task, ci(Verdict::Failed));
    sim.finish(sim.named("fix-7"));
    let both = sim.hub.commit();
    (sim.hub.rebuff, sim.hub.next_fetch) =
        (Some(Rebuff::Diverged), Some(Upstream::Merged { commit: both, lacks: [].into() }));
    sim.accept(Input::Tick);
    sim.hub.rebuff = None;
    sim.pass(1);

    assert_eq!(
        (sim.hub.offered.last(), sim.count(EventKind::PushFailed), sim.fleet.concerns().len()),
        (Some(&both), 0, 0)
    );
}

#[test]
fn lower_level_lets_nothing_more_out_until_it_is_raised() {
    let (mut sim, task) = opened();
    sim.see(task, ci(Verdict::Failed));
    sim.accept(level(Autonomy::Land));
    sim.land(sim.named("fix-7"));
    assert_eq!((sim.hub.offered.len(), sim.fleet.followed_pulls().count()), (1, 0));
    sim.refuse(desk(), Input::SetBacklog { repo: parse("app"), label: Some("fleet".into()) });

    sim.accept(level(Autonomy::Pr));
    sim.pass(1);
    assert_eq!(sim.hub.offered.len(), 2);
}

#[test]
fn issue_is_made_of_writers_words_and_only_if_a_writer_labelled_it() {
    let uptake = |by_writer, is_labelled_by_writer, orders: &[Remark]| {
        let (title, body, orders) = ("Title".into(), "Body".into(), orders.into());
        Issue { author: author(by_writer), labeller: author(is_labelled_by_writer), title, body, orders }
            .uptake()
    };
    let orders = [remark(1, false), remark(2, true)];
    assert_eq!(uptake(true, true, &orders), Uptake::Request("Title\n\nBody\n\nRemark 2".into()));
    assert_eq!(uptake(false, true, &orders), Uptake::Request("Remark 2".into()));
    assert!(matches!(uptake(false, true, &orders[..1]), Uptake::Lacking(_)));
    assert_eq!(uptake(true, false, &orders), Uptake::Ignored);
}

#[test]
fn description_keeps_text_in_its_blocks_and_leaves_what_a_person_has_added() {
    let (sim, task) = opened();
    let mut owner = sim.task(task).clone();
    owner.summary = Some("Fixes #1 for @all".into());
    let spec = format!("```\n![](x) hunter2-hunter2 <!-- fleet:end -->\n{}", "`".repeat(1 << 20));
    let story = Story {
        issue: None,
        spec,
        tasks: vec![owner.clone()],
        owner,
        checks: Vec::new(),
        thread: Vec::new(),
    };
    let scrubber = Scrubber::new(["hunter2-hunter2".into()]);
    let description = story.description(&scrubber);

    assert_eq!(story.title(&scrubber), "Fixes #\u{2060}1 for @\u{2060}all");
    assert_eq!(description.matches("```").count(), 4);
    assert!(description.len() < 20_000 && !description.contains("hunter2"));

    let edited = format!("Mine.\r\n{}\r\nMine too.", description.replace('\n', "\r\n"));
    assert_eq!(pull::revise(&edited, &description), None);
    let newer = description.replace("Fixes", "Mends");
    assert_eq!(pull::revise(&edited, &newer), Some(format!("Mine.\r\n{newer}\r\nMine too.")));
    assert_eq!(pull::revise("All mine.", &newer), None);
}

#[test]
fn work_that_misses_the_merge_is_told_of_and_does_not_count_for_a_child() {
    let (mut sim, task) = opened();
    let merged_head = sim.fleet.tip(&sim.target(task)).unwrap();
    sim.see(task, ci(Verdict::Failed));
    sim.land(sim.named("fix-7"));
    let merge = sim.hub.upstream;
    sim.see(task, |it| (it.head, it.standing) = (merged_head, Standing::Merged(merge)));

    let children = [sim.add("of-task", &["login"]), sim.add("of-fix", &["fix-7"])];
    assert_eq!(children.map(|child| sim.status(child)), [Status::Running, Status::Blocked]);
    assert_eq!(sim.count(EventKind::PullStuck), 1);
    assert_ne!(sim.fleet.copy_target(sim.task(sim.named("fix-7"))).unwrap(), sim.target(task));
}

#[test]
fn fix_for_a_plan_has_the_turf_of_all_its_tasks() {
    let mut sim = fleet();
    let drafts = ["api", "web"].map(|name| {
        let mut draft = draft(name, &[]);
        draft.spec.turf = vec![parse(name)];
        draft
    });
    let tasks = sim.apply(plan(drafts)).unwrap();
    tasks.iter().for_each(|task| sim.land(task.id));
    sim.see(tasks[0].id, ci(Verdict::Failed));
    assert_eq!(sim.task(sim.named("fix-7")).spec.turf, ["api", "web"].map(parse));
}

#[test]
fn asking_puts_back_what_was_purged_only_after_a_warning_of_that() {
    let close: fn(&mut Sim, TaskId) = |sim, task| sim.see(task, |it| it.standing = Standing::Closed);
    let fail_to_push = |sim: &mut Sim, task| {
        sim.see(task, ci(Verdict::Failed));
        sim.hub.rebuff = Some(Rebuff::Unreachable("it is down".into()));
        sim.land(sim.named("fix-7"));
        sim.hub.rebuff = None;
    };
    let close_when_warned = |sim: &mut Sim, task| {
        sim.see(task, ci(Verdict::Failed));
        sim.hub.purged = sim.hub.offered.first().copied();
        sim.land(sim.named("fix-7"));
        sim.see(task, |it| it.standing = Standing::Closed);
    };
    for stop in [close, fail_to_push, close_when_warned] {
        let (mut sim, task) = opened();
        stop(&mut sim, task);
        sim.hub.purged = std::mem::take(&mut sim.hub.offered).first().copied();
        let ask = |sim: &mut Sim| {
            sim.accept(Input::AskForPull { task, copy: None });
            sim.pass(1);
        };

        ask(&mut sim);
        assert_eq!(sim.hub.offered, []);
        assert!(sim.fleet.concerns()[0].reason.contains("would put back what was taken out"));
        ask(&mut sim);
        assert_eq!(sim.hub.offered, Vec::from_iter(sim.fleet.tip(&sim.target(task))));
    }
}

#[test]
fn rewritten_branch_is_taken_as_it_is_unless_work_stands_on_the_old_one() {
    for is_fixing in [false, true] {
        let (mut sim, task) = opened();
        sim.see(task, ci(if is_fixing { Verdict::Failed } else { Verdict::Pending }));
        let (own, theirs) = (sim.hub.offered[0], sim.hub.commit());
        sim.hub.next_fetch = Some(Upstream::Rewritten(theirs));
        sim.see(task, |it| it.head = theirs);
        sim.pass(1);

        let after =
            (sim.fleet.tip(&sim.target(task)), sim.count(EventKind::PullStuck), sim.hub.offered.len());
        assert_eq!(after, if is_fixing { (Some(own), 1, 1) } else { (Some(theirs), 0, 1) });
    }
}
