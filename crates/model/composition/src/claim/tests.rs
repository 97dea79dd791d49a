use serde::Deserialize;

use super::choices::{COMPOSITION_REF, REVISION_REF, REVISION_SELECTOR};
use super::*;

fn claim(spec: &Value) -> Value {
    json!({"apiVersion": "g/v1", "kind": "App", "metadata": {"namespace": "team", "name": "shop"}, "spec": spec})
}

fn paired(claim: &Value, mut xrd: Value, live: Option<&Value>) -> Pair {
    xrd.put(&["group"], "g");
    xrd.put(&["names"], json!({"kind": "XApp", "plural": "xapps"}));
    xrd.put(&["versions"], json!([]));
    let r#type = TypeReference {
        api_version: "g/v1".into(),
        kind: "XApp".into(),
    };
    pair(
        claim,
        &Definition::deserialize(xrd).unwrap(),
        &r#type,
        "shop-x",
        live,
    )
}

#[test]
fn only_what_is_meant_for_the_composite_reaches_it() {
    let mut claim = claim(
        &json!({"size": 1, "crossplane": {"version": 2, "resourceRefs": []}, "resourceRefs": [{}], "writeConnectionSecretToRef": {}, "claimRef": {"name": "forged"}}),
    );
    claim.put(
        &["metadata", "labels"],
        json!({"team": "a", "app.kubernetes.io/name": "b", labels::CLAIM_NAMESPACE: "forged", labels::COMPOSITE: "victim", labels::IN_USE: "false"}),
    );
    claim.put(
        &["metadata", "annotations"],
        json!({"kubectl.kubernetes.io/last-applied-configuration": "{}", "v2.conversion.crossplane.io/1-2": "{}", annotations::COMPOSITION_RESOURCE_NAME: "db", annotations::ALLOW_USAGES_FROM: "*"}),
    );
    let expected = json!({
        "apiVersion": "g/v1",
        "kind": "XApp",
        "metadata": {"name": "shop-x", "labels": {"team": "a", labels::CLAIM_NAME: "shop", labels::CLAIM_NAMESPACE: "team"}},
        "spec": {"size": 1, "crossplane": {"version": 2}, "claimRef": {"apiVersion": "g/v1", "kind": "App", "namespace": "team", "name": "shop"}},
    });
    let pair = paired(&claim, json!({}), None);
    assert_eq!(pair.composite, expected);
    assert_eq!(composite_name(&pair.claim), Some("shop-x"));
}

#[test]
fn the_revision_flows_down_under_manual_and_up_under_automatic() {
    for (claims_policy, composites_policy, in_claim, applied) in [
        (None, Some("Automatic"), "theirs", None),
        (None, Some("Manual"), "own", Some("own")),
        (Some("Manual"), Some("Automatic"), "own", Some("own")),
        (Some("Automatic"), Some("Manual"), "theirs", None),
        // The XR does not exist, and the XRD's default is Manual.
        (None, None, "own", Some("own")),
    ] {
        let spec = |policy, name| json!({"compositionUpdatePolicy": policy, "compositionRevisionRef": {"name": name}});
        let live = composites_policy.map(|policy| json!({"spec": spec(Some(policy), "theirs")}));
        let pair = paired(
            &claim(&spec(claims_policy, "own")),
            json!({"defaultCompositionUpdatePolicy": "Manual"}),
            live.as_ref(),
        );
        let found =
            [&pair.claim, &pair.composite].map(|object| object.at(REVISION_REF).text(&["name"]));
        assert_eq!(
            found,
            [Some(in_claim), applied],
            "{claims_policy:?} {composites_policy:?}"
        );
    }
}

