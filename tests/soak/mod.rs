//! The soak: seeded rounds of upgrades and rollbacks under faults, judged by what etcd holds. `hack/soak` runs more.

mod actors;
mod checks;
mod clients;
mod cues;
mod faults;
mod harmful;
mod history;
mod hooks;
mod journal;
mod lane;
mod ledger;
mod move_checks;
mod moves;
mod releases;
mod round;
mod script;
mod servers;
mod traffic;

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Mutex,
    thread,
    time::Instant,
};

use crate::support::setting;
use journal::{Journal, Tally};
use lane::Lane;
use round::Round;
use script::Script;
use servers::Servers;

/// The rounds that run by default. They are short ones, and between them they draw every `Fault`.
const FIRST_SEED: usize = 280;
const ROUNDS: usize = 5;
const LANES: usize = 10;

/// Returns whether the round passed.
fn play(lane: &Lane, seed: usize, tally: &Tally) -> bool {
    let (script, journal) = (Script::draw(seed), Journal::open(seed, tally));
    journal.note(format!("{script:?}"));
    let outcome = catch_unwind(AssertUnwindSafe(|| Round::new(lane, &script, &journal).play()));
    lane.clear();
    match &outcome {
        Ok(()) => println!("seed {seed}: passed in {:.0?}", journal.age()),
        Err(panic) => {
            let why = panic.downcast_ref::<String>().map_or("see its panic above", String::as_str);
            println!("seed {seed}: FAILED: {why}\n{}", journal.keep());
        }
    }
    outcome.is_ok()
}

#[test]
fn no_acknowledged_write_owner_or_stamp_is_lost_in_rounds_of_random_faults() {
    let (first, rounds) = (setting("SOAK_SEED", FIRST_SEED), setting("SOAK_ROUNDS", ROUNDS));
    let (started, servers, tally) = (Instant::now(), Servers::start(), Tally::default());
    let lanes: Vec<Lane> = (0..setting("SOAK_LANES", LANES).min(rounds)).map(|_| Lane::open(&servers)).collect();
    let only_moves = std::env::var("SOAK_ONLY").is_ok_and(|it| it == "moves");
    let is_wanted = |seed: &usize| !only_moves || Script::draw(*seed).moves.is_some();
    let (seeds, failed) = (Mutex::new((first..).filter(is_wanted).take(rounds)), Mutex::new(Vec::new()));

    thread::scope(|scope| {
        for lane in &lanes {
            scope.spawn(|| {
                for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
                    if play(lane, seed, &tally) {
                        tally.add("rounds passed");
                    } else {
                        failed.lock().unwrap().push(seed);
                    }
                }
            });
        }
    });

    println!("\n{rounds} rounds from seed {first}, in {:.0?}\n{tally}", started.elapsed());
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}. Repeat one with: hack/soak --rounds 1 --seed SEED");
    assert!(rounds > 0 && tally.of("rounds passed") == rounds, "not every round was played");
}

#[test]
fn the_rounds_that_run_by_default_draw_every_fault_and_a_move() {
    let scripts: Vec<Script> = (FIRST_SEED..FIRST_SEED + ROUNDS).map(Script::draw).collect();
    let strikes = scripts.iter().flat_map(|script| &script.acts).flat_map(|act| &act.strikes);
    let drawn: BTreeSet<&str> = strikes.map(|strike| strike.fault.name()).collect();

    assert_eq!(drawn.len(), 11, "{drawn:?}");
    assert!(scripts.iter().any(|script| script.moves.is_some()));
}
