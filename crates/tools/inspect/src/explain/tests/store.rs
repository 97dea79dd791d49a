//! Ways to break the healthy cluster of `store.yaml`.

use super::*;

pub(super) const MANAGED: &str = "finalizer.managedresource.crossplane.io";

impl World {
    pub(super) fn store() -> Self {
        Self::read(include_str!("../../../testdata/store.yaml"))
    }

    pub(super) fn orders(&mut self) -> &mut Value {
        self.edit("XStore", "orders")
    }

    pub(super) fn queue(&mut self) -> &mut Value {
        self.edit("Queue", "orders-queue")
    }

    /// Makes the XR synced and unready, with this `status.crossplane`.
    pub(super) fn leave_unready(&mut self, state: Value) {
        let said = conditions(&[("Synced", "True", ""), ("Ready", "False", "")]);
        self.orders().put(CONDITIONS, said);
        self.orders().put(&["status", "crossplane"], state);
    }

    /// Makes the XR's reconcile fail as a whole.
    pub(super) fn fail_composite(&mut self, message: &str) {
        self.orders()
            .put(CONDITIONS, conditions(&[("Synced", "False", message)]));
    }

    /// Makes the queue unready, and failing unless the message is empty.
    pub(super) fn stall_queue(&mut self, message: &str) {
        let synced = if message.is_empty() { "True" } else { "False" };
        let said = conditions(&[("Synced", synced, message), ("Ready", "False", "")]);
        self.queue().put(CONDITIONS, said);
        let mut state = json!({"unreadyResources": ["queue"]});
        if !message.is_empty() {
            state["failing"] = json!({"apiVersion": "cloud.io/v1", "kind": "Queue", "namespace": "team", "name": "orders-queue", "message": message});
        }
        self.leave_unready(state);
    }

    /// Deletes the XR in the foreground, and with it the queue.
    pub(super) fn delete_orders(&mut self) {
        delete(self.orders(), &["foregroundDeletion"]);
        delete(self.queue(), &[MANAGED]);
    }

    /// Makes a package unhealthy, since this condition of its revision is false.
    pub(super) fn break_package(&mut self, kind: &str, name: &str, r#type: &str, message: &str) {
        let said = conditions(&[
            ("Installed", "True", ""),
            ("Healthy", "False", "its revision is unhealthy"),
        ]);
        self.edit(kind, name).put(CONDITIONS, said);
        let revision = self.edit(&format!("{kind}Revision"), &format!("{name}-1"));
        let all = revision["status"]["conditions"].as_array_mut().unwrap();
        let condition = all.iter_mut().find(|it| it["type"] == r#type).unwrap();
        *condition = json!({"type": r#type, "status": "False", "message": message});
    }

    /// Gives a package's revision a pod whose container waits for this reason.
    pub(super) fn break_pod(&mut self, kind: &str, name: &str, reason: &str) {
        self.break_package(
            kind,
            name,
            "RuntimeHealthy",
            "its Deployment is not available",
        );
        let container = json!({"name": "runtime", "state": {"waiting": {"reason": reason}}});
        self.objects.push(json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": format!("{name}-pod"), "namespace": "system", "labels": {"pkg.crossplane.io/revision": format!("{name}-1")}},
            "status": {"conditions": conditions(&[("Ready", "False", "")]), "containerStatuses": [container]},
        }));
    }

    /// Gives the XR another resource, whose name in the Composition is `extra`.
    pub(super) fn compose_extra(&mut self, api_version: &str, kind: &str) -> &mut Value {
        let entry = json!({"apiVersion": api_version, "kind": kind, "name": "extra"});
        self.orders()
            .append(&["spec", "crossplane", "resourceRefs"], &[entry]);
        let mut metadata = self.queue()["metadata"].clone();
        metadata["name"] = "extra".into();
        metadata["annotations"] = json!({"crossplane.io/composition-resource-name": "extra"});
        self.objects
            .push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}));
        self.edit(kind, "extra")
    }

    /// Puts the revision in `Resources` mode, with a template for the queue and this one.
    pub(super) fn use_templates(&mut self, extra: &Value) {
        let queue =
            json!({"name": "queue", "base": {"apiVersion": "cloud.io/v1", "kind": "Queue"}});
        let spec = &mut self.edit("CompositionRevision", "store-1")["spec"];
        spec.unset(&["pipeline"]);
        spec["mode"] = "Resources".into();
        spec["resources"] = json!([queue, extra]);
    }
}
