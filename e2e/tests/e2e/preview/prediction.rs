//! `diff` says exactly what the controller then does, whatever the edit.
//!
//! `PREVIEW_SEED` and `PREVIEW_ROUNDS` change the run.

use std::collections::{BTreeMap, BTreeSet};
use std::env;

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Platform, Role, Scope, Shared, merged, shared, stand_in_crd};
use crossplane_object::fieldpath::{Path, Segment};
use crossplane_testkit::eventually;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{diff, run};

/// A template's name fixes its kind. The two aliases name one object.
const NAMES: [&str; 6] = ["map-1", "map-2", "gadget", "alias-1", "alias-2", "nested"];
const ROLE: &str = "/metadata/annotations/crossplane.io~1composition-resource-name";

/// Each leaf that differs, as it was and as it is.
type Fields = BTreeMap<String, [Value; 2]>;
/// What happens to each object. A new one goes by its place in the tree, since its name is not known before.
type Changes = BTreeMap<String, (String, Fields)>;

/// A Composition in the making.
struct Design {
    platform: Platform,
    is_pipeline: bool,
    templates: BTreeMap<&'static str, Value>,
    round: usize,
}

impl Design {
    fn composition(&self) -> Value {
        let templates = self.templates.values().cloned();
        let composition = if self.is_pipeline {
            let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": templates.collect::<Value>()});
            let function = json!({"name": "function-patch-and-transform"});
            (self.platform).pipeline(
                "main",
                [json!({"step": "only", "functionRef": function, "input": input})],
            )
        } else {
            self.platform.composition("main", templates)
        };
        // Without consent, each round would wait for the brake.
        let metadata = json!({"labels": {"round": self.round.to_string()}, "annotations": {"crossplane.io/allow-removal": "*"}});
        merged(composition, &json!({"metadata": metadata}))
    }

    fn set(&mut self, name: &'static str, rng: &mut Rng, inner: &Platform) {
        let mut template = self.platform.config_map(name);
        let mut patches = template.items("/patches").to_vec();
        let mut pick = |values: Value| rng.choice(values.items("")).cloned().unwrap_or_default();
        let format = |format: Value| json!([{"type": "string", "string": {"type": "Format", "fmt": format}}]);
        patches[0]["transforms"] = format(pick(json!(["%s", "x-%s"])));
        let varied = match name {
            "gadget" => {
                patches[0]["toFieldPath"] = "spec.value".into();
                let ports = pick(
                    json!([null, [{"port": 80}], [{"port": 80}, {"port": 53, "protocol": "UDP"}]]),
                );
                let spec = json!({"size": pick(json!([null, 3, 5])), "tags": pick(json!([null, ["a"], ["b", "a"]])), "ports": ports});
                json!({"apiVersion": inner.api_version(), "kind": "Gadget", "data": null, "spec": spec})
            }
            "nested" => {
                patches.truncate(1);
                patches[0]["toFieldPath"] = "spec.value".into();
                json!({"apiVersion": inner.api_version(), "kind": "XApp", "data": null})
            }
            _ => {
                patches.extend_from_slice(pick(json!([
                    [],
                    [{"type": "ToCompositeFieldPath", "fromFieldPath": "data.value", "toFieldPath": "status.note"}],
                    [{"fromFieldPath": "status.note", "toFieldPath": "data.note"}],
                ])).items(""));
                json!({"data": {"a": pick(json!([null, "1", "2"])), "b": pick(json!([null, "1"]))}})
            }
        };
        if name.starts_with("alias") {
            self.templates
                .retain(|other, _| !other.starts_with("alias"));
            patches.push(json!({"fromFieldPath": "metadata.name", "toFieldPath": "metadata.name", "transforms": format("%s-fixed".into())}));
        }
        let labels = pick(
            json!([{}, {"metadata": {"labels": {"tier": "a"}}}, {"metadata": {"labels": {"tier": "b"}}}]),
        );
        template["patches"] = patches.into();
        template = merged(
            merged(template, &json!({"base": varied})),
            &json!({"base": labels}),
        );
        self.templates.insert(name, template);
    }

