//! The keys that Compositions will publish, as far as their templates tell.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::{ComposedTemplate, CompositionSpec, Patch};
use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec as Definition, CompositeResourceScope as Scope,
};
use crossplane_composition::connection::Source;
use crossplane_composition::secret::is_allowed;
use crossplane_composition::{connection, patch};
use crossplane_object::{Unstructured, group_of};
use serde::Deserialize;
use serde_json::Value;

use super::managed::{declarations, mrd};
use super::section::{Entry, Section};
use crate::explain::facts::{EXTENSIONS, Facts, Role, XRD};
use crate::explain::keys::{
    NO_SECRET_IN_SCOPE, NO_TEMPLATE, NOT_ALLOWED, Reach, describe, has_templates, templates,
};
use crate::explain::tree::complaint;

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

pub(super) fn xrd(facts: &Facts, xrd: &Value) -> Option<Vec<Section>> {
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
        Reach::No => NO_TEMPLATE,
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

pub(super) fn composition(
    facts: &Facts,
    object: &Value,
    definition: Option<&Definition>,
) -> Option<Section> {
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
        let label = template.label(position);
        let details = template.connection_details.iter().enumerate();
        for (name, source) in details.filter_map(|(index, it)| connection::declared(index, it).ok())
        {
            let doubt = match source {
                _ if !is_legacy && spec.pipeline.is_empty() => {
                    Some((Reach::No, NO_SECRET_IN_SCOPE.to_owned()))
                }
                _ if !is_allowed(name, allowed) => Some((Reach::No, NOT_ALLOWED.to_owned())),
                Source::SecretKey(key) => {
                    doubt_about(facts, template, &label, key, patched.is_some())
                }
                _ => None,
            };
            // For an XR that has no Secret of its own, a function may compose one.
            let hope = if is_legacy {
                Reach::Yes
            } else {
                Reach::Unknown
            };
            let (published, missing_link) =
                doubt.map_or((hope, None), |(reach, why)| (reach, Some(why)));
            // Of two details with one name the later counts, if it has a value.
            if missing_link.is_none() || !keys.contains_key(name) {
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
            "It has no writeConnectionSecretsToNamespace, so only a composite resource that names its own Secret has one".into()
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
    let may_publish = !has_its_patches || may_name_outlet(template);
    if known.is_some_and(|it| it.role() == Role::Composite) {
        let nested = facts.definition(api_version, kind)?;
        let (reach, why) = doubt_about_nested(facts, &nested, key, may_publish)?;
        return Some((reach, format!("in {label}: {why}")));
    }
    if !may_publish {
        let why = format!("{label} has no spec.writeConnectionSecretToRef");
        return Some((Reach::No, why));
    }
    let declared = declarations(mrd(facts, &known?.full_name).found()?);
    (!declared.is_empty() && !declared.contains_key(key)).then(|| {
        (
            Reach::Unknown,
            format!("the definition of {kind} does not declare the key {key}"),
        )
    })
}

/// `has_outlet` says whether the template may give the nested XR a Secret or an entry.
fn doubt_about_nested(
    facts: &Facts,
    nested: &Definition,
    key: &str,
    has_outlet: bool,
) -> Option<(Reach, &'static str)> {
    if nested.scope != Scope::LegacyCluster {
        return Some((Reach::No, NO_SECRET_IN_SCOPE));
    }
    if !is_allowed(key, &nested.connection_secret_keys) {
        return Some((Reach::No, NOT_ALLOWED));
    }
    let giving: Vec<_> = (compositions(facts, nested)?.into_iter())
        .filter_map(|it| CompositionSpec::deserialize(&it["spec"]).ok())
        .filter(|it| may_give(it, key))
        .collect();
    if giving.is_empty() {
        return Some((Reach::No, "none of its Compositions gives it"));
    }
    let gives_secret = |it: &CompositionSpec| it.write_connection_secrets_to_namespace.is_some();
    let why = "its Composition has no writeConnectionSecretsToNamespace, so only a secret store would pass it on";
    (!has_outlet && !giving.iter().any(gives_secret)).then_some((Reach::Unknown, why))
}

/// Whether a template's base or one of its patches names a Secret, or an entry of a store.
fn may_name_outlet(template: &ComposedTemplate) -> bool {
    const FIELDS: [&str; 2] = ["writeConnectionSecretToRef", "publishConnectionDetailsTo"];
    let patches = template.patches.iter().filter(|it| it.reads_composite());
    let targets = patches.filter_map(Patch::target);
    FIELDS.into_iter().any(|field| {
        template.base.text(&["spec", field, "name"]).is_some()
            || targets.clone().any(|it| it == "spec" || it.contains(field))
    })
}

fn may_give(spec: &CompositionSpec, key: &str) -> bool {
    let templates = templates(spec);
    let mut details = templates.iter().flat_map(|it| &it.connection_details);
    !opaque_steps(spec).is_empty()
        || details.any(|it| connection::declared(0, it).is_ok_and(|(name, _)| name == key))
}

/// The steps of which nothing is known before they run.
fn opaque_steps(spec: &CompositionSpec) -> Vec<&str> {
    let opaque = (spec.pipeline.iter()).filter(|it| !it.input.as_ref().is_some_and(has_templates));
    opaque.map(|it| it.step.as_str()).collect()
}
