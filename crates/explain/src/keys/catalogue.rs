//! The keys that a Composition, an XRD or a managed kind will have, before anything runs.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::{ComposedTemplate, CompositionSpec, PatchType};
use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec as Definition, CompositeResourceScope as Scope,
};
use crossplane_composition::connection::{self, Source};
use crossplane_composition::object::{Unstructured, group_of};
use crossplane_composition::{patch, secret};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    NO_SECRET_IN_SCOPE, NOT_ALLOWED, Reach, describe, has_templates, is_allowed, keys_of, templates,
};
use crate::facts::{EXTENSIONS, Facts, KnownKind, Lookup, Role, XRD, reference};
use crate::tree::complaint;

const MRD: (&str, &str) = (
    "apiextensions.crossplane.io/v1alpha1",
    "ManagedResourceDefinition",
);
/// Each Secret takes a request, and resources of one kind mostly have the same keys.
const SAMPLE: usize = 100;

/// Keys, by what would publish them.
#[derive(Debug, Serialize)]
pub struct Catalogue {
    /// One for each Composition, or for the kind.
    pub sections: Vec<Section>,
}

/// The keys of one Composition or kind.
#[derive(Debug, Serialize)]
pub struct Section {
    /// What it is about.
    pub subject: String,
    /// The keys, in order.
    pub keys: Vec<Entry>,
    /// What the list cannot tell, and what holds for all of it.
    pub notes: Vec<String>,
}

/// One key.
#[derive(Debug, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Entry {
    /// Of a Composition.
    Composed {
        /// Its name.
        name: String,
        /// The template that gives it.
        resource: Option<String>,
        /// Where that resource has it.
        source: Option<String>,
        /// Whether it will be in the XR's Secret.
        published: Reach,
        /// Why not, or why that is in doubt.
        missing_link: Option<String>,
    },
    /// Of a managed kind.
    Managed {
        /// Its name.
        name: String,
        /// What the definition says of it, if that declares it.
        description: Option<String>,
        /// In how many live resources' Secrets it is.
        seen_on: usize,
    },
}

/// The catalogue of a Composition, a revision, an XRD or a ManagedResourceDefinition. Other objects have none.
pub fn of_definition(facts: &Facts, object: &Value) -> Option<Catalogue> {
    if group_of(object.api_version()) != group_of(EXTENSIONS) {
        return None;
    }
    let spec = &object["spec"];
    let sections = match object.kind() {
        "Composition" | "CompositionRevision" => vec![composition(facts, object, None)?],
        XRD => xrd(facts, object)?,
        kind if kind == MRD.1 => {
            let version = spec
                .items(&["versions"])
                .iter()
                .find_map(|it| it.text(&["name"]))?;
            let api_version = format!("{}/{version}", spec.text(&["group"])?);
            vec![managed(
                facts,
                &api_version,
                spec["names"].kind(),
                object.name(),
            )]
        }
        _ => return None,
    };
    Some(Catalogue { sections })
}

/// The catalogue of a kind of claim, XR or managed resource. It is empty if the XRD cannot be seen.
/// Kubernetes' and Crossplane's own kinds have none.
pub fn of_kind(facts: &Facts, kind: &KnownKind) -> Option<Catalogue> {
    let group = group_of(&kind.api_version);
    let is_built_in = !group.contains('.')
        || group.ends_with(".k8s.io")
        || matches!(
            group.strip_suffix(".crossplane.io"),
            Some("apiextensions" | "ops" | "pkg" | "protection" | "secrets")
        );
    let found = match kind.role() {
        Role::Other if is_built_in => return None,
        Role::Other => {
            return Some(Catalogue {
                sections: vec![managed(
                    facts,
                    &kind.api_version,
                    &kind.kind,
                    &kind.full_name,
                )],
            });
        }
        Role::Composite => facts
            .get(&reference(EXTENSIONS, XRD, "", &kind.full_name))
            .found(),
        Role::Claim => facts
            .list(EXTENSIONS, XRD, "", &[])
            .unwrap_or_default()
            .iter()
            .find(|it| {
                it["spec"]["group"] == group && it["spec"]["claimNames"].kind() == kind.kind
            }),
    };
    Some(Catalogue {
        sections: found.and_then(|it| xrd(facts, it)).unwrap_or_default(),
    })
}

