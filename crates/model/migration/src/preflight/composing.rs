//! Checks of Compositions and their revisions.

use std::collections::BTreeSet;

use crossplane_api::apiextensions::composition::Composition;
use crossplane_api::names::{label_value, labels};
use crossplane_composition::hash::Hashes;
use crossplane_composition::validation::structure;
use crossplane_object::{Reference, Unstructured};
use serde::Deserialize;
use serde_json::{Value, json};

use super::report::{Findings, detailed, listed, those};
use super::{Inventory, Subject};
use crate::Release;
use crate::guard::Field;
use crate::uses::CompositionOutline;

const STEPS: &[&str] = &["spec", "pipeline"];
const STORE: &[&str] = &["spec", "publishConnectionDetailsWithStoreConfigRef"];
const MOST_STEPS_IN_V2: usize = 99;

pub(super) fn check(cluster: &Inventory, to: Release, findings: &mut Findings) {
    match to {
        Release::Ours => for_ours(cluster, findings),
        Release::V2_3 | Release::V2_4 | Release::V2_5 => for_v2(cluster, findings),
        Release::V1_20 => for_v1(cluster, findings),
    }
    findings.changes(
        "new-revision",
        those(cluster.all("Composition"), |it| is_hashed_otherwise(cluster, it, to)),
        &format!("The latest revision of these Compositions does not have the hash that {to} computes, so another revision with the same content takes its place. Composite resources with the Automatic policy move to it."),
        None,
    );
    if matches!(to, Release::V1_20 | Release::V2_3) {
        findings.breaks(
            "uncontrolled-resources",
            uncontrolled(cluster),
            "These resources have no controller, as after a restore. We leave one alone while nothing asks for it, and upstream deletes it.",
            "Let their composite resources adopt them. Take any other out of `resourceRefs`.",
        );
    }
}

fn uncontrolled(cluster: &Inventory) -> Vec<Subject> {
    let loose: BTreeSet<_> = cluster
        .uncontrolled
        .iter()
        .map(Reference::identity)
        .collect();
    let mut subjects = Vec::new();
    for composite in cluster.every_composite() {
        for reference in &composite.composed {
            let [group, kind, namespace, name] = reference.identity();
            // A namespaced composite leaves its own out, and a cluster-scoped kind may be given one.
            let own = composite.subject.namespace.as_deref().unwrap_or(namespace);
            let mut places = [own, ""].into_iter();
            let found = places.find(|&it| loose.contains(&[group, kind, it, name]));
            subjects.extend(found.map(|namespace| Subject {
                kind: kind.to_owned(),
                namespace: (!namespace.is_empty()).then(|| namespace.to_owned()),
                name: name.to_owned(),
                detail: Some(format!("of {}", composite.subject)),
            }));
        }
    }
    subjects
}

fn needs(object: &Value, field: Field) -> bool {
    CompositionOutline::of(object).fields.contains(&field)
}

fn is_unfit_for_v2(object: &Value) -> bool {
    needs(object, Field::Resources)
}

/// The Compositions that are unfit for v2, and the composite resources that refer to such a revision.
fn unfit_for_v2(cluster: &Inventory) -> Vec<Subject> {
    let revisions = cluster.all("CompositionRevision").iter();
    let doomed = revisions.filter(|it| is_unfit_for_v2(it));
    let doomed: BTreeSet<_> = doomed.map(Unstructured::name).collect();
    let composites = cluster.every_composite().filter_map(|it| {
        let revision = it.revision.as_deref().filter(|it| doomed.contains(it))?;
        Some(it.subject.clone().with(format!("uses revision {revision}")))
    });
    let compositions = those(cluster.all("Composition"), is_unfit_for_v2);
    compositions.into_iter().chain(composites).collect()
}

fn for_v2(cluster: &Inventory, findings: &mut Findings) {
    let compositions = cluster.all("Composition");
    findings.breaks(
        "resources-mode",
        unfit_for_v2(cluster),
        "Upstream v2 reads Resources mode, or a lack of steps, as an empty pipeline, and deletes everything that was composed with it.",
        "Convert each Composition to a pipeline, or delete it if nothing uses it. Then move each composite resource to a revision that is a pipeline.",
    );
    findings.breaks(
        "too-many-steps",
        detailed(compositions, |it| {
            let steps = it.items(STEPS).len();
            (steps > MOST_STEPS_IN_V2).then(|| format!("{steps} steps"))
        }),
        "Upstream v2 refuses a Composition with more than 99 steps, so these could not be edited or created again.",
        "Merge steps, or move some to a nested composite resource.",
    );
    let lacks_secret = |step: &Value| {
        let mut credentials = step.items(&["credentials"]).iter();
        credentials.any(|it| it["source"] != "Secret" || it["secretRef"].is_null())
    };
    findings.breaks(
        "credentials-source",
        detailed(compositions, |it| steps_that(it, lacks_secret)),
        "Upstream v2 refuses credentials that do not come from a Secret, so these Compositions could get no new revision.",
        "Remove those credentials from the steps.",
    );
}

