use std::collections::BTreeSet;

use jiff::Timestamp;

use super::*;

const HELD: Verdict = Verdict::Hold(BrakeReason::Burst);

/// A leader's ledger, and the statuses that outlive it.
#[derive(Default)]
struct Fleet {
    ledger: Ledger,
    statuses: HashMap<usize, Removals>,
    threshold: usize,
}

fn set(names: &str) -> BTreeSet<String> {
    names.split_whitespace().map(str::to_owned).collect()
}

fn key(xr: usize) -> Key {
    [String::new(), xr.to_string()]
}

impl Fleet {
    fn new(threshold: usize) -> Self {
        Self {
            threshold,
            ..Self::default()
        }
    }

    /// Reconciles an XR that drops these names, at a second.
    fn drop(&mut self, xr: usize, names: &str, second: i64) -> Verdict {
        self.reconcile(xr, names, false, 1, second)
    }

    fn reconcile(
        &mut self,
        xr: usize,
        names: &str,
        is_requested: bool,
        affected: usize,
        second: i64,
    ) -> Verdict {
        let removals = self.statuses.entry(xr).or_default();
        removals.update(&set(names), is_requested);
        let request = Request {
            names: removals.unrequested.clone(),
            affected,
            is_everything: names == "all",
        };
        let now = Timestamp::from_second(second).unwrap();
        let verdict = self
            .ledger
            .judge((&key(xr), "main"), removals, request, self.threshold, now);
        if matches!(verdict, Verdict::Wait { surveys: true, .. }) {
            for (xr, removals) in &self.statuses {
                self.ledger.recall(key(*xr), "main", removals.clone());
            }
        }
        verdict
    }

    /// Asks as often as it is told to, and says what came of it and when.
    fn insist(&mut self, xr: usize, mut second: i64) -> (Verdict, i64) {
        loop {
            match self.drop(xr, "db", second) {
                Verdict::Wait { again_in, .. } => {
                    second += i64::try_from(again_in.as_secs()).unwrap();
                }
                verdict => return (verdict, second),
            }
        }
    }

    fn fail_over(&mut self) {
        self.ledger = Ledger::default();
    }
}

#[test]
fn three_go_within_an_hour_whoever_leads() {
    let mut fleet = Fleet::new(3);
    for (xr, second, expected) in [
        (0, 0, (Verdict::Go, 10)),
        (1, 100, (Verdict::Go, 110)),
        (2, 200, (Verdict::Go, 210)),
        (3, 3_610, (Verdict::Go, 3_620)),
        (4, 3_630, (HELD, 3_640)),
        (4, 90_000, (HELD, 90_000)),
    ] {
        fleet.fail_over();
        assert_eq!(fleet.insist(xr, second), expected, "{xr}");
        fleet.drop(xr, if expected.0 == HELD { "db" } else { "" }, expected.1);
    }
}

#[test]
fn a_burst_is_held_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let (mut fleet, size) = (Fleet::new(3), random.usize(4..30));
        for second in 0..40 {
            if second < 20 && random.u8(..10) == 0 {
                fleet.fail_over();
            }
            for xr in (0..size).filter(|_| second % 10 == 9 || random.bool()) {
                assert_ne!(fleet.drop(xr, "db", second), Verdict::Go);
            }
        }
        assert!(fleet.statuses.values().all(|it| it.held.is_some()));
    }
}

#[test]
fn a_deletion_that_follows_a_survey_closely_gets_its_own_in_time() {
    let mut fleet = Fleet::new(3);
    fleet.drop(0, "db", 0);
    let wait = |seconds, surveys| Verdict::Wait {
        again_in: Duration::from_secs(seconds),
        surveys,
    };
    let verdicts = [1, 4, 11].map(|second| fleet.drop(1, "db", second));
    assert_eq!(verdicts, [wait(3, false), wait(7, true), Verdict::Go]);
}

#[test]
fn nothing_goes_without_its_survey() {
    let mut fleet = Fleet::new(3);
    fleet.drop(0, "db", 0);
    fleet.ledger.miss_survey("main");
    assert_eq!(fleet.insist(0, 10), (Verdict::Go, 14));
}

#[test]
fn what_is_held_at_once() {
    let everything = Verdict::Hold(BrakeReason::Everything);
    for (threshold, names, is_requested, affected, expected) in [
        (0, "db", false, 1, HELD),
        (0, "db", true, 1, Verdict::Go),
        (3, "db", false, 4, HELD),
        (3, "all", false, 1, everything),
        (3, "all", true, 9, Verdict::Go),
    ] {
        assert_eq!(
            Fleet::new(threshold).reconcile(0, names, is_requested, affected, 0),
            expected
        );
    }
}

#[test]
fn a_hold_outlasts_an_edit_and_ends_when_the_resource_is_wanted() {
    let mut fleet = Fleet::new(0);
    fleet.drop(0, "db", 0);
    assert_eq!(fleet.reconcile(0, "db cache", true, 1, 1), HELD);
    assert_eq!(
        (
            &fleet.statuses[&0].approved,
            &fleet.statuses[&0].unrequested
        ),
        (&set("cache"), &set("db"))
    );
    assert_eq!(fleet.drop(0, "", 2), Verdict::Go);
    assert!(fleet.statuses[&0].is_empty() && fleet.ledger.entries.is_empty());
}

#[test]
fn consent_goes_by_patterns() {
    let odd = ["a, b", "disks [0]", "x/y"];
    for (list, name, expected) in [
        ("db, job-*", "db", true),
        ("db, job-*", "job-7", true),
        ("db, job-*", "db-replica", false),
        ("", "", false),
        ("[", "db", false),
        ("*", "x/y", true),
        (&Consent::covering(odd), odd[0], true),
        (&Consent::covering(odd), odd[1], true),
        (&Consent::covering(odd), odd[2], true),
        (&Consent::covering(["*"]), "*", true),
        (&Consent::covering(["*"]), "db", false),
    ] {
        let mut consent = Consent::default();
        consent.add(list);
        assert_eq!(consent.covers(name), expected, "{list} {name}");
    }
}
