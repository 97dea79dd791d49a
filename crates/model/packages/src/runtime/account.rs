//! The ServiceAccount of a package's pods, and its pull Secrets.

use crossplane_object::Unstructured;
use serde_json::Value;

use super::config::Runtime;
use super::paths::POD;

impl Runtime<'_> {
    /// The ServiceAccount. Pull Secrets that others gave to the `live` one stay.
    pub fn account(&self, name: &str, of_core: Option<&Value>, live: Option<&Value>) -> Value {
        let mut account = self.start("v1", "ServiceAccount", "serviceAccountTemplate", name);
        self.adopt_legacy_metadata(&mut account);
        let field = &["imagePullSecrets"];
        let present = live.map_or(&[][..], |it| it.items(field));
        let mut wanted = self
            .revision
            .items(&["spec", "packagePullSecrets"])
            .to_vec();
        for secret in of_core.iter().flat_map(|it| it.items(field)).chain(present) {
            if !wanted.contains(secret) {
                wanted.push(secret.clone());
            }
        }
        // Packages that share one account would each want their own first.
        if wanted.iter().any(|secret| !present.contains(secret)) {
            account.put(field, wanted);
        }
        account
    }

    /// Takes those pull Secrets off an `account` that the package has lost. Its `deployment` is
    /// written later, and so still shows which it had.
    pub fn withdraw_pull_secrets(
        &self,
        account: &mut Value,
        live: &Value,
        of_core: Option<&Value>,
        deployment: Option<&Value>,
    ) {
        let field = &["imagePullSecrets"];
        let is_withdrawn = |secret: &Value| {
            deployment.is_some_and(|it| it.at(POD).items(field).contains(secret))
                && !self.pod().items(field).contains(secret)
                && !self.controller_config["spec"].items(field).contains(secret)
                && !of_core.is_some_and(|it| it.items(field).contains(secret))
        };
        if live.items(field).iter().any(is_withdrawn) {
            let listed = if account.at(field).is_null() {
                live
            } else {
                &*account
            };
            let mut kept = listed.items(field).to_vec();
            kept.retain(|it| !is_withdrawn(it));
            account.put(field, kept);
        }
    }
}
