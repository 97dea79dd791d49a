//! What the XRs and claims among some files would compose, with no cluster.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_composition::composite::Composite;
use crossplane_object::problem::Problem;
use crossplane_object::text::printable;
use crossplane_object::{OWNERS, Reference, Unstructured, owner_reference};
use serde::Serialize;
use serde_json::Value;

use crate::finding;
use crate::finding::{Finding, Severity};
use crate::functions::Functions;
use crate::manifest::Document;
use crate::mask::Secrets;
use crate::owner_conflicts::{Holding, OwnerConflicts};
use crate::presentable::{document, presentable};
use crate::source::{Id, Source};
use crate::stage::Stage;
use crate::trace::Entry;
use crate::tree::{Reach, Tree};
use crate::unwanted::is_released;
use crate::world::{Settings, World, load_catalogue};
use crossplane_engine::StoreError;
use crossplane_engine::memory::{Written, normalise};

/// The answer, with its secrets masked.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendering {
    /// Each XR, followed by what it composes.
    objects: Vec<Value>,
    /// The observed resources that are no longer wanted.
    deleted: Vec<Reference>,
    /// Those that go once other resources can be written, or have gone.
    deleted_later: Vec<Staying>,
    /// Those that stay until a person acts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    held: Vec<Staying>,
    /// Those that lose their owner, and are not deleted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    released: Vec<Reference>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    trace: Vec<Trace>,
    /// What admission would refuse, what would fail, and what is doubtful.
    pub findings: Vec<Finding>,
}

/// An unwanted resource that is not deleted at once.
#[derive(Debug, Serialize)]
struct Staying {
    #[serde(flatten)]
    resource: Reference,
    condition: String,
}

/// The last reconcile of one XR.
#[derive(Debug, Serialize)]
struct Trace {
    composite: Reference,
    composition: String,
    entries: Vec<Entry>,
}

/// `observed` are the objects that are taken to exist already.
pub async fn render(
    documents: &[Document],
    observed: &[Document],
    settings: &Settings,
    functions: &Functions,
    is_traced: bool,
) -> Result<Rendering, StoreError> {
    let source = Source::files(observed.iter().map(|it| {
        let mut object = it.object.clone();
        normalise(&mut object);
        object
    }));
    let opened = functions.open(documents, &source, settings).await;
    let mut world = World::new(&source, settings, load_catalogue(&source).await?);
    opened.equip(&mut world);
    let mut stage = Stage::new(world, &opened.documents).await?;
    stage.findings.extend(opened.findings.clone());
    // With no XR among the files, an object of an unknown kind was probably meant as one.
    let refuses_all = stage.composites.is_empty();
    stage.refuse_unknown_kinds(refuses_all).await?;
    let mut rendering = Rendering::default();
    if !stage.is_refused() {
        let subjects: HashSet<_> = stage.composites.iter().map(Reference::id).collect();
        for document in observed {
            if !subjects.contains(&Reference::to(&document.object).id()) {
                adopt(&mut stage, document).await?;
            }
        }
        let (mut shown, mut owner_conflicts) = (HashSet::new(), OwnerConflicts::default());
        for xr in &stage.composites {
            if shown.insert(xr.id()) {
                let reach = Reach::All { is_traced };
                let tree = Tree::settle(stage.world.fork(), functions, vec![xr.clone()], reach);
                let tree = Box::pin(tree).await;
                (rendering.findings).extend(owner_conflicts.enter(Holding::all_in(&tree.world)));
                rendering.add(tree, xr, &mut shown).await?;
            }
        }
    }
    rendering.findings.splice(..0, stage.take_findings());
    rendering.findings.sort_by_key(|it| it.severity);
    Ok(rendering)
}

/// Ties an observed resource to the XR that its controller reference names, or else to the only one.
async fn adopt(stage: &mut Stage<'_>, document: &Document) -> Result<(), StoreError> {
    let Some(stored) = stage.world.get(&Reference::to(&document.object)).await? else {
        return Ok(());
    };
    if stored.annotation(COMPOSITION_RESOURCE_NAME).is_none() {
        return Ok(());
    }
    let mut owner = match stage.world.parent(&stored) {
        Some(parent) => stage.world.get(&parent).await?,
        None => None,
    };
    if let (None, [only]) = (&owner, &stage.composites[..])
        && stored.controller().is_none_or(|it| it.kind() == only.kind)
    {
        owner = stage.world.get(only).await?;
    }
    let definition = |xr: &Arc<Value>| {
        stage
            .world
            .catalogue()
            .composite(xr.api_version(), xr.kind())
    };
    let Some((definition, owner)) = owner.as_ref().and_then(definition).zip(owner) else {
        let message = "name none of the composite resources, so none observes it";
        stage.tell(
            Severity::Warning,
            document,
            &Problem::invalid("metadata.ownerReferences", message),
        );
        return Ok(());
    };

    let mut resource = Value::clone(&stored);
    let others = stored
        .items(OWNERS)
        .iter()
        .filter(|it| it["controller"] != true);
    resource.put(
        OWNERS,
        others
            .cloned()
            .chain([owner_reference(&owner, true)])
            .collect::<Value>(),
    );
    if let Some(namespace) = owner.namespace() {
        resource.put_default(&["metadata", "namespace"], namespace);
    }
    let mut xr = Composite::new(Value::clone(&owner), definition.xrd.spec.scope);
    let mut references = xr.crossplane_spec().unwrap_or_default().resource_refs;
    let reference = Reference::to(&resource);
    if !references.iter().any(|it| it.id() == reference.id()) {
        references.push(reference);
    }
    xr.set_references(references.into_iter().map(Into::into).collect());
    let store = &stage.world.store;
    store.put(
        resource.clone(),
        store.read(&Reference::to(&resource)).await?.as_deref(),
    );
    store.put(xr.object().clone(), Some(&owner));
    Ok(())
}

