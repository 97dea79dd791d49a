//! Small packages of our own, and the steps of installing them.

use std::fmt::Write;

use anyhow::{Context, Result};
use crossplane_testkit::Image;
use serde_json::{Map, Value, json};

use crate::{Cluster, NAMESPACE, ObjectExt, Ref, merged, stand_in_crd};

/// Names a package, a revision or another object of their group.
pub fn pkg(kind: &str, name: &str) -> Ref {
    let is_stable =
        ["Provider", "Function", "Configuration"].contains(&kind.trim_end_matches("Revision"));
    Ref::new(
        if is_stable {
            "pkg.crossplane.io/v1"
        } else {
            "pkg.crossplane.io/v1beta1"
        },
        kind,
        name,
    )
}

/// A CRD as a provider packages it, whose objects may hold anything.
pub fn crd(group: &str, kind: &str) -> Value {
    stand_in_crd(&format!("{group}/v1"), kind)
}

/// The `package.yaml` of a provider that starts safely, with ten CRDs of about 50 kB of YAML in each
/// group `serviceN.NAME.example.org`.
pub fn large_provider(name: &str, count: usize) -> Result<String> {
    let mut yaml = format!(
        "apiVersion: meta.pkg.crossplane.io/v1\nkind: Provider\nmetadata:\n  name: {name}\nspec:\n  capabilities: [safe-start]\n"
    );
    for number in 0..count {
        let field = |index| {
            let description = format!("Sets option {index} of service {number}. ").repeat(8);
            (
                format!("field{index}"),
                json!({"type": "string", "description": description}),
            )
        };
        let half =
            json!({"type": "object", "properties": (0..72).map(field).collect::<Map<_, _>>()});
        let mut definition = crd(
            &format!("service{}.{name}.example.org", number / 10),
            &format!("Thing{number}"),
        );
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {"spec": half, "status": half}});
        definition["spec"]["names"]["categories"] = json!(["managed"]);
        write!(yaml, "---\n{}", serde_saphyr::to_string(&definition)?)?;
    }
    Ok(yaml)
}

/// The documents of a package.
#[derive(Clone, Debug)]
pub struct Package {
    meta: Value,
    objects: Vec<Value>,
}

impl Package {
    /// An empty Provider, Function or Configuration.
    pub fn new(kind: &str) -> Self {
        let meta = json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": kind, "metadata": {"name": "packaged"}});
        Self {
            meta,
            objects: Vec::new(),
        }
    }

    /// Merges something into the document that describes it.
    #[must_use]
    pub fn describing(mut self, patch: &Value) -> Self {
        self.meta = merged(self.meta, patch);
        self
    }

    /// Makes it depend on packages of one kind, each given as a source and a constraint.
    #[must_use]
    pub fn needing(self, kind: &str, dependencies: &[(&str, &str)]) -> Self {
        let stated = |(source, version): &(&str, &str)| json!({kind.to_lowercase(): source, "version": version});
        self.describing(
            &json!({"spec": {"dependsOn": dependencies.iter().map(stated).collect::<Vec<_>>()}}),
        )
    }

    #[must_use]
    pub fn with(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        self.objects.extend(objects);
        self
    }

    /// The package's image. The `label` sets it apart from others with the same documents.
    pub fn image(&self, label: &str) -> Image {
        let documents: Vec<_> = [&self.meta]
            .into_iter()
            .chain(&self.objects)
            .map(|it| format!("{it:#}"))
            .collect();
        Image::package(&format!("{}\n---\n# {label}\n", documents.join("\n---\n")))
    }

    /// Pushes it as `path:tag` to the registry at `address`, and returns the reference.
    pub async fn push(&self, address: &str, name: &str) -> Result<String> {
        let reference = format!("{address}/{name}");
        self.image(name).push(&reference).await?;
        Ok(reference)
    }
}

impl Cluster {
    /// Creates or edits a package, with more fields for its spec.
    pub async fn install_package(&self, package: &Ref, reference: &str, spec: Value) -> Result<()> {
        let spec = merged(json!({"package": reference}), &spec);
        let object = json!({"apiVersion": package.api_version, "kind": package.kind, "metadata": {"name": package.name}, "spec": spec});
        self.apply(&object).await.map(drop)
    }

    /// Waits until a package has a revision for what it now asks for.
    pub async fn revision_of(&self, package: &Ref) -> Result<Ref> {
        let is_current = |it: &Value| {
            it["status"]["currentIdentifier"] == it["spec"]["package"]
                && it.condition("Installed")["observedGeneration"] == it["metadata"]["generation"]
        };
        let stored = self
            .until(package, "to have a revision", is_current)
            .await?;
        let name = stored["status"]["currentRevision"]
            .as_str()
            .context("no revision")?;
        Ok(pkg(&format!("{}Revision", package.kind), name))
    }

    /// Waits until a package's present revision has installed its objects.
    pub async fn until_established(&self, package: &Ref) -> Result<Ref> {
        let revision = self.revision_of(package).await?;
        self.until(&revision, "to be established", |it| {
            let condition = it.condition("RevisionHealthy");
            condition["status"] == "True"
                && condition["observedGeneration"] == it["metadata"]["generation"]
        })
        .await?;
        Ok(revision)
    }

    /// Waits until a package is healthy in its present version, and returns its revision.
    pub async fn until_healthy(&self, package: &Ref) -> Result<Ref> {
        let revision = self.until_established(package).await?;
        self.until(package, "to be healthy", |it| {
            let condition = it.condition("Healthy");
            condition["status"] == "True"
                && condition["observedGeneration"] == it["metadata"]["generation"]
        })
        .await?;
        Ok(revision)
    }

    /// Waits until a condition is false, with all these words in its message.
    pub async fn until_false(
        &self,
        target: &Ref,
        condition: &str,
        words: &[&str],
    ) -> Result<Value> {
        self.until(
            target,
            &format!("to have {condition} false with {words:?}"),
            |it| {
                it.condition(condition)["status"] == "False"
                    && words
                        .iter()
                        .all(|word| it.message(condition).contains(word))
            },
        )
        .await
    }

    /// Says that a revision's pods are there, as a controller manager would, and returns their Deployment.
    pub async fn stand_in_for_pods(&self, revision: &Ref) -> Result<Ref> {
        let deployment = Ref::new("apps/v1", "Deployment", &revision.name).within(NAMESPACE);
        self.until_present(&deployment).await?;
        self.patch_status(
            &deployment,
            json!({"conditions": [{"type": "Available", "status": "True"}]}),
        )
        .await?;
        Ok(deployment)
    }
}
