use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_pki::Authority;
use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::explain::status::{Installation, Status};

pub(super) const INSTALLATION: Installation = Installation {
    namespace: None,
    leases: &["core", "rbac"],
    webhooks: &["crossplane", "absent", "guard"],
    uncalled: "guard",
    mutating: &[],
};

/// The control plane, and a time at which its certificates have `days` left.
fn plane(days: i64) -> (World, Timestamp) {
    let authority = Authority::generate("test").unwrap();
    let now =
        Timestamp::try_from(authority.expires()).unwrap() - SignedDuration::from_hours(days * 24);
    let ago = |seconds| (now - SignedDuration::from_secs(seconds)).to_string();
    let yaml = include_str!("../../../testdata/plane.yaml")
        .replace("CERTIFICATE", &BASE64_STANDARD.encode(authority.cert_pem()))
        .replace("ACQUIRED", &ago(10_000))
        .replace("RENEWED", &ago(1));
    let mut world = World::read(&yaml);
    world.objects.extend(World::shop().objects);
    (world, now)
}

fn problems(world: &World, now: Timestamp) -> String {
    world
        .decide(|facts| Status::of(facts, &INSTALLATION, now))
        .problems
        .join("\n")
}

#[test]
fn every_part_is_shown() {
    let (mut world, now) = plane(90);
    let status = world.decide(|facts| Status::of(facts, &INSTALLATION, now));
    golden("status", &show::status(&status, now, PLAIN));
    let mut json = json!(status);
    for time in [
        "/leaders/0/since",
        "/leaders/0/renewed",
        "/webhooks/0/authorityExpires",
        "/certificates/0/expires",
    ] {
        let time = json.pointer_mut(time).unwrap();
        time.as_str().unwrap().parse::<Timestamp>().unwrap();
        *time = "TIME".into();
    }
    golden("status.json", &crossplane_object::text::json(&json));

    world.hidden = vec![
        "Deployment",
        "Lease",
        "ValidatingWebhookConfiguration",
        "Secret",
        "Provider",
        "Function",
        "Configuration",
        "XApp",
        "XDatabase",
    ];
    let status = world.decide(|facts| Status::of(facts, &INSTALLATION, now));
    golden("status.tenant", &show::status(&status, now, PLAIN));
}

#[test]
fn a_lease_that_is_not_renewed_and_a_certificate_that_runs_out_are_problems() {
    let (mut world, now) = plane(3);
    let found = problems(&world, now + SignedDuration::from_secs(60));
    for words in [
        "has stopped renewing the Lease core",
        "the webhooks of crossplane trust expires at",
        "Secret crossplane-root-ca expires at",
    ] {
        assert!(found.contains(words), "{found}");
    }
    world.remove("Lease", "core");
    assert!(problems(&world, now).contains("Nothing leads: namespace control has no Lease core"));
}

#[test]
fn a_lease_that_nothing_is_meant_to_hold_is_no_problem() {
    let (mut world, now) = plane(90);
    let mut manager = world.find("Deployment", "crossplane").clone();
    let mut lease = world.find("Lease", "core").clone();
    manager.put(&["metadata", "name"], "manager");
    manager["spec"]["template"]["spec"]["containers"][0]["args"][0] = "rbac".into();
    lease.put(&["metadata", "name"], "rbac");
    lease.unset(&["spec", "holderIdentity"]);
    world.objects.extend([manager, lease]);
    assert!(problems(&world, now).contains("Nothing holds the Lease rbac"));
    world.edit("Deployment", "manager")["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "LEADER_ELECTION", "value": "false"}]);
    assert!(!problems(&world, now).contains("Lease"));
}

#[test]
fn only_webhooks_that_are_called_need_an_authority() {
    let (mut world, now) = plane(90);
    let mut bare = world
        .find("ValidatingWebhookConfiguration", "crossplane")
        .clone();
    for hook in bare["webhooks"].as_array_mut().unwrap() {
        hook.unset(&["clientConfig", "caBundle"]);
    }
    for name in ["absent", "guard"] {
        bare.put(&["metadata", "name"], name);
        world.objects.push(bare.clone());
    }
    let found = problems(&world, now);
    assert!(
        found.contains("of absent have no authority") && !found.contains("guard"),
        "{found}"
    );
}
