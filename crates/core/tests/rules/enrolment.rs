//! Invitations, founders and removal.

use fleet_core::attempt::Outcome;
use fleet_core::hash::Digest;
use fleet_core::input::Input;
use fleet_core::member::{Member, MemberRole};
use fleet_core::rejection::Rejection;
use jiff::SignedDuration;

use crate::sim::{Sim, parse};

fn enrol(sim: &mut Sim, secret: Digest, name: &str, role: MemberRole) -> Result<(), Rejection> {
    let member = sim.member(name, role);
    sim.decide(Input::Enrol { secret, member, rename: false })
}

fn found(sim: &mut Sim, name: &str) -> Member {
    let member = Member { founder: true, ..sim.member(name, MemberRole::Node) };
    sim.accept(Input::Found { member: member.clone() });
    member
}

fn names(sim: &Sim) -> Vec<&str> {
    sim.fleet.members().map(|member| member.name.as_str()).collect()
}

#[test]
fn wrong_invitation_admits_nobody() {
    let mut sim = Sim::with_workers([]);
    sim.invite(MemberRole::Node);

    assert_eq!(enrol(&mut sim, Digest([9; 32]), "a", MemberRole::Node), Err(Rejection::InvitationUnknown));
    assert!(names(&sim).is_empty());
}

#[test]
fn invitation_works_once_even_across_restarts() {
    let mut sim = Sim::with_workers([]);
    let secret = sim.invite(MemberRole::Node);
    sim.restart_controller();
    assert_eq!(enrol(&mut sim, secret, "a", MemberRole::Node), Ok(()));

    sim.restart_controller();
    assert_eq!(enrol(&mut sim, secret, "b", MemberRole::Node), Err(Rejection::InvitationSpent));
}

#[test]
fn invitation_expires_and_is_forgotten_a_month_later() {
    let mut sim = Sim::with_workers([]);
    let secret = sim.invite(MemberRole::Node);
    sim.now += SignedDuration::from_hours(1);
    sim.invite(MemberRole::Node);
    assert_eq!(enrol(&mut sim, secret, "a", MemberRole::Node), Err(Rejection::InvitationExpired));

    sim.now += SignedDuration::from_hours(31 * 24);
    sim.invite(MemberRole::Node);
    sim.restart_controller();
    assert_eq!(enrol(&mut sim, secret, "a", MemberRole::Node), Err(Rejection::InvitationUnknown));
}

#[test]
fn wrong_role_or_taken_name_spends_nothing() {
    let mut sim = Sim::with_workers(["a"]);
    let secret = sim.invite(MemberRole::Node);

    assert_eq!(
        enrol(&mut sim, secret, "b", MemberRole::Operator),
        Err(Rejection::InvitationForOtherRole(MemberRole::Node))
    );
    assert!(matches!(enrol(&mut sim, secret, "a", MemberRole::Node), Err(Rejection::NameTaken { .. })));
    assert_eq!(enrol(&mut sim, secret, "b", MemberRole::Node), Ok(()));
}

#[test]
fn default_name_gives_way_to_a_numbered_one() {
    let mut sim = Sim::with_workers(["a", "a-2"]);
    let (secret, member) = (sim.invite(MemberRole::Node), sim.member("a", MemberRole::Node));
    sim.accept(Input::Enrol { secret, member, rename: true });

    assert_eq!(names(&sim), ["a", "a-2", "a-3"]);
}

#[test]
fn operator_may_share_a_name_with_a_worker_and_is_not_one() {
    let mut sim = Sim::with_workers(["a"]);
    let secret = sim.invite(MemberRole::Operator);

    assert_eq!(enrol(&mut sim, secret, "a", MemberRole::Operator), Ok(()));
    assert_eq!(sim.fleet.nodes().count(), 1);
}

#[test]
fn removed_worker_loses_its_work_at_once_and_is_told_to_quit() {
    let mut sim = Sim::with_workers(["a", "b"]);
    let task = sim.submit();
    let first = sim.attempt(task);
    sim.accept(Input::RemoveWorker { name: parse("a") });
    assert_eq!((sim.worker(task), sim.outcome(first)), ("b", Some((Outcome::Lost, None))));

    let late = sim.work(&[]);
    sim.end_attempt(first, late);
    sim.restart_controller();
    assert_eq!(sim.machine("a").quit.as_deref(), Some("this machine has been removed from the fleet"));
    assert_eq!((names(&sim), sim.landed()), (vec!["b"], vec![]));
}

#[test]
fn founder_can_be_neither_removed_nor_renamed() {
    let mut sim = Sim::with_workers([]);
    let home = found(&mut sim, "home");
    let renamed = Member { name: parse("other"), ..home.clone() };

    assert!(matches!(sim.decide(Input::Found { member: renamed }), Err(Rejection::Renaming { .. })));
    assert_eq!(
        sim.decide(Input::RemoveWorker { name: parse("home") }),
        Err(Rejection::RemovingFounder(home.name))
    );
}

#[test]
fn founder_is_admitted_once_and_replaced_by_a_new_identity() {
    let mut sim = Sim::with_workers([]);
    let member = found(&mut sim, "home");
    sim.accept(Input::Found { member });
    assert_eq!(names(&sim), ["home"]);

    let successor = found(&mut sim, "home");
    assert_eq!(sim.fleet.members().collect::<Vec<_>>(), [&successor]);
}
