use std::sync::LazyLock;

use super::*;

const YEAR: Duration = Duration::from_hours(365 * 24);

static OURS: LazyLock<Authority> = LazyLock::new(|| Authority::generate("ours").unwrap());
static OTHER: LazyLock<Authority> = LazyLock::new(|| Authority::generate("ours").unwrap());

fn secret(entries: &[(&str, &str)]) -> Secret {
    with_entries(
        &with_entries(&Secret::default(), &[("foreign", "kept")]),
        entries,
    )
}

fn whole() -> Secret {
    holding(&secret(&[]), [CERTIFICATE, PRIVATE_KEY], &OURS)
}

fn refill(
    present: &Secret,
    authority: &Authority,
    name: &str,
    phase: Phase,
    now: SystemTime,
) -> Option<Secret> {
    let wanted = LeafProfiles {
        required: Profile::server([name]),
        issued: Profile::server([name, "extra"]),
    };
    let trusted = Bundle::parse(authority.cert_pem());
    with_leaf(present, authority, &trusted, &wanted, phase, now).unwrap()
}

fn leaf_secret(authority: &Authority) -> Secret {
    refill(
        &secret(&[]),
        authority,
        "name",
        Phase::Init,
        SystemTime::now(),
    )
    .unwrap()
}

#[test]
fn an_authority_is_replaced_at_once_only_if_it_cannot_sign() {
    let now = SystemTime::now();
    for now in [now, OURS.expires() - YEAR / 365] {
        assert_eq!(with_authority(&whole(), Phase::Init, now).unwrap(), None);
    }
    let half = secret(&[(CERTIFICATE, OURS.cert_pem()), (PRIVATE_KEY, "")]);
    for (present, now) in [(secret(&[]), now), (half, now), (whole(), now + 11 * YEAR)] {
        let filled = with_authority(&present, Phase::Init, now).unwrap().unwrap();
        assert_ne!(load_authority(&filled).unwrap().cert_pem(), OURS.cert_pem());
        assert_eq!(text(&filled, "foreign"), "kept");
    }
}

#[test]
fn an_unreadable_authority_is_never_overwritten() {
    for key in ["not a key", OTHER.key_pem()] {
        let broken = secret(&[(CERTIFICATE, OURS.cert_pem()), (PRIVATE_KEY, key)]);
        assert!(with_authority(&broken, Phase::Quiet, SystemTime::now()).is_err());
    }
}

#[test]
fn the_next_authority_is_trusted_first_and_signs_only_after_a_calm() {
    let now = SystemTime::now();
    let mut asked = whole();
    asked.annotations_mut().insert(ROTATE.into(), "true".into());
    assert_eq!(with_authority(&whole(), Phase::Quiet, now).unwrap(), None);
    assert_eq!(with_authority(&asked, Phase::Init, now).unwrap(), None);

    for (due, at) in [(asked, now), (whole(), OURS.expires() - YEAR / 365)] {
        let announced = with_authority(&due, Phase::Quiet, at).unwrap().unwrap();
        let next = text(&announced, NEXT[0]);
        assert_eq!(
            trusted(&announced).to_pem(),
            [OURS.cert_pem(), &next].concat()
        );
        assert_eq!(with_authority(&announced, Phase::Repair, at).unwrap(), None);

        let changed = with_authority(&announced, Phase::Quiet, at)
            .unwrap()
            .unwrap();
        assert_eq!(load_authority(&changed).unwrap().cert_pem(), next);
        assert_eq!(with_authority(&changed, Phase::Quiet, now).unwrap(), None);
    }
}

#[test]
fn an_authority_that_files_trust_changes_only_when_told_or_about_to_end() {
    let annotated = |secret: &Secret, value: &str| {
        let mut secret = secret.clone();
        secret.annotations_mut().insert(ROTATE.into(), value.into());
        secret
    };
    let step = |secret: &Secret, at| {
        with_authority(secret, held_for_files(secret, Phase::Quiet, at), at).unwrap()
    };
    let now = SystemTime::now();
    let announced = step(&annotated(&whole(), "true"), now).unwrap();
    assert_eq!(step(&announced, now), None);
    assert_eq!(step(&announced, OURS.expires() - 2 * HOLD_UNTIL), None);
    for (due, at) in [
        (annotated(&announced, SWITCH), now),
        (announced.clone(), OURS.expires() - HOLD_UNTIL / 2),
    ] {
        let changed = step(&due, at).unwrap();
        assert_eq!(text(&changed, CERTIFICATE), text(&announced, NEXT[0]));
        assert!(changed.annotations().is_empty());
    }
}

#[test]
fn a_flawed_leaf_is_replaced() {
    let now = SystemTime::now();
    let good = leaf_secret(&OURS);
    let cases = [
        ("another authority's", leaf_secret(&OTHER), "name", now),
        ("for another name", good.clone(), "other", now),
        (
            "near its end",
            good.clone(),
            "name",
            now + 10 * YEAR - YEAR / 52,
        ),
        ("expired", good.clone(), "name", now + 11 * YEAR),
        (
            "without its key",
            with_entries(&good, &[(PRIVATE_KEY, "")]),
            "name",
            now,
        ),
    ];
    for (case, present, name, at) in cases {
        let filled = refill(&present, &OURS, name, Phase::Init, at).expect(case);
        assert_ne!(
            text(&filled, CERTIFICATE),
            text(&present, CERTIFICATE),
            "{case}"
        );
        assert!(
            text(&filled, AUTHORITY).starts_with(OURS.cert_pem()),
            "{case}"
        );
        assert_eq!(text(&filled, "foreign"), "kept", "{case}");
        assert_eq!(
            refill(&filled, &OURS, name, Phase::Init, now),
            None,
            "{case}"
        );
    }
}

#[test]
fn a_good_leaf_stays_and_an_old_authority_is_trusted_until_a_calm() {
    let (good, now) = (leaf_secret(&OURS), SystemTime::now());
    let distrustful = with_entries(&good, &[(AUTHORITY, OTHER.cert_pem())]);
    let both = with_entries(
        &good,
        &[(AUTHORITY, &[OURS.cert_pem(), OTHER.cert_pem()].concat())],
    );
    for (present, phase, expected) in [
        (&distrustful, Phase::Repair, Some(&both)),
        (&both, Phase::Repair, None),
        (&both, Phase::Quiet, Some(&good)),
        (&good, Phase::Quiet, None),
    ] {
        assert_eq!(
            refill(present, &OURS, "name", phase, now).as_ref(),
            expected
        );
    }
}

#[test]
fn the_authority_of_a_leaf_that_is_being_replaced_stays_trusted() {
    let changed = refill(
        &leaf_secret(&OTHER),
        &OURS,
        "name",
        Phase::Quiet,
        SystemTime::now(),
    );
    assert_eq!(
        text(&changed.unwrap(), AUTHORITY),
        [OURS.cert_pem(), OTHER.cert_pem()].concat()
    );
}