    fn edit(&mut self, rng: &mut Rng, inner: &Platform) {
        let is_outer = self.platform.group() != inner.group();
        self.round += 1;
        self.templates.remove("refused");
        self.is_pipeline ^= rng.u8(..4) == 0;
        for _ in 0..rng.u8(2..5) {
            let name = NAMES[rng.usize(..if is_outer { NAMES.len() } else { 3 })];
            if rng.u8(..3) == 0 && self.templates.len() > 1 {
                self.templates.remove(name);
            } else {
                self.set(name, rng, inner);
            }
        }
        if is_outer && rng.u8(..6) == 0 {
            let number = json!({"base": {"data": {"a": 1}}});
            self.templates.insert(
                "refused",
                merged(self.platform.config_map("refused"), &number),
            );
        }
    }
}

/// The XRs of two platforms and their resources, by UID.
async fn snapshot(
    cluster: &Shared,
    [outer, inner]: [&Design; 2],
) -> Result<BTreeMap<String, Value>> {
    let (outer, inner) = (&outer.platform, inner.platform.api_version());
    let mut all = Vec::new();
    for (api_version, kind) in [
        (&*outer.api_version(), "XApp"),
        (&inner, "XApp"),
        (&inner, "Gadget"),
        ("v1", "ConfigMap"),
    ] {
        all.extend(cluster.list(api_version, kind).await?);
    }
    all.retain(|it| {
        it.text("/metadata/labels/crossplane.io~1composite")
            .starts_with(outer.namespace())
    });
    Ok(all
        .into_iter()
        .map(|it| (it.uid().to_owned(), it))
        .collect())
}

/// The same, once every XR has acted on its present revision, and nothing is half deleted.
async fn at_rest(cluster: &Shared, designs: [&Design; 2]) -> Result<BTreeMap<String, Value>> {
    let revisions = cluster
        .list("apiextensions.crossplane.io/v1", "CompositionRevision")
        .await?;
    let all = snapshot(cluster, designs).await?;
    for object in all.values() {
        ensure!(
            !object.is_deleting(),
            "{} is being deleted",
            object["metadata"]["name"]
        );
        let Some(design) = designs.iter().find(|it| {
            object["kind"] == "XApp" && object["apiVersion"] == it.platform.api_version()
        }) else {
            continue;
        };
        let machinery = object.machinery();
        let is_current = |it: &Value| {
            it["metadata"]["name"] == machinery["compositionRevisionRef"]["name"]
                && (it.text("/metadata/labels/round").parse() == Ok(design.round)
                    || machinery["compositionUpdatePolicy"] == "Manual")
        };
        let has_acted =
            object.condition("Synced")["observedGeneration"] == object["metadata"]["generation"];
        let has_all = object.resource_refs().iter().all(|reference| {
            reference.kind == "ConfigMap"
                || all
                    .values()
                    .any(|it| it["metadata"]["name"] == reference.name)
        });
        ensure!(
            revisions.iter().any(is_current) && has_acted && has_all,
            "{object}"
        );
    }
    Ok(all)
}

fn flatten(value: &Value, path: &mut Vec<Segment>, leaves: &mut BTreeMap<String, Value>) {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, it)| (Segment::Field(name.clone()), it))
            .collect(),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            (0..).map(Segment::Index).zip(items).collect()
        }
        leaf => {
            return drop(leaves.insert(
                path.iter().cloned().collect::<Path>().to_string(),
                leaf.clone(),
            ));
        }
    };
    for (segment, child) in children {
        path.push(segment);
        flatten(child, path, leaves);
        path.pop();
    }
}

