//! A provider that starts safely has no pods until one of its APIs is active.

use std::borrow::Borrow;

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_object::{Unstructured, status};
use serde_json::Value;

use crate::contents::Meta;
use crate::filter::{Offer, Source, State};
use crate::managed::Policy;

/// What tells whether a provider's revision has work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Situation<'a> {
    /// The package's other revisions.
    pub siblings: &'a [Value],
    pub deployment: Option<&'a Value>,
    /// Whether one of its definitions has a CRD without being active, as Crossplane 1 leaves them.
    pub has_inactive_crd: bool,
    pub policies: &'a [Policy],
}

/// Whether a revision with this status is to go without pods.
///
/// Pods that have been asked for are never taken away, whichever release or revision did that: only they
/// can remove the finalizers that they have put on ProviderConfigs. A definition that a policy is about
/// to activate counts as active, or the provider would be `Healthy` for a moment before it had started.
pub fn is_awaited(status: &Value, offers: &[impl Borrow<Offer>], situation: Situation) -> bool {
    let capabilities = status.items(&["capabilities"]).iter();
    let was_active =
        |it: &Value| status::find(it, types::RUNTIME_ACTIVE).is_some_and(|it| it.is_true());
    let has_run = was_active(status)
        || situation
            .siblings
            .iter()
            .any(|it| was_active(&it["status"]))
        || situation
            .deployment
            .is_some_and(|it| it["spec"]["replicas"] != 0);
    let is_activated = |offer: &Offer| {
        situation
            .policies
            .iter()
            .any(|it| it.activates(&offer.api.name()))
    };
    let is_idle = |offer: &Offer| match offer.state {
        State::FilteredOut | State::Stub => true,
        State::Inactive => !situation.has_inactive_crd && !is_activated(offer),
        State::Installed | State::Kept | State::Removing => false,
    };
    let offers = offers.iter().map(Borrow::borrow);
    let (definitions, crds): (Vec<&Offer>, Vec<_>) =
        offers.partition(|it: &&Offer| it.source == Source::Definition);
    // The API server would refuse requests, and the garbage collector would wait for such a kind.
    let is_called = crds.iter().any(|it| it.source == Source::ConvertedCrd)
        || status
            .items(&["objectRefs"])
            .iter()
            .any(|it| it.kind().ends_with("WebhookConfiguration"));
    Meta::starts_safely(capabilities.filter_map(Value::as_str))
        && !has_run
        && !is_called
        && !definitions.is_empty()
        && definitions.into_iter().all(is_idle)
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
        let (idle, config, active) = (offer(MRD, "Inactive"), offer(CRD, ""), offer(MRD, "Active"));
        let converted =
            Offer::of(&json!({"kind": CRD, "spec": {"conversion": {"strategy": "Webhook"}}}));
        let with = |is_awaited| json!({"capabilities": ["safe-start"], "conditions": [condition(is_awaited)]});
        let hooked = json!({"capabilities": ["safe-start"], "objectRefs": [{"kind": "MutatingWebhookConfiguration"}]});
        for (status, offers, expected) in [
            (&safe, vec![&idle, &config], true),
            (&with(true), vec![&idle], true),
            (&with(false), vec![&idle], false),
            (&json!({}), vec![&idle], false),
            (&hooked, vec![&idle], false),
            (&safe, vec![&config], false),
            (&safe, vec![&idle, &active], false),
            (&safe, vec![&idle, &converted], false),
        ] {
            assert_eq!(
                is_awaited(status, &offers, Situation::default()),
                expected,
                "{status} {offers:?}"
            );
        }

        let policy = |pattern| [Policy::read(&json!({"spec": {"activate": [pattern]}}))];
        let scaled = |replicas| json!({"spec": {"replicas": replicas}});
        let sibling = |is_awaited| [json!({"status": with(is_awaited)})];
        let none = Situation::default();
        for (situation, expected) in [
            (
                Situation {
                    policies: &policy("*.b.org"),
                    ..none
                },
                true,
            ),
            (
                Situation {
                    policies: &policy("*.a.org"),
                    ..none
                },
                false,
            ),
            (
                Situation {
                    deployment: Some(&scaled(0)),
                    ..none
                },
                true,
            ),
            (
                Situation {
                    deployment: Some(&scaled(1)),
                    ..none
                },
                false,
            ),
            (
                Situation {
                    siblings: &sibling(true),
                    ..none
                },
                true,
            ),
            (
                Situation {
                    siblings: &sibling(false),
                    ..none
                },
                false,
            ),
            (
                Situation {
                    has_inactive_crd: true,
                    ..none
                },
                false,
            ),
        ] {
            assert_eq!(
                is_awaited(&safe, &[&idle], situation),
                expected,
                "{situation:?}"
            );
        }
    }
}
