//! Real machines in network namespaces, under random faults, while a client keeps them busy. Afterwards a checker compares what
//! the client was told with the board, trunk, the phone and a ledger that the tasks keep.
//!
//! `cargo xtask chaos` makes a longer run.

mod checker;
mod client;
mod faults;
mod world;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use fastrand::Rng;
use fleet_testkit::{Need, Tool, require};

use self::client::Client;
use self::world::World;

#[test]
fn nothing_is_lost_doubled_or_stuck_under_real_faults() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::ApkTools, Tool::Adbd);
    let size = env::var("FLEET_CHAOS").unwrap_or("60 20 1".into());
    let [tasks, faults, seed] = size.split(' ').map(|it| it.parse().unwrap()).collect::<Vec<usize>>()[..]
    else {
        panic!("FLEET_CHAOS is the number of tasks, the number of faults and a seed");
    };
    let (mut world, desk) = World::start();
    let mut client = Client::new(&desk, tasks, Rng::with_seed(seed as u64));

    let (struck, pace) = (AtomicUsize::new(0), faults::BETWEEN_FAULTS * faults as u32 / tasks as u32);
    let tally = thread::scope(|scope| {
        let load = scope.spawn(|| client.load(pace, || struck.load(Ordering::SeqCst) * tasks / faults));
        let tally = faults::strike(&mut world, faults, Rng::with_seed(seed as u64), &struck);
        world.tend_until(|| load.is_finished());
        tally
    });
    client.finish();

    println!("{faults} faults, from seed {seed}:");
    tally.iter().for_each(|(fault, count)| println!("{count:>6} {fault}"));
    checker::check(&world, &desk, &client.told);
}
