//! What a webhook configuration should hold, given what it does hold. Others' entries are kept.

use std::collections::BTreeSet;

use crossplane_admission::Rule;
use crossplane_admission::configuration::{
    Backends, Closed, Endpoint, GUARDS_NAME, LEGACY_USAGE_WEBHOOK, OWNERS_NAME, PACKAGES_NAME,
    USAGE_NAME, disowning, guarding, packaging, protecting, validating, with_entries,
};
use crossplane_object::{OWNERS, Unstructured};
use crossplane_pki::Bundle;
use crossplane_webhooks::MarkedNamespaces;
use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::init::trust::Phase;
use crate::init::{Webhooks, trust};

const ENTRIES: &[&str] = &["webhooks"];

/// The namespaces that may not be deleted. As far as they are not known, those that are registered stay.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct HeldNamespaces {
    pub by_usages: Option<BTreeSet<String>>,
    pub by_marks: MarkedNamespaces,
}

pub(super) struct Registration {
    pub endpoint: Endpoint,
    pub trusted: Bundle,
    pub owner: Option<OwnerReference>,
    pub phase: Phase,
    /// The guards that are enforced for every object.
    pub enforced: Vec<Rule>,
    pub held: HeldNamespaces,
}

impl Registration {
    /// The configuration to store, or nothing if `present` can stay.
    pub fn configuration(&self, present: &Value) -> Option<Value> {
        let bundle = bundle_of(present);
        let bundle = trust::revised(&bundle, &self.trusted, self.phase).unwrap_or(bundle);

        let mut wanted = present.clone();
        if let Some(owner) = &self.owner {
            let mut owners = present.items(OWNERS).to_vec();
            owners.retain(|it| it["kind"] != owner.kind || it["name"] != owner.name);
            owners.push(json!(owner));
            wanted.put(OWNERS, owners);
        }
        let closed = self.closed(&wanted);
        let ours = entries(present.name(), &self.endpoint, &bundle, closed.as_ref());
        let wanted = with_entries(&wanted, [ours, split(present).1].concat());
        (wanted != *present).then_some(wanted)
    }

    /// What fails closed among the webhooks that upstream does not serve. Only those for a user's own
    /// marks do in a configuration that would be left behind, and lead to upstream's pods or to a deleted Service.
    fn closed(&self, configuration: &Value) -> Option<Closed> {
        let is_behind_service = matches!(self.endpoint, Endpoint::Service { .. });
        if is_behind_service && configuration.items(OWNERS).is_empty() {
            return None;
        }
        let entries = Vec::deserialize(configuration.at(ENTRIES)).unwrap_or_default();
        let registered = Closed::namespaces_of(&entries);
        let HeldNamespaces {
            by_usages,
            by_marks,
        } = self.held.clone();
        let mut marked_namespaces = by_marks.names;
        if !by_marks.is_complete {
            marked_namespaces.extend(registered.marked_namespaces);
        }
        Some(Closed {
            rules: self.enforced.clone(),
            namespaces: by_usages.unwrap_or(registered.namespaces),
            marked_namespaces,
            lifecycle: true,
        })
    }
}

/// `present` without our entries, if it has any.
pub(super) fn withdrawn(present: &Value) -> Option<Value> {
    let (ours, others) = split(present);
    (!ours.is_empty()).then(|| {
        let mut left = present.clone();
        left.put(ENTRIES, others);
        left
    })
}

/// The authorities that our entries trust.
pub(crate) fn bundle_of(present: &Value) -> Bundle {
    let pem = client_config(present).and_then(|it| it.ca_bundle);
    pem.map(|pem| Bundle::parse(pem.0)).unwrap_or_default()
}

/// Where our entries lead.
pub(super) fn our_address(present: &Value) -> Option<Webhooks> {
    Webhooks::called_by(&client_config(present)?)
}

fn client_config(present: &Value) -> Option<WebhookClientConfig> {
    WebhookClientConfig::deserialize(&split(present).0.first()?["clientConfig"]).ok()
}

fn entries(
    name: &str,
    endpoint: &Endpoint,
    bundle: &Bundle,
    closed: Option<&Closed>,
) -> Vec<Value> {
    let pem = bundle.to_pem().into_bytes();
    let configuration = match (name, endpoint) {
        (USAGE_NAME, _) => json!(protecting(endpoint, &pem)),
        (PACKAGES_NAME, _) => json!(packaging(endpoint, &pem)),
        (GUARDS_NAME, _) => json!(guarding(
            endpoint,
            &pem,
            closed.unwrap_or(&Closed::default())
        )),
        (OWNERS_NAME, _) => json!(disowning(endpoint, &pem, closed.is_some())),
        (_, Endpoint::Service { .. }) => json!(validating(endpoint, &pem, Backends::MaybeUpstream)),
        (_, Endpoint::Url(_)) => json!(validating(endpoint, &pem, Backends::OnlyOurs)),
    };
    configuration.items(ENTRIES).to_vec()
}

/// Our entries, and those of others.
fn split(present: &Value) -> (Vec<Value>, Vec<Value>) {
    let nowhere = Endpoint::Url(String::new());
    let ours = entries(present.name(), &nowhere, &Bundle::default(), None);
    present.items(ENTRIES).iter().cloned().partition(|entry| {
        entry["name"] == LEGACY_USAGE_WEBHOOK || ours.iter().any(|own| own["name"] == entry["name"])
    })
}

