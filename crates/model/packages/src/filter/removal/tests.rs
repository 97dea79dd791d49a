use super::Step::{
    Activate, ConfirmDefinition, ConfirmProvider, CountObjects, Delete, Hold, KeepInUse,
    LookForObjects, ReadProvider, Report, Seal, Unseal, VerifySeal, Wait, WriteStub,
};
use super::*;

/// Every step of one reconcile. The cluster's answers favour removal, except to the `objecting` step.
fn steps(mut observed: Observed, objecting: Option<Step>) -> Vec<Step> {
    let mut steps = Vec::new();
    loop {
        let step = next_step(&observed);
        assert!(!steps.contains(&step), "{step:?} again after {steps:?}");
        steps.push(step);
        let agrees = objecting != Some(step);
        match step {
            Activate => observed.is_active = true,
            ReadProvider => observed.provider_agrees = Some(agrees),
            LookForObjects | CountObjects => observed.has_objects = Some(!agrees),
            VerifySeal => observed.seal_holds = Some(agrees),
            ConfirmProvider => observed.live_provider_agrees = Some(agrees),
            ConfirmDefinition => observed.is_definition_confirmed = true,
            _ => return steps,
        }
    }
}

#[test]
fn a_crd_is_sealed_only_if_it_is_ours_unwanted_and_empty() {
    let delay = Duration::from_secs(1);
    let inactive = |form, needs_stub| Observed::new(form, needs_stub, false, None);
    let active = Observed::new(Form::Open, false, true, None);
    let just_sealed = Observed::new(Form::Sealed, false, true, Some(delay));
    for (observed, objecting, expected) in [
        (
            inactive(Form::Absent, false),
            None,
            &[Report(Phase::Removed)][..],
        ),
        (inactive(Form::Absent, true), None, &[WriteStub]),
        (inactive(Form::Stub, true), None, &[WriteStub]),
        (
            inactive(Form::Foreign, true),
            None,
            &[Report(Phase::Foreign)],
        ),
        (
            inactive(Form::Terminating, true),
            None,
            &[Report(Phase::Sealed)],
        ),
        (
            inactive(Form::Open, true),
            None,
            &[Activate, ReadProvider, LookForObjects, Seal],
        ),
        (active, None, &[ReadProvider, LookForObjects, Seal]),
        (active, Some(ReadProvider), &[ReadProvider, Hold]),
        (
            active,
            Some(LookForObjects),
            &[ReadProvider, LookForObjects, KeepInUse],
        ),
        (just_sealed, None, &[ReadProvider, Wait(delay)]),
        (just_sealed, Some(ReadProvider), &[ReadProvider, Hold]),
    ] {
        assert_eq!(steps(observed, objecting), expected, "{observed:?}");
    }
}

#[test]
fn a_sealed_crd_goes_only_after_every_live_check_in_order() {
    let checks = [VerifySeal, CountObjects, ConfirmProvider, ConfirmDefinition];
    let sealed = |needs_stub| Observed::new(Form::Sealed, needs_stub, true, None);
    let needless_stub = Observed::new(Form::Stub, false, false, None);
    for (observed, first, last) in [
        (sealed(false), ReadProvider, Delete),
        (sealed(true), ReadProvider, WriteStub),
        (needless_stub, Activate, Delete),
    ] {
        for (objecting, checks_made, last) in [
            (None, 4, last),
            (Some(VerifySeal), 1, Seal),
            (Some(CountObjects), 2, Unseal),
            (Some(ConfirmProvider), 3, Hold),
        ] {
            let expected = [&[first], &checks[..checks_made], &[last]].concat();
            assert_eq!(steps(observed, objecting), expected, "{observed:?}");
        }
    }
}