/// Whether `diff` is meant to show a field.
fn is_shown(path: &str, is_new: bool) -> bool {
    let kept_track_of = [
        "status",
        "resourceRefs",
        "compositionRevisionRef",
        "managedFields",
        "resourceVersion",
        "generation",
        "finalizers",
        "unrequested-change",
    ];
    let names_it = [
        "apiVersion",
        "kind",
        "metadata.name",
        "generateName",
        "uid",
        "creationTimestamp",
        "ownerReferences",
        "[crossplane.io/",
    ];
    let has = |word: &&str| path.contains(*word);
    !(kept_track_of.iter().any(has) || (is_new && names_it.iter().any(has)))
}

fn observed(before: &BTreeMap<String, Value>, after: &BTreeMap<String, Value>) -> Changes {
    let mut changes = Changes::new();
    for uid in before.keys().chain(after.keys()) {
        let (old, new) = (before.get(uid), after.get(uid));
        let leaves = [old, new].map(|object| {
            let mut leaves = BTreeMap::new();
            object.inspect(|it| flatten(it, &mut Vec::new(), &mut leaves));
            leaves
        });
        let paths = leaves
            .iter()
            .flat_map(BTreeMap::keys)
            .filter(|it| is_shown(it, old.is_none()));
        let values = |path: &String| {
            leaves
                .each_ref()
                .map(|it| it.get(path).cloned().unwrap_or_default())
        };
        let fields: Fields = paths
            .map(|it| (it.clone(), values(it)))
            .filter(|(_, [old, new])| old != new)
            .collect();
        let name =
            |object: &Value| format!("{} {}", object.text("/kind"), object.text("/metadata/name"));
        match (old, new) {
            (Some(old), None) => drop(changes.insert(name(old), ("delete".into(), Fields::new()))),
            (Some(old), _) if !fields.is_empty() => {
                drop(changes.insert(name(old), ("change".into(), fields)));
            }
            (None, Some(new)) => {
                let owner = |it: &&Value| after.get(it.text("/metadata/ownerReferences/0/uid"));
                let mut place: Vec<_> = std::iter::successors(Some(new), owner)
                    .map(|it| it.pointer(ROLE).unwrap_or(&it["metadata"]["name"]))
                    .collect();
                place.reverse();
                changes.insert(json!(place).to_string(), ("create".into(), fields));
            }
            _ => {}
        }
    }
    changes
}

fn predicted(diff: &Value) -> Changes {
    let mut changes = Changes::new();
    for tree in diff.items("/composites") {
        for change in tree.items("/changes") {
            let key = match change.text("/action") {
                "create" => {
                    json!([&[tree["composite"]["name"].clone()], change.items("/role")].concat())
                        .to_string()
                }
                "deleteLater" => continue,
                _ => format!(
                    "{} {}",
                    change.text("/resource/kind"),
                    change.text("/resource/name")
                ),
            };
            let field = |it: &Value| {
                (
                    it.text("/path").to_owned(),
                    [it["before"].clone(), it["after"].clone()],
                )
            };
            let fields = change.items("/fields").iter().map(field).collect();
            changes.insert(key, (change.text("/action").to_owned(), fields));
        }
    }
    changes
}

/// A kind with defaults, and with a list whose items are merged by key.
async fn define_gadget(cluster: &Shared, platform: &Platform) -> Result<()> {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let port = json!({"type": "object", "required": ["port"], "properties": {"port": number, "protocol": {"type": "string", "default": "TCP"}}});
    let ports = json!({"type": "array", "items": port, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["port"]});
    let spec = json!({"value": text, "size": {"type": "integer", "default": 3}, "tags": {"type": "array", "items": text}, "ports": ports});
    let mut crd = stand_in_crd(&platform.api_version(), "Gadget");
    crd["spec"]["scope"] = "Namespaced".into();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}}});
    cluster.apply(&crd).await?;
    eventually("the schema to be published", || async {
        let request = http::Request::get(format!("/openapi/v3/apis/{}", platform.api_version()));
        ensure!(
            cluster
                .client()
                .request_text(request.body(Vec::new())?)
                .await?
                .contains("Gadget")
        );
        Ok(())
    })
    .await
}

