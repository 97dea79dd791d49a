//! What happens to one object.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossplane_api::names::annotations::{
    COMPOSITION_RESOURCE_NAME, DEPENDED_ON, RELEASED_BY, UNREQUESTED_CHANGE,
};
use crossplane_api::names::{finalizers, labels};
use crossplane_composition::lifecycle::annotation_path;
use crossplane_object::{ANNOTATIONS, OWNERS, Reference, Unstructured};
use serde::Serialize;
use serde_json::{Value, json};

use crate::fields;
use crate::fields::{Baseline, Field};
use crate::reconcile::Postponed;
use crate::stage::{Applied, BOOKKEEPING, NOT_APPLIED};
use crate::tree::{DEEPEST, Tree};
use crate::unwanted::{HeldBy, Unwanted, is_released};
use crate::world::World;
use crossplane_engine::StoreError;

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Delete,
    /// Once a person has ended the hold.
    DeleteHeld,
    /// Once other resources of its XR can be written, or have gone.
    DeleteLater,
    /// The object loses its owner, and stays.
    Release,
    Create,
    /// Once the resources that it depends on are ready.
    CreateLater,
    Change,
}

impl Action {
    pub fn of_unwanted(unwanted: &Unwanted) -> Self {
        match unwanted.held_by() {
            _ if unwanted.is_kept => Self::Release,
            Some(_) => Self::DeleteHeld,
            None => Self::DeleteLater,
        }
    }

    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteHeld | Self::DeleteLater)
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub action: Action,
    pub resource: Reference,
    /// Its name in its Composition, after those of the nested XRs above it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub role: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    /// What else a deletion means.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<HeldBy>,
    /// When the change is made, or for how long it is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The name that the same object has had in its Composition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// The XR that composes it.
    #[serde(skip)]
    pub parent: Option<Reference>,
}

impl Change {
    fn new(action: Action, resource: Reference) -> Self {
        Self {
            action,
            resource,
            role: Vec::new(),
            fields: Vec::new(),
            caveat: None,
            held_by: None,
            condition: None,
            renamed_from: None,
            parent: None,
        }
    }

    async fn of_object(action: Action, object: &Value, world: &World<'_>) -> Self {
        let is_composed = object.annotation(COMPOSITION_RESOURCE_NAME).is_some();
        Self {
            role: role(object, world).await,
            caveat: caveat(object).filter(|_| action.deletes()),
            parent: world.parent(object).filter(|_| is_composed),
            ..Self::new(action, Reference::to(object))
        }
    }

    /// It has no fields: their author knows them, and nothing tells which are secret.
    pub fn of_file(applied: &Applied) -> Option<Self> {
        let action = match &applied.before {
            None => Action::Create,
            Some(before) if content(before) == content(&applied.after) => return None,
            Some(_) => Action::Change,
        };
        Some(Self::new(action, Reference::to(&applied.after)))
    }

    pub async fn of_unwanted(unwanted: &Unwanted, object: &Value, world: &World<'_>) -> Self {
        Self {
            held_by: unwanted.held_by(),
            condition: Some(unwanted.condition()),
            ..Self::of_object(Action::of_unwanted(unwanted), object, world).await
        }
    }

    /// The deletion of an object that is in the `namespace` of another deletion.
    pub async fn with_namespace(namespace: &Self, object: &Value, world: &World<'_>) -> Self {
        Self {
            caveat: Some("with its namespace"),
            held_by: namespace.held_by,
            condition: namespace.condition.clone(),
            ..Self::of_object(namespace.action, object, world).await
        }
    }

    /// `None` if the XR itself goes.
    pub async fn of_postponed(
        postponed: &Postponed,
        xr: &Reference,
        world: &World<'_>,
    ) -> Option<Self> {
        let mut role = role(&*world.get(xr).await.ok()??, world).await;
        role.push(postponed.name.clone());
        Some(Self {
            role,
            condition: Some(postponed.condition.clone()),
            parent: Some(xr.clone()),
            ..Self::new(Action::CreateLater, postponed.resource.clone())
        })
    }
}

/// An object as it is, and as a tree's reconciles have left it.
pub struct Edit {
    pub reference: Reference,
    before: Option<Arc<Value>>,
    after: Option<Arc<Value>>,
}

pub async fn edits(tree: &Tree<'_>) -> Result<Vec<Edit>, StoreError> {
    let written = tree.world.store.written();
    let written = written.iter().map(|it| &it.reference);
    let all = tree.members.values().map(|it| &it.reference).chain(written);
    let mut edits = Vec::new();
    for reference in all
        .map(|it| (it.id(), it))
        .collect::<BTreeMap<_, _>>()
        .into_values()
    {
        // The reconcile of an XR that cannot be read has said so.
        let Ok(after) = tree.world.get(reference).await else {
            continue;
        };
        let before = tree.world.source.get(reference).await?;
        if let Some(before) = &before {
            tree.world.secrets().learn(before);
        }
        edits.push(Edit {
            reference: reference.clone(),
            before,
            after,
        });
    }
    Ok(edits)
}

