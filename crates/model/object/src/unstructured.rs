//! Reading and editing objects whose kind is known only at run time.

use crossplane_api::names::annotations;
use serde_json::{Map, Value, json};

/// A Kubernetes object as JSON. A field that is empty, or of the wrong type, reads as absent, and
/// no edit panics whatever the object's shape.
pub trait Unstructured {
    /// The value at a path, or null.
    fn at(&self, path: &[&str]) -> &Value;

    /// Writes a value, making objects of the parents that are not.
    fn put(&mut self, path: &[&str], value: impl Into<Value>);

    /// Removes a field, if it is there.
    fn unset(&mut self, path: &[&str]);

    /// Makes a field equal to the same field of `source`, which may lack it.
    fn copy_from(&mut self, source: &Value, path: &[&str]) {
        match source.at(path) {
            Value::Null => self.unset(path),
            value => self.put(path, value.clone()),
        }
    }

    /// The string at a path.
    fn text(&self, path: &[&str]) -> Option<&str> {
        self.at(path).as_str().filter(|text| !text.is_empty())
    }

    /// The items of the list at a path.
    fn items(&self, path: &[&str]) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    /// Writes a value where there is none.
    fn put_default(&mut self, path: &[&str], value: impl Into<Value>) {
        if self.at(path).is_null() {
            self.put(path, value);
        }
    }

    /// Writes a value as Go's `omitempty` does: an empty list or a zero removes the field.
    fn put_unless_empty(&mut self, path: &[&str], value: impl Into<Value>) {
        match value.into() {
            empty if empty == 0 || empty.as_array().is_some_and(Vec::is_empty) => self.unset(path),
            value => self.put(path, value),
        }
    }

    /// Adds items to the end of the list at a path.
    fn append(&mut self, path: &[&str], items: &[Value]) {
        if !items.is_empty() {
            self.put(path, [self.items(path), items].concat());
        }
    }

    /// Writes each field of `fields` into the map at a path.
    fn overlay(&mut self, path: &[&str], fields: &Value) {
        for (name, value) in fields.as_object().into_iter().flatten() {
            self.put(&[path, &[name]].concat(), value.clone());
        }
    }

    /// `apiVersion`.
    fn api_version(&self) -> &str {
        self.text(&["apiVersion"]).unwrap_or_default()
    }

    /// `kind`.
    fn kind(&self) -> &str {
        self.text(&["kind"]).unwrap_or_default()
    }

    /// `metadata.name`.
    fn name(&self) -> &str {
        self.text(&["metadata", "name"]).unwrap_or_default()
    }

    /// `metadata.namespace`.
    fn namespace(&self) -> Option<&str> {
        self.text(&["metadata", "namespace"])
    }

    /// `metadata.uid`.
    fn uid(&self) -> &str {
        self.text(&["metadata", "uid"]).unwrap_or_default()
    }

    /// `metadata.generation`.
    fn generation(&self) -> Option<i64> {
        self.at(&["metadata", "generation"]).as_i64()
    }

    /// The value of a label.
    fn label(&self, key: &str) -> Option<&str> {
        self.text(&["metadata", "labels", key])
    }

    /// The value of an annotation.
    fn annotation(&self, key: &str) -> Option<&str> {
        self.text(&["metadata", "annotations", key])
    }

    /// Whether the object has a `deletionTimestamp`.
    fn is_deleting(&self) -> bool {
        self.text(&["metadata", "deletionTimestamp"]).is_some()
    }

    /// Whether a user has asked controllers to leave the object alone.
    fn is_paused(&self) -> bool {
        self.annotation(annotations::PAUSED) == Some("true")
    }

    fn has_finalizer(&self, finalizer: &str) -> bool {
        self.items(FINALIZERS).iter().any(|held| held == finalizer)
    }

    /// Adds a finalizer that it lacks.
    fn add_finalizer(&mut self, finalizer: &str) {
        if !self.has_finalizer(finalizer) {
            self.put(
                FINALIZERS,
                [self.items(FINALIZERS), &[finalizer.into()]].concat(),
            );
        }
    }

    /// Removes a finalizer that it has.
    fn remove_finalizer(&mut self, finalizer: &str) {
        if self.has_finalizer(finalizer) {
            let others = self
                .items(FINALIZERS)
                .iter()
                .filter(|held| *held != finalizer);
            self.put(FINALIZERS, others.cloned().collect::<Value>());
        }
    }

    /// The owner reference that names its controller.
    fn controller(&self) -> Option<&Value> {
        self.items(OWNERS)
            .iter()
            .find(|owner| owner["controller"] == true)
    }

    /// Whether `owner` is its controller.
    fn is_controlled_by(&self, owner: &Value) -> bool {
        self.controller()
            .is_some_and(|controller| controller["uid"] == owner.uid())
    }

