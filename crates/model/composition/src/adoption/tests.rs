use super::*;

fn xr(kind: &str, name: &str, metadata: &Value) -> Value {
    let mut xr =
        json!({"apiVersion": "g.io/v1", "kind": kind, "metadata": {"name": name, "uid": name}});
    xr.overlay(&["metadata"], metadata);
    xr
}

fn disk(name: &str, metadata: &Value) -> Value {
    xr("Disk", name, metadata)
}

fn verdict(adoption: &Adoption, object: &Value) -> &'static str {
    match adoption.check(object) {
        Ok(()) => "taken",
        Err(Refusal::Controlled(_)) => "controlled",
        Err(Refusal::Claimed(_)) => "claimed",
        Err(Refusal::Outside(_)) => "outside",
        Err(Refusal::NoConsent(..)) => "no consent",
    }
}

#[test]
fn a_namespaced_composite_takes_only_what_names_it_in_its_namespace() {
    let forged = json!({"namespace": "team", "labels": {COMPOSITE: "victim"}});
    let mine = xr("App", "mine", &forged);
    let owner = |uid| json!({"ownerReferences": [{"uid": uid, "controller": true}]});
    let label = |root| json!({"labels": {COMPOSITE: root}});
    let consent = |to| json!({"annotations": {ALLOW_ADOPTION: to}});
    let named = json!({"annotations": {COMPOSITION_RESOURCE_NAME: "db"}});
    let applied_by = |kind| {
        let manager = field_manager(&xr(kind, "mine", &json!({})));
        json!({"labels": {COMPOSITE: "mine"}, "managedFields": [{"manager": manager}]})
    };
    let adoption = Adoption::new(&mine, "mine", &[]);
    for (name, metadata, expected) in [
        ("d", owner("mine"), "taken"),
        ("d", owner("other"), "controlled"),
        ("d", json!({}), "no consent"),
        ("d", named.clone(), "no consent"),
        ("d", label("mine"), "taken"),
        ("d", label("victim"), "no consent"),
        ("d", applied_by("App"), "taken"),
        ("d", applied_by("Database"), "no consent"),
        ("d", consent("App/mine"), "taken"),
        ("d", consent("App/other"), "no consent"),
        ("d", consent("true"), "no consent"),
        ("mine-x7k2q", named.clone(), "taken"),
        ("mine-0123456789ab", named.clone(), "taken"),
        ("mine-x7k2q", json!({}), "no consent"),
        ("mine-x7k2q", label("victim"), "no consent"),
        ("mine-eu-x7k2q", named.clone(), "no consent"),
        ("mine-store", named, "no consent"),
    ] {
        let mut object = disk(name, &metadata);
        if object.controller().is_none() {
            assert_eq!(verdict(&adoption, &object), "outside", "{object}");
        }
        object.put(&["metadata", "namespace"], "team");
        assert_eq!(verdict(&adoption, &object), expected, "{object}");
    }
}

#[test]
fn a_claims_composite_takes_what_that_claim_had_and_nothing_of_another_namespace() {
    let labels = |root: &str, claim: Option<(&str, &str)>| {
        let (namespace, name) = claim.unzip();
        json!({"labels": {COMPOSITE: root, CLAIM_NAMESPACE: namespace, CLAIM_NAME: name}})
    };
    let mine = xr("XApp", "db-2", &labels("db-2", Some(("team", "db"))));
    let adoption = Adoption::new(&mine, "db-2", &[]);
    for (root, claim, expected) in [
        ("db-2", Some(("team", "db")), "taken"),
        ("db-1", Some(("team", "db")), "taken"),
        ("web-1", Some(("team", "web")), "no consent"),
        ("db-2", Some(("other", "db")), "no consent"),
        ("db-2", None, "no consent"),
    ] {
        let object = disk("d", &labels(root, claim));
        assert_eq!(verdict(&adoption, &object), expected, "{object}");
    }
}

#[test]
fn no_consent_hands_over_the_composite_of_a_claim() {
    let adoption = Adoption::new(&xr("XApp", "app", &json!({})), "app", &[]);
    let mut held = disk("d", &json!({"annotations": {ALLOW_ADOPTION: "XApp/app"}}));
    held.put(&["spec", "claimRef", "name"], "theirs");
    assert_eq!(verdict(&adoption, &held), "claimed");
    // A PersistentVolume has a field of that name too.
    held.put(&["apiVersion"], "v1");
    assert_eq!(verdict(&adoption, &held), "taken");
}

#[test]
fn what_is_in_a_namespace_of_the_composites_own_needs_no_consent() {
    let mine = xr("XApp", "app", &json!({}));
    let account = disk("default", &json!({"namespace": "team"}));
    for (is_own, expected) in [(true, "taken"), (false, "no consent")] {
        let mut namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}});
        if is_own {
            namespace.set_controller(&mine).unwrap();
        }
        let observed = Observed {
            reference: Reference::to(&namespace),
            object: Some(namespace.into()),
        };
        let adoption = Adoption::new(&mine, "app", &[observed]);
        assert_eq!(verdict(&adoption, &account), expected);
    }
}

#[test]
fn a_secret_that_a_stranger_controls_is_not_a_resources() {
    let parent = xr("XApp", "app", &json!({}));
    let mut resource = disk("d", &json!({}));
    resource.set_controller(&parent).unwrap();
    for (controller, expected) in [
        (None, true),
        (Some(resource.clone()), true),
        (Some(disk("d", &json!({"uid": "earlier"}))), true),
        (Some(parent), true),
        (Some(disk("other", &json!({}))), false),
    ] {
        let mut secret = json!({});
        if let Some(controller) = &controller {
            secret.set_controller(controller).unwrap();
        }
        assert_eq!(
            is_published_by(&secret, &resource, &Value::Null),
            expected,
            "{secret}"
        );
    }
}

#[test]
fn a_claim_cannot_name_an_ordinary_secret_of_another_namespace() {
    let mut claimed = xr("XApp", "app", &json!({"labels": {CLAIM_NAMESPACE: "team"}}));
    claimed.put(&["spec", "databases"], json!([{"secret": "named"}]));
    for (name, namespace, r#type, expected) in [
        ("named", "system", "Opaque", false),
        ("other", "system", "Opaque", true),
        ("named", "team", "Opaque", true),
        ("named", "system", CONNECTION_SECRET_TYPE, true),
    ] {
        let secret = json!({"metadata": {"name": name, "namespace": namespace}, "type": r#type});
        assert_eq!(
            is_published_by(&secret, &disk("d", &json!({})), &claimed),
            expected,
            "{secret}"
        );
    }
}

#[test]
fn a_restored_nested_composite_may_have_a_copy_of_its_parents_claim_reference() {
    let labels = json!({"labels": {COMPOSITE: "app", CLAIM_NAMESPACE: "team", CLAIM_NAME: "shop"}});
    let adoption = Adoption::new(&xr("XApp", "app", &labels), "app", &[]);
    let mut nested = disk("d", &labels);
    nested.put(
        &["spec", "claimRef"],
        json!({"namespace": "team", "name": "shop"}),
    );
    assert_eq!(verdict(&adoption, &nested), "claimed");
    nested.put(
        &["metadata", "annotations", COMPOSITION_RESOURCE_NAME],
        "db",
    );
    assert_eq!(verdict(&adoption, &nested), "taken");
}
