//! The image that a pod runs: for a package, the one that the package manager has verified.

use crossplane_object::Unstructured;
use crossplane_oci::registry::Logins;
use crossplane_packages::digest::{RECORD, suffix_of};
use crossplane_packages::reference::Reference;
use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};

use super::host::{Error, Host};
use super::template::Template;
use super::volumes;
use crate::images::Image;

pub async fn pull(
    host: &Host,
    deployment: &Deployment,
    template: &Template,
) -> Result<Image, Error> {
    let mut logins = Logins::default();
    let secrets = volumes::fetch(host, template.pull_secrets().collect()).await?;
    for secret in secrets.values() {
        if let Some(config) = secret.get(".dockerconfigjson").or(secret.get(".dockercfg")) {
            // The package manager has said so if a Secret is malformed.
            let _ = logins.add(config);
        }
    }
    let reference = template.container().text(&["image"]).unwrap_or_default();
    let revision = revision_of(host, deployment).await.map_err(Box::new)?;
    let digest = verified_digest(&revision, reference, &host.images.default_registry);
    let image = host.images.pull(reference, digest, logins).await;
    image.map_err(|error| Error::Pull(reference.to_owned(), error.into()))
}

/// The revision that controls a Deployment, or null if none does.
async fn revision_of(host: &Host, deployment: &Deployment) -> kube::Result<Value> {
    let mut owners = deployment.owner_references().iter();
    let Some(owner) = owners.find(|it| it.controller == Some(true)) else {
        return Ok(Value::Null);
    };
    let kind = GroupVersionKind::gvk("pkg.crossplane.io", "v1", &owner.kind);
    let all = Api::<DynamicObject>::all_with(host.client.clone(), &ApiResource::from_gvk(&kind));
    Ok(json!(all.get(&owner.name).await?))
}

/// How the digest of a revision's package begins, unless a runtime configuration has put another
/// image in its place. The Deployment names a tag, which may have moved since.
fn verified_digest<'a>(revision: &'a Value, image: &str, registry: &str) -> Option<&'a str> {
    let package = revision
        .text(&["status", "resolvedImage"])
        .or(revision.text(&["spec", "image"]))?;
    let [package, image] = [package, image].map(|it| Reference::parse(it, registry).ok());
    if package?.to_string() != image?.to_string() {
        return None;
    }
    let recorded = revision
        .text(RECORD)
        .and_then(|it| it.strip_prefix("sha256:"));
    recorded.or(suffix_of(revision.name()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_revisions_own_image_is_held_to_its_digest() {
        let named = json!({"metadata": {"name": "p-0123456789ab"}, "spec": {"image": "a/p:v1"}});
        let mut recorded = named.clone();
        recorded.put(RECORD, "sha256:fedc");
        let mut mirrored = named.clone();
        mirrored.put(&["status", "resolvedImage"], "mirror.test/a/p:v1");
        for (revision, image, expected) in [
            (&named, "r.test/a/p:v1", Some("0123456789ab")),
            (&recorded, "r.test/a/p:v1", Some("fedc")),
            (&mirrored, "mirror.test/a/p:v1", Some("0123456789ab")),
            (&named, "r.test/a/debug:v1", None),
            (&Value::Null, "r.test/a/p:v1", None),
        ] {
            assert_eq!(
                verified_digest(revision, image, "r.test"),
                expected,
                "{image}"
            );
        }
    }
}