    /// Whether the object's controller has the kind and the name of `owner`, but another UID.
    fn is_controlled_by_namesake_of(&self, owner: &Value) -> bool {
        self.controller().is_some_and(|it| {
            it["uid"] != owner.uid()
                && it["name"] == owner.name()
                && it.kind() == owner.kind()
                && group_of(it.api_version()) == group_of(owner.api_version())
        })
    }

    /// Fails if anything but `owner` is its controller.
    fn check_controllable_by(&self, owner: &Value) -> Result<(), ControlledByAnother> {
        match self.controller() {
            Some(other) if other["uid"] != owner.uid() => Err(ControlledByAnother {
                object: format!("{} {}", self.kind(), self.name()),
                controller: format!(
                    "{} {}{}",
                    other.kind(),
                    other.text(&["name"]).unwrap_or_default(),
                    if self.is_controlled_by_namesake_of(owner) {
                        ", an earlier one with another UID; to keep it, remove that owner reference"
                    } else {
                        ""
                    }
                ),
            }),
            _ => Ok(()),
        }
    }

    /// Adds an owner reference, in the place of any to the same owner.
    fn add_owner(&mut self, reference: Value) {
        let mut owners = self.items(OWNERS).to_vec();
        match owners
            .iter_mut()
            .find(|owner| owner["uid"] == reference["uid"])
        {
            Some(owner) => *owner = reference,
            None => owners.push(reference),
        }
        self.put(OWNERS, owners);
    }

    /// Makes `owner` its controller, unless it has another.
    fn set_controller(&mut self, owner: &Value) -> Result<(), ControlledByAnother> {
        self.check_controllable_by(owner)?;
        self.add_owner(owner_reference(owner, true));
        Ok(())
    }
}

const FINALIZERS: &[&str] = &["metadata", "finalizers"];
/// The path of an object's owner references.
pub const OWNERS: &[&str] = &["metadata", "ownerReferences"];
/// The path of its labels.
pub const LABELS: &[&str] = &["metadata", "labels"];
/// The path of its annotations.
pub const ANNOTATIONS: &[&str] = &["metadata", "annotations"];

/// An object that is not ours to change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{object} is controlled by {controller}")]
pub struct ControlledByAnother {
    object: String,
    controller: String,
}

impl Unstructured for Value {
    fn at(&self, path: &[&str]) -> &Value {
        path.iter().fold(self, |parent, field| &parent[field])
    }

    fn put(&mut self, path: &[&str], value: impl Into<Value>) {
        let slot = path.iter().fold(self, |parent, field| {
            if !parent.is_object() {
                *parent = Map::new().into();
            }
            &mut parent[field]
        });
        *slot = value.into();
    }

    fn unset(&mut self, path: &[&str]) {
        if let Some((field, parents)) = path.split_last()
            && let Some(Value::Object(parent)) = parents
                .iter()
                .try_fold(self, |parent, field| parent.get_mut(field))
        {
            parent.remove(*field);
        }
    }
}

/// A reference to `owner`, whose deletion in the foreground waits for the object that has it.
pub fn owner_reference(owner: &Value, is_controller: bool) -> Value {
    json!({
        "apiVersion": owner.api_version(),
        "kind": owner.kind(),
        "name": owner.name(),
        "uid": owner.uid(),
        "controller": is_controller,
        "blockOwnerDeletion": true,
    })
}

/// The group of an `apiVersion`, which is empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether the key of a label or an annotation is under `crossplane.io`.
pub fn is_crossplanes(key: &str) -> bool {
    (key.split_once('/'))
        .is_some_and(|(domain, _)| domain == "crossplane.io" || domain.ends_with(".crossplane.io"))
}

/// Whether a kind is built into Kubernetes. A few CRDs are mistaken for that.
pub fn is_native(api_version: &str) -> bool {
    let group = group_of(api_version);
    !group.contains('.') || group.ends_with(".k8s.io")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_survive_any_shape() {
        for mut object in [
            json!(null),
            json!([1]),
            json!({"metadata": "text"}),
            json!({"metadata": {"labels": 3}}),
        ] {
            object.unset(&["metadata", "labels", "a"]);
            assert_eq!(object.label("a"), None);
            object.put(&["metadata", "labels", "a"], "b");
            assert_eq!(object, json!({"metadata": {"labels": {"a": "b"}}}));
        }
    }

    #[test]
    fn an_object_keeps_its_controller_and_its_other_owners() {
        let owner = |name| json!({"apiVersion": "x/v1", "kind": "X", "metadata": {"name": name, "uid": name}});
        let mut object = json!({"kind": "Disk", "metadata": {"name": "d", "ownerReferences": [{"uid": "plain"}]}});
        for _ in 0..2 {
            object.set_controller(&owner("first")).unwrap();
        }
        assert_eq!(object.items(OWNERS).len(), 2);
        let refusal = object.set_controller(&owner("second")).unwrap_err();
        assert_eq!(refusal.to_string(), "Disk d is controlled by X first");
        assert!(object.is_controlled_by(&owner("first")));
    }
}
