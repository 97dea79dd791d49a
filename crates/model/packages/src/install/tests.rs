use crossplane_api::condition::types;
use crossplane_api::pkg::lock::PackageType;
use serde_json::json;

use super::*;
use crate::contents::Rules;

const IMAGE: &str = "a.org/p:v1";

fn package(crossplane: &str) -> Contents {
    let spec = json!({"crossplane": {"version": crossplane}});
    let meta = json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": "Provider", "spec": spec});
    let rules = Rules {
        package_type: PackageType::Provider,
        converts_crds: true,
        size_limit: 1 << 10,
    };
    Contents::read(meta.to_string().as_bytes(), rules).unwrap()
}

/// An active revision, with one condition that is true if any is given.
fn revision(condition: Option<&str>) -> Value {
    let conditions = Vec::from_iter(condition.map(|it| json!({"type": it, "status": "True"})));
    json!({"spec": {"image": IMAGE, "desiredState": "Active"}, "status": {"conditions": conditions}})
}

fn with(mut revision: Value, path: &[&str], value: impl Into<Value>) -> Value {
    revision.put(path, value.into());
    revision
}

fn check(object: &Value, observed: Observed, expected: &Step) {
    let case = format!("{object} {observed:?}");
    let revision = Revision {
        object,
        image: IMAGE,
        crossplane_version: "v2.3.0",
    };
    assert_eq!(next_step(revision, observed), *expected, "{case}");
}

#[test]
fn objects_are_written_once_the_packages_requirements_are_met() {
    let (fitting, old) = (&package(">=v2.0.0"), &package("<v2.0.0"));
    let (new, from_version_1) = (revision(None), revision(Some(types::HEALTHY)));
    let ignoring = with(
        revision(None),
        &["spec", "ignoreCrossplaneConstraints"],
        true,
    );
    let waiting = with(revision(None), &["spec", "desiredState"], "");
    let joined = |problems: &[&str]| Observed::LockJoined {
        contents: fitting,
        problems: problems.iter().map(|&it| it.to_owned()).collect(),
    };
    let too_new = r#"The package asks for Crossplane "<v2.0.0", and this counts as v2.3.0"#;

    for (revision, observed, expected) in [
        (
            &new,
            Observed::Fetched(fitting),
            Step::CopyMetadata(fitting),
        ),
        (
            &new,
            Observed::MetadataCopied(fitting),
            Step::JoinLock(fitting),
        ),
        (
            &new,
            Observed::MetadataCopied(old),
            Step::WaitForChange(too_new.into()),
        ),
        (
            &ignoring,
            Observed::MetadataCopied(old),
            Step::JoinLock(old),
        ),
        (
            &from_version_1,
            Observed::MetadataCopied(old),
            Step::JoinLock(old),
        ),
        (
            &new,
            joined(&["a", "b"]),
            Step::WaitForChange("a; b".into()),
        ),
        (&new, joined(&[]), Step::WriteObjects(fitting)),
        (
            &new,
            Observed::SomeObjectsWritten,
            Step::RetrySoon("Still installing its objects".into()),
        ),
        (
            &new,
            Observed::AllObjectsWritten,
            Step::DeleteDroppedObjects,
        ),
        (&waiting, Observed::AllObjectsWritten, Step::Finish),
        (&new, Observed::DroppedObjectsDeleted, Step::Finish),
    ] {
        check(revision, observed, &expected);
    }
}

#[test]
fn only_what_was_installed_from_the_same_image_outlasts_an_outage() {
    let (pending, outage) = (
        &FetchError::Pending,
        &FetchError::Unavailable("down".into()),
    );
    let unsigned = &FetchError::Unsigned("no signature".into());
    let invalid = &FetchError::Invalid("no YAML".into());
    let (new, healthy) = (revision(None), revision(Some(types::REVISION_HEALTHY)));
    let rewritten = with(healthy.clone(), &["status", "resolvedImage"], "b.org/p:v1");
    let failed = Observed::FetchFailed;
    let refreshed = |error, is_in_control| Observed::ObjectsRefreshed {
        error,
        is_in_control,
    };
    let still_fetching = || Step::RetrySoon(format!("Still fetching {IMAGE}"));

    for (revision, observed, expected) in [
        (&new, failed(pending), still_fetching()),
        (&new, failed(outage), Step::Fail(outage)),
        (&rewritten, failed(outage), Step::Fail(outage)),
        (&healthy, failed(unsigned), Step::Fail(unsigned)),
        (&healthy, failed(invalid), Step::Fail(invalid)),
        (&healthy, failed(pending), Step::RefreshObjects(pending)),
        (&healthy, failed(outage), Step::RefreshObjects(outage)),
        (&healthy, refreshed(outage, true), Step::Finish),
        (&healthy, refreshed(outage, false), Step::Fail(outage)),
        (&healthy, refreshed(pending, false), still_fetching()),
    ] {
        check(revision, observed, &expected);
    }
}
