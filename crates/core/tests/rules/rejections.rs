//! Bad input is refused with its cause, and changes nothing.

use fleet_core::input::Input;
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_core::repo::Repo;
use fleet_core::spec::TaskSpec;

use crate::sim::phones::add_device;
use crate::sim::{Sim, failed, for_phone, parse, spec, trunk};
use crate::sim::{cancel, unblock};
use fleet_core::plan::Draft;
use fleet_core::task::Status;

fn fleet() -> Sim {
    Sim::with_workers(["laptop"]).checked().with_phone("laptop")
}

/// The fleet's debug form shows all that it holds, down to a half-built decision.
#[track_caller]
fn refuse(sim: &mut Sim, input: Input) -> Rejection {
    let before = format!("{:?}", sim.fleet);
    let rejection = sim.decide(input).expect_err("the input is refused");
    assert_eq!(format!("{:?}", sim.fleet), before);
    rejection
}

#[track_caller]
fn refuse_task(repo: Option<&str>, change: impl FnOnce(&mut TaskSpec)) -> Rejection {
    let draft = Draft {
        repo: repo.map(parse),
        branch: None,
        key: None,
        after: Vec::new(),
        spec: spec(change),
        trace: None,
    };
    refuse(&mut fleet(), Input::Submit(Box::new(draft)))
}

#[test]
fn mistyped_name_is_refused_with_a_suggestion() {
    let refusals = [
        (refuse_task(Some("apq"), |_| {}), "app"),
        (refuse_task(None, |spec| spec.placement.on = Some(parse("labtop"))), "laptop"),
        (refuse_task(None, |spec| spec.install_on.push(parse("phoen"))), "phone"),
        (refuse(&mut fleet(), add_device("tab", "lapto")), "laptop"),
        (refuse(&mut fleet(), Input::RemoveWorker { name: parse("laptp") }), "laptop"),
        (refuse(&mut fleet(), Input::RemoveDevice { name: parse("phon") }), "phone"),
        (
            refuse(
                &mut fleet(),
                Input::Install { device: parse("phon"), builds: Vec::new(), launch: Default::default() },
            ),
            "phone",
        ),
        (refuse(&mut fleet(), Input::SetCheck { repo: parse("ap"), check: None }), "app"),
        (refuse_task(None, |spec| spec.engine = parse("cluade")), "claude"),
    ];
    for (rejection, meant) in refusals {
        assert!(rejection.hint().starts_with(&format!("did you mean {meant:?}?")), "{rejection:?}");
    }
}

#[test]
fn name_that_is_like_no_other_gets_no_suggestion() {
    assert_eq!(refuse_task(Some("zzz"), |_| {}).hint(), "List repositories with `fleet repo list`.");
}

#[test]
fn options_that_cannot_work_are_refused() {
    let no_artifact = |spec: &mut TaskSpec| {
        for_phone(spec);
        spec.artifacts.clear();
    };

    assert_eq!(refuse_task(None, |spec| spec.check = Some("true".into())), Rejection::CheckWithoutRepo);
    assert_eq!(refuse_task(None, no_artifact), Rejection::InstallWithoutArtifact);
}

#[test]
fn oversized_input_is_refused_with_its_limit() {
    let long = || Some("x".repeat(limits::OPTIONS_BYTES + 1));
    let refusals = [
        refuse_task(None, |spec| spec.model = long()),
        refuse(&mut fleet(), Input::SetCheck { repo: parse("app"), check: long() }),
        Rejection::check_text("the goal", &"x".repeat((1 << 20) + 1)).unwrap_err(),
    ];

    assert_eq!(
        refusals.map(|rejection| rejection.to_string()),
        [
            "the task's list of options is over the limit of 64 KiB",
            "the check is over the limit of 64 KiB",
            "the goal is over the limit of 1 MiB",
        ]
    );
}

#[test]
fn goal_may_fill_its_limit_but_not_be_blank() {
    assert_eq!(Rejection::check_text("the goal", &"x".repeat(1 << 20)), Ok(()));
    assert_eq!(Rejection::check_text("the goal", " \n\t"), Err(Rejection::Empty("the goal")));
}

#[test]
fn taken_name_is_refused() {
    let mut sim = fleet();
    let repo = Repo::new(sim.id(), parse("app"), parse("main"));
    let input = Input::AddRepo { repo, tip: sim.tip() };

    assert!(matches!(refuse(&mut sim, input), Rejection::NameTaken { .. }));
}

#[test]
fn push_from_a_stale_tip_is_refused() {
    let mut sim = fleet();
    let (old, new) = (sim.tip(), sim.hub.commit());
    sim.push().unwrap();

    assert_eq!(refuse(&mut sim, Input::Push { target: trunk(), old: Some(old), new }), Rejection::Behind);
}

#[test]
fn only_a_blocked_task_takes_an_answer_and_only_one_that_fits() {
    let mut sim = fleet();
    let task = sim.submit_with(|spec| spec.fix_rounds = 0);
    let answer = |bytes| unblock(task, &"x".repeat(bytes));
    assert_eq!(
        refuse(&mut sim, answer(1)),
        Rejection::WrongState { verb: "unblocked", status: Status::Running }
    );

    sim.finish(task);
    sim.end(task, failed("make test failed"));
    assert!(matches!(refuse(&mut sim, answer(limits::TEXT_BYTES as usize + 1)), Rejection::TooLarge { .. }));

    sim.accept(cancel(task));
    assert_eq!(
        refuse(&mut sim, answer(1)),
        Rejection::WrongState { verb: "unblocked", status: Status::Cancelled }
    );
}
