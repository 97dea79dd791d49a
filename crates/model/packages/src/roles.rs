//! The ClusterRoles that give core and its users access to the kinds of XRDs and providers.
//!
//! Names, labels and the order of rules are upstream's, so taking over rewrites no role.

pub mod known;
pub mod provider;

use crossplane_api::names::is_dns_label;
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
    let group = xrd.text(&["spec", "group"]).unwrap_or_default();
    let granted = |api: Api| {
        api.plural(xrd)
            .filter(|it| is_dns_label(it) && !is_of_kubernetes(group))
    };
    let composites = granted(Api::Composite);
    let both = || composites.into_iter().chain(granted(Api::Claim));
    let grant = |resources: Value, verbs: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    let mut versions = xrd.items(&["spec", "versions"]).iter();
    let scales = versions.any(|it| it["subresources"]["scale"].is_object());
    let access = |plural: &str, verbs| {
        let mut resources = vec![plural.to_owned(), format!("{plural}/status")];
        resources.extend(scales.then(|| format!("{plural}/scale")));
        grant(resources.into(), verbs)
    };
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

/// Whether an API group is Kubernetes' own. A definition that names one must not lead to rights over its kinds.
fn is_of_kubernetes(group: &str) -> bool {
    !group.contains('.') || group == "k8s.io" || group.ends_with(".k8s.io")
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
    fn a_declared_scale_is_granted_and_a_group_of_kubernetes_is_not() {
        let mut xrd = xrd("1");
        xrd["spec"]["versions"] = json!([{}, {"subresources": {"scale": {}}}]);
        let [_, edit, ..] = of_xrd(&xrd);
        assert_eq!(grants(&edit)[0], "[xapps,xapps/status,xapps/scale] [*]");

        for (group, is_granted) in [
            ("cluster.x-k8s.io", true),
            ("rbac.authorization.k8s.io", false),
            ("apps", false),
            ("", false),
        ] {
            xrd["spec"]["group"] = group.into();
            for role in of_xrd(&xrd) {
                assert_eq!(!role.rules.is_empty(), is_granted, "{group}");
            }
        }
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