async fn edits_do_what_was_predicted(name: &str, scope: Scope, is_pipeline: bool) -> Result<()> {
    let setting = |name, default: u64| env::var(name).map_or(Ok(default), |it| it.parse());
    let seed = setting("PREVIEW_SEED", 1)? * 2 + u64::from(is_pipeline);
    let (cluster, mut rng) = (shared().await?, Rng::with_seed(seed));
    let nested = Platform::scoped(&format!("in-{name}"), scope);
    let [mut outer, mut inner] =
        [Platform::scoped(name, scope), nested.clone()].map(|platform| Design {
            platform,
            is_pipeline,
            templates: BTreeMap::new(),
            round: 0,
        });
    define_gadget(&cluster, &nested).await?;
    for (design, names) in [
        (&mut inner, &NAMES[1..3]),
        (&mut outer, &["map-1", "gadget", "alias-1", "nested"]),
    ] {
        design.platform.install(&cluster).await?;
        for name in names {
            design.set(name, &mut rng, &nested);
        }
        cluster.apply(&design.composition()).await?;
    }
    let manual = json!({"compositionUpdatePolicy": "Manual"});
    let manual = if scope == Scope::LegacyCluster {
        manual
    } else {
        json!({"crossplane": manual})
    };
    for (value, spec) in [("a", json!({})), ("b", json!({})), ("pinned", manual)] {
        let xr = outer.platform.composite(
            &format!("{name}-{value}"),
            merged(spec, &json!({"value": value})),
        );
        let xr = cluster.apply(&xr).await?;
        cluster
            .until_condition(&xr, "Ready", crate::support::READY)
            .await?;
    }

    let flags = Role::flags()?;
    let preview = async |designs: [&Design; 2]| {
        let command = diff(&cluster.local().kubeconfig(), &["--output=json", &flags[1]])?;
        let ended = run(command, json!(designs.map(Design::composition))).await?;
        ensure!(ended.errors.is_empty(), "{ended:?}");
        Ok((ended.code, serde_json::from_str::<Value>(&ended.output)?))
    };
    let mut before = eventually("the first XRs to settle", || async {
        let (code, answer) = preview([&outer, &inner]).await?;
        ensure!(code == 0, "{answer}");
        at_rest(&cluster, [&outer, &inner]).await
    })
    .await?;

    let mut actions = BTreeSet::new();
    for round in 0..setting("PREVIEW_ROUNDS", 12)? {
        // Edits of both at once would race.
        let edited = if round % 3 == 1 {
            &mut inner
        } else {
            &mut outer
        };
        edited.edit(&mut rng, &nested);
        let composition = edited.composition();
        let (code, answer) = preview([&outer, &inner]).await?;
        let about = format!("round {round} of seed {seed}, {composition}, to be as in {answer}");
        assert_eq!(
            code,
            if outer.templates.contains_key("refused") {
                2
            } else {
                1
            },
            "{about}"
        );
        assert_eq!(answer["summary"]["pinned"], 1, "{about}");

        let expected = predicted(&answer);
        cluster.apply(&composition).await?;
        before = eventually(&about, || async {
            let after = at_rest(&cluster, [&outer, &inner]).await?;
            let actual = observed(&before, &after);
            let keys = actual.keys().chain(expected.keys());
            let mut wrong = keys
                .map(|it| (it, actual.get(it), expected.get(it)))
                .filter(|it| it.1 != it.2);
            let wrong = wrong.next();
            ensure!(
                wrong.is_none(),
                "what was done, and what was predicted: {wrong:?}"
            );
            Ok(after)
        })
        .await?;
        actions.extend(expected.into_values().map(|(action, _)| action));
    }
    assert_eq!(actions.len(), 3, "the edits must create, change and delete");
    Ok(())
}

#[tokio::test]
async fn edits_of_legacy_templates_do_what_was_predicted() -> Result<()> {
    edits_do_what_was_predicted("foretold", Scope::LegacyCluster, false).await
}

#[tokio::test]
async fn edits_of_namespaced_pipelines_do_what_was_predicted() -> Result<()> {
    edits_do_what_was_predicted("foreseen", Scope::Namespaced, true).await
}
