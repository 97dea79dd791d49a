//! The lists that an overview is made from. There are a few for each kind, however many objects it has.

use std::collections::{BTreeMap, HashMap, HashSet};

use crossplane_api::names::labels;
use crossplane_composition::lifecycle::is_protected;
use crossplane_object::{Reference, Unstructured};
use crossplane_view::Selection;
use serde_json::Value;

use crate::explain::facts::{EXTENSIONS, Facts, KnownKind, Role};
use crate::explain::{keys, resource_refs};

/// Which objects an overview is about.
#[derive(Clone, Copy)]
pub struct Filter<'a> {
    /// The one namespace to look at. A claim's XR and its resources count as the claim's namespace's.
    pub namespace: Option<&'a str>,
    /// A label selector, which may be empty.
    pub selector: &'a str,
    /// Where to look for someone who may not list in all namespaces.
    pub fallback_namespace: &'a str,
}

/// The objects of one kind in one namespace, or in all if that is empty.
struct Listed<'a> {
    objects: &'a [Value],
    namespace: &'a str,
}

impl<'a> Filter<'a> {
    /// Whether it leaves anything out.
    pub fn is_narrow(&self) -> bool {
        self.namespace.is_some() || !self.selector.is_empty()
    }

    fn list(
        &self,
        facts: &'a Facts,
        kind: &KnownKind,
        selection: &Selection,
    ) -> Option<Listed<'a>> {
        let mut namespace = self
            .namespace
            .filter(|_| kind.is_namespaced)
            .unwrap_or_default();
        if namespace.is_empty() && kind.is_namespaced && facts.is_refused(kind, "", selection) {
            namespace = self.fallback_namespace;
        }
        let objects = facts.select(kind, namespace, selection)?;
        Some(Listed { objects, namespace })
    }

    /// Those of a kind's `objects` that pass. The API server judges the selector, among the objects
    /// that have the label `required` if that is not empty.
    fn narrow(
        &self,
        facts: &'a Facts,
        kind: &KnownKind,
        required: &str,
        objects: &[&'a Value],
    ) -> Vec<&'a Value> {
        let is_inside = |it: &&Value| {
            let own = it.namespace().or(it.label(labels::CLAIM_NAMESPACE));
            self.namespace.is_none() || own == self.namespace
        };
        let mut passing: Vec<_> = objects.iter().copied().filter(is_inside).collect();
        if !self.selector.is_empty() {
            let terms = [required, self.selector]
                .into_iter()
                .filter(|it| !it.is_empty());
            let selection = metadata(terms.collect::<Vec<_>>().join(","));
            let matching = self.list(facts, kind, &selection).map(|it| it.objects);
            let matching = matching.into_iter().flatten();
            let matching: HashSet<_> = matching.map(|it| (it.namespace(), it.name())).collect();
            passing.retain(|it| matching.contains(&(it.namespace(), it.name())));
        }
        passing
    }

    /// The objects that pass, of a kind that belongs to no namespace, such as Provider.
    pub(super) fn shared(&self, facts: &'a Facts, api_version: &str, kind: &str) -> &'a [Value] {
        let selection = Selection {
            labels: self.selector.to_owned(),
            ..Selection::default()
        };
        let kind = facts
            .kind(api_version, kind)
            .filter(|_| self.namespace.is_none());
        kind.and_then(|it| facts.select(it, "", &selection))
            .unwrap_or_default()
    }
}

fn metadata(labels: String) -> Selection {
    Selection {
        labels,
        is_metadata_only: true,
        ..Selection::default()
    }
}

/// The claims, the XRs and the composed resources whose deletion has not ended.
#[derive(Default)]
pub(super) struct Listing<'a> {
    /// The claims and XRs that pass the filter.
    pub selected: Vec<&'a Value>,
    /// The leaving resources that pass it.
    pub leaving: Vec<&'a Value>,
    /// Whether there are kinds of claim or XR, and none could be listed.
    pub is_blind: bool,
    /// All that has been listed, since the cause of an object that passes may lie in one that does not.
    objects: HashMap<[String; 4], &'a Value>,
    /// For each kind of XR that could be listed, the namespace that the list covers.
    covered: HashMap<&'a str, &'a str>,
}

