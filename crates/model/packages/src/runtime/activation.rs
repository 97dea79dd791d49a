//! A provider that starts safely has no pods until one of its APIs is active.

use std::borrow::Borrow;

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_object::{Unstructured, status};
use serde_json::Value;

use crate::contents::Meta;
use crate::filter::{Offer, State};
use crate::managed::Policy;

/// Whether a revision with this status is to go without pods.
///
/// Pods that have been asked for are never taken away, whichever release did that: only they can
/// remove the finalizers that they have put on ProviderConfigs. A definition that a policy is about
/// to activate counts as active, or the provider would be `Healthy` for a moment before it had started.
pub fn is_awaited(
    status: &Value,
    deployment: Option<&Value>,
    offers: &[impl Borrow<Offer>],
    policies: &[Policy],
) -> bool {
    let capabilities = status.items(&["capabilities"]).iter();
    let has_run = status::find(status, types::RUNTIME_ACTIVE).is_some_and(|it| it.is_true())
        || deployment.is_some_and(|it| it["spec"]["replicas"] != 0);
    let is_idle = |offer: &Offer| match offer.state {
        State::FilteredOut | State::Stub => true,
        State::Inactive => !policies.iter().any(|it| it.activates(&offer.api.name())),
        State::Installed | State::Kept | State::Removing => false,
    };
    let (definitions, crds): (Vec<&Offer>, Vec<_>) =
        (offers.iter().map(Borrow::borrow)).partition(|it: &&Offer| it.has_definition);
    Meta::starts_safely(capabilities.filter_map(Value::as_str))
        && !has_run
        && !definitions.is_empty()
        && definitions.into_iter().all(is_idle)
        // Nobody could read such a kind, and the garbage collector would wait for it.
        && !crds.iter().any(|it| it.has_conversion_webhook)
}

/// A revision's `RuntimeActive`.
pub fn condition(is_awaited: bool) -> Condition {
    if is_awaited {
        Condition::new(types::RUNTIME_ACTIVE, false, reasons::AWAITING_ACTIVATION)
            .with_message("It has no pods until one of its ManagedResourceDefinitions is active")
    } else {
        Condition::new(types::RUNTIME_ACTIVE, true, reasons::ACTIVE_RUNTIME)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds::{CRD, MRD};

    fn offer(kind: &str, state: &str) -> Offer {
        let spec = json!({"group": "a.org", "names": {"plural": "pots"}, "state": state});
        Offer::of(&json!({"kind": kind, "spec": spec}))
    }

    #[test]
    fn only_a_provider_that_has_never_had_work_goes_without_pods() {
        let safe = json!({"capabilities": ["safe-start"]});
        let (idle, config) = (offer(MRD, "Inactive"), offer(CRD, ""));
        let policy = |pattern| [Policy::read(&json!({"spec": {"activate": [pattern]}}))];
        let scaled = |replicas| json!({"spec": {"replicas": replicas}});
        let with = |is_awaited| json!({"capabilities": ["safe-start"], "conditions": [condition(is_awaited)]});

        assert!(is_awaited(
            &safe,
            None,
            &[&idle, &config],
            &policy("*.b.org")
        ));
        assert!(is_awaited(&with(true), Some(&scaled(0)), &[&idle], &[]));

        assert!(!is_awaited(&json!({}), None, &[&idle], &[]));
        assert!(!is_awaited(&safe, None, &[&config], &[]));
        assert!(!is_awaited(
            &safe,
            None,
            &[&idle, &offer(MRD, "Active")],
            &[]
        ));
        assert!(!is_awaited(&safe, None, &[&idle], &policy("*.a.org")));
        assert!(!is_awaited(&safe, Some(&scaled(1)), &[&idle], &[]));
        let converted = json!({"kind": CRD, "spec": {"conversion": {"strategy": "Webhook"}}});
        assert!(!is_awaited(&safe, None, &[&idle, &Offer::of(&converted)], &[]));
        assert!(!is_awaited(&with(false), None, &[&idle], &[]));
    }
}