#[test]
fn the_composites_external_name_wins_and_pairing_again_changes_nothing() {
    let mut claim = claim(&json!({}));
    claim.put(EXTERNAL_NAME, "wished");
    let mut live = json!({"spec": {"compositionRef": {"name": "main"}}});
    live.put(EXTERNAL_NAME, "real");
    let pair = paired(&claim, json!({}), Some(&live));
    assert_eq!(
        [
            pair.claim.at(EXTERNAL_NAME),
            pair.composite.at(EXTERNAL_NAME)
        ],
        ["real", "real"]
    );
    assert_eq!(paired(&pair.claim, json!({}), Some(&live)), pair);
}

#[test]
fn a_binding_names_one_claim_in_any_version() {
    let taken = |name: &str| Binding::Taken(name.to_owned());
    for (field, value, expected) in [
        ("apiVersion", "g/v2", Binding::Own),
        ("apiVersion", "other/v1", taken("App team/shop")),
        ("namespace", "rival", taken("App rival/shop")),
        ("name", "blog", taken("App team/blog")),
        ("name", "", Binding::Free),
    ] {
        let claim = claim(&json!({}));
        let mut xr = paired(&claim, json!({}), None).composite;
        xr.put(&["spec", "claimRef", field], value);
        assert_eq!(binding(&claim, &xr), expected, "{field}={value}");
    }
}

#[test]
fn field_managers_are_cleared_once_and_then_left_alone() {
    let entries = |managers: &[&str]| {
        managers
            .iter()
            .map(|manager| json!({"manager": manager}))
            .collect::<Value>()
    };
    let ours = field_managers::CLAIM;
    for (managers, expected) in [
        (&["crossplane"][..], Some(json!([{}]))),
        (&[], None),
        (&[ours, "before-first-apply"], Some(entries(&[ours]))),
        (&[ours, "crossplane"], None),
    ] {
        let patch =
            field_manager_upgrade(&json!({"metadata": {"managedFields": entries(managers)}}));
        assert_eq!(
            patch.map(|patch| patch.at(&["metadata", "managedFields"]).clone()),
            expected,
            "{managers:?}"
        );
    }
}

#[test]
fn the_status_is_the_composites_but_for_conditions_that_are_not_shared() {
    let condition = |r#type| json!({"type": r#type, "status": "True", "reason": "R", "lastTransitionTime": "1970-01-01T00:00:00Z"});
    let xr = json!({"status": {
        "address": "new",
        "conditions": [condition("Private"), condition("Shared")],
        "claimConditionTypes": ["Shared"],
        "connectionDetails": {"lastPublishedTime": "theirs"},
    }});
    let mut own = json!({"stale": true, "conditions": [condition("Synced")]});
    mirror_status(&mut own, &xr, Timestamp::UNIX_EPOCH);
    assert_eq!(
        own,
        json!({"address": "new", "conditions": [condition("Synced"), condition("Shared")]})
    );
}