impl<'a> Listing<'a> {
    pub fn read(facts: &'a Facts, filter: &Filter<'a>) -> Self {
        let mut kinds: Vec<_> = facts
            .kinds()
            .filter(|it| it.role() != Role::Other)
            .collect();
        kinds.sort_by_key(|it| (it.role() != Role::Claim, &it.full_name));
        let mut listing = Self::default();
        for kind in &kinds {
            let Some(listed) = filter.list(facts, kind, &Selection::default()) else {
                continue;
            };
            listing.covered.insert(&kind.full_name, listed.namespace);
            let objects: Vec<_> = listed.objects.iter().collect();
            listing
                .selected
                .extend(filter.narrow(facts, kind, "", &objects));
            listing.index(&objects);
        }
        listing.is_blind = !kinds.is_empty() && listing.covered.is_empty();
        for kind in listing.composed_kinds(facts) {
            let leaving = listing.leaving_of(facts, filter, kind);
            if !leaving.is_empty() {
                listing
                    .leaving
                    .extend(filter.narrow(facts, kind, labels::COMPOSITE, &leaving));
                listing.index(&leaving);
            }
        }
        listing
    }

    fn index(&mut self, objects: &[&'a Value]) {
        let keyed = objects.iter().map(|it| (Reference::to(it).id(), *it));
        self.objects.extend(keyed);
    }

    /// The listed object that `holder` refers to. A namespaced holder may leave the namespace out.
    pub fn find(&self, holder: &Value, reference: &Reference) -> Option<&'a Value> {
        let beside = || Reference {
            namespace: holder.namespace().unwrap_or_default().to_owned(),
            ..reference.clone()
        };
        let found = self.objects.get(&reference.id());
        found.or_else(|| self.objects.get(&beside().id())).copied()
    }

    /// Whether an object's XR has gone. Only a Usage or a mark keeps the garbage collector from such an object.
    pub fn is_left_behind(&self, facts: &Facts, object: &Value) -> bool {
        let is_guarded = object.label(labels::IN_USE).is_some() || is_protected(object);
        let is_composed = object.label(labels::COMPOSITE).is_some();
        is_guarded && is_composed && self.has_lost_its_composite(facts, object)
    }

    /// Whether a list that would have the XR which controls this resource lacks it.
    pub fn has_lost_its_composite(&self, facts: &Facts, resource: &Value) -> bool {
        let Some(owner) = resource.controller() else {
            return false;
        };
        let Some(kind) = facts.kind(owner.api_version(), owner.kind()) else {
            return true;
        };
        let covered = self.covered.get(&*kind.full_name);
        let reference = Reference {
            name: owner.text(&["name"]).unwrap_or_default().to_owned(),
            ..Reference::to(owner)
        };
        covered.is_some_and(|it| it.is_empty() || Some(*it) == resource.namespace())
            && self
                .find(resource, &reference)
                .is_none_or(|it| owner["uid"] != it.uid())
    }

    /// The managed kinds, and the others that an XR or a Composition's template names.
    fn composed_kinds(&self, facts: &'a Facts) -> Vec<&'a KnownKind> {
        let referred = self.objects.values().flat_map(|it| resource_refs(it));
        let mut named: HashSet<_> = referred.map(|it| (it.api_version, it.kind)).collect();
        let compositions = facts.list(EXTENSIONS, "Composition", "", &[]);
        for composition in compositions.into_iter().flatten() {
            let spec = serde::Deserialize::deserialize(&composition["spec"]);
            let templates = spec.iter().flat_map(keys::templates);
            named.extend(templates.map(|it| (it.base.api_version().into(), it.base.kind().into())));
        }
        let named = named
            .iter()
            .filter_map(|(api_version, kind)| facts.kind(api_version, kind));
        let kinds = named.chain(facts.kinds().filter(|it| it.is_managed()));
        let kinds = kinds.filter(|it| it.role() == Role::Other);
        let once_each: BTreeMap<_, _> = kinds.map(|it| (&it.full_name, it)).collect();
        once_each.into_values().collect()
    }

    /// Whole objects are read only of a kind in whose metadata something is leaving.
    fn leaving_of(
        &self,
        facts: &'a Facts,
        filter: &Filter<'a>,
        kind: &KnownKind,
    ) -> Vec<&'a Value> {
        let is_leaving = |it: &&Value| it.is_deleting() || self.is_left_behind(facts, it);
        let leaving = |selection: &Selection| -> Vec<_> {
            let listed = filter.list(facts, kind, selection).map(|it| it.objects);
            listed.into_iter().flatten().filter(is_leaving).collect()
        };
        let mut selection = metadata(labels::COMPOSITE.to_owned());
        let found = leaving(&selection);
        // A Secret has no status that could say more.
        if found.is_empty() || kind.full_name == "secrets" {
            return found;
        }
        selection.is_metadata_only = false;
        leaving(&selection)
    }
}
