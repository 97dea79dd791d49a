//! Which XRs the files affect.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_composition::composite::Composite;
use crossplane_composition::selection::SelectionRequest;
use crossplane_engine::select::{Choice, select};
use crossplane_engine::{LeaderState, Query};
use crossplane_object::problem::Problem;
use crossplane_object::{Reference, Unstructured};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::Change;
use crate::brake::awaits_consent;
use crate::finding::Severity;
use crate::manifest::Document;
use crate::source::Id;
use crate::stage::{Role, Stage};
use crate::tree::DEEPEST;
use crate::world::World;
use crossplane_engine::memory::{SharedObject, XrdEntry};

/// The affected XRs of one tree.
pub struct AffectedTree {
    pub root: Reference,
    pub seeds: Vec<Reference>,
}

/// The XRs of an edited Composition that would not follow it.
#[derive(Debug, Default, Serialize)]
pub struct LeftOut {
    pub pinned: Vec<Reference>,
    pub paused: Vec<Reference>,
}

pub async fn affected_trees(stage: &mut Stage<'_>, left_out: &mut LeftOut) -> Vec<AffectedTree> {
    let mut seeds = stage.composites.clone();
    let applied = stage.applied.iter().map(|it| {
        let is_edited = Change::of_file(it).is_some();
        (it.document, it.role, Arc::clone(&it.after), is_edited)
    });
    for (document, role, object, is_edited) in applied.collect::<Vec<_>>() {
        if is_edited && let Some(doubt) = doubt(role, &object, &stage.world) {
            stage.tell(Severity::Warning, document, &doubt);
        }
        if role == Role::Package && object.kind() == "Function" && is_edited {
            seeds.extend(callers(stage, document, left_out).await);
        }
        let spec = &object["spec"];
        let catalogue = stage.world.catalogue();
        let definition = match role {
            Role::Composition | Role::Revision => catalogue.composite(
                spec["compositeTypeRef"].api_version(),
                spec["compositeTypeRef"].kind(),
            ),
            Role::Xrd => catalogue.composite(
                &format!("{}/", spec.text(&["group"]).unwrap_or_default()),
                spec["names"].kind(),
            ),
            _ => None,
        };
        let Some(definition) = definition else {
            continue;
        };
        for stored in instances(stage, document, &definition).await {
            let reference = definition.reference(stored.namespace(), stored.name());
            if role == Role::Xrd && is_edited {
                tell_if_invalid(stage, document, &reference, &stored).await;
            }
            let choice = choice_of(&stage.world, &definition, &stored).await;
            let list = match choice.filter(|it| it.composition == object.name()) {
                _ if stored.is_deleting() => continue,
                None if role == Role::Composition => continue,
                // A Composition's consent also reaches the XRs that are pinned.
                Some(choice)
                    if role == Role::Composition
                        && choice.is_pinned
                        && !awaits_consent(&stored) =>
                {
                    &mut left_out.pinned
                }
                _ if stored.is_paused() => &mut left_out.paused,
                _ => &mut seeds,
            };
            list.push(reference);
        }
    }

    let mut seen = HashSet::new();
    for list in [&mut seeds, &mut left_out.pinned, &mut left_out.paused] {
        list.retain(|it| seen.insert(it.id()));
    }
    let mut affected_trees = BTreeMap::<Id, AffectedTree>::new();
    for seed in seeds {
        let root = root_of(&stage.world, &seed).await;
        let tree = affected_trees.entry(root.id()).or_insert(AffectedTree {
            root,
            seeds: Vec::new(),
        });
        tree.seeds.push(seed);
    }
    affected_trees.into_values().collect()
}

