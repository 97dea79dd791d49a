//! The ClusterRoles that give core and its users access to the kinds of XRDs and providers.
//!
//! Names, labels and the order of rules are upstream's, so taking over rewrites no role.

pub mod known;
pub mod provider;

use crossplane_api::names::labels::AGGREGATE_TO_PREFIX;
use crossplane_object::in_use;
use crossplane_object::{ControlledByAnother, Unstructured};
use crossplane_schema::definition::Api;
use serde_json::{Map, Value, json};

const ALL: &[&str] = &["*"];
const READ: &[&str] = &["get", "list", "watch"];

/// What a ClusterRole should hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Role {
    pub name: String,
    labels: Map<String, Value>,
    rules: Vec<Value>,
}

/// The roles of an XRD: for core, for editors, for viewers, and for those who choose Compositions.
pub fn of_xrd(xrd: &Value) -> [Role; 4] {
    let composites = Api::Composite.plural(xrd);
    let both = || composites.into_iter().chain(Api::Claim.plural(xrd));
    let grant = |resources: Value, verbs: &[&str]| json!({"apiGroups": [xrd["spec"]["group"]], "resources": resources, "verbs": verbs});
    let access = |plural, verbs| grant(json!([plural, format!("{plural}/status")]), verbs);
    // Some clusters ask this of whoever sets `blockOwnerDeletion`.
    let owning = |plural| grant(json!([format!("{plural}/finalizers")]), &["update"]);

    let role = |suffix, targets, rules| Role {
        name: format!("crossplane:composite:{}:aggregate-to-{suffix}", xrd.name()),
        labels: aggregating_to(targets),
        rules,
    };
    [
        role(
            "crossplane",
            &["crossplane"][..],
            both()
                .flat_map(|it| [access(it, ALL), owning(it)])
                .collect(),
        ),
        role(
            "edit",
            &["admin", "ns-admin", "edit", "ns-edit"],
            both().map(|it| access(it, ALL)).collect(),
        ),
        role(
            "view",
            &["view", "ns-view"],
            both().map(|it| access(it, READ)).collect(),
        ),
        role(
            "browse",
            &["browse"],
            composites.iter().map(|it| access(it, READ)).collect(),
        ),
    ]
}

fn aggregating_to(targets: &[&str]) -> Map<String, Value> {
    let label = |target| (format!("{AGGREGATE_TO_PREFIX}{target}"), json!("true"));
    targets.iter().map(label).collect()
}

impl Role {
    /// The role to store in the place of `live`. No other label stays but a Usage's: one could pass
    /// its rules on.
    pub fn stored(
        &self,
        owner: &Value,
        live: Option<&Value>,
    ) -> Result<Value, ControlledByAnother> {
        let mut role = live.cloned().unwrap_or_else(|| {
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": self.name}})
        });
        role.put(&["metadata", "labels"], self.labels.clone());
        in_use::keep_marks(&mut role, live.unwrap_or(&Value::Null));
        role.put(&["rules"], self.rules.clone());
        role.unset(&["aggregationRule"]);
        role.set_controller(owner)?;
        Ok(role)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn xrd(uid: &str) -> Value {
        json!({
            "metadata": {"name": "xapps.example.org", "uid": uid},
            "spec": {"group": "example.org", "names": {"plural": "xapps"}, "claimNames": {"plural": "apps"}},
        })
    }

    fn grants(role: &Role) -> Vec<String> {
        let grant =
            |rule: &Value| format!("{} {}", rule["resources"], rule["verbs"]).replace('"', "");
        role.rules.iter().map(grant).collect()
    }

    #[test]
    fn claims_are_granted_after_composites_and_cannot_be_browsed() {
        let [core, edit, view, browse] = of_xrd(&xrd("1"));
        assert_eq!(
            core.name,
            "crossplane:composite:xapps.example.org:aggregate-to-crossplane"
        );
        assert_eq!(
            grants(&core),
            [
                "[xapps,xapps/status] [*]",
                "[xapps/finalizers] [update]",
                "[apps,apps/status] [*]",
                "[apps/finalizers] [update]"
            ]
        );
        assert_eq!(
            grants(&edit),
            ["[xapps,xapps/status] [*]", "[apps,apps/status] [*]"]
        );
        assert_eq!(
            grants(&view),
            [
                "[xapps,xapps/status] [get,list,watch]",
                "[apps,apps/status] [get,list,watch]"
            ]
        );
        assert_eq!(grants(&browse), ["[xapps,xapps/status] [get,list,watch]"]);
    }

    #[test]
    fn a_role_is_restored_unless_another_xrd_controls_it() {
        let [.., view, _] = of_xrd(&xrd("1"));
        let right = view.stored(&xrd("1"), None).unwrap();
        let mut widened = right.clone();
        widened.put(
            &[
                "metadata",
                "labels",
                "rbac.authorization.k8s.io/aggregate-to-view",
            ],
            "true",
        );
        widened["rules"][0]["verbs"] = json!(ALL);
        assert_eq!(view.stored(&xrd("1"), Some(&widened)).unwrap(), right);
        assert_eq!(
            view.stored(&xrd("1"), Some(&in_use::marked(&widened, true)))
                .unwrap(),
            in_use::marked(&right, true)
        );
        assert!(view.stored(&xrd("2"), Some(&right)).is_err());
    }
}