/// The Compositions that an XRD's XRs can have, if those can be seen.
fn compositions<'a>(facts: &'a Facts, definition: &Definition) -> Option<Vec<&'a Value>> {
    let enforced = definition.enforced_composition_ref.as_ref();
    let all = facts.list(EXTENSIONS, "Composition", "", &[])?;
    let own = all.iter().filter(|it| {
        let r#type = &it["spec"]["compositeTypeRef"];
        (group_of(r#type.api_version()), r#type.kind())
            == (&*definition.group, &*definition.names.kind)
            && enforced.is_none_or(|enforced| enforced.name == it.name())
    });
    Some(own.collect())
}

fn xrd(facts: &Facts, xrd: &Value) -> Option<Vec<Section>> {
    let definition = Definition::deserialize(&xrd["spec"]).ok()?;
    let all = compositions(facts, &definition);
    let own = all.iter().flatten();
    let mut sections: Vec<_> = own
        .filter_map(|it| composition(facts, it, Some(&definition)))
        .collect();
    let mut notes = Vec::from_iter(complaint(xrd));
    if sections.is_empty() {
        notes.push(
            if all.is_some() {
                "It has no Composition"
            } else {
                "Its Compositions cannot be seen"
            }
            .into(),
        );
    }
    if !notes.is_empty() {
        let listed = definition
            .connection_secret_keys
            .iter()
            .filter(|_| sections.is_empty());
        let keys = listed.map(|it| unsupplied(it, Reach::Unknown)).collect();
        sections.insert(
            0,
            Section {
                subject: format!("{XRD} {}", xrd.name()),
                keys,
                notes,
            },
        );
    }
    Some(sections)
}

fn unsupplied(name: &str, published: Reach) -> Entry {
    let link = match published {
        Reach::No => "the XRD lists it, but no template's connectionDetails gives it",
        _ => "the XRD lists it, and nothing is known to give it",
    };
    Entry::Composed {
        name: name.to_owned(),
        resource: None,
        source: None,
        published,
        missing_link: Some(link.into()),
    }
}

fn composition(facts: &Facts, object: &Value, definition: Option<&Definition>) -> Option<Section> {
    let spec = CompositionSpec::deserialize(&object["spec"]).ok()?;
    let r#type = &spec.composite_type_ref;
    let definition = definition
        .cloned()
        .or_else(|| facts.definition(&r#type.api_version, &r#type.kind));
    let allowed = definition
        .as_ref()
        .map_or(&[][..], |it| &it.connection_secret_keys);
    let is_legacy = definition
        .as_ref()
        .is_none_or(|it| it.scope == Scope::LegacyCluster);
    let templates = templates(&spec);
    // A function's templates come without their patches.
    let patched = patch::inline_patch_sets(&spec.patch_sets, &spec.resources)
        .ok()
        .filter(|_| spec.pipeline.is_empty());

    let mut keys = BTreeMap::new();
    for (position, template) in patched.as_ref().unwrap_or(&templates).iter().enumerate() {
        let label = (template.name.clone()).unwrap_or_else(|| format!("resource {}", position + 1));
        let details = template.connection_details.iter().enumerate();
        for (name, source) in details.filter_map(|(index, it)| connection::declared(index, it).ok())
        {
            let doubt = match source {
                _ if !is_legacy => Some((Reach::No, NO_SECRET_IN_SCOPE.to_owned())),
                _ if !is_allowed(name, allowed) => Some((Reach::No, NOT_ALLOWED.to_owned())),
                Source::SecretKey(key) => {
                    doubt_about(facts, template, &label, key, patched.is_some())
                }
                _ => None,
            };
            let (published, missing_link) =
                doubt.map_or((Reach::Yes, None), |(reach, why)| (reach, Some(why)));
            // Of two details with one name the later counts, if it has a value.
            if published == Reach::Yes || !keys.contains_key(name) {
                let (resource, source) = (Some(label.clone()), Some(describe(source)));
                keys.insert(
                    name.to_owned(),
                    Entry::Composed {
                        name: name.to_owned(),
                        resource,
                        source,
                        published,
                        missing_link,
                    },
                );
            }
        }
    }

    let opaque = opaque_steps(&spec);
    for name in allowed {
        let reach = if opaque.is_empty() {
            Reach::No
        } else {
            Reach::Unknown
        };
        keys.entry(name.clone())
            .or_insert_with(|| unsupplied(name, reach));
    }
    let notes = [
        (definition.is_none()).then(|| format!("The XRD of {} cannot be seen, and may leave keys out", r#type.kind)),
        (!is_legacy).then(|| format!("{} is not of scope LegacyCluster, so it has no connection Secret", r#type.kind)),
        (is_legacy && !opaque.is_empty()).then(|| format!("What these steps add is known only once they run: {}", opaque.join(", "))),
        (is_legacy && !keys.is_empty() && spec.write_connection_secrets_to_namespace.is_none()).then(|| {
            "It has no writeConnectionSecretsToNamespace, so only a composite resource that names its own Secret publishes anything".into()
        }),
    ];
    Some(Section {
        subject: format!("{} {}", object.kind(), object.name()),
        keys: keys.into_values().collect(),
        notes: notes.into_iter().flatten().collect(),
    })
}

/// What speaks against a template's resource having a key in its Secret.
fn doubt_about(
    facts: &Facts,
    template: &ComposedTemplate,
    label: &str,
    key: &str,
    has_its_patches: bool,
) -> Option<(Reach, String)> {
    let (api_version, kind) = (template.base.api_version(), template.base.kind());
    let known = facts.kind(api_version, kind);
    if known.is_some_and(|it| it.role() == Role::Composite) {
        let nested = facts.definition(api_version, kind)?;
        let why = if nested.scope != Scope::LegacyCluster {
            NO_SECRET_IN_SCOPE
        } else if !is_allowed(key, &nested.connection_secret_keys) {
            NOT_ALLOWED
        } else if !compositions(facts, &nested)?
            .into_iter()
            .any(|it| may_give(it, key))
        {
            "none of its Compositions gives it"
        } else {
            return None;
        };
        return Some((Reach::No, format!("in {label}: {why}")));
    }

    let may_name_secret = template.patches.iter().any(|it| {
        let target = it.to_field_path.as_ref().or(it.from_field_path.as_ref());
        matches!(
            it.r#type,
            PatchType::FromCompositeFieldPath | PatchType::CombineFromComposite
        ) && target.is_some_and(|it| it == "spec" || it.contains("writeConnectionSecretToRef"))
    });
    if has_its_patches
        && !may_name_secret
        && template
            .base
            .text(&["spec", "writeConnectionSecretToRef", "name"])
            .is_none()
    {
        return Some((
            Reach::No,
            format!("{label} has no spec.writeConnectionSecretToRef"),
        ));
    }
    let declared = declarations(
        facts
            .get(&reference(MRD.0, MRD.1, "", &known?.full_name))
            .found()?,
    );
    (!declared.is_empty() && !declared.contains_key(key)).then(|| {
        (
            Reach::Unknown,
            format!("the definition of {kind} does not declare the key {key}"),
        )
    })
}

fn may_give(composition: &Value, key: &str) -> bool {
    CompositionSpec::deserialize(&composition["spec"]).is_ok_and(|spec| {
        let templates = templates(&spec);
        let mut details = templates.iter().flat_map(|it| &it.connection_details);
        !opaque_steps(&spec).is_empty()
            || details.any(|it| connection::declared(0, it).is_ok_and(|(name, _)| name == key))
    })
}

/// The steps of which nothing is known before they run.
fn opaque_steps(spec: &CompositionSpec) -> Vec<&str> {
    let opaque = (spec.pipeline.iter()).filter(|it| !it.input.as_ref().is_some_and(has_templates));
    opaque.map(|it| it.step.as_str()).collect()
}

/// The keys that a ManagedResourceDefinition declares, with their descriptions.
fn declarations(mrd: &Value) -> BTreeMap<&str, &str> {
    let details = mrd.items(&["spec", "connectionDetails"]).iter();
    details
        .filter_map(|it| {
            Some((
                it.text(&["name"])?,
                it.text(&["description"]).unwrap_or_default(),
            ))
        })
        .collect()
}

fn managed(facts: &Facts, api_version: &str, kind: &str, full_name: &str) -> Section {
    let mrd = facts.get(&reference(MRD.0, MRD.1, "", full_name));
    let declared = mrd.found().map(declarations).unwrap_or_default();
    let resources = facts.list(api_version, kind, "", &[]).unwrap_or_default();
    let addresses: Vec<_> = resources.iter().filter_map(secret::address).collect();
    let secrets: Vec<_> = (addresses.iter().take(SAMPLE))
        .filter_map(|at| facts.secret(*at).found())
        .collect();

    let mut counts: BTreeMap<_, _> = declared.keys().map(|key| (*key, 0)).collect();
    for key in secrets.iter().flat_map(|it| keys_of(it)) {
        *counts.entry(key).or_default() += 1;
    }
    let entry = |(name, seen_on): (&str, usize)| Entry::Managed {
        name: name.to_owned(),
        description: declared.get(name).map(|it| (*it).to_owned()),
        seen_on,
    };
    let about_definition = match mrd {
        Lookup::Found(_) if declared.is_empty() => {
            Some("Its ManagedResourceDefinition declares no keys")
        }
        Lookup::Absent => Some("It has no ManagedResourceDefinition to declare keys"),
        _ => None,
    };
    let sample = format!(
        "Resources seen: {}. Of those, naming a Secret: {}. Secrets read: {}",
        resources.len(),
        addresses.len(),
        secrets.len()
    );
    Section {
        subject: full_name.to_owned(),
        keys: counts.into_iter().map(entry).collect(),
        notes: about_definition
            .map(String::from)
            .into_iter()
            .chain([sample])
            .collect(),
    }
}