impl Edit {
    pub fn is_visible(&self) -> bool {
        self.before != self.after
            && self.before.as_deref().map(content) != self.after.as_deref().map(content)
    }

    /// `sent` is what the object would be without the files.
    pub async fn change(
        &self,
        sent: Option<&Value>,
        trust: Baseline,
        world: &World<'_>,
    ) -> Option<Change> {
        let (action, object, fields) = match (self.before.as_deref(), self.after.as_deref()) {
            (None, None) => return None,
            (Some(before), None) => (Action::Delete, before, Vec::new()),
            (Some(before), Some(after)) if is_released(after) && !is_released(before) => {
                (Action::Release, before, Vec::new())
            }
            (None, Some(after)) => (
                Action::Create,
                after,
                fields::between(&json!({}), &substance(after)),
            ),
            (Some(before), Some(after)) => {
                let [live, sent, new] = [before, sent.unwrap_or(before), after].map(content);
                let fields = fields::between(&fields::as_sent(&live, &sent, &new, trust), &new);
                (
                    Action::Change,
                    after,
                    Some(fields).filter(|it| !it.is_empty())?,
                )
            }
        };
        let [former, name] = [self.before.as_deref(), Some(object)]
            .map(|it| it?.annotation(COMPOSITION_RESOURCE_NAME));
        Some(Change {
            resource: self.reference.clone(),
            fields,
            renamed_from: former
                .filter(|_| name.is_some() && name != former)
                .map(str::to_owned),
            ..Change::of_object(action, object, world).await
        })
    }
}

fn caveat(deleted: &Value) -> Option<&'static str> {
    match (deleted.api_version(), deleted.kind()) {
        _ if deleted.label(labels::IN_USE).is_some() => Some("once no Usage protects it"),
        ("v1", "Namespace") => Some("with all that is in it"),
        (_, "CustomResourceDefinition" | "CompositeResourceDefinition") => {
            Some("with all objects of its kind")
        }
        _ => None,
    }
}

async fn role(object: &Value, world: &World<'_>) -> Vec<String> {
    let name = |object: &Value| match object.annotation(COMPOSITION_RESOURCE_NAME) {
        None if object.kind() == "Secret" && object.controller().is_some() => {
            Some("connection details".to_owned())
        }
        name => name.map(str::to_owned),
    };
    let (mut names, mut parent) = (Vec::from_iter(name(object)), world.parent(object));
    for _ in 0..DEEPEST {
        let Some(reference) = parent.take() else {
            break;
        };
        let found = match world.get(&reference).await {
            Ok(None) => world.source.get(&reference).await,
            found => found,
        };
        if let Ok(Some(xr)) = found {
            names.extend(name(&xr));
            parent = world.parent(&xr);
        }
    }
    names.reverse();
    names
}

/// An object without its status, and without what the API server and the controllers keep track of.
fn content(object: &Value) -> Value {
    let mut content = object.clone();
    for path in BOOKKEEPING.into_iter().chain(NOT_APPLIED) {
        content.unset(path);
    }
    for key in [DEPENDED_ON, RELEASED_BY, UNREQUESTED_CHANGE] {
        content.unset(&annotation_path(key));
    }
    if content.at(ANNOTATIONS) == &json!({}) {
        content.unset(ANNOTATIONS);
    }
    if content.has_finalizer(finalizers::COMPOSITE) {
        content.unset(&["metadata", "finalizers"]);
        for crossplane_spec in [&["spec"][..], &["spec", "crossplane"]] {
            let field = |name| [crossplane_spec, &[name]].concat();
            content.unset(&field("resourceRefs"));
            if content.at(&field("compositionUpdatePolicy")) != "Manual" {
                content.unset(&field("compositionRevisionRef"));
            }
        }
    }
    content
}

/// The [`content`] of a new object, without what names it and ties it to its XR.
fn substance(object: &Value) -> Value {
    let mut substance = content(object);
    for path in [
        &["apiVersion"][..],
        &["kind"],
        &["metadata", "name"],
        &["metadata", "generateName"],
        &["metadata", "namespace"],
        &["metadata", "labels", labels::COMPOSITE],
        &["metadata", "labels", labels::CLAIM_NAME],
        &["metadata", "labels", labels::CLAIM_NAMESPACE],
        &["metadata", "annotations", COMPOSITION_RESOURCE_NAME],
        &["spec", "claimRef"],
        OWNERS,
    ] {
        substance.unset(path);
    }
    for path in [&["metadata", "labels"][..], ANNOTATIONS, &["metadata"]] {
        if substance.at(path) == &json!({}) {
            substance.unset(path);
        }
    }
    substance
}