#[cfg(test)]
mod tests {
    use crossplane_admission::configuration::{KEEP_WEBHOOK, PREVENT_DESTROY_WEBHOOK};
    use crossplane_pki::Authority;

    use super::*;

    fn bundle() -> Bundle {
        Bundle::parse(Authority::generate("test").unwrap().cert_pem())
    }

    fn registration(trusted: &Bundle, phase: Phase) -> Registration {
        Registration {
            endpoint: Endpoint::Service {
                namespace: "ns".into(),
                name: "svc".into(),
                port: 9443,
            },
            trusted: trusted.clone(),
            owner: Some(OwnerReference::default()),
            phase,
            enforced: crossplane_admission::rule::DELETIONS.into(),
            held: HeldNamespaces::default(),
        }
    }

    fn holding(name: &str, entries: &[&str]) -> Value {
        let entries: Vec<_> = entries.iter().map(|name| json!({"name": name})).collect();
        json!({"metadata": {"name": name}, "webhooks": entries})
    }

    #[test]
    fn registering_settles_replaces_upstreams_old_entry_and_keeps_foreign_ones() {
        let registration = registration(&bundle(), Phase::Repair);
        for (present, policies) in [
            (
                holding("crossplane", &["foreign"]),
                &[Some("Ignore"), Some("Ignore"), None][..],
            ),
            (
                holding(USAGE_NAME, &[LEGACY_USAGE_WEBHOOK, "foreign"]),
                &[Some("Fail"), Some("Ignore"), None],
            ),
        ] {
            let stored = registration.configuration(&present).unwrap();
            let entries = stored.items(ENTRIES).iter();
            assert_eq!(
                entries
                    .map(|it| it["failurePolicy"].as_str())
                    .collect::<Vec<_>>(),
                policies
            );
            assert_eq!(registration.configuration(&stored), None);

            let left = withdrawn(&stored).unwrap();
            assert_eq!(left["webhooks"], holding("", &["foreign"])["webhooks"]);
            assert_eq!(withdrawn(&left), None);
        }
    }

    #[test]
    fn what_an_uninstall_would_leave_behind_fails_closed_only_for_marked_objects() {
        let owned = registration(&bundle(), Phase::Repair);
        let unowned = Registration {
            owner: None,
            ..registration(&owned.trusted, Phase::Repair)
        };
        let fails_closed = |it: &Value| {
            it.items(ENTRIES)
                .iter()
                .filter(|it| it["name"] != PREVENT_DESTROY_WEBHOOK && it["name"] != KEEP_WEBHOOK)
                .any(|it| it["failurePolicy"] == "Fail")
        };
        for name in [GUARDS_NAME, OWNERS_NAME] {
            let open = unowned.configuration(&holding(name, &[])).unwrap();
            let closed = owned.configuration(&open).unwrap();
            assert_eq!([&open, &closed].map(fails_closed), [false, true], "{name}");
            assert_eq!(unowned.configuration(&closed), None);
        }
    }

    #[test]
    fn protected_namespaces_stay_registered_until_they_are_known_to_be_free() {
        let trusted = bundle();
        let knowing = |protected: Option<&[&str]>| Registration {
            held: HeldNamespaces {
                by_usages: protected.map(|all| all.iter().map(ToString::to_string).collect()),
                ..HeldNamespaces::default()
            },
            ..registration(&trusted, Phase::Repair)
        };
        let free = knowing(None)
            .configuration(&holding(GUARDS_NAME, &[]))
            .unwrap();
        let held = knowing(Some(&["a", "b"])).configuration(&free).unwrap();
        assert_eq!(knowing(None).configuration(&held), None);
        assert_eq!(knowing(Some(&[])).configuration(&held), Some(free));
    }

    #[test]
    fn marked_namespaces_are_added_at_once_and_dropped_when_all_kinds_are_listed() {
        let mut registration = registration(&bundle(), Phase::Repair);
        let mut stored = holding(GUARDS_NAME, &[]);
        for (found, is_complete, expected) in [
            (&["a"][..], true, &["a"][..]),
            (&[], false, &["a"]),
            (&["b"], false, &["a", "b"]),
            (&["b"], true, &["b"]),
            (&[], true, &[]),
        ] {
            let names = found.iter().map(ToString::to_string).collect();
            registration.held.by_marks = MarkedNamespaces { names, is_complete };
            stored = registration.configuration(&stored).unwrap_or(stored);
            let listed = Closed::namespaces_of(&Vec::deserialize(stored.at(ENTRIES)).unwrap());
            assert_eq!(Vec::from_iter(listed.marked_namespaces), expected);
            assert!(listed.namespaces.is_empty());
        }
    }

    #[test]
    fn an_authority_that_may_still_be_served_stays_until_a_quiet_period() {
        let (old, new) = (bundle(), bundle());
        let both = new.and(&old);
        for (present, phase, expected) in [
            (&old, Phase::Init, &both),
            (&old, Phase::Repair, &both),
            (&both, Phase::Repair, &both),
            (&both, Phase::Quiet, &new),
        ] {
            let present = registration(present, phase)
                .configuration(&holding(USAGE_NAME, &[]))
                .unwrap();
            let stored = registration(&new, phase).configuration(&present);
            assert_eq!(
                &bundle_of(&stored.unwrap_or(present)),
                expected,
                "{phase:?}"
            );
        }
    }
}