#[test]
fn mapped_fields_are_copied_only_within_one_version() {
    let mapped = Definition {
        version_mappings: vec![crossplane_api::apiextensions::xrd::VersionMapping::default()],
        ..Definition::default()
    };
    for (definition, api_version, expected) in [
        (&mapped, "g/v1", true),
        (&mapped, "g/v2", false),
        (&Definition::default(), "g/v2", true),
    ] {
        let r#type = TypeReference {
            api_version: api_version.into(),
            kind: "XApp".into(),
        };
        assert_eq!(can_pair(&claim(&json!({})), definition, &r#type), expected);
    }
}

#[test]
fn a_composite_awaits_a_claim_that_last_wrote_it_in_another_version() {
    let mut xr = paired(&claim(&json!({})), json!({}), None).composite;
    assert_eq!(awaited(&xr), None);
    xr["apiVersion"] = "g/v2".into();
    assert_eq!(awaited(&xr).as_deref(), Some("App team/shop"));
    xr.unset(&["spec", "claimRef"]);
    assert_eq!(awaited(&xr), None);
}

#[test]
fn a_claim_gets_only_a_composite_that_is_offered_to_it_or_has_a_generated_name() {
    let claim = claim(&json!({}));
    let offered = paired(&claim, json!({}), None).composite;
    let mut composed = offered.clone();
    composed.add_owner(json!({"kind": "XShop", "name": "parent", "controller": true}));
    for (name, live, refusal) in [
        ("any", Some(offered), ""),
        ("any", Some(composed), "belongs to XShop parent"),
        ("any", Some(json!({})), "does not name this claim"),
        ("shop-x7k2p", None, ""),
        ("shop-cache", None, "does not exist"),
        ("blog-x7k2p", None, "does not exist"),
    ] {
        let outcome = check_request(&claim, "XApp", name, live.as_ref());
        let message = outcome.err().map(|it| it.to_string()).unwrap_or_default();
        assert!(
            message.contains(refusal) && message.is_empty() == refusal.is_empty(),
            "{name}: {message}"
        );
    }
}

/// An XR whose choices were copied to its claim, and applied by that.
fn with_choices(policy: &str) -> Value {
    let copied = json!({"f:compositionRef": {"f:name": {}}, "f:compositionRevisionSelector": {"f:matchLabels": {}}});
    let mut own = copied.clone();
    own["f:compositionRevisionRef"] = json!({"f:name": {}});
    json!({
        "metadata": {"managedFields": [
            {"manager": field_managers::CLAIM, "fieldsV1": {"f:spec": copied}},
            {"manager": field_managers::CROSSPLANE, "fieldsV1": {"f:spec": own}},
        ]},
        "spec": {
            "compositionUpdatePolicy": policy,
            "compositionRef": {"name": "old"},
            "compositionRevisionRef": {"name": "old-1"},
            "compositionRevisionSelector": {"matchLabels": {"channel": "beta"}},
        },
    })
}

#[test]
fn a_choice_that_its_author_takes_back_leaves_the_composite() {
    let selector = json!({"matchLabels": {}});
    for (policy, edit, removed) in [
        ("Automatic", json!({}), &[][..]),
        (
            "Automatic",
            json!({"compositionRevisionSelector": null}),
            &[REVISION_SELECTOR],
        ),
        ("Automatic", json!({"compositionRef": null}), &[]),
        (
            "Automatic",
            json!({"compositionRef": null, "compositionSelector": selector}),
            &[COMPOSITION_REF],
        ),
        (
            "Automatic",
            json!({"compositionRef": null, "compositionSelector": selector, "resourceRef": null}),
            &[],
        ),
        ("Manual", json!({"compositionRevisionRef": null}), &[]),
        ("Manual", json!({"compositionRef": {"name": "new"}}), &[]),
        (
            "Manual",
            json!({"compositionRef": {"name": "new"}, "compositionRevisionRef": null}),
            &[REVISION_REF],
        ),
    ] {
        let mut xr = with_choices(policy);
        let mut spec = xr["spec"].clone();
        spec["resourceRef"] = json!({"name": "shop-x"});
        json_patch::merge(&mut spec, &edit);
        let pair = paired(&claim(&spec), json!({}), Some(&xr));
        json_patch::merge(&mut xr, &pair.handover.unwrap_or(json!({})));
        let mut goes = vec![COMPOSITION_REF, REVISION_REF, REVISION_SELECTOR];
        goes.retain(|path| {
            pair.composite.at(path).is_null()
                && managers::has_alone(&xr, field_managers::CLAIM, path)
        });
        assert_eq!(goes, removed, "{policy} {edit}");
        assert!(goes.iter().all(|path| pair.claim.at(path).is_null()));
    }
}

#[test]
fn the_xrds_default_takes_the_place_of_a_removed_revision_selector() {
    let default = json!({"matchLabels": {"channel": "stable"}});
    let xrd = json!({ "defaultCompositionRevisionSelector": default });
    let pair = paired(&claim(&json!({})), xrd, Some(&with_choices("Automatic")));
    assert_eq!(*pair.composite.at(REVISION_SELECTOR), default);
}