/// The XRs whose pipelines call the Function in a document, whichever revision they have.
async fn callers(
    stage: &mut Stage<'_>,
    document: &Document,
    left_out: &mut LeftOut,
) -> Vec<Reference> {
    let (catalogue, name) = (stage.world.catalogue(), document.object.name());
    let calls = |it: &SharedObject| {
        it.object
            .items(&["spec", "pipeline"])
            .iter()
            .any(|step| step["functionRef"]["name"] == name)
    };
    let compositions = catalogue.query(Query::Compositions);
    let revisions = compositions
        .iter()
        .flat_map(|it| catalogue.query(Query::RevisionsOf(it.object.name())));
    let (mut definitions, mut calling) = (BTreeMap::new(), HashSet::new());
    for revision in revisions.filter(calls) {
        let r#type = &revision.object["spec"]["compositeTypeRef"];
        definitions.extend(
            catalogue
                .composite(r#type.api_version(), r#type.kind())
                .map(|it| (it.reference(None, "").id(), it)),
        );
        calling.insert(revision.object.name().to_owned());
    }
    let mut all = Vec::new();
    for definition in definitions.values() {
        for stored in instances(stage, document, definition).await {
            let choice = choice_of(&stage.world, definition, &stored).await;
            if choice.is_some_and(|it| calling.contains(&it.revision.name)) && !stored.is_deleting()
            {
                let list = if stored.is_paused() {
                    &mut left_out.paused
                } else {
                    &mut all
                };
                list.push(definition.reference(stored.namespace(), stored.name()));
            }
        }
    }
    all
}

/// Names an XR that the XRD in a document would refuse. The API server keeps it, and refuses edits of what is wrong.
async fn tell_if_invalid(
    stage: &mut Stage<'_>,
    document: &Document,
    xr: &Reference,
    stored: &Value,
) {
    let Ok(Some(shape)) = stage.world.store.shape(&xr.api_version, &xr.kind).await else {
        return;
    };
    let mut object = stored.clone();
    object.unset(&["status"]);
    shape.conform(&mut object);
    let mut secrets = stage.world.secrets().clone();
    secrets.add_leaves(&object["spec"]);
    for problem in shape.check(&object, None) {
        // A rule's message may quote a value, and nothing tells yet which are secret.
        let message = format!(
            "{xr} would be invalid: {}: {}",
            problem.field,
            secrets.text(&problem.message)
        );
        stage.tell(
            Severity::Warning,
            document,
            &Problem::invalid("spec.versions", message),
        );
    }
}

/// What an XR would compose with, if anything.
async fn choice_of(world: &World<'_>, definition: &XrdEntry, xr: &Value) -> Option<Choice> {
    let xr = Composite::new(xr.clone(), definition.xrd.spec.scope);
    let spec = xr.crossplane_spec().unwrap_or_default();
    let request = SelectionRequest::of(&spec, &definition.xrd.spec);
    let selected = select(&world.store, &LeaderState::default(), &request, &xr).await;
    selected.ok().map(|it| it.choice)
}

/// What a preview cannot follow of an object's edit.
fn doubt(role: Role, object: &Value, world: &World) -> Option<Problem> {
    match role {
        Role::Other => Some(Problem::invalid(
            "kind",
            "functions see it, but XRs are not searched for those that use it",
        )),
        Role::Composite => {
            let claim = Reference::deserialize(&object["spec"]["claimRef"]).ok();
            let writer = claim.or_else(|| world.parent(object))?;
            let message = format!("{writer} will put back the fields that it sets");
            Some(Problem::invalid("spec", message))
        }
        _ => None,
    }
}

/// The XRs of a kind that can be seen. What cannot is told of the document that asks for them.
async fn instances(
    stage: &mut Stage<'_>,
    document: &Document,
    definition: &XrdEntry,
) -> Vec<Arc<Value>> {
    let namespace = stage.world.settings.namespace.as_str();
    let Reference {
        api_version, kind, ..
    } = &definition.reference(None, "");
    let mut found = stage.world.store.list(api_version, kind, None).await;
    let mut gap =
        (found.as_ref().err()).map(|unreadable| format!("its XRs are not previewed: {unreadable}"));
    if let Err(unreadable) = found.clone()
        && definition.xrd.spec.scope == Scope::Namespaced
        && let Ok(some) = stage
            .world
            .store
            .list(api_version, kind, Some(namespace))
            .await
    {
        gap = Some(format!(
            "only the XRs in namespace {namespace} are previewed: {unreadable}"
        ));
        found = Ok(some);
    }
    let mut found = found.unwrap_or_default();
    if definition.xrd.spec.converts() && found.iter().any(|it| it.api_version() != api_version) {
        gap = Some(format!(
            "its XRs are not previewed: the cluster cannot convert them to {api_version} yet"
        ));
        found.clear();
    }
    if let Some(gap) = gap {
        stage.tell(Severity::Unknown, document, &Problem::invalid("spec", gap));
    }
    found
}

/// The outermost XR that can be seen.
pub async fn root_of(world: &World<'_>, xr: &Reference) -> Reference {
    let (mut root, mut next) = (xr.clone(), Some(xr.clone()));
    for _ in 0..DEEPEST {
        let Some(reference) = next.take() else { break };
        if let Ok(Some(object)) = world.get(&reference).await {
            (root, next) = (reference, world.parent(&object));
        }
    }
    root
}
