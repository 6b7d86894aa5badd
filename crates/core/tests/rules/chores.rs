//! The regular backup and export.

use fleet_core::Chore;
use fleet_core::event::EventKind;
use fleet_core::input::Input;

use crate::sim::Sim;

fn back_up(sim: &mut Sim, result: Result<(), &str>) {
    sim.accept(Input::Chore { chore: Chore::Backup, result: result.map_err(String::from) });
}

fn concerns(sim: &Sim) -> Vec<String> {
    sim.fleet.concerns().into_iter().map(|concern| concern.reason).collect()
}

#[test]
fn failure_is_told_once_and_stays_in_view_until_it_is_mended() {
    let mut sim = Sim::with_workers([]);
    back_up(&mut sim, Ok(()));
    back_up(&mut sim, Err("the disk is full"));
    back_up(&mut sim, Err("the disk is gone"));
    sim.restart_controller();

    assert_eq!(concerns(&sim), ["the regular backup failed: the disk is gone"]);
    assert_eq!((sim.count(EventKind::ChoreFailed), sim.fleet.chore(Chore::Backup).done), (1, Some(sim.now)));
    back_up(&mut sim, Ok(()));
    assert_eq!(concerns(&sim), [""; 0]);
}

#[test]
fn chore_that_is_turned_off_is_not_failing() {
    let mut sim = Sim::with_workers([]);
    back_up(&mut sim, Err("the disk is full"));

    sim.accept(Input::DropChore(Chore::Backup));

    assert_eq!(concerns(&sim), [""; 0]);
}