fn for_v1(cluster: &Inventory, findings: &mut Findings) {
    let compositions = cluster.all("Composition");
    findings.breaks(
        "implied-mode",
        those(compositions, |it| {
            it["spec"]["mode"].is_null() && !it.items(STEPS).is_empty()
        }),
        "Upstream v1.20 takes a Composition without a mode for one in Resources mode, so these pipelines would stop.",
        "Set `mode: Pipeline`.",
    );
    let requires = |step: &Value| {
        let lists = step["requirements"].as_object().into_iter().flatten();
        lists
            .map(|(_, list)| list)
            .any(|it| !it.items(&[]).is_empty())
    };
    findings.breaks(
        "step-requirements",
        detailed(compositions_in_use(cluster), |it| steps_that(it, requires)),
        "Upstream v1.20 drops the `requirements` of steps. A function that goes without them may desire fewer resources, and the rest are deleted.",
        "Have the functions ask for what they need themselves, and remove `requirements`.",
    );
}

fn for_ours(cluster: &Inventory, findings: &mut Findings) {
    let hides = cluster.release().is_some_and(Release::is_v2);
    if hides {
        findings.breaks(
            "hidden-resources",
            unfit_for_v2(cluster),
            "These use Resources mode, which is left from v1 and which upstream v2 runs as an empty pipeline. Here the templates come back, if they are still stored, and are composed again.",
            "Convert each Composition to a pipeline, or delete it. Move each composite resource to a revision that is a pipeline.",
        );
    }
    let compositions = cluster.all("Composition").iter();
    let visible = compositions.filter(|it| !(hides && is_unfit_for_v2(it)));
    findings.changes(
        "faulty-composition",
        detailed(visible, |it| match Composition::deserialize(it) {
            Ok(typed) => structure(&typed.spec).err().map(|it| it.to_string()),
            Err(error) => Some(error.to_string()),
        }),
        "An edit of these Compositions is refused until it mends them. Their composite resources report an error, and lose nothing.",
        Some("Mend them."),
    );
}

/// The Compositions, and the revisions that composite resources refer to.
pub(super) fn compositions_in_use(cluster: &Inventory) -> impl Iterator<Item = &Value> {
    let composites = cluster.every_composite();
    let used: BTreeSet<_> = composites.filter_map(|it| it.revision.as_deref()).collect();
    let revisions = cluster.all("CompositionRevision").iter();
    let revisions = revisions.filter(move |it| used.contains(it.name()));
    cluster.all("Composition").iter().chain(revisions)
}

pub(super) fn steps_that(object: &Value, holds: impl Fn(&Value) -> bool) -> Option<String> {
    let steps = object.items(STEPS).iter().filter(|it| holds(it));
    listed(steps.map(|it| format!("step {}", it.text(&["step"]).unwrap_or_default())))
}

fn is_hashed_otherwise(cluster: &Inventory, composition: &Value, to: Release) -> bool {
    let revisions = cluster.all("CompositionRevision").iter();
    let name = label_value(composition.name());
    let own = revisions.filter(|it| it.label(labels::COMPOSITION_NAME) == Some(&name));
    let latest = own.max_by_key(|it| it["spec"]["revision"].as_i64());
    let Some(label) = latest.and_then(|it| it.label(labels::COMPOSITION_HASH)) else {
        return false;
    };
    // The Composition as the target release's schema shows it, so that a new revision's hash is that release's own.
    let mut seen = composition.clone();
    if to < Release::V2_5 {
        if needs(composition, Field::Function) {
            return false;
        }
        seen.unset(&["spec", "deletionPolicy"]);
    }
    match to {
        Release::Ours => {}
        Release::V1_20 => seen.put_default(STORE, json!({"name": "default"})),
        _ if is_unfit_for_v2(composition) => return false,
        _ => {
            for path in [STORE, &["spec", "resources"], &["spec", "patchSets"]] {
                seen.unset(path);
            }
        }
    }
    Composition::deserialize(seen).is_ok_and(|it| match (Hashes::of(&it), to) {
        (hashes, Release::Ours) => !hashes.matches(label),
        (hashes, _) => hashes.label() != label,
    })
}