impl Rendering {
    async fn add(
        &mut self,
        mut tree: Tree<'_>,
        root: &Reference,
        shown: &mut HashSet<Id>,
    ) -> Result<(), StoreError> {
        let (mut objects, mut traces, mut next) = (Vec::new(), Vec::new(), vec![root.clone()]);
        let mut findings = tree.findings();
        findings.extend(tree.postponed().into_iter().map(|(xr, it)| Finding {
            severity: Severity::Warning,
            location: None,
            subject: xr.to_string(),
            message: format!(
                "{} is not rendered, since it is created {}; --observed can give a status",
                it.name, it.condition
            ),
        }));
        self.add_removals(&tree).await;
        while let Some(reference) = next.pop() {
            let Some(object) = tree.world.get(&reference).await? else {
                continue;
            };
            let dependents = tree.world.dependents(&object).into_iter().rev();
            next.extend(dependents.filter(|it| shown.insert(it.id())));
            let is_composite = tree.members.contains_key(&reference.id());
            let shape = tree
                .world
                .store
                .shape(object.api_version(), object.kind())
                .await?;
            findings.extend(tree.world.unknown_kind(&object).await?);
            objects.push(presentable(
                &object,
                shape.filter(|_| is_composite).map(|it| it.status_schema),
            ));
            let outcome = tree.members.remove(&reference.id()).map(|it| it.outcome);
            traces.extend(outcome.filter(|it| !it.trace.is_empty()).map(|it| Trace {
                composite: reference,
                composition: it.composition.unwrap_or_default(),
                entries: it.trace,
            }));
        }

        let secrets = if tree.world.settings.shows_secrets {
            Secrets::default()
        } else {
            tree.world.secrets().clone()
        };
        for object in &mut objects {
            secrets.object(object);
        }
        (traces.iter_mut().flat_map(|it| &mut it.entries)).for_each(|it| it.mask(&secrets));
        for finding in &mut findings {
            finding.message = secrets.text(&finding.message);
        }
        self.objects.extend(objects);
        self.trace.extend(traces);
        self.findings.extend(findings);
        Ok(())
    }

    async fn add_removals(&mut self, tree: &Tree<'_>) {
        for Written { reference, object } in tree.world.store.written() {
            match object {
                None => self.deleted.push(reference),
                Some(object) if is_released(&object) => self.released.push(reference),
                Some(_) => {}
            }
        }
        for (unwanted, _) in tree.unwanted().await.into_values() {
            let (resource, condition) = (unwanted.reference.clone(), unwanted.condition());
            match unwanted.held_by() {
                _ if unwanted.is_kept => self.released.push(resource),
                Some(_) => self.held.push(Staying {
                    resource,
                    condition,
                }),
                None => self.deleted_later.push(Staying {
                    resource,
                    condition,
                }),
            }
        }
    }

    /// 0 if all is well, 1 if anything would be refused or fail, and 2 if a function could not be run.
    pub fn exit_code(&self) -> u8 {
        match finding::worst(&self.findings) {
            Some(Severity::Unknown) => 2,
            Some(Severity::Error) => 1,
            Some(Severity::Warning) | None => 0,
        }
    }

    /// The objects as YAML documents, after comments with the deletions and the trace.
    pub fn yaml(&self) -> String {
        let now = self.deleted.iter().map(|it| format!("DELETE {it}"));
        let later = self
            .deleted_later
            .iter()
            .map(|it| format!("DELETE {}, {}", it.resource, it.condition));
        let held = self
            .held
            .iter()
            .map(|it| format!("DELETE {}, held {}", it.resource, it.condition));
        let released = self.released.iter().map(|it| format!("release {it}"));
        let mut comments: Vec<_> = now.chain(later).chain(held).chain(released).collect();
        for trace in &self.trace {
            comments.push(format!(
                "{}, with Composition {}",
                trace.composite, trace.composition
            ));
            let mut within = None;
            for entry in &trace.entries {
                if within.replace(&entry.within) != Some(&entry.within) {
                    comments.push(format!("  {}", entry.within));
                }
                comments.push(format!("    {}: {}", entry.field, entry.action));
                comments.extend(entry.changes.iter().map(|it| format!("      {it}")));
                comments.extend(entry.remarks.iter().map(|it| format!("      {it}")));
            }
        }
        let comments = comments.iter().map(|it| format!("# {}\n", printable(it)));
        comments.chain(self.objects.iter().map(document)).collect()
    }
}
