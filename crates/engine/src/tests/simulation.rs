//! A seeded simulation of users, late caches, failing requests and changes of leader.
//!
//! Each step is one action of a user, one delivery to a cache, or one request of one reconcile. So
//! any of them can fall between any two requests. After each step nothing may be lost, duplicated or
//! wrongly deleted, and once the faults stop, everything must come to be as it is wanted.

mod schedule;
mod world;

use std::collections::BTreeSet;

use self::schedule::simulate;
use self::world::Setting;
use super::fixtures::MODES;

/// `SIMULATION_SEEDS` asks for more.
const SEEDS: u64 = 16;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SIMULATION_SEEDS").map_or(SEEDS, |it| it.parse().unwrap())
}

#[test]
fn nothing_is_lost_duplicated_or_wrongly_deleted() {
    for mode in MODES {
        let mut deletions = 0;
        for seed in seeds() {
            deletions += simulate(seed, Setting::plain(mode), false)
                .unwrap_or_else(|harm| panic!("{mode:?} with seed {seed}: {harm:?}"))
                .deletions;
        }
        assert!(
            deletions > 2 * SEEDS,
            "{mode:?} deleted only {deletions} resources"
        );
    }
}

#[test]
fn marks_order_and_the_brake_hold_too() {
    for mode in MODES {
        let mut seen = BTreeSet::new();
        for seed in seeds() {
            let setting = Setting {
                mode,
                has_marks: true,
                brake_threshold: Some(usize::from(seed % 2 == 0)),
            };
            let report = simulate(seed, setting, false);
            seen.extend(
                report
                    .unwrap_or_else(|harm| panic!("{setting:?} with seed {seed}: {harm:?}"))
                    .actions,
            );
        }
        let expected = [
            "braked",
            "delete",
            "dependents",
            "protected",
            "release",
            "rename",
            "settling",
            "terminating",
            "wait",
        ];
        assert_eq!(Vec::from_iter(seen), expected, "{mode:?}");
    }
}

#[test]
fn without_its_confirmations_the_engine_deletes_what_is_wanted() {
    for mode in MODES {
        let is_harmed = |seed| {
            matches!(
                simulate(seed, Setting::plain(mode), true),
                Err(world::Harm::WronglyDeleted(_))
            )
        };
        assert!((0..SEEDS).any(is_harmed), "{mode:?}");
    }
}
